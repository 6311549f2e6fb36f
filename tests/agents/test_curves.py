import numpy as np
import pytest

import sweep
from sweep.agents.curves import MOST_POINTS, Curves, next_evaluation


@pytest.mark.parametrize(
    ("steps", "evaluation", "expected"),
    [
        (100, {}, list(range(5, 101, 5))),
        (10, {"count": 3}, [4, 7, 10]),
        (3, {"count": 20}, [1, 2, 3]),
        (100, {"every": 40}, [40, 80, 100]),
        (10, {"every": 40}, [10]),
    ],
)
def test_evaluations_are_evenly_spaced_and_end_with_the_run(steps, evaluation, expected):
    found = [0]
    while found[-1] < steps:
        found.append(next_evaluation(found[-1], steps, evaluation))
    assert found[1:] == expected


def test_many_episodes_make_a_bounded_curve_with_the_right_means():
    returns, curves = np.random.default_rng(0).normal(size=5 * MOST_POINTS), Curves(10 * MOST_POINTS)
    for number, value in enumerate(returns, 1):
        curves.add_episodes(2 * number, [value])
    steps, values, counts = zip(*curves.metrics()["train_return"], strict=True)
    assert steps == tuple(range(10, 10 * MOST_POINTS + 1, 10))
    assert set(counts) == {5}
    assert values == pytest.approx(returns.reshape(-1, 5).mean(1))
    assert curves.metrics()["train_return_100"][-1] == (10 * MOST_POINTS, pytest.approx(returns[-100:].mean()), 5)


def test_a_random_agent_scores_its_mean_episode_on_cartpole(tmp_path):
    definition = {"name": "r", "agent": "random", "env": "CartPole-v1", "steps": 60_000, "seeds": 1}
    results = sweep.run(definition | {"score": {"metric": "train_return", "window": 1}}, results=tmp_path, quiet=True)
    assert results.runs()[0]["score"] == pytest.approx(22.2, abs=0.7)
