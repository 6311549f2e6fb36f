"""The search that a model steers."""

import json
import math
import random
from collections import Counter
from statistics import fmean

import numpy as np
import pytest

from sweep.search_spaces.spaces import canonical, parse_space
from sweep.strategies.base import SeedScore, furthest
from sweep.strategies.gp.candidates import GridCandidates
from sweep.strategies.gp.merits import merits
from tests.strategies.steering import among, model_search, play

UNIT = {"low": 0.0, "high": 1.0}
PLANE = {"x": UNIT, "y": UNIT}
MIXED = {
    "lr": {"low": 1e-5, "high": 1e-1, "log": True},
    "layers": {"low": 1, "high": 6},
    "net": [[64], [64, 64], [256]],
    "noise": ["none", "ou"],
    "sigma": {**UNIT, "when": {"noise": "ou"}},
}


def bowl(values, request):
    return -((values["x"] - 0.3) ** 2) - (values["y"] - 0.7) ** 2


def spent(played):
    """The runs, as a trainer that can't resume pays for them, and as one that can."""
    return sum(r.fraction for r in played.requests), sum(r.fraction for r in furthest(played.log))


def test_it_finds_the_best_of_every_kind_of_dimension_through_noise():
    def objective(values, request):
        gain = 1 - values["sigma"] if values["noise"] == "ou" else 0
        return gain + (values["net"] == [64, 64]) - (math.log10(values["lr"]) + 3) ** 2 - abs(values["layers"] - 4) / 3

    played = play(model_search(MIXED, budget=80, parallel=8), objective, noise=0.3)
    assert objective(played.finalists[0], None) > 1.4  # of at most 2, where a random configuration has about -1.3
    assert all(("sigma" in values) == (values["noise"] == "ou") for values in played.tried)
    seeds = Counter(request.config for request in played.requests)
    assert len(played.finalists) == 3 and all(3 <= seeds[canonical(each)] <= 8 for each in played.finalists)
    assert (len(set(played.requests)), played.most_in_flight) == (80, 8)


def test_it_leaves_a_region_where_runs_diverge_and_never_repeats_a_lost_configuration():
    played = play(model_search(PLANE, budget=50, parallel=4), lambda v, r: -math.inf if v["x"] > 0.5 else bowl(v, r))
    lost = [json.loads(request.config)["x"] > 0.5 for request in played.requests]
    assert sum(lost[:20]) >= 8 and sum(lost[20:]) <= 4
    assert sum(lost) == sum(values["x"] > 0.5 for values in played.tried)
    assert bowl(played.finalists[0], None) > -0.01


def test_it_keeps_trying_new_configurations_while_no_run_has_scored():
    played = play(model_search(PLANE, budget=40, parallel=4), lambda values, request: 0.0)
    assert len(played.tried) >= 32


def test_a_search_in_which_every_run_fails_ends_with_no_finalist():
    played = play(model_search(PLANE, budget=12, parallel=4), lambda values, request: -math.inf)
    assert (len(played.tried), played.finalists) == (12, [])


def test_a_late_learner_leads_when_scores_have_no_noise():
    """Its curve is the worst of the good ones, and its score the best."""

    def objective(values, request):
        return SeedScore(values["x"], values["x"] - 4 * (values["x"] == 19))

    played = play(among([{"x": x} for x in range(20)], budget=60, parallel=4), objective)
    assert played.finalists[0] == {"x": 19}


def test_without_a_race_every_configuration_gets_every_seed_and_none_is_eliminated():
    played = play(model_search(PLANE, budget=62, parallel=6, seeds=3, race=False), bowl)
    assert set(Counter(request.config for request in played.requests).values()) == {3}
    assert len(played.tried) == 20 and not played.strategy.outlook(played.log).eliminated
    assert max(bowl(values, None) for values in played.tried) > -0.01


def test_several_environments_divide_the_budget_and_the_runs_in_flight():
    played = play(model_search(PLANE, budget=62, parallel=12, envs=3), bowl)
    assert (len(played.requests), played.most_in_flight) == (20, 4)


@pytest.mark.parametrize("resumes", [True, False])
def test_early_looks_stop_most_runs_including_the_first_ones(resumes):
    strategy = model_search(PLANE, budget=20, parallel=4, first_look=0.1, resumes=resumes)
    played = play(strategy, lambda values, request: bowl(values, request) - 1 + request.fraction, noise=0.01)
    reached = Counter(request.fraction for request in furthest(played.log) if request.seed == 0)
    assert reached[0.1] > reached[0.3] > 0 and len(played.tried) > 30
    assert played.requests[0].fraction == 0.1 and 19 < spent(played)[resumes] <= 20 + 1e-9
    assert bowl(played.finalists[0], None) > -0.01


