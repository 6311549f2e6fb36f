"""Executes runs on a Dask cluster, one Dask task for each run or stack."""

import asyncio
import contextlib
import itertools
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from sweep.execution.child import describe
from sweep.execution.cluster import parcels, worker
from sweep.execution.cluster.jobs import Jobs
from sweep.execution.cluster.losses import MOST_LOSSES, NOT_RESUMING, OUT_OF_TIME, WORKER_GONE, Losses
from sweep.execution.cluster.parcels import Code
from sweep.execution.cluster.worker import READY, TAKEN, Answer, Delivery, Order
from sweep.execution.events import (
    Advanced,
    Broken,
    Deferred,
    Departure,
    Event,
    Finished,
    Measured,
    Notice,
    Started,
    Withdrawn,
    announced,
)
from sweep.execution.slot import failed
from sweep.execution.stacking import requeued, stacked
from sweep.model import Failure
from sweep.search_spaces.problems import Refused
from sweep.trainers.task import Task

PAUSE = 0.5  # before a deferred run is submitted again, and between counts of the workers
STOP_PATIENCE = 40.0
GRACE_AT_JOB_END = 40.0  # a run has this long to save itself, and the rest of the job's last minute to come back
REPLY_PATIENCE = 3.0  # Dask would wait for ever for a machine that hangs, and Ctrl-C with it
START_UP = 15.0  # the seconds in which a new worker takes its first orders
RELAYED: dict[str, Callable[..., Event]] = {kind.__name__: kind for kind in (Started, Advanced)}


@dataclass
class _Shipment:
    """An order that has been submitted to Dask, and has no answer yet."""

    name: str
    future: "Future[Any]"
    priority: int
    tasks: dict[str, Task]  # those that have not come back, by key
    worker: str | None = None  # its address, once it has taken the order
    began: float = 0.0  # on that worker
    had_whole_job: bool = False  # it ran until its SLURM job ended, and another job would give it no more time
    shrunk: bool = False  # some runs have come back or are withdrawn, so Dask must not repeat the order as it is
    # Makes the order's answer wait for the runs that are still being fetched.
    receiving: asyncio.Lock = field(default_factory=asyncio.Lock)


