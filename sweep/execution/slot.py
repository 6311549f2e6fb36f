"""A handle on a slot process, which it starts when needed and replaces when it dies."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeVar

import psutil

from sweep.execution.endings import killed_by
from sweep.execution.events import Broken, Deferred, Departure, Emit, Finished, Notice, Question, Unstacked
from sweep.execution.link import Link
from sweep.execution.resources import environment, inherited
from sweep.execution.supervisor import KILL, STOP
from sweep.model import Failure, Outcome
from sweep.trainers.imports import StartedCuda
from sweep.trainers.live import curves_so_far
from sweep.trainers.task import Task

Answer = TypeVar("Answer")

MARK = "RL_SWEEP_SLOT"  # a variable that every descendant of a slot inherits


class Slot:
    """Used by one thread, which must outlive the process; any thread may call `stop`."""

    def __init__(self, index: int = 0) -> None:
        self._index = index
        self._mark = uuid.uuid4().hex
        self._profile: object = None
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Link
        self._errors: IO[bytes]
        self._stopping = False
        self._starting = threading.Lock()
        self._not_preloaded: set[str] = set()  # the packages that start CUDA as they are imported
        self._withdrawn: set[str] = set()
        self._listening = False  # true once the process has its request, so that a withdrawal can't overtake it

    def run(self, tasks: Sequence[Task], emit: Emit) -> None:
        """Trains one run or one stack, and passes its events on. Each run ends in a `Departure`, or all in `Broken`."""
        if self._not_preloaded:
            tasks = [replace(task, imports=task.imports.without(self._not_preloaded)) for task in tasks]
        left, first = {task.run.key: task for task in tasks}, tasks[0]
        variables = environment(first, self._index)
        for _ in range(first.retries + 2):  # the first loss may be of a slot that had died while idle
            heard = False
            try:
                self._send(tuple(tasks), variables, (variables, first.run.trainer.kind, first.imports))
                while (event := self._connection.receive()) is not None:
                    if isinstance(event, StartedCuda):
                        self._not_preloaded.add(package := event.args[0])
                        emit(Notice(f"{package} starts CUDA as it is imported, so each run imports it afresh."))
                        self.run(tasks, emit)  # its imports differ now, so it gets a new process
                        return
                    heard = True
                    if isinstance(event, Departure):
                        del left[event.key]
                    elif isinstance(event, Broken):
                        left.clear()
                    emit(event)
                return
            except (EOFError, ConnectionError):
                failure = self._reap()
                if self._stopping or not left or (heard and len(tasks) > 1):
                    break
        for key, task in left.items():
            if self._stopping:
                emit(Deferred(key))
            elif len(tasks) > 1:
                emit(Unstacked(key, task.retries))
            else:
                emit(Finished(key, failed(task, failure, task.retries + 1)))

    def ask(self, question: Callable[[], Answer], task: Task) -> Answer | Failure:
        """Call a picklable function in a throwaway child, in the environment that the task would have."""
        variables = environment(task, self._index)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                self._send(Question(question, Path(scratch)), variables, variables)
                answer: Answer | Failure = self._connection.receive()
            except (EOFError, ConnectionError):
                return self._reap()
        return answer

    def stop(self, now: bool = False, grace: float = 0.0) -> None:
        """Interrupt the run in progress, and take no more. The run gets at least `grace` seconds to save itself."""
        with self._starting:
            self._stopping = True
            if grace and self._listening:
                with contextlib.suppress(OSError):
                    self._connection.send(float(grace))
            if process := self._process:
                process.send_signal(KILL if now else STOP)

    def withdraw(self, key: str) -> None:
        """Interrupt that run, which is then deferred. It holds until `forget_withdrawals` is called."""
        with self._starting:
            self._withdrawn.add(key)
            if self._listening:
                with contextlib.suppress(OSError):
                    self._connection.send(key)

    def forget_withdrawals(self) -> None:
        with self._starting:
            self._withdrawn.clear()
            self._listening = False

    def interrupt(self) -> None:
        """Interrupt the run in progress, which is then deferred. The next run gets a new process."""
        if process := self._process:
            process.send_signal(STOP)

    def close(self) -> None:
        if self._process is not None:
            self._process.send_signal(KILL)
            self._reap()

    def _send(self, request: object, variables: dict[str, str], profile: object) -> None:
        if profile != self._profile:
            self.close()
        with self._starting:
            if self._stopping:
                raise ConnectionAbortedError
            if self._process is None:
                self._start(variables)
                self._profile = profile
        self._connection.send(request)
        with self._starting:
            self._listening = True
            for key in self._withdrawn:
                self._connection.send(key)

    def _start(self, variables: dict[str, str]) -> None:
        ours, theirs = socket.socketpair()
        ours.setblocking(True)  # whatever `socket.setdefaulttimeout` has set
        theirs.setblocking(True)
        self._connection = Link(ours.detach())
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the process
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sweep.execution.slot_process", str(theirs.fileno())],
                env=inherited() | variables | {MARK: self._mark},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the coordinator to act on
            )

    def _reap(self) -> Failure:
        """Wait for the process to end, and say why it did."""
        if self._process is None:
            return killed_by(STOP)
        with self._starting:
            self._listening = False
        with contextlib.closing(self._errors):
            self._connection.close()
            code = self._process.wait()
            self._process = None
            if code not in (0, -STOP, -KILL):
                _kill_marked(self._mark)
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 2000))
            tail = self._errors.read().decode(errors="replace").strip()
        return killed_by(-code) if code < 0 else Failure("exit", f"The worker exited with code {code}.", tail)


def failed(task: Task, failure: Failure, attempts: int) -> Outcome:
    """The outcome of a run whose slot is gone, and so can't give one."""
    metrics = curves_so_far(task.run, task.folder().path, task.source)
    return Outcome("failed", metrics, failure=failure, attempts=attempts)


def _kill_marked(mark: str) -> None:
    """Kills the leftovers of a slot that died.

    The kernel killed its run's group, but not processes that left the group.
    """
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                process.kill()
