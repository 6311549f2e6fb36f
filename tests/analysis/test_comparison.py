from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from sweep.analysis.comparison import compare
from sweep.analysis.methods import methods_of
from sweep.analysis.tuning import Luck, expected_best
from sweep.model import Outcome, Scoring
from tests.analysis.sweeps import NAN, curve, group, imported, key, sweep, tuned

TEN = np.linspace(-0.1, 0.1, 10)


def compared(*groups):
    return compare(methods_of(sweep(*groups)))


def test_a_tuned_method_is_valued_on_fresh_seeds_and_an_untuned_one_on_all():
    lucky = group({"a": [90, 91], "b": [0, 1]}, fresh={"a": [1, 2, 3], "b": [50, 50]}, name="tuned")
    fixed = group({"c": [4, 5]}, fresh={"c": [9]}, name="fixed")
    found = [
        (m.method.name, m.estimates[None].n, m.estimates[None].mean, m.budget) for m in compared(lucky, fixed).methods
    ]
    assert found == [("tuned", 3, 2, 4), ("fixed", 3, 6, 0)]


def test_the_configurations_of_a_single_group_are_the_methods():
    found = compared(group({"a": TEN.tolist(), "b": (TEN + 1).tolist(), "c": TEN.tolist()}))
    assert found.winner.method.name == key("b")
    assert [pair.improvement.probability for pair in found.pairs] == [0, 0.5, 1]
    assert found.pairs[0].p == pytest.approx(3 * found.pairs[0].improvement.p)


def test_with_per_env_each_environment_has_its_own_configuration_and_the_budgets_add_up():
    parts = [
        group({"a": {"x": [1]}, "b": {"x": [0]}}, fresh={"a": {"x": [5, 7]}}, per_env=True, t_intervals=True),
        group({"a": {"y": [0]}, "b": {"y": [1]}}, fresh={"b": {"y": [7, 9]}}, per_env=True, t_intervals=True),
    ]
    first, _ = compared(*parts, group({"c": {"x": [0, 9], "y": [0, 9]}}, name="other")).methods
    assert {env: config.label for env, config in first.method.configs.items()} == {"x": "a", "y": "b"}
    assert ([each.mean for each in first.estimates.values()], first.budget) == ([6, 8], 4)
    assert first.estimates["x"].margins == (0, 0)  # Student's interval, as asked


@pytest.mark.parametrize("sign", [1, -1])
def test_less_is_better_mirrors_everything(sign):
    scoring = Scoring(direction="maximize" if sign > 0 else "minimize")
    good = tuned("good", sign * np.array([5.0, 1.0]), sign * (5 + TEN), scoring=scoring)
    bad = tuned("bad", sign * np.array([3.0, 1.0]), [*(sign * (3 + TEN[1:])), NAN], scoring=scoring)
    found = compared(bad, good)
    assert (found.winner.method.name, found.pairs[0].improvement.probability) == ("good", 0)
    assert found.methods[0].scaled[0][-1] == sign  # the diverged run, at the worst score of any method
    assert found.winner.sensitivity.expected.tolist() == [sign * 3, sign * 5]


def test_all_methods_share_one_scale_and_the_verdict_covers_their_common_environments():
    scoring = Scoring(normalize={"x": (0, 10)})
    first = group({"a": {"x": [5, 5], "y": [0, 0], "z": [1, 1]}}, name="first", scoring=scoring)
    found = compared(first, group({"a": {"x": [10, 10], "y": [4, 4]}}, name="second"))
    assert found.shared == ["x", "y"]
    assert [[each.tolist() for each in m.scaled] for m in found.methods] == [[[0.5] * 2, [0, 0]], [[1, 1], [1, 1]]]


def test_an_import_without_fresh_seeds_is_chosen_on_half_of_its_seeds_and_valued_on_the_rest():
    first = imported(group({"a": [9, 9, 1, 3], "b": [0, 0, 99, 99]}, name="first"))
    found, _ = compared(first, imported(group({"c": [1, 2]}, name="second"))).methods
    assert (found.method.held_out, found.scaled[0].tolist(), found.budget) == (True, [1, 3], 4)


