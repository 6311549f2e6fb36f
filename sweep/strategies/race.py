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
    rounds = replay.held_rounds() if finished else replay.planned_rounds(plan_rounds(contest))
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
        self._rounds: tuple[Round, ...] = ()  # of the stage being played
        self._begun = 0  # how many of them

    def play(self, contest: Contest) -> bool:
        """Play one budget's rounds, and say whether they are over."""
        self._rounds, self._begun = plan_rounds(contest), 1
        if not self._admit(contest):
            return False
        if self.proposals.exhausted:
            # The first round has been run as planned; the later ones share what it left.
            first = replace(self._rounds[0], size=len(self.ledger.reached))
            self._rounds = (first, *(r for r in plan_rounds(contest, first.size) if depth(r) > depth(first)))
        units = contest.budget // contest.envs if contest.space is not None else sum(costs(self._rounds))
        for index in range(1, len(self._rounds)):
            self._begun = index + 1
            planned = costs(self._rounds)[index:]
            allowance = (units - self.ledger.spent()) * planned[0] / (sum(planned) or 1)
            self._promote(self._rounds[index - 1], self._rounds[index], allowance)
            if not self.ledger.collect():
                return False
        return True

    def _admit(self, contest: Contest) -> bool:
        """Fill the first round, batch by batch."""
        first = self._rounds[0]
        count = first.size - len(self.ledger.reached)
        if contest.space is not None:
            count = min(count, whole((contest.budget // contest.envs - self.ledger.spent()) / depth(first)))
        for config in self.ledger.entrants(first):
            self.ledger.enter(config, first)  # an early look at those that a smaller budget ran in full
        learns = contest.space is not None and contest.sampler == "tpe"
        for size in plan_batches(count) if learns and count > 0 else [max(count, 0)]:
            if not self.ledger.collect():
                return False
            batch = self.proposals.take(size, self.ledger.standings(first))
            for config in batch:
                self.ledger.enter(config, first)
            if len(batch) < size and not self.proposals.exhausted:
                return False
        return self.ledger.collect()

    def _promote(self, before: Round, after: Round, allowance: float) -> None:
        """Promote the best that the allowance pays for. Those that an earlier budget took this far cost nothing."""
        standings = self.ledger.standings(before)
        hopeful = [config for config, standing in standings.items() if standing != HOPELESS]
        promoted = []
        for config in sorted(hopeful, key=standings.__getitem__, reverse=True):
            if whole(allowance - (price := self.ledger.price(config, after))) >= 0:
                promoted.append(config)
                allowance -= price
        if len(promoted) >= min(FEWEST_FINALISTS, len(hopeful)):
            for config in promoted:
                self.ledger.enter(config, after)

    def planned_rounds(self, final: Sequence[Round]) -> tuple[Round, ...]:
        """The rounds begun, with their entrants, and those that the whole budget has still to hold."""
        first, *later = self._rounds[: self._begun]
        size = first.size if later else max(first.size, final[0].size)
        begun = [replace(first, size=size, entrants=self.ledger.entrants(first)), *map(self._filled, later)]
        coming = self._rounds if self.proposals.exhausted else final
        return (*(r for r in begun if r.size), *(r for r in coming if depth(r) > depth(begun[-1])))

    def held_rounds(self) -> tuple[Round, ...]:
        held = {depth(round_): round_ for round_ in [self._rounds[0], *self.ledger.reached.values()]}
        return tuple(self._filled(held[level]) for level in sorted(held))

    def _filled(self, round_: Round) -> Round:
        entrants = self.ledger.entrants(round_)
        return replace(round_, size=len(entrants), entrants=entrants)
