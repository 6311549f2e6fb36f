import math
import random
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from sweep.analysis.estimates import estimate
from sweep.analysis.groups import overall
from sweep.analysis.intervals import PSEUDO_SEED, estimate_among, margins, peers_of
from sweep.report import markup, terminal
from sweep.report.documents import report_json
from sweep.report.plots.style import error_bars
from tests.analysis.sweeps import group, key, sweep

LUCKY = {"lucky": [500] * 5, "unlucky": [500, 500, 20, 500, 500], "poor": [10, 30, 20, 15, 25]}


def mean_interval(scores, peers):
    return estimate_among(scores, peers).interval


def test_equal_seeds_reach_towards_a_failure_that_another_configuration_has_shown():
    low, high = mean_interval(LUCKY["lucky"], peers_of(LUCKY.values()))
    assert low == pytest.approx(500 - 480 * stats.beta.ppf(0.975, PSEUDO_SEED, 5))
    assert high == 500  # no seed of the group has been higher


def test_the_margins_are_close_to_those_of_a_bootstrap_with_random_weights():
    scores = np.array([1.0, 2.0, 2.5, 4.0, 4.5, 6.0, 7.0, 9.0])
    weights = np.random.default_rng(0).dirichlet([1] * 8 + [PSEUDO_SEED], 50_000)
    below, above = margins(scores, lowest=-20, highest=9, widest=10)
    assert below == pytest.approx(4.5 - np.quantile(weights @ [*scores, -5.5], 0.025), rel=0.1)
    assert above == pytest.approx(np.quantile(weights @ [*scores, 9], 0.975) - 4.5, rel=0.1)


def test_it_covers_where_one_seed_in_five_never_learns_and_students_does_not():
    rng, ours, students = random.Random(0), 0, 0
    for _ in range(200):
        samples = [[(rng.random() > 0.2) + rng.gauss(0, 0.05) for _ in range(5)] for _ in range(8)]
        (low, high), (t_low, t_high) = mean_interval(samples[0], peers_of(samples)), estimate(samples[0]).ci
        assert low <= t_low <= t_high <= high
        ours, students = ours + (low <= 0.8 <= high), students + (t_low <= 0.8 <= t_high)
    assert students < 160 < 185 < ours


@pytest.mark.parametrize("size", [1e-300, 1e200, sys.float_info.max / 500])
def test_it_scales_with_the_scores_and_mirrors(size):
    scaled = [[-score * size for score in scores] for scores in LUCKY.values()]
    low, high = mean_interval(LUCKY["lucky"], peers_of(LUCKY.values()))
    assert mean_interval(scaled[0], peers_of(scaled)) == pytest.approx((-high * size, -low * size), rel=1e-9, abs=0)


def test_one_seed_has_no_interval_and_a_constant_group_has_no_width():
    assert mean_interval([3.0], peers_of([[3.0], [1.0, 9.0]])) is None
    assert mean_interval([0.1] * 3, peers_of([[0.1] * 3, [7.0] * 3])) == (0.1, 0.1)


def test_fresh_seeds_borrow_from_the_tuning_seeds_but_never_lend_to_them():
    plain, confirmed = overall(group(LUCKY)), overall(group(LUCKY, fresh={"lucky": [500] * 5, "poor": [-900, 30]}))
    assert confirmed.ranked == plain.ranked
    alone = overall(group(LUCKY, fresh={"lucky": [500] * 5})).fresh[key("lucky")].estimate
    assert alone.interval == plain.leader.sample.estimate.interval


def test_over_environments_the_margins_add_in_squares():
    one = overall(group(LUCKY)).leader.sample.estimate
    two = overall(group({name: {"a": scores, "b": scores} for name, scores in LUCKY.items()})).leader.sample.estimate
    low, high = np.percentile([score for scores in LUCKY.values() for score in scores], [5, 95])
    assert two.margins[0] == pytest.approx(one.margins[0] / (high - low) / math.sqrt(2))


def test_reports_show_it_and_the_json_keeps_students_too():
    results = sweep(group(LUCKY))
    entry = report_json(results)["groups"][0]["configs"][0]
    assert (entry["ci"], entry["interval"]) == ([500, 500], [pytest.approx(366, abs=1), 500])
    for text in (terminal.summary(results), markup.markdown(results), markup.latex(results)):
        assert "366 to 500" in text and "rare failure" not in text
    plain = markup.latex(sweep(replace(group(LUCKY), t_intervals=True)))
    assert "500 to 500" in plain and "366 to" not in plain and "Student's t" in plain


def test_a_note_says_when_there_are_too_few_configurations_to_borrow_from():
    results = sweep(group({"a": [1, 2, 3], "b": [2, 3, 5]}))
    assert "only two configurations" in terminal.summary(results, 200).lower()
    assert report_json(results)["warnings"] == []


def test_a_bar_is_drawn_to_both_ends():
    bars = error_bars([5.0], [(1.0, 6.0)], "red")
    assert (bars["arrayminus"], bars["array"], bars["symmetric"]) == ([4], [1], False)
