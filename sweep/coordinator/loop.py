"""Feeds an executor and records what comes back, until no runs are left or a signal, limit or fault stops it."""

import contextlib
import time
from collections import Counter
from math import inf
from queue import Empty

from sweep.coordinator.backlog import Backlog
from sweep.coordinator.schedule import Schedule
from sweep.execution.events import Advanced, Broken, Deferred, Event, Finished, Notice, Started, Withdrawn
from sweep.execution.executor import Executor
from sweep.execution.stacking import stacked
from sweep.interrupts import on_interrupt
from sweep.planning.advice import idle_workers
from sweep.planning.plan import Plan
from sweep.planning.probing import Findings
from sweep.report.progress import ProgressDisplay, RunProgress, Tally
from sweep.storage.faults import KEPT, STORAGE_FAULTS, departure, explain_fault
from sweep.storage.pulse import Pulse, write_pulse
from sweep.views import StudyView

TICK = 0.25
PULSE_EVERY = 2.0
SHOWN_AS_RUNNING_AFTER = 3.0  # a shorter run isn't worth a RUNNING trial


class Loop:
    def __init__(
        self,
        plan: Plan,
        schedule: Schedule,
        findings: Findings,
        executor: Executor,
        view: StudyView,
        display: ProgressDisplay,
    ) -> None:
        self.signals: list[int] = []
        self.halted: str | None = None  # why it stopped early, other than for a signal
        self.ended = 0
        self._plan = plan
        self._schedule = schedule
        self._findings = findings
        self._tasks_per_device = findings.tasks_per_device(plan)
        self._executor = executor
        self._view = view
        self._display = display
        self._backlog = Backlog(trusted=schedule.only_retries)
        self._running: dict[str, RunProgress] = {}
        self._published: object = {}
        self._said_idle = False
        self._next_pulse = time.monotonic() + TICK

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
            tasks = [self._findings.inform(task) for task in self._schedule.advance()]
            self._backlog.extend(stacked(tasks, self._executor.workers // self._tasks_per_device))
            if not self._schedule.tasks:
                return
            if time.monotonic() >= deadline:
                self.halted = "Stopped at the time limit. Run the same command to go on."
                return
            while stack := self._backlog.take(self._executor.workers):
                self._executor.submit(stack)
            if time.monotonic() >= next_tick:
                self._obey_stops()
                self._schedule.save()
                self._publish()
                next_tick = time.monotonic() + TICK
            self._receive(TICK)
            if self._backlog.is_hopeless(self._schedule.remaining > len(self._schedule.tasks)):
                self.halted = f"Stopped early, since the first {self.ended} runs all failed in the same way."

    def _obey_stops(self) -> None:
        if not (keys := self._schedule.read_stops()):
            return
        self._backlog.remove(keys)
        for key in keys:
            if self._backlog.is_handed_over(key):
                self._executor.withdraw(key)
            else:
                self._schedule.record(key, None)

    def _publish(self) -> None:
        """Shows the progress to `status`, the studies and the terminal."""
        schedule = self._schedule
        # A cluster's workers arrive one by one, so keep checking for idle ones until we have warned once.
        if not self._said_idle and (warning := idle_workers(self._plan, self._executor.workers)):
            self._said_idle = True
            self._display.say(f"Warning: {warning}")
        if (latest := {key: run.latest for key, run in self._running.items()}) != self._published:
            self._plan.store.mark(self._plan.name, running=latest)
            self._published = latest
        long_ago = time.monotonic() - SHOWN_AS_RUNNING_AFTER
        running = frozenset(key for key, run in self._running.items() if run.began < long_ago)
        steps = {key: self._running[key].latest[0] for key in running}
        self._view.refresh((self.ended, steps), lambda: schedule.results(running))
        total, partial = self.ended + schedule.remaining, sum(run.share for run in self._running.values())
        longest = max((run.latest[2] or 0.0 for run in self._running.values()), default=0.0)
        tally = Tally(total, self.ended, len(schedule.failures), len(self._running), partial, longest)
        self._display.show(tally)
        if time.monotonic() >= self._next_pulse:
            self._next_pulse = time.monotonic() + PULSE_EVERY
            write_pulse(self._plan.store, self._plan.name, self._pulse(tally))

    def _pulse(self, tally: Tally) -> Pulse:
        now, stack_of, workers = time.monotonic(), self._backlog.stack_number, self._executor.workers
        sizes = Counter(map(stack_of, self._running))
        seconds = {key: (now - run.began) / sizes[stack_of(key)] for key, run in self._running.items()}
        return Pulse(workers, min(workers, len(sizes)), self.ended, self._display.seconds_left(tally), seconds)

    def _receive(self, wait: float) -> None:
        """Waits up to `wait` seconds for an event, and then handles all that are queued."""
        with contextlib.suppress(Empty):
            self._handle(self._executor.events.get(timeout=wait))
            for _ in range(self._executor.events.qsize()):
                self._handle(self._executor.events.get())

    def _handle(self, event: Event) -> None:
        if isinstance(event, Deferred | Withdrawn | Finished):
            self._running.pop(event.key, None)
        match event:
            case Started(key) if task := self._schedule.tasks.get(key):
                self._running[key] = RunProgress(task.stop_at or task.run.steps)
            case Advanced(key, step, value) if key in self._running:
                self._running[key].note(step, value)
            case Withdrawn(key):
                self._backlog.forget(key)
                self._schedule.record(key, None)
            case Finished(key, outcome) if outcome.end != "failed" or not departure(self._plan.store):
                self.ended += 1  # a run that failed because the folder was moved is not counted
                self._backlog.note(key, self._schedule.record(key, outcome))
            case Notice(text):
                self._display.say(text)
            case Broken(text):
                self.halted = departure(self._plan.store) or f"{text} {KEPT}"

    def _wait_for_database(self) -> bool:
        self._display.say(f"Waiting for the database {self._plan.store.database}, while training goes on.")
        return not self.signals and self.halted is None

    def _wind_down(self) -> None:
        """Lets running runs save themselves, unless Ctrl-C comes again. Keeps any run that finishes meanwhile."""
        self._executor.stop()
        self._display.close()
        write_pulse(self._plan.store, self._plan.name, None)
        if self.signals:
            self._display.say("Stopping. What is finished is kept.")
        while not self._executor.join(0.1):
            if len(self.signals) > 1:
                self._executor.stop(now=True)
        self._receive(0)
