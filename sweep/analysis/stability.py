"""What the mean hides: the middle of a configuration's seeds, their spread, and how badly a run can go."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from sweep.analysis.curves import outline_in
from sweep.analysis.estimates import ALPHA, Interval, t_interval
from sweep.analysis.magnitudes import safe_unit, standard_deviation
from sweep.model import Curve, CurveMissing, Outline, RunResult

RESAMPLES = 2000


@dataclass(frozen=True)
class Spread:
    iqm: float
    sd: float | None  # None with one seed
    iqr: float
    worst: float
    worst_quarter: float


def spread(scores: Iterable[float], larger_is_better: bool) -> Spread | None:
    ordered = sorted(scores, reverse=not larger_is_better)
    if not ordered:
        return None
    n, unit = len(ordered), safe_unit(ordered)
    quartiles = statistics.quantiles([score / unit for score in ordered], method="inclusive") if n > 1 else [0.0]
    return Spread(
        iqm=iqm(ordered),
        sd=standard_deviation(ordered) if n > 1 else None,
        iqr=(quartiles[-1] - quartiles[0]) * unit,
        worst=ordered[0],
        worst_quarter=statistics.mean(ordered[: math.ceil(n / 4)]),
    )


def iqm(scores: Sequence[float]) -> float:
    """The interquartile mean: a quarter of the seeds, rounded down, is dropped from each end."""
    cut = len(scores) // 4
    return statistics.mean(sorted(scores)[cut : len(scores) - cut])


def iqm_interval(scores: Sequence[float]) -> Interval:
    """The wider of Yuen's interval and the bootstrap's, which alone is too narrow on few seeds. Needs two seeds."""
    unit = safe_unit(scores)
    scores = [score / unit for score in scores]
    low, high = max(yuen_interval(scores), bootstrap_interval(scores), key=lambda interval: interval[1] - interval[0])
    return low * unit, high * unit


def yuen_interval(scores: Sequence[float]) -> Interval:
    ordered, n, cut = sorted(scores), len(scores), len(scores) // 4
    kept = n - 2 * cut
    winsorized = [min(max(score, ordered[cut]), ordered[-cut - 1]) for score in ordered]
    error = statistics.stdev(winsorized) * math.sqrt((n - 1) / (kept * (kept - 1)))
    return t_interval(iqm(ordered), error, kept - 1)


def bootstrap_interval(scores: Sequence[float]) -> Interval:
    n, cut = len(scores), len(scores) // 4
    draws = np.sort(np.random.default_rng(0).integers(n, size=(RESAMPLES // 2, n)))[:, cut : n - cut]
    # Each resample comes with its mirror image, so that negated scores give exactly the negated interval.
    means = np.sort(scores)[np.concatenate([draws, n - 1 - draws])].mean(axis=1)
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2]).tolist()
    return low, high


def clopper_pearson(count: int, total: int) -> Interval:
    low = special.betaincinv(count, total - count + 1, ALPHA / 2) if count else 0.0
    high = special.betaincinv(count + 1, total - count, 1 - ALPHA / 2) if count < total else 1.0
    return float(low), float(high)


def metrics_of(result: RunResult) -> Mapping[str, Curve]:
    """The run's curves as far as it has got. A run that is training is ahead of any outcome from an earlier attempt."""
    if result.so_far is not None:
        return result.so_far
    return result.outcome.metrics if result.outcome else {}


def curve_of(result: RunResult, metric: str) -> Curve:
    """Empty if the run has not recorded the metric. Raises `CurveMissing` if it has, and the curve can't be read."""
    return metrics_of(result).get(metric, Curve())


def curve_to_draw(result: RunResult, metric: str) -> Curve:
    """As `curve_of`, but a figure does without a curve that can't be read."""
    try:
        return curve_of(result, metric)
    except CurveMissing:
        return Curve()


def outline(result: RunResult, metric: str) -> Outline:
    return outline_in(metrics_of(result), metric)


def ignores_seed(runs: Sequence[RunResult], metric: str) -> bool:
    """Whether several seeds of one configuration all gave the same curve and the same final number."""
    # If the trainer is certain to get the seed, equal curves only mean that nothing was learned.
    measured = [
        (outline(result, metric), result.outcome.value)
        for result in runs
        if result.state == "done" and result.outcome and not result.run.trainer.traits.gets_inputs
    ]
    return len(measured) > 1 and all(other == measured[0] for other in measured[1:])
