"""Many environments write the largest float where they mean "no bound". This module reads it as infinity."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LARGEST = 1e38  # a little under float32's largest, which people also write as 3.4e38


def opened(space: gym.Space[Any]) -> gym.Space[Any]:
    """Returns the space with infinity for each bound at the largest float, or the same object if it has none."""
    if not (isinstance(space, spaces.Box) and np.issubdtype(space.low.dtype, np.floating)):
        return space
    largest = min(LARGEST, float(np.finfo(space.low.dtype).max))
    low, high = np.where(space.low <= -largest, -np.inf, space.low), np.where(space.high >= largest, np.inf, space.high)
    if np.array_equal(low, space.low) and np.array_equal(high, space.high):
        return space
    return spaces.Box(low, high, dtype=space.low.dtype.type)


def with_open_bounds(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """Declares such bounds as infinite, so that no wrapper scales to them."""
    observations, actions = opened(env.observation_space), opened(env.action_space)
    if observations is env.observation_space and actions is env.action_space:
        return env
    env = gym.Wrapper(env)
    env.observation_space, env.action_space = observations, actions
    return env
