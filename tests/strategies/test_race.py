import json
import math
import random
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from sweep.search_spaces.spaces import canonical, parse_space
from sweep.strategies.base import SeedScore
from sweep.strategies.rounds import plan_rounds
from sweep.strategies.search_setup import SearchSetup
from tests.strategies.playing import SPACE, Player, cost, exact, finalists, harsh, noisy, search, shape


def any_search(rng):
    envs, seeds, race = rng.choice([1, 1, 3]), rng.choice([1, 3, 5, 8]), rng.random() < 0.8
    return search(
        rng.choice([SPACE, SPACE, {"x": {"low": 1, "high": rng.randint(1, 25)}}]),
        seeds,
        sampler=rng.choice(["tpe", "qmc", "random", "random", "random"]),
        seed=rng.randrange(1000),
        budget=rng.randint(1 if race else seeds, 30) * envs + rng.randrange(envs),
        envs=envs,
        race=race,
        first_look=rng.choice([None, None, 0.3, 0.75]) if race else None,
        baseline=rng.choice([None, {"x": 1, "net": [64]}]),
    )


def any_player(rng):
    return rng.choice([noisy, harsh]), rng.choice([canonical, lambda v: None if v["x"] % 3 < 0.2 else canonical(v)])


def grid(size, seeds=8, **others):
    return SearchSetup(tuple(range(seeds)), entrants=tuple({"x": x} for x in range(size)), **others)


def check(setup, progress):
    assert cost(setup, progress.wanted) <= setup.budget
    assert len(set(map(canonical, progress.proposals))) == len(progress.proposals)
    assert {ask.seed for ask in progress.wanted} <= set(setup.seeds)
    assert all(set(a.entrants) >= set(b.entrants) for a, b in pairwise(progress.rounds))
    if progress.rounds:
        assert set(progress.eliminated) == set(progress.entrants) - set(progress.rounds[-1].entrants)


@pytest.mark.parametrize("seed", range(30))
def test_order_and_interruption_change_nothing_and_the_budget_holds(seed):
    rng = random.Random(seed)
    setup, traits = any_search(rng), any_player(rng)
    steady, fitful = Player(*traits), Player(*traits)
    progress = steady.play(setup)
    check(setup, progress)
    assert fitful.play(setup, rng) == progress
    assert fitful.spent(setup) == cost(setup, progress.wanted)
    assert fitful.step(setup, propose=False) == progress


@pytest.mark.parametrize("seed", range(40))
def test_a_growing_budget_keeps_every_run_and_is_never_exceeded(seed):
    rng = random.Random(seed)
    setup, player = replace(any_search(rng), sampler="random"), Player(*any_player(rng))
    player.train(player.missing(player.step(setup))[:3])
    if rng.random() < 0.8:
        player.play(setup)
    for _ in range(2):
        budgets = (*setup.earlier_budgets, setup.budget)
        setup = replace(setup, budget=setup.budget + rng.choice([1, 4, 25]), earlier_budgets=budgets)
        progress = player.play(setup)
        check(setup, progress)
        assert player.spent(setup) == cost(setup, progress.wanted)


@pytest.mark.parametrize("seed", range(30))
def test_a_run_that_starts_again_after_its_look_is_charged_for_both(seed):
    rng = random.Random(seed)
    setup = replace(any_search(rng), sampler="random", race=True, first_look=rng.choice([0.1, 0.3]), resumes=False)
    player = Player(*any_player(rng))
    for more in (0, rng.choice([1, 4, 25])):
        setup = replace(setup, budget=setup.budget + more, earlier_budgets=(setup.budget,))
        check(setup, player.play(setup))
        assert player.spent(setup) + player.repeated * setup.envs <= setup.budget + 1e-6


@pytest.mark.parametrize(("look", "resumes"), [(None, True), (0.3, True), (0.3, False)])
def test_the_race_runs_as_planned_and_the_best_reach_the_final(look, resumes):
    setup, player = search(budget=100, first_look=look, resumes=resumes), Player(exact)
    progress = player.play(setup)
    assert shape(progress.rounds) == shape(plan_rounds(setup))
    assert player.waits == len(progress.rounds)
    best = sorted(values["x"] for values in progress.entrants.values())[-3:]
    assert sorted(values["x"] for values in finalists(progress)) == best


def test_a_race_under_way_shows_the_rounds_to_come_and_eliminates_only_at_a_promotion():
    setup, player = search(budget=30), Player()
    first = player.step(setup)
    assert [len(round_.entrants) for round_ in first.rounds] == [18, 0, 0] and not first.eliminated
    player.train(first.wanted)
    second = player.step(setup)
    assert [len(round_.entrants) for round_ in second.rounds] == [18, 6, 0]
    assert shape(second.rounds) == shape(first.rounds) == shape(plan_rounds(setup))
    assert list(second.eliminated.values()) == [0] * 12


def test_runs_that_exist_already_change_no_decision():
    setup, player = search(budget=40, sampler="tpe"), Player()
    player.score = lambda config, seed, fraction: SeedScore(*[noisy(json.loads(config), seed, fraction)] * 2)
    assert player.step(setup) == Player().play(setup)


def test_without_a_race_every_proposal_gets_all_its_seeds():
    setup = replace(search(budget=20, race=False), seeds=(7, 3, 11))
    progress = Player().play(setup)
    assert [ask.seed for ask in progress.wanted] == [7, 3, 11] * 6
    assert not progress.rounds and not progress.eliminated


