"""What each hyperparameter does to the score, by the model of `gaussian_process.py`, and how sure that is."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sweep.analysis.gaussian_process import Floats, Kernel, Model, Observations, Sites, fit, one_thread, similarity

Point = tuple[float | None, ...]  # a configuration in the unit cube, with None where a name doesn't apply

FEWEST_CONFIGURATIONS = 10
MOST_CONFIGURATIONS = 250
# An effect is established if the scores are e^4, or 55, times as probable with the hyperparameter as without it.
EVIDENCE = 4.0
DRAWS = 1000


@dataclass(frozen=True)
class Trials:
    """The scores of a search, and the places at which the effects are wanted."""

    choices: tuple[int, ...]  # as in `Kernel`
    points: tuple[Point, ...]
    scores: tuple[tuple[float, ...], ...]  # of each point's seeds; larger is better
    levels: tuple[tuple[float, ...], ...]  # for each hyperparameter, the positions of some of its values
    background: tuple[Point, ...]  # an effect is averaged over these values of the other hyperparameters


@dataclass(frozen=True)
class Effect:
    """One hyperparameter's effect on its own. Every interval is the model's 95% one."""

    established: bool
    share: float  # of the variance that the hyperparameters explain, each on its own
    share_interval: tuple[float, float]
    means: tuple[float, ...]  # the expected score at each level
    margins: tuple[float, ...]  # half of each one's interval, for its difference from the average level
    gain: float  # from the worst level to the best
    gain_interval: tuple[float, float]


@lru_cache(maxsize=16)  # the summary, the warnings and the page all ask
def effects(trials: Trials) -> tuple[Effect, ...]:
    """An effect for each hyperparameter, or none if the configurations are too few or their scores all the same."""
    rows = np.repeat(np.arange(len(trials.scores)), [len(scores) for scores in trials.scores])
    if len(trials.points) < FEWEST_CONFIGURATIONS or not trials.choices:
        return ()
    scores = np.concatenate(trials.scores)
    scores /= (unit := float(np.abs(scores).max()) or 1.0)
    low, top = np.quantile(scores, [0.1, 1.0], method="lower")
    if low < top:  # one exploding run must not decide everything
        scores = np.maximum(scores, low - 3 * (top - low))
    if not np.ptp(scores):
        return ()
    centre, spread, kernel = scores.mean(), scores.std(), Kernel(trials.choices)
    sites = Sites(kernel.embed(np.array(trials.points, dtype=float)), np.arange(len(trials.points)))
    seen = Observations.of(sites, rows, (scores - centre) / spread).thinned(MOST_CONFIGURATIONS)
    with one_thread():
        whole = fit(kernel, seen, steps=60)
        model, dimensions = Model(kernel, seen, whole.settings), range(len(trials.choices))
        evidence = [whole.log_density - _density_without(kernel, seen, whole.settings, each) for each in dimensions]
        background = kernel.embed(np.array(trials.background, dtype=float))
        draws = [_draws(model, each, np.array(trials.levels[each]), background) for each in dimensions]
    variances = np.array([each.var(axis=1) for each in draws])
    shares = variances / np.maximum(variances.sum(axis=0), 1e-300)
    return tuple(
        _effect(found > EVIDENCE, share, each * spread + centre, unit)
        for found, share, each in zip(evidence, shares, draws, strict=True)
    )


def _density_without(kernel: Kernel, seen: Observations, settings: tuple[float, ...], dimension: int) -> float:
    """How well the best model that ignores one hyperparameter explains the scores."""
    others = Kernel(kernel.choices[:dimension] + kernel.choices[dimension + 1 :])
    sites = Sites(seen.sites.features[:, kernel.owners != dimension], seen.sites.ids)
    return fit(others, seen._replace(sites=sites), 20, settings[:dimension] + settings[dimension + 1 :]).log_density


def _draws(model: Model, dimension: int, levels: Floats, background: Floats) -> Floats:
    """Draws of the mean score at each level. The kernel is a product, so the average over the others factors out."""
    own = model.kernel.owners == dimension
    applies = background[:, own].any(axis=1)
    others = (background[applies] if applies.any() else background)[:, ~own] * model.roots[~own]
    seen, at = model.seen.sites.features * model.roots, model.kernel.embed_one(dimension, levels) * model.roots[own]
    cross = model.smooth * similarity(at, seen[:, own]) * similarity(others, seen[:, ~own]).mean(axis=0) + 1
    prior = model.smooth * similarity(at, at) * similarity(others, others).mean() + 1
    average = others.mean(axis=0)
    cross += model.separate * (at @ seen[:, own].T + seen[:, ~own] @ average)
    prior += model.separate * (at @ at.T + average @ average)
    means, covariance = model.condition(prior, cross.T)
    half = np.random.default_rng(dimension).multivariate_normal(0 * means, covariance, DRAWS // 2, check_valid="ignore")
    return np.asarray(means + np.vstack([half, -half]))


def _effect(established: bool, shares: Floats, draws: Floats, unit: float) -> Effect:
    means = draws.mean(axis=0)
    gains = draws[:, means.argmax()] - draws[:, means.argmin()]
    margins = 1.96 * (draws - draws.mean(axis=1, keepdims=True)).std(axis=0)
    low, high = np.quantile(shares, [0.025, 0.975]).tolist()
    least, most = np.quantile(gains, [0.025, 0.975]).tolist()
    return Effect(
        established,
        share=float(shares.mean()),
        share_interval=(low, high),
        means=tuple(mean * unit for mean in means.tolist()),
        margins=tuple(margin * unit for margin in margins.tolist()),
        gain=float(gains.mean()) * unit,
        gain_interval=(least * unit, most * unit),
    )
