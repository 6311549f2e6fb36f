"""The forward and backward passes of a multilayer perceptron, at any depth and width.

`weights` holds a matrix per layer, with a row per unit: its weights and then its bias. `tape` has a column per
sample, and for each layer a row per input and then a row of ones, which meets the bias; the outputs come last.
So the lanes run along the batch, and a thin layer is as efficient as a wide one. The backward pass overwrites each
unit's value with its gradient, which keeps both passes in the CPU's cache.
"""

from typing import Any

from sweep.agents.fused.compiling import Integers, Matrix, Samples, Vector, inner, kernel
from sweep.agents.fused.lanes import (
    FLOAT,
    LANES,
    add,
    address_of,
    broadcast,
    fma,
    full,
    load,
    relu,
    relu_backward,
    store,
    store_float,
    sums,
    tanh,
    tanh_backward,
)

# What is done to a product's result. An activation's code, plus BACKWARD, is that of its derivative.
LINEAR, RELU, TANH = 0, 1, 2
BACKWARD = 4

_BLOCK = LANES * FLOAT
_RESIDENT = 16384  # bytes that stay in a first-level cache while others stream past


@inner
def _accumulate(tile: Any, w: int, down: int, x: int) -> Any:
    """Add a column of six weights times a row of inputs: twelve AVX2 registers, which keep both multipliers busy."""
    a, b, c, d, e, f = tile
    row = load(x)
    return (
        fma(broadcast(w), row, a),
        fma(broadcast(w + down), row, b),
        fma(broadcast(w + 2 * down), row, c),
        fma(broadcast(w + 3 * down), row, d),
        fma(broadcast(w + 4 * down), row, e),
        fma(broadcast(w + 5 * down), row, f),
    )


@inner
def _write(y: int, value: Any, ending: int) -> None:
    if ending == RELU:
        value = relu(value)
    elif ending == RELU + BACKWARD:
        value = relu_backward(value, load(y))
    elif ending == TANH + BACKWARD:
        value = tanh_backward(value, load(y))
    store(y, value)


@inner
def _product(y: int, w: int, x: int, shape: tuple[int, int, int, int], stride: int, ending: int) -> None:
    """y = ending(w x) for one block of samples. `shape` is w's rows, its columns, and their strides."""
    rows, columns, down, across = shape
    zero = full(0)
    for row in range(0, rows - 5, 6):
        tile = (zero, zero, zero, zero, zero, zero)
        weight, source = w + row * down, x
        for _ in range(columns >> 1):
            tile = _accumulate(_accumulate(tile, weight, down, source), weight + across, down, source + stride)
            weight, source = weight + 2 * across, source + 2 * stride
        if columns & 1:
            tile = _accumulate(tile, weight, down, source)
        at = y + row * stride
        _write(at, tile[0], ending)
        _write(at + stride, tile[1], ending)
        _write(at + 2 * stride, tile[2], ending)
        _write(at + 3 * stride, tile[3], ending)
        _write(at + 4 * stride, tile[4], ending)
        _write(at + 5 * stride, tile[5], ending)
    for row in range(rows - rows % 6, rows):
        a = b = c = zero  # three sums hide each other's latency
        weight, source, left = w + row * down, x, columns
        while left >= 3:
            a = fma(broadcast(weight), load(source), a)
            b = fma(broadcast(weight + across), load(source + stride), b)
            c = fma(broadcast(weight + 2 * across), load(source + 2 * stride), c)
            weight, source, left = weight + 3 * across, source + 3 * stride, left - 3
        if left > 0:
            b = fma(broadcast(weight), load(source), b)
        if left > 1:
            c = fma(broadcast(weight + across), load(source + stride), c)
        _write(y + row * stride, add(a, add(b, c)), ending)


