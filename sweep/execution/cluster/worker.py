"""What a Dask worker does for one task: the same as a local worker, in a slot of its own."""

import asyncio
import contextlib
import os
import pickle
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Status, get_worker

from sweep.execution.cards import cards_for, why_no_card
from sweep.execution.cluster import parcels
from sweep.execution.cluster.card_locks import CardLock, lock_card
from sweep.execution.cluster.parcels import Code
from sweep.execution.events import Broken, Departure, SlotEvent
from sweep.execution.slot import Slot
from sweep.trainers.task import Task

IDLE_SECONDS = 5.0  # an idle slot closes after this, since a coordinator that was killed never tells it to
CARD_PATIENCE = 5.0  # an order that waits this long for a GPU is handed back, since another host may have one
TAKEN = "Taken"  # the news that a worker has begun on an order, though its slot may take minutes to start
READY = "Ready"  # the news that a run of a stack has ended, and can be collected


@dataclass(frozen=True)
class Order:
    name: str  # the Dask task's key
    tasks: tuple[Task, ...]
    per_card: int  # the most orders of the session that share a GPU
    has_files: bool  # the results folder holds something that they need, such as a checkpoint or a parent
    files: bytes | None = None  # those files, once a worker has asked


@dataclass(frozen=True)
class Delivery:
    """One run on its way back."""

    event: Departure
    files: bytes | None = None


@dataclass(frozen=True)
class Answer:
    """The end of an order. It holds the runs that have not been collected yet."""

    deliveries: Sequence[Delivery] = ()
    broken: Broken | None = None
    needs_files: bool = False


class _Outbox:
    """The runs of one order that have ended. The coordinator collects them while the rest of the stack trains on."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = {task.run.key: task for task in tasks}
        self._ended: dict[str, Departure] = {}
        self._packing = threading.Lock()

    def put(self, event: Departure) -> None:
        self._ended[event.key] = event

    def take(self, key: str | None = None) -> list[Delivery]:
        """That run, or else all. Each is given out once."""
        with self._packing:
            return [self._pack(self._ended.pop(each)) for each in list(self._ended) if key in (None, each)]

    def _pack(self, event: Departure) -> Delivery:
        task = self._tasks[event.key]
        return Delivery(event, parcels.pack_run(task.results, parcels.own_folders(task)) if task.relayed else None)


class _Bench:
    """The slot of one worker thread, or of one place on the card with this `index`."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.slot = Slot(index)
        self.session: str | None = None
        self.order: str | None = None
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


_benches: dict[threading.Thread | str, _Bench] = {}  # by the thread, or by the name of a card's lock
_outboxes: dict[str, _Outbox] = {}  # by the order's name
_stopped: set[str] = set()
_copies: dict[str, Path | None] = {}  # by session: where its code was unpacked, or None if it is at hand
_unpacking = threading.Lock()


@cache
def installed_version() -> str:
    return version("rl-sweep")


def mismatch(worker: str, theirs: str, ours: str) -> str:
    return f"The worker {worker} has rl-sweep {theirs}, and this machine has {ours}. Install the same version on both."


def carry(coordinator_version: str, session: str, pickled_order: bytes, code: Code) -> Any:
    """The Dask task. The order stays pickled until the versions are checked, since another version might misread it."""
    worker = get_worker()
    if coordinator_version != installed_version():
        return mismatch(worker.address, installed_version(), coordinator_version)
    order: Order = pickle.loads(pickled_order)
    if (device := order.tasks[0].device) == "cpu":
        return _carry_at(_benches.setdefault(threading.current_thread(), _Bench(0)), order, session, code)
    if reason := why_no_card(device):
        return Answer(broken=Broken(f"On the worker {worker.address}, resources.device {reason}"))
    if (lock := _wait_for_card(order, session)) is None:
        return Answer()
    with lock.holder:
        return _carry_at(_benches.setdefault(lock.name, _Bench(lock.card)), order, session, code)


def _wait_for_card(order: Order, session: str) -> CardLock | None:
    cards, deadline = cards_for(order.tasks[0].device), time.monotonic() + CARD_PATIENCE
    while session not in _stopped and time.monotonic() < deadline:
        if lock := lock_card(session, cards, order.per_card, _benches):
            return lock
        time.sleep(0.05)
    return None


def _carry_at(bench: _Bench, order: Order, session: str, code: Code) -> Answer:
    with bench.busy:
        slot, bench.order = bench.take(session), order.name
        try:
            if session in _stopped:
                return Answer()
            return _carry(order, session, code, slot)
        finally:
            bench.close_later()


def stop(session: str, now: bool, grace: float = 0.0) -> None:
    _stopped.add(session)
    for bench in list(_benches.values()):
        if bench.session == session:
            bench.slot.stop(now, grace)


def withdraw(order: str, key: str) -> None:
    for bench in list(_benches.values()):
        if bench.order == order:
            bench.slot.withdraw(key)


async def collect(order: str, key: str) -> bytes:
    """A pickled list with that run's `Delivery`. It is empty if the order's answer has taken it."""
    outbox = _outboxes.get(order)
    return await asyncio.to_thread(lambda: pickle.dumps(outbox.take(key) if outbox else []))


def leave(session: str) -> None:
    stop(session, now=True)
    for key, bench in list(_benches.items()):
        if bench.session == session:
            bench.close_if_idle()
            if isinstance(key, str):
                del _benches[key]
    if copy := _copies.pop(session, None):
        shutil.rmtree(copy, ignore_errors=True)


def marker(results: Path, session: str) -> Path:
    """A worker that sees this file shares the results folder."""
    return results / "locks" / session


def _carry(order: Order, session: str, code: Code, slot: Slot) -> Answer:
    tasks, here = list(order.tasks), order.tasks[0].here
    # Not Path.exists, which raises where the path leads through another user's home.
    shared, has_folder = (os.access(path, os.R_OK) for path in (marker(tasks[0].results, session), here))
    if not (shared and has_folder):
        if code.files is None and not has_folder:
            problem = f"The sweep's code is over {parcels.MOST_CODE_BYTES // 10**6} MB, too much to send."
            return Answer(broken=Broken(f"{problem} Put it in {here} on each worker."))
        tasks = [_with_code(task, session, code) for task in tasks]
    if shared:
        return _run(order.name, tasks, session, slot)
    if order.has_files and order.files is None:
        return Answer(needs_files=True)
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        results = Path(scratch).resolve()
        (results / "locks").mkdir()
        if order.files:
            parcels.unpack_run(results, order.files)
        return _run(order.name, [replace(task, results=results, relayed=True) for task in tasks], session, slot)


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


def _run(order: str, tasks: Sequence[Task], session: str, slot: Slot) -> Answer:
    worker, broken = get_worker(), list[Broken]()
    outbox = _outboxes[order] = _Outbox(tasks)

    def tell(kind: str, fields: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):
            worker.log_event(session, {"order": order, "kind": kind, "fields": fields})

    def emit(event: SlotEvent) -> None:
        # Dask leaves a started task running when its client or scheduler has gone, so the task checks for that itself.
        state = worker.state.tasks.get(order)
        if state is None or state.state == "cancelled" or worker.status not in (Status.running, Status.paused):
            slot.interrupt()
        if isinstance(event, Broken):
            broken.append(event)
        elif not isinstance(event, Departure):
            tell(type(event).__name__, vars(event))
        else:
            outbox.put(event)
            if len(tasks) > 1:
                tell(READY, {"key": event.key})

    try:
        tell(TAKEN, {})
        slot.run(tasks, emit)
        return Answer(outbox.take(), broken[0] if broken else None)
    finally:
        del _outboxes[order]
