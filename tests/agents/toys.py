"""Environments small enough that the right values and actions can be worked out on paper."""

import random
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


class Toy(gym.Env):
    """Two states, and two actions or one continuous one. A subclass says what a step does."""

    observation_space = Discrete(2)

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}


class Chain(Toy):
    """State 0 leads to state 1, which pays 1 and ends: their values are gamma and 1."""

    def step(self, action):
        last, self.state = self.state == 1, 1
        return 1, float(last), last, False, {}


class Endless(Toy):
    """State 0 leads to state 1, which pays 1 for ever, but time is up after each step.

    The values are gamma / (1 - gamma) and 1 / (1 - gamma). With `terminal` the time limit poses as a real end.
    """

    def __init__(self, continuous=False, terminal=False):
        super().__init__(continuous)
        self.terminal = terminal

    def step(self, action):
        return 1, float(self.state), self.terminal, not self.terminal, {}


class Match(Toy):
    """One step, which pays 1 for the action that equals the state, or for -0.5 and 0.5."""

    def step(self, action):
        reward = 1 - 4 * (action[0] - (self.state - 0.5)) ** 2 if self.continuous else action == self.state
        return self.state, float(reward), True, False, {}


class Lights(Toy):
    """One step, which pays 1 for naming the lit half of a picture or pushing fully towards it, and -1 for the other."""

    def __init__(self, continuous=False, side=8):
        super().__init__(continuous)
        self.observation_space = Box(0, 255, (side, side, 1), np.uint8)

    def picture(self):
        picture = self.np_random.integers(0, 30, self.observation_space.shape, np.uint8)
        np.split(picture, 2)[self.state][...] = 255
        return picture

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.picture(), {}

    def step(self, action):
        push = action[0] if self.continuous else 2 * action - 1
        return self.picture(), float(push * (2 * self.state - 1)), True, False, {}


class Gates(gym.Env):
    """Two steps that look alike. The first allows only action 0, which pays 1; the second actions 1 and 2, paying 0
    and 0.5. So action 0 is worth 1 + gamma / 2, but 1 / (1 - gamma) to a target that ignores the mask.
    """

    observation_space, action_space = Discrete(1), Discrete(3)
    MASKS = np.array([[1, 0, 0], [0, 1, 1]], np.int8)

    def reset(self, *, seed=None, options=None):
        self.gate = 0
        return 0, {"action_mask": self.MASKS[0]}

    def step(self, action):
        assert self.MASKS[self.gate, action], "a forbidden action was taken"
        last, self.gate = self.gate == 1, 1
        return 0, (1.0, 0.0, 0.5)[action], last, False, {"action_mask": self.MASKS[1]}


class Walk(gym.Env):
    """A noisy walk on a line, which uses every feature: both kinds of end, masks, a picture and an attribute."""

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    observation_space = Discrete(9)

    def __init__(self, continuous=False, pay=1.0, render_mode=None):
        self.continuous, self.pay, self.render_mode = continuous, pay, render_mode
        self.action_space = Box(-1, 1, (2,)) if continuous else Discrete(3)

    def info(self):
        return {} if self.continuous else {"action_mask": np.array([1, self.place % 2, 1], np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = int(self.np_random.integers(3, 6)), 0
        return self.place, self.info()

    def step(self, action):
        push = float(action.sum()) if self.continuous else action - 1
        self.place, self.time = int(np.clip(round(self.place + push + self.np_random.normal()), 0, 8)), self.time + 1
        return self.place, self.pay * (self.place - 4 + push), self.place in (0, 8), self.time == 7, self.info()

    def render(self):
        picture = np.zeros((9, 9, 3), np.uint8)
        picture[self.place] = (255, 90, 20)
        return picture


class Unseeded(Walk):
    """Ignores its seed, so that no replay of actions restores it."""

    observation_space = Box(0, 1, (1,))

    def reset(self, *, seed=None, options=None):
        return np.random.default_rng().random(1, np.float32), super().reset(seed=seed)[1]

    def step(self, action):
        return np.random.default_rng().random(1, np.float32), *super().step(action)[1:]


class Fragile(Walk):
    """Draws from the global generators, and raises once it is broken."""

    broken = False

    def step(self, action):
        if self.broken:
            print("about to snap")
            raise OSError("snapped")
        place, reward, *rest = super().step(action)
        return place, reward + random.random() + np.random.random(), *rest


class Lottery(gym.Env):
    """One step. Action 0 pays 0.3, and action 1 pays 0 or 1 with equal chances."""

    observation_space, action_space = Discrete(1), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, float(self.np_random.integers(2)) if action else 0.3, True, False, {}
