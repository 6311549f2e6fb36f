import math
import random
import re
from dataclasses import replace

import pytest

from sweep.analysis.groups import leader, overall
from sweep.model import Curve, ModelSearchStatus, Round, Scoring
from sweep.search_spaces.spaces import parse_space
from sweep.studies.trials import mean_curve
from tests.studies.making import config, group, key, result, sweep


def test_a_trial_has_the_mean_the_mean_curve_and_each_seed(shelf):
    shelf.show(group([(config({"x": 1}, label="<b>small</b>"), [1, 4]), (2, [9, -20])]))
    best = shelf.study().best_trial
    assert (best.params, best.value, best.intermediate_values) == ({"x": 1}, 2.5, {50: 0, 100: 2.5})
    assert best.user_attrs == {"config": key(1), "label": "<b>small</b>", "scores": {"0": 1, "1": 4}}


def test_missing_or_half_diverged_seeds_fail_a_trial_however_good_the_rest(shelf):
    shelf.show(
        group([(1, [99, "failed"]), (2, [99, "diverged"]), (3, [8, 8, "diverged"]), (4, [2, 4]), (5, ["diverged"])])
    )
    assert shelf.rows() == [
        (3, "COMPLETE", 6),
        (4, "COMPLETE", 3),
        (1, "FAIL", None),
        (2, "FAIL", None),
        (5, "FAIL", None),
    ]
    failed, unstable = shelf.study().trials[2:4]
    assert failed.user_attrs["error"] == "MemoryError: out of memory"
    assert unstable.user_attrs["scores"] == {"0": 99, "1": "diverged"}


def test_a_stop_by_hand_prunes_a_trial_until_it_is_undone(shelf):
    shelf.show(group([(1, [99, "by hand"]), (2, ["by hand"] * 2), (3, [1, 3])]))
    assert shelf.rows() == [(3, "COMPLETE", 2), (1, "PRUNED", 99), (2, "PRUNED", None)]
    _, partly, wholly = shelf.study().trials
    assert (partly.user_attrs["scores"], wholly.intermediate_values) == ({"0": 99, "1": "stopped by hand"}, {20: 7})
    shelf.show(group([(1, [99, 1]), (2, ["by hand"] * 2), (3, [1, 3])]))
    assert shelf.rows()[1] == (1, "COMPLETE", 50)


def test_fresh_seeds_take_no_part(shelf):
    tuned = group([(1, [1]), (2, [2])])
    shelf.show(replace(tuned, runs=(*tuned.runs, result(tuned.configs[0], 10**9, 50, phase="confirm"))))
    assert shelf.rows() == [(1, "COMPLETE", 1), (2, "COMPLETE", 2)]


def test_the_best_trial_is_the_leader_through_any_edits_with_ties_in_any_direction(shelf):
    generator, studies = random.Random(0), shelf.studies()
    scorings = [Scoring(), Scoring(direction="minimize"), Scoring(reduce="steps_to", threshold=1)]
    compared = 0
    for _ in range(12):
        scoring = generator.choice(scorings)
        rows = [(x, generator.choices([1, 2, "diverged", "failed"], [6, 6, 3, 1], k=3)) for x in range(5)]
        for _ in range(2):
            made = group(generator.sample(rows, 4), scoring=scoring)
            studies.sync(sweep(made), final=True)
            assert sorted(t.user_attrs["config"] for t in shelf.study().trials) == sorted(c.key for c in made.configs)
            if any(state == "COMPLETE" for _, state, _ in shelf.rows()):
                study = shelf.study()
                (leading,) = [trial for trial in study.trials if trial.user_attrs["config"] == leader(made)]
                assert (leading.state.name, leading.value) == ("COMPLETE", study.best_value)
                if shelf.url.startswith("sqlite"):  # PostgreSQL gives Optuna any one of several equal trials
                    assert study.best_trial == leading
                compared += 1
    assert compared > 20


