"""What an agent sees of an environment, whatever its kind."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Spaces:
    shape: tuple[int, ...]  # of one observation: (size,) float32, or (frame_stack × channels, height, width) uint8
    discrete: bool
    action_size: int  # how many discrete actions, or the dimensions of a continuous one
    masked: bool = False
    frame_stack: int = 1  # frames lie along the first axis, oldest first; an episode's first frame pads its stack
    state_sizes: tuple[int, ...] = ()  # if the observation is nothing but one-hot codes, their lengths
    env_actions: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # the environment's own space

    @property
    def image(self) -> bool:
        return len(self.shape) == 3

    @property
    def dtype(self) -> type[np.uint8] | type[np.float32]:
        return np.uint8 if self.image else np.float32

    @property
    def n_states(self) -> int | None:
        """The rows of a table with one for every observation; None unless observations are discrete."""
        return math.prod(self.state_sizes) if self.state_sizes else None

    def state_index(self, observations: NDArray[Any]) -> NDArray[np.intp]:
        """Each observation's row in that table."""
        index, start = np.zeros(len(observations), np.intp), 0
        for size in self.state_sizes:
            index = index * size + observations[:, start : start + size].argmax(axis=1)
            start += size
        return index

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        tuples: dict[str, Any] = {name: tuple(fields[name]) for name in ("shape", "state_sizes")}
        return cls(**fields | tuples)
