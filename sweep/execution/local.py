"""Executes runs on this machine, in joblib workers that each own a slot."""

import threading
from collections import deque
from collections.abc import Sequence
from queue import SimpleQueue

from joblib import Parallel, delayed

from sweep.execution.child import describe
from sweep.execution.events import (
    Broken,
    Deferred,
    Departure,
    Event,
    Finished,
    Measured,
    SlotEvent,
    Unstacked,
    Withdrawn,
)
from sweep.execution.slot import Slot
from sweep.execution.stacking import requeued
from sweep.trainers.task import Task

PAUSE = 0.2  # that a worker waits after it found a run in the hands of another sweep


class LocalExecutor:
    """One long task per worker, on threads: in joblib's process backends, one crash ends every worker."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.events: SimpleQueue[Event] = SimpleQueue()
        self._changed = threading.Condition()  # guards the next three
        self._queue: deque[tuple[Task, ...]] = deque()
        self._held: dict[str, tuple[Task, Slot]] = {}
        self._withdrawn: set[str] = set()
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
        deferred: list[Deferred] = []

        def pass_on(event: SlotEvent) -> None:
            if isinstance(event, Departure):
                deferred.extend([event] if isinstance(event, Deferred) else [])
                self._let_go(event)
            elif not isinstance(event, Measured):
                self.events.put(event)

        try:
            while tasks := self._take(slot):
                deferred.clear()
                slot.run(tasks, pass_on)
                if deferred:
                    self._stopping.wait(PAUSE)
        except Exception as error:
            self.events.put(Broken(f"A worker can't go on: {describe(error)}."))
        finally:
            slot.close()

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
            if isinstance(event, Finished):
                self.events.put(event)
            elif key in self._withdrawn:
                self.events.put(Withdrawn(key))
            else:
                self.events.put(Deferred(key))
                # A search may be waiting for a run that left its stack, so that goes first.
                self._queue.insert(0 if isinstance(event, Unstacked) else len(self._queue), (requeued(task, event),))
                if isinstance(event, Unstacked):
                    self._changed.notify()
            self._withdrawn.discard(key)
