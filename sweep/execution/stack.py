"""Trains a stack of runs in one child of the slot, and ends each run as soon as the child reports it."""

import contextlib
import mmap
import signal
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import NamedTuple

from sweep.execution.child import Reply, Send, describe
from sweep.execution.claimed import ClaimedRun, deserves_retry
from sweep.execution.endings import Ending, explain, killed_by
from sweep.execution.events import Unstacked
from sweep.execution.supervisor import Supervisor, Watch
from sweep.model import Outcome
from sweep.storage.folders import RunFolder
from sweep.storage.watching import FolderGone
from sweep.trainers import builtin, code_journal, reports

SECONDS_PER_SAVE = 1.0  # the runs write their checkpoints one after another
STUCK_AFTER = 30.0  # seconds without a step, while a run is waiting to leave
STOOD_STILL = "It stood still, as it does when one run hangs."


class _Left(NamedTuple):
    """The child's message that one run has ended."""

    member: int
    reply: Reply


@dataclass
class _Member:
    run: ClaimedRun
    seconds: float = 0.0  # its share of the time, which is divided among the runs that are training
    cpu_seconds: float = 0.0
    timed_out: bool = False


class StackWatch(Watch):
    """Supervises a stack, in which each run gets one attempt. The executor retries a failed run outside the stack."""

    def __init__(self, runs: Sequence[ClaimedRun], supervisor: Supervisor) -> None:
        super().__init__()
        self._supervisor = supervisor
        self._notify = runs[0].notify
        self._members = dict(enumerate(map(_Member, runs)))  # those that are still training
        self._asked = mmap.mmap(-1, len(runs))  # shared with the child: a byte is 1 once that run must leave
        self._shared_at, self._shared_cpu = time.monotonic(), supervisor.cpu_seconds()
        self._moved_at = time.monotonic()  # when a run last advanced, ended, or was asked to leave
        self._steps = 0.0
        self._output: RunFolder  # holds the log of what the child prints for no run in particular

    def train(self) -> None:
        for index, member in list(self._members.items()):
            if self._supervisor.interrupts(member.run.key):
                self._members.pop(index).run.close(None)
            else:
                member.run.begin_attempt()
        if not self._members:
            return
        with tempfile.TemporaryDirectory() as scratch:
            self._output = RunFolder(Path(scratch))
            try:
                self._disband(self._supervisor.call(self._train_in_child, self._output.log, self))
            except FolderGone as gone:
                for member in self._members.values():
                    member.run.folder.follow(gone.moved_to)
                raise

    def _train_in_child(self, send: Send) -> None:
        indices, runs = list(self._members), [member.run for member in self._members.values()]

        def ended(place: int, result: Outcome | Exception | None) -> None:
            reply = Reply(error=describe(result)) if isinstance(result, Exception) else Reply(result)
            send(_Left(indices[place], reply))

        code_journal.watch_imports(runs[0].task, [run.journal for run in runs])
        folders = [(run.task, run.folder.path) for run in runs]
        builtin.train_stack(folders, lambda place: bool(self._asked[indices[place]]), ended, send)

    def hear(self, message: object) -> None:
        if not isinstance(message, _Left):
            self._notify(str(message))
            return
        self._share()
        self._moved_at = time.monotonic()
        member = self._members.pop(message.member)
        run = member.run
        self._copy_output(run)
        if message.reply == Reply() and not member.timed_out:  # it has saved itself and left
            self._let_go(member, STOOD_STILL if self.given_up else killed_by(signal.SIGTERM).message)
            return
        ending = Ending(0, message.reply, member.timed_out, member.seconds, member.cpu_seconds)
        outcome = run.end_attempt(ending, self._supervisor.interrupts(run.key))
        if deserves_retry(outcome) and run.task.retries:
            run.release(Unstacked(run.key, run.task.retries - 1))
        else:
            run.close(outcome)

    def withdraw(self, key: str) -> None:
        for index, member in self._members.items():
            if member.run.key == key:
                self._ask_to_leave(index)

    def tick(self) -> None:
        self._share()
        for index, member in self._members.items():
            if not self._asked[index] and member.seconds >= (member.run.task.timeout or inf):
                member.timed_out = True
                self._ask_to_leave(index)

    def report(self) -> None:
        for member in self._members.values():
            member.run.tell_progress()
        if (steps := sum(member.run.follower.step for member in self._members.values())) != self._steps:
            self._steps, self._moved_at = steps, time.monotonic()
        self.given_up |= time.monotonic() - self._moved_at > self._patience()

    def grace(self) -> float:
        graces = [member.run.backend.grace(member.run.folder.path) for member in self._members.values()]
        return max(graces, default=0.0) + SECONDS_PER_SAVE * len(self._asked)

    def _ask_to_leave(self, index: int) -> None:
        self._asked[index] = 1
        self._moved_at = time.monotonic()

    def _patience(self) -> float:
        """How long the stack may stand still. A run that hangs holds up all the others, and never leaves."""
        timeouts = [member.run.task.timeout or inf for member in self._members.values()]
        waiting = any(self._asked[index] for index in self._members)
        return min([STUCK_AFTER if waiting else inf, *timeouts])

    def _share(self) -> None:
        """Divides the time since the last call among the runs that are training."""
        now, cpu = time.monotonic(), max(self._supervisor.cpu_seconds(), self._shared_cpu)
        for member in self._members.values():
            member.seconds += (now - self._shared_at) / len(self._members)
            member.cpu_seconds += (cpu - self._shared_cpu) / len(self._members)
        self._shared_at, self._shared_cpu = now, cpu

    def _disband(self, ending: Ending) -> None:
        """Lets go of the runs that the child left unfinished."""
        self._share()
        for member in self._members.values():
            self._copy_output(member.run)
            self._let_go(member, STOOD_STILL if self.given_up else explain(ending, None, self._output.tail()).message)

    def _let_go(self, member: _Member, why: str) -> None:
        """Releases a run that has no outcome. It may not be at fault, so it uses up no retry."""
        run = member.run
        run.end_attempt(Ending(0, None, False, member.seconds, member.cpu_seconds), interrupted=True)
        if self._supervisor.interrupts(run.key):
            run.close(None)
            return
        self._log(run, f"Its stack failed, so it is tried again alone. {why}")
        self._notify(f"A stack of {len(self._asked)} runs failed, so they are tried again one by one. {why}")
        run.release(Unstacked(run.key, run.task.retries))

    def _copy_output(self, run: ClaimedRun) -> None:
        self._log(run, self._output.tail(lines=200, size=20_000))

    def _log(self, run: ClaimedRun, text: str) -> None:
        if text:
            with contextlib.suppress(OSError):
                reports.append(run.folder.log, f"{text}\n")
