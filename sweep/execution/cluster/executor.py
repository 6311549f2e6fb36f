"""Executes runs on a Dask cluster, one task per run."""

import contextlib
import itertools
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from sweep.execution.child import describe
from sweep.execution.cluster import parcels, worker
from sweep.execution.cluster.parcels import Code
from sweep.execution.cluster.worker import Answer, Order
from sweep.execution.events import Advanced, Broken, Deferred, Event, Notice, Started, Withdrawn
from sweep.search_spaces.problems import Refused
from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import RunFolder
from sweep.trainers.task import Task

PAUSE = 0.5  # before a deferred run is submitted again, and between counts of the workers
STOP_PATIENCE = 40.0
REPLY_PATIENCE = 3.0  # Dask would wait for ever for a machine that hangs, and Ctrl-C with it
RELAYED: dict[str, Callable[..., Event]] = {kind.__name__: kind for kind in (Started, Advanced, Notice)}


class DaskExecutor:
    """One thread does all the talking to Dask, so the coordinator never waits for the network."""

    def __init__(self, client: Client, results: Path, code: Code) -> None:
        self.events: SimpleQueue[Event] = SimpleQueue()
        self.workers = 1
        self._client = client
        self._results = results
        self._cleanup = ExitStack()
        self._session = f"rl-sweep-{uuid.uuid4().hex}"
        self._chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._futures: dict[str, Future[Any]] = {}
        self._started: dict[str, str] = {}  # the address of each running run's worker
        self._deferred: list[Task] = []
        self._withdrawn: set[str] = set()
        self._order = itertools.count()
        self._stop_by: float | None = None
        _refuse_other_versions(client)
        worker.marker(results, self._session).touch()
        self._cleanup.callback(worker.marker(results, self._session).unlink, missing_ok=True)
        # A task, and not scattered data, so that Dask makes it again if the worker that holds it is lost.
        self._code = client.submit(pickle.loads, pickle.dumps(code), key=f"code-{self._session}")
        client.subscribe_topic(self._session, lambda event: self._chores.put(lambda: self._relay(**event[1])))
        self._count_workers()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def own(self, resources: ExitStack) -> None:
        """Close these at the end: the client and the cluster, where they were made for this sweep."""
        self._cleanup.enter_context(resources)

    def submit(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            self._chores.put(partial(self._send, task))

    def withdraw(self, key: str) -> None:
        self._chores.put(lambda: self._withdraw(key))

    def stop(self, now: bool = False) -> None:
        self._chores.put(lambda: self._stop(now))

    def join(self, timeout: float) -> bool:
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _serve(self) -> None:
        next_round = 0.0
        try:
            while self._stop_by is None or (self._started and time.monotonic() < self._stop_by):
                if time.monotonic() >= next_round:
                    self._count_workers()
                    while self._deferred:
                        self._send(self._deferred.pop())
                    next_round = time.monotonic() + PAUSE
                with contextlib.suppress(Empty):
                    self._chores.get(timeout=PAUSE)()
        except Exception as error:
            self.events.put(Broken(self._explain(error)))
        finally:
            self._leave()

    def _send(self, task: Task, with_files: bool = False) -> None:
        if self._stop_by is not None:
            return
        folders = [folder for folder in self._folders(task) if folder.is_dir()]
        order = Order(task, bool(folders), parcels.pack_run(self._results, folders) if with_files else None)
        priority = 1 if with_files else -next(self._order)  # or every waiting run's files would pile up in memory
        arguments = (worker.installed_version(), self._session, pickle.dumps(order), self._code)
        key = f"run-{uuid.uuid4().hex}"
        future = self._futures[task.run.key] = self._client.submit(worker.carry, *arguments, key=key, priority=priority)
        self._client.loop.add_callback(self._fetch, task, future)

    async def _fetch(self, task: Task, future: "Future[Any]") -> None:
        """In Dask's own thread, since an answer that is lost with its worker takes another whole run to come."""
        answer: Answer | str | Exception
        try:
            answer = await future
        except KilledWorker:  # Dask has given up on it, but the run is not to blame for a lost machine
            answer = Answer(Deferred(task.run.key))
        except Exception as error:
            answer = error
        self._chores.put(lambda: self._receive(task, answer) if self._futures.get(task.run.key) is future else None)

    def _withdraw(self, key: str) -> None:
        if key in self._started:
            self._withdrawn.add(key)
            _ask_workers(self._client, worker.withdraw, self._session, key, workers=[self._started[key]])
        elif key in self._futures:
            self._futures.pop(key).cancel()
            self.events.put(Withdrawn(key))
        elif any(task.run.key == key for task in self._deferred):
            self._deferred = [task for task in self._deferred if task.run.key != key]
            self.events.put(Withdrawn(key))

    def _folders(self, task: Task) -> list[Path]:
        home = RunFolder.of(self._results, task.run.key)
        return [home.path, *([home.replacement(task.generation).path] if task.generation else [])]

    def _receive(self, task: Task, answer: Answer | str | Exception) -> None:
        key = task.run.key
        del self._futures[key]
        self._started.pop(key, None)
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, str):
            self.events.put(Broken(answer))
        elif answer.needs_files:
            self._send(task, with_files=True)
        else:
            ending = answer.ending if answer.files is None or self._keep(task, answer.files) else Deferred(key)
            withdrawn = isinstance(ending, Deferred) and key in self._withdrawn
            self._withdrawn.discard(key)
            self.events.put(Withdrawn(key) if withdrawn else ending)
            if isinstance(ending, Deferred) and not withdrawn:
                self._deferred.append(task)

    def _keep(self, task: Task, files: bytes) -> bool:
        """Put a worker's copy of the run's folder in place, unless another sweep has got there first."""
        try:
            with claim(self._results, task.run.key):
                standing = RunFolder.of(self._results, task.run.key).outcome()
                if standing is None or not task.is_met_by(standing):
                    parcels.remove(self._folders(task)[1:])
                    parcels.unpack_run(self._results, files)
        except Claimed:
            return False
        return True

    def _relay(self, kind: str, fields: dict[str, Any], worker: str) -> None:
        """News of a run may arrive after its end. The scheduler adds which worker it is from."""
        if "key" not in fields or fields["key"] in self._futures:
            if kind == Started.__name__:
                self._started[fields["key"]] = worker
                if self._stop_by is not None:  # it has joined since the others were told
                    self._tell_to_stop(now=False, workers=[worker])
            self.events.put(RELAYED[kind](**fields))

    def _count_workers(self) -> None:
        if self._client.status != "running":
            raise ConnectionError
        try:
            threads = self._client.nthreads(callback_timeout=REPLY_PATIENCE)
        except TimeoutError:
            self.events.put(Notice("Waiting for Dask's scheduler to answer."))
            return
        for key in [key for key, address in self._started.items() if address not in threads]:
            del self._started[key]
            self.events.put(Deferred(key))  # Dask queues it again without a word
        if not threads and self._stop_by is None:
            self.events.put(Notice("Waiting for a worker to join the cluster."))
        self.workers = max(1, sum(threads.values()))

    def _stop(self, now: bool) -> None:
        first, self._stop_by = self._stop_by is None, time.monotonic() + (0 if now else STOP_PATIENCE)
        if first:
            self._tell_to_stop(now)

    def _tell_to_stop(self, now: bool, workers: list[str] | None = None) -> None:
        _ask_workers(self._client, worker.stop, self._session, now, workers=workers)

    def _explain(self, error: Exception) -> str:
        if self._client.status != "running" or isinstance(error, ConnectionError) or "Comm" in type(error).__name__:
            return "The connection to Dask's scheduler was lost."
        if isinstance(error, OSError) and error.errno:
            return f"Can't write a run's files: {error.strerror}."
        return f"A task failed on the cluster: {describe(error)}."

    def _leave(self) -> None:
        with contextlib.suppress(Exception), self._cleanup:  # the scheduler may be gone, and workers then see to it
            if self._client.status == "running":
                self._client.cancel([*self._futures.values(), self._code])
                self._client.unsubscribe_topic(self._session)
                _ask_workers(self._client, worker.leave, self._session)


def _ask_workers(client: Client, *call: Any, workers: list[str] | None = None) -> dict[str, Any]:
    """Each one's answer or error, or nothing if one hangs. The others have then still made the call."""
    try:
        return dict(client.run(*call, workers=workers, on_error="return", callback_timeout=REPLY_PATIENCE))
    except TimeoutError:
        return {}


def _refuse_other_versions(client: Client) -> None:
    """A worker that has just died is no reason to refuse, and one that doesn't answer checks for itself later."""
    ours = worker.installed_version()
    for address, answer in _ask_workers(client, version, "rl-sweep").items():
        theirs = "missing" if isinstance(answer, PackageNotFoundError) else answer
        if isinstance(theirs, str) and theirs != ours:
            raise Refused(worker.mismatch(address, theirs, ours))
