"""The tasks that wait for a worker, and the rule for giving up on a sweep in which nothing works."""

from collections import deque
from collections.abc import Collection, Iterable
from itertools import count

from sweep.model import Failure
from sweep.trainers.task import Task

Stack = tuple[Task, ...]  # one run, or several that train together

SCOUTS = (1.0, 0.5, 0.75, 0.25)  # where each scout is taken from, as a fraction of the queue
LOOKAHEAD = 512  # tasks handed over early, so that no worker waits for the coordinator


class Backlog:
    """The queue of tasks. It gives up on the sweep once the first several runs have all failed in the same way.

    Neighbours in the queue share most of their values. So if the very first runs fail, it next tries scouts from
    distant parts of the queue. Otherwise one bad first value of an axis would stop the whole sweep.
    """

    def __init__(self, trusted: bool = False) -> None:
        self._stacks: deque[Stack] = deque()
        self._flying: dict[int, set[str]] = {}  # each stack that is handed over, and its runs that have not ended
        self._stack_of: dict[str, int] = {}
        self._numbers = count()
        self._first: dict[str, Failure | None] = {}  # the first runs and the scouts, and how each failed
        self._scouts = deque(SCOUTS)
        self._trusted = trusted

    def extend(self, stacks: Iterable[Stack]) -> None:
        self._stacks.extend(stacks)

    def take(self, workers: int) -> Stack | None:
        """Returns the next stack, or None if none waits or enough are in flight."""
        if not self._stacks or len(self._flying) >= workers + (LOOKAHEAD if self._trusted else 0):
            return None
        index = 0
        if not self._trusted and self._scouts:
            if len(self._first) >= max(2, workers) and any(self._first.values()):
                index = round(self._scouts.popleft() * (len(self._stacks) - 1))
            self._first[self._stacks[index][0].run.key] = None
        stack = self._stacks[index]
        del self._stacks[index]
        self._flying[number := next(self._numbers)] = {task.run.key for task in stack}
        self._stack_of |= dict.fromkeys(self._flying[number], number)
        return stack

    def remove(self, keys: Collection[str]) -> None:
        """Takes runs out before they are handed over."""
        stacks = (tuple(task for task in stack if task.run.key not in keys) for stack in self._stacks)
        self._stacks = deque(filter(None, stacks))

    def is_handed_over(self, key: str) -> bool:
        return key in self._stack_of

    def stack_number(self, key: str) -> int | None:
        """Returns a number that is the same for all the runs of one stack."""
        return self._stack_of.get(key)

    def forget(self, key: str) -> None:
        """Forgets a run that was withdrawn. It doesn't count as a failure or a success."""
        self._release(key)
        self._first.pop(key, None)

    def note(self, key: str, failure: Failure | None) -> None:
        self._release(key)
        if key in self._first:
            self._first[key] = failure
        kinds = {found.kind for found in self._first.values() if found} if not self._trusted else ()
        self._trusted = self._trusted or failure is None or len(kinds) > 1

    def _release(self, key: str) -> None:
        runs = self._flying[number := self._stack_of.pop(key)]
        runs.discard(key)
        if not runs:
            del self._flying[number]

    def is_hopeless(self, more_to_come: bool) -> bool:
        """Whether to give up. `more_to_come` says whether a search has runs that it has not asked for yet."""
        has_more = more_to_come or bool(self._stacks)
        return has_more and not self._trusted and not self._scouts and all(self._first.values())
