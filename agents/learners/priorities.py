"""Proportional prioritized replay (Schaul et al., 2016), on a tree of sums."""

from typing import Any

import numpy as np

from sweep.agents.engine import Floats, Indices
from sweep.agents.fused.compiling import Doubles, Integers, Vector, inner, kernel

# Node i of the tree is the sum of nodes 2i and 2i + 1, and the second half of the array holds the slots' priorities.
ROOT = 1


@inner
def _put(tree: Doubles, slot: int, priority: float) -> None:
    node = len(tree) // 2 + slot
    tree[node] = priority
    while node > ROOT:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]  # summed afresh, so rounding never builds up


@kernel
def _admit(tree: Doubles, first: int, end: int, priority: float) -> None:
    for number in range(first, end):
        _put(tree, number % (len(tree) // 2), priority)


@kernel
def _put_each(tree: Doubles, slots: Integers, priorities: Doubles) -> None:
    for index in range(len(slots)):
        _put(tree, slots[index], priorities[index])


@kernel
def _revise(tree: Doubles, slots: Integers, errors: Vector, alpha: float, epsilon: float, highest: float) -> float:
    for index in range(len(slots)):
        priority = (errors[index] + epsilon) ** alpha
        _put(tree, slots[index], priority)
        highest = max(highest, priority)
    return highest


@kernel
def _draw(tree: Doubles, draws: Doubles, beta: float, slots: Integers, weights: Vector) -> None:
    """One slot from each of as many equal parts of the total priority as the batch has transitions."""
    capacity, lowest = len(tree) // 2, np.inf
    for index in range(len(slots)):
        mass, node = (index + draws[index]) / len(slots) * tree[ROOT], ROOT
        while node < capacity:
            node *= 2
            if mass >= tree[node] and tree[node + 1] > 0:  # rounding must not lead into an empty branch
                mass -= tree[node]
                node += 1
        slots[index] = node - capacity
        lowest = min(lowest, tree[node])
    for index in range(len(slots)):
        weights[index] = (lowest / tree[capacity + slots[index]]) ** beta


class Priorities:
    """A slot is drawn in proportion to (|TD error| + epsilon) ** alpha; a new one has the highest priority so far."""

    def __init__(self, capacity: int, alpha: float, epsilon: float) -> None:
        self.tree = np.zeros(2 * capacity)
        self.alpha, self.epsilon = alpha, epsilon
        self.highest, self.admitted = 1.0, 0

    def admit(self, total: int) -> None:
        """Catches up with a ring to which `total` transitions have been added."""
        _admit(self.tree, self.admitted, total, self.highest)
        self.admitted = total

    def draw(self, draws: Doubles, beta: float, slots: Indices, weights: Floats) -> None:
        """Fills `slots`, and `weights` with (N P(slot)) ** -beta, scaled so that the batch's largest is 1."""
        _draw(self.tree, draws, beta, slots, weights)

    def revise(self, slots: Indices, errors: Floats) -> None:
        self.highest = _revise(self.tree, slots, errors, self.alpha, self.epsilon, self.highest)

    def state(self) -> dict[str, Any]:
        nodes = np.flatnonzero(self.tree)
        counts = {"highest": self.highest, "admitted": self.admitted, "capacity": len(self.tree) // 2}
        return {"nodes": nodes, "sums": self.tree[nodes]} | counts

    def restore(self, state: dict[str, Any]) -> None:
        """A run that continues a shorter one may have a larger tree, so the sums are made again from the leaves."""
        capacity = state.get("capacity", len(self.tree) // 2)
        leaves = state["nodes"] >= capacity
        _put_each(self.tree, state["nodes"][leaves] - capacity, state["sums"][leaves])
        self.highest, self.admitted = state["highest"], state["admitted"]