def test_a_trial_waits_runs_and_completes_and_the_complete_ones_come_first_and_stay_in_place(shelf):
    studies = shelf.studies()

    def after(first, second, **options):
        studies.sync(sweep(group([(1, first), (2, second), (3, ["pending"] * 2)])), **options)
        return [(x, state) for x, state, _ in shelf.rows()]

    assert after(["pending", "pending"], ["pending", "pending"]) == [(x, "WAITING") for x in (1, 2, 3)]
    study, done, last = shelf.id(), (2, "COMPLETE"), (3, "WAITING")
    assert after(["pending", "pending"], [1, 1]) == [done, (1, "WAITING"), last]
    assert after(["running", "pending"], [1, 1]) == [done, (1, "RUNNING"), last]
    began = shelf.study().trials[1].datetime_start
    assert after([3, "pending"], [1, 1]) == [done, (1, "RUNNING"), last]
    assert shelf.study().trials[1].user_attrs["scores"] == {"0": 3}
    assert after([3, "running"], [1, 1], final=True, stop=lambda: True) == [done, (1, "WAITING"), last]
    assert after([3, 5], [1, 1]) == [done, (1, "COMPLETE"), last]
    best = shelf.study().best_trial
    assert (best.intermediate_values, best.datetime_start, shelf.id()) == ({50: 0, 100: 4}, began, study)


def test_a_running_trial_has_its_progress_and_the_curve_of_the_seeds_that_have_reached_each_step(shelf):
    studies = shelf.studies()

    def after(*scores):
        studies.sync(sweep(group([(1, scores)])))
        (trial,) = shelf.study().trials
        return trial.intermediate_values, trial.user_attrs.get("progress")

    assert after("pending", "pending") == ({}, "0 of 2 runs have ended.")
    assert after(("running", Curve((10,), (1,))), "pending")[0] == {10: 1}
    assert after(("running", Curve((10, 20), (1, 3))), "pending")[0] == {10: 1, 20: 3}
    curve, progress = after(8, ("running", Curve((50, 60), (2, 4))))
    assert curve == {50: 1, 100: 8}
    assert re.fullmatch(r"At [\d:]+, 1 of 2 runs had ended. Seed 1 \(run \w{8}\) was at step 60 of 100.", progress)
    assert after(8, 2) == ({50: 0, 100: 5}, None)


def test_nothing_stays_running_after_a_crash(shelf):
    shelf.studies().sync(sweep(group([(1, [1, "running"]), (2, ["running", "running"])])))
    study = shelf.id()
    assert shelf.rows() == [(1, "RUNNING", None), (2, "RUNNING", None)]
    shelf.studies().sync(sweep(group([(1, [1, "pending"]), (2, ["pending", "pending"])])))
    assert (shelf.rows(), shelf.id()) == ([(1, "WAITING", None), (2, "WAITING", None)], study)


def test_a_diverged_seed_counts_at_the_worst_score_so_far(shelf):
    studies = shelf.studies()
    studies.sync(sweep(group([(1, [9, 9, "diverged"]), (2, [6]), (3, ["pending"])])))
    study = shelf.id()
    assert shelf.rows() == [(1, "COMPLETE", 8), (2, "COMPLETE", 6), (3, "WAITING", None)]
    shelf.show(group([(1, [9, 9, "diverged"]), (2, [6]), (3, [-3])]))
    assert (shelf.rows(), shelf.id()) == ([(1, "COMPLETE", 5), (2, "COMPLETE", 6), (3, "COMPLETE", -3)], study)


def test_a_race_is_shown_as_it_goes_and_never_rebuilt(shelf):
    studies = shelf.studies()

    def after(scores, rounds, eliminated):
        sizes = [(4, 1, 0.3), (3, 1, 1.0), (2, 3, 1.0)]
        made = group(
            list(enumerate(scores)),
            space=parse_space({"x": {"low": 0, "high": 9}}),
            rounds=tuple(Round(*size, tuple(map(key, xs))) for size, xs in zip(sizes, rounds, strict=True)),
            eliminated={key(x): last for x, last in eliminated.items()},
        )
        studies.sync(sweep(made))
        return [row[1:] for row in sorted(shelf.rows())]

    looked, early = ("PRUNED", None), [[("stopped", score)] for score in (5, 1, 6, 7)]
    assert after(early[:2], [[0, 1], [], []], {}) == [looked] * 2
    study = shelf.id()
    everyone, three = [0, 1, 2, 3], [0, 2, 3]
    scored = [("COMPLETE", 20), looked, ("COMPLETE", 30), ("RUNNING", None)]
    assert after([[20], early[1], [30], ["running"]], [everyone, three, []], {1: 0}) == scored
    rounds, eliminated = [everyone, three, [2, 3]], {1: 0, 0: 1}
    scored = [("COMPLETE", 20), looked, ("COMPLETE", 21), ("COMPLETE", 40)]
    assert after([[20], early[1], [30, 12, "running"], [40, "pending", "pending"]], rounds, eliminated) == scored
    scored = [("PRUNED", 20), looked, ("COMPLETE", 10), ("COMPLETE", 14)]
    assert after([[20], early[1], [30, 0, 0], [40, 1, 1]], rounds, eliminated) == scored
    assert (shelf.study().best_params, shelf.id()) == ({"x": 3}, study)
    lucky, stopped = shelf.study().trials[2:]
    assert "better than the leader's" in lucky.user_attrs["reason"]
    assert (stopped.intermediate_values, stopped.user_attrs["scores"]) == ({30: 1}, {"0": "1 at an early look"})


