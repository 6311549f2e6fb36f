"""Batches of stored transitions, drawn uniformly or by priority, with n-step returns."""

import math
from typing import Any

import numpy as np

from sweep.agents.configs.off_policy import OffPolicyConfig
from sweep.agents.engine import Batches, Observations
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.compiling import Doubles, Integers, Mask, Matrix, Vector, kernel
from sweep.agents.learners import streams
from sweep.agents.learners.base import Composite
from sweep.agents.learners.priorities import Priorities
from sweep.agents.learners.transitions import ALIVE, FIRST, NONE, REWARD, Transitions

NUMBERS_AT_ONCE = 32_768  # of the observations handed to an engine in one call: they should stay in the cache


@kernel
def _draw_evenly(draws: Doubles, size: int, slots: Integers) -> None:
    for index in range(len(slots)):
        slots[index] = int(draws[index] * size)


@kernel
def _gather(
    table: Matrix,
    following: Integers,
    n_steps: int,
    gamma: float,
    slots: Integers,
    last_slots: Integers,
    observations: Matrix,
    actions: Matrix,
    rewards: Vector,
    discounts: Vector,
    next_observations: Matrix,
    next_masks: Mask,
) -> None:
    """A return stops short of `n_steps` at the end of an episode or of what has been stored."""
    size, action_size = observations.shape[1], actions.shape[1]
    for index in range(len(slots)):  # touching both ends of every row first lets the cache misses overlap
        rewards[index], discounts[index] = table[slots[index], 0], table[slots[index], table.shape[1] - 1]
    for index in range(len(slots)):
        first = last = slots[index]
        reward, discount = float(table[first, REWARD]), gamma
        for _ in range(n_steps - 1):
            if following[last] == NONE:
                break
            last = following[last]
            reward += discount * table[last, REWARD]
            discount *= gamma
        rewards[index], discounts[index], last_slots[index] = reward, discount * table[last, ALIVE], last
        for column in range(size):
            observations[index, column] = table[first, FIRST + column]
            next_observations[index, column] = table[last, FIRST + size + column]
        for column in range(action_size):
            actions[index, column] = table[first, FIRST + 2 * size + column]
        for column in range(next_masks.shape[1]):
            next_masks[index, column] = table[last, FIRST + 2 * size + action_size + column] != 0


class DrawnBatches:
    """Room for `count` batches. The kernels see the same memory as flat rows.

    Without `whole`, the observations, actions and masks have no columns, since a stack gathers those itself.
    """

    def __init__(self, count: int, batch_size: int, spaces: Spaces, stored: Transitions, whole: bool = True) -> None:
        rows = count * batch_size
        observations: Observations = np.zeros((rows, *(spaces.shape if whole else [0])), spaces.dtype)
        next_observations = observations.copy()
        actions = np.zeros((rows, whole * stored.action_size), np.float32)
        masks = np.zeros((rows, whole * stored.mask_size), np.bool_)
        rewards, discounts, self.weights, self.errors = (np.ones(rows, np.float32) for _ in range(4))
        self.slots, self.last_slots = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
        gathered = (observations, actions, rewards, discounts, next_observations, masks)
        flat: tuple[Any, ...] = (*gathered, self.weights, self.errors)
        self.batches = Batches(*(array.reshape(count, batch_size, *array.shape[1:]) for array in flat))
        if spaces.image:  # `Frames` gathers those, so the kernel gets observations without columns
            nothing = np.zeros((rows, 0), np.float32)
            gathered = (nothing, actions, rewards, discounts, nothing, masks)
        self.outputs = (self.slots, self.last_slots, *gathered)


class Replay(Composite):
    def __init__(
        self, config: OffPolicyConfig, spaces: Spaces, rows: int, steps: int, seeds: np.random.SeedSequence
    ) -> None:
        self.config, self.spaces = config, spaces
        self.stored = Transitions(spaces, min(config.buffer_size, steps + rows), rows)
        self.draws = streams.Stream(streams.uniform, seeds)
        self.samples: dict[int, DrawnBatches] = {}
        self.parts = {"stored": self.stored, "draws": self.draws}
        self.priorities = None
        self.gathers_rows = True  # a stack gathers them itself, on its device
        self.most_batches = max(1, NUMBERS_AT_ONCE // (config.batch_size * math.prod(spaces.shape)))
        if config.replay == "prioritized":
            self.priorities = Priorities(self.stored.capacity, config.priority_alpha, config.priority_epsilon)
            self.parts["priorities"] = self.priorities
            self.most_batches = 1  # each step changes the priorities for the next

    def sample(self, count: int, progress: float) -> DrawnBatches:
        """`count` batches, at most `most_batches`. The next call overwrites them."""
        config, stored = self.config, self.stored
        if (sample := self.samples.get(count)) is None:
            sample = self.samples[count] = DrawnBatches(
                count, config.batch_size, self.spaces, stored, self.gathers_rows
            )
        draws = self.draws.take(len(sample.slots))
        if self.priorities is None:
            _draw_evenly(draws, len(stored), sample.slots)
        else:
            self.priorities.admit(stored.total)
            beta = config.priority_beta + (1 - config.priority_beta) * min(progress, 1.0)
            self.priorities.draw(draws, beta, sample.slots, sample.weights)
        _gather(stored.table, stored.following, config.n_steps, config.gamma, *sample.outputs)
        if stored.frames is not None:
            stored.frames.gather(sample.slots, sample.batches.observations, following=False)
            stored.frames.gather(sample.last_slots, sample.batches.next_observations, following=True)
        return sample

    def revise(self, sample: DrawnBatches) -> None:
        """Takes in the TD errors that the engine wrote."""
        if self.priorities is not None:
            self.priorities.revise(sample.slots, sample.errors)
