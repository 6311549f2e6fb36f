"""The space of a search: a dimension for each name, some of which exist only under a condition."""
# ruff: noqa: RUF009, RUF012 (`key` returns a dataclass field, and `Section` declares CURES as a ClassVar)

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import Field

from sweep.search_spaces.checking import Section, check, either, key
from sweep.search_spaces.key_types import WHOLE, ListOf, Number, Params, Positive, Switch, Value, names
from sweep.search_spaces.nodes import Node, from_python, must_be, refuse
from sweep.search_spaces.problems import Problem, Refused, listed, problem_at, shown
from sweep.search_spaces.scalars import is_number


@dataclass(frozen=True)
class Dimension(Section):
    """Either `choices`, or the numbers from `low` to `high` inclusive.

    In a dimension that `read_space` returns, `high` is a whole number of steps from `low`, `log` and `step` are never
    both set, and `when` gives each name a tuple of the values that it may have. `near` and `powers_of` come with `log`,
    and with `powers_of` both bounds are powers.
    """

    TITLE = "a dimension"
    CURES = {"min": "Write low.", "max": "Write high.", "values": "Write choices."}

    choices: ListOf[Value] | None = key(
        "The values to choose from, of any type. Their order means nothing. A plain list means the same."
    )
    # `low` and `high` are 0 if there are `choices`. The factory `int` keeps that default out of the schema.
    low: Number = key("The smallest value of a range. Values are integers if both bounds are, and `step` too.", int)
    high: Number = key("The largest value of a range.", int)
    log: Switch = key("Spreads the values evenly in the logarithm. `low` must be above 0.", False)
    step: Positive | None = key("Takes only `low`, `low + step` and so on. It can't be used with `log`.")
    integer: bool = False
    when: Params = key(
        "Name → a value or a list of values. The dimension is searched only while each of these names has such a "
        "value. The names are in the space or in `params`.",
        dict,
    )
    near: Number | None = key(
        "With `log`: spreads the values evenly in the logarithm of their distance from this number, which lies "
        "outside the range. 1 suits `gamma`."
    )
    powers_of: Annotated[int, Field(ge=2), WHOLE] | None = key(
        "Takes only the powers of this whole number, such as 2, that lie in the range."
    )

    def to_scale(self, value: float) -> float:
        """Returns a value's place on the scale where the range is even. It rises with the value.

        Raises ValueError for a value that the scale lacks, such as 0 on a log scale, or 1 with `near: 1`.
        """
        if not self.log:
            return value
        return self._side * math.log(self._side * (value - (self.near or 0)))

    def from_scale(self, place: float) -> float:
        """The inverse of `to_scale`."""
        return (self.near or 0) + self._side * math.exp(self._side * place) if self.log else place

    @property
    def exponents(self) -> range:
        """The exponents of the values of a dimension with `powers_of`."""
        first, last = (round(math.log(bound, self.powers_of or 2)) for bound in (self.low, self.high))
        return range(first, last + 1)

    def power(self, exponent: int) -> float:
        value = Fraction(self.powers_of or 2) ** exponent
        return int(value) if self.integer else float(value)

    @property
    def _side(self) -> int:
        return -1 if self.near is not None and self.near > self.high else 1


Space = Annotated[
    Mapping[str, Annotated[Any, either(dict, Dimension, ListOf[Value])]],
    names("default, or a mapping of names to lists or ranges"),
]


def parse_space(space: Mapping[str, Any]) -> dict[str, Dimension]:
    """The dimensions of a space in the sweep file's syntax, each after those that its condition names."""
    problems: list[Problem] = []
    dimensions = read_space(check(from_python(space, problems), Space, problems), problems)
    if problems:
        raise Refused(problems)
    return dimensions


def read_space(space: Node, problems: list[Problem]) -> dict[str, Dimension]:
    """As `parse_space`, for a node that has been checked as a `Space`. Dimensions that are wrong are left out."""
    found = {name: _dimension(node, problems) for name, node in space.fields.items()}
    plain = {name: dimension for name, dimension in found.items() if dimension}
    dimensions = {
        name: replace(dimension, when=_condition(space.at(name, "when"), plain, problems))
        for name, dimension in plain.items()
    }
    return {name: dimensions[name] for name in _in_order_of_need(space, dimensions, problems)}


def canonical(value: object) -> str:
    """Text that is equal for equal values, and differs for 1, 1.0, "1" and true."""
    return json.dumps(value, sort_keys=True)


def is_on_range(dimension: Dimension, value: Any, exact: bool) -> bool:
    """Whether a range includes `value`. With `exact`, 4.0 is not in a range of integers, nor 4 in one of floats."""
    if not is_number(value) or not dimension.low <= value <= dimension.high:
        return False
    if exact and isinstance(value, int) != dimension.integer:
        return False
    if dimension.powers_of:
        return value in map(dimension.power, dimension.exponents)
    step = dimension.step or int(dimension.integer)
    return not step or (Fraction(str(value)) - Fraction(str(dimension.low))) % Fraction(str(step)) == 0


