"""The loops of a stack's runs. Each is a greenlet, which pauses when it needs the stack's answer.

A crew takes its runs through one round at a time, in the stack's own process or in a fork of it.
"""

import gc
import io
import multiprocessing
import os
import pickle
import select
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

import torch
from greenlet import greenlet

from sweep.agents.environments import generators
from sweep.agents.jobs import Job
from sweep.agents.runs import train_run
from sweep.agents.stacks.mailbox import Mailbox
from sweep.agents.stacks.seats import Message, ReplaySeat, RolloutSeat, SeatedRun

PATIENCE = 50  # milliseconds between two looks for an interruption, while a helper is busy


@dataclass
class CrewReport:
    """What the runs have to say, besides what is in the mailbox."""

    messages: dict[int, Message] = field(default_factory=dict)
    events: list[tuple[str, int, Any]] = field(default_factory=list)  # a callback's name, a row and a value


class RunOutput(io.TextIOBase):
    """A run's standard output and error, line by line."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self.log, self.rest = log, ""

    def write(self, text: str) -> int:
        *lines, self.rest = (self.rest + text).split("\n")
        for line in lines:
            self.log(line)
        return len(text)

    def fileno(self) -> int:
        return 1


class Crew:
    """`jobs` are by row. `start` hands over the answers to the last round's messages, and `finish` ends the round."""

    def __init__(self, jobs: Mapping[int, Job], mailbox: Mailbox, interrupted: Callable[[int], bool]) -> None:
        self.mailbox, self.interrupted = mailbox, interrupted
        self.round = CrewReport()
        self.answers: dict[int, Any] = {}
        self.home = greenlet.getcurrent()
        self.loops = {row: greenlet(partial(self._train, row, job)) for row, job in jobs.items()}
        self.outputs: dict[int, Any] = {row: RunOutput(partial(self._tell, "log", row)) for row in jobs}

    def start(self, answers: Mapping[int, Any]) -> None:
        self.answers |= answers

    def finish(self, meanwhile: Callable[[], None] = lambda: None) -> CrewReport:
        streams = sys.stdout, sys.stderr
        try:
            for row, loop in list(self.loops.items()):
                sys.stdout = sys.stderr = self.outputs[row]
                loop.switch()
        finally:
            sys.stdout, sys.stderr = streams
        finished, self.round = self.round, CrewReport()
        return finished

    def close(self) -> None:
        for loop in list(self.loops.values()):
            loop.throw()  # so that each run closes its environments

    def _train(self, row: int, job: Job) -> None:
        pause = self._pause_users_code if job.config.user_files(job.env) else self._pause
        seat = (ReplaySeat if self.mailbox.shapes.batch_size else RolloutSeat)(self.mailbox, row, partial(pause, row))
        progress, measured = partial(self._tell, "progress", row), partial(self._tell, "measured", row)
        try:
            result: Any = train_run(partial(SeatedRun, job, seat), partial(self.interrupted, row), progress, measured)
        except Exception as error:
            result = error
        except SystemExit as error:
            result = RuntimeError(f"The run called sys.exit({error.code!r}).")
        if self.outputs[row].rest:
            self.outputs[row].write("\n")
        self.mailbox.wants_actions[row] = self.mailbox.wants_step[row] = False
        self._tell("ended", row, result)
        del self.loops[row]

    def _tell(self, kind: str, row: int, value: Any) -> None:
        self.round.events.append((kind, row, value))

    def _pause(self, row: int, message: Message | None) -> Any:
        if message is None:
            return self.home.switch()
        self.round.messages[row] = message
        while row not in self.answers:
            self.home.switch()
        return self.answers.pop(row)

    def _pause_users_code(self, row: int, message: Message | None) -> Any:
        """The user's environment may draw from the global generators, so each run has its own state of them."""
        with generators.kept():
            return self._pause(row, message)


class Helper:
    """A crew in a process of its own, which ends when this one does."""

    def __init__(self, jobs: Mapping[int, Job], mailbox: Mailbox) -> None:
        self.rows = set(jobs)
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=_serve, args=(jobs, mailbox, theirs))
        self.process.start()
        theirs.close()
        self.poller = select.poll()
        self.poller.register(self.pipe.fileno(), select.POLLIN)

    def start(self, answers: Mapping[int, Any]) -> None:
        ours = answers and {row: answer for row, answer in answers.items() if row in self.rows}
        self.pipe.send_bytes(pickle.dumps(ours) if ours else b"")

    def finish(self, meanwhile: Callable[[], None]) -> CrewReport:
        try:
            while not self.poller.poll(PATIENCE):
                meanwhile()
                if not self.process.is_alive():  # a process that it started may still hold the pipe
                    raise EOFError
            sent = self.pipe.recv_bytes()
        except (EOFError, ConnectionError):
            self.process.join()
            raise RuntimeError(f"A process that steps environments ended with code {self.process.exitcode}.") from None
        return pickle.loads(sent) if sent else CrewReport()

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _serve(jobs: Mapping[int, Job], mailbox: Mailbox, pipe: Connection) -> None:
    gc.freeze()  # collecting the parent's objects would copy their pages
    for number in (signal.SIGINT, signal.SIGTERM):  # the stack passes an interruption on, through the mailbox
        signal.signal(number, lambda *_: None)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    torch.set_num_threads(1)
    crew = Crew(jobs, mailbox, mailbox.interrupted.__getitem__)
    while True:
        sent = pipe.recv_bytes()
        crew.start(pickle.loads(sent) if sent else {})
        finished = crew.finish()
        finished.events = [(kind, row, _portable(value)) for kind, row, value in finished.events]
        pipe.send_bytes(pickle.dumps(finished) if finished.messages or finished.events else b"")


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    wait([parent.sentinel])
    os._exit(1)


def _portable(value: Any) -> Any:
    """An exception loses its traceback between processes, so that goes with it as a note."""
    if not isinstance(value, Exception):
        return value
    trace = "".join(traceback.format_exception(value))
    try:
        copy = pickle.loads(pickle.dumps(value))
    except Exception:
        copy = RuntimeError(f"{type(value).__name__}: {value}")
    copy.add_note(trace)
    return copy
