"""The slot process: it keeps the libraries loaded, and forks one child for each request."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from sweep.execution.attempts import Attempts, explain
from sweep.execution.supervisor import Supervisor
from sweep.model import Failure
from sweep.storage.folders import RunFolder
from sweep.trainers.task import Task

PROBE_TIMEOUT = 600.0


def serve(coordinator: Connection) -> None:
    supervisor = Supervisor(coordinator)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    def emit(event: object) -> None:
        with contextlib.suppress(OSError):  # the outcome file outlives a coordinator that is gone
            coordinator.send(event)

    while not supervisor.stopping:
        try:
            request = coordinator.recv()
        except (EOFError, OSError):
            return
        if isinstance(request, str):  # it withdraws a run that has ended meanwhile
            continue
        supervisor.withdrawn.clear()
        emit(
            Attempts(request, supervisor, emit).carry_out()
            if isinstance(request, Task)
            else _probe(request, supervisor)
        )


def _probe(question: Callable[[], object], supervisor: Supervisor) -> object:
    with supervisor.on_duty(), tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch))
        ending = supervisor.call(question, folder.log, PROBE_TIMEOUT)
        if ending.reply and ending.reply.error is None:
            return ending.reply.value
        if ending.timed_out:
            return Failure("timeout", f"It took over {PROBE_TIMEOUT:g} seconds.", folder.tail())
        failure = explain(ending, None, "")
        return Failure(failure.reason, failure.message, folder.tail())


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    serve(Connection(int(sys.argv[1])))
    os._exit(0)  # nothing is left to save, and unloading torch is slow
