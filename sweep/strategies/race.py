"""A search or a raced grid, replayed from its start up to the first result that is missing.

Decisions are taken only when every run asked for so far has a result, and read no other result. So neither the number
of workers, nor the order in which runs finish, nor an interruption can change them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from sweep.model import Params, Round
from sweep.strategies.contest import Contest, Identify, Progress, Scores
from sweep.strategies.ledger import HOPELESS, Ledger
from sweep.strategies.proposals import Proposals
from sweep.strategies.rounds import FEWEST_FINALISTS, costs, depth, least_budget, plan_batches, plan_rounds, whole


def advance(
    contest: Contest, proposals: Sequence[Params], identify: Identify, score: Scores, *, propose: bool
) -> Progress:
    """What the contest wants, given the stored proposals and the scores so far. Only `propose` makes new ones."""
    replay = _Replay(Proposals(contest, proposals, identify, propose), Ledger(contest.seeds, score))
    finished = all(replay.play(stage) for stage in _stages(contest))
    rounds = replay.held() if finished else replay.foreseen(plan_rounds(contest))
    return Progress(
        proposals=tuple(replay.proposals.stored),
        entrants=replay.proposals.entrants,
        wanted=replay.ledger.wanted(),
        rounds=rounds if contest.race else (),
        eliminated=_eliminated(rounds),
        finished=finished,
    )


def _stages(contest: Contest) -> Iterator[Contest]:
    """A search that has grown plays out each smaller budget first, so that it builds on the runs those paid for."""
    for budget in dict.fromkeys(accumulate(contest.earlier_budgets, max)):
        if least_budget(contest) <= budget < contest.budget:
            yield replace(contest, budget=budget)
    yield contest


def _eliminated(rounds: Sequence[Round]) -> dict[str, int]:
    last = {config: index for index, round_ in enumerate(rounds) for config in round_.entrants}
    furthest = max(last.values(), default=0)
    return {config: index for config, index in last.items() if index < furthest}


class _Replay:
    def __init__(self, proposals: Proposals, ledger: Ledger) -> None:
        self.proposals = proposals
        self.ledger = ledger
        self._plan: tuple[Round, ...] = ()  # of the stage being played
        self._begun: list[Round] = []

    def play(self, contest: Contest) -> bool:
        """Play one budget's rounds, and say whether they are over."""
        self._plan = plan_rounds(contest)
        if contest.first_look and len(self.ledger.entrants(self._plan[0])) < len(self.ledger.reached):
            # This budget needs no early look, but a smaller one left runs at it.
            self._plan = (replace(self._plan[0], fraction=contest.first_look), *self._plan)
        first = self._plan[0]
        self._begun = [first]
        units = contest.budget // contest.envs if contest.space is not None else sum(costs(self._plan))
        if not self._admit(contest, units):
            return False
        if self.proposals.exhausted:
            size = len(self.ledger.reached)
            later = [round_ for round_ in plan_rounds(contest, size) if depth(round_) > depth(first)]
            self._plan = (replace(first, size=size), *later)
        return all(self._hold(index, units - self.ledger.spent()) for index in range(1, len(self._plan)))

    def _admit(self, contest: Contest, units: float) -> bool:
        """Fill the first round, batch by batch."""
        first = self._plan[0]
        for config in self.ledger.entrants(first):
            self.ledger.enter(config, first)  # reads the early look of runs that a smaller budget made in full
        affordable = whole((units - self.ledger.spent()) / depth(first))
        count = max(0, min(first.size - len(self.ledger.reached), affordable))
        learns = contest.space is not None and contest.sampler == "tpe"
        for size in plan_batches(count) if learns else [count]:
            if not self.ledger.collect():
                return False
            batch = self.proposals.take(size, lambda: self.ledger.standings(first))
            for config in batch:
                self.ledger.enter(config, first)
            if len(batch) < size and not self.proposals.exhausted:
                return False
        return self.ledger.collect()

    def _hold(self, index: int, left: float) -> bool:
        """Hold a later round with its planned share of what is left, and say whether its results are in."""
        standings = self.ledger.standings(self._begun[-1])
        ranked = sorted((c for c in standings if standings[c] != HOPELESS), key=standings.__getitem__, reverse=True)
        if not ranked:
            return True
        planned = costs(self._plan)[index:]
        allowance = left * planned[0] / sum(planned)
        round_ = self._within(self._plan[index], ranked[:FEWEST_FINALISTS], allowance)
        promoted = self._promoted(round_, ranked, allowance)
        if len(promoted) >= len(ranked[:FEWEST_FINALISTS]):
            self._begun.append(round_)
            for config in promoted:
                self.ledger.enter(config, round_)
        return self.ledger.collect()

    def _within(self, round_: Round, leaders: Sequence[str], allowance: float) -> Round:
        """The round, with fewer seeds if a budget that has grown too little would otherwise shut the leaders out."""
        for seeds in range(round_.seeds, self._begun[-1].seeds, -1):
            shorter = replace(round_, seeds=seeds)
            if whole(allowance - sum(self.ledger.price(config, shorter) for config in leaders)) >= 0:
                return shorter
        return round_

    def _promoted(self, round_: Round, ranked: Sequence[str], allowance: float) -> list[str]:
        """The best that the allowance pays for, and those that an earlier budget has already taken this far."""
        promoted, places = [], round_.size
        for config in ranked:
            price = self.ledger.price(config, round_)
            if not price or (places and whole(allowance - price) >= 0):
                promoted.append(config)
                allowance -= price
                places -= price > 0
        return promoted

    def held(self) -> tuple[Round, ...]:
        """The rounds begun, with their entrants."""
        filled = ((round_, self.ledger.entrants(round_)) for round_ in self._begun)
        return tuple(replace(round_, size=len(entrants), entrants=entrants) for round_, entrants in filled)

    def foreseen(self, final: Sequence[Round]) -> tuple[Round, ...]:
        """The rounds begun, then those to come, given the `final` plan of the whole budget."""
        plan = self._plan if self.proposals.exhausted else final
        first, *later = self.held()
        if not later:
            first = replace(first, size=max(first.size, plan[0].size))
        return (first, *later, *(round_ for round_ in plan if depth(round_) > depth(self._begun[-1])))
