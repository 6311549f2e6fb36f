"""A ring of transitions, each linked to the next of its episode. Replay and rollouts are both kept in one."""

from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from sweep.agents.engine import Floats, Masks, Observations
from sweep.agents.environments.scenes import Step
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.compiling import Integers, Mask, Matrix, Vector, kernel
from sweep.agents.learners.base import no_masks
from sweep.agents.learners.frames import Frames

Flags = Annotated[NDArray[np.bool_], types.Array(types.boolean, 1, "C")]

# A transition is one row of the table: these two columns, then observation, next observation, action and mask.
REWARD, ALIVE, FIRST = 0, 1, 2
NONE = -1


@kernel
def _append(
    table: Matrix,
    following: Integers,
    latest: Integers,
    total: int,
    observations: Matrix,
    next_observations: Matrix,
    actions: Matrix,
    masks: Mask,
    rewards: Vector,
    terminated: Flags,
    truncated: Flags,
    valid: Flags,
) -> int:
    """`latest` is the number of each row's previous transition, while its episode goes on."""
    capacity, size, action_size = len(table), observations.shape[1], actions.shape[1]
    for row in range(len(valid)):
        if not valid[row]:
            latest[row] = NONE
            continue
        slot = total % capacity
        table[slot, REWARD], table[slot, ALIVE] = rewards[row], not terminated[row]
        for column in range(size):
            table[slot, FIRST + column] = observations[row, column]
            table[slot, FIRST + size + column] = next_observations[row, column]
        for column in range(action_size):
            table[slot, FIRST + 2 * size + column] = actions[row, column]
        for column in range(masks.shape[1]):
            table[slot, FIRST + 2 * size + action_size + column] = masks[row, column]
        following[slot] = NONE
        if latest[row] > max(NONE, total - capacity):
            following[latest[row] % capacity] = slot
        latest[row] = NONE if terminated[row] or truncated[row] else total
        total += 1
    return total


class Transitions:
    def __init__(self, spaces: Spaces, capacity: int, rows: int) -> None:
        self.observation_size = 0 if spaces.image else spaces.shape[0]
        self.action_size = 1 if spaces.discrete else spaces.action_size
        self.mask_size = spaces.action_size if spaces.masked else 0
        # Left empty, so that the pages which the run never fills are never taken.
        self.table = np.empty(
            (capacity, FIRST + 2 * self.observation_size + self.action_size + self.mask_size), np.float32
        )
        self.following = np.empty(capacity, np.int64)
        self.latest = np.full(rows, NONE, np.int64)
        self.frames = Frames(spaces, rows) if spaces.image else None
        self.capacity, self.total = capacity, 0
        self.no_masks, self.no_observations = no_masks(rows), np.zeros((rows, 0), np.float32)

    def __len__(self) -> int:
        return min(self.total, self.capacity)

    def add(
        self,
        step: Step,
        observations: Observations,
        next_observations: Observations,
        actions: Floats,
        masks: Masks | None,
        rewards: Floats,
    ) -> None:
        """Stores the rows of `step` that are real transitions."""
        if self.frames is not None:
            for number, row in enumerate(np.flatnonzero(step.valid), self.total):
                self.frames.put(number % self.capacity, int(row), observations[row], next_observations[row])
            observations = next_observations = self.no_observations
        self.total = _append(
            self.table,
            self.following,
            self.latest,
            self.total,
            observations,
            next_observations,
            actions,
            self.no_masks if masks is None else masks,
            rewards,
            step.terminated,
            step.truncated,
            step.valid,
        )

    def clear(self) -> None:
        self.total = 0
        self.latest.fill(NONE)

    def state(self) -> dict[str, Any]:
        filled = {"table": self.table[: len(self)], "following": self.following[: len(self)]}
        return filled | {"latest": self.latest, "total": self.total, "frames": self.frames and self.frames.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.latest, self.total = state["latest"], state["total"]
        self.table[: len(self)], self.following[: len(self)] = state["table"], state["following"]
        if self.frames is not None:
            self.frames.restore(state["frames"])
