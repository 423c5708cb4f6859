"""Compiled forms of the members, for many rows. Each gives exactly what its NumPy form gives.

`columns` is a matrix transposed. Every inner loop runs along neighbouring rows, so that it becomes
vector instructions. A row's score never depends on the rows that come with it.
"""

from typing import Any

import numpy as np

from baserate._utils.jit import callee, kernel, read_only

_BLOCK = 512
_STEPS = 3  # down a tree, between two looks at which rows have arrived
_index = np.uint32  # unsigned positions spare every read a test for a negative one


def flattened(matrix: Any) -> tuple[Any, int, tuple[int, int]]:
    """The cells as they lie in memory, the number of rows, and the strides of the two axes."""
    order: Any = "F" if matrix.flags.f_contiguous else "C"
    rows, width = matrix.shape
    flat = read_only(np.asarray(matrix, np.float32, order).ravel(order))
    return flat, rows, (1, rows) if order == "F" else (width, 1)


@kernel
def sum_trees(
    flat: Any,
    rows: int,
    strides: Any,
    bounds: Any,
    read: Any,
    blanks: Any,
    cuts: Any,
    scales: Any,
    scale: Any,
    splits: Any,
    trees: Any,
    lane: Any,
    threshold: Any,
    children: Any,
    value: Any,
) -> Any:
    """Sweep the top of each tree over a block of rows, and walk the rows that go deeper.

    The matrix comes `flattened`, so one kernel reads either layout without a copy. Sum `k` is over
    the trees from `bounds[k]` to the next. The rest is a `trees.Sweep`.
    """
    total, block = np.zeros((len(bounds) - 1, rows)), max(1, min(_BLOCK, rows))
    cells = np.zeros((len(read), block), np.float32)
    ranks, counts = np.empty((len(scales), block), np.int8), np.empty(block, _index)
    near, at = np.empty(block, np.uint8), np.empty(block, _index)
    room = np.empty(block, _index), np.empty(block, _index), np.empty(block, np.uint8)
    for start in range(0, rows, block):
        for j in range(len(read)):
            column = flat[start * strides[0] + read[j] * strides[1] :]
            fill_blanks(column, strides[0], blanks[j], cells[j, : rows - start])
        for s in range(len(scales)):
            _rank(cells[scales[s, 0]], cuts[scales[s, 1] : scales[s, 2]], counts, ranks[s])
        for k in range(len(total)):
            sums = total[k, start : start + block]
            for root, first, last, deeper in trees[bounds[k] : bounds[k + 1]]:
                _sweep(scale[first:last], splits[first:last], ranks, near)
                if deeper:
                    for i in range(len(sums)):
                        at[i] = root + near[i]
                    walk(at[: len(sums)], 1, cells, lane, threshold, children, *room)
                    for i in range(len(sums)):
                        sums[i] += value[at[i]]
                else:
                    leaves = value[root:]
                    for i in range(len(sums)):
                        sums[i] += leaves[near[i]]
    return total


@callee
def fill_blanks(column: Any, stride: int, blank: float, filled: Any) -> None:
    for i in range(len(filled)):
        cell = column[np.uint64(i * stride)]
        filled[i] = blank if np.isnan(cell) else cell


