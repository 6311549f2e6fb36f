"""Optuna's samplers, asked for points of the unit cube through a study that lives for one batch."""

import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.samplers import BaseSampler, QMCSampler, RandomSampler, TPESampler

from sweep.model import Params
from sweep.strategies.contest import Contest
from sweep.strategies.domain import Domain
from sweep.strategies.ledger import Standing

# Given the proposal's index and the configurations tried, candidates in order of preference.
Sampler = Callable[[int, Sequence[Params]], Iterator[Params]]
Results = Sequence[tuple[Params, Standing]]

DRAWS = 4
EI_CANDIDATES = 2


def sampler_for(contest: Contest, domain: Domain, results: Results, total: int) -> Sampler:
    """The sampler of a batch that follows `results` and brings the search to `total` configurations."""
    study = _Study(domain)
    if contest.sampler == "qmc":
        return _sobol(study, contest.seed, total)
    if contest.sampler == "random":
        return lambda index, _: islice(study.draws(RandomSampler(_seed(contest.seed, index))), DRAWS)
    return _tpe(study, contest.seed, results)


def _seed(*parts: object) -> int:
    return random.Random(repr(parts)).getrandbits(32)


def _sobol(study: "_Study", seed: int, total: int) -> Sampler:
    """One sequence from its start. A search that resumes or grows passes over the points that it has tried."""
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = QMCSampler(scramble=True, seed=_seed(seed))
    study.tell({}, 0, random.Random(0))  # QMCSampler takes its dimensions from the first finished trial
    points = islice(study.draws(sampler), DRAWS * total)
    return lambda *_: points


def _tpe(study: "_Study", seed: int, results: Results) -> Sampler:
    known = [(values, standing) for values, standing in results if study.domain.holds(values)]
    ranks = {standing: rank for rank, standing in enumerate(sorted({standing for _, standing in known}))}
    rng = random.Random(_seed(seed, "inactive", len(known)))
    for values, standing in known:
        study.tell(values, ranks[standing], rng)

    def sample(index: int, tried: Sequence[Params]) -> Iterator[Params]:
        sampler: BaseSampler = RandomSampler(_seed(seed, index))
        if len(ranks) > 1:
            sampler = TPESampler(
                seed=_seed(seed, index), n_startup_trials=0, n_ei_candidates=EI_CANDIDATES, constant_liar=False
            )
        candidates = list(islice(study.draws(sampler), DRAWS))
        return iter(sorted(candidates, key=lambda values: -_clearance(study.domain, values, tried)))

    return sample


def _clearance(domain: Domain, values: Params, tried: Sequence[Params]) -> float:
    points = np.nan_to_num(np.array([domain.encode(v) for v in [values, *tried]], dtype=float), nan=0.5)
    return float(np.square(points[1:] - points[0]).sum(axis=1).min(initial=np.inf))


class _Study:
    """An in-memory study in which every name is always present: a position from 0 to 1, or the index of a choice."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._choices = {name: len(dimension.choices or ()) for name, dimension in domain.space.items()}
        self._distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(range(count)) if count else FloatDistribution(0, 1)
            for name, count in self._choices.items()
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._study = optuna.create_study(direction="maximize")

    def tell(self, values: Params, rank: int, rng: random.Random) -> None:
        """A name that doesn't apply gets a random position, which speaks for no value over another."""
        params = {}
        for (name, count), known in zip(self._choices.items(), self.domain.encode(values), strict=True):
            position = rng.random() if known is None else known
            params[name] = int(position * count) if count else position
        self._study.add_trial(optuna.create_trial(params=params, distributions=self._distributions, value=rank))

    def draws(self, sampler: BaseSampler) -> Iterator[Params]:
        self._study.sampler = sampler
        while True:
            params = self._study.ask(self._distributions).params
            yield self.domain.decode([(params[n] + 0.5) / c if c else params[n] for n, c in self._choices.items()])
