"""A multilayer perceptron over a flat buffer: built from named weights, called, and differentiated."""

from collections.abc import Iterator
from itertools import accumulate, count, pairwise, takewhile

import numpy as np

from sweep.agents.engine import Floats, Weights
from sweep.agents.fused.arithmetic import LINEAR, PANEL, RELU, TANH, backward, forward
from sweep.agents.fused.optimizers import aligned_zeros

Sizes = tuple[int, ...]  # of the input, and then of each layer

_NO_ACTIONS = np.zeros((0, 0), np.float32)


def _layers(weights: Weights, name: str) -> Iterator[str]:
    return takewhile(lambda layer: f"{layer}.weight" in weights, (f"{name}.{index}" for index in count()))


def sizes_of(weights: Weights, name: str) -> Sizes:
    return (weights[f"{name}.0.weight"].shape[1], *(len(weights[f"{layer}.bias"]) for layer in _layers(weights, name)))


def flatten(weights: Weights, name: str) -> Floats:
    """The network `name` in the layout of the kernels."""
    matrices = [np.c_[weights[f"{layer}.weight"], weights[f"{layer}.bias"]] for layer in _layers(weights, name)]
    return np.concatenate(matrices, axis=None)


def unflatten(flat: Floats, name: str, sizes: Sizes) -> Weights:
    weights: Weights = {}
    for index, (inputs, outputs) in enumerate(pairwise(sizes)):
        matrix, flat = np.split(flat, [outputs * (inputs + 1)])
        matrix = matrix.reshape(outputs, inputs + 1)
        weights |= {f"{name}.{index}.weight": matrix[:, :-1].copy(), f"{name}.{index}.bias": matrix[:, -1].copy()}
    return weights


class Tape:
    """Room for the values of every unit over a batch, which grows to the largest batch that it has seen."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = np.array(sizes, np.int64)
        self.rows = np.zeros((0, 0), np.float32)
        self.live = np.zeros(max(sizes), np.int64)
        self.spare = aligned_zeros(1, max(PANEL, *((inputs + 1) * units for inputs, units in pairwise(sizes))))[0]
        self.resize(1)

    def resize(self, n: int) -> None:
        if n > self.rows.shape[1]:
            *starts, end = accumulate(self.sizes + 1)
            self.rows = aligned_zeros(end - 1, n)
            self.rows[np.array(starts) - 1] = 1
        self.n = n
        self.rows[: self.sizes[0], n:] = 0  # what fills up the last block must be finite, whatever a larger batch left
        self.inputs, self.outputs = self.rows[: self.sizes[0], :n].T, self.rows[-self.sizes[-1] :, :n].T


class FusedNetwork:
    """Call it, overwrite the outputs with the loss's gradient with respect to them, and go backward, once.

    Going backward spoils the outputs. Networks may share a tape, to stay in the CPU's cache; a call to one then
    ends the other's pass.
    """

    def __init__(self, weights: Floats, gradient: Floats, tape: Tape, activation: str) -> None:
        self.weights, self.gradient, self.tape = weights, gradient, tape
        self.activation = RELU if activation == "relu" else TANH

    def __call__(self, observations: Floats, actions: Floats = _NO_ACTIONS, last: int = LINEAR) -> Floats:
        """The outputs, shaped (sample, unit), after the activation `last`."""
        tape = self.tape
        if len(observations) != tape.n:
            tape.resize(len(observations))
        forward(self.weights, tape.sizes, tape.rows, observations, actions, self.activation, last)
        return tape.outputs

    def backward(self) -> None:
        """Finds the gradient of the weights."""
        self._backward(0)

    def backward_to_actions(self, size: int) -> Floats:
        """The gradient of the actions, shaped as they are."""
        self._backward(size)
        return self.tape.inputs[:, -size:]

    def _backward(self, to_inputs: int) -> None:
        tape = self.tape
        room = (tape.sizes, tape.rows, tape.live, tape.spare)
        backward(self.weights, self.gradient, *room, tape.n, self.activation, to_inputs)
