"""From seeds' scores to the standardised numbers that the model learns from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sweep.analysis.gaussian_process import Floats, Ints
from sweep.strategies.base import SeedScore

CURVE_WEIGHT = 0.5  # the most that the curve's second half counts for, beside the score
REPEATS_TO_JUDGE = 6  # the noise is estimated only if at least this many runs repeat a configuration


def merits(scores: Sequence[SeedScore], configs: Ints, by_rank: float) -> Floats:
    """A number for each score, with mean 0 and standard deviation 1, or all 0 if the scores are all the same.

    A run without a score counts as the worst. `configs` numbers each score's configuration. With `by_rank` at 1 only
    the order counts, which brings out the faint differences among runs that have barely learned.
    """
    values, areas = np.array([(score.value, score.area) for score in scores], dtype=float).reshape(-1, 2).T
    scored = np.isfinite(values)
    if not scored.any():
        return np.zeros(len(values))
    areas[~np.isfinite(areas)] = values[~np.isfinite(areas)]
    values, areas = standardised(_tempered(values, scored)), standardised(_tempered(areas, scored))
    blend = standardised(values + _curve_weight(values, areas, configs) * (areas - values))
    if not by_rank:
        return blend
    # The curve breaks ties, as among runs that never reach a threshold.
    _, places, ties = np.unique(np.c_[scored, blend, areas], axis=0, return_inverse=True, return_counts=True)
    normal_scores = ndtri((np.cumsum(ties) - ties / 2)[places] / len(values))
    return standardised((1 - by_rank) * blend + by_rank * standardised(normal_scores))


def standardised(values: Floats) -> Floats:
    if not np.ptp(values / 2):
        return np.zeros(len(values))
    values = values / np.abs(values).max()
    return np.asarray((values - values.mean()) / values.std())


def _tempered(values: Floats, scored: NDArray[np.bool]) -> Floats:
    """Moves the scores far below the rest closer, so that one exploding run can't hide the differences at the top."""
    values = np.where(scored, values, values[scored].min()) / (np.abs(values[scored]).max() or 1)
    median, top = np.quantile(values, [0.5, 1.0])
    scale = (top - median) or (top - np.quantile(values, 0.1))
    if not scale:
        return values
    knee = median - scale
    return np.where(values < knee, knee - scale * (np.log(scale + np.abs(knee - values)) - np.log(scale)), values)


def _curve_weight(values: Floats, areas: Floats, configs: Ints) -> float:
    """How much to trust the curve. It cancels some of a score's noise, but it also favours early learners.

    The weight is the one that best predicts a configuration's mean score from its seeds. So it is 0 for scores that
    have no noise.
    """
    if values @ areas < len(values) / 2:  # the curve measures something else
        return 0.0
    counts = np.bincount(configs)
    repeated = counts > 1
    if (repeats := (counts[repeated] - 1).sum()) < REPEATS_TO_JUDGE:
        return CURVE_WEIGHT
    gaps = values - areas
    mean_gaps = np.bincount(configs, gaps) / np.maximum(counts, 1)
    cancelled = values @ (gaps - mean_gaps[configs]) / repeats * np.mean(1 / counts[repeated])
    added = np.var(mean_gaps[repeated], ddof=1) if repeated.sum() > 1 else 0
    return float(np.clip(cancelled / (added + 1e-9), 0, CURVE_WEIGHT))
