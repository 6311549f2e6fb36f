"""What the report says that a search has learned."""

import math
import random
from dataclasses import replace

import pytest

from sweep.analysis.groups import overall
from sweep.model import GroupResults, ModelSearchStatus, Scoring
from sweep.report.labels import Labels
from sweep.report.lessons import edges, lessons, more_budget_helps, sentences
from sweep.search_spaces.spaces import parse_space
from sweep.strategies.domain import Domain
from tests.analysis.sweeps import config, result

SPACE = {
    "lr": {"low": 1e-5, "high": 1e-2, "log": True},
    "activation": ["relu", "tanh", "elu"],
    "n_steps": {"low": 1, "high": 16},
}


def searched(objective, seed=0, configs=40, scoring=Scoring()):  # noqa: B008
    """A random search of one noisy seed each."""
    space, chance = parse_space(SPACE), random.Random(seed)
    draws = Domain(space, {}).draws(chance)
    tried = tuple(config(**next(draws)) for _ in range(configs))
    runs = tuple(result(each, 0, objective(each.params) + chance.gauss(0, 25), scoring=scoring) for each in tried)
    return GroupResults("main", (None,), tried, runs, scoring, space=space)


def hill(values, top=-3.3):
    """n_steps does nothing."""
    return -150 * (math.log10(values["lr"]) - top) ** 2 + {"relu": 0, "elu": -30, "tanh": -150}[values["activation"]]


@pytest.mark.parametrize("seed", range(4))
def test_a_hyperparameter_that_does_nothing_comes_last_and_is_not_established(seed):
    group = searched(hill, seed)
    lr, activation, n_steps = lessons(group, overall(group))
    assert (lr.name, activation.name, n_steps.name) == ("lr", "activation", "n_steps")
    assert [each.effect.established for each in (lr, activation, n_steps)] == [True, True, False]
    assert 2e-4 < lr.best < 1.3e-3 and activation.effect.gain == pytest.approx(150, abs=50)
    assert sentences(group, overall(group))[-1].startswith("No effect is established for n_steps,")


def test_nothing_is_established_from_noise():
    groups = [searched(lambda values: 0, seed) for seed in range(20)]
    assert sum(any(each.effect.established for each in lessons(group, overall(group))) for group in groups) <= 1


def test_too_few_configurations_establish_nothing():
    group = searched(hill, configs=9)
    assert sentences(group, overall(group))[0].startswith("What matters is not established")


def test_when_lower_is_better_the_best_value_has_the_lowest_score():
    group = searched(lambda values: 1000 - hill(values), scoring=Scoring(direction="minimize"))
    lr, *_ = lessons(group, overall(group))
    assert 2e-4 < lr.best < 1.3e-3 and 1000 < min(lr.scores) < 1150 and lr.effect.gain > 0


def test_only_a_range_that_ends_before_the_top_is_warned_of():
    short, enough = searched(lambda values: hill(values, top=-1)), searched(hill)
    (warning,) = edges(short, Labels(short))
    assert "The leader has lr=" in warning and "(high: 0.01)" in warning
    assert not list(edges(enough, Labels(enough)))


@pytest.mark.parametrize(("headroom", "helps"), [(None, None), (0.02, False), (0.4, True)])
def test_more_budget_is_advised_when_the_model_expects_a_gain(headroom, helps):
    group = replace(searched(hill), model=ModelSearchStatus(40, 6, (), None, (), headroom))
    assert more_budget_helps(group) is helps
    assert ("Raise search.budget" in sentences(group, overall(group))[-1]) == bool(helps)
