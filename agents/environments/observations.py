"""Turns any observation into one array: a flat vector, or a picture with its channels first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sweep.agents.environments.errors import EnvError

MASK = "action_mask"
SMALLEST_PICTURE = 8

_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_Part = tuple[tuple[Any, ...], spaces.Space[Any]]  # the keys that lead to it, and its space


@dataclass(frozen=True)
class Encoding:
    encode: Callable[[Any], NDArray[Any]]  # always gives a new array
    shape: tuple[int, ...]
    state_sizes: tuple[int, ...] = ()

    def box(self, *leading: int) -> spaces.Box:
        if len(self.shape) == 3:
            return spaces.Box(0, 255, leading + self.shape, np.uint8)
        return spaces.Box(-np.inf, np.inf, leading + self.shape, np.float32)


def encoding(space: spaces.Space[Any]) -> Encoding:
    parts = list(_parts(space, ()))
    if not parts:
        raise EnvError(f"The observations, {space}, hold no numbers of a fixed shape; add a wrapper that gives some.")
    if len(parts) == 1 and is_picture(parts[0][1]):
        return _picture(*parts[0])
    codes = [_code_sizes(part) for _, part in parts]
    state_sizes = tuple(size for sizes in codes for size in sizes) if all(codes) else ()
    return Encoding(_flattener(parts), (sum(spaces.flatdim(part) for _, part in parts),), state_sizes)


def is_plain(space: spaces.Space[Any]) -> bool:
    """Whether its observations can be used as they come."""
    return isinstance(space, spaces.Box) and len(space.shape) == 1 and not _is_bytes(space)


def is_picture(space: spaces.Space[Any]) -> bool:
    if not _is_bytes(space) or space.shape is None or len(space.shape) not in (2, 3):
        return False
    return all(side >= SMALLEST_PICTURE for side in _channels_first(np.empty(space.shape, np.uint8)).shape[1:])


def _is_bytes(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and bool((space.high == 255).all())


def _parts(space: spaces.Space[Any], keys: tuple[Any, ...]) -> Iterator[_Part]:
    """The numeric leaves. Text, such as MiniGrid's mission, is passed over."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            if key != MASK:
                yield from _parts(inner, (*keys, key))
    elif isinstance(space, _NUMERIC):
        yield keys, space
    elif isinstance(space, spaces.Sequence | spaces.Graph | spaces.OneOf):
        raise EnvError(f"The observations hold a {type(space).__name__}; add a wrapper that gives them a fixed shape.")


def _picture(keys: tuple[Any, ...], space: spaces.Space[Any]) -> Encoding:
    def encode(observation: Any) -> NDArray[np.uint8]:
        return _channels_first(np.array(reduce(getitem, keys, observation), np.uint8))

    return Encoding(encode, _channels_first(np.empty(space.shape or (), np.uint8)).shape)


def _channels_first(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if picture.ndim == 2:
        return picture[None]
    return picture.transpose(2, 0, 1) if picture.shape[2] <= picture.shape[0] else picture


def _code_sizes(space: spaces.Space[Any]) -> list[int]:
    if isinstance(space, spaces.MultiDiscrete):
        return [int(size) for size in space.nvec.flat]
    return [int(space.n)] if isinstance(space, spaces.Discrete) else []


def _flattener(parts: list[_Part]) -> Callable[[Any], NDArray[np.float32]]:
    """Discrete parts become one-hot codes, and bytes, such as Atari's RAM, fractions of 255."""
    scales = np.concatenate([np.full(spaces.flatdim(part), 1 / 255 if _is_bytes(part) else 1) for _, part in parts])

    def encode(observation: Any) -> NDArray[np.float32]:
        pieces: list[Any] = [spaces.flatten(part, reduce(getitem, keys, observation)) for keys, part in parts]
        return np.asarray(np.concatenate(pieces) * scales, np.float32)

    return encode


def mask_of(observation: Any, info: dict[str, Any]) -> Any:
    """The mask in `info`, or in the observation as PettingZoo's games have it; None without one."""
    mask = info.get(MASK)
    return observation.get(MASK) if mask is None and isinstance(observation, dict) else mask
