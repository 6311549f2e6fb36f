"""What the coordinator needs of anything that executes runs."""

from queue import SimpleQueue
from typing import Protocol

from sweep.execution.events import Event
from sweep.trainers.task import Task


class Executor(Protocol):
    """Each task ends in one `Finished` event, unless the executor is stopped or reports `Broken` first."""

    events: SimpleQueue[Event]

    @property
    def workers(self) -> int:
        """How many runs it can train at once, at present."""

    def submit(self, task: Task) -> None:
        """Queue a task without blocking. Tasks start in the order given."""

    def stop(self, now: bool = False) -> None:
        """Start nothing more, and interrupt what runs: with a moment to save itself, unless `now`."""

    def join(self, timeout: float) -> bool:
        """After `stop`: wait for every run's processes to end, and say whether they have."""
