"""The replay of every run of a stack, in one table on the stack's device."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from sweep.agents.algorithms.engines import public_form
from sweep.agents.algorithms.off_policy import Batch
from sweep.agents.stacks.mailbox import Shapes, StepRequest


class SharedTable:
    """A copy of each run's `Transitions.table`, one after the other. `capacities` has their lengths."""

    def __init__(self, shapes: Shapes, capacities: Sequence[int], device: torch.device) -> None:
        self.spaces, self.starts = shapes.spaces, [0, *accumulate(capacities)]
        self.table = torch.empty(self.starts[-1], sum(shapes.columns), device=device)
        _, self.observations, self.following, self.actions, self.masks = torch.split(
            self.table, list(shapes.columns), 1
        )

    def serve(self, rows: Sequence[int]) -> None:
        """Says whose requests `batch` will be given."""
        self.offsets = torch.tensor([self.starts[row] for row in rows], device=self.table.device)[:, None]

    def store(self, row: int, slots: NDArray[Any], transitions: NDArray[Any]) -> None:
        index = torch.from_numpy(slots + self.starts[row]).to(self.table.device)
        self.table[index] = torch.from_numpy(transitions).to(self.table.device)

    def batch(self, request: StepRequest) -> Batch:
        """Stores the new transitions, and gathers those that the runs have drawn."""
        self.table.index_copy_(0, (request.new_slots + self.offsets).flatten(), request.new_rows.flatten(0, 1))
        first, last = request.slots + self.offsets, request.last_slots + self.offsets
        actions, masks = public_form(_rows(self.actions, first), _rows(self.masks, last) != 0, self.spaces)
        observations, following = _rows(self.observations, first), _rows(self.following, last)
        return Batch(
            observations, actions, request.rewards, request.discounts, following, masks, request.weights, request.noise
        )


def _rows(columns: Tensor, index: Tensor) -> Tensor:
    return columns[index] if columns.shape[1] else columns.new_empty(*index.shape, 0)
