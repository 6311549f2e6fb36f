"""Random numbers drawn in blocks, because a call to a generator costs more than the few numbers that a step needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

BLOCK = 16_384

Draw = Callable[[np.random.Generator, int], NDArray[Any]]


def uniform(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    return rng.random(count)


def normal(rng: np.random.Generator, count: int) -> NDArray[np.float32]:
    return rng.standard_normal(count, np.float32)


def levy(alpha: float) -> Draw:
    """The symmetric stable law with characteristic function exp(-|t| ** alpha)."""
    return partial(_chambers_mallows_stuck, alpha)


def _chambers_mallows_stuck(alpha: float, rng: np.random.Generator, count: int) -> NDArray[np.float32]:
    angle, wait = rng.uniform(-np.pi / 2, np.pi / 2, count), rng.standard_exponential(count)
    draws = np.sin(alpha * angle) / np.cos(angle) ** (1 / alpha)
    draws *= (np.cos((1 - alpha) * angle) / wait) ** (1 / alpha - 1)
    return np.asarray(draws.clip(-1e30, 1e30), np.float32)


class Stream:
    def __init__(self, draw: Draw, seeds: np.random.SeedSequence) -> None:
        self.draw, self.rng = draw, np.random.default_rng(seeds)
        self.block, self.position = draw(self.rng, 0), 0

    def take(self, count: int) -> NDArray[Any]:
        if self.position + count > len(self.block):
            self.block, self.position = self.draw(self.rng, count * max(1, BLOCK // count)), 0
        self.position += count
        return self.block[self.position - count : self.position]

    def state(self) -> dict[str, Any]:
        return {"generator": self.rng.bit_generator.state, "unused": self.block[self.position :]}

    def restore(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["generator"]
        self.block, self.position = state["unused"], 0