def _dimension(node: Node, problems: list[Problem]) -> Dimension | None:
    if node.refused or any(part.refused for part in node.fields.values()):
        return None
    bounds = [name for name in ("low", "high", "log", "step", "near", "powers_of") if node.has(name)]
    choices = node.items or node.at("choices").items
    if choices and not bounds:
        return Dimension(choices=tuple({canonical(value): value for value in map(Node.plain, choices)}.values()))
    if choices:
        refuse(node, f"has both choices and {listed(bounds, 'and')}. Keep one or the other.", problems)
    elif not (node.has("low") and node.has("high")):
        refuse(node, "needs either choices, or both low and high.", problems)
    elif len(spacings := [name for name in ("step", "near", "powers_of") if node.has(name)]) > 1:
        refuse(node, f"has {listed(spacings, 'and')}. Keep one.", problems)
    elif spacings in (["near"], ["powers_of"]) and node.at("log").value is False:
        refuse(node, f"has log: false, but {spacings[0]} is a log scale. Remove one of them.", problems)
    else:
        return _range(node, problems)
    return None


def _range(node: Node, problems: list[Problem]) -> Dimension | None:
    low, high, log, step, near = (node.at(name).value for name in ("low", "high", "log", "step", "near"))
    log = log or node.has("near") or node.has("powers_of")
    integer = isinstance(low, int) and isinstance(high, int) and (step is None or step == int(step))
    before = len(problems)
    if low > high:
        refuse(node, f"has low {shown(low)} above high {shown(high)}. Swap them.", problems)
    elif step and 0 < _decimal(high) - _decimal(low) < _decimal(step):
        must_be(node.at("step"), "at most the distance from low to high", problems)
    if near is not None and low <= near <= high:
        cure = " The values approach it and never reach it, as in {low: 0.9, high: 0.9999, log: true, near: 1}."
        must_be(node.at("near"), "below low or above high", problems, cure)
    elif log and low <= 0 and near is None:
        must_be(node.at("low"), "above 0 on a log scale", problems)
    if log and step and not (integer and step == 1):
        refuse(node, "has both log and step. Keep one, or list the values.", problems)
    if len(problems) > before:
        return None
    number = int if integer else float
    if node.has("powers_of"):
        return _powers(node, integer, problems)
    if log or not step:
        return Dimension(low=number(low), high=number(high), log=bool(log), integer=integer, near=near)
    last = _decimal(low) + int((_decimal(high) - _decimal(low)) / _decimal(step)) * _decimal(step)
    return Dimension(low=number(low), high=number(last), step=number(step), integer=integer)


def _powers(node: Node, integer: bool, problems: list[Problem]) -> Dimension | None:
    low, high, base = (node.at(name).value for name in ("low", "high", "powers_of"))
    around = Dimension(low=low, high=high, log=True, integer=integer, powers_of=base)
    powers = (Fraction(base) ** exponent for exponent in around.exponents)
    inside = [int(power) if integer else float(power) for power in powers if power < 10**301]
    if inside := [value for value in inside if low <= value <= high]:
        return replace(around, low=inside[0], high=inside[-1])
    refuse(node, f"has no power of {base} from {shown(low)} to {shown(high)}. Widen the range.", problems)
    return None


def _decimal(number: float) -> Decimal:
    """The number as it was typed, so that 0.3 is exactly three steps of 0.1."""
    return Decimal(str(number))


def _condition(when: Node, dimensions: Mapping[str, Dimension], problems: list[Problem]) -> dict[str, tuple[Any, ...]]:
    condition = {}
    for name, node in when.fields.items():
        choices = dimensions[name].choices if name in dimensions else None
        if choices is None:
            # A list means any of its items, unless the hyperparameter's own values are lists.
            condition[name] = (*map(Node.plain, node.items), node.plain())
        elif not node.refused:
            condition[name] = _among(node, name, choices, problems)
    return condition


def _among(node: Node, name: str, choices: tuple[Any, ...], problems: list[Problem]) -> tuple[Any, ...]:
    known = {canonical(choice) for choice in choices}
    values = node.items if node.items and canonical(node.plain()) not in known else [node]
    for value in values:
        if canonical(value.plain()) not in known:
            must_be(value, f"one of the choices of {name}: {shown(choices)}", problems)
    return tuple(value.plain() for value in values)


def _in_order_of_need(space: Node, dimensions: Mapping[str, Dimension], problems: list[Problem]) -> list[str]:
    sorter = TopologicalSorter({name: dimension.when for name, dimension in dimensions.items()})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        predicate = f"depends on itself ({' → '.join(cycle)}). Remove one of these conditions."
        problems.append(problem_at(space.at(cycle[0], "when").place, predicate))
    position = {name: index for index, name in enumerate(dimensions)}
    order = []
    while ready := sorter.get_ready():
        order += sorted((name for name in ready if name in position), key=position.__getitem__)
        sorter.done(*ready)
    return order
