"""A search or a raced grid: configurations enter in batches, and the better ones are promoted to more seeds.

Each decision waits for every result asked for before it, and reads no other. So neither the number of workers, nor the
order in which runs finish, nor an interruption can change it.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from sweep.analysis.magnitudes import mean
from sweep.model import Round
from sweep.strategies.base import Decision, Outlook, Request, SeedScore, Wait, furthest
from sweep.strategies.proposals import Proposer
from sweep.strategies.rounds import (
    FEWEST_FINALISTS,
    costs,
    depth,
    least_budget,
    plan_batches,
    plan_rounds,
    price,
    whole,
)
from sweep.strategies.search_setup import Rank, SearchSetup

HOPELESS: Rank = (-1.0, -math.inf, -math.inf)
Step = Callable[[], Decision | Wait]  # makes the next decision


@dataclass
class Race:
    setup: SearchSetup
    learns = True

    def decide(self, log: Sequence[Decision], results: Mapping[Request, SeedScore]) -> Decision | Wait | None:
        board = _Board(self.setup, log)
        if board.next_step is None:
            return None
        unseen = dict.fromkeys(r for decision in log for r in decision.requests if r not in board.scores)
        if missing := tuple(request for request in unseen if request not in results):
            return Wait(missing)
        saw = tuple((request, results[request]) for request in unseen)
        board.scores.update(saw)
        answer = board.next_step()
        return replace(answer, saw=saw) if isinstance(answer, Decision) else answer

    def outlook(self, log: Sequence[Decision]) -> Outlook:
        board = _Board(self.setup, log)
        rounds = board.held() if board.next_step is None else board.foreseen()
        last = {config: index for index, round_ in enumerate(rounds) for config in round_.entrants}
        final = max(last.values(), default=0)
        requests = whole(sum(costs([replace(round_, fraction=1) for round_ in rounds])))
        return Outlook(
            rounds=rounds if self.setup.race else (),
            eliminated={config: index for config, index in last.items() if index < final},
            configs_to_come=max(0, rounds[0].size - len(board.reached)),
            requests_to_come=max(0, requests - len(furthest(log))) if board.next_step else 0,
        )


class _Board:
    """The state of a race after its logged decisions. `next_step` makes the next decision, or is None at the end."""

    def __init__(self, setup: SearchSetup, log: Sequence[Decision]) -> None:
        self._setup, self._log = setup, log
        self.scores = {request: score for decision in log for request, score in decision.saw}
        self.reached: dict[str, Round] = {}  # each entrant's furthest round, in order of entry
        self._repeated: list[float] = []  # the early looks of the runs that then started again
        self._plan: tuple[Round, ...] = ()  # of the budget being played
        self._begun: list[Round] = []
        self._exhausted = setup.space is None
        steps = (step for stage in _stages(setup) for step in self._steps(stage))
        for decision, _ in zip(log, steps, strict=False):
            self._apply(decision)
        self.next_step = next(steps, None)

    def held(self) -> tuple[Round, ...]:
        """The rounds begun, with their entrants."""
        filled = ((round_, self._entrants(round_)) for round_ in self._begun)
        return tuple(replace(round_, size=len(entrants), entrants=entrants) for round_, entrants in filled)

    def foreseen(self) -> tuple[Round, ...]:
        """The rounds begun, and then those to come."""
        plan = self._plan if self._exhausted else plan_rounds(self._setup)
        first, *later = self.held()
        if not later:
            first = replace(first, size=max(first.size, plan[0].size))
        return (first, *later, *(round_ for round_ in plan if depth(round_) > depth(self._begun[-1])))

    def _apply(self, decision: Decision) -> None:
        self._exhausted |= decision.exhausted
        if (round_ := decision.round) is not None:
            self._begun += [round_] * (depth(round_) > depth(self._begun[-1]))
            moved = {config: round_ for config, _, _ in decision.requests if self._price(config, round_)}
            if not self._setup.resumes:
                left = (self.reached[config] for config in moved if config in self.reached)
                self._repeated += [depth(each) for each in left if each.fraction < 1]
            self.reached |= moved

    def _steps(self, setup: SearchSetup) -> Iterator[Step]:
        """Yields the steps for one budget. The caller must apply each step's decision before it takes the next step."""
        self._plan = plan_rounds(setup)
        if setup.first_look and len(self._entrants(self._plan[0])) < len(self.reached):
            # This budget needs no early look, but a smaller one left runs at it.
            self._plan = (replace(self._plan[0], fraction=setup.first_look), *self._plan)
        first = self._plan[0]
        self._begun = [first]
        if earlier := self._entrants(first):  # this reads the early look of runs that a smaller budget made in full
            yield partial(self._decision, earlier, first)
        units = setup.budget // setup.envs if setup.space is not None else sum(self._costs())
        count = max(0, min(first.size - len(self.reached), whole((units - self._spent()) / depth(first))))
        for size in plan_batches(count) if setup.space is not None and setup.sampler == "tpe" else [count]:
            full = len(self.reached) + size
            yield partial(self._admit, size, first)
            while len(self.reached) < full and not self._exhausted:  # the rest are yet to be proposed
                yield partial(Wait, ())
        if self._exhausted:
            later = [round_ for round_ in plan_rounds(setup, len(self.reached)) if depth(round_) > depth(first)]
            self._plan = (replace(first, size=len(self.reached)), *later)
        for index in range(1, len(self._plan)):
            yield partial(self._promote, index, units - self._spent())

    def _admit(self, size: int, first: Round) -> Decision:
        batch = Proposer(self._setup, self._log).take(size, lambda: self._ranks(first))
        return replace(batch, requests=self._requests(list(batch.entrants), first), round=first)

    def _promote(self, index: int, left: float) -> Decision:
        """Promotes the best, using this round's share of the budget `left`. Skips the round if too few fit."""
        ranks = self._ranks(self._begun[-1])
        hopeful = (config for config in ranks if ranks[config] != HOPELESS and config not in self._setup.barred)
        ranked = sorted(hopeful, key=ranks.__getitem__, reverse=True)
        planned = self._costs()[index:]
        allowance = left * planned[0] / sum(planned) if ranked else 0
        round_ = self._within(self._plan[index], ranked[:FEWEST_FINALISTS], allowance)
        promoted, places = [], round_.size
        for config in ranked:  # the best that the allowance pays for, and those that an earlier budget took this far
            cost = self._price(config, round_)
            if not cost or (places and whole(allowance - cost) >= 0):
                promoted.append(config)
                allowance -= cost
                places -= cost > 0
        enough = ranked and len(promoted) >= len(ranked[:FEWEST_FINALISTS])
        return self._decision(promoted, round_) if enough else Decision()

    def _within(self, round_: Round, leaders: Sequence[str], allowance: float) -> Round:
        """Returns the round, with fewer seeds if need be, so that the `allowance` pays for promoting the `leaders`."""
        for seeds in range(round_.seeds, self._begun[-1].seeds, -1):
            shorter = replace(round_, seeds=seeds)
            if whole(allowance - sum(self._price(config, shorter) for config in leaders)) >= 0:
                return shorter
        return round_

    def _ranks(self, round_: Round) -> dict[str, Rank]:
        """Ranks a round's entrants. In the round of the early look it judges by that look, and else by all seeds."""
        judged = {config: round_ if round_.fraction < 1 else self.reached[config] for config in self._entrants(round_)}
        rows = {config: [self.scores[r] for r in self._requests([config], at)] for config, at in judged.items()}
        finite = (score for row in rows.values() for score in row if math.isfinite(score.value))
        worst = min(finite, default=SeedScore(0, 0))
        return {config: _rank(row, worst) for config, row in rows.items()}

    def _decision(self, configs: Sequence[str], round_: Round) -> Decision:
        return Decision(self._requests(configs, round_), round=round_)

    def _requests(self, configs: Sequence[str], round_: Round) -> tuple[Request, ...]:
        seeds = self._setup.seeds[: round_.seeds]
        return tuple(Request(config, seed, round_.fraction) for config in configs for seed in seeds)

    def _entrants(self, round_: Round) -> tuple[str, ...]:
        """The configurations that have reached a round or passed it."""
        return tuple(config for config in self.reached if not self._price(config, round_))

    def _price(self, config: str, round_: Round) -> float:
        """The runs, on each environment, that would bring a configuration up to a round."""
        reached = self.reached.get(config, Round(0, 0))
        return price(reached, round_, self._setup.resumes) if depth(round_) > depth(reached) else 0

    def _costs(self) -> list[float]:
        return costs(self._plan, self._setup.resumes)

    def _spent(self) -> float:
        return math.fsum([*map(depth, self.reached.values()), *self._repeated])


def _stages(setup: SearchSetup) -> Iterator[SearchSetup]:
    """Yields the setup at each earlier, smaller budget, and then as it is. Replaying those reuses their runs."""
    for budget in dict.fromkeys(accumulate(setup.earlier_budgets, max)):
        if least_budget(setup) <= budget < setup.budget:
            yield replace(setup, budget=budget)
    yield setup


def _rank(scores: Sequence[SeedScore], worst: SeedScore) -> Rank:
    """As in the report, a run with no score counts as the worst one. A configuration ranks last if half have none."""
    lost = sum(not math.isfinite(score.value) for score in scores)
    if lost == len(scores):
        return HOPELESS
    counted = [score if math.isfinite(score.value) else worst for score in scores]
    areas = [score.area if math.isfinite(score.area) else score.value for score in counted]
    return (2 * lost < len(scores), mean([score.value for score in counted]), mean(areas))
