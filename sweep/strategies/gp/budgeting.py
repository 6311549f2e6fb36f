"""How a search divides its budget, which follows from the budget and the settings alone."""

import math

from sweep.strategies.search_setup import SearchSetup

LOOK_FACTOR = 3  # each early look comes at this many times the steps of the last, and keeps one run in this many
FINALIST_SEEDS = 3


def default_parallel(budget: int) -> int:
    """A sixth of the budget may be in flight: 16 runs of 100. More would leave the model too little to go by."""
    return max(4, budget // 6)


def units(setup: SearchSetup) -> float:
    """The budget in requests, each of which is a run on every environment."""
    return setup.budget / setup.envs


def window(setup: SearchSetup) -> int:
    """The most requests in flight."""
    return max(1, setup.parallel // setup.envs)


def fractions(setup: SearchSetup) -> tuple[float, ...]:
    """The shares of the steps at which runs are judged: 0.1, 0.3 and 1 for `first_look: 0.1`."""
    looks = [setup.first_look] if setup.first_look else []
    while looks and looks[-1] * LOOK_FACTOR <= 0.5:
        looks.append(round(looks[-1] * LOOK_FACTOR, 12))
    return (*looks, 1.0)


def look_quotas(setup: SearchSetup) -> dict[float, int]:
    """How many configurations get each early look. Every look costs about the same."""
    *looks, _ = fractions(setup)
    return {look: int(units(setup) * (0.25 + 0.4 * looks[-1]) / len(looks) / look) for look in looks}


def opening(setup: SearchSetup) -> int:
    """How many configurations are spread evenly before the model chooses any."""
    if not setup.race:
        return math.ceil(units(setup) / len(setup.seeds) * 0.4)
    first = next(iter(look_quotas(setup).values()), 0)
    return math.ceil(2.3 * math.sqrt(max(units(setup), 2 * first)))


def finalists(setup: SearchSetup) -> int:
    return 3 if units(setup) >= 25 else 2


def reserve(setup: SearchSetup) -> float:
    """How many requests at the end are kept for finalists. A new configuration would come too late to become one."""
    return min(0.35 * units(setup), window(setup) + FINALIST_SEEDS) if setup.race and setup.seeds[1:] else 0
