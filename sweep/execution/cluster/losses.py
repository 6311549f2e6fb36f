"""Notices a run that keeps losing its worker without getting further, and would otherwise be started for ever."""

from dataclasses import dataclass

from sweep.model import Failure

MOST_LOSSES = 3
_RESUMING = "have the run save checkpoints in its folder, resume from them, and report its step"
OUT_OF_TIME = Failure(
    "timeout",
    f"The run's SLURM job reached its wall time, and {MOST_LOSSES} attempts in a row got no further. "
    f"Raise resources.cluster.walltime, or {_RESUMING}.",
)
WORKER_GONE = Failure(
    "signal",
    f"The run lost its worker, and {MOST_LOSSES} attempts in a row got no further. "
    f"Look in the worker's log for a limit on time or memory, or {_RESUMING}.",
)


@dataclass
class _Attempts:
    step: float | None = None  # of the attempt under way, if there is one
    furthest: float = 0  # of the attempts that were lost
    losses: int = 0  # in a row, of attempts that got no further than that
    cause: Failure | None = None


class Losses:
    def __init__(self) -> None:
        self._runs: dict[str, _Attempts] = {}

    def advance(self, key: str, step: float) -> None:
        """The run has reached this step, which is 0 when it starts."""
        self._runs.setdefault(key, _Attempts()).step = step

    def lose(self, key: str, cause: Failure) -> None:
        """Counts the attempt under way as lost."""
        if (run := self._runs.get(key)) and run.step is not None:
            run.losses = 0 if run.step > run.furthest else run.losses + 1
            run.furthest = max(run.step, run.furthest)
            run.step, run.cause = None, cause

    def failure(self, key: str) -> Failure | None:
        """Why the run must not be started again, if it must not."""
        run = self._runs.get(key)
        return run.cause if run and run.losses >= MOST_LOSSES else None

    def forget(self, key: str) -> None:
        self._runs.pop(key, None)
