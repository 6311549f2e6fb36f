"""The forward and backward passes of a multilayer perceptron, at any depth and width.

`weights` holds a matrix per layer, with a row per unit: its weights and then its bias. `tape` has a column per
sample, and for each layer a row per input and then a row of ones, which meets the bias; the outputs come last.
So the lanes run along the batch, and a thin layer is as efficient as a wide one. The backward pass overwrites each
unit's value with its gradient, which keeps both passes in the CPU's cache. It leaves out the units whose gradient is
zero for the whole batch, which in a wide ReLU layer is often half of them.

x, y, w and their gradients are addresses. These are in bytes: `stride` between the tape's rows, `span` of the batch
within such a row, and `pitch` between rows of weights. Rows, columns and units are counts.
"""

from typing import Any

from sweep.agents.fused.compiling import Integers, Matrix, Samples, Vector, inner, kernel
from sweep.agents.fused.lanes import (
    FLOAT,
    LANES,
    add,
    address_of,
    broadcast,
    clear,
    copy,
    fma,
    full,
    is_zero,
    load,
    relu,
    relu_backward,
    store,
    store_float,
    sums,
    tanh,
    tanh_backward,
    transpose,
)

# What is done to a product's result. ADD adds it to what was there.
# An activation's code, plus BACKWARD, is that of its derivative.
LINEAR, RELU, TANH, ADD = 0, 1, 2, 3
BACKWARD = 4

PANEL = 4096  # floats that stay in a first-level cache while others stream past
_BLOCK = LANES * FLOAT
_TILE = 6  # the rows of a product that are summed at once


@inner
def _accumulate(tile: Any, w: int, down: int, x: int) -> Any:
    """Add a column of six weights times a row of inputs: twelve registers, which keep both multipliers busy."""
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
    elif ending == ADD:
        value = add(value, load(y))
    store(y, value)


@inner
def _product(y: int, w: int, x: int, shape: tuple[int, int, int, int], strides: tuple[int, int], ending: int) -> None:
    """y = ending(w x), one block wide. `shape` is w's rows, its columns and their strides; `strides` y's and x's."""
    (rows, columns, down, across), (step, stride) = shape, strides
    zero = full(0)
    for row in range(0, rows - _TILE + 1, _TILE):
        tile = (zero, zero, zero, zero, zero, zero)
        weight, source = w + row * down, x
        for _ in range(columns >> 1):
            tile = _accumulate(_accumulate(tile, weight, down, source), weight + across, down, source + stride)
            weight, source = weight + 2 * across, source + 2 * stride
        if columns & 1:
            tile = _accumulate(tile, weight, down, source)
        at = y + row * step
        _write(at, tile[0], ending)
        _write(at + step, tile[1], ending)
        _write(at + 2 * step, tile[2], ending)
        _write(at + 3 * step, tile[3], ending)
        _write(at + 4 * step, tile[4], ending)
        _write(at + 5 * step, tile[5], ending)
    for row in range(rows - rows % _TILE, rows):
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
        _write(y + row * step, add(a, add(b, c)), ending)


@inner
def _dot_products(dw: int, dy: int, x: int, rows: int, skipped: int, columns: int, stride: int, span: int) -> None:
    """dw = dy xᵀ past the `skipped` columns, in tiles of rows o, p and columns i, j, k. An edge is repeated."""
    for o in range(0, rows, 2):
        p = min(o + 1, rows - 1)
        for i in range(skipped, columns, 3):
            j, k = min(i + 1, columns - 1), min(i + 2, columns - 1)
            oi = oj = ok = pi = pj = pk = full(0)
            block = 0
            while block < span:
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


