"""The memory in which the runs of a stack leave their frequent requests, and find the answers. Forks share it."""

import math
import mmap
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sweep.agents.environments.spaces import Spaces

MOST_NEW_ROWS = 1024  # of replay in one request; more are sent as a message


class StepRequest(NamedTuple):
    """Views of one float32 block, so that a single copy takes it to the card. Slots are int32 in the same memory."""

    scales: Any
    new_slots: Any  # where the latest transitions belong in the run's replay
    new_rows: Any
    slots: Any  # of the batch's transitions
    last_slots: Any  # of the transitions that hold their next observations, n steps on
    rewards: Any
    discounts: Any
    weights: Any
    noise: Any


@dataclass(frozen=True)
class Shapes:
    """What the runs of a stack have in common. An on-policy stack has no batch."""

    spaces: Spaces
    rows: int  # of the environments' observations
    outputs: int  # of `act`, for each row
    batch_size: int = 0
    noise_draws: int = 0
    new_rows: int = 0

    @property
    def columns(self) -> tuple[int, ...]:
        """The widths of a stored transition's parts: reward and flag, observation, next observation, action, mask."""
        size, actions = self.spaces.shape[0], self.spaces.action_size
        return 2, size, size, 1 if self.spaces.discrete else actions, actions * self.spaces.masked

    @property
    def request(self) -> StepRequest:
        batch, noise = (self.batch_size,), (self.noise_draws, self.batch_size, self.spaces.action_size)
        new = (self.new_rows, sum(self.columns))
        return StepRequest((3,), new[:1], new, batch, batch, batch, batch, batch, noise)

    def unpack(self, floats: Any, integers: Any) -> StepRequest:
        """The parts of a block, given as both types. It takes arrays or tensors, with a row per run or for one run."""
        parts, start = [], 0
        for name, shape in zip(StepRequest._fields, self.request, strict=True):
            block, end = integers if name.endswith("slots") else floats, start + math.prod(shape)
            parts.append(block[..., start:end].reshape((*block.shape[:-1], *shape)))
            start = end
        return StepRequest(*parts)


class Mailbox:
    """Each array has a row per run. A run raises a flag and waits, and the stack lowers it when it has answered."""

    def __init__(self, size: int, shapes: Shapes) -> None:
        self.shapes = shapes
        self.wants_actions, self.wants_step, self.wants_measures, self.interrupted = _shared((4, size), np.bool_)
        self.observations = _shared((size, shapes.rows, *shapes.spaces.shape), np.float32)
        self.outputs = _shared((size, shapes.rows, shapes.outputs), np.float32)
        self.requests = _shared((size, sum(map(math.prod, shapes.request))), np.float32)
        self.results = _shared((size, 1 + shapes.batch_size), np.float32)  # the loss, and then the errors


def _shared(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    return np.frombuffer(mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)
