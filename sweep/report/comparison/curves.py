"""Each method's mean learning curve on an environment, with a band around it."""

from typing import NamedTuple

import numpy as np
from scipy import special

from sweep.analysis.aggregates import Scores
from sweep.analysis.comparison import ValuedMethod
from sweep.analysis.estimates import ALPHA
from sweep.analysis.methods import Env
from sweep.analysis.stability import curve_to_draw
from sweep.report.plots.curves import shared_steps, thinned

POINTS = 100


class Band(NamedTuple):
    steps: Scores
    mean: Scores
    low: Scores  # with one seed, `low` and `high` are the mean
    high: Scores
    seeds: int


def band(valued: ValuedMethod, env: Env) -> Band | None:
    """Over the steps that all its finished runs cover. None if they have no curves.

    The band is Student's interval at each step, cut off at the lowest and highest values that the curves ever reach.
    """
    metric = valued.method.group.scoring.metric
    whole = (curve_to_draw(result, metric) for result in valued.method.runs.get(env, ()) if result.state == "done")
    curves = [thinned(curve, POINTS) for curve in whole if curve.steps]
    if not (curves := [points for each in curves if (points := each[:, np.isfinite(each[1])]).size]):
        return None
    steps = shared_steps(curves, POINTS)
    if not len(steps):
        return None
    unit = max(1.0, *(float(np.abs(points[1]).max()) for points in curves))  # so that squares stay finite
    values, n = np.array([np.interp(steps, at, own / unit) for at, own in curves]), len(curves)
    mean = values.mean(axis=0)
    half = special.stdtrit(n - 1, 1 - ALPHA / 2) * values.std(axis=0, ddof=1) / np.sqrt(n) if n > 1 else 0.0
    mean, low, high = (np.clip(each, values.min(), values.max()) * unit for each in (mean, mean - half, mean + half))
    return Band(steps, mean, low, high, n)
