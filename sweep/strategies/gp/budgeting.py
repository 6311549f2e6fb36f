"""How a search divides its budget, which follows from the budget and the settings alone."""

import math

from sweep.strategies.contest import Contest

LOOK_FACTOR = 3  # each early look is this many times as far into a run as the last, and is for a third as many runs
FINALIST_SEEDS = 3


def default_parallel(budget: int) -> int:
    """A sixth of the budget may be in flight: 16 runs of 100. More would leave the model too little to go by."""
    return max(4, budget // 6)


def units(contest: Contest) -> float:
    """The budget in requests, each of which is a run on every environment."""
    return contest.budget / contest.envs


def window(contest: Contest) -> int:
    """The most requests in flight."""
    return max(1, contest.parallel // contest.envs)


def fractions(contest: Contest) -> tuple[float, ...]:
    """The shares of the steps at which runs are judged: 0.1, 0.3 and 1 for `first_look: 0.1`."""
    looks = [contest.first_look] if contest.first_look else []
    while looks and looks[-1] * LOOK_FACTOR <= 0.5:
        looks.append(round(looks[-1] * LOOK_FACTOR, 12))
    return (*looks, 1.0)


def look_quotas(contest: Contest) -> dict[float, int]:
    """How many configurations get each early look. Every look costs about the same."""
    *looks, _ = fractions(contest)
    return {look: int(units(contest) * (0.25 + 0.4 * looks[-1]) / len(looks) / look) for look in looks}


def opening(contest: Contest) -> int:
    """How many configurations are spread evenly before the model chooses any."""
    if not contest.race:
        return math.ceil(units(contest) / len(contest.seeds) * 0.4)
    first = next(iter(look_quotas(contest).values()), 0)
    return math.ceil(2.3 * math.sqrt(max(units(contest), 2 * first)))


def finalists(contest: Contest) -> int:
    return 3 if units(contest) >= 25 else 2


def reserve(contest: Contest) -> float:
    """The last requests, in which no configuration is new, since it would have no time to become a finalist."""
    return min(0.35 * units(contest), window(contest) + FINALIST_SEEDS) if contest.race and contest.seeds[1:] else 0
