"""The configurations that the model may choose from, and their points in the unit cube."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.model import Params
from sweep.search_spaces.scalars import is_number
from sweep.search_spaces.spaces import canonical
from sweep.strategies.domain import Domain

Points = NDArray[np.float64]  # a row for each configuration, with NaN where a name doesn't apply

POOL = 512  # how many points the model scores for one decision


class Pool(NamedTuple):
    """Points to choose from. Turning a point into a configuration is slow, so only the promising ones are."""

    points: Points
    values: Callable[[int], Params]


class Candidates(ABC):
    names: tuple[str, ...]
    choices: tuple[int, ...]  # how many unordered values each name has, or 0 if its values are ordered

    def __init__(self) -> None:
        self._points: dict[str, list[float | None]] = {}

    def points(self, entrants: Mapping[str, Params]) -> Points:
        """The points of configurations, given by key."""
        self._points |= {key: self.point(values) for key, values in entrants.items() if key not in self._points}
        return np.array([self._points[key] for key in entrants], dtype=float).reshape(len(entrants), len(self.names))

    @property
    @abstractmethod
    def listing(self) -> Sequence[Params] | None:
        """All the candidates, or None if there are too many."""

    @abstractmethod
    def point(self, values: Params) -> list[float | None]: ...

    @abstractmethod
    def holds(self, values: Params) -> bool:
        """Whether an entrant of an earlier epoch is still a candidate."""

    def spread(self, seed: int, index: int) -> Iterator[Params]:
        """Yields evenly spread configurations for proposal number `index`, for use before there are results."""
        listing = self.listing or ()
        return iter(random.Random(f"{seed} {index}").sample(listing, len(listing)))

    def pool(self, rng: np.random.Generator, best: Points) -> Pool:
        """Points from all over, and points near the `best` ones."""
        listing, points = self.listing or (), self._listed_points
        if len(listing) <= 2 * POOL:
            return Pool(points, listing.__getitem__)
        gaps = np.nan_to_num(points - best[rng.integers(len(best))])
        distances = np.where(self.choices, gaps != 0, np.abs(gaps)).sum(axis=1)
        rows = np.union1d(np.argsort(distances, kind="stable")[:POOL], rng.integers(len(listing), size=POOL))
        return Pool(points[rows], lambda index: listing[rows[index]])

    @cached_property
    def _listed_points(self) -> Points:
        listing = self.listing or ()
        return np.array([self.point(values) for values in listing], dtype=float).reshape(len(listing), len(self.names))


class GridCandidates(Candidates):
    """A grid's configurations. As in a race, the entrant `{"key": key}` stands for one."""

    def __init__(self, configs: Mapping[str, Params], unordered: Collection[str] = ()) -> None:
        """`configs` gives each key's values by dotted name. The names in `unordered` have no order, even as numbers."""
        super().__init__()
        self._configs = configs
        names = dict.fromkeys(name for values in configs.values() for name in values)
        levels = {name: levels_of([each.get(name) for each in configs.values()], name in unordered) for name in names}
        self.levels = {name: found for name, found in levels.items() if len(found.values) > 1}
        self.names = tuple(self.levels)
        self.choices = tuple(0 if found.ordered else len(found.values) for found in self.levels.values())

    @cached_property
    def listing(self) -> Sequence[Params]:
        return [{"key": key} for key in self._configs]

    def point(self, values: Params) -> list[float | None]:
        config = self._configs[values["key"]]
        return [found.positions.get(canonical(config.get(name))) for name, found in self.levels.items()]

    def holds(self, values: Params) -> bool:
        return values["key"] in self._configs


class Levels(NamedTuple):
    """The values that one name takes in a grid."""

    values: list[Any]
    positions: dict[str, float]  # by the values' canonical texts
    ordered: bool


def levels_of(values: Sequence[Any], unordered: bool = False) -> Levels:
    """Returns a name's values. Three or more numbers are spaced evenly by rank, so 1e-4, 1e-3, 1e-2 need no `log`."""
    distinct = {canonical(value): value for value in values}
    numbers = sorted(filter(is_number, distinct.values()))
    if ordered := len(numbers) > 2 and not unordered:
        return Levels(numbers, {canonical(n): rank / (len(numbers) - 1) for rank, n in enumerate(numbers)}, ordered)
    return Levels([*distinct.values()], {text: (i + 0.5) / len(distinct) for i, text in enumerate(distinct)}, ordered)


class SpaceCandidates(Candidates):
    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self._domain = domain
        self.names = tuple(domain.space)
        self.choices = tuple(len(dimension.choices or ()) for dimension in domain.space.values())

    @property
    def listing(self) -> Sequence[Params] | None:
        return self._domain.listing

    def point(self, values: Params) -> list[float | None]:
        return self._domain.encode(self._domain.complete(values))

    def holds(self, values: Params) -> bool:
        return self._domain.holds(values)

    def spread(self, seed: int, index: int) -> Iterator[Params]:
        """The point `index` of a scrambled Sobol sequence, and then others in case that one is refused."""
        from scipy.stats.qmc import Sobol  # slow to import

        sobol = Sobol(len(self.names), seed=seed)
        yield self._domain.decode((sobol.fast_forward(index) if index else sobol).random()[0].tolist())
        yield from self._domain.shuffled(random.Random(f"{seed} {index}"))

    def pool(self, rng: np.random.Generator, best: Points) -> Pool:
        if self.listing is not None:
            return super().pool(rng, best)
        points = rng.random((POOL, len(self.names)))
        # Most points are neighbours of a good configuration: some of its values move, by a step of any size.
        near = points[POOL // 4 :]
        centres = best[rng.integers(len(best), size=len(near))]
        moved = np.clip(centres + rng.normal(size=near.shape) * 0.5 * 0.04 ** rng.random((len(near), 1)), 0, 1)
        changes = rng.random(near.shape) < rng.random((len(near), 1))
        redrawn = np.isnan(centres) | (changes & np.array(self.choices, dtype=bool) & (rng.random(near.shape) < 0.3))
        near[:] = np.where(redrawn, near, np.where(changes & (np.array(self.choices) == 0), moved, centres))
        return Pool(points, lambda index: self._domain.decode(points[index].tolist()))
