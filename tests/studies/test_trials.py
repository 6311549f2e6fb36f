import math
import random
from dataclasses import replace

import pytest

from sweep.analysis.groups import leader
from sweep.model import Curve, Round, Scoring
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
        (1, "FAIL", None),
        (2, "FAIL", None),
        (3, "COMPLETE", 6),
        (4, "COMPLETE", 3),
        (5, "FAIL", None),
    ]
    failed, unstable, *_ = shelf.study().trials
    assert failed.user_attrs["error"] == "MemoryError: out of memory"
    assert unstable.user_attrs["scores"] == {"0": 99, "1": "diverged"}


def test_a_stop_by_hand_prunes_a_trial_until_it_is_undone(shelf):
    shelf.show(group([(1, [99, "by hand"]), (2, ["by hand"] * 2), (3, [1, 3])]))
    assert shelf.rows() == [(1, "PRUNED", 99), (2, "PRUNED", None), (3, "COMPLETE", 2)]
    partly, wholly, _ = shelf.study().trials
    assert (partly.user_attrs["scores"], wholly.intermediate_values) == ({"0": 99, "1": "stopped by hand"}, {20: 7})
    shelf.show(group([(1, [99, 1]), (2, ["by hand"] * 2), (3, [1, 3])]))
    assert shelf.rows()[0] == (1, "COMPLETE", 50)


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


def test_a_trial_runs_waits_and_completes_in_its_place(shelf):
    studies = shelf.studies()

    def after(first, second, **options):
        studies.sync(sweep(group([(1, first), (2, second), (3, ["pending"] * 2)])), **options)
        return [state for _, state, _ in shelf.rows()]

    assert after(["pending", "pending"], ["pending", "pending"]) == []
    study = shelf.id()
    assert after(["pending", "pending"], [1, 1]) == ["WAITING", "COMPLETE"]
    assert after(["running", "pending"], [1, 1]) == ["RUNNING", "COMPLETE"]
    assert after([3, "pending"], [1, 1]) == ["RUNNING", "COMPLETE"]
    assert shelf.study().trials[0].user_attrs["scores"] == {"0": 3}
    assert after([3, "running"], [1, 1], final=True, stop=lambda: True) == ["WAITING", "COMPLETE"]
    assert after([3, 5], [1, 1]) == ["COMPLETE", "COMPLETE"]
    assert shelf.study().best_trial.intermediate_values == {50: 0, 100: 4}
    assert shelf.id() == study


def test_nothing_stays_running_after_a_crash(shelf):
    shelf.studies().sync(sweep(group([(1, [1, "running"]), (2, ["running", "running"])])))
    study = shelf.id()
    assert shelf.rows() == [(1, "RUNNING", None), (2, "RUNNING", None)]
    shelf.studies().sync(sweep(group([(1, [1, "pending"]), (2, ["pending", "pending"])])))
    assert (shelf.rows(), shelf.id()) == ([(1, "WAITING", None), (2, "WAITING", None)], study)


def test_a_diverged_seed_keeps_its_trial_waiting_until_the_worst_score_is_known(shelf):
    studies = shelf.studies()
    studies.sync(sweep(group([(1, [9, 9, "diverged"]), (2, [6]), (3, ["pending"])])))
    study = shelf.id()
    assert shelf.rows() == [(1, "WAITING", None), (2, "COMPLETE", 6)]
    studies.sync(sweep(group([(1, [9, 9, "diverged"]), (2, [6]), (3, [-3])])), final=True)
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
        return [row[1:] for row in shelf.rows()]

    waiting, early = ("WAITING", None), [[("stopped", score)] for score in (5, 1, 6, 7)]
    assert after(early[:2], [[0, 1], [], []], {}) == [waiting] * 2
    study = shelf.id()
    everyone, three = [0, 1, 2, 3], [0, 2, 3]
    assert after([[20], early[1], [30], ["running"]], [everyone, three, []], {1: 0}) == [
        waiting,
        ("PRUNED", 1),
        waiting,
        ("RUNNING", None),
    ]
    assert after([[20], early[1], [30, 0, 0], [40, 1, 1]], [everyone, three, [2, 3]], {1: 0, 0: 1}) == [
        ("PRUNED", 20),
        ("PRUNED", 1),
        ("COMPLETE", 10),
        ("COMPLETE", 14),
    ]
    assert (shelf.study().best_params, shelf.id()) == ({"x": 3}, study)
    assert shelf.study().trials[1].intermediate_values == {30: 1}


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
