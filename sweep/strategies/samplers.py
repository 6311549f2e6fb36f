"""Optuna's samplers, asked for points of the unit cube through a study that lives for one batch."""

import random
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Protocol

import numpy as np
import optuna
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.samplers import BaseSampler, QMCSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from sweep.model import Params
from sweep.strategies.domain import Domain
from sweep.strategies.search_setup import Rank, SearchSetup

DRAWS = 4  # for each proposal
# After so many draws in a row that fail `require`, a proposal is drawn at random instead, which is much faster.
TPE_PATIENCE = 20
SOBOL_PATIENCE = 200
RESULTS_PER_CANDIDATE = 2  # in each dimension
MOST_CANDIDATES = 24  # Optuna's default

Results = Sequence[tuple[Params, Rank]]


class Sampler(Protocol):
    def candidates(self, index: int, pending: Sequence[Params]) -> Iterator[Params]:
        """Configurations for proposal `index`, in order of preference, given those that its batch already holds."""


def sampler_for(setup: SearchSetup, domain: Domain, results: Results, total: int) -> Sampler:
    """The sampler of a batch that follows `results` and brings the search to `total` configurations."""
    if setup.sampler == "random":
        return _Random(domain, setup.seed)
    if setup.sampler == "qmc":
        return _Sobol(domain, setup.seed, total)
    return _SpreadTPE(domain, setup.seed, results)


class _Random:
    def __init__(self, domain: Domain, seed: int) -> None:
        self._study = _Study(domain)
        self._seed = seed

    def candidates(self, index: int, pending: Sequence[Params]) -> Iterator[Params]:
        return islice(self._study.draws(RandomSampler(_mixed(self._seed, index))), DRAWS)


class _Sobol:
    """One sequence from its start. A search that resumes or grows passes over the points that it has tried."""

    def __init__(self, domain: Domain, seed: int, total: int) -> None:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = _QMCSampler(scramble=True, seed=_mixed(seed))
        self._points = islice(domain.allowed(_Study(domain).draws(sampler), SOBOL_PATIENCE), DRAWS * total)

    def candidates(self, index: int, pending: Sequence[Params]) -> Iterator[Params]:
        return self._points


class _SpreadTPE:
    """TPE, kept from crowding around a lucky seed. Measuring a configuration again is the race's job.

    It draws a few proposals, and prefers the one farthest from all that were tried. For each draw, TPE scores several
    candidates and returns the best. We start with one candidate and add more as results arrive, up to Optuna's 24.
    """

    def __init__(self, domain: Domain, seed: int, results: Results) -> None:
        self._domain = domain
        self._seed = seed
        self._study = _Study(domain)
        self._unordered = np.array([dimension.choices is not None for dimension in domain.space.values()])
        self._tried = [self._point(values) for values, _ in results]
        self._finished = len(results)
        inside = [(values, standing) for values, standing in results if domain.holds(values)]
        ranks = {standing: rank for rank, standing in enumerate(sorted({standing for _, standing in inside}))}
        rng = random.Random(_mixed(seed, "inactive", len(results)))
        for values, standing in inside:
            self._study.tell(values, ranks[standing], rng)
        self._informed = len(ranks) > 1

    def candidates(self, index: int, pending: Sequence[Params]) -> Iterator[Params]:
        self._tried += map(self._point, pending[len(self._tried) - self._finished :])
        tried = np.array(self._tried).reshape(-1, len(self._unordered))
        drawn = self._study.draws(self._sampler(_mixed(self._seed, index)))
        draws = islice(self._domain.allowed(drawn, TPE_PATIENCE), DRAWS)
        return iter(sorted(draws, key=lambda values: self._clearance(values, tried), reverse=True))

    def _sampler(self, seed: int) -> BaseSampler:
        if not self._informed:
            return RandomSampler(seed)
        earned = self._finished // (RESULTS_PER_CANDIDATE * len(self._unordered))
        candidates = min(max(earned, 1), MOST_CANDIDATES)
        return _TPESampler(seed=seed, n_startup_trials=0, n_ei_candidates=candidates, constant_liar=False)

    def _point(self, values: Params) -> NDArray[np.float64]:
        return np.array(self._domain.encode(values), dtype=float)  # NaN where a name doesn't apply

    def _clearance(self, values: Params, tried: NDArray[np.float64]) -> float:
        """The squared distance to the nearest point tried. Two choices are as far apart as the ends of a range."""
        gaps = np.nan_to_num(tried - self._point(values))
        return float(np.where(self._unordered, gaps != 0, gaps**2).sum(axis=1).min(initial=np.inf))


def _mixed(*parts: object) -> int:
    return random.Random(repr(parts)).getrandbits(32)


class _Study:
    """An in-memory study in which every name is always present: a position from 0 to 1, or the index of a choice."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._choices = {name: len(dimension.choices or ()) for name, dimension in domain.space.items()}
        self._distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(range(count)) if count else FloatDistribution(0, 1)
            for name, count in self._choices.items()
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(direction="maximize")
        optuna.logging.set_verbosity(verbosity)

    def tell(self, values: Params, rank: int, rng: random.Random) -> None:
        """Adds a result. A name that doesn't apply gets a random position, so that it favours no value."""
        params = {}
        for (name, count), known in zip(self._choices.items(), self._domain.encode(values), strict=True):
            position = rng.random() if known is None else known
            params[name] = int(position * count) if count else position
        self._study.add_trial(optuna.create_trial(params=params, distributions=self._distributions, value=rank))

    def draws(self, sampler: BaseSampler) -> Iterator[Params]:
        if isinstance(sampler, _KnownSpace):
            sampler.space = {name: found for name, found in self._distributions.items() if not found.single()}
        self._study.sampler = sampler
        while True:
            params = self._study.ask(self._distributions).params
            point = [(params[name] + 0.5) / count if count else params[name] for name, count in self._choices.items()]
            yield self._domain.decode(point)


class _KnownSpace:
    """Spares a sampler from inferring the space from earlier trials, which is slow, and impossible for the first."""

    space: dict[str, BaseDistribution]

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        return self.space


class _TPESampler(_KnownSpace, TPESampler):
    pass


class _QMCSampler(_KnownSpace, QMCSampler):
    pass
