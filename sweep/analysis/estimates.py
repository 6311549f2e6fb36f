"""Means, their intervals, and tests of the differences between them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from sweep.analysis.magnitudes import LARGEST, safe_unit, standard_deviation

ALPHA = 0.05
POWER = 0.8

Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A mean over `n` seeds. The standard error is None with one seed."""

    n: int
    mean: float
    error: float | None = None
    df: float = 0.0
    margins: tuple[float, float] = (0.0, 0.0)  # how far `interval` reaches at least, below and above; see intervals.py

    @property
    def ci(self) -> Interval | None:
        """Student's t interval."""
        return None if self.error is None else t_interval(self.mean, self.error, self.df)

    @property
    def interval(self) -> Interval | None:
        """The interval that reports show. It contains `ci`."""
        ci = self.ci
        return ci and (min(ci[0], self.mean - self.margins[0]), max(ci[1], self.mean + self.margins[1]))


@dataclass(frozen=True)
class Contrast:
    """One mean less another, with Welch's interval and two-sided p."""

    difference: float
    ci: Interval
    p: float


def t_interval(centre: float, error: float, df: float) -> Interval:
    half = error * float(special.stdtrit(df, 1 - ALPHA / 2))
    return centre - half, centre + half


def estimate(scores: Sequence[float]) -> Estimate:
    # `statistics` is exact: the order of seeds can't matter, and equal scores have no spread at all.
    n, mean = len(scores), float(statistics.mean(scores))
    if n == 1:
        return Estimate(n, mean)
    return Estimate(n, mean, min(standard_deviation(scores, over=math.sqrt(n)), LARGEST), n - 1)


def average(parts: Sequence[Estimate]) -> Estimate:
    """Independent estimates with equal weights. Its `n` is the fewest seeds that any has."""
    n, mean = min(part.n for part in parts), statistics.mean(part.mean for part in parts)
    if n == 1:
        return Estimate(n, mean)
    unit, parts = _in_safe_unit(*parts)
    error, df = _satterthwaite(parts)
    return Estimate(n, mean, error / len(parts) * unit, df)


def _in_safe_unit(*parts: Estimate) -> tuple[float, list[Estimate]]:
    unit = safe_unit(value for part in parts for value in (part.mean, part.error or 0.0))
    return unit, [Estimate(part.n, part.mean / unit, part.error and part.error / unit, part.df) for part in parts]


def _satterthwaite(parts: Sequence[Estimate]) -> tuple[float, float]:
    """The standard error of a sum or difference, and its degrees of freedom."""
    errors = [part.error or 0.0 for part in parts]
    total = math.hypot(*errors)
    if total == 0:
        return 0.0, sum(part.df for part in parts)
    return total, 1 / sum((error / total) ** 4 / part.df for error, part in zip(errors, parts, strict=True))


def welch(first: Estimate, second: Estimate) -> Contrast | None:
    """None when either has too few seeds to test."""
    if first.error is None or second.error is None:
        return None
    unit, (first, second) = _in_safe_unit(first, second)
    difference = first.mean - second.mean
    error, df = _satterthwaite([first, second])
    if error > 0:
        p = 2 * float(special.stdtr(df, -abs(difference) / error))
    else:  # both constant: the exact permutation test
        p = 2 / math.comb(first.n + second.n, first.n) if difference else 1.0
    low, high = t_interval(difference, error, df)
    return Contrast(difference * unit, (low * unit, high * unit), p)


def holm(p_values: Sequence[float], to_come: int = 0) -> list[float]:
    """Holm's adjusted p-values, in the order given, in a family that has `to_come` more tests with no result yet."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) + to_come - rank) * p_values[index])
        adjusted[index] = min(1.0, largest)
    return adjusted


def probability_above(first: Sequence[float], second: Sequence[float]) -> float:
    """That a seed of the first is above a seed of the second, with ties counting half."""
    return sum((a > b) + (a == b) / 2 for a in first for b in second) / (len(first) * len(second))


def effect_size(first: Estimate, second: Estimate) -> float:
    """The distance between two means, in standard deviations of one seed."""
    _, (first, second) = _in_safe_unit(first, second)
    spread = math.hypot(*((part.error or 0.0) * math.sqrt(part.n / 2) for part in (first, second)))
    distance = abs(first.mean - second.mean)
    if spread == 0:
        return math.inf if distance else 0.0
    return distance / spread


def seeds_needed(effect: float) -> int | None:
    """Seeds each at which a two-sided t-test finds `effect` four times in five. None if it is above 1,000."""
    root = float(special.ndtri(1 - ALPHA / 2) + special.ndtri(POWER))
    if effect <= root * math.sqrt(2 / 1000):
        return None
    n = max(2, math.floor(2 * (root / effect) ** 2))  # the normal approximation, which is a lower bound
    while _power(effect, n) < POWER:
        n += 1
    return n


def _power(effect: float, n: int) -> float:
    df = 2 * n - 2
    shift = min(effect * math.sqrt(n / 2), 20.0)  # the power is 1 long before; SciPy gives NaN far out
    return 1 - float(special.nctdtr(df, shift, special.stdtrit(df, 1 - ALPHA / 2)))
