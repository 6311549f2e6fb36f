"""What the three kinds of trainer have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from sweep.analysis.curves import LoggedSteps
from sweep.model import Outcome, Provenance, Run
from sweep.trainers import user_code
from sweep.trainers.task import Shipped, Task

Progress = Callable[[float], None]  # takes the step reached


class Backend(Protocol):
    """A trainer's module. `train` runs in the run's own process, the rest in the slot that forks it."""

    def files(self, run: Run, here: Path) -> list[Path]:
        """The user's files that the run names."""

    def prepare(self, task: Task, notify: Callable[[str], None]) -> Provenance:
        """Load what every such run needs, and say what is known of the run's code before it starts."""

    def logged_steps(self, task: Task, dir: Path) -> Sequence[LoggedSteps | None]:
        """What each attempt so far logged of the scored metric, latest first."""

    def train(self, task: Task, dir: Path, progress: Progress) -> Outcome | None:
        """None if it stopped because it was asked to."""


def backend(kind: str) -> Backend:
    if kind == "agent":
        from sweep.trainers import builtin

        return builtin
    if kind == "function":
        from sweep.trainers import function

        return function
    from sweep.trainers import script

    return script


def fingerprint(run: Run, here: Path, shipped: Shipped | None) -> str | None:
    return shipped.fingerprint if shipped else user_code.fingerprint(backend(run.trainer.kind).files(run, here))
