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


def searched(objective, seed=0, configs=40, scoring=Scoring(), space=SPACE, ran=lambda values: values):  # noqa: B008
    """A random search of one noisy seed each. `ran` gives the values that the trainer got, or None for no run."""
    space, chance = parse_space(space), random.Random(seed)
    draws = filter(None, map(ran, Domain(space, {}).draws(chance)))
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
    assert sentences(group, overall(group))[0].startswith("To say which hyperparameters matter")


def test_when_lower_is_better_the_best_value_has_the_lowest_score():
    group = searched(lambda values: 1000 - hill(values), scoring=Scoring(direction="minimize"))
    lr, *_ = lessons(group, overall(group))
    assert 2e-4 < lr.best < 1.3e-3 and 1000 < min(lr.scores) < 1150 and lr.effect.gain > 0


def test_only_a_range_that_ends_before_the_top_is_warned_of():
    short, enough = searched(lambda values: hill(values, top=-1)), searched(hill)
    (warning,) = edges(short, Labels(short))
    assert "The leader has lr=" in warning and "(high: 0.01)" in warning
    assert not list(edges(enough, Labels(enough)))


def with_start(group, score, **values):
    start = config(**values)
    return replace(group, configs=(start, *group.configs), runs=(result(start, 0, score), *group.runs))


def test_the_lowest_of_a_few_integers_on_a_log_scale_is_an_edge():
    space = {"x": {"low": 0.0, "high": 1.0}, "layers": {"low": 1, "high": 8, "log": True}}
    group = searched(lambda values: -300 * math.log(values["layers"]), space=space)
    (warning,) = edges(group, Labels(group))
    assert "layers=1, at the edge of its range (low: 1)" in warning


def test_a_start_from_outside_the_range_does_not_distort_the_effects_and_is_warned_of_if_it_leads():
    group = searched(lambda values: hill(values, top=-1))
    started = with_start(group, 2000, lr=0.1, activation="tanh", n_steps=3)
    found = [{each.name: each.effect.gain for each in lessons(g, overall(g))} for g in (group, started)]
    assert found[1] == pytest.approx(found[0])
    assert "lr=0.1, past the edge of its range (high: 0.01)" in next(edges(started, Labels(started)))


def test_a_best_value_near_one_keeps_the_digits_that_matter():
    space = {"gamma": {"low": 0.9, "high": 0.99999, "near": 1}}
    group = searched(lambda values: -300 * (math.log10(1 - values["gamma"]) + 3) ** 2, space=space)
    assert sentences(group, overall(group))[0].startswith("gamma matters: it is best near 0.999,")


def test_a_choice_is_recognised_after_an_agent_has_converted_it():
    group = searched(
        lambda values: {0: 300, 0.01: -300, 0.1: -200}[values["ent_coef"]],
        space={"lr": SPACE["lr"], "ent_coef": [0, 0.01, 0.1]},
        ran=lambda values: values | {"ent_coef": float(values["ent_coef"])},
    )
    ent_coef, _ = lessons(group, overall(group))
    assert ent_coef.best == 0 and ent_coef.effect.gain == pytest.approx(600, abs=50)


def test_nothing_is_said_of_values_that_never_gave_a_score():
    group = searched(
        lambda values: 100 * math.log2(values["batch"]),
        space={"lr": SPACE["lr"], "batch": {"low": 16, "high": 4096, "powers_of": 2}, "net": ["small", "big", "huge"]},
        ran=lambda values: values if values["batch"] <= 256 and values["net"] != "huge" else None,
    )
    found = {each.name: each.values for each in lessons(group, overall(group))}
    assert (found["batch"], found["net"]) == ((16, 32, 64, 128, 256), ("small", "big"))


def test_a_word_among_a_grids_numbers_can_be_the_best_value():
    scores, chance = {"auto": 300, 0.01: 0, 0.1: 100, 1.0: -100}, random.Random(0)
    tried = tuple(config(ent_coef=value, x=x) for value in scores for x in range(5))
    runs = tuple(result(each, 0, scores[each.params["ent_coef"]] + chance.gauss(0, 10)) for each in tried)
    group = GroupResults("main", (None,), tried, runs, Scoring(), model=ModelSearchStatus(20, 4, (), 20, (), None))
    assert sentences(group, overall(group))[0].startswith("ent_coef matters: it is best at auto,")


@pytest.mark.parametrize(("headroom", "helps"), [(None, None), (0.02, False), (0.4, True)])
def test_more_budget_is_advised_when_the_model_expects_a_gain(headroom, helps):
    group = replace(searched(hill), model=ModelSearchStatus(40, 6, (), None, (), headroom))
    assert more_budget_helps(group) is helps
    assert ("Raise search.budget" in sentences(group, overall(group))[-1]) == bool(helps)
