"""The tasks that wait for a worker, and the rule for giving up on a sweep in which nothing works."""

from collections import deque
from collections.abc import Iterable

from sweep.model import Failure
from sweep.trainers.task import Task

SCOUTS = (1.0, 0.5, 0.75, 0.25)  # how far along the backlog each is taken from
LOOKAHEAD = 512  # tasks handed over early, so that no worker waits for the coordinator


class Backlog:
    """Gives up once the first several runs have all failed alike.

    Neighbours share most of their values, so if the very first runs fail, the next are scouts from the far ends of
    the backlog: a bad first value of an axis must not stop the sweep.
    """

    def __init__(self, trusted: bool = False) -> None:
        self._tasks: deque[Task] = deque()
        self._first: dict[str, Failure | None] = {}  # the runs on trial, and how each failed
        self._scouts = deque(SCOUTS)
        self._opening = 0
        self._trusted = trusted

    def __len__(self) -> int:
        return len(self._tasks)

    def extend(self, tasks: Iterable[Task]) -> None:
        self._tasks.extend(tasks)

    def take(self, workers: int, in_flight: int) -> Task | None:
        """The next task to hand over, if one should be now."""
        if not self._tasks or in_flight >= workers + (LOOKAHEAD if self._trusted else 0):
            return None
        self._opening = self._opening or max(2, workers)
        if self._trusted or not self._scouts:
            return self._tasks.popleft()
        index = 0
        if len(self._first) >= self._opening and any(self._first.values()):
            index = round(self._scouts.popleft() * (len(self._tasks) - 1))
        task = self._tasks[index]
        del self._tasks[index]
        self._first[task.run.key] = None
        return task

    def note(self, key: str, failure: Failure | None) -> None:
        if key in self._first:
            self._first[key] = failure
        kinds = {found.kind for found in self._first.values() if found} if not self._trusted else ()
        self._trusted = self._trusted or failure is None or len(kinds) > 1

    @property
    def hopeless(self) -> bool:
        return bool(self._tasks) and not self._trusted and not self._scouts and all(self._first.values())
