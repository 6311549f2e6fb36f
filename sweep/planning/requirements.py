"""How much of a grid or a space `require` removes, and the refusal when that is all of it."""

import random
from dataclasses import dataclass
from itertools import islice

from sweep.model import Params
from sweep.search_spaces.definition import Group
from sweep.search_spaces.problems import Problem, problem_at
from sweep.strategies.domain import MOST_SIFTED, Domain

DRAWS = 1_000  # from which the share of a large space is estimated


@dataclass(frozen=True)
class Removed:
    """`count` of `total` configurations fail `require`. If `sampled`, those are random draws from a larger space."""

    count: int
    total: int
    sampled: bool = False

    def __str__(self) -> str:
        if not self.sampled:
            return f"require removes {self.count:,} of {self.total:,} configurations"
        return f"require removes {self.count:,} of {self.total:,} random draws from the space"


def sift(domain: Domain) -> tuple[Removed, Params | None]:
    """Returns how much of a space fails `require`, and a configuration that meets it, if one was found."""
    if domain.sifted is not None:
        allowed, total = domain.sifted
    else:
        draws, allowed, total = domain.draws(random.Random(0)), [], 0
        while not allowed and total < MOST_SIFTED:
            allowed, total = list(filter(domain.allows, islice(draws, DRAWS))), total + DRAWS
    return Removed(total - len(allowed), total, sampled=domain.sifted is None), next(iter(allowed), None)


def nothing_left(group: Group, removed: Removed, first_unmet: str) -> Problem:
    """`first_unmet` is the requirement that the first configuration fails."""
    if removed.sampled:
        extent = f"is false for all of {removed.total:,} random draws from the space"
        cure = "Loosen it, narrow the ranges, or compute one name from the others with derived."
    else:
        extent, cure = f"removes every configuration of the group {group.name}", "Loosen it, or add values."
    return problem_at(group.place("require"), f"{extent}; the first fails {first_unmet}. {cure}")
