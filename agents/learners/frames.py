"""The images of stored transitions, each frame held once, as bytes."""

from typing import Any

import numpy as np

from sweep.agents.engine import Indices, Observations
from sweep.agents.environments.spaces import Spaces


class Frames:
    """A slot lists the frames of an observation and of the next. A frame lives while some slot lists it."""

    def __init__(self, spaces: Spaces, rows: int) -> None:
        self.depth = spaces.frame_stack
        self.slots: list[list[bytes]] = []
        self.recent: list[list[bytes]] = [[] for _ in range(rows)]

    def put(self, slot: int, row: int, observation: Observations, next_observation: Observations) -> None:
        known = {frame: frame for frame in self.recent[row]}
        frames = [part.tobytes() for image in (observation, next_observation) for part in image.reshape(self.depth, -1)]
        self.recent[row] = [known.setdefault(frame, frame) for frame in frames]
        self.slots[slot : slot + 1] = [self.recent[row]]

    def gather(self, slots: Indices, out: Observations, *, following: bool) -> None:
        part = slice(self.depth, None) if following else slice(self.depth)
        joined = b"".join(frame for slot in slots.tolist() for frame in self.slots[slot][part])
        out[...] = np.frombuffer(joined, np.uint8).reshape(out.shape)

    def state(self) -> dict[str, Any]:
        numbers: dict[bytes, int] = {}
        slots = [[numbers.setdefault(frame, len(numbers)) for frame in slot] for slot in self.slots]
        return {"frames": tuple(numbers), "slots": np.array(slots, np.int64)}

    def restore(self, state: dict[str, Any]) -> None:
        self.slots = [[state["frames"][number] for number in slot] for slot in state["slots"].tolist()]
