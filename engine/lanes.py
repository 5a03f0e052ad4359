"""Sixteen float32 lanes as one value inside numba kernels, and cache prefetching.

LLVM maps a value to one AVX-512 register, two AVX2 registers or four NEON registers. Values add, subtract
and multiply with the usual operators. Nothing here can be called from plain Python, and nothing checks
bounds. An index is flat: it counts elements from the start of a C-contiguous array of any shape.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

LANES = 16
HALF = LANES // 2

Lanes = Any
"""The annotation for a value of sixteen lanes, which exists in compiled code only."""

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)


def padded(count: int, multiple: int = LANES) -> int:
    """Round up to whole vectors, or to another multiple."""
    return -(-count // multiple) * multiple


def aligned_empty(*shape: int) -> NDArray[np.float32]:
    """Return room that starts on a cache line, so that no whole vector straddles two lines."""
    size = math.prod(shape)
    room = np.empty(size + LANES, np.float32)  # not all versions of numpy give zeros huge pages
    start = -room.ctypes.data % (LANES * room.itemsize) // room.itemsize
    return room[start : start + size].reshape(shape)


def aligned_zeros(*shape: int) -> NDArray[np.float32]:
    zeros = aligned_empty(*shape)
    zeros.fill(0)
    return zeros


_LanesType = type("_LanesType", (types.Type,), {"__module__": __name__})
_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def instruction(typer: Callable[..., Any]) -> Callable[..., Any]:
    """`numba.extending.intrinsic`: the function gets types, and returns a signature and an emitter."""
    return cast(Callable[..., Any], intrinsic(typer))


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


def _holds_floats(array: Any) -> bool:
    return _is_flat(array) and array.dtype == types.float32


def _element(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index], inbounds=True)


def _read(builder: Any, address: Any, lanes: int = LANES) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(ir.FloatType(), lanes).as_pointer()), align=4)


def _write(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, _FLOATS.as_pointer()), align=4)


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(picks)), picks))


def _joined(builder: Any, pieces: list[Any]) -> Any:
    """Put a power of two of short vectors end to end."""
    while len(pieces) > 1:
        picks = list(range(2 * pieces[0].type.count))
        pieces = [_shuffle(builder, pieces[at], pieces[at + 1], picks) for at in range(0, len(pieces), 2)]
    return pieces[0]


def _repeat(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, _INT(0))
    return _shuffle(builder, single, single, [0] * LANES)


def _constant(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _multiply_add(builder: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
    return builder.call(function, operands)


def _clamp(builder: Any, value: Any, limit: float) -> Any:
    high, low = _constant(limit), _constant(-limit)
    value = builder.select(builder.fcmp_ordered("<", value, high), value, high)
    return builder.select(builder.fcmp_ordered(">", value, low), value, low)


@instruction
def load(_: Any, array: Any, index: Any) -> Any:
    """load(array, index): the sixteen floats from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(builder, _element(context, builder, array, *values))

    return (_lanes(array, types.int64), emit) if _holds_floats(array) else None


@instruction
def load_halves(_: Any, array: Any, first: Any, second: Any) -> Any:
    """load_halves(array, first, second): the eight floats from `first` on, then the eight from `second`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = (_element(context, builder, array, values[0], index) for index in values[1:])
        return _joined(builder, [_read(builder, address, HALF) for address in addresses])

    return (_lanes(array, types.int64, types.int64), emit) if _holds_floats(array) else None


@instruction
def swap_halves(_: Any, value: Any) -> Any:
    """swap_halves(value): the last eight lanes, then the first eight."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], values[0], [lane ^ HALF for lane in range(LANES)])

    return _lanes(_lanes), emit


@instruction
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """store(array, index, value): overwrite the sixteen floats from `index` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _write(builder, _element(context, builder, array, *values[:2]), values[2])

    return (types.void(array, types.int64, _lanes), emit) if _holds_floats(array) and array.mutable else None


@instruction
def splat(_: Any, number: Any) -> Any:
    """splat(number): the number, as float32, in every lane."""
    return _lanes(types.float32), lambda context, builder, signature, values: _repeat(builder, values[0])


@instruction
def broadcast(_: Any, array: Any, index: Any) -> Any:
    """broadcast(array, index): one element in every lane, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, builder.load(_element(context, builder, array, *values)))

    return (_lanes(array, types.int64), emit) if _holds_floats(array) else None


