"""A table of recorded learning curves, which stands in for training.

A table is a CSV file, plain or gzipped, in ARLBench's format: `run_id` (the configuration), `seed`, `budget` (the
step), `performance` (empty where training diverged) and an `hp_config.NAME` column for each hyperparameter (empty
where it doesn't apply).
"""

import csv
import gzip
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.model import Curve, Params
from sweep.search_spaces.spaces import Dimension
from sweep.strategies.domain import Domain

Array = NDArray[np.float64]

PREFIX = "hp_config."
MOST_CHOICES = 8  # a column with more distinct numbers is a range


@dataclass(frozen=True, eq=False)
class Table:
    """The recorded configurations are the candidates, and a candidate's recorded seeds are its whole population."""

    name: str
    candidates: Sequence[Params]
    curves: Sequence[Sequence[Curve]]  # candidate × seed

    @cached_property
    def space(self) -> dict[str, Dimension]:
        return infer_space(self.candidates)

    @cached_property
    def scores(self) -> Array:
        """Each run's last evaluation, as candidate × seed. A run that diverged gets the table's worst score."""
        finals = np.array([[curve.values[-1] for curve in row] for row in self.curves])
        return np.where(np.isfinite(finals), finals, finals[np.isfinite(finals)].min())

    @cached_property
    def regrets(self) -> Array:
        """How far each candidate's mean falls below the best, as a share of the way from the best to the median."""
        means = self.scores.mean(axis=1)
        return (means.max() - means) / ((means.max() - np.median(means)) or np.ptp(means) or 1)

    @cached_property
    def _points(self) -> Array:
        return np.array([place(self.space, values) for values in self.candidates])

    def nearest(self, values: Params) -> int:
        """The candidate that stands in for a proposal."""
        return int(np.square(self._points - place(self.space, values)).sum(axis=1).argmin())


def place(space: Mapping[str, Dimension], values: Params) -> Array:
    """Each hyperparameter on its own scale from 0 to 1, and in the middle where it doesn't apply."""
    point = np.array(Domain(space, {}).encode(values), dtype=float)
    for index, dimension in enumerate(space.values()):
        if (count := len(dimension.choices or ())) > 1:
            point[index] = (point[index] * count - 0.5) / (count - 1)
    return np.nan_to_num(point, nan=0.5)


@cache
def read_table(path: Path) -> Table:
    """A run that the file lacks counts as diverged. Raises `KeyError` for a missing column, or else `ValueError`."""
    configs: dict[str, Params] = {}
    points: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if row["run_id"] not in configs:
                cells = {name: text for name, text in row.items() if name.startswith(PREFIX) and text}
                configs[row["run_id"]] = {name.removeprefix(PREFIX): _cell(text) for name, text in cells.items()}
            points[row["run_id"], row["seed"]][float(row["budget"])] = float(row["performance"] or "nan")
    seeds = sorted({seed for _, seed in points})
    curves = [[_curve(points.get((config, seed), {1: math.nan})) for seed in seeds] for config in configs]
    if len(seeds) < 3 or not any(math.isfinite(curve.values[-1]) for row in curves for curve in row):
        raise ValueError("it needs three seeds or more, and some finite performance")
    return Table(path.name.removesuffix(".gz").removesuffix(".csv"), list(configs.values()), curves)


def _curve(points: Mapping[float, float]) -> Curve:
    steps, values = zip(*sorted(points.items()), strict=True)
    return Curve(steps, values)


def _cell(text: str) -> Any:
    try:
        number = float(text)
    except ValueError:
        return {"True": True, "False": False}.get(text, text)
    return int(number) if number.is_integer() else number


def infer_space(configs: Sequence[Params]) -> dict[str, Dimension]:
    """The space that the recorded configurations were drawn from. Names that all of them have come first."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for values in configs:
        for name, value in values.items():
            columns[name].append(value)
    space: dict[str, Dimension] = {}
    for name in sorted(columns, key=lambda name: -len(columns[name])):
        when = _condition(name, space, configs) if len(columns[name]) < len(configs) else {}
        space[name] = replace(_dimension(columns[name]), when=when)
    return space


def _dimension(values: Sequence[Any]) -> Dimension:
    if any(isinstance(value, str) for value in values):
        return Dimension(choices=tuple(sorted(set(values), key=str)))
    if len(set(values)) <= MOST_CHOICES:
        return Dimension(choices=tuple(sorted(set(values))))
    low, middle, high = min(values), median(values), max(values)
    # The scale is the one on which the median lies nearer to the middle.
    linear = abs((middle - low) / (high - low) - 0.5)
    log = low > 0 and abs(math.log(middle / low) / math.log(high / low) - 0.5) < linear
    return Dimension(low=low, high=high, log=log, integer=all(isinstance(value, int) for value in values))


def _condition(name: str, space: Mapping[str, Dimension], configs: Sequence[Params]) -> dict[str, tuple[Any, ...]]:
    """The choices of another name under which, and only under which, this one is recorded."""
    for other, dimension in space.items():
        allowed = {values[other] for values in configs if name in values and other in values}
        if dimension.choices and all((values.get(other) in allowed) == (name in values) for values in configs):
            return {other: tuple(allowed)}
    return {}
