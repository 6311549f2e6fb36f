"""The settings of a search or a raced grid."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from sweep.model import Params
from sweep.search_spaces.spaces import Dimension, canonical
from sweep.strategies.base import Decision
from sweep.strategies.domain import Domain

Rank = tuple[float, float, float]  # a configuration's place in a round; larger is better


@dataclass(frozen=True)
class SearchSetup:
    """The setup of a search if it has a `space`, and otherwise of a race among a grid's `entrants`."""

    seeds: tuple[int, ...]  # a configuration with n seeds gets the first n of these
    race: bool = True
    first_look: float | None = None
    resumes: bool = True  # if not, a run that goes on after an early look starts again, and pays for every step
    envs: int = 1
    entrants: tuple[Params, ...] = ()
    space: Mapping[str, Dimension] | None = None
    sampler: str = "tpe"
    seed: int = 0
    budget: int = 0  # in full runs; one seed of a configuration costs a run for each environment
    earlier_budgets: tuple[int, ...] = ()  # those that this search has been run with, in order
    earlier_proposals: tuple[Params, ...] = ()  # of earlier epochs; they enter before any new one
    earlier_epochs: Sequence[Sequence[Decision]] = ()  # the decisions of each, oldest first
    rescored: bool = False  # whether the scores are no longer those that the last epoch saw
    parallel: int = 16  # the most runs that a model has in flight
    starts: tuple[Params, ...] = ()  # configurations to try after the baseline
    borrowed: Sequence[tuple[Params, Sequence[float]]] = ()  # an earlier sweep's configurations, and their scores
    may_propose: bool = True  # false for commands that only look
    barred: frozenset[str] = frozenset()  # configurations that were stopped by hand, and are never promoted
    baseline: Params | None = None  # values of the searched names
    fixed: Params = field(default_factory=dict)  # the group's values, for the names that a proposal leaves out
    key_of: Callable[[Params], str | None] = canonical  # a pure function; None if invalid, excluded or not allowed
    restricted: Domain | None = None  # the space with its `require`, if it has one

    @property
    def domain(self) -> Domain:
        """The space. Its `listing` and `shuffled` hold only what `require` allows, however small a share that is."""
        return self.restricted or Domain(self.space or {}, self.fixed)
