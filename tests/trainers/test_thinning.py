import math

import numpy as np
import pytest

from sweep.trainers.thinning import KEPT_WHOLE, Gathered


def gather(steps, values):
    gathered = Gathered()
    for step, value in zip(steps, values, strict=True):
        gathered.add(float(step), float(value))
    curve = gathered.curve()
    return np.array(curve.steps), np.array(curve.values)


def mean_over(window, steps, values):
    weights = np.diff(np.maximum(np.r_[0, steps], steps[-1] * (1 - window)))
    return np.average(values, weights=weights)


def test_a_short_curve_is_only_sorted_and_a_repeated_step_keeps_its_last_value():
    steps, values = gather([3, 1, 3], [5, 6, 7])
    assert (list(steps), list(values)) == ([1, 3], [6, 7])
    assert len(gather(range(KEPT_WHOLE), range(KEPT_WHOLE))[0]) == KEPT_WHOLE


@pytest.mark.parametrize("seed", range(3))
def test_a_long_curve_keeps_its_scores(seed):
    rng = np.random.default_rng(seed)
    # As on CartPole, an episode's return is its length, so the bad ones are many and short.
    returns = np.where(rng.random(60_000) < np.linspace(0, 0.6, 60_000), rng.normal(500, 30, 60_000), 10).round()
    steps = returns.cumsum()
    kept_steps, kept = gather(steps, returns)

    assert len(kept) < 1500
    assert (np.diff(kept_steps) > 0).all()
    assert mean_over(1, kept_steps, kept) == pytest.approx(mean_over(1, steps, returns), rel=1e-12)
    assert mean_over(0.1, kept_steps, kept) == pytest.approx(mean_over(0.1, steps, returns), rel=1e-3)
    assert (kept.max(), kept.min()) == (returns.max(), returns.min())
    for threshold in (400, 560, returns.max()):
        late = kept_steps[np.argmax(kept >= threshold)] - steps[np.argmax(returns >= threshold)]
        assert 0 <= late <= steps[-1] / 512


def test_a_curve_of_nothing_but_records_is_bounded_too():
    values = [(-1) ** step * step for step in range(50_000)]
    steps, kept = gather(range(50_000), values)
    assert len(steps) <= 5 * 1025 + 1
    assert (kept.min(), kept.max()) == (min(values), max(values))


def test_divergence_survives():
    _, kept = gather(range(5000), [math.nan] + [1.0] * 4990 + [math.nan] + [1.0] * 8)
    assert math.isnan(kept[0])
    assert np.isnan(kept[-5:]).any()
    assert np.nanmax(kept) == 1
