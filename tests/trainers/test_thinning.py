import contextlib
import math

import numpy as np
import pytest

from sweep.analysis.curves import step_weighted_mean, window_mean
from sweep.model import Curve
from sweep.trainers.thinning import KEPT_WHOLE, Gathered


def gather(steps, values):
    with contextlib.closing(Gathered()) as gathered:
        gathered.add(((0, float(step), float(value)) for step, value in zip(steps, values, strict=True)), "log")
        return gathered.curve(0)


def test_a_short_curve_is_sorted_and_episodes_at_one_step_become_their_mean():
    assert gather([10, 300, 290, 300], [1, 5, 6, 7]) == Curve((10, 290, 300), (1, 6, 6), (1, 1, 2))
    assert len(gather(range(KEPT_WHOLE), range(KEPT_WHOLE)).steps) == KEPT_WHOLE


@pytest.mark.parametrize("seed", range(2))
def test_a_long_curve_keeps_its_scores(seed):
    rng = np.random.default_rng(seed)
    # As on CartPole, an episode's return is its length, so the bad ones are many and short.
    returns = np.where(rng.random(30_000) < np.linspace(0, 0.6, 30_000), rng.normal(500, 30, 30_000), 10).round()
    steps = returns.cumsum()
    curve = gather(steps, returns)
    kept_steps, kept = np.array(curve.steps), np.array(curve.values)

    assert len(kept) < 1500
    assert (np.diff(kept_steps) > 0).all()
    assert sum(curve.counts) == len(returns)
    whole = Curve(tuple(steps), tuple(returns))
    for window in (0.05, 0.1, 0.25, 1):
        assert window_mean(curve, window) == pytest.approx(window_mean(whole, window), rel=1e-12)
    assert (kept.max(), kept.min()) == (returns.max(), returns.min())
    for threshold in (400, 560, returns.max()):
        late = kept_steps[np.argmax(kept >= threshold)] - steps[np.argmax(returns >= threshold)]
        assert 0 <= late <= steps[-1] / 800


@pytest.mark.parametrize("window", [0.1, 0.37, 1])
def test_a_long_evenly_spaced_curve_keeps_the_weights_of_evaluations(window):
    steps, values = np.arange(1, 7778) * 200.0, np.random.default_rng(0).normal(size=7777)
    expected = step_weighted_mean(Curve(tuple(steps), tuple(values)), window)
    assert window_mean(gather(steps, values), window) == pytest.approx(expected, rel=1e-9)


def test_a_curve_of_nothing_but_records_is_bounded_too():
    values = [(-1) ** step * step for step in range(30_000)]
    curve = gather(range(30_000), values)
    assert len(curve.steps) <= 5 * 800 + 200
    assert (min(curve.values), max(curve.values)) == (min(values), max(values))


def test_divergence_survives():
    kept = gather(range(5000), [math.nan] + [1.0] * 4990 + [math.nan] + [1.0] * 8).values
    assert math.isnan(kept[0])
    assert np.isnan(kept[-5:]).any()
    assert np.nanmax(kept) == 1