@callee
def _rank(cells: Any, cuts: Any, counts: Any, ranks: Any) -> None:
    """How many of `cuts` lie below each cell, by halving. Their number is a power of two."""
    counts[:] = 0
    step = _index(len(cuts) // 2)
    while step:
        middles = cuts[step - 1 :]
        for i in range(len(cells)):
            counts[i] += step * _index(cells[i] > middles[counts[i]])
        step = _index(step // 2)
    for i in range(len(cells)):
        ranks[i] = counts[i]


@callee
def _sweep(scale: Any, splits: Any, ranks: Any, near: Any) -> None:
    """Put every split to every row. All is in bytes, so one instruction moves 32 rows."""
    near[:] = 0
    for s in range(len(splits)):
        cut, node, left, right = np.int8(splits[s, 0]), splits[s, 1], splits[s, 2], splits[s, 3]
        read = scale[s]
        for i in range(len(near)):
            child = right if ranks[read, i] > cut else left
            near[i] = child if near[i] == node else near[i]


@callee
def walk(
    at: Any,
    spread: int,
    cells: Any,
    lane: Any,
    threshold: Any,
    children: Any,
    rows: Any,
    nodes: Any,
    going: Any,
) -> None:
    """Move each of `at` to its leaf. Number `i` reads row `i * spread`, so all may read one row.

    They descend in step and without branches, so the processor can overlap their moves.
    """
    for _ in range(_STEPS):
        for i in range(len(at)):
            at[i] = _child(at[i], i * spread, cells, lane, threshold, children)
    for i in range(len(at)):
        rows[i], nodes[i] = i, at[i]
    count = _drop_arrivals(rows, nodes, len(at), children, going)
    while count:
        for _ in range(_STEPS):
            for i in range(count):
                nodes[i] = _child(
                    nodes[i], _index(rows[i] * spread), cells, lane, threshold, children
                )
        for i in range(count):
            at[rows[i]] = nodes[i]
        count = _drop_arrivals(rows, nodes, count, children, going)


@callee
def _child(node: int, row: int, cells: Any, lane: Any, threshold: Any, children: Any) -> Any:
    return children[_index(2 * node + (cells[lane[node], row] > threshold[node]))]


@callee
def _drop_arrivals(rows: Any, nodes: Any, count: int, children: Any, going: Any) -> int:
    """In two passes, so that no write has to wait for a look-up to learn its place."""
    for i in range(count):
        going[i] = children[_index(2 * nodes[i])] != nodes[i]
    kept = _index(0)
    for i in range(count):
        rows[kept], nodes[kept] = rows[i], nodes[i]
        kept = _index(kept + going[i])
    return int(kept)


@kernel
def run_network(
    columns: Any, bounds: Any, inputs: Any, weights: Any, offsets: Any, outputs: Any
) -> Any:
    """Sum `k` is over the units from `bounds[k]` to the next. Unit `u` reads `inputs[u]`."""
    rows = columns.shape[1]
    total, block = np.zeros((len(bounds) - 1, rows), np.float32), max(1, min(_BLOCK // 2, rows))
    cells, hidden = np.zeros((len(columns), block), np.float32), np.empty(block, np.float32)
    for start in range(0, rows, block):
        for j in range(len(columns)):
            fill_blanks(columns[j, start:], 1, np.float32(0), cells[j, : rows - start])
        for k in range(len(total)):
            sums = total[k, start : start + block]
            for u in range(bounds[k], bounds[k + 1]):
                hidden[:] = offsets[u]
                add_inputs(cells, inputs[u], weights[u], hidden)
                output = outputs[u]
                for i in range(len(sums)):
                    sums[i] += max(hidden[i], np.float32(0)) * output
    return total


@callee
def add_inputs(cells: Any, inputs: Any, weights: Any, hidden: Any) -> None:
    """They come in fours, so that `hidden` is read and written less often."""
    for k in range(0, len(inputs), 4):
        a, b, c, d = inputs[k], inputs[k + 1], inputs[k + 2], inputs[k + 3]
        p, q, r, s = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for i in range(len(hidden)):
            two = hidden[i] + p * cells[a, i] + q * cells[b, i]
            hidden[i] = two + r * cells[c, i] + s * cells[d, i]


@kernel
def interpolate(columns: Any, knots: Any, heights: Any, slopes: Any, result: Any) -> None:
    """`np.interp` for each column, and 0 for a blank."""
    passed, inside = np.empty(_BLOCK, _index), np.empty(_BLOCK)
    for j in range(len(columns)):
        for start in range(0, columns.shape[1], _BLOCK):
            cells, mapped = columns[j, start : start + _BLOCK], result[j, start : start + _BLOCK]
            interpolate_cells(cells, knots[j], heights[j], slopes[j], passed, inside, mapped)


@callee
def interpolate_cells(
    cells: Any, knots: Any, heights: Any, slopes: Any, passed: Any, inside: Any, mapped: Any
) -> None:
    """Counting the knots needs no branches."""
    low, high = knots[0], knots[-1]
    for i in range(len(cells)):
        passed[i], inside[i] = 0, min(max(low, cells[i]), high)
    for k in range(1, len(knots)):
        knot = np.float32(knots[k])
        for i in range(len(cells)):
            passed[i] += _index(cells[i] >= knot)
    for i in range(len(cells)):
        k = passed[i]
        height = slopes[k] * (inside[i] - knots[k]) + heights[k]
        mapped[i] = 0 if np.isnan(cells[i]) else height
