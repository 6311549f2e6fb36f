"""Takes one task to its outcome, inside a slot: the claim, the attempts, and the outcome file."""

import errno
import mmap
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from sweep.execution.child import describe
from sweep.execution.events import Advanced, Broken, Deferred, Event, Finished, Notice, Started
from sweep.execution.supervisor import Ending, Supervisor
from sweep.model import Failure, Outcome, Provenance
from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import RunFolder, Spent
from sweep.storage.watching import FolderGone, FolderWatch
from sweep.trainers import code_journal, script
from sweep.trainers.base import backend
from sweep.trainers.task import Task

GRACE = {"agent": 5.0, "function": 3.0, "command": 3.0}
GRACE_WHILE_SAVING = 30.0  # an agent's replay may be gigabytes
LEAST_FREE_BYTES = 64 * 1024


class Attempts:
    def __init__(self, task: Task, supervisor: Supervisor, emit: Callable[[Event], None]) -> None:
        self._task = task
        self._key = task.run.key
        self._kind = task.run.trainer.kind
        self._supervisor = supervisor
        self._emit = emit
        self._watch: FolderWatch  # once the run is claimed

    def carry_out(self) -> Finished | Deferred | Broken:
        try:
            provenance = backend(self._kind).prepare(self._task, lambda text: self._emit(Notice(text)))
        except Exception as error:
            return Finished(self._key, Outcome("failed", failure=Failure("exception", describe(error))))
        try:
            with self._supervisor.on_duty(), claim(self._task.results, self._key) as self._watch:
                outcome = self._obtain(provenance)
        except Claimed:
            return Deferred(self._key)
        except OSError as error:
            return Broken(f"Can't write to {self._task.results}: {error.strerror or error}.")
        return Deferred(self._key) if outcome is None else Finished(self._key, outcome)

    def _obtain(self, provenance: Provenance) -> Outcome | None:
        home = RunFolder.of(self._task.results, self._key)
        replacing = self._task.replaces(home.outcome())
        folder = home.replacement(str(self._task.generation)) if replacing else home
        outcome = earlier = folder.outcome()
        if outcome is None or not self._task.is_met_by(outcome):
            outcome = self._train(folder, provenance)
        if outcome is None:
            return None
        if outcome.end == "failed":
            return replace(outcome, metrics=earlier.metrics if earlier else {})  # a race still needs its early look
        outcome = self._tidy(folder, outcome)
        if replacing:
            home.replace_with(folder)
        return outcome

    def _train(self, folder: RunFolder, provenance: Provenance) -> Outcome | None:
        folder.create()
        for path in folder.damaged_files():
            self._emit(Notice(f"Warning: {path} is damaged, so the run trains without it. Nothing else is needed."))
            path.replace(path.with_name(f"{path.name}.damaged"))
        spent = folder.spent()
        self._emit(Started(self._key))
        for retries_left in range(self._task.retries, -1, -1):
            with self._in_place(folder):
                ending, used = self._attempt(folder, provenance)
            outcome = self._interpret(ending, folder)
            seconds, cpu_seconds = spent.seconds + ending.seconds, spent.cpu_seconds + ending.cpu_seconds
            if outcome is None:
                folder.write_spent(Spent(spent.failures, seconds, cpu_seconds))
                return None
            outcome = replace(
                outcome,
                attempts=spent.failures + 1,
                seconds=seconds,
                cpu_seconds=cpu_seconds,
                stopped_at=self._task.stop_at if outcome.end == "stopped" else None,
                generation=self._task.generation,
                provenance=replace(
                    used, engine=outcome.provenance.engine, versions={**used.versions, **outcome.provenance.versions}
                ),
            )
            spent = Spent(spent.failures + (outcome.end == "failed"), seconds, cpu_seconds)
            if outcome.end in ("failed", "stopped"):
                folder.write_spent(spent)
            if outcome.failure is None:
                folder.write_outcome(outcome)
            if outcome.failure is None or outcome.failure.reason == "no score" or not retries_left:
                break
        return outcome

    @contextmanager
    def _in_place(self, folder: RunFolder) -> Iterator[None]:
        """Raise `FolderGone` if the results folder left meanwhile: the attempt then says nothing about the run."""
        try:
            yield
        finally:
            try:
                self._watch.check()
            except FolderGone as gone:
                folder.follow(gone.moved_to)
                raise

    def _attempt(self, folder: RunFolder, provenance: Provenance) -> tuple[Ending, Provenance]:
        task, trainer = self._task, backend(self._kind)
        step = memoryview(mmap.mmap(-1, 8)).cast("d")  # shared with the child

        def progress(reached: float) -> None:
            step[0] = reached

        def train() -> Outcome | None:
            journal.watch_imports()
            return trainer.train(task, folder.path, progress)

        with code_journal.opened(task, folder.path, lambda: trainer.logged_steps(task, folder.path)) as journal:
            if self._kind == "command":
                script.start_afresh(task, folder)
            journal.begin_attempt(provenance.code)
            ending = self._supervisor.call(
                train,
                folder.log,
                task.timeout,
                lambda: grace(self._kind, folder),
                lambda: self._emit(Advanced(self._key, step[0])),
            )
            code, mixed = journal.summary()
        return ending, replace(
            provenance, code=code, mixed=mixed, commit=task.checkout.commit, dirty=task.checkout.dirty
        )

    def _interpret(self, ending: Ending, folder: RunFolder) -> Outcome | None:
        """None if the attempt was interrupted."""
        outcome: Outcome | None = ending.reply.value if ending.reply else None
        if self._kind == "agent" and outcome is not None:
            return outcome
        # The user's code may answer SIGTERM by ending normally, with half of its work done.
        if self._supervisor.interrupted:
            return None
        if outcome is not None and outcome.failure is None and not ending.timed_out:
            return outcome
        if shutil.disk_usage(folder.path).free < LEAST_FREE_BYTES:  # the cause of its failure, or of lost output
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self._kind == "command" and ending.code == 0 and not ending.timed_out:
            return Outcome("finished")
        failure = outcome.failure if outcome and not ending.timed_out else None
        tail = folder.tail()
        return Outcome("failed", failure=replace(failure or explain(ending, self._task.timeout, tail), tail=tail))

    def _tidy(self, folder: RunFolder, outcome: Outcome) -> Outcome:
        """What can wait until the outcome file stands."""
        if outcome.end != "stopped":
            (folder.path / code_journal.FILE).unlink(missing_ok=True)
        if self._kind == "agent" and outcome.end != "stopped":
            from sweep.agents import checkpoint

            checkpoint.discard(folder.path)
        if self._task.source is not None and script.needs_reading(outcome, self._task.source):
            outcome = script.read_scores(outcome, self._task.source, folder)
            folder.write_outcome(outcome)
        return outcome


def grace(kind: str, folder: RunFolder) -> float:
    """The seconds that a run has to end once asked. An agent stuck in its environment never begins to save."""
    return GRACE_WHILE_SAVING if kind == "agent" and any(folder.path.glob("*.partial")) else GRACE[kind]


def explain(ending: Ending, timeout: float | None, tail: str) -> Failure:
    if ending.timed_out:
        return Failure("timeout", f"Timed out after {timeout:g} seconds (resources.timeout).")
    if ending.reply and ending.reply.error:
        return Failure("exception", ending.reply.error)
    if ending.code < 0:
        return killed_by(-ending.code)
    if ending.reply:  # an agent that saved itself and left
        return killed_by(signal.SIGTERM)
    last_line = tail.strip().rpartition("\n")[2][:300]
    return Failure("exit", f"Exited with code {ending.code}: {last_line}".removesuffix(": "))


def killed_by(number: int) -> Failure:
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    hint = " The system may have run out of memory; if so, lower resources.workers." if name == "SIGKILL" else ""
    return Failure("signal", f"Killed by {name}.{hint}")
