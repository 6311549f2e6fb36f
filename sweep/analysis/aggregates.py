"""Scores over several environments at once, after Agarwal and others (2021): the IQM, improvement and profiles.

Each function takes one array of seeds' scores for each environment. Every environment has the same weight, whatever its
number of seeds. The point estimates are rliable's. The intervals are not, since a bootstrap of few seeds is too narrow.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from sweep.analysis.estimates import ALPHA, Interval
from sweep.analysis.intervals import Peers
from sweep.analysis.magnitudes import safe_unit

Scores = NDArray[np.float64]
ByEnv = Sequence[Scores]

RESAMPLES = 2000
PSEUDO_SEED_OF_IQM = 0.5  # its weight, where a real seed has 1
ENDS = (ALPHA / 2, 1 - ALPHA / 2)
Z = float(special.ndtri(1 - ALPHA / 2))


@dataclass(frozen=True)
class Improvement:
    """How often a run of one method scores above a run of another on the same environment. Ties count half."""

    probability: float
    interval: Interval
    p: float  # two-sided, against a probability of one half; below 0.05 exactly if the interval leaves out one half


def pooled_iqm(scores: ByEnv) -> float:
    """The mean of the middle half of all runs. A quarter of the runs, rounded down, is dropped from each end."""
    values = np.concatenate(scores)
    return float(_trimmed_means(values, _equal_weights(scores), len(values) // 4 / len(values))[0])


def pooled_iqm_interval(scores: ByEnv, peers: Sequence[Peers]) -> Interval | None:
    """A stratified bootstrap's interval, widened for few seeds. None if an environment has only one.

    `peers` says for each environment how far a seed can fall or rise, as it does for the interval of a mean.
    """
    if min(map(len, scores)) < 2:
        return None
    unit = safe_unit(end for each in peers for end in (each.lowest, each.highest))
    scores = [np.sort(each) / unit for each in scores]  # so that the order of the seeds can't matter
    known = list(zip(scores, peers, strict=True))
    falls = [max(seeds.mean() - each.widest / unit, each.lowest / unit) for seeds, each in known]
    rises = [min(seeds.mean() + each.widest / unit, each.highest / unit) for seeds, each in known]
    ends = [*_stretched_bootstrap(scores), *_bootstrap_with(scores, falls), *_bootstrap_with(scores, rises)]
    return min(ends) * unit, max(ends) * unit


def _stretched_bootstrap(scores: ByEnv) -> Iterator[float]:
    """Returns a bootstrap interval, widened as Student's t would be. Unwidened, it is too narrow on few seeds."""
    rng, values, fewest = np.random.default_rng(0), np.concatenate(scores), min(map(len, scores))
    counts = [rng.multinomial(len(each), np.full(len(each), 1 / len(each)), RESAMPLES) / len(each) for each in scores]
    weights = np.vstack([_equal_weights(scores), np.hstack(counts) / len(scores)])
    stretch = float(special.stdtrit(fewest - 1, 1 - ALPHA / 2)) / Z * math.sqrt(fewest / (fewest - 1))
    for cut in {len(values) // 4 / len(values), 0.25}:  # the estimate drops whole runs, and the true IQM a full quarter
        means = _trimmed_means(values, weights, cut)
        yield float(means[0])
        yield from (means[0] + stretch * (np.quantile(means[1:], ENDS) - means[0])).tolist()


def _bootstrap_with(scores: ByEnv, pseudo_seeds: Sequence[float]) -> list[float]:
    """Returns the ends of a Bayesian bootstrap. Each environment also gets its pseudo-seed, with a small weight."""
    rng = np.random.default_rng(0)
    weights = [rng.dirichlet([*np.ones(len(each)), PSEUDO_SEED_OF_IQM], RESAMPLES) for each in scores]
    values = np.concatenate([[*each, pseudo] for each, pseudo in zip(scores, pseudo_seeds, strict=True)])
    return list(np.quantile(_trimmed_means(values, np.hstack(weights) / len(scores), 0.25), ENDS).tolist())


def _equal_weights(scores: ByEnv) -> Scores:
    return np.concatenate([np.full(len(each), 1 / len(each) / len(scores)) for each in scores])[None]


def _trimmed_means(values: Scores, weights: Scores, cut: float) -> Scores:
    """A mean for each row of `weights`, which adds up to 1, without the share `cut` at each end."""
    order = np.argsort(values)
    kept = np.diff(np.clip(np.cumsum(weights[:, order], axis=1), cut, 1 - cut), axis=1, prepend=cut)
    kept[kept < 1e-12] = 0  # or rounding would let in a trace of an outlier
    middle = values[order[len(order) // 2]] / 2  # halves can't overflow, and equal scores give exactly that score
    return np.asarray(2 * (middle + kept @ (values[order] / 2 - middle) / (1 - 2 * cut)))


def improvement(first: ByEnv, second: ByEnv) -> Improvement:
    """The Mann-Whitney probability, averaged over the environments, with a score interval and its test.

    The variance at each probability is Hanley and McNeil's, which at one half is that of the Mann-Whitney test. Where
    the seeds themselves show a larger variance, as when one method is far noisier, it is raised in proportion.
    """
    wins = [(a[:, None] > b) + (a[:, None] == b) / 2 for a, b in zip(first, second, strict=True)]
    shapes = np.array([each.shape for each in wins], dtype=float)
    pairs, more_seeds = shapes.prod(axis=1), shapes.mean(axis=1) - 1
    single, shared = (float((each / pairs).sum()) / len(wins) ** 2 for each in (np.ones(len(wins)), more_seeds))

    def variance(at: float) -> float:
        return at * (1 - at) * (single + shared * ((1 - at) / (2 - at) + at / (1 + at)))

    probability = float(np.mean([each.mean() for each in wins]))
    seen = sum(map(_variance_of_mean, wins)) / len(wins) ** 2
    excess = max(1.0, seen / variance(probability)) if seen else 1.0
    slack = 0.5 / float(pairs.max()) / len(wins)  # half a pair of runs, since the probability moves in such steps

    def distance(at: float) -> float:
        return max(abs(probability - at) - slack, 0) / math.sqrt(excess * variance(at))

    ends = []
    for outside in (0.0, 1.0):
        inside = probability
        while abs(outside - inside) > 1e-9:
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if distance(middle) <= Z else (inside, middle)
        ends.append(inside)
    return Improvement(probability, (ends[0], ends[1]), 2 * float(special.ndtr(-distance(0.5))))


def _variance_of_mean(wins: Scores) -> float:
    """DeLong's estimate, from how much the share of wins differs between one seed and the next."""
    shares = (wins.mean(axis=0), wins.mean(axis=1))
    return sum(float(each.var(ddof=1)) / len(each) for each in shares if len(each) > 1)


def profile(scores: ByEnv, thresholds: Scores) -> tuple[Scores, Scores, Scores]:
    """The share of runs above each threshold, and the two ends of its Clopper-Pearson interval."""
    share = np.mean([(each[:, None] > thresholds).mean(axis=0) for each in scores], axis=0)
    runs = len(scores) ** 2 / sum(1 / len(each) for each in scores)  # all of them, if every environment has as many
    above, others = share * runs, (1 - share) * runs
    low = np.where(share > 0, special.betaincinv(np.maximum(above, 1e-9), others + 1, ALPHA / 2), 0.0)
    high = np.where(share < 1, special.betaincinv(above + 1, np.maximum(others, 1e-9), 1 - ALPHA / 2), 1.0)
    return share, low, high
