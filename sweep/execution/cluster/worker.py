"""What a Dask worker does for one run: the same as a local worker, in a slot of its own."""

import contextlib
import itertools
import os
import pickle
import shutil
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Status, get_worker
from distributed.worker import thread_state

from sweep.execution.cluster import parcels
from sweep.execution.cluster.parcels import Code
from sweep.execution.events import Advanced, Broken, Deferred, Event, Finished
from sweep.execution.slot import Slot
from sweep.trainers.task import Task

IDLE_SECONDS = 5.0  # then a slot closes, since a coordinator that was killed can't say goodbye
SECONDS_BETWEEN_PROGRESS = 5.0


@dataclass(frozen=True)
class Order:
    task: Task
    has_files: bool  # the results folder holds some of this run, such as a checkpoint
    files: bytes | None = None  # they, once a worker has asked


@dataclass(frozen=True)
class Answer:
    ending: Finished | Deferred | Broken
    files: bytes | None = None
    needs_files: bool = False


class _Bench:
    """One worker thread's slot."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.slot = Slot(index)
        self.session: str | None = None
        self.key: str | None = None
        self.busy = threading.Lock()
        self._timer: threading.Timer | None = None

    def take(self, session: str) -> Slot:
        if self._timer:
            self._timer.cancel()
        if session != self.session:
            self.slot.close()
            self.slot, self.session = Slot(self.index), session
        self.slot.forget_withdrawals()
        return self.slot

    def close_later(self) -> None:
        self._timer = threading.Timer(IDLE_SECONDS, self.close_if_idle)
        self._timer.daemon = True
        self._timer.start()

    def close_if_idle(self) -> None:
        if self.busy.acquire(blocking=False):
            try:
                self.slot.close()
            finally:
                self.busy.release()


_benches: dict[threading.Thread, _Bench] = {}
_indices = itertools.count()
_stopped: set[str] = set()
_copies: dict[str, Path | None] = {}  # by session: where its code was unpacked, or None if it is at hand
_unpacking = threading.Lock()


@cache
def installed_version() -> str:
    return version("rl-sweep")


def mismatch(worker: str, theirs: str, ours: str) -> str:
    return f"The worker {worker} has rl-sweep {theirs}, and this machine has {ours}. Install the same version on both."


def carry(coordinator_version: str, session: str, pickled_order: bytes, code: Code) -> Any:
    """The Dask task. Another version might misread the order, so it stays pickled until that is ruled out."""
    worker = get_worker()
    if coordinator_version != installed_version():
        return mismatch(worker.address, installed_version(), coordinator_version)
    order: Order = pickle.loads(pickled_order)
    thread = threading.current_thread()
    bench = _benches.get(thread) or _benches.setdefault(thread, _Bench(next(_indices)))
    with bench.busy:
        slot, bench.key = bench.take(session), order.task.run.key
        try:
            if session in _stopped:
                return Answer(Deferred(order.task.run.key))
            return _carry(order, session, code, slot)
        finally:
            bench.close_later()


def stop(session: str, now: bool) -> None:
    _stopped.add(session)
    for bench in list(_benches.values()):
        if bench.session == session:
            bench.slot.stop(now)


def withdraw(session: str, key: str) -> None:
    for bench in list(_benches.values()):
        if bench.session == session and bench.key == key:
            bench.slot.withdraw(key)


def leave(session: str) -> None:
    stop(session, now=True)
    for bench in list(_benches.values()):
        if bench.session == session:
            bench.close_if_idle()
    if copy := _copies.pop(session, None):
        shutil.rmtree(copy, ignore_errors=True)


def marker(results: Path, session: str) -> Path:
    """A worker that sees this file shares the results folder."""
    return results / "locks" / session


def _carry(order: Order, session: str, code: Code, slot: Slot) -> Answer:
    task = order.task
    # Not Path.exists, which raises where the path leads through another user's home.
    shared, has_folder = (os.access(path, os.R_OK) for path in (marker(task.results, session), task.here))
    if not (shared and has_folder):
        if code.files is None and not has_folder:
            limit = f"{parcels.MOST_CODE_BYTES // 10**6} MB"
            return Answer(
                Broken(f"The sweep's code is over {limit}, too much to send. Put it in {task.here} on each worker.")
            )
        task = _with_code(task, session, code)
    if shared:
        return Answer(_run(task, session, slot))
    if order.has_files and order.files is None:
        return Answer(Deferred(task.run.key), needs_files=True)
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        results = Path(scratch).resolve()
        (results / "locks").mkdir()
        if order.files:
            parcels.unpack_run(results, order.files)
        ending = _run(replace(task, results=results), session, slot)
        return Answer(ending, parcels.pack_run(results, results.glob("runs/*")))


def _with_code(task: Task, session: str, code: Code) -> Task:
    with _unpacking:
        if session not in _copies:
            copy = None if code.files is None or code.is_here() else Path(get_worker().local_directory, session)
            if copy:
                code.unpack(copy)
                parcels.mirrored(task.here, copy).mkdir(parents=True, exist_ok=True)
            _copies[session] = copy
    if (root := _copies[session]) is None:
        return task
    shipped = task.shipped
    if shipped:
        shipped = replace(shipped, path=tuple(str(parcels.mirrored(Path(entry), root)) for entry in shipped.path))
    return replace(task, here=parcels.mirrored(task.here, root), shipped=shipped)


def _run(task: Task, session: str, slot: Slot) -> Finished | Deferred | Broken:
    worker, key = get_worker(), thread_state.key
    last_told = time.monotonic()

    def emit(event: Event) -> None:
        nonlocal last_told
        # Dask leaves a started task alive when its client or scheduler has gone, so it looks for itself.
        state = worker.state.tasks.get(key)
        if state is None or state.state == "cancelled" or worker.status not in (Status.running, Status.paused):
            slot.interrupt()
        if not isinstance(event, Advanced) or time.monotonic() - last_told > SECONDS_BETWEEN_PROGRESS:
            last_told = time.monotonic()
            with contextlib.suppress(OSError):
                worker.log_event(session, {"kind": type(event).__name__, "fields": vars(event)})

    return slot.run(task, emit)
