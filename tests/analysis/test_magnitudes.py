"""Scores near the largest float give the statistics that the same scores give in smaller units."""

import math

import numpy as np
import pytest

from sweep.analysis import magnitudes
from sweep.analysis.collapses import FallFinder
from sweep.analysis.estimates import average, estimate, welch
from sweep.analysis.samples import OVERALL, samples
from sweep.analysis.stability import iqm_interval, spread
from sweep.model import Scoring
from tests.analysis.sweeps import group, key

FIRST, SECOND = [1.7, 1.6, 1.7, -1.7, 1.5], [-1.7, -1.6, -1.5, -1.7, -1.4]
UNIT = 1e308


def huge(scores):
    return [score * UNIT for score in scores]


def test_a_mean_and_its_error_are_finite_where_the_standard_deviation_is_not():
    found = estimate([1.7e308, -1.7e308])
    assert (found.mean, found.error) == (0, pytest.approx(1.7e308))
    assert average([found] * 4).error == pytest.approx(0.85e308)
    assert spread([1.7e308, -1.7e308], True).sd == math.inf
    assert magnitudes.mean([1.7e308, 1.5e308]) == pytest.approx(1.6e308)


def test_a_difference_that_no_float_holds_is_still_tested():
    small, large = ([estimate(units(FIRST)), estimate(units(SECOND))] for units in (list, huge))
    assert welch(*large).difference == math.inf
    assert welch(*large).p == pytest.approx(welch(*small).p)
    assert welch(*large).ci[0] == pytest.approx(welch(*small).ci[0] * UNIT)


def test_spreads_and_curves():
    assert spread(huge(FIRST), True).iqr == pytest.approx(0.2e308)
    assert iqm_interval(huge(SECOND)) == pytest.approx(huge(iqm_interval(SECOND)))
    falls = FallFinder(Scoring(), []).falls(group({"a": [[1.7e308, 0.1e308], [1.7e308, 0.3e308]]}).runs)
    assert falls.sizes == pytest.approx((1.6e308, 1.4e308))
    curves = [np.array([[0, 4], [-1.7e308, 1.7e308]]), np.array([[0, 4], [1.7e308, 1.7e308]])]
    assert magnitudes.interpolated_mean(np.array([2.0, 4.0]), curves) == pytest.approx([0.85e308, 1.7e308])


def test_environments_are_scaled_alike():
    def mean(units):
        both = group({"a": {"x": units(FIRST), "y": [1, 2]}, "b": {"x": units(SECOND), "y": [3, 4]}})
        return samples(both, OVERALL)[key("a")].mean

    assert mean(huge) == pytest.approx(mean(list))
