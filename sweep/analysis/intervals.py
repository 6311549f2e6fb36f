"""A 95% interval of a mean that still covers about 95% of the time on the scores of reinforcement learning.

Student's t interval covers too seldom there, because a sample of few seeds often lacks the rare seed that fails. The
group's other configurations show how far a seed can fall. So each end of the interval is worked out as if the sample
also held such a seed, with a small weight. The interval is never narrower than Student's.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from sweep.analysis.estimates import ALPHA, Estimate, average, estimate
from sweep.analysis.magnitudes import LARGEST, safe_unit

Array = NDArray[np.float64]

PSEUDO_SEED = 0.2  # its weight, where a real seed has 1; more would cover better, and widen the interval


@dataclass(frozen=True)
class Peers:
    """What a set of samples shows about single seeds."""

    lowest: float
    highest: float
    widest: float  # the largest range within one sample


def peers_of(samples: Iterable[Sequence[float]]) -> Peers:
    """Sums up `samples`, which each hold the scores of one configuration's seeds on the same environment."""
    ends = [(min(scores), max(scores)) for scores in samples if len(scores)]
    lows, highs = zip(*ends, strict=True) if ends else ((math.inf,), (-math.inf,))
    return Peers(min(lows), max(highs), min(max((high - low for low, high in ends), default=0.0), LARGEST))


def estimate_among(scores: Sequence[float], peers: Peers) -> Estimate:
    """As `estimate`, with the margins that make its `interval` cover."""
    return _estimate_among(tuple(scores), peers)


@lru_cache(maxsize=2**14)  # the summary, the page and the studies all ask for the same samples
def _estimate_among(scores: tuple[float, ...], peers: Peers) -> Estimate:
    plain = estimate(scores)
    if plain.n == 1:
        return plain
    unit = safe_unit([*scores, peers.lowest, peers.highest])
    below, above = margins(np.sort(scores) / unit, peers.lowest / unit, peers.highest / unit, peers.widest / unit)
    return replace(plain, margins=(float(below) * unit, float(above) * unit))


def average_among(parts: Sequence[Estimate]) -> Estimate:
    """As `average`. The margins add in squares, as standard errors do."""
    below, above = (math.hypot(*(part.margins[side] / len(parts) for part in parts)) for side in (0, 1))
    return replace(average(parts), margins=(below, above))


def margins(scores: Array, lowest: ArrayLike, highest: ArrayLike, widest: ArrayLike) -> tuple[Array, Array]:
    """How far below and above its mean each sample's Bayesian bootstrap reaches, with a pseudo-seed on that side.

    Seeds are the last axis of `scores`. The other arguments are those of `Peers`, and broadcast against the rest.
    """
    deviations = scores - (mean := scores.mean(axis=-1))[..., None]
    fall, rise = np.minimum(widest, mean - lowest), np.minimum(widest, highest - mean)
    return _upper_quantile(-deviations, fall), _upper_quantile(deviations, rise)


def _upper_quantile(deviations: Array, pseudo_seed: Array) -> Array:
    """Returns the upper quantile of the deviations' mean under Dirichlet weights.

    It uses the beta distribution that has the same range, mean and variance. That is exact when scores take two values,
    and needs no random numbers.
    """
    total = deviations.shape[-1] + PSEUDO_SEED
    low, high = deviations.min(axis=-1), np.maximum(deviations.max(axis=-1), pseudo_seed)
    with np.errstate(all="ignore"):  # where all scores are equal
        seeds, pseudo = (deviations - low[..., None]) / (high - low)[..., None], (pseudo_seed - low) / (high - low)
        mean = (seeds.sum(axis=-1) + PSEUDO_SEED * pseudo) / total
        squares = ((seeds - mean[..., None]) ** 2).sum(axis=-1) + PSEUDO_SEED * (pseudo - mean) ** 2
        size = mean * (1 - mean) * total * (total + 1) / squares - 1
        quantile = low + (high - low) * special.betaincinv(mean * size, (1 - mean) * size, 1 - ALPHA / 2)
    return np.asarray(np.fmax(quantile, 0.0))
