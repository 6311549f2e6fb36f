"""Means, their intervals, and tests of the differences between them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

from sweep.analysis.magnitudes import LARGEST, safe_unit, standard_deviation

ALPHA = 0.05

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
    """The difference between two means, with Welch's interval and its two-sided p-value."""

    difference: float
    ci: Interval
    p: float


def t_interval(centre: float, error: float, df: float, alpha: float = ALPHA) -> Interval:
    half = error * float(special.stdtrit(df, 1 - alpha / 2))
    return centre - half, centre + half


def estimate(scores: Sequence[float]) -> Estimate:
    # `statistics` is exact: the order of seeds can't matter, and equal scores have no spread at all.
    n, mean = len(scores), float(statistics.mean(scores))
    if n == 1:
        return Estimate(n, mean)
    return Estimate(n, mean, min(standard_deviation(scores, over=math.sqrt(n)), LARGEST), n - 1)


def average(parts: Sequence[Estimate]) -> Estimate:
    """Averages independent estimates with equal weights. The result's `n` is the fewest seeds that any has."""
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


def welch(first: Estimate, second: Estimate, alpha: float = ALPHA) -> Contrast | None:
    """Returns Welch's test, or None if either has too few seeds. The interval misses with the probability `alpha`."""
    if first.error is None or second.error is None:
        return None
    unit, (first, second) = _in_safe_unit(first, second)
    difference = first.mean - second.mean
    error, df = _satterthwaite([first, second])
    if error > 0:
        p = 2 * float(special.stdtr(df, -abs(difference) / error))
    else:  # both constant: the exact permutation test
        p = 2 / math.comb(first.n + second.n, first.n) if difference else 1.0
    low, high = t_interval(difference, error, df, alpha)
    return Contrast(difference * unit, (low * unit, high * unit), p)


def holm(p_values: Sequence[float], to_come: int = 0) -> list[float]:
    """Returns Holm's adjusted p-values, in the order given. `to_come` counts further tests that have no result yet."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) + to_come - rank) * p_values[index])
        adjusted[index] = min(1.0, largest)
    return adjusted


def probability_above(first: Sequence[float], second: Sequence[float]) -> float:
    """Returns the probability that a seed of the first scores above a seed of the second. Ties count half."""
    return sum((a > b) + (a == b) / 2 for a in first for b in second) / (len(first) * len(second))
