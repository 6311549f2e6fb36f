"""Notices a run that keeps losing its worker without getting further, and would otherwise be started for ever."""

from dataclasses import dataclass

from sweep.model import Failure

MOST_LOSSES = 3
LEAST_HEAD_START = 0.1  # of an attempt's steps: the next attempt has resumed if it begins at least that much later
_RESUMING = "have the run save checkpoints in its folder, resume from them, and report its step"
_MORE_TIME = f"Raise resources.cluster.walltime, or {_RESUMING}."
OUT_OF_TIME = Failure(
    "timeout",
    f"The run's SLURM job reached its wall time, and {MOST_LOSSES} attempts in a row got no further. {_MORE_TIME}",
)
WORKER_GONE = Failure(
    "signal",
    f"The run lost its worker, and {MOST_LOSSES} attempts in a row got no further. "
    f"Look in the worker's log for a limit on time or memory, or {_RESUMING}.",
)
NOT_RESUMING = (
    "Warning: a run has outlasted its SLURM job again, and its steps did not go on from the job before. "
    f"It fails if that happens once more. {_MORE_TIME}"
)


@dataclass
class _Attempts:
    first: float = 0  # the first step above 0 that the attempt under way has reported
    step: float | None = None  # its latest step, if an attempt is under way
    furthest: float = 0  # of the attempts that were lost
    resumed_after: float | None = None  # an attempt whose first step is later has resumed one that was lost
    losses: int = 0  # in a row, of attempts that got no further
    cause: Failure | None = None


class Losses:
    def __init__(self) -> None:
        self._runs: dict[str, _Attempts] = {}

    def advance(self, key: str, step: float) -> None:
        """The run has reached this step, which is 0 when it starts."""
        run = self._runs.setdefault(key, _Attempts())
        run.first, run.step = run.first or step, step

    def lose(self, key: str, cause: Failure) -> None:
        """Counts the attempt under way as lost.

        All jobs are equally long, so by chance a run that starts afresh in each often gets a little further than
        before. After a whole job, only a later first step therefore counts as getting further.
        """
        if (run := self._runs.get(key)) is None or run.step is None:
            return
        has_resumed = run.resumed_after is not None and run.first > run.resumed_after
        got_further = has_resumed if cause is OUT_OF_TIME else run.step > run.furthest
        run.losses = 0 if got_further else run.losses + 1
        run.resumed_after = max(run.resumed_after or 0, run.first + LEAST_HEAD_START * (run.step - run.first))
        run.furthest = max(run.step, run.furthest)
        run.first, run.step, run.cause = 0, None, cause

    def has_one_job_left(self, key: str) -> bool:
        run = self._runs.get(key)
        return run is not None and run.cause is OUT_OF_TIME and run.losses == MOST_LOSSES - 1

    def failure(self, key: str) -> Failure | None:
        """Why the run must not be started again, if it must not."""
        run = self._runs.get(key)
        return run.cause if run and run.losses >= MOST_LOSSES else None

    def forget(self, key: str) -> None:
        self._runs.pop(key, None)