@instruction
def fma(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """fma(first, second, addend): first * second + addend, rounded once where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _multiply_add(builder, *values)

    return _lanes(_lanes, _lanes, _lanes), emit


@instruction
def total(_: Any, value: Any) -> Any:
    """total(value): the float32 sum of the lanes, always added in the same order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for half in (8, 4, 2, 1):
            sums = builder.fadd(sums, _shuffle(builder, sums, sums, [lane ^ half for lane in range(LANES)]))
        return builder.extract_element(sums, _INT(0))

    return types.float32(_lanes), emit


@instruction
def keep_between(_: Any, value: Any, start: Any, stop: Any) -> Any:
    """keep_between(value, start, stop): zero in all lanes but those with start <= lane < stop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = ir.Constant(_INTS, list(range(LANES)))
        from_start = builder.icmp_signed(">=", lane, _repeat(builder, values[1]))
        before_stop = builder.icmp_signed("<", lane, _repeat(builder, values[2]))
        return builder.select(builder.and_(from_start, before_stop), values[0], _constant(0.0))

    return _lanes(_lanes, types.int32, types.int32), emit


@instruction
def sigmoid(_: Any, value: Any) -> Any:
    """sigmoid(value): 1 / (1 + exp(-value)) within 1e-4; exactly 0 below -10 and 1 above 10.

    It is 1/2 + tanh(value / 2) / 2, with Lambert's continued fraction for tanh cut off at degree seven.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        half = _clamp(builder, builder.fmul(values[0], _constant(0.5)), 5.0)
        square = builder.fmul(half, half)

        def polynomial(leading: float, *coefficients: float) -> Any:
            result = _constant(leading)
            for coefficient in coefficients:
                result = _multiply_add(builder, result, square, _constant(coefficient))
            return result

        numerator = builder.fmul(half, polynomial(1.0, 378.0, 17325.0, 135135.0))
        tanh = _clamp(builder, builder.fdiv(numerator, polynomial(28.0, 3150.0, 62370.0, 135135.0)), 1.0)
        return _multiply_add(builder, tanh, _constant(0.5), _constant(0.5))

    return _lanes(_lanes), emit


@instruction
def transpose(_: Any, source: Any, start: Any, stride: Any, target: Any, to: Any, to_stride: Any) -> Any:
    """transpose(source, start, stride, target, to, to_stride): copy a 16 x 16 block, rows to columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(kind: Any, block: Any, row: int, column: int) -> Any:
            array, first, step = block
            offset = builder.add(builder.mul(step, step.type(row)), step.type(column))
            return _element(context, builder, kind, array, builder.add(first, offset))

        # Values are shuffled within groups of four lanes only, which is quick with registers of any size.
        quarter = LANES // 4
        zips = [
            [lane // 4 * 4 + side + lane % 4 // 2 + lane % 2 * LANES for lane in range(LANES)]
            for side in (0, 2)
        ]
        for column in range(0, LANES, quarter):
            pieces = [
                _read(builder, address(source, values[:3], row, column), quarter) for row in range(LANES)
            ]
            rows = [_joined(builder, pieces[row::4]) for row in range(4)]
            for _round in range(2):  # two perfect shuffles swap the two bits of row and column number
                rows = [
                    _shuffle(builder, rows[row], rows[row + 2], picks) for row in (0, 1) for picks in zips
                ]
            for row, value in enumerate(rows):
                _write(builder, address(target, values[3:], column + row, 0), value)

    signature = types.void(source, types.int64, types.int64, target, types.int64, types.int64)
    return (signature, emit) if _holds_floats(source) and _holds_floats(target) and target.mutable else None


@instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """prefetch(array, index): start loading an element's cache line. Any dtype; a wrong index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        for_reading, into_every_level, as_data = _INT(0), _INT(3), _INT(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, into_every_level, as_data])

    return (types.void(array, types.int64), emit) if _is_flat(array) else None


@instruction
def fits_one_register(_: Any) -> Any:
    """fits_one_register(): whether the code is compiled for AVX-512. The other branch is compiled away."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _triple, _processor, features = context.codegen().magic_tuple()
        return context.get_constant(types.boolean, "+avx512f" in features.split(","))

    return types.boolean(), emit


def _define_operator(operation: str, *operators: Callable[[Any, Any], Any]) -> None:
    @instruction
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, operation)(*values)

        return _lanes(_lanes, _lanes), emit

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None

    for symbol in operators:
        overload(symbol)(choose)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
