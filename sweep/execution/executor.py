"""What the coordinator needs of anything that executes runs."""

from collections.abc import Sequence
from queue import SimpleQueue
from typing import Protocol

from sweep.execution.events import Event
from sweep.trainers.task import Task


class Executor(Protocol):
    """Each run ends in one `Finished` or `Withdrawn` event, unless the executor stops or reports `Broken` first."""

    events: SimpleQueue[Event]

    @property
    def workers(self) -> int:
        """How many tasks it can train at once, at present."""

    def submit(self, tasks: Sequence[Task]) -> None:
        """Queue one run, or one stack of runs, for a worker. It doesn't block, and work starts in the order given."""

    def withdraw(self, key: str) -> None:
        """End one run, queued or running, and leave all others alone. A running run gets a moment to save itself.

        `Withdrawn` follows, or `Finished` if the run got there first. A key that it doesn't hold is ignored.
        """

    def stop(self, now: bool = False) -> None:
        """Start nothing more, and interrupt what runs: with a moment to save itself, unless `now`."""

    def join(self, timeout: float) -> bool:
        """After `stop`: wait for every run's processes to end, and say whether they have."""
