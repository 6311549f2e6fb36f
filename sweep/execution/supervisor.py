"""Runs a function in a forked child, and sees to it that the child's whole process tree ends."""

import contextlib
import gc
import os
import pickle
import select
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, NoReturn

from sweep.execution import child, linux
from sweep.execution.child import Reply
from sweep.storage.folders import RunFolder

STOP = signal.SIGTERM  # to a slot: give the run a moment to save itself
KILL = signal.SIGHUP  # to a slot: end the run now
HANDLED = (STOP, KILL, signal.SIGINT, signal.SIGCHLD)
TICK = 1.0


@dataclass(frozen=True)
class Ending:
    code: int  # the exit status, or minus the signal
    reply: Reply | None
    timed_out: bool
    seconds: float
    cpu_seconds: float


class Supervisor:
    """One to a slot process. During a call, `coordinator` sends only the keys of runs that it withdraws."""

    def __init__(self, coordinator: Connection) -> None:
        self._coordinator = coordinator
        self.withdrawn: set[str] = set()
        self._signals: set[int] = set()
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        for number in HANDLED:
            signal.signal(number, signal.SIG_DFL)  # nohup or a shell may have left it ignored
        linux.adopt_orphans()
        linux.signal_on_parent_death(KILL)

    @property
    def stopping(self) -> bool:
        return bool(self._signals - {signal.SIGCHLD})

    @property
    def interrupted(self) -> bool:
        return self.stopping or bool(self.withdrawn)

    @contextlib.contextmanager
    def on_duty(self) -> Iterator[None]:
        """Signals end an idle slot at once. Inside this, they are only noted, so that no result is lost."""
        for number in HANDLED:
            signal.signal(number, lambda number, _: self._signals.add(number))
        try:
            yield
        finally:
            for number in HANDLED:
                signal.signal(number, signal.SIG_DFL)

    def call(
        self,
        target: Callable[[], object],
        log: Path,
        timeout: float | None = None,
        grace: Callable[[], float] = lambda: 0.0,
        tick: Callable[[], None] = lambda: None,
    ) -> Ending:
        """Call `target` with its output appended to `log`. It has `grace()` seconds from SIGTERM to SIGKILL."""
        with log.open("a+b") as output, tempfile.TemporaryFile(dir=log.parent) as reply:
            lifeline, held = os.pipe()
            started, cpu = time.monotonic(), _children_cpu()
            gc.freeze()  # or each child's first collection would copy every page
            signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED)
            if (pid := os.fork()) == 0:
                os.close(held)
                self._become_child(target, output, reply, lifeline)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED)
            os.close(lifeline)
            try:
                code, timed_out = self._watch(pid, started + (timeout or inf), grace, tick)
            finally:
                _kill_tree(pid)
                os.close(held)
            _restore(log, output)
            return Ending(code, _read(reply), timed_out, time.monotonic() - started, _children_cpu() - cpu)

    def _become_child(
        self, target: Callable[[], object], output: IO[bytes], reply: IO[bytes], lifeline: int
    ) -> NoReturn:
        try:
            os.setpgid(0, 0)
            linux.signal_on_parent_death(signal.SIGKILL)
            linux.kill_group_on_close(lifeline)
            signal.set_wakeup_fd(-1)
            for number in HANDLED:
                signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED)
            self._coordinator.close()
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            child.live(target, reply)
        finally:
            os._exit(1)

    def _watch(
        self, pid: int, deadline: float, grace: Callable[[], float], tick: Callable[[], None]
    ) -> tuple[int, bool]:
        asked_at, timed_out, next_tick = inf, False, time.monotonic() + TICK
        while (code := _reap(pid)) is None:
            now = time.monotonic()
            if asked_at == inf and (self.interrupted or now >= deadline):
                asked_at, timed_out, deadline = now, not self.interrupted, inf
                _signal_group(pid, signal.SIGTERM)
            kill_at = asked_at + grace() if asked_at < inf else inf
            if now >= kill_at or KILL in self._signals:
                _kill_descendants()
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), timed_out
            if now >= next_tick:
                next_tick = now + TICK
                tick()
            self._sleep(min(deadline, kill_at, next_tick) - now)
        return code, timed_out

    def _sleep(self, seconds: float) -> None:
        ready, _, _ = select.select([self._woken, self._coordinator.fileno()], [], [], max(0.0, seconds))
        if self._woken in ready:
            os.read(self._woken, 4096)
        if self._coordinator.fileno() in ready:
            try:
                self.withdrawn.add(self._coordinator.recv())
            except (EOFError, OSError):
                self._signals.add(KILL)


def _reap(pid: int) -> int | None:
    """The child's exit code once it has one. Adopted orphans are reaped on the way."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == pid:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _signal_group(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _kill_tree(pid: int, patience: float = 10.0) -> None:
    """Kill and reap until no child is left. Usually there is none, and this costs two system calls."""
    _signal_group(pid, signal.SIGKILL)
    deadline = time.monotonic() + patience  # a process stuck in a driver can't be killed
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _kill_descendants()
                time.sleep(0.005)


def _restore(log: Path, output: IO[bytes]) -> None:
    """Many scripts begin by deleting their output folder, and the log with it."""
    if not log.exists():
        RunFolder(log.parent).create()
        output.seek(0)
        with log.open("wb") as restored:
            shutil.copyfileobj(output, restored)


def _read(reply: IO[bytes]) -> Reply | None:
    reply.seek(0)
    try:
        answer: Reply = pickle.load(reply)
    except (EOFError, pickle.UnpicklingError):
        return None
    return answer


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
