"""Runs' outcomes, gathered from the database, from outcome files that it lacks, and from this command."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sweep.analysis.scores import REVISION
from sweep.model import Outcome, Run, RunResult, Scoring
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.planning.staleness import CurrentCode
from sweep.state.runs import Duty, Rerun, WantedRun, as_of_now, duty_of, lineage, result_of, seed_readings, seed_score
from sweep.storage import stops
from sweep.storage.folders import RunFolder
from sweep.strategies.base import SeedScore
from sweep.trainers.rereading import CurvesSoFar, reread
from sweep.trainers.sources import Source


class KnownRuns:
    """A cache of outcomes. This command trains the runs of `phases`, which is empty if it only reads results."""

    def __init__(self, plan: Plan, phases: Sequence[str] = (), rerun: Rerun | None = None) -> None:
        self.unsaved: dict[str, tuple[Run, Outcome]] = {}  # what the tables lack
        self.tried: dict[str, float] = {}  # the step to which this command has taken each run; infinity for its end
        self.stops = stops.read(plan.store.results)
        self._plan, self._phases, self._rerun = plan, phases, rerun
        self._code = CurrentCode(plan)
        self._outcomes: dict[str, Outcome | None] = {}
        # Two caches, each by a run's key.
        self._readings: defaultdict[str, dict[Source, Outcome]] = defaultdict(dict)
        self._results: defaultdict[str, dict[tuple[str, int | None], RunResult]] = defaultdict(dict)
        self._scores: dict[object, tuple[Sequence[Outcome | None], Scoring, SeedScore | None]] = {}
        self._in_rerun = plan.store.activity(plan.name).rerun_token is not None

    def load(self, runs: Iterable[Run]) -> None:
        """Fetches many outcomes at once, which is far faster than letting `outcome` fetch each."""
        new = {run.key: run for each in runs for run in lineage(each) if run.key not in self._outcomes}
        stored = self._plan.store.outcomes(new) if new else {}
        for key, run in new.items():
            known = self._outcomes[key] = stored.get(key)
            # After a crash or an interrupted rerun, a run's folder may hold a newer outcome than the database.
            if known is None or not known.is_final or self._in_rerun:
                filed = RunFolder.of(self._plan.store.results, key).outcome()
                if filed is not None and _is_ahead(filed, known):
                    self.add(run, filed)

    def outcome(self, run: Run, source: Source | None = None) -> Outcome | None:
        """Returns the run's outcome. For a command, its output is parsed again if `source` has changed."""
        if run.key not in self._outcomes:
            self.load([run])
        stored = self._outcomes[run.key]
        if (
            stored is None
            and run.parent
            and (parent := self.outcome(run.parent))
            and parent.end in ("diverged", "failed")
        ):
            return parent  # it can't be continued
        if stored is None or source is None:
            return stored
        if source not in (readings := self._readings[run.key]):
            reading = readings[source] = reread(stored, source, RunFolder.of(self._plan.store.results, run.key))
            # A mistyped `score` must not erase scores.
            if reading is not stored and (reading.failure is None or not stored.metrics):
                self.unsaved[run.key] = run, reading
        return readings[source]

    def add(self, run: Run, outcome: Outcome) -> None:
        """Records an outcome. A failure never replaces an earlier result."""
        known = self._outcomes.get(run.key)
        if outcome.end != "failed" or known is None or not known.is_final:
            self._outcomes[run.key] = outcome
            self.unsaved[run.key] = run, outcome
            self._readings.pop(run.key, None)

    def saved(self, stored: Mapping[str, Outcome]) -> None:
        """Takes the unsaved outcomes as the store now holds them, with their curves left on disk."""
        self._outcomes |= stored
        self.unsaved = {}
        for key in stored:
            self._readings.pop(key, None)
            self._results.pop(key, None)

    def result(self, group: GroupPlan, wanted: WantedRun, running: frozenset[str] = frozenset()) -> RunResult:
        outcome, cached = self.outcome(wanted.run, group.source), self._results[wanted.run.key]
        if (stored := cached.get((group.name, wanted.stop_at))) is None or stored.outcome is not outcome:
            stored = cached[group.name, wanted.stop_at] = result_of(wanted, outcome, group.scoring)
        is_running = bool(running) and self.next_part(wanted.run).key in running
        if (result := as_of_now(stored, is_running, self.is_stopped(wanted))) is stored:
            return result
        return replace(result, so_far=CurvesSoFar(wanted.run, self._plan.store.results, group.source))

    def duty(self, group: GroupPlan, wanted: WantedRun) -> Duty | None:
        """Whether this command still has to train the run."""
        run = wanted.run
        tried = self.tried.get(run.key, 0) >= (wanted.stop_at or math.inf)
        if run.phase not in self._phases or tried or self.is_stopped(wanted):
            return None
        result = self.result(group, wanted)
        changed = bool((self._rerun or result.failure) and self._code.change(result))
        if changed and result.failure and not self._rerun:  # only a change that may bring the missing metric counts
            printed = group.source is not None and group.source.pattern is not None
            changed = result.failure.unwritten if printed else self._code.names(group.scoring.metric, result)
        return duty_of(
            result, self._rerun, self._code.fingerprint(run, wanted.config) if self._rerun else None, changed
        )

    def has_ended(self, group: GroupPlan, wanted: WantedRun) -> bool:
        """Whether the run has a result, a failure or a stop, and this command will not change that."""
        return self.result(group, wanted).state != "pending" and not self.duty(group, wanted)

    def score(self, group: GroupPlan, runs: Sequence[WantedRun], scoring: Scoring, revision: int) -> SeedScore | None:
        """What a strategy sees of one request, or None until all its runs have ended."""
        if not all(self.has_ended(group, wanted) for wanted in runs):
            return None
        source = group.source if revision == REVISION else None  # an older revision didn't parse the output again
        outcomes = [None if self.result(group, each).by_hand else self.outcome(each.run, source) for each in runs]
        # A search asks again for every score at each decision.
        key = (*((each.run.key, each.stop_at) for each in runs), revision, group.area_window)
        seen, by, score = self._scores.get(key, ((), None, None))
        if by != scoring or any(map(operator.is_not, seen, outcomes)):
            score = seed_score(list(zip(runs, outcomes, strict=True)), scoring, revision, group.area_window)
            self._scores[key] = outcomes, scoring, score
        return score

    def score_by_env(self, group: GroupPlan, runs: Sequence[WantedRun]) -> SeedScore | None:
        """What settling sees of one request, by the score as it is now, or None until all its runs have ended."""
        if not all(self.has_ended(group, wanted) for wanted in runs):
            return None
        return seed_readings([self.result(group, wanted) for wanted in runs], group.scoring)

    @property
    def stopped_configs(self) -> frozenset[str]:
        return stops.configs_of(self._plan.name, self.stops)

    def is_stopped(self, wanted: WantedRun) -> bool:
        keys = {wanted.run.key, self.next_part(wanted.run).key} if self.stops else set()
        return bool(keys) and (not self.stops.isdisjoint(keys) or wanted.config in self.stopped_configs)

    def next_part(self, run: Run) -> Run:
        """Returns what must train next for this run: its earliest unfinished ancestor, or else the run itself."""
        parent = run.parent and self.outcome(run.parent)
        return self.next_part(run.parent) if run.parent and (not parent or parent.end != "finished") else run


def _is_ahead(filed: Outcome, known: Outcome | None) -> bool:
    if known is None or (filed.end == "stopped" and known.end != "stopped"):
        return known is None
    return (known.end, known.stopped_at, known.generation) != (filed.end, filed.stopped_at, filed.generation)
