"""Handles one run in a slot, from its claim to its outcome file, whether it trains alone or in a stack."""

import errno
import os
import shutil
from dataclasses import replace

from sweep.analysis.looks import joined, looks_of
from sweep.execution.endings import Ending, explain
from sweep.execution.events import Advanced, Deferred, Emit, Finished, Measured, Notice, SlotEvent, Started
from sweep.execution.lengthening import Lineage, NotCopied
from sweep.execution.lookout import Lookout
from sweep.model import Failure, Outcome, Provenance
from sweep.storage.claims import Claimed, Claims
from sweep.storage.folders import RunFolder, Spent
from sweep.storage.watching import FolderGone
from sweep.trainers import code_journal, live, reports
from sweep.trainers.code_journal import CodeJournal
from sweep.trainers.kinds import backend
from sweep.trainers.task import Task

LEAST_FREE_BYTES = 64 * 1024


class ClaimedRun:
    """Call `open`. If the run must train, call `begin_attempt` and `end_attempt` for each attempt, and then `close`."""

    def __init__(self, task: Task, provenance: Provenance, claims: Claims, emit: Emit) -> None:
        self.task = task
        self.key = task.run.key
        self.backend = backend(task.run.trainer.kind)
        self._provenance = provenance
        self._claims = claims
        self._emit = emit
        self.folder: RunFolder  # from `open` on
        self._lineage: Lineage
        self.lookout: Lookout
        self._looks = task.looks
        self._spent: Spent
        self.journal: CodeJournal  # during an attempt
        self.follower: live.Follower
        self._unsent: str

    def open(self) -> bool:
        """Claims the run, and returns whether it must train.

        If it is finished or another sweep has it, an event says so.
        """
        try:
            self._claims.take(self.key)
        except Claimed:
            self._emit(Deferred(self.key))
            return False
        self.folder = self.task.folder()
        self._lineage = Lineage(self.task, self.folder, self.notify)
        self.lookout = Lookout(self.task, self.folder, self.notify)
        begun = self.folder.path.exists()
        earlier = self.folder.outcome() if begun else None
        if earlier is not None and self.task.is_met_by(earlier):
            self.close(earlier)
            return False
        self._looks = joined(self._looks, looks_of(earlier, self.task.metric))
        if earlier is not None and (further := self.lookout.without_training(earlier)):
            self.close(self.folder.write_outcome(replace(further, looks=self._looks)))
            return False
        try:
            self._ready_folder(begun)
        except NotCopied as error:
            self.close(Outcome("failed", failure=Failure("exception", str(error))))
            return False
        self._emit(Started(self.key))
        return True

    def notify(self, text: str) -> None:
        self._emit(Notice(text))

    def begin_attempt(self) -> None:
        task, dir = self.task, self.folder.path
        self.journal = CodeJournal(dir, lambda: self.backend.logged_steps(task, dir))
        self.follower = live.Follower(self.backend.begin_attempt(task, dir), task.metric, self.lookout.step)
        self.journal.begin_attempt(self._provenance.code)
        self._lineage.begin_attempt()
        self._unsent = reports.NEW_ATTEMPT

    def tell_progress(self) -> None:
        gained = self.follower.read()
        if gained and self.task.relayed:
            self._emit(Measured(self.key, self._unsent + live.batch(gained)))
            self._unsent = ""
        self._emit(Advanced(self.key, self.follower.step, self.follower.value()))

    @property
    def has_passed_look(self) -> bool:
        """Whether the slot must end the attempt, going by what `tell_progress` has read."""
        return self.lookout.ends_at(self.follower.looked_at)

    def end_attempt(self, ending: Ending, interrupted: bool) -> Outcome | None:
        """Records the attempt and returns its outcome, or None if the run was `interrupted` before it had one.

        Raises `FolderGone` if the results folder was moved or deleted meanwhile. The run is then not to blame.
        """
        try:
            self._check_in_place()
            outcome = self._interpret(ending, interrupted)
            outcome = outcome and self._complete(outcome, ending)
        finally:
            self.follower.close()
            self.journal.close()
        failures = self._spent.failures + (outcome is not None and outcome.end == "failed")
        self._spent = Spent(failures, *self._totals(ending))
        if outcome is None or not outcome.is_final:
            self.folder.write_spent(self._spent)
        if outcome is not None and outcome.failure is None:
            return self.folder.write_outcome(outcome)
        return outcome

    def close(self, outcome: Outcome | None) -> None:
        """Sends the run's last event: `Finished`, or `Deferred` if there is no outcome."""
        if outcome is None:
            self.release(Deferred(self.key))
        elif outcome.end == "failed":
            curves = live.curves_so_far(self.task.run, self.folder.path, self.task.source)
            self.release(Finished(self.key, replace(outcome, metrics=curves, looks=self._looks)))
        else:
            self.release(Finished(self.key, self._tidy(outcome)))

    def release(self, event: SlotEvent) -> None:
        """Releases the claim before it sends the event, since the event may bring the run to another slot at once."""
        self._claims.release(self.key)
        self._emit(event)

    def _ready_folder(self, begun: bool) -> None:
        folder, self._spent = self.folder, Spent()
        if begun:
            (folder.path / reports.RELAYED).unlink(missing_ok=True)  # from a worker that was lost, with its work
            for path in folder.damaged_files():
                self.notify(f"Warning: {path} is damaged, so the run trains without it. Nothing else is needed.")
                path.replace(path.with_name(f"{path.name}.damaged"))
            self._spent = folder.spent()
            self.lookout.clear()
        folder.create()
        self._lineage.inherit()

    def _check_in_place(self) -> None:
        try:
            self._claims.watch.check()
        except FolderGone as gone:
            self.folder.follow(gone.moved_to)
            raise

    def _interpret(self, ending: Ending, interrupted: bool) -> Outcome | None:
        outcome: Outcome | None = ending.reply.value if ending.reply else None
        if outcome is not None and self.backend.REPORTS_INTERRUPTION:
            return outcome
        if interrupted:
            return None
        if not ending.timed_out and self.lookout.conclude(self.has_passed_look, ending.code == 0):
            return Outcome("stopped")
        if outcome is not None and outcome.failure is None and not ending.timed_out:
            return outcome
        if shutil.disk_usage(self.folder.path).free < LEAST_FREE_BYTES:  # the cause of its failure, or of lost output
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if ending.code == 0 and not ending.timed_out and (exited := self.backend.outcome_of_exit()):
            return exited
        failure = outcome.failure if outcome and not ending.timed_out else None
        tail = self.folder.tail()
        return Outcome("failed", failure=replace(failure or explain(ending, self.task.timeout, tail), tail=tail))

    def _complete(self, outcome: Outcome, ending: Ending) -> Outcome:
        """Adds what only the slot knows."""
        task, known = self.task, self._provenance
        code, mixed = self.journal.summary()
        provenance = replace(
            known,
            engine=outcome.provenance.engine,
            versions={**known.versions, **outcome.provenance.versions},
            code=code,
            mixed=mixed,
            commit=task.checkout.commit,
            dirty=task.checkout.dirty,
        )
        seconds, cpu_seconds = self._totals(ending)
        return replace(
            outcome,
            attempts=self._spent.failures + 1,
            seconds=seconds,
            cpu_seconds=cpu_seconds,
            stopped_at=task.stop_at if outcome.end == "stopped" else None,
            generation=task.generation,
            looks=self._looks,
            provenance=provenance if outcome.end == "failed" else self._lineage.conclude(provenance),
        )

    def _totals(self, ending: Ending) -> tuple[float, float]:
        return self._spent.seconds + ending.seconds, self._spent.cpu_seconds + ending.cpu_seconds

    def _tidy(self, outcome: Outcome) -> Outcome:
        if outcome.end != "stopped":
            (self.folder.path / code_journal.FILE).unlink(missing_ok=True)
        outcome = self.backend.tidy(self.task, self.folder, outcome)
        if self.folder.path.name == self.key:
            return outcome
        home = RunFolder.of(self.task.results, self.key)
        home.replace_with(self.folder)
        return home.outcome() or outcome  # long curves are read from where the folder is now


def deserves_retry(outcome: Outcome | None) -> bool:
    """Whether to try again. A run that ended normally without a score would only do the same again."""
    return outcome is not None and outcome.failure is not None and outcome.failure.reason != "no score"
