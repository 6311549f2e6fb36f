"""`task_schedule`: attributes of the environment that change during a run."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

from sweep.agents.environments.errors import EnvError, suggestion
from sweep.agents.environments.options import Stage


@dataclass(slots=True)
class Clock:
    """The run's step, shared by the copies of an environment."""

    step: int = 0


class ScheduledTask(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps the attributes of `target` at the values of the stage that the clock has reached."""

    def __init__(self, env: gym.Env[Any, Any], target: object, stages: Sequence[Stage], clock: Clock) -> None:
        super().__init__(env)
        self._target, self._stages, self._clock = target, stages, clock
        self._begun = 0
        self._random = np.random.default_rng(0)
        for stage in stages:
            for path, values in _alternatives(stage).items():
                _check(target, path, values)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._random = np.random.default_rng([seed, 1])  # apart from the environment's own stream
        self._begun = 0
        self._catch_up()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self._catch_up()
        return self.env.step(action)

    def _catch_up(self) -> None:
        while self._begun < len(self._stages) and self._stages[self._begun].step <= self._clock.step:
            for path, values in sorted(_alternatives(self._stages[self._begun]).items()):
                _assign(self._target, path, values[self._random.integers(len(values))])
            self._begun += 1


def _alternatives(stage: Stage) -> dict[str, list[Any]]:
    return {path: [value] for path, value in stage.set.items()} | stage.draw


def _locate(target: object, path: str) -> tuple[object, str]:
    """The object that holds a dotted attribute, and its name there."""
    name, _, rest = path.partition(".")
    if not hasattr(target, name):
        numbers = [each for each, value in getattr(target, "__dict__", {}).items() if type(value) in (int, float)]
        numbers = [each for each in numbers if not each.startswith("_")]
        hint = suggestion(name, dir(target), f"Its numbers are {', '.join(numbers)}." if numbers else "")
        raise EnvError(f"task_schedule names {name}, which is no attribute of {type(target).__name__}. {hint}".strip())
    return _locate(getattr(target, name), rest) if rest else (target, name)


def _check(target: object, path: str, values: list[Any]) -> None:
    holder, name = _locate(target, path)
    now = getattr(holder, name)
    declared = getattr(type(holder), name, None)
    read_only = isinstance(declared, property) and declared.fset is None and not isinstance(now, np.ndarray)
    if read_only or inspect.isroutine(now):
        raise EnvError(f"task_schedule names {path}, which is a method or is read-only; name a value that can be set.")
    if isinstance(now, int | float | np.number | np.ndarray):
        for value in values:
            if not _fits(value, np.shape(now)):
                raise EnvError(f"task_schedule gives {path} the value {value!r}; it needs one like {now}.")


def _fits(value: Any, shape: tuple[int, ...]) -> bool:
    if not shape:
        return isinstance(value, int | float)
    return isinstance(value, list) and len(value) == shape[0] and all(_fits(item, shape[1:]) for item in value)


def _assign(target: object, path: str, value: Any) -> None:
    holder, name = _locate(target, path)
    if isinstance(now := getattr(holder, name), np.ndarray):
        now[...] = value  # MuJoCo's arrays are views of its model
    else:
        setattr(holder, name, deepcopy(value))
    if isinstance(holder, CartPoleEnv) and name in ("length", "masspole", "masscart"):
        # Its dynamics read these two, which it computes only once.
        holder.total_mass = holder.masspole + holder.masscart
        holder.polemass_length = holder.masspole * holder.length
