import gymnasium as gym
import numpy as np
import pytest

from sweep.agents.environments.pendulum import ScalarPendulum


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("changes", [{}, {"g": 3.7, "l": 0.6, "m": 1.3, "max_torque": 1.1, "max_speed": 3}])
def test_it_gives_the_bits_of_gymnasiums_pendulum(dtype, changes):
    ours, theirs = ScalarPendulum(), gym.make("Pendulum-v1").unwrapped
    random = np.random.default_rng(0)
    for env in (ours, theirs):
        vars(env).update(changes)
    for seed in range(10):
        assert ours.reset(seed=seed)[0].tobytes() == theirs.reset(seed=seed)[0].tobytes()
        for action in random.normal(random.normal(), 1.5, (300, 1)).astype(dtype):
            (observation, *rest), (expected, *expected_rest) = ours.step(action), theirs.step(action)
            assert (observation.tobytes(), rest) == (expected.tobytes(), expected_rest)
            assert ours.state.tobytes() == theirs.state.tobytes()
