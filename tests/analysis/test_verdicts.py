from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sweep.analysis.groups import analyse, fresh_contrast, leader, overall
from sweep.analysis.samples import samples, scales
from sweep.model import Outcome, Round, Scoring
from tests.analysis.sweeps import FAILED, NAN, PENDING, curve, group, key

NOISE = np.array([-2, -1, 0, 1, 2])  # a standard error of √½, so that a difference of d has t = d on 8 df


def around(**means):
    return {name: (NOISE + mean).tolist() for name, mean in means.items()}


def order(analysis):
    return "".join(standing.config.label for standing in analysis.ranked)


def contenders(analysis):
    return "".join(standing.config.label for standing in analysis.ranked if standing.contender)


def test_the_mean_leads_and_not_the_lucky_seed():
    assert leader(group({"a": [0, 0, 0, 0, 40], "b": [9, 10, 10, 10, 11]})) == key("b")


@pytest.mark.parametrize(("gap", "winner"), [(2.30, False), (2.31, True)])  # t(8) at 97.5% is 2.306
def test_a_winner_passes_a_two_sided_test_against_every_other(gap, winner):
    assert overall(group(around(a=gap, b=0, c=-9))).winner is winner


def test_contenders_are_tested_one_sided_at_a_level_shared_among_them():
    # Four comparisons: t(8) at 1 - 0.0125 is 2.752.
    assert contenders(overall(group(around(a=0, b=-1, c=-2.7, d=-2.8, e=-9)))) == "abc"
    assert contenders(overall(group(around(a=0, b=-1.85)))) == "ab"  # t(8) at 95% is 1.860
    assert contenders(overall(group(around(a=0, b=-1.87)))) == "a"


def test_few_seeds_give_no_winner_however_large_the_gap():
    assert not overall(group({"a": [100, 101, 102, 103], "b": [0, 1, 2, 3]})).winner
    one = overall(group({"a": [100], "b": [0]}))
    assert (one.winner, contenders(one)) == (False, "ab")
    assert not overall(group(around(a=0))).winner


def test_there_is_no_winner_until_every_run_has_finished():
    scores = around(a=50, b=0)
    assert overall(group(scores)).winner
    assert not overall(group({name: [*seeds, PENDING] for name, seeds in scores.items()})).winner


def test_diverged_runs_count_at_the_worst_and_half_of_them_rank_a_configuration_last():
    analysis = overall(group({"a": [NAN, NAN, NAN, 900, 1000], **around(b=10, c=2), "d": [NAN, 30, 30, 30, 30]}))
    assert order(analysis) == "dbca"
    assert [standing.sample.mean for standing in analysis.ranked] == [24, 10, 2, 380]
    assert analysis.passed_over.key == key("a")
    assert not analysis.winner
    assert order(overall(group({"a": [NAN, 99], "b": [1, 2]}))) == "ba"


def test_missing_seeds_rank_below_complete_ones_and_above_divergence():
    scores = {"a": [FAILED, FAILED], "b": [NAN, 99], "c": [FAILED, 50], "d": [PENDING, 60], "e": [1, 2]}
    analysis = overall(group(scores))
    assert order(analysis) == "edcba"
    assert [standing.sample.missing for standing in analysis.ranked] == [0, 1, 1, 0, 2]


@pytest.mark.parametrize("what", [NAN, FAILED, PENDING])
def test_nothing_finite_means_no_leader(what):
    assert leader(group({"a": [what] * 2, "b": [what] * 2})) is None


def test_an_eliminated_configuration_never_ranks_above_a_finalist_nor_blocks_a_winner():
    stopped = Outcome("stopped", {"return": curve([5000])}, stopped_at=100)
    scores = {"a": [stopped], "b": [1000], "c": [500, 501], **around(d=0, e=10)}
    stages = [(1, 0.3, "abcde"), (1, 1, "bcde"), (2, 1, "cde"), (5, 1, "de")]
    rounds = tuple(Round(len(names), seeds, share, tuple(map(key, names))) for seeds, share, names in stages)
    raced = group(scores, rounds=rounds, eliminated={key("a"): 0, key("b"): 1, key("c"): 2})
    analysis = overall(raced)
    assert (order(analysis), contenders(analysis), analysis.winner) == ("edcba", "e", True)
    assert (analysis.ranked[-1].sample.mean, analysis.ranked[-1].sample.early) == (None, 5000)
    assert not overall(replace(raced, rounds=(*rounds, Round(1, 8)))).winner