def test_an_import_with_one_configuration_for_each_environment_was_not_tuned():
    whole = group({"a": {"x": [1, 2], "y": [0, 0]}, "b": {"x": [0, 0], "y": [3, 4]}}, name="first")
    first = imported(replace(whole, runs=tuple(result for result in whole.runs if result.score)))
    found, _ = compared(first, group({"c": {"x": [0, 9], "y": [0, 9]}}, name="second")).methods
    assert ({env: each.mean for env, each in found.estimates.items()}, found.budget) == ({"x": 1.5, "y": 3.5}, 0)


MEANS = [5.0, 6.0, 2.0, 1.0, 9.0, 10.0, 9.8, 9.7]  # in the order in which they were tried


@pytest.mark.parametrize(
    ("kind", "fresh", "luck"),
    [
        ({}, 10 + TEN / 10, Luck(0, 0)),  # a grid with a clear leader always chooses it
        ({}, 10 + TEN * 2, Luck(0.3, 0)),  # with more noise, it might choose 9.8 or 9.7
        ({}, 7 + TEN / 10, Luck(0, 2.8)),  # the leader disappoints, and the runner-up had 9.8
        ({"space": {}}, 10 + TEN / 10, Luck(4, 0)),  # the fifth best has 6
        ({"space": {}, "adaptive": True}, 10 + TEN / 10, Luck(8, 0)),  # the third best of the first four has 2
    ],
)
def test_the_luck_of_a_tuning(kind, fresh, luck):
    (found,) = compared(tuned("first", MEANS, fresh, **kind), group({"a": [0]}, name="second")).methods[0].luck
    assert (found.below, found.above) == pytest.approx((luck.below, luck.above))


def test_a_lead_within_the_luck_of_tuning_separates_the_configurations_and_not_the_methods():
    search = tuned("search", MEANS, 10 + TEN, space={})
    (close,), (far,) = (compared(search, group({"a": (at + TEN).tolist()}, name="fixed")).pairs for at in (7, 5))
    assert (close.differs, close.better) == (True, None)
    assert far.better is far.first


def test_identical_methods_that_are_tuned_separately_are_seldom_called_better():
    rng, verdicts = np.random.default_rng(0), []

    def searched(name):
        truths = rng.normal(0, 1, 8)
        seen = truths + rng.normal(0, 0.3, 8)
        return tuned(name, seen, rng.normal(truths[seen.argmax()], 0.3, 10), space={})

    for _ in range(100):
        (pair,) = compared(searched("first"), searched("second")).pairs
        verdicts.append((pair.differs, pair.better is not None))
    differ, better = np.mean(verdicts, axis=0)
    assert better <= 0.05
    assert differ > 0.4  # so a test of the fresh seeds alone would not do


def test_sensitivity_counts_the_configurations_near_the_best_and_an_early_look_in_part():
    stopped = Outcome("stopped", {"return": curve([1, 1])}, stopped_at=250)
    scores = {"a": [100, 100], "b": [91], "c": [89], "d": [stopped]}
    first = group(scores, fresh={"a": [100]}, scoring=Scoring(normalize={"": (0, 100)}))
    found = compared(first, replace(first, name="second")).methods[0]
    assert (found.sensitivity.near, found.sensitivity.uneven, found.configs_tried) == (0.5, True, 4)
    assert (found.sensitivity.budgets[-1], found.sensitivity.expected[-1]) == pytest.approx((4.25, 1))


def test_the_expected_best_is_the_average_over_every_choice():
    means = np.random.default_rng(0).normal(size=7)
    expected = [np.mean([max(chosen) for chosen in combinations(means, size)]) for size in range(1, 8)]
    assert expected_best(means) == pytest.approx(expected)
