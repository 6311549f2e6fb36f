"""Which runs a group wants, given the results so far, and how each of them stands."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count, pairwise

from sweep.analysis import groups as analysis
from sweep.analysis.magnitudes import mean, normalized
from sweep.analysis.scores import REVISION, judge, larger_is_better
from sweep.model import FIRST_FRESH_SEED, GroupResults, Outcome, Round, Run, RunResult, Scoring
from sweep.planning.groups import GroupPlan
from sweep.planning.ledger import Ledger
from sweep.storage.store import History
from sweep.strategies.contest import Progress, Score
from sweep.strategies.race import advance
from sweep.strategies.rounds import plan_rounds

FRESH_BLOCK = 16  # stored fresh seeds are looked for in blocks, since an interruption leaves gaps


@dataclass(frozen=True)
class Want:
    run: Run
    config: str
    stop_at: int | None = None


class Tracker:
    """`owed` says whether a run will be trained again whatever is known of it, so that no race decides on it."""

    def __init__(
        self,
        plan: GroupPlan,
        ledger: Ledger,
        history: History | None,
        owed: Callable[["Tracker", Want], bool] = lambda tracker, want: False,
    ) -> None:
        self.plan = plan
        self.history = history
        self.wants: list[Want] = []
        self._ledger = ledger
        self._owed = owed
        self._progress: Progress | None = None
        self._planned = (0, 0)  # the configurations and runs of a contest that is not over
        self._results: dict[tuple[str, str, int | None], RunResult] = {}
        self._runs: dict[tuple[str, str | None, int], Run] = {}

    @property
    def decided(self) -> bool:
        """Whether a search or race will ask for nothing more."""
        return self._progress is None or self._progress.finished

    @property
    def runs_to_come(self) -> int:
        """Those that a search or race has yet to ask for, confirmation apart."""
        return 0 if self.decided else max(0, self._planned[1] - sum(want.run.phase == "tune" for want in self.wants))

    def follow(self) -> None:
        """Work the wants out as the last `run` did, proposing nothing: for commands that only look."""
        if self.history is None:
            self.preview()
        else:
            self._advance(Scoring(**self.history.scoring), self.history.revision, propose=False)

    def preview(self) -> None:
        """Work the wants out as the next `run` will, as far as that goes without proposing anything."""
        self._advance(self.plan.scoring, REVISION, propose=False)

    def lead(self) -> None:
        """Go on with the search or race as far as the results allow. `history` must be stored before the runs start."""
        self._advance(self.plan.scoring, REVISION, propose=True)

    def changed_promotions(self) -> str | None:
        """A sentence, if the scores as they are now promote other configurations than the last `run` did."""
        history = self.history
        if history is None or (Scoring(**history.scoring), history.revision) == (self.plan.scoring, REVISION):
            return None
        then, now = Tracker(self.plan, self._ledger, history), Tracker(self.plan, self._ledger, history)
        then.follow()
        now.preview()
        pairs = enumerate(zip(then.results().rounds, now.results().rounds, strict=False), 1)
        changed = [n for n, (old, new) in pairs if old.entrants and new.entrants and {*old.entrants} != {*new.entrants}]
        if not changed:
            return None
        cause = "The change of `score`" if history.revision == REVISION else "A correction to how scores are worked out"
        return f"{cause} changes who is promoted to round {changed[0]} of the race in the group {self.plan.name}."

    def add_fresh(self, seeds: int) -> None:
        """Want `seeds` fresh seeds of the leader and the baseline once tuning is over, and any that are stored."""
        results = self.results()
        over = self.decided and all(result.state not in ("pending", "running") for result in results.runs)
        leader = analysis.leader(results)
        for config in dict.fromkeys(key for key in (leader, results.baseline) if key and leader):
            self.wants += self._fresh(config, seeds if over else 0)

    def result(self, want: Want) -> RunResult:
        outcome = self._ledger.outcome(want.run, self.plan.source)
        known = self._results.get(slot := (want.run.key, want.config, want.stop_at))
        if known is None or known.outcome is not outcome:
            known = self._results[slot] = _judge(want, outcome, self.plan.scoring)
        if want.run.key in self._ledger.running and known.state in ("pending", "failed"):
            return replace(known, state="running", failure=None)
        return known

    def results(self) -> GroupResults:
        plan, progress = self.plan, self._progress
        keys = progress.entrants if progress else plan.entries
        baseline = plan.baseline.config.key if plan.baseline else None
        return GroupResults(
            name=plan.name,
            envs=plan.group.envs,
            configs=tuple(plan.entries[key].config for key in keys),
            runs=tuple(map(self.result, self.wants)),
            scoring=plan.scoring,
            baseline=baseline if baseline in keys else None,
            space=plan.space,
            rounds=progress.rounds if progress else (),
            eliminated=progress.eliminated if progress else {},
            configs_to_come=max(0, self._planned[0] - len(keys)),
            runs_to_come=self.runs_to_come,
        )

    def _advance(self, scoring: Scoring, revision: int, propose: bool) -> None:
        plan, history = self.plan, self.history or History((), {})
        contest = plan.contest(tuple(history.budgets))
        if contest is None:
            asks = [(config, seed, 1.0) for config in plan.entries for seed in plan.group.seeds]
        else:

            def score(config: str, seed: int, fraction: float) -> Score | None:
                return self._score(self._wants(config, seed, fraction), scoring, revision)

            progress = self._progress = advance(contest, history.proposals, plan.identify, score, propose=propose)
            asks = [(ask.config, ask.seed, ask.fraction) for ask in progress.wanted]
            self._planned = (
                (0, 0) if progress.finished else _size(progress.rounds or plan_rounds(contest), contest.envs)
            )
            if propose:
                budgets = dict.fromkeys([*history.budgets, *([contest.budget] if contest.budget else [])])
                self.history = History(list(progress.proposals), asdict(scoring), list(budgets), revision)
        self.wants = [want for ask in asks for want in self._wants(*ask)]
        self._ledger.load(want.run for want in self.wants)

    def _wants(self, config: str, seed: int, fraction: float) -> list[Want]:
        wants = []
        for env in self.plan.group.envs:
            if (config, env, seed) not in self._runs:
                self._runs[config, env, seed] = self.plan.entries[config].run(env, seed)
            run = self._runs[config, env, seed]
            stop_at = max(1, round(fraction * run.steps)) if fraction < 1 and run.steps else None
            wants.append(Want(run, config, stop_at))
        return wants

    def _fresh(self, config: str, seeds: int) -> Iterable[Want]:
        for first in count(0, FRESH_BLOCK):
            indices = range(first, first + FRESH_BLOCK)
            block = [(i, want) for i in indices for want in self._wants(config, FIRST_FRESH_SEED + i, 1.0)]
            self._ledger.load(want.run for _, want in block)
            kept = [want for index, want in block if index < seeds or self._is_known(want.run)]
            if not kept:
                return
            yield from kept

    def _is_known(self, run: Run) -> bool:
        return run.key in self._ledger.running or self._ledger.outcome(run) is not None

    def _score(self, wants: list[Want], scoring: Scoring, revision: int) -> Score | None:
        """One seed's score over all environments, turned so that larger is better."""
        values, areas = [], []
        for want in wants:
            # A race of an older revision saw the curves as they are stored, before they are read again.
            outcome = self._ledger.outcome(want.run, self.plan.source if revision == REVISION else None)
            if outcome is None or _is_short(outcome, want) or self._owed(self, want):
                return None
            value = _oriented(outcome, scoring, want, revision)
            whole = replace(scoring, reduce="mean", window=1.0)
            values.append(value)
            areas.append(_oriented(replace(outcome, value=None), whole, want, revision) if outcome.metrics else value)
        return Score(mean(values), mean(areas))


def _size(rounds: Sequence[Round], envs: int) -> tuple[int, int]:
    runs = sum(after.size * (after.seeds - before.seeds) for before, after in pairwise([Round(0, 0), *rounds]))
    return rounds[0].size, runs * envs


def _is_short(outcome: Outcome, want: Want) -> bool:
    """Whether a race stopped it earlier than it is now wanted."""
    return outcome.end == "stopped" and (outcome.stopped_at or 0) < (want.stop_at or math.inf)


def _judge(want: Want, outcome: Outcome | None, scoring: Scoring) -> RunResult:
    if outcome is None or _is_short(outcome, want):
        return RunResult(want.run, want.config, want.run.phase, "pending", outcome=outcome)
    judged = judge(outcome, scoring)
    return RunResult(
        want.run, want.config, want.run.phase, judged.state, judged.score, judged.censored, outcome, judged.failure
    )


def _oriented(outcome: Outcome, scoring: Scoring, want: Want, revision: int) -> float:
    score = judge(outcome, scoring, until=want.stop_at, revision=revision).score
    if score is None:
        return -math.inf
    low, high = scoring.normalize.get(str(want.run.env), (0.0, 1.0))
    return normalized(score, low, high) * (1 if larger_is_better(scoring) else -1)
