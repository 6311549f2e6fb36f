"""Scores as text, with as many digits as the seeds can support."""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sweep.analysis.estimates import Estimate, Interval
from sweep.analysis.groups import Analysis
from sweep.search_spaces.problems import count as count

ABSENT = "–"
MOST_DIGITS = 8


@dataclass(frozen=True)
class Precision:
    """One number of decimals for a whole table, so that its columns line up."""

    decimals: int

    def number(self, value: float | None, sign: str = "") -> str:
        if value is None or not math.isfinite(value):
            return ABSENT
        if abs(value) >= 1e10 or self.decimals > 7:
            return f"{value:{sign}z.2e}"
        return f"{value:{sign}z.{self._decimals_of(value)}f}"

    def _decimals_of(self, value: float) -> int:
        """A value that is far larger than the others gets six digits in all, and not their many decimals."""
        before_point = _exponent(value) + 1 if value else 0
        if before_point + self.decimals <= MOST_DIGITS or self.decimals > 7:
            return self.decimals
        return max(0, 6 - before_point)

    def at_most(self, bound: float) -> str:
        """Rounded up, so that the text is still a bound."""
        return self.number(bound if float(self.number(bound)) >= bound else bound + 10 ** -self._decimals_of(bound) / 2)

    def interval(self, ci: Interval | None, sign: str = "") -> str:
        """An end beyond the largest float is written as inf."""
        return " to ".join(f"{end:{sign}}" if math.isinf(end) else self.number(end, sign) for end in ci or ()) or ABSENT

    def estimate(self, estimate: Estimate) -> str:
        interval = f", 95% interval {self.interval(estimate.interval)}" if estimate.interval else ""
        return f"{self.number(estimate.mean)}{interval}, {count(estimate.n, 'seed')}"


def precision(analysis: Analysis) -> Precision:
    samples = [standing.sample for standing in analysis.ranked[:10]]
    means = [mean for s in samples if (mean := s.mean if s.estimate else s.early) is not None]
    return precision_of(means, samples[0].estimate.error if samples and samples[0].estimate else None)


def precision_of(means: Sequence[float], error: float | None) -> Precision:
    """Shows three digits of the means, and two of the leader's margin or standard `error`, but six at most."""
    if not any(means):
        return Precision(2)
    typical = _exponent(statistics.median_low(abs(mean) for mean in means if mean))
    margin = max(2 * (error or 0.0), abs(means[0] - means[1]) if len(means) > 1 else 0.0)
    size = _exponent(means[0]) if means[0] else typical
    fine = min(1 - _exponent(margin), 5 - size) if margin else 0
    return Precision(max(0, 2 - typical, 1 - size, fine))


def _exponent(value: float) -> int:
    return math.floor(math.log10(min(abs(value), 1e308)))


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def timestamp() -> str:
    """The local time now, with its zone."""
    return time.strftime("%Y-%m-%d %H:%M:%S %Z")


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