@inner
def _layer_gradient(dw: int, dy: int, x: int, rows: int, columns: int, stride: int, width: int) -> None:
    """dw = dy xᵀ, in tiles of rows o, p and columns i, j, k. A tile at an edge repeats the last row or column."""
    panel = max(1, _RESIDENT // (3 * width)) * 3
    for start in range(0, columns, panel):
        for o in range(0, rows, 2):
            p = min(o + 1, rows - 1)
            for i in range(start, min(start + panel, columns), 3):
                j, k = min(i + 1, columns - 1), min(i + 2, columns - 1)
                oi = oj = ok = pi = pj = pk = full(0)
                block = 0
                while block < width:
                    upper, lower = load(dy + o * stride + block), load(dy + p * stride + block)
                    value = load(x + i * stride + block)
                    oi, pi = fma(upper, value, oi), fma(lower, value, pi)
                    value = load(x + j * stride + block)
                    oj, pj = fma(upper, value, oj), fma(lower, value, pj)
                    value = load(x + k * stride + block)
                    ok, pk = fma(upper, value, ok), fma(lower, value, pk)
                    block += _BLOCK
                totals = sums((oi, oj, ok, pi, pj, pk))
                first, second = dw + o * columns * FLOAT, dw + p * columns * FLOAT
                store_float(first + i * FLOAT, totals[0])
                store_float(first + j * FLOAT, totals[1])
                store_float(first + k * FLOAT, totals[2])
                store_float(second + i * FLOAT, totals[3])
                store_float(second + j * FLOAT, totals[4])
                store_float(second + k * FLOAT, totals[5])


@kernel
def forward(
    weights: Vector, sizes: Integers, tape: Matrix, observations: Matrix, actions: Samples, activation: int, last: int
) -> None:
    """Fill the tape from its inputs: the observations and, if the first layer has room for them, the actions."""
    n, seen = observations.shape
    for row in range(seen):
        for sample in range(n):
            tape[row, sample] = observations[sample, row]
    for row in range(seen, sizes[0]):
        for sample in range(n):
            tape[row, sample] = actions[sample, row - seen]
    stride = tape.strides[0]
    for block in range(0, n * FLOAT, _BLOCK):
        w, x = address_of(weights), address_of(tape) + block
        for layer in range(1, len(sizes)):
            rows, columns = sizes[layer], sizes[layer - 1] + 1
            y = x + columns * stride
            ending = activation if layer < len(sizes) - 1 else last
            _product(y, w, x, (rows, columns, columns * FLOAT, FLOAT), stride, ending)
            if ending == TANH:
                for row in range(rows):
                    store(y + row * stride, tanh(load(y + row * stride)))
            w, x = w + rows * columns * FLOAT, y


@kernel
def backward(
    weights: Vector, gradient: Vector, sizes: Integers, tape: Matrix, n: int, activation: int, to_inputs: int
) -> None:
    """From the gradient in the tape's last rows, find that of the weights, or else of the last `to_inputs` inputs."""
    stride, width = tape.strides[0], -(-n // LANES) * _BLOCK
    dy = address_of(tape) + (len(tape) - sizes[-1]) * stride
    for row in range(sizes[-1]):
        for sample in range(n, width // FLOAT):  # the columns that fill up the last block are no samples
            store_float(dy + row * stride + sample * FLOAT, 0)
    offset = len(weights) * FLOAT
    for layer in range(len(sizes) - 1, 0, -1):
        outputs, inputs = sizes[layer], sizes[layer - 1]
        pitch = (inputs + 1) * FLOAT
        x, offset = dy - (inputs + 1) * stride, offset - outputs * pitch
        if not to_inputs:
            _layer_gradient(address_of(gradient) + offset, dy, x, outputs, inputs + 1, stride, width)
        wanted, ending = (inputs, activation + BACKWARD) if layer > 1 else (to_inputs, LINEAR)
        w, dx = address_of(weights) + offset + (inputs - wanted) * FLOAT, x + (inputs - wanted) * stride
        for block in range(0, width, _BLOCK):
            _product(dx + block, w, dy + block, (wanted, outputs, FLOAT, pitch), stride, ending)
        dy = x
