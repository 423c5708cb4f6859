"""Float32 distances from one query to 64 points, or 64 boxes, in vector registers.

LLVM does not vectorise the outer loop of this sum by itself, so the vector form is written out.
It is portable: LLVM splits 64 lanes into whatever registers the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
LANE_BITS = LANES - 1

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_ZEROS = ir.Constant(_FLOATS, [0.0] * LANES)
_ONES = ir.Constant(_FLOATS, [1.0] * LANES)
_FUSED = ("contract",)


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
        ends = width.type(blocks.ndim - 2)
        vectors = builder.bitcast(cells.data, _FLOATS.as_pointer())
        first = builder.gep(vectors, [builder.mul(builder.mul(arguments[1], width), ends)])
        point = builder.gep(points.data, [builder.mul(arguments[3], width)])

        def difference(column: Any) -> Any:
            value = _spread(builder, builder.load(builder.gep(point, [column])))
            place = builder.gep(first, [builder.mul(column, ends)])
            nearest = builder.load(place, align=4)
            if blocks.ndim == 4:
                high = builder.load(builder.gep(place, [_INT(1)]), align=4)
                nearest = _pick(builder, "<", _pick(builder, ">", value, nearest), high)
            return builder.fsub(value, nearest)

        total = _sum(builder, difference, plain, width, array(metric[1], cap_array).data)
        marked = builder.and_(builder.bitcast(total, _INTS), _INTS([~LANE_BITS] * LANES))
        marked = builder.or_(marked, _INTS(list(range(LANES))))
        output = builder.bitcast(array(keys, arguments[5]).data, _INTS.as_pointer())
        builder.store(marked, output, align=4)
        return _least(builder, marked)

    return types.int32(blocks, types.intp, queries, types.intp, metric, keys), generate


@intrinsic
def next_key(_: Any, keys: Any, key: Any) -> Any:
    """Return the least of `keys` above `key`, or the largest int32 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(keys)(context, builder, arguments[0]).data
        loaded = builder.load(builder.bitcast(data, _INTS.as_pointer()), align=4)
        above = builder.icmp_signed(">", loaded, _spread(builder, arguments[1]))
        return _least(builder, builder.select(above, loaded, _INTS([2**31 - 1] * LANES)))

    return types.int32(keys, types.int32), generate


def _sum(builder: Any, difference: Any, plain: Any, width: Any, caps: Any) -> Any:
    total = cgutils.alloca_once_value(builder, _ZEROS)
    with cgutils.for_range(builder, plain) as loop:
        gap = difference(loop.index)
        _add(builder, total, builder.fmul(gap, gap, flags=_FUSED))
    with builder.if_then(builder.icmp_signed("<", plain, width)):
        present = cgutils.alloca_once_value(builder, _counted(builder, plain))
        with cgutils.for_range(builder, width, start=plain) as loop:
            gap = difference(loop.index)
            cap = _spread(builder, builder.load(builder.gep(caps, [loop.index])))
            known = builder.fcmp_ordered("ord", gap, gap)
            square = _pick(builder, "<", builder.fmul(gap, gap), cap)
            _add(builder, total, builder.select(known, square, _ZEROS))
            _add(builder, present, builder.select(known, _ONES, _ZEROS))
        shared = _pick(builder, ">", builder.load(present), _ONES)
        stretch = builder.fdiv(_counted(builder, width), shared)
        builder.store(builder.fmul(builder.load(total), stretch), total)
    return builder.load(total)


def _add(builder: Any, total: Any, term: Any) -> None:
    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)


def _pick(builder: Any, comparison: str, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, first, second), first, second)


def _counted(builder: Any, count: Any) -> Any:
    return _spread(builder, builder.sitofp(count, ir.FloatType()))


def _spread(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), None)
    return builder.shuffle_vector(builder.insert_element(blank, value, _INT(0)), blank, _INTS(None))


def _least(builder: Any, keys: Any) -> Any:
    kind, name = ir.FunctionType(_INT, [_INTS]), f"llvm.vector.reduce.smin.v{LANES}i32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [keys])
