"""A Gaussian process over configurations, which knows that seeds are noisy.

A run's score is the sum of four parts: each hyperparameter's separate effect, a smooth function of them all together, a
part that is its configuration's own, and the noise of its seed. Scores must be standardised first, since the priors
assume a spread of about 1.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

LENGTH = 0.35  # the share of a range over which the score usually changes
FEATURES = 6  # for each ordered hyperparameter
JITTER = 1e-4  # the least noise, which keeps the matrices positive definite
# The mean and the standard deviation of the logarithm of each setting.
WEIGHT_PRIOR = (-1.2, 1.8)
VARIANCE_PRIORS = ((-1.0, 1.5), (-0.8, 1.3), (-2.0, 1.0), (-1.5, 1.0))  # of the four parts, in the order above


class Sites(NamedTuple):
    """Configurations as the model sees them. Two sites with the same id are the same configuration."""

    features: Floats  # a row each, from `Kernel.embed`
    ids: Ints

    def take(self, rows: Ints) -> "Sites":
        return Sites(self.features[rows], self.ids[rows])


class Observations(NamedTuple):
    """The scores of each configuration that has any."""

    sites: Sites
    means: Floats
    counts: Ints
    squares: Floats  # the sum of the squared distances of its scores from their mean

    @classmethod
    def of(cls, sites: Sites, rows: Ints, scores: Floats) -> "Observations":
        """`rows` gives the site of each score."""
        seen, index, counts = np.unique(rows, return_inverse=True, return_counts=True)
        means = np.bincount(index, scores) / counts
        squares = np.bincount(index, (scores - means[index]) ** 2).astype(float)
        return cls(sites.take(seen), means, counts, squares)

    def thinned(self, most: int) -> "Observations":
        """Keeps at most so many configurations.

        Half of them are the best ones, and the others are spread over the rest.
        """
        if len(self.means) <= most:
            return self
        order, best = np.argsort(-self.means - (self.counts > 1), kind="stable"), most // 2
        rows = order[np.r_[:best, np.linspace(best, len(order) - 1, most - best).astype(int)]]
        return Observations(self.sites.take(rows), self.means[rows], self.counts[rows], self.squares[rows])


@dataclass(frozen=True)
class Kernel:
    """How alike two configurations are: a product with one factor for each hyperparameter.

    A hyperparameter's weight says how much it matters. Unlike a length scale, it does not also say how quickly the
    score changes along it, so few runs are enough to learn it.
    """

    choices: tuple[int, ...]  # how many unordered values each hyperparameter has, or 0 if it is ordered

    def embed(self, points: Floats) -> Floats:
        """The features of points in the unit cube. NaN means that a hyperparameter doesn't apply."""
        return np.hstack([np.zeros((len(points), 0)), *map(self.embed_one, range(len(self.choices)), points.T)])

    def embed_one(self, dimension: int, positions: Floats) -> Floats:
        table = _features_by_position(self.choices[dimension])
        rows = np.minimum(positions * (len(table) - 1), len(table) - 2)
        return np.asarray(table[np.where(np.isnan(rows), -1, rows).astype(int)])

    @cached_property
    def owners(self) -> Ints:
        """The hyperparameter that each feature belongs to."""
        return np.repeat(np.arange(len(self.choices)), np.array([count or FEATURES for count in self.choices], int))

    def priors(self) -> tuple[Floats, Floats]:
        means, spreads = np.array([WEIGHT_PRIOR] * len(self.choices) + list(VARIANCE_PRIORS)).T
        return means, spreads


@cache
def _features_by_position(choices: int) -> Floats:
    """A row for each choice, or for each of many even parts of a range. The last row is 0, for "any value".

    A range's features are the leading components of a Cauchy kernel along it.
    """
    if choices:
        return np.vstack([(np.eye(choices) - 1 / choices) / np.sqrt(3), np.zeros(choices)])
    places = np.linspace(0, 1, 129)
    centring = np.eye(len(places)) - 1 / len(places)
    sizes, shapes = np.linalg.eigh(centring @ (0.47 / (1 + ((places[:, None] - places) / LENGTH) ** 2)) @ centring)
    components = (shapes[:, -FEATURES:] * np.sqrt(sizes[-FEATURES:])).T
    finely = np.column_stack([np.interp(np.linspace(0, 1, 4096), places, component) for component in components])
    return np.vstack([finely, np.zeros(FEATURES)])


def one_thread() -> AbstractContextManager[object]:
    """Keeps BLAS to one thread inside `with`. These matrices are small, and the workers have the cores."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1)
    return limit


_thread_pools = cache(ThreadpoolController)


def similarity(first: Floats, second: Floats) -> Floats:
    """For features that have been multiplied by the square roots of their weights."""
    squared = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.asarray(np.exp(-squared))


class Hint(NamedTuple):
    """Another model's prediction, which the score follows with a slope that is learned along with the rest."""

    model: "Model"
    slope: float  # what is expected of the slope beforehand
    doubt: float  # its standard deviation


