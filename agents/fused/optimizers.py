"""Trainable values in one flat buffer, and what moves them: Adam, RMSprop and the target update."""

import math
from collections.abc import Mapping

import numpy as np

from sweep.agents.engine import Floats
from sweep.agents.fused.compiling import Integers, Matrix, Vector, inner, kernel
from sweep.agents.fused.lanes import FLOAT, LANES, address_of, fma, full, load, sums

# The rows of `Parameters.state`.
VALUES, GRADIENT, MEAN, SQUARE, TARGET = range(5)

# The moments and decayed weights of an idle unit shrink into denormal floats, on which a CPU is many times slower.
# Beside Adam's epsilon these are nothing, and a product of two values that are kept is still a normal float.
_SMALL, _SMALL_SQUARE = np.float32(1e-15), np.float32(1e-30)


def aligned_zeros(rows: int, columns: int) -> Floats:
    """Rows that start on blocks, an odd number of blocks apart, so that a column is spread over the whole cache."""
    stride = (-(-columns // LANES) | 1) * LANES
    memory = np.zeros(rows * stride + LANES, np.float32)
    start = -memory.ctypes.data // FLOAT % LANES
    return memory[start : start + rows * stride].reshape(rows, stride)


class Parameters:
    """What one optimiser moves, in named parts, each with its gradient, its moments and a target copy."""

    def __init__(self, parts: Mapping[str, Floats]) -> None:
        self.size = sum(map(len, parts.values()))
        self.state = aligned_zeros(5, self.size)
        self.steps = np.zeros(1, np.int64)
        self.parts: dict[str, Floats] = {}
        start = 0
        for name, values in parts.items():
            part = self.parts[name] = self.state[:, start : start + len(values)]
            part[VALUES] = part[TARGET] = values
            start += len(values)
        self._values, self._target = self.state[VALUES], self.state[TARGET]

    def load(self, state: Floats, steps: Integers) -> None:
        """`state` may come from a CPU with other lanes, and so with other padding."""
        self.state[:, : self.size], self.steps[:] = state[:, : self.size], steps

    def move_target(self, tau: float) -> None:
        if tau == 1:
            self._target[:] = self._values
        else:
            _polyak(self._target, self._values, tau)


class Adam:
    """torch's Adam, whose weight decay is an L2 term that joins the gradient after it is clipped."""

    def __init__(
        self, parameters: Parameters, rate: float, max_grad_norm: float | None, decay: float = 0.0, eps: float = 1e-8
    ) -> None:
        self.state, self.steps = parameters.state, parameters.steps
        self.rate, self.limit, self.decay, self.eps = rate, max_grad_norm or math.inf, decay, eps

    def step(self, lr_scale: float) -> None:
        _adam(self.state, self.steps, self.rate * lr_scale, self.limit, self.decay, self.eps)


class RMSprop:
    def __init__(self, parameters: Parameters, rate: float, max_grad_norm: float | None, eps: float) -> None:
        self.state, self.rate, self.limit, self.eps = parameters.state, rate, max_grad_norm or math.inf, eps

    def step(self, lr_scale: float) -> None:
        _rms_prop(self.state, self.rate * lr_scale, self.limit, self.eps)


@inner
def _flushed(value: np.float32, small: np.float32) -> np.float32:
    return np.float32(0) if abs(value) < small else value


@inner
def _norm(gradient: Vector) -> float:
    total = full(0)
    for start in range(0, len(gradient), LANES):
        block = load(address_of(gradient) + start * FLOAT)
        total = fma(block, block, total)
    return math.sqrt(sums((total, total, total, total, total, total))[0])


@kernel
def gradient_norm(state: Matrix) -> float:
    """Before clipping: a step leaves the gradient as it was."""
    return _norm(state[GRADIENT])


@inner
def _clipping(gradient: Vector, limit: float) -> np.float32:
    """The factor that brings the gradient's norm within `limit`."""
    if limit == math.inf:
        return np.float32(1)
    factor = limit / (_norm(gradient) + 1e-6)
    return np.float32(1 if factor > 1 else factor)


@kernel
def _adam(state: Matrix, steps: Integers, rate: float, limit: float, decay: float, eps: float) -> None:
    values, gradient, means, squares = state[VALUES], state[GRADIENT], state[MEAN], state[SQUARE]
    steps[0] += 1
    scale = _clipping(gradient, limit)
    step = np.float32(rate / (1 - math.pow(0.9, float(steps[0]))))
    unbias = np.float32(1 / math.sqrt(1 - math.pow(0.999, float(steps[0]))))
    for i in range(len(values)):
        g = scale * gradient[i] + np.float32(decay) * values[i]
        mean = means[i] + np.float32(0.1) * (g - means[i])
        square = np.float32(0.999) * squares[i] + np.float32(0.001) * g * g
        values[i] = _flushed(values[i] - step * mean / (math.sqrt(square) * unbias + np.float32(eps)), _SMALL)
        means[i], squares[i] = _flushed(mean, _SMALL), _flushed(square, _SMALL_SQUARE)


@kernel
def _rms_prop(state: Matrix, rate: float, limit: float, eps: float) -> None:
    values, gradient, squares = state[VALUES], state[GRADIENT], state[SQUARE]
    scale = _clipping(gradient, limit)
    for i in range(len(values)):
        g = scale * gradient[i]
        square = np.float32(0.99) * squares[i] + np.float32(0.01) * g * g
        values[i] -= np.float32(rate) * g / (math.sqrt(square) + np.float32(eps))
        squares[i] = _flushed(square, _SMALL_SQUARE)


@kernel
def _polyak(target: Vector, values: Vector, tau: float) -> None:
    for i in range(len(target)):
        target[i] = _flushed(target[i] + np.float32(tau) * (values[i] - target[i]), _SMALL)
