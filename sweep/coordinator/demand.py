"""Decides which runs this command still has to train, as results come in."""

from collections.abc import Iterator
from dataclasses import replace

from sweep.analysis.scores import judge
from sweep.model import Failure, Outcome, Run, RunResult, SweepResults, digest
from sweep.planning.ledger import Ledger
from sweep.planning.plan import Plan
from sweep.planning.probing import base_task
from sweep.planning.survey import current_fingerprint, gather
from sweep.planning.tracker import Tracker, Want
from sweep.search_spaces.problems import Refused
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
        self._generations: dict[object, str] = {}

    def is_met(self) -> bool:
        """Whether there is nothing to train, found without proposing or storing anything."""
        for tracker in self._trackers:
            tracker.follow()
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

    def unscored(self) -> list[Failure]:
        """Why each finished run that is to be trained again has no score. Ask after `is_met`."""
        owed = {want.run.key: t.result(want) for t in self._trackers for want in self._owed(t)}
        return [r.failure for r in owed.values() if r.failure and r.outcome and r.outcome.end == "finished"]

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
        if self._rerun and result.outcome.generation != self._generation(want):
            return True
        only_read_again = want.run.trainer.kind == "command" and result.outcome.end == "finished"
        return result.state == "failed" and not only_read_again

    def _task(self, tracker: Tracker, want: Want) -> Task:
        task = replace(base_task(self._plan, tracker.plan, want.run), stop_at=want.stop_at)
        known = self.ledger.outcome(want.run)
        if known is None or known.end in ("failed", "stopped"):
            return replace(task, generation=self._generation(want) if self._rerun else None)
        # It finished, but is being rerun or lacks the metric that is scored. Only a whole run may replace it.
        generation = self._generation(want) if self._rerun else digest([known.generation, known.seconds])[:8]
        return replace(task, generation=generation, stop_at=None)

    def _generation(self, want: Want) -> str:
        """Covers the code too, so that an edit in the middle of a rerun has the first runs trained once more."""
        run: Run = want.run
        code = (want.config, run.env) if run.trainer.kind == "agent" else run.trainer.name
        if code not in self._generations:
            self._generations[code] = digest([self._rerun, current_fingerprint(self._plan, run)])[:8]
        return self._generations[code]