def test_differences_from_the_baseline_are_corrected_by_holm():
    found = overall(group(around(a=0, b=2.5, c=6, d=-0.5), baseline="a")).differences
    assert key("a") not in found
    assert [found[key(name)].real for name in "bcd"] == [False, True, False]
    assert found[key("b")].contrast.p < 0.05
    assert found[key("b")].adjusted_p == approx(2 * 2 * stats.t.sf(2.5, 8))
    assert found[key("c")].contrast.ci == approx((6 - 2.306004, 6 + 2.306004))
    assert found[key("b")].probability_better == 22 / 25


def test_the_first_rival_is_one_that_denies_the_win():
    # b and c are contenders, but only c survives the two-sided test: it is 0.45 standard deviations behind.
    analysis = overall(group(around(a=0, b=-2.4, d=-50, e=-50) | {"c": (5 * NOISE - 2.55).tolist()}))
    assert [rival.config.label for rival in analysis.rivals] == ["c", "b"]


def test_environments_are_scaled_and_weigh_the_same():
    scores = {"a": {"big": [900, 1100], "small": [0, 0.2]}, "b": {"big": [700, 900], "small": [0.8, 1.0]}}
    scoring = Scoring(normalize={"big": (0, 1000), "small": (0, 1)})
    big, small, both = analyse(group(scores, scoring=scoring))
    assert [(a.env, order(a)) for a in (big, small, both)] == [("big", "ab"), ("small", "ba"), ("*", "ba")]
    assert both.leader.sample.estimate.mean == approx(0.85)
    assert both.leader.sample.estimate.error == approx(0.02**0.5 / 2)
    assert both.leader.sample.estimate.df == approx(2)


def test_without_bounds_the_scale_is_from_percentiles_even_when_rewards_are_sparse():
    found = scales(group({"a": {"x": list(range(101)), "sparse": [0] * 100 + [4], "flat": [0] * 3, "lost": [NAN]}}))
    assert found == {"x": (5, 95), "sparse": (0, 4), "flat": (0, 1)}


def test_fresh_seeds_never_feed_back_into_the_ranking():
    scores = {"a": [10, 11, 12, 13, NAN], "b": [1, 2, 3, 4, 5]}
    fresh = {"a": [-500, -400, NAN, -300, -300], "b": [900, 901, 902, 901, 901]}
    confirmed = overall(group(scores, fresh=fresh, baseline="b"))
    assert replace(confirmed, fresh={}) == overall(group(scores, baseline="b"))
    assert list(confirmed.fresh[key("a")].scores.values()) == [-500, -400, -500, -300, -300]
    assert fresh_contrast(confirmed, key("b")).difference == approx(-400 - 901)


def random_scores(rng):
    envs, seeds = ["x", "y"][: rng.integers(1, 3)], rng.integers(1, 9)

    def draw(level):
        return np.where(rng.random(seeds) < 0.08, NAN, rng.normal(level, rng.uniform(0.3, 1.5), seeds))

    return {name: {env: draw(rng.normal(0, 2)) for env in envs} for name in "abcd"}


def verdicts(scores, change, **more):
    changed = {name: {env: change(seeds).tolist() for env, seeds in envs.items()} for name, envs in scores.items()}
    return [
        (order(a), contenders(a), a.winner, {k: d.real for k, d in a.differences.items()})
        for a in analyse(group(changed, baseline="a", **more))
    ]


@pytest.mark.parametrize("seed", range(40))
def test_no_verdict_depends_on_the_order_of_seeds_the_units_or_the_direction(seed):
    rng = np.random.default_rng(seed)
    scores = random_scores(rng)
    expected = verdicts(scores, np.asarray)
    assert verdicts(scores, rng.permutation) == expected
    assert verdicts(scores, lambda seeds: seeds * 1e4 - 3e6) == expected
    assert verdicts(scores, lambda seeds: seeds * 1e-9) == expected
    assert verdicts(scores, np.negative, scoring=Scoring(direction="minimize")) == expected


def test_a_sample_is_exactly_its_scores():
    assert samples(group({"a": [0.1, 0.7]}), None)[key("a")].scores == {0: 0.1, 1: 0.7}
