"""The live page's first line: how far a sweep is, and whether anything is training it."""

from collections.abc import Mapping
from typing import Any

from sweep.model import RunResult
from sweep.report.numbers import count
from sweep.report.plots.style import Json
from sweep.report.progress import duration
from sweep.storage.pulse import Pulse


def status_of(
    command: str,
    states: Mapping[str, int],
    is_running: bool,
    pulse: Pulse | None,
    runs: Mapping[str, RunResult],
    latest: Mapping[str, Any],
    has_begun: bool,
) -> Json:
    """Its `kind` and `text`, the `share` of the work that is done, and any `command` that would do the rest.

    `states` are the counts of `count_states`, and `latest` has the step of each run that is training.
    `has_begun` says whether any run has a result or a curve.
    """
    left = states["pending"] + states["running"]
    unfinished = (
        (runs[key].run.steps, step) for key, (step, *_) in latest.items() if key in runs and runs[key].is_unfinished
    )
    partial = sum(min(1.0, step / steps) for steps, step in unfinished if steps and step)
    share = {"share": (states["total"] - left + partial) / max(1, states["total"])}
    if is_running:
        return share | {"kind": "running", "text": _training(pulse, len(latest))}
    cure = share | {"command": command}
    if left and (left < states["total"] or has_begun):
        text = f"Nothing is training: the coordinator is gone, with {count(left, 'run')} still to finish. To go on:"
        return cure | {"kind": "gone", "text": text}
    if left:
        return cure | {"kind": "idle", "text": "Nothing is training, and no run has finished. To begin:"}
    if failed := states["failed"]:
        return cure | {"kind": "gone", "text": f"Finished, but {count(failed, 'run')} failed. To retry:"}
    return share | {"kind": "finished", "text": "Finished."}


def _training(pulse: Pulse | None, running: int) -> str:
    if pulse is None:
        return f"Training {count(running, 'run')}." if running else "The coordinator is starting or finishing."
    left = "" if pulse.seconds_left is None else f", about {duration(pulse.seconds_left)} left"
    return f"Training {count(running, 'run')}: {pulse.busy} of {count(pulse.workers, 'worker')} busy{left}."