class Model:
    """The posterior, given the observations and the logarithms of the settings, as `fit` returns them."""

    def __init__(self, kernel: Kernel, seen: Observations, settings: Sequence[float], hint: Hint | None = None) -> None:
        *weights, self.separate, self.smooth, self.own, noise = np.exp(settings)
        self.kernel, self.seen, self.noise, self._hint = kernel, seen, noise + JITTER, hint
        self.roots = np.sqrt(weights)[kernel.owners]
        self._trend = _trend(hint, seen.sites)
        prior = self._prior(seen.sites, self._trend[1], seen.sites, self._trend[1])
        self.factor = cholesky(prior + np.diag(self.noise / seen.counts), lower=True, check_finite=False)
        self.coefficients = cho_solve((self.factor, True), seen.means - self._trend[0], check_finite=False)

    def mean(self, sites: Sites) -> Floats:
        """Each configuration's expected mean over all seeds."""
        expected, doubt = _trend(self._hint, sites)
        return np.asarray(expected + self.coefficients @ self._prior(self.seen.sites, self._trend[1], sites, doubt))

    def marginal(self, sites: Sites) -> tuple[Floats, Floats]:
        """The means and their standard deviations."""
        means, doubt, explained = self._explain(sites)
        separate = self.separate * ((sites.features * self.roots) ** 2).sum(axis=1)
        variances = 1 + separate + self.smooth + self.own + doubt**2 - (explained**2).sum(axis=0)
        return means, np.sqrt(np.maximum(variances, 0))

    def joint(self, sites: Sites) -> tuple[Floats, Floats]:
        """The means and their covariance."""
        means, doubt, explained = self._explain(sites)
        return means, self._prior(sites, doubt, sites, doubt) - explained.T @ explained

    def condition(self, prior: Floats, cross: Floats) -> tuple[Floats, Floats]:
        """As `joint`, for any quantities with this prior covariance and this covariance with the observations."""
        explained = solve_triangular(self.factor, cross, lower=True, check_finite=False)
        return self.coefficients @ cross, prior - explained.T @ explained

    def _explain(self, sites: Sites) -> tuple[Floats, Floats, Floats]:
        expected, doubt = _trend(self._hint, sites)
        cross = self._prior(self.seen.sites, self._trend[1], sites, doubt)
        explained = solve_triangular(self.factor, cross, lower=True, check_finite=False)
        return expected + self.coefficients @ cross, doubt, explained

    def _prior(self, first: Sites, first_doubt: Floats, second: Sites, second_doubt: Floats) -> Floats:
        one, other = first.features * self.roots, second.features * self.roots
        covariance = 1 + self.separate * one @ other.T + self.smooth * similarity(one, other)
        covariance += self.own * (first.ids[:, None] == second.ids)
        return np.asarray(covariance + np.outer(first_doubt, second_doubt) if self._hint else covariance)


def _trend(hint: Hint | None, sites: Sites) -> tuple[Floats, Floats]:
    """What the hint expects of each site, and that expectation's standard deviation."""
    if hint is None:
        return np.zeros(len(sites.ids)), np.zeros(len(sites.ids))
    predicted = hint.model.mean(sites)
    return hint.slope * predicted, hint.doubt * predicted


class Fit(NamedTuple):
    settings: tuple[float, ...]  # the logarithms of the weights and then of the four variances
    log_density: float  # of the observations and the settings together, up to a constant


def fit(
    kernel: Kernel, seen: Observations, steps: int, start: Sequence[float] | None = None, hint: Hint | None = None
) -> Fit:
    """The most probable settings, as far as `steps` evaluations get from `start` or from the priors' means."""
    centre, spread = kernel.priors()
    features, (expected, doubt) = seen.sites.features, _trend(hint, seen.sites)
    scores, fixed = seen.means - expected, 1 + np.outer(doubt, doubt)
    repeats, squares = (seen.counts - 1).sum(), seen.squares.sum()

    def loss(settings: Floats) -> tuple[float, Floats]:
        *weights, separate, smooth, own, noise = values = np.exp(settings)
        scaled, noise = features * np.sqrt(weights)[kernel.owners], noise + JITTER
        shared = smooth * similarity(scaled, scaled)
        covariance = fixed + separate * scaled @ scaled.T + shared + np.diag(own + noise / seen.counts)
        factor = cholesky(covariance, lower=True, check_finite=False)
        half = lapack.dpotri(factor, lower=True)[0]
        inverse = half + np.tril(half, -1).T
        solved = inverse @ scores
        slopes = (inverse - np.outer(solved, solved)) / 2  # of the loss, by each entry of the covariance
        pulls, alone = slopes * shared, slopes.diagonal()
        by_feature = 2 * ((scaled * (pulls @ scaled)).sum(axis=0) - pulls.sum(axis=1) @ scaled**2)
        by_noise = (alone / seen.counts).sum() + (repeats - squares / noise) / (2 * noise)
        by_separate = separate * (scaled * (slopes @ scaled)).sum(axis=0)
        by_weight = np.bincount(kernel.owners, by_feature + by_separate, len(weights))
        gradient = np.r_[by_weight, by_separate.sum(), pulls.sum(), own * alone.sum(), values[-1] * by_noise]
        surprise = (settings - centre) / spread
        total = scores @ solved + repeats * np.log(noise) + squares / noise + surprise @ surprise
        return total / 2 + np.log(factor.diagonal()).sum(), gradient + surprise / spread

    first = centre if start is None else np.array(start)
    options = {"maxfun": steps, "ftol": 1e-4}
    found = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=[(-12, 4)] * len(first), options=options)
    return Fit(tuple(np.round(found.x, 2).tolist()), -float(found.fun))
