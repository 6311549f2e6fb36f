"""A group's hyperparameters as Optuna's parameters and distributions."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from sweep.model import Config, GroupResults, Params
from sweep.search_spaces.settings import leaves
from sweep.search_spaces.spaces import Dimension

DECADE = 9.999  # 3e-4 / 3e-5 falls a rounding error short of 10
_spell = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode


@dataclass(frozen=True)
class StudyAxis:
    distribution: BaseDistribution
    values: Mapping[str, Any]  # as Optuna holds them, by configuration; one that lacks the hyperparameter is absent

    @property
    def shape(self) -> object:
        """The part of the distribution that Optuna won't let a study change. Bounds are not part of it."""
        distribution = self.distribution
        if isinstance(distribution, FloatDistribution | IntDistribution):
            return type(distribution).__name__, distribution.log
        assert isinstance(distribution, CategoricalDistribution)
        return distribution.choices


def axes(group: GroupResults) -> dict[str, StudyAxis]:
    """A search's dimensions, or else the hyperparameters on which the configurations differ."""
    if group.space is not None:
        return _searched_axes(group.configs, group.space)
    columns: dict[str, dict[str, Any]] = {}
    for config in group.configs:
        for name, value in leaves(_settings(config)).items():
            columns.setdefault(name, {})[config.key] = value
    return {
        name: _listed(column, list(column.values()))
        for name, column in sorted(columns.items())
        if len(column) < len(group.configs) or len(set(map(repr, column.values()))) > 1
    }


def _settings(config: Config) -> Params:
    agent = {"agent": config.trainer.name} if config.trainer.traits.catalogued else {}
    return {**agent, **config.helpers, **config.params}


def _searched_axes(configs: Sequence[Config], space: Mapping[str, Dimension]) -> dict[str, StudyAxis]:
    found: dict[str, StudyAxis] = {}
    for name, dimension in space.items():
        needed = [found[other].values for other in dimension.when if other in space]  # each may have a condition too
        column = {
            config.key: value
            for config in configs
            if _active(_settings(config), dimension) and all(config.key in values for values in needed)
            for value in _at(_settings(config), name)
        }
        found[name] = _ranged(column, dimension) if dimension.choices is None else _chosen(column, dimension.choices)
    return found


def _at(params: Any, name: str) -> list[Any]:
    """The value under a flat or a dotted name, as a list of one, or of none if there is no such value."""
    if not isinstance(params, Mapping):
        return []
    if name in params:
        return [params[name]]
    head, dot, rest = name.partition(".")
    return _at(params.get(head), rest) if dot else []


def _active(params: Params, dimension: Dimension) -> bool:
    return all(any(value in allowed for value in _at(params, name)) for name, allowed in dimension.when.items())


def _ranged(column: Mapping[str, Any], dimension: Dimension) -> StudyAxis:
    """The dimension's range, widened for values from outside it: a baseline's, or those of an earlier space."""
    numbers = {key: value for key, value in column.items() if _is_number(value)}
    reach = [dimension.low, dimension.high, *numbers.values()]
    integer = dimension.integer and all(value == int(value) for value in reach)
    step = dimension.step if all(_on_a_step(value, dimension) for value in numbers.values()) else None
    log = dimension.log and not dimension.near and min(reach) > 0  # Optuna has no scale for the distance from 1
    return _numeric(numbers, reach, integer=integer, log=log, step=step)


def _on_a_step(value: float, dimension: Dimension) -> bool:
    if dimension.step is None or not dimension.low <= value <= dimension.high:
        return False
    steps = (value - dimension.low) / dimension.step
    return abs(steps - round(steps)) < 1e-9


def _chosen(column: Mapping[str, Any], choices: Sequence[Any]) -> StudyAxis:
    written = {key: _as_written(value, choices) for key, value in column.items()}
    return _listed(written, [*choices, *written.values()])


def _as_written(value: Any, choices: Iterable[Any]) -> Any:
    """Finds the choice, as the file has it, that a value came from.

    An agent may have turned 1 into 1.0, or 64 into [64].
    """
    alike = [choice for choice in choices if value in (choice, [choice])]
    return min(alike, key=lambda choice: _spell(choice) != _spell(value), default=value)


def _listed(column: Mapping[str, Any], options: Sequence[Any]) -> StudyAxis:
    distinct = list({_spell(option): option for option in options}.values())
    if all(map(_is_number, distinct)) and len(set(distinct)) == len(distinct):
        low, high = min(distinct), max(distinct)
        integer = all(isinstance(option, int) for option in distinct)
        return _numeric(column, distinct, integer=integer, log=low > 0 and high >= DECADE * low)
    plain = list(map(_scalar, distinct))
    # Optuna treats 4 as 4.0 and 1 as true, and the dashboard shows 4 and "4" alike. As JSON text they all differ.
    show = _scalar if len(set(plain)) == len(set(map(str, plain))) == len(plain) else _spell
    choices = [show(option) for option in sorted(distinct, key=_natural_order)]
    return StudyAxis(CategoricalDistribution(choices), {key: show(value) for key, value in column.items()})


def _numeric(
    column: Mapping[str, Any], reach: Sequence[float], *, integer: bool, log: bool, step: float | None = None
) -> StudyAxis:
    low, high = min(reach), max(reach)
    if integer:
        distribution = IntDistribution(int(low), int(high), log, int(step or 1))
        return StudyAxis(distribution, {key: int(value) for key, value in column.items()})
    return StudyAxis(FloatDistribution(low, high, log, step), {key: float(value) for key, value in column.items()})


def _is_number(value: Any) -> bool:
    """Whether a numeric distribution, which stores floats, gives this value back."""
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) <= 2**53)


def _scalar(value: Any) -> Any:
    return value if value is None or isinstance(value, str | bool) or _is_number(value) else _spell(value)


def _natural_order(value: Any) -> tuple[list[float], str]:
    """A sort key that puts [64] before [256]. It ignores the file's order, so reordering values changes no study."""
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if _is_number(item)], _spell(value)
