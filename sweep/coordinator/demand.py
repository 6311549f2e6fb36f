"""Decides which runs this command still has to train, as results come in."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from sweep.analysis.scores import judge
from sweep.coordinator.reruns import is_of_stale_runs
from sweep.model import Failure, Outcome, RunResult, SweepResults, digest
from sweep.planning.ledger import Ledger
from sweep.planning.plan import Plan
from sweep.planning.probing import base_task
from sweep.planning.staleness import CurrentCode
from sweep.planning.survey import gather
from sweep.planning.tracker import Tracker, Want
from sweep.search_spaces.problems import Refused
from sweep.trainers.provenance import checkout_of
from sweep.trainers.task import Task

CONFIRM_SEEDS = 10


class Demand:
    def __init__(self, plan: Plan, rerun: str | None, confirming: bool) -> None:
        self.ledger = Ledger(plan.store, plan.name)
        self.tasks: dict[str, Task] = {}  # handed out, and not yet ended
        self.failures: dict[str, RunResult] = {}  # of this command, including those that left an old result standing
        self._plan = plan
        self._rerun = rerun
        self._confirming = confirming
        self._histories = plan.store.histories(plan.name)
        self._trackers = [Tracker(g, self.ledger, self._histories.get(g.scope), self._is_owed) for g in plan.groups]
        self._waiting: dict[Tracker, dict[str, Want]] = {tracker: {} for tracker in self._trackers}
        self._tried: set[tuple[str, int | None]] = set()
        self._code = CurrentCode(plan)
        self._checkout = cache(lambda: checkout_of(plan.definition.here))

    def is_met(self) -> bool:
        """Whether there is nothing to train, found without proposing or storing anything."""
        for tracker in self._trackers:
            if self._confirming:
                tracker.follow()
            else:
                tracker.preview()
            pending = not tracker.decided or any(tracker.result(want).state == "pending" for want in tracker.wants)
            if self._confirming and pending:
                cure = f"Finish it first: sweep run {self._plan.reference}"
                raise Refused(f"The group {tracker.plan.name} has runs left to train, so it has no leader yet. {cure}")
            tracker.add_fresh(self._fresh_seeds(tracker))
        return all(tracker.decided and not self._owed(tracker) for tracker in self._trackers)

    def is_proven(self) -> bool:
        """Whether some runs have worked and the rest are only being tried again, so that their failing is no news.

        Giving up on those would keep a resumed search from ever reaching its next round. Ask after `is_met`.
        """
        tuning = ((tracker, want) for tracker in self._trackers for want in tracker.wants if want.run.phase == "tune")
        runs = [(tracker.result(want).state, self._is_owed(tracker, want)) for tracker, want in tuning]
        untried = any(state == "pending" for state, _ in runs)
        return not untried and any(state != "failed" and not owed for state, owed in runs)

    def changed_promotions(self) -> list[str]:
        """Ask before `new_tasks`, which stores the scores that the races now go by."""
        return [] if self._confirming else list(filter(None, (t.changed_promotions() for t in self._trackers)))

    def new_tasks(self) -> list[Task]:
        """The next batch of each group whose last batch has ended. Runs that failed before come last."""
        tasks: list[Task] = []
        for tracker, waiting in list(self._waiting.items()):
            if not waiting:
                tasks += self._next_batch(tracker)
        return sorted(
            tasks, key=lambda task: (known := self.ledger.outcome(task.run)) is not None and known.end == "failed"
        )

    def end(self, key: str, outcome: Outcome) -> Failure | None:
        """Take a run's outcome, and say why it is no result if it isn't."""
        task = self.tasks.pop(key)
        self._tried.add((key, task.stop_at))
        self.ledger.add(task.run, outcome)
        for tracker, waiting in self._waiting.items():
            if want := waiting.pop(key, None):
                read = outcome if outcome.end == "failed" else self.ledger.outcome(task.run, tracker.plan.source)
                if failure := judge(read or outcome, tracker.plan.scoring).failure:
                    self.failures[key] = RunResult(
                        task.run, want.config, want.run.phase, "failed", None, False, outcome, failure
                    )
        return self.failures[key].failure if key in self.failures else None

    def results(self) -> SweepResults:
        return gather(self._plan, [tracker.results() for tracker in self._trackers])

    @property
    def trained(self) -> int:
        """The runs that got a result. One that a race stopped and continued counts once."""
        return len({key for key, _ in self._tried} - self.failures.keys())

    @property
    def remaining(self) -> int:
        """The runs handed out, and those that later rounds will ask for."""
        return len(self.tasks) + sum(tracker.runs_to_come for tracker in self._trackers)

    @property
    def exhausted(self) -> bool:
        """Whether every group has asked for all that it ever will."""
        return not self._waiting

    def _next_batch(self, tracker: Tracker) -> Iterator[Task]:
        if self._confirming:
            tracker.follow()
        else:
            tracker.lead()
        scope = tracker.plan.scope
        if tracker.history is not None and tracker.history != self._histories.get(scope):
            self._plan.store.save_history(self._plan.name, scope, tracker.history)
            self._histories[scope] = tracker.history
        owed = self._owed(tracker)
        if not owed:
            tracker.add_fresh(self._fresh_seeds(tracker))
            owed = self._owed(tracker)
        for want in tracker.wants:
            self.ledger.join(want.run.key, want.config)
        if not owed:
            del self._waiting[tracker]
        for want in owed:
            self._waiting[tracker][want.run.key] = want
            if want.run.key not in self.tasks:
                self.tasks[want.run.key] = self._task(tracker, want)
                yield self.tasks[want.run.key]

    def _fresh_seeds(self, tracker: Tracker) -> int:
        return tracker.plan.group.confirm or (CONFIRM_SEEDS if self._confirming else 0)

    def _owed(self, tracker: Tracker) -> list[Want]:
        return [want for want in tracker.wants if self._is_owed(tracker, want)]

    def _is_owed(self, tracker: Tracker, want: Want) -> bool:
        key = want.run.key
        if (
            key in self.failures
            or (key, want.stop_at) in self._tried
            or (self._confirming and want.run.phase == "tune")
        ):
            return False
        result = tracker.result(want)
        if result.outcome is None or result.state in ("pending", "running"):
            return True
        return result.outcome.end == "failed" or self._must_replace(result, result.outcome)

    def _must_replace(self, result: RunResult, known: Outcome) -> bool:
        """Whether a run that has a stored outcome is to be trained again from the start."""
        if self._rerun:
            stale_only = is_of_stale_runs(self._rerun)
            return self._code.is_stale(result) if stale_only else known.generation != self._generation(result)
        # A mistyped `score` trains nothing. A run that never recorded its metric is tried once the code has changed.
        unwritten = result.failure is not None and result.failure.unwritten
        return unwritten and self._code.change(result.run, result.config, known) is not None

    def _task(self, tracker: Tracker, want: Want) -> Task:
        task = replace(base_task(self._plan, tracker.plan, want.run), stop_at=want.stop_at, checkout=self._checkout())
        result = tracker.result(want)
        known, generation = result.outcome, None
        if self._rerun and not is_of_stale_runs(self._rerun):
            generation = self._generation(result)
        elif known is not None and known.end != "failed" and self._must_replace(result, known):
            generation = digest([known.generation, known.seconds])[:8]
        if known is None or known.end in ("failed", "stopped"):
            return replace(task, generation=generation)
        return replace(task, generation=generation, stop_at=None)  # only a whole run may replace a finished one

    def _generation(self, result: RunResult) -> str:
        """Covers the code too, so that an edit in the middle of a rerun has the first runs trained once more."""
        return digest([self._rerun, self._code.fingerprint(result.run, result.config)])[:8]
