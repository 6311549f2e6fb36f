"""The live page's first line: how far a sweep is, and whether anything is training it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from sweep.model import SweepResults
from sweep.planning.survey import count_states, distinct_runs
from sweep.report.numbers import count
from sweep.report.plots.style import Json
from sweep.report.progress import duration
from sweep.storage.locks import is_running
from sweep.storage.pulse import Pulse, read_pulse
from sweep.storage.store import Store


@dataclass(frozen=True)
class CoordinatorState:
    """What the sweep's coordinator is doing. The defaults say that there is none."""

    is_running: bool = False
    latest: Mapping[str, Sequence[float | None]] = field(default_factory=dict)  # as in `Activity.running`
    pulse: Pulse | None = None

    @classmethod
    def read(cls, store: Store, sweep: str) -> Self:
        return cls(True, store.activity(sweep).running, read_pulse(store, sweep)) if is_running(store, sweep) else cls()


def status_of(results: SweepResults, coordinator: CoordinatorState, command: str, has_begun: bool) -> Json:
    """Returns the line's `kind` and `text`, the `share` of the work that is done, and `command` if work is left.

    `has_begun` says whether any run has a result or a curve.
    """
    states, runs, latest = count_states(results), distinct_runs(results.groups), coordinator.latest
    left = states["pending"] + states["running"]
    unfinished = (
        (runs[key].run.steps, step) for key, (step, *_) in latest.items() if key in runs and runs[key].is_unfinished
    )
    partial = sum(min(1.0, step / steps) for steps, step in unfinished if steps and step)
    share = {"share": (states["total"] - left + partial) / max(1, states["total"])}
    if coordinator.is_running:
        return share | {"kind": "running", "text": _training(coordinator.pulse, len(latest))}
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
