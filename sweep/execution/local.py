"""Executes runs on this machine, in joblib workers that each own a slot."""

import threading
from queue import SimpleQueue

from joblib import Parallel, delayed

from sweep.execution.child import describe
from sweep.execution.events import Broken, Deferred, Event
from sweep.execution.slot import Slot
from sweep.trainers.task import Task

PAUSE = 0.2  # before a deferred run goes back in the queue


class LocalExecutor:
    """One long task per worker, on threads: in joblib's process backends, one crash ends every worker."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.events: SimpleQueue[Event] = SimpleQueue()
        self._tasks: SimpleQueue[Task | None] = SimpleQueue()
        self._slots = [Slot(index) for index in range(workers)]
        self._stopping = threading.Event()
        pool = Parallel(n_jobs=workers, backend="threading", batch_size=1, pre_dispatch="all")
        self._pool = threading.Thread(target=pool, args=([delayed(self._work)(s) for s in self._slots],), daemon=True)
        self._pool.start()

    def submit(self, task: Task) -> None:
        self._tasks.put(task)

    def stop(self, now: bool = False) -> None:
        self._stopping.set()
        for slot in self._slots:
            slot.stop(now)
            self._tasks.put(None)

    def join(self, timeout: float) -> bool:
        self._pool.join(timeout)
        return not self._pool.is_alive()

    def _work(self, slot: Slot) -> None:
        try:
            while (task := self._tasks.get()) is not None and not self._stopping.is_set():
                ending = slot.run(task, self.events.put)
                self.events.put(ending)
                if isinstance(ending, Deferred) and not self._stopping.wait(PAUSE):
                    self._tasks.put(task)
        except Exception as error:
            self.events.put(Broken(f"A worker can't go on: {describe(error)}."))
        finally:
            slot.close()
