"""Rewards that come as arrays, and bounds at the largest float."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from sweep.agents.environments.actions import describe_actions
from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.options import EnvOptions
from tests.agents.environments.toys import HERE, Counter, Echo, Signals, in_step

LARGEST_32, LARGEST_64 = float(np.finfo(np.float32).max), float(np.finfo(np.float64).max)


class Boxed(gym.Wrapper):
    def __init__(self, env, shape=(1,)):
        super().__init__(env)
        self.shape = shape

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, np.full(self.shape, reward), [terminated], np.array([[truncated]]), info


class Columns(gym.vector.VectorWrapper):
    def step(self, actions):
        observation, *outcome, info = self.env.step(actions)
        return observation, *(each[:, None] for each in outcome), info


class BoxedTeam(Signals):
    def step(self, actions):
        cues, rewards, gone, *rest = super().step(actions)
        return cues, {agent: np.ones(1) for agent in rewards}, {agent: np.array([gone[agent]]) for agent in gone}, *rest


def acting_in(low, high, dtype=np.float32):
    return Echo(spaces.Discrete(2), 1, spaces.Box(np.array(low, dtype), np.array(high, dtype), dtype=dtype))


@pytest.mark.parametrize(
    ("factory", "options", "returns"),
    [
        (lambda: Boxed(Counter()), {}, [3]),
        (lambda: Boxed(Counter(6)), {"action_repeat": 2, "wrappers": ["ClipAction"]}, [6]),
        (Counter, {"wrappers": ["test_numbers.py:Boxed"]}, [3]),
        (lambda: gym.vector.SyncVectorEnv([lambda: Boxed(Counter())] * 2), {}, [3, 3]),
        (lambda: Columns(in_step()), {}, [3, 3]),
        (lambda: BoxedTeam((1, 3)), {}, [2]),
    ],
)
def test_a_reward_or_flag_of_one_element_is_a_number(built, factory, options, returns):
    envs = built(factory, **options)
    actions = np.zeros(envs.n, int) if envs.spaces.discrete else np.zeros((envs.n, 1), np.float32)
    assert [list(envs.step(actions).returns) for _ in range(3)] == [[], [], returns]


def test_a_reward_of_several_elements_is_refused(built):
    with pytest.raises(EnvError, match=r"a reward of shape \(2,\); it must be one number"):
        built(lambda: Boxed(Counter(), (2,))).step(np.zeros((1, 1)))


@pytest.mark.parametrize(
    ("largest", "dtype"),
    [(LARGEST_32, np.float32), (3.4e38, np.float32), (LARGEST_32, np.float64), (LARGEST_64, np.float64)],
)
@pytest.mark.parametrize("vector", [False, True])
def test_a_bound_at_the_largest_float_is_no_bound(built, largest, dtype, vector):
    def single():
        return acting_in([-largest, 0, 0], [largest, largest, 10], dtype)

    envs = built(lambda: gym.vector.SyncVectorEnv([single]) if vector else single())
    assert envs.decode(np.array([[3, -0.5, 0.5]]), None).tolist() == [[3, 0, 7.5]]
    assert envs.spaces.env_actions["high"] == [np.inf, np.inf, 10]  # which the saved policy reads


def test_wrappers_see_no_bound_either(built):
    space = spaces.Box(-LARGEST_32, LARGEST_32, (1,))
    envs = built(lambda: Echo(space, np.ones(1, np.float32), spaces.Discrete(2)), wrappers=["FlattenObservation"])
    assert not envs.scenes[0].env.observation_space.is_bounded("above")


def test_a_policy_that_was_scaled_to_the_largest_float_still_is(built):
    env = acting_in([-LARGEST_32], [LARGEST_32])
    now = built(lambda: env).spaces
    then = replace(now, env_actions=describe_actions(env.action_space))
    batches = (SceneBatch("mine:make", EnvOptions(), 1, HERE, trained=each) for each in (then, now))
    assert [batch.decode(np.array([[0.5]]), None).item() for batch in batches] == [LARGEST_32 / 2, 0.5]