class DaskExecutor:
    """One thread does all the talking to Dask, so the coordinator never waits for the network."""

    def __init__(self, client: Client, results: Path, code: Code, per_card: int = 1, jobs: Jobs | None = None) -> None:
        self.events: SimpleQueue[Event] = SimpleQueue()
        self.workers = 1
        self._client = client
        self._results = results
        self._per_card = per_card
        self._jobs = jobs
        self._ending: set[str] = set()  # the workers that have been told that their job is about to end
        self._losses = Losses()
        self._cleanup = ExitStack()
        self._session = f"rl-sweep-{uuid.uuid4().hex}"
        self._chores: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._shipments: dict[str, _Shipment] = {}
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
        self._chores.put(lambda: self._send(tasks, -next(self._order)))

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
            while self._stop_by is None or (self._is_training() and time.monotonic() < self._stop_by):
                if time.monotonic() >= next_round:
                    self._count_workers()
                    if self._jobs and self._stop_by is None:
                        self._tend(self._jobs)
                    deferred, self._deferred = self._deferred, []
                    for tasks in stacked(deferred, 1):
                        self._send(tasks, -next(self._order))
                    next_round = time.monotonic() + PAUSE
                with contextlib.suppress(Empty):
                    self._chores.get(timeout=PAUSE)()
        except Exception as error:
            self.events.put(Broken(self._explain(error)))
        finally:
            self._leave()

    def _tend(self, jobs: Jobs) -> None:
        """Shortly before a job ends, its runs are asked to save themselves. Once they are back, it is replaced."""
        for event in jobs.tend():
            self.events.put(event)
        ending = jobs.ending()
        self._ending &= ending.keys()
        for address, connected_at in ending.items():
            shipments = [shipment for shipment in self._shipments.values() if shipment.worker == address]
            if address not in self._ending:
                self._ending.add(address)
                self._tell_to_stop(now=False, workers=[address], grace=GRACE_AT_JOB_END)
                early = connected_at + START_UP + (time.monotonic() - connected_at) / 10
                for shipment in shipments:
                    shipment.had_whole_job = shipment.began < early
            elif not shipments:
                jobs.replace(address)

    def _is_training(self) -> bool:
        return any(shipment.worker for shipment in self._shipments.values())

    def _send(self, tasks: Sequence[Task], priority: int, with_files: bool = False) -> None:
        if self._stop_by is not None or not tasks:
            return
        name, folders = f"run-{uuid.uuid4().hex}", parcels.needed_folders(tasks)
        files = parcels.pack_run(self._results, folders) if with_files else None
        order = Order(name, tuple(tasks), self._per_card, bool(folders), files)
        arguments = (worker.installed_version(), self._session, pickle.dumps(order), self._code)
        future = self._client.submit(worker.carry, *arguments, key=name, priority=priority)
        shipment = self._shipments[name] = _Shipment(name, future, priority, {task.run.key: task for task in tasks})
        self._client.loop.add_callback(self._fetch, shipment)

    async def _fetch(self, shipment: _Shipment) -> None:
        """Fetches an answer at once, in Dask's own thread.

        If it were lost with its worker, the run would be repeated.
        """
        answer: Answer | str | Exception
        try:
            answer = await shipment.future
        except KilledWorker:  # Dask has given up on it, but the runs are not to blame for a lost machine
            answer = Answer()
        except Exception as error:
            answer = error
        async with shipment.receiving:
            self._chores.put(lambda: self._receive(shipment, answer))

    async def _collect(self, shipment: _Shipment, key: str, address: str) -> None:
        """Fetches one run of a stack. If that fails, the run is deferred when the order ends."""
        async with shipment.receiving:
            with contextlib.suppress(Exception):
                answers = await self._client.run(worker.collect, shipment.name, key, workers=[address])
                self._chores.put(lambda: self._deliver(shipment, pickle.loads(answers[address])))

    def _receive(self, shipment: _Shipment, answer: Answer | str | Exception) -> None:
        if self._shipments.pop(shipment.name, None) is None:  # it was cancelled
            return
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, str):
            self.events.put(Broken(answer))
            return
        self._deliver(shipment, answer.deliveries)
        if answer.broken:
            self.events.put(answer.broken)
        elif answer.needs_files:  # it goes first, or every waiting run's files would pile up in memory
            self._send(list(shipment.tasks.values()), priority=1, with_files=True)
        else:
            self._defer_rest(shipment)

    def _deliver(self, shipment: _Shipment, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            if task := shipment.tasks.pop(delivery.event.key, None):
                shipment.shrunk = True
                kept = delivery.files is None or parcels.bring_home(task, delivery.files)
                if shipment.had_whole_job and not (kept and isinstance(delivery.event, Finished)):
                    self._lose(task.run.key, OUT_OF_TIME)
                self._let_go(task, delivery.event if kept else Deferred(task.run.key))
        if self._stop_by is not None and deliveries and self._stop_by > time.monotonic():
            self._stop_by = time.monotonic() + STOP_PATIENCE  # a stack's runs save themselves one after another

    def _defer_rest(self, shipment: _Shipment) -> None:
        for key in list(shipment.tasks):
            self._let_go(shipment.tasks.pop(key), Deferred(key))

    def _let_go(self, task: Task, event: Departure) -> None:
        told = announced(event, event.key in self._withdrawn)
        if isinstance(told, Deferred) and (failure := self._losses.failure(event.key)):
            told = Finished(event.key, failed(task, failure, MOST_LOSSES))
        self.events.put(told)
        self._withdrawn.discard(event.key)
        if isinstance(told, Deferred):
            self._deferred.append(requeued(task, event))
        else:
            self._losses.forget(event.key)

    def _withdraw(self, key: str) -> None:
        shipment = next((each for each in self._shipments.values() if key in each.tasks), None)
        if shipment and shipment.worker:
            self._withdrawn.add(key)
            shipment.shrunk = True
            _ask_workers(self._client, worker.withdraw, shipment.name, key, workers=[shipment.worker])
        elif shipment:
            self._cancel(shipment)
            self._send([task for task in shipment.tasks.values() if task.run.key != key], shipment.priority)
            self.events.put(Withdrawn(key))
        elif any(task.run.key == key for task in self._deferred):
            self._deferred = [task for task in self._deferred if task.run.key != key]
            self.events.put(Withdrawn(key))

    def _cancel(self, shipment: _Shipment) -> None:
        del self._shipments[shipment.name]
        shipment.future.release()

    def _relay(self, order: str, kind: str, fields: dict[str, Any], worker: str) -> None:
        """News of a run may arrive after its end. The scheduler adds which worker it is from."""
        shipment = self._shipments.get(order)
        if kind == Notice.__name__:
            self.events.put(Notice(**fields))
        elif shipment and kind == TAKEN:
            self._note_taken(shipment, worker)
        elif shipment is None or (task := shipment.tasks.get(fields["key"])) is None:
            return
        elif kind == Measured.__name__:
            parcels.keep_metrics(task, fields["lines"])
        elif worker != shipment.worker:  # that worker's loss has been counted already
            return
        elif kind == READY:
            self._client.loop.add_callback(self._collect, shipment, task.run.key, worker)
        else:
            self.events.put(RELAYED[kind](**fields))
            self._losses.advance(task.run.key, fields.get("step", 0))
            if self._jobs:
                self._jobs.trust(worker)

    def _note_taken(self, shipment: _Shipment, address: str) -> None:
        if shipment.worker:  # Dask has moved the order before the loss of its worker was noticed
            self._count_loss(shipment)
        shipment.worker, shipment.began = address, time.monotonic()
        for key in shipment.tasks:
            self._losses.advance(key, 0)
        if self._stop_by is not None:  # it has joined since the others were told
            self._tell_to_stop(now=False, workers=[address])

    def _note_loss(self, shipment: _Shipment) -> None:
        """Handles a lost worker. Dask would silently queue its order again, and so repeat the runs that have ended."""
        self._count_loss(shipment)
        if shipment.shrunk or any(map(self._losses.failure, shipment.tasks)):
            self._cancel(shipment)
            self._defer_rest(shipment)
        for key in shipment.tasks:
            self.events.put(Deferred(key))

    def _count_loss(self, shipment: _Shipment) -> None:
        for key in shipment.tasks:
            self._lose(key, OUT_OF_TIME if shipment.had_whole_job else WORKER_GONE)
        shipment.worker, shipment.had_whole_job = None, False

    def _lose(self, key: str, cause: Failure) -> None:
        self._losses.lose(key, cause)
        if self._losses.has_one_job_left(key):
            self.events.put(Notice(NOT_RESUMING))

    def _count_workers(self) -> None:
        if self._client.status != "running":
            raise ConnectionError
        try:
            threads = self._client.nthreads(callback_timeout=REPLY_PATIENCE)
        except TimeoutError:
            self.events.put(Notice("Waiting for Dask's scheduler to answer."))
            return
        for shipment in list(self._shipments.values()):
            if shipment.worker and shipment.worker not in threads:
                self._note_loss(shipment)
        if not threads and self._stop_by is None:
            self.events.put(Notice("Waiting for a worker to join the cluster."))
        self.workers = max(1, sum(threads.values()))

    def _stop(self, now: bool) -> None:
        first, self._stop_by = self._stop_by is None, time.monotonic() + (0 if now else STOP_PATIENCE)
        if first:
            self._tell_to_stop(now)

    def _tell_to_stop(self, now: bool, workers: list[str] | None = None, grace: float = 0.0) -> None:
        _ask_workers(self._client, worker.stop, self._session, now, grace, workers=workers)

    def _explain(self, error: Exception) -> str:
        if self._client.status != "running" or isinstance(error, ConnectionError) or "Comm" in type(error).__name__:
            return "The connection to Dask's scheduler was lost."
        if isinstance(error, OSError) and error.errno:
            return f"Can't write a run's files: {error.strerror}."
        return f"A task failed on the cluster: {describe(error)}."

    def _leave(self) -> None:
        with contextlib.suppress(Exception), self._cleanup:  # the scheduler may be gone, and workers then see to it
            if self._client.status == "running":
                self._client.cancel([*(shipment.future for shipment in self._shipments.values()), self._code])
                self._client.unsubscribe_topic(self._session)
                _ask_workers(self._client, worker.leave, self._session)


def _ask_workers(client: Client, *call: Any, workers: list[str] | None = None) -> dict[str, Any]:
    """Returns each worker's answer or error. If one hangs it returns nothing, though the others still made the call."""
    try:
        return dict(client.run(*call, workers=workers, on_error="return", callback_timeout=REPLY_PATIENCE))
    except TimeoutError:
        return {}


def _refuse_other_versions(client: Client) -> None:
    """Refuses workers with another rl-sweep.

    One that has just died is ignored, and a silent one checks itself later.
    """
    ours = worker.installed_version()
    for address, answer in _ask_workers(client, version, "rl-sweep").items():
        theirs = "missing" if isinstance(answer, PackageNotFoundError) else answer
        if isinstance(theirs, str) and theirs != ours:
            raise Refused(worker.mismatch(address, theirs, ours))
