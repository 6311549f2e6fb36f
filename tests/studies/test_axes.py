import math

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from sweep.model import Trainer
from sweep.search_spaces.spaces import parse_space
from sweep.studies.axes import axes
from tests.studies.making import config, group

KINDS = [
    ([1e-4, 1e-3], FloatDistribution(1e-4, 1e-3, log=True), [1e-4, 1e-3]),
    ([3e-5, 3e-4], FloatDistribution(3e-5, 3e-4, log=True), [3e-5, 3e-4]),
    ([0.9, 0.99], FloatDistribution(0.9, 0.99), [0.9, 0.99]),
    ([0, 0.001, 0.1], FloatDistribution(0, 0.1), [0.0, 0.001, 0.1]),
    ([64, 128], IntDistribution(64, 128), [64, 128]),
    ([10**4, 10**8], IntDistribution(10**4, 10**8, log=True), [10**4, 10**8]),
    (["ou", "gaussian"], CategoricalDistribution(["gaussian", "ou"]), ["ou", "gaussian"]),
    ([True, False], CategoricalDistribution([False, True]), [True, False]),
    ([10, None, 0.5], CategoricalDistribution([None, 0.5, 10]), [10, None, 0.5]),
    ([[256], [64, 64]], CategoricalDistribution(["[64, 64]", "[256]"]), ["[256]", "[64, 64]"]),
    ([4, 4.0], CategoricalDistribution(["4", "4.0"]), ["4", "4.0"]),
    ([4, "4"], CategoricalDistribution(['"4"', "4"]), ["4", '"4"']),
    ([1, True], CategoricalDistribution(["true", "1"]), ["1", "true"]),
    ([[1], "[1]"], CategoricalDistribution(['"[1]"', "[1]"]), ["[1]", '"[1]"']),
    ([1.5, math.inf], CategoricalDistribution(["Infinity", 1.5]), [1.5, "Infinity"]),
    ([1, 2**53 + 1], CategoricalDistribution(["9007199254740993", 1]), [1, "9007199254740993"]),
]


def test_every_kind_of_value_comes_back_from_the_database_distinct(shelf):
    shelf.show(*(group([(x, [1]) for x in kind[0]], name=f"g{index}") for index, kind in enumerate(KINDS)))
    for index, (_, distribution, shown) in enumerate(KINDS):
        trials = shelf.study(f"demo/g{index}").trials
        assert [repr(trial.params["x"]) for trial in trials] == list(map(repr, shown))
        assert [trial.distributions["x"] for trial in trials] == [distribution] * len(trials)


def columns(made):
    return {name: [axis.values.get(c.key, "-") for c in made.configs] for name, axis in axes(made).items()}


def test_only_what_differs_is_a_parameter_and_nested_values_have_dotted_names():
    rows = [({"tau": 0.1, "env_kwargs": {"g": g, "m": 1}}, [1]) for g in (9.8, 3.7)]
    assert columns(group(rows)) == {"env_kwargs.g": [9.8, 3.7]}


def test_the_agent_is_an_axis_and_a_name_that_one_lacks_is_left_out_of_its_trial():
    ddpg = config({"tau": 0.1}, trainer=Trainer("agent", "ddpg"))
    td3 = config({"tau": 0.1, "policy_delay": 2}, trainer=Trainer("agent", "td3"))
    assert columns(group([(ddpg, [1]), (td3, [1])])) == {"agent": ["ddpg", "td3"], "policy_delay": ["-", 2]}


SPACE = {
    "lr": {"low": 1e-5, "high": 1e-2, "log": True},
    "layers": {"low": 1, "high": 4},
    "env_kwargs.g": {"low": 0.0, "high": 0.9, "step": 0.1},
    "batch": {"low": 32, "high": 256, "step": 32},
    "net_arch": [64, [256, 256]],
    "scale": [0, 1, 2.5],
    "replay": ["uniform", "prioritized"],
    "alpha": {"low": 0.0, "high": 1.0, "when": {"replay": "prioritized"}},
}
PROPOSAL = {"lr": 1e-3, "layers": 2, "env_kwargs": {"g": 0.3}, "batch": 64, "net_arch": [64], "scale": 1.0}


def test_a_name_is_not_searched_where_the_name_that_it_needs_is_not():
    space = {
        "a": ["on", "off"],
        "b": {"choices": [1, 2], "when": {"a": "on"}},
        "c": {"choices": [3, 4], "when": {"b": 1}},
    }
    rows = [({"a": a, "b": 1, "c": 3}, [1]) for a in ("on", "off")]
    assert [len(axis.values) for axis in axes(group(rows, space=parse_space(space))).values()] == [2, 1, 1]


def test_a_search_takes_its_distributions_from_its_space(shelf):
    rows = [(PROPOSAL | {"replay": replay, "alpha": 0.6, "fixed": 1}, [1]) for replay in ("prioritized", "uniform")]
    shelf.show(group(rows, space=parse_space(SPACE)))
    prioritized, uniform = shelf.study().trials
    assert prioritized.distributions == {
        "lr": FloatDistribution(1e-5, 1e-2, log=True),
        "layers": IntDistribution(1, 4),
        "env_kwargs.g": FloatDistribution(0, 0.9, step=0.1),
        "batch": IntDistribution(32, 256, step=32),
        "net_arch": CategoricalDistribution([64, "[256, 256]"]),
        "scale": FloatDistribution(0, 2.5),
        "replay": CategoricalDistribution(["prioritized", "uniform"]),
        "alpha": FloatDistribution(0, 1),
    }
    assert prioritized.params.keys() - uniform.params.keys() == {"alpha"}


@pytest.mark.parametrize("outside", [{"lr": 0.5}, {"lr": 0}, {"layers": 2.5}, {"batch": 100}, {"net_arch": 8}])
def test_a_baseline_from_outside_the_space_is_shown_as_it_is(shelf, outside):
    shelf.show(group([(PROPOSAL | outside, [1]), (PROPOSAL, [2])], space=parse_space(SPACE)))
    assert shelf.study().trials[0].params.items() >= outside.items()
