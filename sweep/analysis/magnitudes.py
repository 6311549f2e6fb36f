"""Arithmetic on scores near the largest float, whose sums and differences would overflow."""

import statistics
import sys
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

LARGEST = sys.float_info.max


def safe_unit(values: Iterable[float]) -> float:
    """A number to divide `values` by before adding or subtracting them. It is 1 unless they are huge.

    It is a power of two, so dividing by it and multiplying back rounds nothing.
    """
    return 2.0**128 if any(abs(value) > 1e250 for value in values) else 1.0


def mean(values: Sequence[float]) -> float:
    """As `statistics.fmean`, which raises if the sum overflows."""
    unit = safe_unit(values)
    return statistics.fmean(value / unit for value in values) * unit


def standard_deviation(scores: Sequence[float], over: float = 1.0) -> float:
    """The sample's standard deviation divided by `over`, or infinity if no float is that large."""
    unit = safe_unit(scores)
    return statistics.stdev(score / unit for score in scores) / over * unit


def normalized(score: float, low: float, high: float) -> float:
    """The score on the scale where `low` is 0 and `high` is 1. It stops at the largest float."""
    unit = safe_unit([score, low, high])
    if high / unit == low / unit:  # a range this narrow vanished in the division, and needs none
        unit = 1.0
    return max(-LARGEST, min((score / unit - low / unit) / (high / unit - low / unit), LARGEST))


def interpolated_mean(steps: NDArray[np.float64], curves: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The mean at `steps` of curves that are each two rows, of steps and of values."""
    unit = safe_unit(np.fmax.reduce(np.abs(values)) for _, values in curves)
    means = np.mean([np.interp(steps, at, values / unit) for at, values in curves], axis=0)
    return np.asarray(np.clip(means, -LARGEST / unit, LARGEST / unit) * unit)
