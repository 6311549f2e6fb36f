"""Runs a function in a forked child, and sees to it that the child's whole process tree ends."""

import _signal  # type: ignore[import-not-found]
import contextlib
import os
import select
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from math import inf
from pathlib import Path
from typing import IO, NoReturn

from sweep.execution import child, linux
from sweep.execution.child import Channel, Reply, Send
from sweep.execution.endings import Ending
from sweep.execution.link import Link
from sweep.storage.folders import RunFolder

STOP = signal.SIGTERM  # to a slot: give the run a moment to save itself
KILL = signal.SIGHUP  # to a slot: end the run now
HANDLED = (STOP, KILL, signal.SIGINT, signal.SIGCHLD)
TICK = 1.0

# The wrappers in `signal` turn each result into an enum, which costs a run more than the system calls do.
_set_handler, _set_mask = _signal.signal, _signal.pthread_sigmask
_DEFAULT = _signal.SIG_DFL


class Watch:
    """What a slot does while its child runs. This one only sets a time limit."""

    def __init__(self, timeout: float | None = None) -> None:
        self.timeout = timeout
        self.given_up = False  # set it to end the child

    def hear(self, message: object) -> None:
        """The child has sent this."""

    def withdraw(self, key: str) -> None:
        """The coordinator has withdrawn this run."""

    def interval(self, elapsed: float) -> float:
        """The seconds until the next `tick`, when the child has run for `elapsed`."""
        return TICK

    def tick(self) -> None:
        """Called after each `interval`."""

    def report(self) -> None:
        """Called after `tick`, unless the coordinator is behind with its reading."""

    def grace(self) -> float:
        """The seconds from SIGTERM to SIGKILL."""
        return 0.0


class Supervisor:
    """Supervises a slot's children.

    During a call, `coordinator` sends only the key of a run that it withdraws, or the seconds of a longer grace.
    """

    def __init__(self, coordinator: Link) -> None:
        self._coordinator = coordinator
        self.withdrawn: set[str] = set()
        self._least_grace = 0.0
        self._reply: Reply | None = None
        self._signals: set[int] = set()
        self._woken, self._wake = os.pipe()
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        for number in HANDLED:
            _set_handler(number, _DEFAULT)  # nohup or a shell may have left it ignored
        linux.adopt_orphans()
        linux.signal_on_parent_death(KILL)

    @property
    def stopping(self) -> bool:
        return bool(self._signals - {signal.SIGCHLD})

    def interrupts(self, key: str) -> bool:
        """Whether that run has been asked to end, alone or with all others."""
        return self.stopping or key in self.withdrawn

    def cpu_seconds(self) -> float:
        """What all the slot's descendants have used, those that are alive included. It takes a few milliseconds."""
        import psutil

        total = _children_cpu()
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])  # its own user and system time, and its ended children's
        return total

    @contextlib.contextmanager
    def on_duty(self) -> Iterator[None]:
        """Delays signals, so that no result is lost. Outside this block, a signal ends the slot at once."""
        for number in HANDLED:
            _set_handler(number, lambda number, _: self._signals.add(number))
        try:
            yield
        finally:
            for number in HANDLED:
                _set_handler(number, _DEFAULT)

    def call(self, target: Callable[[Send], object], log: Path, watch: Watch) -> Ending:
        """Calls `target` in a child, with its output appended to `log`. The child's messages go to `watch`."""
        with log.open("a+b") as output, linux.nameless_file(log.parent) as messages:
            channel, self._reply = Channel(messages), None
            lifeline, held = linux.lifeline()
            started, cpu = time.monotonic(), _children_cpu()
            child.before_fork()
            _set_mask(signal.SIG_BLOCK, HANDLED)
            if (pid := os.fork()) == 0:
                os.close(held)
                self._become_child(target, output, channel, lifeline)
            _set_mask(signal.SIG_UNBLOCK, HANDLED)
            os.close(lifeline)
            with contextlib.suppress(OSError):  # the child does it too, but a signal may be due before it has
                os.setpgid(pid, pid)
            try:
                code, timed_out = self._watch(pid, started, watch, channel)
            finally:
                _kill_tree(pid)
                os.close(held)
            _restore(log, output)
            self._hear(channel, watch)
            return Ending(code, self._reply, timed_out, time.monotonic() - started, _children_cpu() - cpu)

    def _become_child(
        self, target: Callable[[Send], object], output: IO[bytes], channel: Channel, lifeline: int
    ) -> NoReturn:
        try:
            os.setpgid(0, 0)
            linux.signal_on_parent_death(signal.SIGKILL)
            linux.kill_group_on_close(lifeline)
            signal.set_wakeup_fd(-1)
            for number in HANDLED:
                _set_handler(number, signal.default_int_handler if number == signal.SIGINT else _DEFAULT)
            _set_mask(signal.SIG_UNBLOCK, HANDLED)
            self._coordinator.close()
            os.dup2(output.fileno(), 1)
            os.dup2(output.fileno(), 2)
            child.live(target, channel)
        finally:
            os._exit(1)

    def _watch(self, pid: int, started: float, watch: Watch, channel: Channel) -> tuple[int, bool]:
        deadline, asked_at, timed_out = started + (watch.timeout or inf), inf, False
        next_tick = started + watch.interval(0)
        while (code := _reap(pid)) is None:
            self._hear(channel, watch)
            if time.monotonic() >= next_tick:
                self._tick(watch)
                next_tick = time.monotonic() + watch.interval(time.monotonic() - started)
            now, interrupted = time.monotonic(), self.stopping or watch.given_up
            if asked_at == inf and (interrupted or now >= deadline):
                asked_at, timed_out, deadline = now, not interrupted, inf
                _signal_group(pid, signal.SIGTERM)
            kill_at = asked_at + max(watch.grace(), self._least_grace) if asked_at < inf else inf
            if now >= kill_at or KILL in self._signals:
                _kill_descendants()
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), timed_out
            self._sleep(min(deadline, kill_at, next_tick) - now, watch)
        return code, timed_out

    def _hear(self, channel: Channel, watch: Watch) -> None:
        for message in channel.received():
            if isinstance(message, Reply):
                self._reply = message
            else:
                watch.hear(message)

    def _tick(self, watch: Watch) -> None:
        watch.tick()
        if select.select([], [self._coordinator.fileno()], [], 0)[1]:
            watch.report()

    def _sleep(self, seconds: float, watch: Watch) -> None:
        ready, _, _ = select.select([self._woken, self._coordinator.fileno()], [], [], max(0.0, seconds))
        if self._woken in ready:
            os.read(self._woken, 4096)
        if self._coordinator.fileno() in ready:
            try:
                message = self._coordinator.receive()
            except (EOFError, OSError):  # the coordinator is gone
                self._signals.add(KILL)
                return
            if isinstance(message, float):
                self._least_grace = message
            else:
                self.withdrawn.add(message)
                watch.withdraw(message)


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
    """Puts the log back if the run deleted it. Many scripts begin by deleting their output folder."""
    if not log.exists():
        RunFolder(log.parent).create()
        output.seek(0)
        with log.open("wb") as restored:
            shutil.copyfileobj(output, restored)


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
