"""Each statistic against values worked out on paper, or by scipy.stats, which the product doesn't use."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from sweep.analysis import stability
from sweep.analysis.estimates import average, estimate, holm, probability_above, welch
from sweep.model import Trainer
from tests.analysis.sweeps import config, result

TEN = [1, 2, 3, 4, 5, 6, 7, 8, 9, 100]


def test_the_interval_is_students():
    assert estimate([1, 2, 3, 4, 5]).ci == approx((3 - 2.776445 * 0.5**0.5, 3 + 2.776445 * 0.5**0.5))
    assert estimate([0.1] * 7).ci == (0.1, 0.1)
    assert estimate([3]).ci is None


@pytest.mark.parametrize("seed", range(10))
def test_welch_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(0, 1, rng.integers(2, 12)), rng.normal(1, 3, rng.integers(2, 12))
    ours, theirs = (
        welch(estimate(first.tolist()), estimate(second.tolist())),
        stats.ttest_ind(first, second, equal_var=False),
    )
    assert ours.p == approx(theirs.pvalue)
    assert ours.ci == approx(tuple(theirs.confidence_interval()))


def test_constant_samples_get_the_permutation_test():
    assert welch(estimate([0.1] * 5), estimate([0.1] * 3)).p == 1
    assert welch(estimate([0.3] * 5), estimate([0.1] * 5)).p == 2 / 252
    assert welch(estimate([0.3] * 3), estimate([0.1] * 2)).p == 2 / 10
    assert welch(estimate([1]), estimate([1, 2])) is None


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scores_neither_overflow_nor_vanish(scale):
    plain = welch(estimate([1, 2, 3]), estimate([3, 5, 7]))
    scaled = welch(estimate([scale, 2 * scale, 3 * scale]), estimate([3 * scale, 5 * scale, 7 * scale]))
    assert scaled.p == approx(plain.p)


def test_an_average_has_satterthwaites_degrees_of_freedom():
    both = average([estimate([1, 2, 3]), estimate([2, 4, 6, 8, 10])])  # squared errors 1/3 and 2
    assert (both.n, both.mean) == (3, 4)
    assert both.error == approx(math.sqrt(7 / 3) / 2)
    assert both.df == approx((7 / 3) ** 2 / ((1 / 3) ** 2 / 2 + 2**2 / 4))


def test_holm_steps_down_and_never_reorders():
    assert holm([0.01, 0.04, 0.03, 0.005]) == approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.9]) == [1, 1]


def test_ties_count_half():
    assert probability_above([1, 3], [1, 2]) == 2.5 / 4


def test_spread_by_hand():
    found = stability.spread(TEN, larger_is_better=True)
    assert found == stability.Spread(iqm=5.5, sd=approx(np.std(TEN, ddof=1)), iqr=4.5, worst=1, worst_quarter=2)
    mirrored = stability.spread(TEN, larger_is_better=False)
    assert (mirrored.iqr, mirrored.worst, mirrored.worst_quarter) == (4.5, 100, 39)


@pytest.mark.parametrize("n", range(1, 14))
def test_the_iqm_is_a_trimmed_mean(n):
    scores = np.random.default_rng(n).lognormal(size=n).tolist()
    assert stability.iqm(scores) == approx(stats.trim_mean(scores, 0.25))


def test_yuens_interval_by_hand():
    # Winsorized: 3 3 3 4 5 6 7 8 8 8, with squares about 5.5 that sum to 42.5. Six are kept; t(5) is 2.570582.
    half = 2.570582 * math.sqrt(42.5 / (6 * 5))
    assert stability.yuen_interval(TEN) == approx((5.5 - half, 5.5 + half))


def test_the_bootstrap_agrees_with_scipys_and_mirrors():
    scores = np.random.default_rng(0).lognormal(size=25)
    theirs = stats.bootstrap((scores,), lambda x, axis: stats.trim_mean(x, 0.25, axis=axis), method="percentile", rng=0)
    low, high = stability.bootstrap_interval(scores.tolist())
    assert (low, high) == approx(tuple(theirs.confidence_interval), rel=0.04)
    assert stability.bootstrap_interval((-scores).tolist()) == approx((-high, -low))


def test_the_iqms_interval_is_the_wider_one():
    outlier, even = [0, 500, 500, 500, 500], [1, 2, 3, 4, 5]
    assert stability.yuen_interval(outlier) == (500, 500)
    assert stability.iqm_interval(outlier) == stability.bootstrap_interval(outlier) != (500, 500)
    assert stability.iqm_interval(even) == stability.yuen_interval(even)


@pytest.mark.parametrize("count", [0, 3, 5])
def test_clopper_pearson_agrees_with_scipy(count):
    assert stability.clopper_pearson(count, 5) == approx(tuple(stats.binomtest(count, 5).proportion_ci()))


def test_equal_curves_suggest_an_ignored_seed_only_in_the_users_code():
    def ignores(owner, *curves):
        return stability.ignores_seed([result(owner, seed, values) for seed, values in enumerate(curves)], "return")

    assert ignores(config(), [1, 2], [1, 2])
    assert not ignores(config(), [0, 2], [1, 2])
    assert not ignores(config(), [1, 2])
    assert not ignores(config(trainer=Trainer("agent", "dqn")), [1, 2], [1, 2])
