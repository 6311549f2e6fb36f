"""The slot process: it keeps the libraries loaded, and forks one child for each request.

Each module that it loads makes every fork dearer, and `threading` most of all. So the modules that it imports put off
their larger imports until they need them.
"""

import contextlib
import os
import sys

from sweep.execution.attempts import carry_out
from sweep.execution.endings import explain
from sweep.execution.events import Question
from sweep.execution.link import Link
from sweep.execution.supervisor import Supervisor, Watch
from sweep.model import Failure
from sweep.storage.folders import RunFolder
from sweep.trainers.imports import StartedCuda

PROBE_TIMEOUT = 600.0


def serve(coordinator: Link) -> None:
    supervisor = Supervisor(coordinator)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]

    def emit(event: object) -> None:
        with contextlib.suppress(OSError):  # the outcome file outlives a coordinator that is gone
            coordinator.send(event)

    while not supervisor.stopping:
        try:
            request = coordinator.receive()
        except (EOFError, OSError):
            return
        if isinstance(request, str | float):  # it was meant for a run that has ended meanwhile
            continue
        supervisor.withdrawn.clear()
        if isinstance(request, tuple):
            try:
                carry_out(request, supervisor, emit)
            except StartedCuda as error:
                emit(error)
                return
            emit(None)  # it is ready for the next request
        else:
            emit(_probe(request, supervisor))


def _probe(question: Question, supervisor: Supervisor) -> object:
    with supervisor.on_duty():
        folder = RunFolder(question.scratch)
        ending = supervisor.call(lambda _: question.function(), folder.log, Watch(PROBE_TIMEOUT))
        if ending.reply and ending.reply.error is None:
            return ending.reply.value
        if ending.timed_out:
            return Failure("timeout", f"It took over {PROBE_TIMEOUT:g} seconds.", folder.tail())
        failure = explain(ending, None, "")
        return Failure(failure.reason, failure.message, folder.tail())


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    serve(Link(int(sys.argv[1])))
    os._exit(0)  # nothing is left to save, and unloading torch is slow
