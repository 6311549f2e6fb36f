"""Feeds an executor and records what comes back, until nothing more is wanted or something says stop."""

import time
from math import inf
from queue import Empty
from typing import assert_never

from sqlalchemy.exc import DBAPIError

from sweep.coordinator.backlog import Backlog
from sweep.coordinator.demand import Demand
from sweep.coordinator.interrupts import on_interrupt
from sweep.coordinator.progress import Progress, Tally
from sweep.coordinator.views import StudyView
from sweep.execution.events import Advanced, Broken, Deferred, Event, Finished, Notice, Started, Withdrawn
from sweep.execution.executor import Executor
from sweep.model import SweepResults
from sweep.planning.plan import Plan
from sweep.planning.probing import Findings
from sweep.storage.database import DatabaseDamaged, reason
from sweep.storage.store import Store
from sweep.storage.watching import FolderGone

TICK = 0.25
SHOWN_AS_RUNNING_AFTER = 3.0  # a shorter run isn't worth a RUNNING trial
KEPT = "What had finished is kept: mend this, and run the same command to go on."
STORAGE_FAULTS = (DBAPIError, DatabaseDamaged, OSError)


def explain_fault(store: Store, error: DBAPIError | DatabaseDamaged | OSError) -> str:
    """Why the sweep can't go on, and the way back."""
    if gone := _departure(store):
        return gone
    if isinstance(error, DatabaseDamaged):
        return str(error)
    if isinstance(error, DBAPIError):
        return f"Can't write to {store.database}: {reason(error)}. {KEPT}"
    return f"Can't write to {store.results}: {error.strerror or error}. {KEPT}"


def _departure(store: Store) -> str | None:
    """What to say if the results folder was moved or deleted."""
    try:
        store.database.check_in_place()
    except FolderGone as gone:
        return str(gone)
    return None


class Loop:
    def __init__(
        self, plan: Plan, demand: Demand, findings: Findings, executor: Executor, view: StudyView, progress: Progress
    ) -> None:
        self.signals: list[int] = []
        self.halted: str | None = None  # why it stopped early, other than for a signal
        self.ended = 0
        self._plan = plan
        self._demand = demand
        self._findings = findings
        self._executor = executor
        self._view = view
        self._progress = progress
        self._backlog = Backlog(trusted=demand.is_proven())
        self._started: dict[str, float] = {}
        self._reached: dict[str, float] = {}  # the part of each running run that is done
        self._marked: list[str] = []

    def run(self, deadline: float = inf) -> None:
        self._plan.store.database.waiting = self._wait_for_database
        with on_interrupt(self.signals.append):
            try:
                self._train(deadline)
            except STORAGE_FAULTS as error:
                self.halted = explain_fault(self._plan.store, error)
            finally:
                self._wind_down()

    def _train(self, deadline: float) -> None:
        next_tick = 0.0
        while not self.signals and self.halted is None:
            self._plan.store.database.check_in_place()
            self._backlog.extend(self._demand.new_tasks())
            if self._demand.exhausted:
                return
            if time.monotonic() >= deadline:
                self.halted = "Stopped at the time limit. Run the same command to go on."
                return
            self._hand_over()
            if time.monotonic() >= next_tick:
                self._tick()
                next_tick = time.monotonic() + TICK
            self._receive(TICK)
            if self._backlog.hopeless:
                self.halted = f"Stopped early, since the first {self.ended} runs all failed in the same way."

    def _wait_for_database(self) -> bool:
        self._progress.say(f"Waiting for the database {self._plan.store.database}, while training goes on.")
        return not self.signals and self.halted is None

    def _hand_over(self) -> None:
        while task := self._backlog.take(self._executor.workers, len(self._demand.tasks) - len(self._backlog)):
            self._executor.submit([self._findings.inform(task)])

    def _tick(self) -> None:
        self._demand.ledger.save()
        if self._marked != list(self._started):
            self._marked = list(self._started)
            self._plan.store.mark(self._plan.name, running=self._marked)
        long_ago = time.monotonic() - SHOWN_AS_RUNNING_AFTER
        running = {key for key, began in self._started.items() if began < long_ago}
        self._view.refresh((self.ended, running), lambda: self._snapshot(running))
        total, failed = self.ended + self._demand.remaining, len(self._demand.failures)
        self._progress.show(Tally(total, self.ended, failed, len(self._started), sum(self._reached.values())))

    def _snapshot(self, running: set[str]) -> SweepResults:
        self._demand.ledger.running = running
        try:
            return self._demand.results()
        finally:
            self._demand.ledger.running = set()

    def _receive(self, wait: float) -> None:
        """Take in what has happened, waiting for the first event only."""
        events = self._executor.events
        try:
            self._handle(events.get(timeout=wait))
        except Empty:
            return
        for _ in range(events.qsize()):
            self._handle(events.get())

    def _handle(self, event: Event) -> None:
        match event:
            case Started(key):
                self._started[key] = time.monotonic()
            case Advanced(key, step):
                task = self._demand.tasks.get(key)
                if task and (steps := task.stop_at or task.run.steps):
                    self._reached[key] = min(1.0, step / steps)
            case Deferred(key) | Withdrawn(key):
                self._forget(key)
            case Finished(key, outcome) if outcome.end == "failed" and _departure(self._plan.store):
                self._forget(key)  # the run is not to blame
            case Finished(key, outcome):
                self._forget(key)
                self.ended += 1
                self._backlog.note(key, self._demand.end(key, outcome))
            case Notice(text):
                self._progress.say(text)
            case Broken(text):
                self.halted = _departure(self._plan.store) or f"{text} {KEPT}"
            case _:
                assert_never(event)

    def _forget(self, key: str) -> None:
        self._started.pop(key, None)
        self._reached.pop(key, None)

    def _wind_down(self) -> None:
        """Let running runs save themselves, unless the user insists, and keep any that finish meanwhile."""
        self._executor.stop()
        self._progress.close()
        if self.signals:
            self._progress.say("Stopping. What is finished is kept.")
        while not self._executor.join(0.1):
            if len(self.signals) > 1:
                self._executor.stop(now=True)
        self._receive(0)
