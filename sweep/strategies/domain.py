"""The configurations that a space holds, and their places in the unit cube where the samplers work."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from sweep.model import Params
from sweep.search_spaces.scalars import is_number
from sweep.search_spaces.spaces import Dimension, canonical

MOST_LISTED = 2000  # a space with more configurations than this is never listed
BLIND_DRAWS = 500  # an unlisted space counts as exhausted when this many draws in a row find nothing new
MOST_SIFTED = 20_000  # `require` is checked on a whole space up to this size, and else on this many random draws
MOST_DRAWS = 20 * MOST_SIFTED  # so that the smallest share that a sweep file may leave still gets some 20 draws


@dataclass(frozen=True)
class Domain:
    space: Mapping[str, Dimension]
    fixed: Params
    require: Callable[[Params], bool] | None = None  # whether a configuration meets the group's `require`

    def allows(self, values: Params) -> bool:
        return self.require is None or self.require(values)

    def decode(self, point: Sequence[float]) -> Params:
        """The configuration at a point, without the names whose conditions fail. It may fail `require`."""
        values: dict[str, Any] = {}
        for (name, dimension), position in zip(self.space.items(), point, strict=True):
            if self._applies(dimension, values):
                values[name] = _value_at(dimension, position)
        return values

    def encode(self, values: Params) -> list[float | None]:
        """A configuration's point. A name that doesn't apply, or whose value lies outside, has no position."""
        return [_position(d, values[name]) if name in values else None for name, d in self.space.items()]

    def complete(self, values: Params) -> Params:
        """Returns a value for each searched name that applies, taking the group's own where `values` has none."""
        given = {**self.fixed, **values}
        found: dict[str, Any] = {}
        for name, dimension in self.space.items():
            if name in given and self._applies(dimension, found):
                found[name] = given[name]
        return found

    def as_searched(self, values: Params) -> Params:
        """As `complete`, for values that a trainer has converted. An agent turns the choice 0 into 0.0, for example."""
        return self.complete(
            {name: _as_chosen(self.space[name], values[name]) for name in self.space if name in values}
        )

    def levels(self, name: str, most: int) -> dict[float, Any]:
        """Returns some values of a name, by position: all its choices, or up to `most` values spread over its range."""
        dimension = self.space[name]
        count = len(dimension.choices or ()) or most
        inner = [_value_at(dimension, (index + 0.5) / count) for index in range(count)]
        values = inner if dimension.choices else [dimension.low, *inner[1:-1], dimension.high]
        return {_position(dimension, value) or 0.0: value for value in values}

    def lacking(self, values: Params) -> list[str]:
        """The searched names that apply to a configuration, and for which neither it nor the group has a value."""
        found = self.complete(values)
        return [name for name, each in self.space.items() if name not in found and self._applies(each, found)]

    def holds(self, values: Params) -> bool:
        """Whether a configuration, perhaps from an earlier space, lies in this one. `require` is not checked."""
        found = self.complete(values)
        needed = [name for name, dimension in self.space.items() if self._applies(dimension, found)]
        return all(name in found and _position(self.space[name], found[name]) is not None for name in needed) and all(
            name in self.fixed and canonical(self.fixed[name]) == canonical(values[name])
            for name in values.keys() - found.keys()
        )

    @cached_property
    def listing(self) -> list[Params] | None:
        """Every configuration that meets `require`, if they are few."""
        return self.sifted[0] if self.sifted and len(self.sifted[0]) <= MOST_LISTED else None

    @cached_property
    def sifted(self) -> tuple[list[Params], int] | None:
        """The configurations that meet `require`, and the number of all. None if there are too many to go through."""
        if any(_count(dimension) is None and not dimension.when for dimension in self.space.values()):
            return None
        most = MOST_LISTED if self.require is None else MOST_SIFTED
        found = list(islice(self._extensions({}, list(self.space)), most + 1))
        return (list(filter(self.allows, found)), len(found)) if len(found) <= most else None

    def shuffled(self, rng: random.Random) -> Iterator[Params]:
        """Configurations that meet `require`, in random order: all, or enough to tell that there are no more."""
        if self.listing is not None:
            return iter(rng.sample(self.listing, len(self.listing)))
        return islice(filter(self.allows, islice(self.draws(rng), MOST_DRAWS)), BLIND_DRAWS)

    def draws(self, rng: random.Random) -> Iterator[Params]:
        """Random configurations without end, whether or not they meet `require`."""
        while True:
            yield self.decode([rng.random() for _ in self.space])

    def allowed(self, draws: Iterator[Params], patience: int) -> Iterator[Params]:
        """Yields the draws that meet `require`. It ends when `patience` draws in a row have failed it."""
        while (found := next(filter(self.allows, islice(draws, patience)), None)) is not None:
            yield found

    def _extensions(self, values: Params, names: Sequence[str]) -> Iterator[Params]:
        if not names:
            yield values
        elif not self._applies(dimension := self.space[names[0]], values):
            yield from self._extensions(values, names[1:])
        else:
            count = _count(dimension) or MOST_SIFTED + 1
            for index in range(count):
                value = _nth(dimension, index) if _count(dimension) else _value_at(dimension, index / count)
                yield from self._extensions({**values, names[0]: value}, names[1:])

    def _applies(self, dimension: Dimension, values: Params) -> bool:
        for name, allowed in dimension.when.items():
            source = values if name in self.space else self.fixed
            if name not in source or canonical(source[name]) not in map(canonical, allowed):
                return False
        return True


