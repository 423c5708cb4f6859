"""Distances from one query to 64 points, or 64 boxes, in vector registers.

LLVM does not vectorise the outer loop of this sum by itself, so the vector form is written out.
It is portable: LLVM maps four pieces of 16 lanes to whatever registers the processor has.
"""

import math
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 64
LANE_BITS = LANES - 1

_PIECE = 16  # wider pieces keep too many differences alive at once, and spill the sums
_PIECES = range(LANES // _PIECE)
_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), _PIECE)
_INTS = ir.VectorType(_INT, _PIECE)
_ZEROS = ir.Constant(_FLOATS, [0.0] * _PIECE)
_ONES = ir.Constant(_FLOATS, [1.0] * _PIECE)
_FUSED = ("contract",)
_SHORT = ir.IntType(16)
# LLVM overlooks the instruction that multiplies bytes and adds each pair. By the processor's
# feature, widest first: its name, and the sums that it gives at once.
_BYTE_INSTRUCTIONS = {
    "+avx512bw": ("llvm.x86.avx512.pmaddubs.w.512", 32),
    "+avx2": ("llvm.x86.avx2.pmadd.ub.sw", 16),
}


def aligned(shape: tuple[int, int, int], dtype: type[Any]) -> NDArray[Any]:
    """Make an empty array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


@intrinsic
def scan(_: Any, blocks: Any, block: Any, queries: Any, query: Any, metric: Any, keys: Any) -> Any:
    """Fill `keys` for `queries[query]` against `blocks[block]`, and return the least.

    `blocks` has the shape (blocks, columns, 64) for points, and (blocks, columns, 2, 64) for the
    ends of boxes. `metric` is (plain, caps). A key is the bits of a squared distance, which sort
    as integers, with the lane's number in place of the last six.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def array(kind: Any, value: Any) -> Any:
            return context.make_array(kind)(context, builder, value)

        plain, cap_array = cgutils.unpack_tuple(builder, arguments[4])
        cells, points = array(blocks, arguments[0]), array(queries, arguments[2])
        width = builder.extract_value(points.shape, 1)
        stride = width.type((blocks.ndim - 2) * len(_PIECES))
        vectors = builder.bitcast(cells.data, _FLOATS.as_pointer())
        first = builder.gep(vectors, [builder.mul(builder.mul(arguments[1], width), stride)])
        point = builder.gep(points.data, [builder.mul(arguments[3], width)])

        def difference(column: Any, piece: int) -> Any:
            value = _spread(builder, builder.load(builder.gep(point, [column])))
            line = builder.gep(first, [builder.mul(column, stride)])
            nearest = builder.load(builder.gep(line, [_INT(piece)]), align=4)
            if blocks.ndim == 4:
                high = builder.load(builder.gep(line, [_INT(len(_PIECES) + piece)]), align=4)
                nearest = _pick(builder, "<", _pick(builder, ">", value, nearest), high)
            return builder.fsub(value, nearest)

        totals = _plain_sums(builder, difference, plain)
        with builder.if_then(builder.icmp_signed("<", plain, width), likely=False):
            for piece, total in enumerate(totals):
                caps = array(metric[1], cap_array).data
                _add_the_rest(builder, total, partial(difference, piece=piece), plain, width, caps)
        return _write_keys(builder, totals, array(keys, arguments[5]).data)

    return types.int32(blocks, types.intp, queries, types.intp, metric, keys), generate