def test_at_every_moment_of_a_search_the_complete_trials_come_first_and_the_best_is_the_leader(shelf):
    generator, studies, ids = random.Random(0), shelf.studies(), set()
    scores = {x: [] for x in range(8)}
    for _ in range(25):
        scores[generator.randrange(8)] += generator.choices([generator.random(), "diverged"], [8, 1])
        rows = [(x, own + ["running"] * (generator.random() < 0.2)) for x, own in scores.items() if own]
        favourites = tuple(key(x) for x, own in rows if len(own) > 2)
        model = ModelSearchStatus(50, 4, (), None, favourites)
        made = group(rows, space=parse_space({"x": {"low": 0, "high": 9}}), model=model, runs_to_come=1)
        studies.sync(sweep(made))
        ids.add(shelf.id())
        states = [state for _, state, _ in shelf.rows()]
        assert sorted(x for x, *_ in shelf.rows()) == [x for x, _ in rows]
        assert states == sorted(states, key=lambda state: state != "COMPLETE")
        if not overall(made).leader.sample.unstable:
            assert shelf.study().best_trial.user_attrs["config"] == leader(made)
    assert len(ids) == 1


def test_several_environments_have_a_study_of_their_scaled_average(shelf):
    scoring, rows = Scoring(normalize={"a": (0, 10), "b": (0, 1000)}), {"a": [[9], [1], [6]], "b": [[0], [900], [600]]}
    parts = [group(list(enumerate(scores)), envs=[env], scoring=scoring) for env, scores in rows.items()]
    made = replace(parts[0], envs=("a", "b"), runs=parts[0].runs + parts[1].runs)
    shelf.show(made)
    assert [shelf.study(f"demo/main/{env}").best_params["x"] for env in "ab*"] == [0, 1, 2]
    best = shelf.study("demo/main/*").best_trial
    assert (best.value, best.user_attrs["config"]) == (0.6, leader(made))
    assert best.user_attrs["scores"] == {"0 on a": 6, "0 on b": 600}


def test_the_study_says_which_parameters_the_contour_drops(shelf):
    shelf.show(group([({"x": x, "y": y, "on": x > 1}, [x]) for x in (1, 2) for y in (0, 0.5)]))
    assert shelf.study().user_attrs["Contour and Rank"].endswith("the trials in which y is 0.")


@pytest.mark.parametrize(
    ("curves", "points", "expected"),
    [
        ([], 5, {}),
        ([Curve(), Curve((1,), (math.nan,))], 5, {}),
        ([Curve((0, 10), (0, 10)), Curve((0, 5, 10), (2, 0, 2))], 5, {0: 1, 5: 2.5, 10: 6}),
        ([Curve(tuple(range(101)), tuple(range(101)))], 3, {0: 0, 50: 50, 100: 100}),
        ([Curve((1, 2, 3), (1, math.inf, 3))], 5, {1: 1, 3: 3}),
        ([Curve((0.75, 1.25, 2), (0, 2, 7))], 5, {1: 1, 2: 7}),
        ([Curve((10**9, 10**10), (1, 2))], 5, {10**9: 1}),
        ([Curve((10**10,), (1,))], 5, {}),
    ],
)
def test_the_mean_curve(curves, points, expected):
    assert mean_curve(curves, points) == expected
