"""Reads an action mask, in any of its usual layouts, as one flag for each of the agent's actions."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.observations import MASK, mask_of

METHOD = "action_masks"  # where sb3-contrib's MaskablePPO looks
MASKABLE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

Flags = NDArray[np.bool_]


class MaskReader:
    """For MultiDiscrete([3, 2]), ([1, 0, 0], [1, 1]), [1, 0, 0, 1, 1] and [1, 1, 0, 0, 0, 0] are the same mask."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space, self._sizes = space, _part_sizes(space)
        self._count = math.prod(self._sizes)
        self._starts = np.cumsum(self._sizes)[:-1]
        self._layouts: dict[tuple[int, ...], Callable[[NDArray[Any]], Flags]] = {}

    def read(self, mask: Any) -> Flags:
        """Returns a flag for each combination of the parts. Raises EnvError if the mask does not fit the space.

        None allows everything. So does a mask that allows nothing, as after a game's last move.
        """
        if mask is None:
            return np.ones(self._count, bool)
        if isinstance(mask, tuple | list) and [len(part) for part in _leaves(mask)] == self._sizes:
            return self._per_part(_numbers([flag for part in _leaves(mask) for flag in part]))
        array = _numbers(mask)
        if array.shape not in self._layouts:
            self._layouts[array.shape] = self._layout(array.shape)
        return self._layouts[array.shape](array)

    def _layout(self, shape: tuple[int, ...]) -> Callable[[NDArray[Any]], Flags]:
        space, sizes = self._space, self._sizes
        if isinstance(space, spaces.MultiBinary) and shape == space.shape:
            return self._per_bit
        rows = [(len(sizes), sizes[0]), (*(space.shape or ()), sizes[0])] if len(set(sizes)) == 1 else []
        per_part = len(sizes) > 1 and shape in [(sum(sizes),), *rows]
        per_combination = shape in [(self._count,), tuple(sizes)] or (len(sizes) == 1 and shape in rows)
        if per_part and per_combination:
            raise EnvError(
                f"{MASK} has the shape {shape}, which for {space} could be one mask for each part or one entry for "
                "each combination. Give a tuple with one mask for each part, or declare the actions as "
                f"Discrete({self._count})."
            )
        if not (per_part or per_combination):
            raise EnvError(f"{MASK} has the shape {shape}; it needs {self._needs()}. {_OR_IGNORE}")
        return self._per_part if per_part else _allowed

    def _needs(self) -> str:
        if len(self._sizes) == 1:
            return f"one entry for each of {self._count} actions"
        return (
            f"{sum(self._sizes)} entries for the parts of {self._space}, "
            f"or one entry for each of their {self._count} combinations"
        )

    def _per_part(self, mask: NDArray[Any]) -> Flags:
        parts = [_allowed(part) for part in np.split(mask.ravel(), self._starts)]
        return reduce(np.logical_and.outer, parts).ravel()

    def _per_bit(self, mask: NDArray[Any]) -> Flags:
        """Booleans say which bits may be set. Numbers are Gymnasium's: 0 and 1 fix a bit, and 2 leaves it free."""
        may_be_clear = np.ones_like(mask) if mask.dtype == bool else mask != 1
        return self._per_part(np.stack([may_be_clear, mask != 0], axis=-1))


class MaskInInfo(gym.Wrapper[Any, Any, Any, Any]):
    """Puts the mask into `info`, from a dictionary observation or else from `method`."""

    def __init__(self, env: gym.Env[Any, Any], method: Callable[[], Any] | None = None) -> None:
        super().__init__(env)
        self._method = method

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_mask(observation, info, over=False)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._with_mask(observation, info, over=terminated)

    def _with_mask(self, observation: Any, info: dict[str, Any], over: bool) -> dict[str, Any]:
        mask = mask_of(observation, info)
        if mask is None and self._method and not over:  # a game that has ended may have no moves to list
            mask = from_method(self._method(), self.action_space)
        return info if mask is None else {**info, MASK: mask}


def with_mask_in_info(env: gym.Env[Any, Any], ask_method: bool) -> gym.Env[Any, Any]:
    """Wraps an environment that offers its mask in its observations or, with `ask_method`, by `action_masks()`."""
    asked = ask_method and isinstance(env.action_space, MASKABLE) and env.has_wrapper_attr(METHOD)
    if asked and callable(method := env.get_wrapper_attr(METHOD)):
        return MaskInInfo(env, method)
    space = env.observation_space
    return MaskInInfo(env) if isinstance(space, spaces.Dict) and MASK in space.spaces else env


def vector_method(env: gym.vector.VectorEnv[Any, Any, Any]) -> Callable[[], Sequence[Any]] | None:
    """Returns a function that gives each copy's mask, if the vector or its processes have `action_masks()`."""
    inner = env.unwrapped
    if isinstance(inner, gym.vector.AsyncVectorEnv) and all(inner.call("has_wrapper_attr", METHOD)):
        return lambda: inner.call(METHOD)
    method = getattr(env, METHOD, None) or getattr(inner, METHOD, None)
    return method if callable(method) else None


def from_method(mask: Any, space: gym.Space[Any]) -> Any:
    """Splits what `action_masks()` returned. By sb3-contrib's convention, it lists the parts one after another."""
    sizes = _part_sizes(space)
    if len(sizes) > 1 and [len(leaf) for leaf in _leaves(mask)] == [sum(sizes)]:
        return tuple(np.split(np.ravel(mask), np.cumsum(sizes)[:-1]))
    return mask


def unannounced_mask() -> EnvError:
    return EnvError(
        f"The environment gives an {MASK} now, but its first reset gave none, so the agent was built without masks. "
        f"Give a mask at every reset, even one that allows everything. {_OR_IGNORE}"
    )


_OR_IGNORE = "To train without masks, set action_masks: false."


def _part_sizes(space: gym.Space[Any]) -> list[int]:
    if isinstance(space, spaces.MultiDiscrete):
        return [int(size) for size in space.nvec.flat]
    return [int(space.n)] if isinstance(space, spaces.Discrete) else [2] * math.prod(space.shape or ())


def _leaves(mask: Any) -> list[Any]:
    """The innermost sequences of nested ones. Gymnasium nests its tuples as deeply as `nvec`."""
    if not _is_sequence(mask):
        return []
    return [leaf for part in mask for leaf in _leaves(part)] if len(mask) and _is_sequence(mask[0]) else [mask]


def _is_sequence(value: Any) -> bool:
    return isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0


def _numbers(mask: Any) -> NDArray[Any]:
    try:
        array = np.asarray(mask)
        array = array.astype(float) if array.dtype.kind not in "biuf" else array
    except (TypeError, ValueError):
        raise EnvError(f"{MASK} is {mask!r}, which does not fit the parts of the actions. {_OR_IGNORE}") from None
    if array.dtype.kind in "if" and array.size and not array.min() >= 0:
        raise EnvError(f"{MASK} holds {array.min()}; mark an allowed action with 1 and a forbidden one with 0.")
    return array


def _allowed(mask: NDArray[Any]) -> Flags:
    flags = mask.astype(bool).ravel()
    return flags if flags.any() else ~flags
