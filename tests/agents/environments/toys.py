"""Small environments whose every value is known. Tests name them as users do, by `toys.py:name`."""

import random
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

HERE = Path(__file__).parent


class Counter(gym.Env):
    """Observes its step, its `level` and the last action; pays 1 a step; terminates after `length` steps."""

    def __init__(self, length=3, low=0.0, high=10.0):
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,))
        self.action_space = spaces.Box(low, high, (1,))
        self.length, self.level = length, 0.0
        self.buffer = np.zeros(3, np.float32)  # reused, as some environments do

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.buffer[:] = 0, self.level, 0
        return self.buffer, {}

    def step(self, action):
        self.buffer[:] = self.buffer[0] + 1, self.level, action[0]
        return self.buffer, 1.0, bool(self.buffer[0] >= self.length), False, {}


class Echo(gym.Env):
    """Shows one observation of a given space, and remembers the action."""

    def __init__(self, observation_space, observation, action_space, info=None):
        self.observation_space, self.action_space = observation_space, action_space
        self.observation, self.info = observation, info or {}

    def reset(self, *, seed=None, options=None):
        return self.observation, self.info

    def step(self, action):
        assert self.action_space.contains(action)
        self.action = action
        return self.observation, 0.0, False, False, self.info


def nested():
    space = spaces.Dict(
        cell=spaces.Tuple([spaces.Discrete(3, start=1), spaces.MultiBinary(2)]),
        name=spaces.Text(5),
        ram=spaces.Box(0, 255, (2,), np.uint8),
    )
    observation = {"cell": (3, np.array([1, 0], np.int8)), "name": "abc", "ram": np.array([255, 51], np.uint8)}
    return Echo(space, observation, spaces.MultiDiscrete([2, 3]))


def masked(mask=(0, 1, 1), in_observation=False):
    if in_observation:
        space = spaces.Dict(observation=spaces.Discrete(2), action_mask=spaces.MultiBinary(3))
        return Echo(space, {"observation": 1, "action_mask": np.array(mask)}, spaces.Discrete(3, start=5))
    return Echo(spaces.Discrete(2), 1, spaces.Discrete(3, start=5), {"action_mask": mask})


def dict_actions():
    return Echo(spaces.Discrete(2), 1, spaces.Dict(a=spaces.Discrete(2)))


class Unseeded(Counter):
    def reset(self, *, seed=None, options=None):
        self.level = np.random.default_rng().random()
        return super().reset(seed=seed)


def vector(mode="NextStep"):
    makers = [
        lambda length=length: gym.wrappers.TransformObservation(Counter(length), np.copy, None) for length in (2, 3)
    ]
    return gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)


class Doubled(gym.RewardWrapper):
    def __init__(self, env, factor=2):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return self.factor * reward


class Signals:
    """A parallel environment. Each agent sees a cue of its own and earns 1 for naming it; agent i leaves after
    `lives[i]` steps. A perfect shared policy scores the mean of `lives`, and a blind one a third of that."""

    def __init__(self, lives=(2, 4, 6), uneven=False):
        self.possible_agents = [f"agent_{index}" for index in range(len(lives))]
        self.lives, self.uneven = dict(zip(self.possible_agents, lives, strict=True)), uneven
        self.unwrapped, self.prize = self, 1.0

    def observation_space(self, agent):
        return spaces.Discrete(4 if self.uneven and agent == "agent_1" else 3)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.random, self.time, self.agents = np.random.default_rng(seed), 0, list(self.possible_agents)
        return self.deal(), {agent: {} for agent in self.agents}

    def deal(self):
        self.cues = {agent: int(self.random.integers(3)) for agent in self.agents}
        return self.cues

    def step(self, actions):
        assert list(actions) == self.agents
        self.time += 1
        rewards = {agent: self.prize * (actions[agent] == self.cues[agent]) for agent in self.agents}
        gone = {agent: self.time >= self.lives[agent] for agent in self.agents}
        cues = self.deal()
        self.agents = [agent for agent in self.agents if not gone[agent]]
        return cues, rewards, gone, dict.fromkeys(gone, False), {agent: {} for agent in gone}

    def close(self):
        pass


class Recall(gym.Env):
    """Shows a cue at the first step only, and pays 1 for naming it at the fourth. Without memory, that is a guess."""

    def __init__(self):
        self.observation_space, self.action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return np.array([2 * self.cue - 1, 0], np.float32), {}

    def step(self, action):
        self.time += 1
        over = self.time == 4
        return np.array([0, self.time / 4], np.float32), float(over and action == self.cue), over, False, {}


class Target(Counter):
    """Pays the action, which has no bounds."""

    def __init__(self):
        super().__init__(low=-np.inf, high=np.inf)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, float(action[0]), *rest


class Globals(Counter):
    """Pays from the global generators, at an episode's last step."""

    def step(self, action):
        observation, _, over, *rest = super().step(action)
        return observation, np.random.normal() + random.gauss() if over else 0.0, over, *rest


class Faulty(Counter):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault
        if fault == "shape":
            self.observation_space = spaces.Box(0, 1, (4,))

    def reset(self, seed=None):
        result = super().reset(seed=seed)
        return result[0] if self.fault == "reset" else result

    def step(self, action):
        result = super().step(action)
        return (*result[:3], result[4]) if self.fault == "step" else result


def in_step():
    return gym.vector.SyncVectorEnv([Counter] * 2)
