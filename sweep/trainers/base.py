"""What the three kinds of trainer have in common."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from sweep.analysis.curves import LoggedSteps
from sweep.model import Outcome, Provenance, Run
from sweep.storage.folders import RunFolder
from sweep.trainers.following import Feed
from sweep.trainers.task import Task

Notify = Callable[[str], None]  # shows a sentence to the user


class Backend(Protocol):
    """The module of one kind of trainer. `train` runs in the run's own process, and the rest in the slot.

    The methods are listed in the order in which the slot calls them.
    """

    # Whether the trainer can tell an interrupted run from a finished one. The user's code can't: it may answer SIGTERM
    # by ending normally with half of its work done. So its result counts only if nobody asked it to end.
    REPORTS_INTERRUPTION: bool

    def files(self, run: Run, here: Path) -> list[Path]:
        """The user's files that the run names."""

    def prepare(self, task: Task, notify: Notify) -> Provenance:
        """Loads what every such run needs, and says what is known of the run's code before it starts."""

    def inherit(self, task: Task, parent: RunFolder, dir: Path) -> bool:
        """Fills the empty `dir` for a run that continues `parent`. Returns whether there is any state to go on from."""

    def begin_attempt(self, task: Task, dir: Path) -> Feed:
        """Readies the folder for one attempt. Returns what will read that attempt's metrics while it trains."""

    def train(self, task: Task, dir: Path, notify: Notify) -> Outcome | None:
        """Returns None if it stopped because it was asked to."""

    def grace(self, dir: Path) -> float:
        """The seconds that the run has to end, once it has been asked to."""

    def outcome_of_exit(self) -> Outcome | None:
        """Returns the outcome if the process exits with 0 before `train` has returned. None makes that a failure."""

    def logged_steps(self, task: Task, dir: Path) -> Sequence[LoggedSteps | None]:
        """What each attempt so far logged of the scored metric, latest first. That tells whether one resumed."""

    def tidy(self, task: Task, folder: RunFolder, outcome: Outcome) -> Outcome:
        """Does the work that can wait until the outcome file is written. Returns the final outcome; safe to repeat."""