@inner
def _layer_gradient(dw: int, dy: int, x: int, rows: int, columns: int, stride: int, span: int, panel: int) -> None:
    """dw = dy xᵀ. LANES rows of x at a time are transposed into `panel`, which pays unless dw is thin."""
    whole = columns - columns % LANES if rows >= _TILE else 0
    longest = PANEL // LANES * FLOAT
    for start in range(0, span, longest):
        part = min(longest, span - start)
        shape, ending = (rows, part // FLOAT, stride, FLOAT), ADD if start else LINEAR
        for i in range(0, whole, LANES):
            for block in range(0, part, _BLOCK):
                transpose(panel + block * LANES, x + i * stride + start + block, stride)
            _product(dw + i * FLOAT, dy + start, panel, shape, (columns * FLOAT, _BLOCK), ending)
    _dot_products(dw, dy, x, rows, whole, columns, stride, span)


@inner
def _gather_live(live: Integers, dy: int, units: int, stride: int, span: int) -> int:
    """Move up the rows of dy that are not all zero, note in `live` which they were, and count them."""
    count = 0
    for unit in range(units):
        for block in range(0, span, _BLOCK):
            if not is_zero(load(dy + unit * stride + block)):
                if count < unit:
                    copy(dy + count * stride, dy + unit * stride, span)
                live[count] = unit
                count += 1
                break
    return count


@inner
def _scatter(dw: int, live: Integers, count: int, units: int, pitch: int, dead: int) -> None:
    """Move the first `count` rows of dw down to those of their units, and copy the row at `dead` to the others."""
    for unit in range(units - 1, -1, -1):
        if count > unit:  # the rest are in their places
            break
        if count and live[count - 1] == unit:
            count -= 1
            copy(dw + unit * pitch, dw + count * pitch, pitch)
        else:
            copy(dw + unit * pitch, dead, pitch)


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
            _product(y, w, x, (rows, columns, columns * FLOAT, FLOAT), (stride, stride), ending)
            if ending == TANH:
                for row in range(rows):
                    store(y + row * stride, tanh(load(y + row * stride)))
            w, x = w + rows * columns * FLOAT, y


@kernel
def backward(
    weights: Vector,
    gradient: Vector,
    sizes: Integers,
    tape: Matrix,
    live: Integers,
    spare: Vector,
    n: int,
    activation: int,
    to_inputs: int,
) -> None:
    """From the gradient in the tape's last rows, find that of the weights, or else of the last `to_inputs` inputs.

    `live` has room for any layer's units, and `spare` for the larger of its weights and a PANEL.
    """
    stride, span = tape.strides[0], -(-n // LANES) * _BLOCK
    dy = address_of(tape) + (len(tape) - sizes[-1]) * stride
    for row in range(sizes[-1]):
        for sample in range(n, span // FLOAT):  # the columns that fill up the last block are no samples
            store_float(dy + row * stride + sample * FLOAT, 0)
    offset = len(weights) * FLOAT
    for layer in range(len(sizes) - 1, 0, -1):
        outputs, inputs = sizes[layer], sizes[layer - 1]
        pitch = (inputs + 1) * FLOAT
        x, offset = dy - (inputs + 1) * stride, offset - outputs * pitch
        w, dw = address_of(weights) + offset, address_of(gradient) + offset
        count = _gather_live(live, dy, outputs, stride, span)
        if not to_inputs:
            _layer_gradient(dw, dy, x, count, inputs + 1, stride, span, address_of(spare))
            if count < outputs:  # one row of zeros stands for every dead unit: 0 × infinity must still give NaN
                clear(dy + count * stride, span)
                _dot_products(address_of(spare), dy + count * stride, x, 1, 0, inputs + 1, stride, span)
                _scatter(dw, live, count, outputs, pitch, address_of(spare))
        wanted, ending = (inputs, activation + BACKWARD) if layer > 1 else (to_inputs, LINEAR)
        if wanted and count < outputs:  # the weights' rows must close up as dy's did
            for row in range(count):
                copy(address_of(spare) + row * pitch, w + live[row] * pitch, pitch)
            w = address_of(spare)
        w, dx = w + (inputs - wanted) * FLOAT, x + (inputs - wanted) * stride
        for block in range(0, span, _BLOCK):
            _product(dx + block, w, dy + block, (wanted, count, FLOAT, pitch), (stride, stride), ending)
        dy = x