def _as_chosen(dimension: Dimension, value: Any) -> Any:
    """The choice that equals `value`, if it is not itself one of the choices."""
    choices = dimension.choices or ()
    if canonical(value) in map(canonical, choices):
        return value
    alike = (each for each in choices if value in (each, [each]) or (isinstance(each, str) and each.lower() == value))
    return next(alike, value)


def _count(dimension: Dimension) -> int | None:
    """How many values there are, or None for a continuum."""
    if dimension.choices is not None:
        return len(dimension.choices)
    if dimension.powers_of:
        return len(dimension.exponents)
    if dimension.integer or dimension.step or dimension.low == dimension.high:
        return round((dimension.high - dimension.low) / (dimension.step or 1)) + 1
    return None


def _nth(dimension: Dimension, index: int) -> Any:
    if dimension.choices is not None:
        return dimension.choices[index]
    if dimension.powers_of:
        return dimension.power(dimension.exponents[index])
    # In decimal, three steps of 0.1 are the 0.3 that a grid would name, and so the same run.
    value = Decimal(str(dimension.low)) + index * Decimal(str(dimension.step or 1))
    return int(value) if dimension.integer else float(value)


def _ends(dimension: Dimension) -> tuple[float, float]:
    """Returns the ends of the range on its sampling scale. For integers, each end is widened by half a unit."""
    margin = 0.5 if dimension.integer else 0
    if dimension.near is not None:  # the margin must not reach it
        margin = min(margin, abs(dimension.near - dimension.low) / 2, abs(dimension.near - dimension.high) / 2)
    return dimension.to_scale(dimension.low - margin), dimension.to_scale(dimension.high + margin)


def _value_at(dimension: Dimension, position: float) -> Any:
    count = _count(dimension)
    if count and (dimension.powers_of or not dimension.log):
        return _nth(dimension, min(int(position * count), count - 1))
    low, high = _ends(dimension)
    value = dimension.from_scale(low + position * (high - low))
    # People read and copy these values, so keep only as many digits as the range needs.
    span = min(abs(value - (dimension.near or 0)), dimension.high - dimension.low) if dimension.log else high - low
    value = round(value) if dimension.integer else round(value, 4 - math.floor(math.log10(span or 1)))
    return min(max(value, dimension.low), dimension.high)


def _position(dimension: Dimension, value: Any) -> float | None:
    if dimension.choices is not None:
        known = [canonical(choice) for choice in dimension.choices]
        return (known.index(canonical(value)) + 0.5) / len(known) if canonical(value) in known else None
    if not is_number(value) or not dimension.low <= value <= dimension.high:
        return None
    if count := _count(dimension):
        if dimension.powers_of:
            index = round(math.log(value, dimension.powers_of)) - dimension.exponents[0]
        else:
            index = round((value - dimension.low) / (dimension.step or 1))
        if _nth(dimension, index) != value:
            return None
        if count == 1 or dimension.powers_of or not dimension.log:
            return (index + 0.5) / count
    low, high = _ends(dimension)
    return (dimension.to_scale(value) - low) / (high - low)
