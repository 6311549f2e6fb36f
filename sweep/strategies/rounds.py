"""The shape of a race, which follows from the budget and the seeds alone."""

import math
from collections.abc import Sequence
from itertools import pairwise

from sweep.model import Round
from sweep.strategies.search_setup import SearchSetup

SCREENING = 0.6  # the share of the budget that goes to first seeds
SURVIVING_A_LOOK = 1 / 3
FEWEST_FINALISTS = 2


def plan_rounds(setup: SearchSetup, most: int | None = None) -> tuple[Round, ...]:
    """Plans the rounds for up to `most` configurations. Raises ValueError if the budget pays for none."""
    seeds = len(setup.seeds)
    if setup.space is None:
        size = len(setup.entrants) if most is None else most
        return _halving(size, seeds, setup.first_look) if setup.race else (Round(size, seeds),)
    check_budget(setup)
    units = setup.budget // setup.envs
    most = _configurations(setup) if most is None else most
    if not setup.race:
        return (Round(min(units // seeds, most), seeds),)
    look, resumes = setup.first_look, setup.resumes
    rounds = _race(units, seeds, look, resumes)
    return rounds if rounds[0].size <= most else _race_among(most, units, seeds, look, resumes)


def check_budget(setup: SearchSetup) -> None:
    """Raises ValueError if there is a budget, and it doesn't pay for one configuration."""
    if (setup.budget or setup.space is not None) and setup.budget < (least := least_budget(setup)):
        raise ValueError(f"is {setup.budget}, but one configuration takes {least} runs. Raise it to {least} or more.")


def least_budget(setup: SearchSetup) -> int:
    return setup.envs * (1 if setup.race else len(setup.seeds))


def plan_batches(size: int) -> list[int]:
    """The sizes of the batches in which TPE makes `size` proposals: few, since workers idle as each one ends."""
    count = max(1, round(size / max(10, 2 * math.sqrt(size))))
    return [(size + index) // count for index in reversed(range(count))]


def depth(round_: Round) -> float:
    """The runs that one entrant has had on each environment by the end of a round."""
    return round_.seeds * round_.fraction


def price(before: Round, after: Round, resumes: bool) -> float:
    """Returns the cost in runs of promoting one entrant. A run that can't resume repeats its early look."""
    return depth(after) - (depth(before) if resumes or before.fraction == 1 else 0)


def costs(rounds: Sequence[Round], resumes: bool = True) -> list[float]:
    """The runs that each round adds on each environment."""
    return [after.size * price(before, after, resumes) for before, after in pairwise([Round(0, 0), *rounds])]


def whole(number: float) -> int:
    """Rounds down, but treats a sum of fractions such as 2.9999999 as 3."""
    return math.floor(number + 1e-9)


def _configurations(setup: SearchSetup) -> int:
    """A bound on how many configurations the search can try."""
    domain = setup.domain
    if domain.listing is None:
        return whole(setup.budget / (setup.first_look or 1))
    outside = setup.baseline is not None and not domain.holds(domain.complete(setup.baseline))
    return len(domain.listing) + outside


def _race(units: int, seeds: int, look: float | None, resumes: bool = True) -> tuple[Round, ...]:
    size = math.ceil(SCREENING * units)
    later = _promotions(size, units - size, seeds)
    size = units - whole(sum(costs([Round(0, 1), *later])))  # spend what rounding leaves on more proposals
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
    """Plans the rounds after the first. They cost about the same, and the last has at least two finalists."""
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
    """Plans the rounds of a grid, which has no budget. Each round keeps half of the configurations."""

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
    """Merges each round that would eliminate no one into the next, so that workers need not wait for it."""
    return [this for this, then in pairwise([*rounds, Round(-1, 0)]) if then.size < this.size]
