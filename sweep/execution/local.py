"""Executes runs on this machine, in joblib workers that each own a slot."""

import threading
from collections import deque
from collections.abc import Sequence
from functools import partial
from queue import SimpleQueue

from joblib import Parallel, delayed

from sweep.execution.child import describe
from sweep.execution.events import (
    Broken,
    Deferred,
    Departure,
    Event,
    Measured,
    SlotEvent,
    Unstacked,
    Withdrawn,
    announced,
)
from sweep.execution.slot import Slot
from sweep.execution.stacking import requeued
from sweep.trainers.task import Task

PAUSE = 0.2  # seconds that a worker waits after it finds that another sweep is training its run


class LocalExecutor:
    """One long task per worker, on threads: in joblib's process backends, one crash ends every worker."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.events: SimpleQueue[Event] = SimpleQueue()
        self._changed = threading.Condition()  # guards the next three
        self._queue: deque[tuple[Task, ...]] = deque()
        self._held: dict[str, tuple[Task, Slot]] = {}
        self._withdrawn: set[str] = set()
        self._resting: set[Slot] = set()  # those that have just deferred a run
        self._slots = [Slot(index) for index in range(workers)]
        self._stopping = threading.Event()
        pool = Parallel(n_jobs=workers, backend="threading", batch_size=1, pre_dispatch="all")
        self._pool = threading.Thread(target=pool, args=([delayed(self._work)(s) for s in self._slots],), daemon=True)
        self._pool.start()

    def submit(self, tasks: Sequence[Task]) -> None:
        with self._changed:
            self._queue.append(tuple(tasks))
            self._changed.notify()

    def withdraw(self, key: str) -> None:
        with self._changed:
            if key in self._held:
                self._withdrawn.add(key)
                self._held[key][1].withdraw(key)
            elif any(task.run.key == key for tasks in self._queue for task in tasks):
                others = (tuple(task for task in tasks if task.run.key != key) for tasks in self._queue)
                self._queue = deque(filter(None, others))
                self.events.put(Withdrawn(key))

    def stop(self, now: bool = False) -> None:
        with self._changed:
            self._stopping.set()
            self._changed.notify_all()
        for slot in self._slots:
            slot.stop(now)

    def join(self, timeout: float) -> bool:
        self._pool.join(timeout)
        return not self._pool.is_alive()

    def _work(self, slot: Slot) -> None:
        try:
            while tasks := self._take(slot):
                slot.run(tasks, partial(self._pass_on, slot))
                if slot in self._resting:
                    self._resting.remove(slot)
                    self._stopping.wait(PAUSE)
        except Exception as error:
            self.events.put(Broken(f"A worker can't go on: {describe(error)}."))
        finally:
            slot.close()

    def _pass_on(self, slot: Slot, event: SlotEvent) -> None:
        if isinstance(event, Deferred):
            self._resting.add(slot)
        if isinstance(event, Departure):
            self._let_go(event)
        elif not isinstance(event, Measured):
            self.events.put(event)

    def _take(self, slot: Slot) -> tuple[Task, ...]:
        """The next task, or nothing once the executor is stopping."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopping.is_set())
            tasks = () if self._stopping.is_set() else self._queue.popleft()
            slot.forget_withdrawals()
            self._held |= {task.run.key: (task, slot) for task in tasks}
            return tasks

    def _let_go(self, event: Departure) -> None:
        key = event.key
        with self._changed:
            task, _ = self._held.pop(key)
            self.events.put(told := announced(event, key in self._withdrawn))
            self._withdrawn.discard(key)
            if isinstance(told, Deferred) and isinstance(event, Unstacked):  # it has had its turn, so it goes first
                self._queue.appendleft((requeued(task, event),))
                self._changed.notify()
            elif isinstance(told, Deferred):
                self._queue.append((task,))
