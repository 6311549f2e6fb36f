"""What a slot does with a task: it claims the runs, and trains those that need it."""

import contextlib
from collections.abc import Iterator, Sequence

from sweep.execution.child import Send, describe
from sweep.execution.claimed import ClaimedRun, deserves_retry
from sweep.execution.events import Broken, Emit, Finished, Notice
from sweep.execution.supervisor import TICK, Supervisor, Watch
from sweep.model import Failure, Outcome, Provenance
from sweep.storage.claims import claiming
from sweep.trainers import code_journal
from sweep.trainers.imports import StartedCuda
from sweep.trainers.kinds import backend
from sweep.trainers.task import Task

SHORTEST_TICK = 0.1
RETRY = "\n--- The run failed, so rl-sweep tries it again. ---\n"


def carry_out(tasks: Sequence[Task], supervisor: Supervisor, emit: Emit) -> None:
    """Each run ends in `Finished`, `Deferred` or `Unstacked`, unless `Broken` is sent first. Raises StartedCuda."""
    prepared, results = list(_prepared(tasks, emit)), tasks[0].results
    try:
        with supervisor.on_duty(), claiming(results) as claims:
            runs = [ClaimedRun(task, provenance, claims, emit) for task, provenance in prepared]
            runs = [run for run in runs if run.open()]
            if len(runs) > 1:
                from sweep.execution.stack import StackWatch  # it loads the agents' configurations

                StackWatch(runs, supervisor).train()
            elif runs:
                runs[0].close(_train_alone(runs[0], supervisor))
    except OSError as error:
        emit(Broken(f"Can't write to {results}: {error.strerror or error}."))


def _prepared(tasks: Sequence[Task], emit: Emit) -> Iterator[tuple[Task, Provenance]]:
    for task in tasks:
        try:
            yield task, backend(task.run.trainer.kind).prepare(task, lambda text: emit(Notice(text)))
        except StartedCuda:
            raise
        except Exception as error:
            emit(Finished(task.run.key, Outcome("failed", failure=Failure("exception", describe(error)))))


def _train_alone(run: ClaimedRun, supervisor: Supervisor) -> Outcome | None:
    def train(send: Send) -> Outcome | None:
        code_journal.watch_imports(run.task, [run.journal])
        return run.backend.train(run.task, run.folder.path, send)

    for attempt in range(run.task.retries + 1):
        if supervisor.interrupts(run.key):
            return None
        if attempt and run.task.source is None:  # a command's earlier output is moved aside instead
            with contextlib.suppress(OSError), run.folder.log.open("a") as log:
                log.write(RETRY)
        run.begin_attempt()
        ending = supervisor.call(train, run.folder.log, _RunWatch(run))
        outcome = run.end_attempt(ending, supervisor.interrupts(run.key))
        if not deserves_retry(outcome):
            break
    return outcome


class _RunWatch(Watch):
    def __init__(self, run: ClaimedRun) -> None:
        super().__init__(run.task.timeout)
        self._run = run

    def hear(self, message: object) -> None:
        self._run.notify(str(message))

    def withdraw(self, key: str) -> None:
        self.given_up |= key == self._run.key

    def interval(self, elapsed: float) -> float:
        """Checks a short script more often, so that it runs past its early look by only about a twentieth."""
        return TICK if self._run.lookout.step is None else min(TICK, max(SHORTEST_TICK, elapsed / 20))

    def report(self) -> None:
        self._run.tell_progress()
        self.given_up |= self._run.has_passed_look

    def grace(self) -> float:
        return self._run.backend.grace(self._run.folder.path)
