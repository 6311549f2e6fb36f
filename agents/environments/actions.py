"""Turns an agent's actions, integers from 0 or numbers in [-1, 1], into the environment's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sweep.agents.environments.errors import EnvError

MOST_COMBINATIONS = 4096

Masks = NDArray[np.bool_] | None
Decode = Callable[[NDArray[Any], Masks], Any]  # a batch in, something with an entry per row out


@dataclass(frozen=True)
class Decoding:
    decode: Decode
    size: int
    discrete: bool  # as the agent sees it


def decoding(space: spaces.Space[Any], as_continuous: bool) -> Decoding:
    if isinstance(space, spaces.Box):
        return Decoding(_rescaler(space), int(space.low.size), discrete=False)
    choices = _choices(space)

    def choose(actions: NDArray[Any], _: Masks) -> list[Any]:
        return [choices[index] for index in actions.tolist()]

    def choose_highest(scores: NDArray[Any], masks: Masks) -> list[Any]:
        return choose((scores if masks is None else np.where(masks, scores, -np.inf)).argmax(axis=1), masks)

    return Decoding(choose_highest if as_continuous else choose, len(choices), not as_continuous)


def describe_actions(space: spaces.Space[Any]) -> dict[str, Any]:
    """As JSON, so that a saved policy can give the environment's own actions without making it."""
    if isinstance(space, spaces.Box):
        return {"low": space.low.tolist(), "high": space.high.tolist(), "dtype": space.low.dtype.name}
    if isinstance(space, spaces.Discrete):
        return {"n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
    return {"binary": space.shape}


def described_actions(fields: dict[str, Any]) -> spaces.Space[Any]:
    if "dtype" in fields:
        low, high = (np.array(fields[bound], fields["dtype"]) for bound in ("low", "high"))
        return spaces.Box(low, high, dtype=fields["dtype"])
    if "binary" in fields:
        return spaces.MultiBinary(fields["binary"])
    return spaces.Discrete(**fields) if "n" in fields else spaces.MultiDiscrete(**fields)


def _choices(space: spaces.Space[Any]) -> list[Any]:
    """Every action of a finite space."""
    if isinstance(space, spaces.Discrete):
        return list(range(int(space.start), int(space.start + space.n)))
    if isinstance(space, spaces.MultiDiscrete):
        sizes, start = space.nvec, space.start
    elif isinstance(space, spaces.MultiBinary):
        sizes, start = np.full(space.shape, 2), np.zeros(space.shape, np.int8)
    else:
        raise EnvError(f"The agents can't act in {space}; add a wrapper that makes it a Box or Discrete.")
    if sizes.prod(dtype=float) > MOST_COMBINATIONS:
        raise EnvError(f"{space} has more than {MOST_COMBINATIONS} combinations; add a wrapper that offers fewer.")
    return [(np.reshape(index, sizes.shape) + start).astype(space.dtype) for index in np.ndindex(*sizes.flat)]


def _rescaler(space: spaces.Box) -> Decode:
    """[-1, 1] maps onto the bounds. A dimension without two finite bounds is not scaled."""
    if not np.issubdtype(space.low.dtype, np.floating):
        raise EnvError(f"The actions, {space}, are whole numbers in a Box; declare them Discrete or MultiDiscrete.")
    low, high = space.low.reshape(1, -1), space.high.reshape(1, -1)
    bounded = np.isfinite(low) & np.isfinite(high)
    bottom, top = np.where(bounded, low, -1) / 2, np.where(bounded, high, 1) / 2
    scale, centre = top - bottom, top + bottom
    centred, flat, dtype = not centre.any(), len(space.shape) == 1, low.dtype

    def rescale(actions: NDArray[Any], _: Masks) -> NDArray[Any]:
        scaled = np.multiply(actions, scale, dtype=dtype)
        clipped: NDArray[Any] = np.minimum(np.maximum(scaled if centred else scaled + centre, low), high)
        return clipped if flat else clipped.reshape(-1, *space.shape)

    return rescale
