from dataclasses import replace
from statistics import fmean

import optuna
import pytest

from tests.strategies.playing import Player, search

SAMPLERS = ["tpe", "random", "qmc"]
SQUARE = {"x": {"low": 0.0, "high": 1.0}, "y": {"low": 0.0, "high": 1.0}}


def closeness(values, *_):
    return -abs(values["x"] - 0.8) - abs(values["y"] - 0.3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_sweeps_seed_fixes_the_proposals_even_if_only_some_were_stored(sampler, capfd):
    setup, verbosity = search(budget=16, seeds=1, sampler=sampler), optuna.logging.get_verbosity()
    whole = Player().play(setup).proposals
    resumed = Player()
    resumed.stored = whole[:11]
    assert resumed.play(setup).proposals == whole
    assert not any(values in whole for values in Player().step(replace(setup, seed=1)).proposals)
    assert all(("lr" in values) == (values["net"] == [64, 64]) for values in whole)
    assert capfd.readouterr() == ("", "") and optuna.logging.get_verbosity() == verbosity


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_dimension_of_one_value_is_no_obstacle(sampler):
    space = {"x": {"low": 0.0, "high": 1.0}, "only": [[1]], "n": {"low": 2, "high": 2}}
    proposals = Player().play(search(space, 1, sampler, budget=15)).proposals
    assert [(values["only"], values["n"]) for values in proposals] == [([1], 2)] * 15


def test_tpe_moves_towards_good_results_where_random_does_not():
    def late(sampler):
        return fmean(map(closeness, Player(closeness).play(search(SQUARE, 1, sampler, budget=40)).proposals[-13:]))

    assert late("tpe") > -0.4 > late("random")


def test_tpe_keeps_exploring_while_all_results_are_equal():
    proposals = Player(lambda *_: 0).play(search(SQUARE, 1, "tpe", budget=40)).proposals
    assert len({(int(values["x"] * 4), int(values["y"] * 4)) for values in proposals}) == 16


def test_tpe_waits_for_the_whole_of_a_batch():
    setup, player = search(budget=20, seeds=1, sampler="tpe"), Player()
    first = player.step(setup).wanted
    player.train(first[1:])
    assert player.step(setup).wanted == first
    player.train(first)
    assert len(player.step(setup).wanted) == 2 * len(first) == 20


def test_qmc_goes_on_with_its_sequence_when_the_budget_grows():
    player = Player()
    player.play(search(SQUARE, 1, "qmc", budget=7))
    proposals = player.play(search(SQUARE, 1, "qmc", budget=16, earlier_budgets=(7,))).proposals
    assert sorted(int(values["x"] * 16) for values in proposals) == list(range(16))
