"""A reward or a flag of one element, such as array([0.5]), is read as that element."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sweep.agents.environments.errors import EnvError

_SCALARS = (float, int, np.generic)


def scalar(value: Any, name: str) -> Any:
    """Returns the one number in `value`. Raises EnvError, which calls it `name`, if it holds more or none."""
    return value if isinstance(value, _SCALARS) else one_each(value, 1, name)[0]


def one_each(values: Any, count: int, name: str) -> NDArray[Any]:
    """Returns a flat array with a number for each of `count` copies. Raises EnvError for anything else."""
    array = np.asarray(values)
    if array.size != count or (array.dtype.kind not in "biuf" and None in array.ravel().tolist()):
        given = f"of shape {array.shape}" if array.ndim else repr(values)
        needed = "one number" if count == 1 else f"one number for each of {count} copies"
        raise EnvError(f"step() gives {name} {given}; it must be {needed}.")
    return array.reshape(count) if array.dtype.kind in "biuf" else array.reshape(count).astype(float)


def scalar_step(result: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
    """Returns what a single environment's `step` gave, with the reward and both flags as scalars."""
    observation, reward, terminated, truncated, info = result
    flags = scalar(terminated, "terminated"), scalar(truncated, "truncated")
    return observation, scalar(reward, "a reward"), *flags, info


class ScalarSteps(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> Any:
        return scalar_step(self.env.step(action))
