"""The shape of a race, which follows from the budget and the seeds alone."""

import math
from collections.abc import Sequence
from itertools import pairwise

from sweep.model import Round
from sweep.strategies.contest import Contest

SCREENING = 0.6  # the share of the budget that goes to first seeds
SURVIVING_A_LOOK = 1 / 3
FEWEST_FINALISTS = 2


def plan_rounds(contest: Contest, most: int | None = None) -> tuple[Round, ...]:
    """The rounds, given at `most` so many configurations. Raises ValueError if the budget pays for none."""
    seeds = len(contest.seeds)
    if contest.space is None:
        size = len(contest.entrants) if most is None else most
        return _halving(size, seeds, contest.first_look) if contest.race else (Round(size, seeds),)
    check_budget(contest)
    units = contest.budget // contest.envs
    most = _configurations(contest) if most is None else most
    if not contest.race:
        return (Round(min(units // seeds, most), seeds),)
    look, resumes = contest.first_look, contest.resumes
    rounds = _race(units, seeds, look, resumes)
    return rounds if rounds[0].size <= most else _race_among(most, units, seeds, look, resumes)


def check_budget(contest: Contest) -> None:
    """Raises ValueError if there is a budget, and it doesn't pay for one configuration."""
    if (contest.budget or contest.space is not None) and contest.budget < (least := least_budget(contest)):
        raise ValueError(f"is {contest.budget}, but one configuration takes {least} runs. Raise it to {least} or more.")


def least_budget(contest: Contest) -> int:
    return contest.envs * (1 if contest.race else len(contest.seeds))


def plan_batches(size: int) -> list[int]:
    """The sizes of the batches in which TPE makes `size` proposals: few, since workers idle as each one ends."""
    count = max(1, round(size / max(10, 2 * math.sqrt(size))))
    return [(size + index) // count for index in reversed(range(count))]


def depth(round_: Round) -> float:
    """The runs that one entrant has had on each environment by the end of a round."""
    return round_.seeds * round_.fraction


def price(before: Round, after: Round, resumes: bool) -> float:
    """The runs that take one entrant from a round to a later one. An early look is lost unless the run `resumes`."""
    return depth(after) - (depth(before) if resumes or before.fraction == 1 else 0)


def costs(rounds: Sequence[Round], resumes: bool = True) -> list[float]:
    """The runs that each round adds on each environment."""
    return [after.size * price(before, after, resumes) for before, after in pairwise([Round(0, 0), *rounds])]


def whole(number: float) -> int:
    """Round down, but not for the error of adding fractions."""
    return math.floor(number + 1e-9)


def _configurations(contest: Contest) -> int:
    """A bound on how many configurations the search can try."""
    domain = contest.domain
    if domain.listing is None:
        return whole(contest.budget / (contest.first_look or 1))
    outside = contest.baseline is not None and not domain.holds(domain.complete(contest.baseline))
    return len(domain.listing) + outside


def _race(units: int, seeds: int, look: float | None, resumes: bool = True) -> tuple[Round, ...]:
    size = math.ceil(SCREENING * units)
    later = _promotions(size, units - size, seeds)
    size = units - whole(sum(costs([Round(0, 1), *later])))  # what rounding leaves buys more proposals
    if look is None:
        return (Round(size, 1), *later)
    rest = price(Round(0, 1, look), Round(0, 1), resumes)
    promoted = whole(size * SURVIVING_A_LOOK / (look + rest * SURVIVING_A_LOOK))
    promoted = min(size, max(promoted, later[0].size if later else FEWEST_FINALISTS))
    looked_at = promoted * resumes + whole((size - promoted) / look)
    if looked_at <= size and not resumes:  # the look would try no more configurations than whole runs do
        return (Round(size, 1), *later)
    return (*_looks(looked_at, promoted, look), *later)


def _race_among(size: int, units: int, seeds: int, look: float | None, resumes: bool) -> tuple[Round, ...]:
    """A race among fewer configurations than the budget could try. What that saves goes to more seeds."""
    screening = math.ceil(SCREENING * units)
    if look is None or size <= screening:
        return (Round(size, 1), *_promotions(size, units - size, seeds))
    _, *later = _race(units, seeds, None)
    left, rest = units - sum(costs([Round(0, 1), *later])), price(Round(0, 1, look), Round(0, 1), resumes)
    promoted = size if size <= left else whole((left - size * look) / rest)
    return (*_looks(size, promoted, look), *later)


def _looks(size: int, promoted: int, look: float) -> list[Round]:
    return [Round(size, 1, look), Round(promoted, 1)] if promoted < size else [Round(size, 1)]


def _promotions(size: int, units: int, seeds: int) -> list[Round]:
    """The rounds after the first seed: as many seeds as leave a choice at the end, and equal spending on each round."""
    for top in range(min(seeds, units + 1), 1, -1):
        rounds, left, ladder = [Round(size, 1)], units, _ladder(top)
        for index, (before, after) in enumerate(pairwise(ladder), start=1):
            promoted = min(rounds[-1].size, left // (len(ladder) - index) // (after - before))
            rounds.append(Round(promoted, after))
            left -= promoted * (after - before)
        if rounds[-1].size >= min(size, FEWEST_FINALISTS):
            return _merged(rounds[1:])
    return []


def _halving(size: int, seeds: int, look: float | None) -> tuple[Round, ...]:
    """A grid has no budget: each round keeps half of it."""

    def half(count: int) -> int:
        return min(count, max(FEWEST_FINALISTS, math.ceil(count / 2)))

    first = [Round(size, 1)] if look is None else _looks(size, half(size), look)
    later = [first[-1]]
    for count in _ladder(seeds)[1:]:
        later.append(Round(half(later[-1].size), count))
    return (*first, *_merged(later[1:]))


def _ladder(top: int) -> list[int]:
    """Numbers of seeds from 1 to `top`, each about twice the last."""
    steps = max(1, round(math.log2(top)))
    return sorted({round(top ** (step / steps)) for step in range(steps + 1)})


def _merged(rounds: Sequence[Round]) -> list[Round]:
    """A round that would eliminate no one is no reason to wait: it joins the next."""
    return [this for this, then in pairwise([*rounds, Round(-1, 0)]) if then.size < this.size]