def test_the_baseline_comes_first_even_from_outside_the_space():
    progress = Player().play(search(budget=30, sampler="tpe", baseline={"x": 7.0, "net": [64], "lr": 0.1}))
    assert next(iter(progress.entrants.values())) == {"x": 7.0, "net": [64]}
    assert len(progress.entrants) == len(progress.proposals) + 1 == 18


def test_a_raced_grid_halves_and_proposes_nothing():
    progress = Player(exact).play(grid(16))
    assert shape(progress.rounds) == [(16, 1), (8, 2), (4, 4), (2, 8)]
    assert finalists(progress) == [{"x": 14}, {"x": 15}] and not progress.proposals


def test_a_configuration_that_was_stopped_by_hand_leaves_its_place_to_the_next():
    assert finalists(Player(exact).play(grid(8, barred=frozenset({canonical({"x": 7})})))) == [{"x": 5}, {"x": 6}]


def test_an_early_look_judges_all_at_the_look():
    progress = Player(lambda v, seed, fraction: v["x"] * (1 if fraction < 1 else -1)).play(grid(8, first_look=0.25))
    assert finalists(progress) == [{"x": 4}, {"x": 5}]
    assert [ask.fraction for ask in progress.wanted if ask.seed == 0] == [0.25] * 4 + [1] * 4


def test_ties_go_to_the_larger_area_and_then_to_the_earlier_entrant():
    assert finalists(Player(lambda v, *_: SeedScore(500, v["x"])).play(grid(8))) == [{"x": 6}, {"x": 7}]
    assert finalists(Player(lambda *_: 0).play(grid(8))) == [{"x": 0}, {"x": 1}]


def test_top_scores_do_not_save_a_configuration_that_diverges_on_half_its_seeds():
    def objective(values, seed, fraction):
        return (-math.inf if seed % 2 else 1e6) if values["x"] == 0 else values["x"]

    progress = Player(objective).play(grid(8))
    assert progress.eliminated[canonical({"x": 0})] == 1


def test_no_seeds_are_spent_on_configurations_without_a_score():
    progress = Player(lambda v, *_: 1 if v["x"] == 3 else -math.inf).play(grid(8))
    assert shape(progress.rounds) == [(8, 1), (1, 2), (1, 8)]
    assert shape(Player(lambda *_: -math.inf).play(search(budget=30, sampler="tpe")).rounds) == [(18, 1)]


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc"])
def test_a_space_that_runs_out_is_tried_in_full_and_the_rest_goes_to_seeds(sampler):
    player = Player(exact, lambda values: canonical(values) if values["x"] % 2 else None)
    progress = player.play(search({"x": {"low": 1, "high": 20}}, budget=70, sampler=sampler))
    assert sorted(values["x"] for values in progress.proposals) == list(range(1, 20, 2))
    assert shape(progress.rounds) == [(10, 1), (10, 4), (7, 8)]


def test_an_endless_space_with_few_distinct_configurations_or_none_ends():
    two = Player(identify=lambda values: canonical({"net": values["net"]})).play(search(budget=100))
    assert shape(two.rounds) == [(2, 1), (2, 8)]
    assert not Player(identify=lambda values: None).play(search(budget=100)).entrants


def test_a_larger_budget_lets_new_configurations_into_the_final_beside_the_old():
    player = Player(exact)
    before = player.play(search(budget=100))
    after = player.play(search(budget=200, earlier_budgets=(100,)))
    assert max(after.entrants.values(), key=lambda values: values["x"]) in finalists(after)
    assert set(before.rounds[-1].entrants) < set(after.rounds[-1].entrants)
    assert len(after.entrants) >= 120 and len(after.wanted) > 190


def test_a_smaller_budget_leaves_proposals_out_and_going_back_trains_nothing():
    player = Player()
    full = player.play(search(budget=60))
    small = player.play(search(budget=20, earlier_budgets=(60,)))
    assert list(small.entrants) == list(full.entrants)[:12] and small.proposals == full.proposals
    assert player.step(search(budget=60, earlier_budgets=(60, 20))) == full


def test_a_wider_space_keeps_every_proposal_and_a_narrower_one_those_inside():
    setup, player = search(budget=30, sampler="tpe"), Player()
    before = player.play(setup)
    wider = parse_space({**SPACE, "x": {"low": -1.0, "high": 2.0}, "tau": {"low": 0.0, "high": 1.0}})
    assert player.step(replace(setup, space=wider, fixed={"tau": 0.1})) == before
    after = player.play(replace(setup, space=parse_space({**SPACE, "x": {"low": 0.0, "high": 0.5}})))
    inside = [key for key, values in before.entrants.items() if values["x"] <= 0.5]
    assert list(after.entrants)[: len(inside)] == inside and len(after.entrants) == 18 > len(inside)
    assert all(values["x"] <= 0.5 for values in after.entrants.values())


def test_a_replay_proposes_nothing_and_does_not_import_optuna():
    script = """
import sys
from tests.strategies.playing import Player, search
progress = Player().step(search(budget=30, sampler="tpe", baseline={"x": 0.5, "net": [64]}), propose=False)
print(len(progress.wanted), progress.proposals, progress.finished, "optuna" in sys.modules)
"""
    root = Path(__file__).parents[2]
    found = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True, check=True)
    assert found.stdout == "1 () False False\n"
