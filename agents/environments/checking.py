"""Holds the user's environment to Gymnasium's interface. Gymnasium's own checker mostly just warns."""

from typing import Any

import gymnasium as gym
import numpy as np

from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.scalars import scalar_step


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    """Looks at what each reset and the first step return, and gives rewards and flags as scalars."""

    def __init__(self, env: gym.Env[Any, Any], name: str) -> None:
        super().__init__(env)
        self._name, self._stepped = name, False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=seed) if options is None else self.env.reset(seed=seed, options=options)
        self._check("reset", result, ("observation", "info"))
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if not self._stepped:
            self._check("step", result, ("observation", "reward", "terminated", "truncated", "info"))
            self._stepped = True
        return scalar_step(result)

    def _check(self, method: str, result: Any, parts: tuple[str, ...]) -> None:
        if not (isinstance(result, tuple | list) and len(result) == len(parts) and isinstance(result[-1], dict)):
            raise EnvError(f"{self._name}: {method}() must return ({', '.join(parts)}), with info a dictionary.")
        space = self.observation_space
        if isinstance(space, gym.spaces.Box) and np.shape(result[0]) != space.shape:
            raise EnvError(
                f"{self._name}: {method}() gives an observation of shape {np.shape(result[0])}, "
                f"but observation_space declares {space.shape}; make them agree."
            )
