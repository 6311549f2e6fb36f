"""What a search or a raced grid is given, and what it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sweep.model import Params, Round
from sweep.search_spaces.spaces import Dimension


@dataclass(frozen=True)
class Contest:
    """A search if it has a `space`, or else a race among `entrants`."""

    seeds: tuple[int, ...]  # a configuration gets the first so many of these
    race: bool = True
    first_look: float | None = None
    envs: int = 1
    entrants: tuple[Params, ...] = ()
    space: Mapping[str, Dimension] | None = None
    sampler: str = "tpe"
    seed: int = 0
    budget: int = 0  # in full runs, of which a configuration's seed takes one per environment
    earlier_budgets: tuple[int, ...] = ()  # those that this search has been run with, in order
    baseline: Params | None = None  # values of the searched names
    fixed: Params = field(default_factory=dict)  # the group's values, which hold where a proposal is silent


class Score(NamedTuple):
    """A seed's result over all environments. Larger is better, and a diverged or failed run is minus infinity."""

    value: float
    area: float  # under the learning curve; it breaks ties


class Ask(NamedTuple):
    """One seed of a configuration, on every environment, trained to a fraction of the steps."""

    config: str
    seed: int
    fraction: float


Identify = Callable[[Params], str | None]  # a configuration's key, or None if it is invalid or excluded
Scores = Callable[[str, int, float], Score | None]  # the result of an Ask, or None until there is one


@dataclass(frozen=True)
class Progress:
    proposals: tuple[Params, ...]  # those that were stored, then new ones, to be stored before they run
    entrants: Mapping[str, Params]  # by key, in order of entry
    wanted: tuple[Ask, ...]  # all so far, finished or not, each at its largest fraction
    rounds: tuple[Round, ...]  # none without a race
    eliminated: Mapping[str, int]  # key → index of its last round
    finished: bool
