"""Executes runs on this machine, in joblib workers that each own a slot."""

import threading
from collections import deque
from collections.abc import Sequence
from queue import SimpleQueue

from joblib import Parallel, delayed

from sweep.execution.child import describe
from sweep.execution.events import Broken, Deferred, Event, Withdrawn
from sweep.execution.slot import Slot
from sweep.trainers.task import Task

PAUSE = 0.2  # before a deferred run goes back in the queue


class LocalExecutor:
    """One long task per worker, on threads: in joblib's process backends, one crash ends every worker."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.events: SimpleQueue[Event] = SimpleQueue()
        self._changed = threading.Condition()  # guards the next three
        self._queue: deque[Task] = deque()
        self._held: dict[str, Slot] = {}
        self._withdrawn: set[str] = set()
        self._slots = [Slot(index) for index in range(workers)]
        self._stopping = threading.Event()
        pool = Parallel(n_jobs=workers, backend="threading", batch_size=1, pre_dispatch="all")
        self._pool = threading.Thread(target=pool, args=([delayed(self._work)(s) for s in self._slots],), daemon=True)
        self._pool.start()

    def submit(self, tasks: Sequence[Task]) -> None:
        with self._changed:
            self._queue.extend(tasks)
            self._changed.notify(len(tasks))

    def withdraw(self, key: str) -> None:
        with self._changed:
            if key in self._held:
                self._withdrawn.add(key)
                self._held[key].withdraw(key)
            for task in [task for task in self._queue if task.run.key == key]:
                self._queue.remove(task)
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
            while task := self._take(slot):
                ending = slot.run(task, self.events.put)
                with self._changed:
                    del self._held[key := task.run.key]
                    if isinstance(ending, Deferred) and key in self._withdrawn:
                        self.events.put(Withdrawn(key))
                    else:
                        self.events.put(ending)
                        if isinstance(ending, Deferred):
                            self._queue.append(task)
                    self._withdrawn.discard(key)
                if isinstance(ending, Deferred):
                    self._stopping.wait(PAUSE)
        except Exception as error:
            self.events.put(Broken(f"A worker can't go on: {describe(error)}."))
        finally:
            slot.close()

    def _take(self, slot: Slot) -> Task | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopping.is_set())
            if self._stopping.is_set():
                return None
            task = self._queue.popleft()
            slot.forget_withdrawals()
            self._held[task.run.key] = slot
            return task
