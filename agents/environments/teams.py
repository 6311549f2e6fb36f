"""A PettingZoo parallel environment as one Gymnasium environment, so that Gymnasium's wrappers apply to it."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.observations import encoding, mask_of
from sweep.agents.environments.scalars import scalar


class Team(gym.Env[NDArray[Any], Any]):
    """Observations and actions have a row for each possible agent, and the reward is the agents' mean.

    What wrappers would lose stays here to be read after a step: each agent's reward since `rewards` was last cleared,
    whether it is `present`, whether it has `terminated`, and its mask.
    """

    def __init__(self, parallel: Any) -> None:
        self.parallel = parallel
        self.rows = {agent: row for row, agent in enumerate(parallel.possible_agents)}
        self.size = len(self.rows)
        self.encoding = encoding(_shared(parallel, "observation_space"))
        self.observation_space = self.encoding.box(self.size)
        self.action_space = _shared(parallel, "action_space")
        self.render_mode = getattr(parallel, "render_mode", None)
        self.metadata = {"render_modes": []} | getattr(parallel, "metadata", {})
        self.rewards = np.zeros(self.size)
        self.present = np.zeros(self.size, bool)
        self.terminated = np.zeros(self.size, bool)
        self.masks: list[Any] = [None] * self.size
        self._observations = np.zeros((self.size, *self.encoding.shape), self.observation_space.dtype)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._observations.fill(0)
        self.terminated.fill(False)
        self.masks = [None] * self.size
        return self._see(*self.parallel.reset(seed=seed)), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = {agent: action[self.rows[agent]] for agent in self.parallel.agents}
        observations, rewards, terminations, _, infos = self.parallel.step(actions)
        rewards = {agent: scalar(reward, f"{agent} a reward") for agent, reward in rewards.items()}
        for agent in actions:
            self.rewards[self.rows[agent]] += rewards.get(agent, 0.0)
            self.terminated[self.rows[agent]] = scalar(terminations.get(agent, False), f"{agent} a termination")
        mean = sum(float(reward) for reward in rewards.values()) / self.size
        return self._see(observations, infos), mean, not self.parallel.agents, False, {}

    def render(self) -> Any:
        return self.parallel.render()

    def close(self) -> None:
        self.parallel.close()

    def _see(self, observations: dict[Any, Any], infos: dict[Any, Any]) -> NDArray[Any]:
        for agent, row in self.rows.items():
            self.present[row] = agent in self.parallel.agents
            if agent in observations:
                self._observations[row] = self.encoding.encode(observations[agent])
                self.masks[row] = mask_of(observations[agent], infos.get(agent, {}))
        return self._observations.copy()


def _shared(parallel: Any, kind: str) -> gym.Space[Any]:
    first, *others = parallel.possible_agents
    space: gym.Space[Any] = getattr(parallel, kind)(first)
    for agent in others:
        if (other := getattr(parallel, kind)(agent)) != space:
            raise EnvError(
                f"The agents share one policy, but the {kind} of {first} is {space} and that of {agent} is {other}; "
                "pad them to one shape in your factory."
            )
    return space
