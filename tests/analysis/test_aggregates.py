import numpy as np
import pytest
from scipy import stats

from sweep.analysis.aggregates import improvement, pooled_iqm, pooled_iqm_interval, profile
from sweep.analysis.intervals import peers_of

# An environment to a row. They have ties, and numbers of runs that four does not divide.
FIRST = np.array(
    [
        [0.91, 1.04, 0.38, 0.77, 0.85, 0.12, 0.99],
        [0.12, 0.47, 0.52, 0.0, 0.33, 0.41, 0.0],
        [0.55, 0.55, 0.81, 0.66, 1.32, 0.6, 0.72],
    ]
)
SECOND = np.array([[0.64, 0.77, 0.2, 0.81, 0.49], [0.0, 0.29, 0.58, 0.0, 0.18], [0.55, 0.43, 0.7, -0.15, 0.62]])


def test_the_point_estimates_are_those_that_rliable_1_2_0_gave():
    assert [pooled_iqm(FIRST), pooled_iqm(SECOND)] == pytest.approx([0.5854545454545456, 0.44222222222222224], 1e-12)
    assert improvement(FIRST, SECOND).probability == pytest.approx(0.6809523809523809, 1e-12)
    shares, _, _ = profile(FIRST, np.array([0, 0.55, 0.9]))
    assert shares == pytest.approx([0.9047619047619048, 0.47619047619047616, 0.19047619047619047], 1e-12)


def test_an_environment_with_more_seeds_weighs_no_more():
    few, many = np.zeros(4), np.ones(40)
    assert pooled_iqm([few, many]) == pytest.approx(0.5)
    assert profile([few, many], np.array([0.5]))[0] == pytest.approx([0.5])
    assert improvement([few, many], [few + 1, few]).probability == 0.5


def test_on_one_environment_the_test_is_mann_and_whitneys():
    first, second = np.arange(10) + 3.5, np.arange(10.0)
    expected = stats.mannwhitneyu(first, second, method="asymptotic").pvalue
    assert improvement([first], [second]).p == pytest.approx(expected)


def test_a_profiles_interval_is_clopper_and_pearsons():
    _, low, high = profile([np.arange(10.0)], np.array([6.5]))
    assert (low[0], high[0]) == pytest.approx(stats.binomtest(3, 10).proportion_ci())


def test_the_intervals_hold_their_estimates_and_agree_with_the_test():
    rng = np.random.default_rng(0)
    for _ in range(40):
        envs, digits = rng.integers(1, 4), rng.integers(3)
        first, second = ([rng.normal(at, 1, rng.integers(2, 9)).round(digits) for _ in range(envs)] for at in (1, 0))
        found, mirrored = improvement(first, second), improvement(second, first)
        assert 0 <= found.interval[0] <= found.probability <= found.interval[1] <= 1
        assert (found.p < 0.05) == (not found.interval[0] <= 0.5 <= found.interval[1])
        assert (mirrored.probability, mirrored.p) == pytest.approx((1 - found.probability, found.p))
        peers = [peers_of(pair) for pair in zip(first, second, strict=True)]
        low, high = pooled_iqm_interval(first, peers)
        assert low <= pooled_iqm(first) <= high
        assert pooled_iqm_interval([scores[::-1] for scores in first], peers) == (low, high)


def test_one_seed_gives_no_interval_of_the_iqm():
    assert pooled_iqm_interval([np.ones(1)], [peers_of([[1.0]])]) is None
