"""The state in which a run ended, kept so that a longer run can go on from it."""

from pathlib import Path
from typing import Any

from sweep.agents import archives

NAME = "end.zip"


class NoEndState(Exception):
    """The message completes the sentence "It trains from the start because ..."."""


def keep(folder: Path, stamp: dict[str, Any], state: dict[str, Any], most_bytes: int) -> None:
    """Says in the log if the state is not kept. The run has finished either way."""
    path, size = folder / NAME, archives.size_of(state)
    path.unlink(missing_ok=True)
    if size > most_bytes:
        cure = "resources.end_state_mb raises the limit, so that a longer run can continue this one"
        print(f"The end state takes {size / 1e6:,.1f} MB and was not kept; {cure}.", flush=True)
        return
    try:
        archives.write_in_place(path, {"stamp": _lasting(stamp), "state": state})
    except OSError as error:
        path.unlink(missing_ok=True)
        print(f"The end state was not kept: {error.strerror}.", flush=True)


def inherit(parent: Path, stamp: dict[str, Any]) -> dict[str, Any]:
    """The end state in the parent's folder, for the run with this checkpoint's `stamp`. Raises NoEndState."""
    if not (parent / NAME).exists():
        raise NoEndState("the run that it continues kept no end state")
    try:
        state, changed = archives.read_stamped(parent / NAME, _lasting(stamp))
    except archives.DAMAGE as error:
        raise NoEndState(f"the end state of the run that it continues is damaged ({error})") from None
    if changed:
        raise NoEndState(f"the run that it continues had another {' and '.join(changed)}")
    state["curves"]["part"] = [-1, 0.0, 0]  # the longer run has other thousandths, so it begins a new point
    return state


def end_episodes(learner: dict[str, Any]) -> None:
    """Cuts the links from a learner's stored transitions to the next ones, whose environments have been reset."""
    if stored := learner.get("replay", learner).get("stored"):
        stored["latest"].fill(-1)


def _lasting(stamp: dict[str, Any]) -> dict[str, Any]:
    """A longer run has other steps, and may evaluate at other times."""
    return stamp | {"job": stamp["job"][:4]}
