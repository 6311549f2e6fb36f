"""The configurations that a space holds, and their places in the unit cube where the samplers work."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from sweep.model import Params
from sweep.search_spaces.spaces import Dimension, canonical

MOST_LISTED = 2000  # a space with more configurations than this is never listed
BLIND_DRAWS = 500  # and has run out when this many draws in a row find nothing new


@dataclass(frozen=True)
class Domain:
    space: Mapping[str, Dimension]
    fixed: Params

    def decode(self, point: Sequence[float]) -> Params:
        """The configuration at a point, without the names whose conditions fail."""
        values: dict[str, Any] = {}
        for (name, dimension), position in zip(self.space.items(), point, strict=True):
            if self._applies(dimension, values):
                values[name] = _value_at(dimension, position)
        return values

    def encode(self, values: Params) -> list[float | None]:
        """A configuration's point. A name that doesn't apply, or whose value lies outside, has no position."""
        return [_position(d, values[name]) if name in values else None for name, d in self.space.items()]

    def complete(self, values: Params) -> Params:
        """The searched names that apply to a configuration, at the group's own value where it has none."""
        given = {**self.fixed, **values}
        found: dict[str, Any] = {}
        for name, dimension in self.space.items():
            if name in given and self._applies(dimension, found):
                found[name] = given[name]
        return found

    def holds(self, values: Params) -> bool:
        """Whether a configuration, perhaps proposed for an earlier space, is in this one."""
        found = self.complete(values)
        needed = [name for name, dimension in self.space.items() if self._applies(dimension, found)]
        return all(name in found and _position(self.space[name], found[name]) is not None for name in needed) and all(
            name in self.fixed and canonical(self.fixed[name]) == canonical(values[name])
            for name in values.keys() - found.keys()
        )

    @cached_property
    def listing(self) -> list[Params] | None:
        """Every configuration, if they are few."""
        if any(_count(dimension) is None and not dimension.when for dimension in self.space.values()):
            return None
        found = list(islice(self._extensions({}, list(self.space)), MOST_LISTED + 1))
        return found if len(found) <= MOST_LISTED else None

    def shuffled(self, rng: random.Random) -> Iterator[Params]:
        """Configurations in random order: all of them, or enough to tell that there are no more."""
        if self.listing is not None:
            return iter(rng.sample(self.listing, len(self.listing)))
        return (self.decode([rng.random() for _ in self.space]) for _ in range(BLIND_DRAWS))

    def _extensions(self, values: Params, names: Sequence[str]) -> Iterator[Params]:
        if not names:
            yield values
        elif not self._applies(dimension := self.space[names[0]], values):
            yield from self._extensions(values, names[1:])
        else:
            count = _count(dimension) or MOST_LISTED + 1
            for index in range(count):
                value = _nth(dimension, index) if _count(dimension) else _value_at(dimension, index / count)
                yield from self._extensions({**values, names[0]: value}, names[1:])

    def _applies(self, dimension: Dimension, values: Params) -> bool:
        for name, allowed in dimension.when.items():
            source = values if name in self.space else self.fixed
            if name not in source or canonical(source[name]) not in map(canonical, allowed):
                return False
        return True


def _count(dimension: Dimension) -> int | None:
    """How many values there are, or None for a continuum."""
    if dimension.choices is not None:
        return len(dimension.choices)
    if dimension.integer or dimension.step or dimension.low == dimension.high:
        return round((dimension.high - dimension.low) / (dimension.step or 1)) + 1
    return None


def _nth(dimension: Dimension, index: int) -> Any:
    if dimension.choices is not None:
        return dimension.choices[index]
    # In decimal, three steps of 0.1 are the 0.3 that a grid would name, and so the same run.
    value = Decimal(str(dimension.low)) + index * Decimal(str(dimension.step or 1))
    return int(value) if dimension.integer else float(value)


def _ends(dimension: Dimension) -> tuple[float, float]:
    """The range on the scale where it is sampled evenly. A whole number owns half a unit on each side."""
    margin = 0.5 if dimension.integer else 0
    low, high = dimension.low - margin, dimension.high + margin
    return (math.log(low), math.log(high)) if dimension.log else (low, high)


def _value_at(dimension: Dimension, position: float) -> Any:
    count = _count(dimension)
    if count and not dimension.log:
        return _nth(dimension, min(int(position * count), count - 1))
    low, high = _ends(dimension)
    value = low + position * (high - low)
    value = math.exp(value) if dimension.log else value
    # A value that people will read and copy keeps only the digits that resolve the range.
    span = min(value, dimension.high - dimension.low) if dimension.log else high - low
    value = round(value) if dimension.integer else round(value, 4 - math.floor(math.log10(span or 1)))
    return min(max(value, dimension.low), dimension.high)


def _position(dimension: Dimension, value: Any) -> float | None:
    if dimension.choices is not None:
        known = [canonical(choice) for choice in dimension.choices]
        return (known.index(canonical(value)) + 0.5) / len(known) if canonical(value) in known else None
    if isinstance(value, bool) or not isinstance(value, int | float) or not dimension.low <= value <= dimension.high:
        return None
    if count := _count(dimension):
        index = round((value - dimension.low) / (dimension.step or 1))
        if _nth(dimension, index) != value:
            return None
        if count == 1 or not dimension.log:
            return (index + 0.5) / count
    low, high = _ends(dimension)
    return ((math.log(value) if dimension.log else value) - low) / (high - low)
