"""What the fused engines share: their networks and parameters, acting, saving and loading."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.agents.configs.base import NetworkConfig
from sweep.agents.engine import Batches, Floats, Masks, Observations, Weights
from sweep.agents.fused.compiling import Samples, kernel
from sweep.agents.fused.networks import FusedNetwork, Tape, flatten, sizes_of, unflatten
from sweep.agents.fused.optimizers import GRADIENT, TARGET, VALUES, Parameters
from sweep.agents.measures import Measures, Values

ROWS_AT_ONCE = 256  # keeps a whole rollout's pass in the CPU's cache


@kernel
def mean_of(values: Samples) -> float:
    """Of the first column. NumPy's `mean` takes ten times as long on a batch."""
    total = 0.0
    for i in range(len(values)):
        total += values[i, 0]
    return total / len(values)


class FusedEngine:
    """A subclass groups the weights by optimiser with `add_parameters`, sets `acting`, and adds its update."""

    acting: FusedNetwork

    def __init__(self, config: NetworkConfig, weights: Weights) -> None:
        names = dict.fromkeys(key.split(".")[0] for key in weights)
        self.activation = config.activation_fn
        self.sizes = {name: sizes_of(weights, name) for name in names if name not in weights}
        self.parts = {name: weights[name] if name in weights else flatten(weights, name) for name in names}
        self.parameters: dict[str, Parameters] = {}
        self.updates, self.measures = 0, Measures()

    def add_parameters(self, *names: str) -> Parameters:
        parameters = self.parameters[names[0]] = Parameters({name: self.parts[name] for name in names})
        self.parts |= parameters.parts
        return parameters

    def network(self, name: str) -> FusedNetwork:
        """The network of that name, on a new tape."""
        part = self.parts[name]
        return FusedNetwork(part[VALUES], part[GRADIENT], Tape(self.sizes[name]), self.activation)

    def target_of(self, name: str, tape: Tape) -> FusedNetwork:
        part = self.parts[name]
        return FusedNetwork(part[TARGET], part[GRADIENT], tape, self.activation)

    def act(self, observations: Observations) -> Floats:
        return infer(self.acting, observations)

    def named(self, row: int) -> Weights:
        """One row of every parameter's state, such as GRADIENT, under the names of the weights."""
        named: Weights = {}
        for name, part in self.parts.items():
            named |= unflatten(part[row], name, self.sizes[name]) if name in self.sizes else {name: part[row].copy()}
        return named

    def weights(self) -> Weights:
        return self.named(VALUES)

    def record(self, **values: float) -> None:
        for name, value in values.items():
            self.measures.add(name, value)

    def take_measures(self) -> Values:
        return self.measures.take()

    def save(self) -> Mapping[str, NDArray[Any]]:
        saved: dict[str, NDArray[Any]] = {"updates": np.array(self.updates)}
        for name, parameters in self.parameters.items():
            saved |= {f"{name}/state": parameters.state.copy(), f"{name}/steps": parameters.steps.copy()}
        return saved

    def load(self, saved: Mapping[str, NDArray[Any]]) -> None:
        self.updates = int(saved["updates"])
        for name, parameters in self.parameters.items():
            parameters.load(saved[f"{name}/state"], saved[f"{name}/steps"])


def infer(network: FusedNetwork, observations: Observations) -> Floats:
    if len(observations) <= ROWS_AT_ONCE:
        return network(observations).copy()
    starts = range(0, len(observations), ROWS_AT_ONCE)
    return np.concatenate([network(observations[start : start + ROWS_AT_ONCE]).copy() for start in starts])


class FusedBatch(NamedTuple):
    """One step's part of `Batches`, with its noise."""

    observations: Floats
    actions: Floats
    rewards: Floats
    discounts: Floats
    next_observations: Floats
    next_masks: Masks
    weights: Floats
    errors: Floats
    noise: Floats


class FusedReplayEngine(FusedEngine):
    """Takes the gradient steps of an off-policy update one by one."""

    def update(self, batches: Batches, noise: Floats, lr_scale: float, measured: int = 0) -> float:
        total = 0.0
        for index in range(len(noise)):
            self.updates += 1
            self.measures.on = index >= len(noise) - measured
            loss = self.step(FusedBatch._make([array[index] for array in (*batches, noise)]), lr_scale)
            if self.measures.on:
                self.record(critic_loss=loss)
            total += loss
        return total

    def step(self, batch: FusedBatch, lr_scale: float) -> float:
        """One gradient step. Writes the batch's absolute TD errors, and returns the critic's loss."""
        raise NotImplementedError
