"""A block of float32 values as one value inside a kernel.

LLVM maps the type onto whatever registers the CPU has: two with AVX2 or AVX-512, four with NEON.
An address is a plain integer, in bytes.
"""

from collections.abc import Callable
from itertools import product
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

_CHOSEN_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES

LANES = 32 if "+avx512f" in _FEATURES.split(",") else 16
FLOAT = 4  # bytes

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_BYTES = ir.IntType(8).as_pointer()


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits LLVM instructions into one that kernels can call."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        typed = (result(*parameters), lambda context, builder, signature, values: emit(builder, *values))
        by_arity = (lambda _, a: typed, lambda _, a, b: typed, lambda _, a, b, c: typed)
        defined: Callable[..., Any] = intrinsic(by_arity[len(parameters) - 1])
        return defined

    return define


def _shuffle(builder: Any, u: Any, v: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(u, v, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, _INDEX(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _address_of(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, ir.IntType(64))

    return types.int64(array), emit


address_of = cast(Callable[[Any], int], intrinsic(_address_of))


@_instruction(_LANES, types.float32)
def full(builder: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _spread(builder, value)


@_instruction(_LANES, types.int64)
def broadcast(builder: Any, address: Any) -> Any:
    """The float at `address` in every lane."""
    return _spread(builder, builder.load(builder.inttoptr(address, ir.FloatType().as_pointer()), align=FLOAT))


@_instruction(_LANES, types.int64)
def load(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _FLOATS.as_pointer()), align=FLOAT)


@_instruction(types.void, types.int64, _LANES)
def store(builder: Any, address: Any, lanes: Any) -> None:
    builder.store(lanes, builder.inttoptr(address, _FLOATS.as_pointer()), align=FLOAT)


@_instruction(types.void, types.int64, types.float32)
def store_float(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.inttoptr(address, ir.FloatType().as_pointer()))


@_instruction(types.void, types.int64, types.int64, types.int64)
def copy(builder: Any, target: Any, source: Any, size: Any) -> None:
    """Copy `size` bytes between places that do not overlap."""
    cgutils.raw_memcpy(builder, builder.inttoptr(target, _BYTES), builder.inttoptr(source, _BYTES), size, 1)


@_instruction(types.void, types.int64, types.int64)
def clear(builder: Any, address: Any, size: Any) -> None:
    cgutils.memset(builder, builder.inttoptr(address, _BYTES), size, 0)


@_instruction(types.boolean, _LANES)
def is_zero(builder: Any, x: Any) -> Any:
    """Whether every lane is 0. NaN is not."""
    mask = builder.bitcast(builder.fcmp_unordered("!=", x, _constant(0)), ir.IntType(LANES))
    return builder.icmp_unsigned("==", mask, mask.type(0))


@_instruction(types.void, types.int64, types.int64, types.int64)
def transpose(builder: Any, target: Any, source: Any, stride: Any) -> None:
    """Write the columns of a square of floats, whose rows are `stride` apart, one after another from `target`."""
    eight = ir.VectorType(ir.FloatType(), 8).as_pointer()

    def at(address: Any, offset: int) -> Any:
        return builder.inttoptr(builder.add(address, address.type(offset * FLOAT)), eight)

    for top, left in product(range(0, LANES, 8), repeat=2):
        starts = [builder.add(source, builder.mul(stride, stride.type(top + row))) for row in range(8)]
        rows = [builder.load(at(start, left), align=FLOAT) for start in starts]
        for bit in (1, 2, 4):  # swapping each bit of the row's number with that of the lane's swaps the numbers
            low = [lane if not lane & bit else 8 + lane - bit for lane in range(8)]
            high = [lane + bit for lane in low]
            rows = [_shuffle(builder, rows[i & ~bit], rows[i | bit], high if i & bit else low) for i in range(8)]
        for column, values in enumerate(rows):
            builder.store(values, at(target, (left + column) * LANES + top), align=FLOAT)


@_instruction(types.UniTuple(types.float32, 6), types.UniTuple(_LANES, 6))
def sums(builder: Any, six: Any) -> Any:
    """The sum of each one's lanes. Adding them side by side takes half the instructions of six separate sums."""

    def fold(u: Any, v: Any, left: list[int], right: list[int]) -> Any:
        return builder.fadd(_shuffle(builder, u, v, left), _shuffle(builder, u, v, right))

    def neighbours(u: Any, v: Any) -> Any:
        return fold(u, v, [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15])

    def fold_to_eight(x: Any) -> Any:
        while (count := x.type.count) > 8:
            x = fold(x, x, [*range(count // 2)], [*range(count // 2, count)])
        return x

    a, b, c, d, e, f = map(fold_to_eight, cgutils.unpack_tuple(builder, six))
    abcd, ef = neighbours(neighbours(a, b), neighbours(c, d)), neighbours(e, f)
    totals = fold(abcd, neighbours(ef, ef), [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15])
    return cgutils.pack_array(builder, [builder.extract_element(totals, _INDEX(lane)) for lane in range(6)])


@_instruction(_LANES, _LANES, _LANES)
def add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32"), [a, b, c])


@_instruction(_LANES, _LANES, _LANES, _LANES)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c."""
    return _fma(builder, a, b, c)


def _constant(value: float) -> Any:
    return _FLOATS([value] * LANES)


@_instruction(_LANES, _LANES)
def relu(builder: Any, x: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, _constant(0)), _constant(0), x)  # NaN stays NaN


@_instruction(_LANES, _LANES, _LANES)
def relu_backward(builder: Any, gradient: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<=", y, _constant(0)), _constant(0), gradient)


@_instruction(_LANES, _LANES)
def tanh(builder: Any, x: Any) -> Any:
    """E / (E + 2) with E = exp(2x) − 1, which is accurate near 0 and exactly ±1 far from it."""
    for comparison, bound in ((">", _constant(10)), ("<", _constant(-10))):
        x = builder.select(builder.fcmp_ordered(comparison, x, bound), bound, x)
    e = _expm1(builder, builder.fadd(x, x))
    return builder.fdiv(e, builder.fadd(e, _constant(2)))


@_instruction(_LANES, _LANES, _LANES)
def tanh_backward(builder: Any, gradient: Any, y: Any) -> Any:
    return builder.fmul(gradient, _fma(builder, builder.fneg(y), y, _constant(1)))


def _expm1(builder: Any, x: Any) -> Any:
    """2ⁿ (exp(r) − 1) + (2ⁿ − 1), where x = n ln 2 + r and |r| is small enough for a short series."""
    integers = ir.VectorType(_INDEX, LANES)
    rounder = 1.5 * 2**23 + 127  # adding this leaves n, biased as an exponent is, in a float's lowest bits
    rounded = _fma(builder, x, _constant(1.4426950408889634), _constant(rounder))
    r = _fma(builder, builder.fsub(rounded, _constant(rounder)), _constant(-0.6931471805599453), x)
    series = _constant(1 / 5040)
    for factorial in (720, 120, 24, 6, 2):
        series = _fma(builder, series, r, _constant(1 / factorial))
    series = _fma(builder, builder.fmul(series, r), r, r)
    power = builder.bitcast(builder.shl(builder.bitcast(rounded, integers), integers([23] * LANES)), _FLOATS)
    return _fma(builder, power, series, builder.fsub(power, _constant(1)))
