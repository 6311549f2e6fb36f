"""When settling looks at the scores, how strict each look is, and what settling is likely to cost.

A configuration is ruled out when the leader beats it in a one-sided Welch test. Each look gives luck another chance, so
the tests are far stricter than 5%. benchmarks/settling.py measures the error that all looks add up to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import special

from sweep.analysis.estimates import ALPHA, Estimate
from sweep.analysis.magnitudes import safe_unit

FIRST_LOOK = 5  # seeds
SEEDS_TO_BE_CLOSE = 8  # fewer too often miss the seed that fails
LARGEST_LEVEL = 0.0065  # with it, two identical normal configurations get a winner under 5% of the time


def planned_looks() -> Iterator[int]:
    """The numbers of seeds at which settling looks, without end."""
    yield from (FIRST_LOOK, 8, 10, 12, 15, 17, 20, 25, 30, 35, 40)
    yield from (seeds * 2**doublings for doublings in count() for seeds in (50, 60, 80))


def next_look(seeds: int, limit: int) -> int:
    """The look that follows the one at `seeds`. The limit is always a look."""
    return min(limit, _planned_from(seeds + 1))


def level(seeds: int, configs: int = 2) -> float:
    """Returns the one-sided p-value below which the look at `seeds` rules out one of so many configurations.

    It doesn't depend on the limit of seeds. It falls fast enough to keep the total error bounded, however far the limit
    is raised. A look between the planned ones gets a third of the level, so that a look at every number of seeds is
    safe.
    """
    share = min(seeds / 15, 1, (25 / seeds) ** 2) / (1 if _planned_from(seeds) == seeds else 3)
    return LARGEST_LEVEL * share * 2 / max(configs - 1, 2)


def price_of_looking(seeds: int) -> float:
    """The factor by which a p-value must grow to allow for settling's looks, when it is seen at `seeds`."""
    return ALPHA / 2 / level(max(seeds, FIRST_LOOK))


def _planned_from(seeds: int) -> int:
    return next(look for look in planned_looks() if look >= seeds)


@dataclass(frozen=True)
class Projection:
    """How settling would go if every mean and standard deviation stayed as it is."""

    more_seeds: int  # over all configurations
    last_look: int
    settles: bool  # whether it would end with a winner or within the tolerance


def project(estimates: Sequence[Estimate], configs: int, limit: int, within: float | None = None) -> Projection:
    """`estimates` are the contenders', the leader's first, on two seeds or more. `configs` counts all entrants."""
    unit = safe_unit(value for each in estimates for value in (each.mean, each.error or 0.0))
    have = np.array([each.n for each in estimates])
    sds = np.array([(each.error or 0.0) / unit for each in estimates]) * np.sqrt(have)
    gaps = np.abs([each.mean / unit - estimates[0].mean / unit for each in estimates[1:]])
    spreads = np.hypot(sds[0], sds[1:])
    with np.errstate(all="ignore"):  # where neither has any spread
        df_per_seed = np.nan_to_num(1 / ((sds[0] / spreads) ** 4 + (sds[1:] / spreads) ** 4), nan=2.0)
    seeds, needed = max(FIRST_LOOK, int(have.max())), have.copy()
    undecided = np.ones(len(gaps), dtype=bool)
    while True:
        needed[0] = needed[1:][undecided] = seeds
        margins = -special.stdtrit(df_per_seed * (seeds - 1), level(seeds, configs)) * spreads / seeds**0.5
        undecided &= gaps <= margins
        close = within is not None and seeds >= SEEDS_TO_BE_CLOSE and all((margins - gaps)[undecided] <= within / unit)
        if (settles := close or not undecided.any()) or seeds >= limit:
            return Projection(int((needed - have).sum()), seeds, settles)
        seeds = next_look(seeds, limit)