@intrinsic
def scan_bytes(_: Any, blocks: Any, block: Any, queries: Any, query: Any) -> Any:
    """Return the least of 64 sums, modulo 2¹⁶, for `queries[query]` against `blocks[block]`.

    Both hold int16: first a term of the sum, and then pairs of bytes that are multiplied and added.
    The block's bytes are signed, and the query's are from 0 to 127.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cells = context.make_array(blocks)(context, builder, arguments[0])
        points = context.make_array(queries)(context, builder, arguments[2])
        length = builder.extract_value(points.shape, 1)
        features = context.codegen().magic_tuple()[2].split(",")
        offered = (found for needs, found in _BYTE_INSTRUCTIONS.items() if needs in features)
        instruction, size = next(offered, (None, _PIECE))
        pieces, stride = range(LANES // size), length.type(LANES // size)
        vectors = builder.bitcast(cells.data, ir.VectorType(_SHORT, size).as_pointer())
        first = builder.gep(vectors, [builder.mul(builder.mul(arguments[1], length), stride)])
        point = builder.gep(points.data, [builder.mul(arguments[3], length)])

        def operands(place: Any) -> list[tuple[Any, Any]]:
            own = _spread(builder, builder.load(builder.gep(point, [place])), size)
            line = builder.gep(first, [builder.mul(place, stride)])
            return [(own, builder.load(builder.gep(line, [_INT(p)]), align=2)) for p in pieces]

        terms = operands(length.type(0))
        totals = [cgutils.alloca_once_value(builder, builder.add(*pair)) for pair in terms]
        with cgutils.for_range(builder, length, start=length.type(1)) as loop:
            _do_not_unroll(builder)
            for total, pair in zip(totals, operands(loop.index), strict=True):
                products = _byte_products(builder, *pair, instruction)
                builder.store(builder.add(builder.load(total), products), total)
        sums = map(builder.load, totals)
        least = reduce(lambda a, b: builder.select(builder.icmp_unsigned("<", a, b), a, b), sums)
        return builder.zext(
            _call(builder, f"llvm.vector.reduce.umin.v{size}i16", _SHORT, least), _INT
        )

    return types.int32(blocks, types.intp, queries, types.intp), generate


def _byte_products(builder: Any, unsigned: Any, signed: Any, instruction: str | None) -> Any:
    """Multiply byte by byte, and add each pair."""
    shorts = signed.type
    if instruction is not None:
        as_bytes = ir.VectorType(ir.IntType(8), 2 * shorts.count)
        pair = (builder.bitcast(operand, as_bytes) for operand in (unsigned, signed))
        return _call(builder, instruction, shorts, *pair)
    eight = shorts([8] * shorts.count)
    low, high = (
        builder.mul(*(builder.ashr(operand, eight) for operand in pair))
        for pair in ((builder.shl(unsigned, eight), builder.shl(signed, eight)), (unsigned, signed))
    )
    return builder.add(low, high)


@intrinsic
def next_key(_: Any, keys: Any, key: Any) -> Any:
    """Return the least of `keys` above `key`, or the largest int32 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(keys)(context, builder, arguments[0]).data
        floor, never = _spread(builder, arguments[1]), _INTS([2**31 - 1] * _PIECE)
        loaded = [builder.load(place, align=4) for place in _pieces(builder, data)]
        above = [builder.select(builder.icmp_signed(">", x, floor), x, never) for x in loaded]
        return _least(builder, above)

    return types.int32(keys, types.int32), generate


def _plain_sums(builder: Any, difference: Any, plain: Any) -> list[Any]:
    totals = [cgutils.alloca_once_value(builder, _ZEROS) for _ in _PIECES]
    with cgutils.for_range(builder, plain) as loop:
        _do_not_unroll(builder)
        for piece, total in enumerate(totals):
            gap = difference(loop.index, piece)
            _add(builder, total, builder.fmul(gap, gap, flags=_FUSED))
    return totals


def _add_the_rest(
    builder: Any, total: Any, difference: Any, plain: Any, width: Any, caps: Any
) -> None:
    """Add the columns that may hold categories or NaN, and make up for the missing ones."""
    present = cgutils.alloca_once_value(builder, _counted(builder, plain))
    with cgutils.for_range(builder, width, start=plain) as loop:
        _do_not_unroll(builder)
        gap = difference(loop.index)
        cap = _spread(builder, builder.load(builder.gep(caps, [loop.index])))
        known = builder.fcmp_ordered("ord", gap, gap)
        square = _pick(builder, "<", builder.fmul(gap, gap), cap)
        _add(builder, total, builder.select(known, square, _ZEROS))
        _add(builder, present, builder.select(known, _ONES, _ZEROS))
    shared = _pick(builder, ">", builder.load(present), _ONES)
    stretch = builder.fdiv(_counted(builder, width), shared)
    builder.store(builder.fmul(builder.load(total), stretch), total)


def _write_keys(builder: Any, totals: list[Any], keys: Any) -> Any:
    written = []
    for piece, place in enumerate(_pieces(builder, keys)):
        bits = builder.bitcast(builder.load(totals[piece]), _INTS)
        lanes = _INTS(list(range(piece * _PIECE, (piece + 1) * _PIECE)))
        written.append(builder.or_(builder.and_(bits, _INTS([~LANE_BITS] * _PIECE)), lanes))
        builder.store(written[-1], place, align=4)
    return _least(builder, written)


def _pieces(builder: Any, keys: Any) -> list[Any]:
    first = builder.bitcast(keys, _INTS.as_pointer())
    return [builder.gep(first, [_INT(piece)]) for piece in _PIECES]


def _do_not_unroll(builder: Any) -> None:
    """An unrolled loop spills the sums from their registers. LLVM leaves loops with calls alone."""
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


def _add(builder: Any, total: Any, term: Any) -> None:
    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)


def _pick(builder: Any, comparison: str, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, first, second), first, second)


def _counted(builder: Any, count: Any) -> Any:
    return _spread(builder, builder.sitofp(count, ir.FloatType()))


def _spread(builder: Any, value: Any, size: int = _PIECE) -> Any:
    blank, firsts = (ir.VectorType(kind, size)(None) for kind in (value.type, _INT))
    return builder.shuffle_vector(builder.insert_element(blank, value, _INT(0)), blank, firsts)


def _least(builder: Any, pieces: list[Any]) -> Any:
    keys = reduce(lambda a, b: builder.select(builder.icmp_signed("<", a, b), a, b), pieces)
    return _call(builder, f"llvm.vector.reduce.smin.v{_PIECE}i32", _INT, keys)


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)
