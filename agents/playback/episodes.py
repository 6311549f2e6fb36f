"""A saved policy back in the environment that it was trained on."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from sweep.agents.environments import generators
from sweep.agents.environments.building import explained
from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.evaluation import episode_seeds, play
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.spaces import Spaces
from sweep.agents.policy import Policy


@dataclass(frozen=True)
class EnvSetting:
    """An environment with its options, at one step of its task schedule."""

    env: str
    options: EnvOptions
    step: int
    here: Path = field(default_factory=Path)  # the folder that the user's files are relative to

    @classmethod
    def of(cls, policy: Policy, here: Path = Path(), env_kwargs: Mapping[str, Any] | None = None) -> "EnvSetting":
        """Where the policy finished training, with `env_kwargs` laid over its own."""
        values = {name: value for name, value in policy.params.items() if name in EnvOptions.model_fields}
        options, changes = EnvOptions(**values), env_kwargs or {}
        stages = tuple(stage.without(changes) for stage in options.task_schedule)  # or it would undo the change
        changed = {"env_kwargs": {**options.env_kwargs, **changes}, "task_schedule": stages}
        return cls(policy.env, options.model_copy(update=changed), policy.steps, here)

    @contextmanager
    def opened(self, expected: Spaces, first_seed: int, *, render: bool = False) -> Iterator[SceneBatch]:
        """One copy of the environment, which must still have the expected observations and actions."""
        with closing(SceneBatch(self.env, self.options, 1, self.here, render=render, trained=expected)) as batch:
            if difference := mismatch(expected, batch.spaces):
                raise EnvError(f"{self.env} no longer fits what was saved, which has {difference}.")
            batch.clock.step = self.step
            with explained(f"{self.env} failed"), generators.apart(first_seed):
                yield batch

    def single(self) -> gym.Env[Any, Any]:
        """The wrapped Gymnasium environment, for the user's own loop."""
        batch = SceneBatch(self.env, self.options, 1, self.here)
        if batch.ragged:
            batch.close()
            raise EnvError(f"{self.env} holds several agents or copies; make it yourself, and give its rows to act().")
        batch.clock.step = self.step
        env: gym.Env[Any, Any] = batch.scenes[0].env
        return env


def mismatch(saved: Spaces, now: Spaces) -> str | None:
    if saved.shape != now.shape:
        return f"observations of shape {saved.shape}, not {now.shape}"
    if (saved.discrete, saved.action_size) != (now.discrete, now.action_size):
        return f"{_actions(saved)}, not {_actions(now)}"
    return None


def _actions(spaces: Spaces) -> str:
    return f"{spaces.action_size} {'discrete' if spaces.discrete else 'continuous'} actions"


def seeds_for(episodes: int, seed: int | np.random.SeedSequence) -> list[int]:
    """Returns the seed of each episode's reset. So `evaluate`, `video` and `record` show the same episodes."""
    sequence = seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    return episode_seeds(sequence, episodes)


def evaluate(policy: Policy, setting: EnvSetting, episodes: int, seed: int) -> list[float]:
    """The return of each greedy episode."""
    returns, seeds = [], seeds_for(episodes, seed)
    with setting.opened(policy.spaces, seeds[0]) as batch:
        for episode_seed in seeds:
            policy.reset()
            for _ in play(batch, policy.act, [episode_seed]):
                pass
            returns += batch.scenes[0].scores()
            if len(returns) >= episodes:  # a vector environment plays several from one reset
                break
    return returns[:episodes]
