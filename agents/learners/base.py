"""What the training loop asks of an agent."""

from typing import Any, Protocol

import numpy as np

from sweep.agents.configs.fields import Schedule
from sweep.agents.engine import Actions, Masks, Observations, Weights
from sweep.agents.environments.scenes import Step
from sweep.agents.measures import Values


class Stateful(Protocol):
    def state(self) -> dict[str, Any]:
        """Nested dictionaries of what a checkpoint can hold."""

    def restore(self, state: dict[str, Any]) -> None: ...


class Learner(Stateful, Protocol):
    """`steps` is how many the run has taken so far."""

    def explore(self, observations: Observations, masks: Masks | None, steps: int) -> Actions: ...

    def learn(self, step: Step, steps: int) -> None:
        """Takes in what came of the actions just chosen, and trains if it is time to. Raises Diverged."""

    def weights(self) -> Weights:
        """All that the greedy policy needs, and the critics."""

    def measure_before(self, steps: int) -> None:
        """The run's next point is at `steps`, so the last updates until then are to be measured."""

    def take_measures(self) -> Values:
        """What has been measured since the last call."""

    def exploration(self, steps: int) -> dict[str, float]:
        """The metrics that say how much it explores by now."""


class Composite:
    """Something whose state is that of its `parts`."""

    parts: dict[str, Stateful]

    def state(self) -> dict[str, Any]:
        return {name: part.state() for name, part in self.parts.items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self.parts.items():
            part.restore(state[name])


def remaining(schedule: Schedule, progress: float) -> float:
    """The part of a scheduled value that is left at this fraction of the run."""
    return max(0.0, 1 - progress) if schedule == "linear" else 1.0


def no_masks(rows: int) -> Masks:
    return np.zeros((rows, 0), np.bool_)