def test_a_few_survivors_of_early_looks_say_nothing_about_more_budget():
    looked, plain = (play(model_search(PLANE, budget=14, first_look=look), bowl, 0.01) for look in (0.1, None))
    assert looked.log[-1].favourites and looked.log[-1].headroom is None and plain.log[-1].headroom is not None


def test_edits_keep_what_was_learned():
    first = play(model_search(PLANE, budget=30, parallel=4), bowl, noise=0.05)
    assert play(first.edited(parallel=9), bowl, noise=0.05).requests == first.requests
    grown = play(first.edited(budget=45), bowl, noise=0.05)
    assert grown.requests[:30] == first.requests and len(set(grown.requests)) == 45
    lowered = play(grown.edited(budget=25), bowl, noise=0.05)
    assert lowered.requests[:18] == first.requests[:18] and len(lowered.requests) == 25
    assert len(set(play(lowered.edited(budget=60), bowl, noise=0.05).requests) & set(grown.requests)) == 45

    narrowed = play(first.edited(space=parse_space({**PLANE, "x": {"low": 0.0, "high": 0.6}})), bowl, noise=0.05)
    kept = [request for request in first.requests if json.loads(request.config)["x"] <= 0.6]
    assert narrowed.requests[: len(kept)] == kept and all(values["x"] <= 0.6 for values in narrowed.tried)
    flipped = play(first.edited(rescored=True), lambda values, request: -bowl(values, request))
    assert flipped.finalists[0] == min(flipped.tried, key=lambda values: bowl(values, None))


def test_an_earlier_sweep_helps_and_a_misleading_one_is_overruled():
    space, chance = dict.fromkeys("xyabcd", UNIT), random.Random(0)
    earlier = [{name: round(chance.random(), 4) for name in space} for _ in range(60)]

    def objective(values, request):
        return bowl(values, request) - (values["a"] - 0.8) ** 2 - (values["b"] - 0.2) ** 2

    def regret(sign):
        borrowed = [(values, [sign * objective(values, None)]) for values in earlier] if sign else []
        searches = (model_search(space, budget=30, parallel=4, seed=seed, borrowed=borrowed) for seed in range(3))
        return -fmean(objective(play(each, objective, noise=0.02).finalists[0], None) for each in searches)

    helped, alone, misled = regret(1), regret(0), regret(-1)
    assert helped < alone and misled < alone + 0.05  # a random configuration's regret is 0.6


@pytest.mark.parametrize("seed", range(25))
def test_any_small_search_ends_within_its_budget(seed):
    chance = random.Random(seed)
    seeds, envs, race = chance.choice([1, 2, 8]), chance.choice([1, 1, 3]), chance.random() < 0.8
    settings = {"budget": chance.randint(1, 14) * envs + seeds * envs * (not race), "parallel": chance.randint(1, 20)}
    settings |= {"seeds": seeds, "envs": envs, "race": race, "resumes": chance.random() < 0.5}
    settings |= {"first_look": chance.choice([None, 0.15, 0.9]) if race else None}
    space = chance.choice([PLANE, {"x": [1, 2, 3]}, {"x": [1]}])
    strategy = model_search(space, baseline=chance.choice([None, dict.fromkeys(space, 7)]), **settings)
    scores = [0.0, 1.0, -math.inf, 1e308, -1e308] if seed % 2 else [0.0, 1.0, 2.0]
    played = play(strategy, lambda values, request: random.Random(repr(request)).choice(scores))
    assert 0 < spent(played)[settings["resumes"]] * envs <= settings["budget"] + 1e-6
    assert len(set(played.requests)) == len(played.requests)
    assert played.finalists or seed % 2 or not race


def test_a_grid_orders_numbers_by_rank_and_keeps_other_values_apart():
    rows = [(1e-4, None, [8]), (1e-2, 0.5, [8, 8]), (1e-3, 0.5, [8]), (None, None, [8])]
    grid = GridCandidates(
        {str(i): {"lr": lr, "clip": clip, "net": net, "same": 1} for i, (lr, clip, net) in enumerate(rows)}
    )
    assert (grid.names, grid.choices) == (("lr", "clip", "net"), (0, 2, 2))
    assert [grid.point({"key": str(i)})[0] for i in range(4)] == [0, 1, 0.5, None]


def test_one_exploding_score_does_not_hide_the_differences_at_the_top():
    found = merits([SeedScore(v, v) for v in (-1e12, *range(20))], np.arange(21), by_rank=0)
    assert (np.diff(found) > 0).all() and found[-1] - found[10] > 0.1
