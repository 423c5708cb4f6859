"""Run all the parts of a model on one row in a single call, as `row_program` lays them out.

Only the order of the steps is here. Each is the function that a batch goes through.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import callee, kernel
from baserate.decisions import calibration
from baserate.models.inference import formulas
from baserate.models.inference.kernels import add_inputs, fill_blanks, interpolate_cells, walk
from baserate.stats import special

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
Indices = NDArray[np.uint32]

CONSTANT, ADD, TREES, NETWORK, LINEAR, LOG_ODDS, CHANCE, POOL, LEVELS, NORMALISE = range(10)
_SHARED: tuple[Callable[..., Any], ...] = (
    formulas.floored_log_odds,
    formulas.pooled_log_odds,
    formulas.level_place,
    formulas.is_marked,
    calibration.apply_link,
    calibration.bent_line,
    special.expit,
)
_log_odds, _pooled, _level_place, _is_marked, _linked, _bent_line, _expit = map(callee, _SHARED)


def _run(row: Singles, whole: Integers, real: Floats, single: Singles, index: Indices) -> float:
    """Give the row's calibrated probability.

    `whole` begins with the number of cells, of scores, of a score's lanes (one for each fold), of
    trees or units in the largest part and of steps, then the calibration's link, its pieces and
    its start in `real`, and where the steps start. A step is (code, score, lanes, source, target,
    size, and its starts in the four tables). `source` and `target` are places among the cells.
    """
    cells, scores = np.empty((whole[0], 1), np.float32), np.empty((whole[1], whole[2]))
    nodes, going = np.empty((3, whole[3]), np.uint32), np.empty(whole[3], np.uint8)
    hidden, factors = np.empty(whole[3], np.float32), np.empty(whole[0] + 4, np.float32)
    inputs, inside = np.empty(whole[0] + 4, np.uint32), np.empty(1)
    thresholds = index.view(np.float32)
    for j in range(row.shape[1]):
        cells[j, 0] = row[0, j]
    for step in range(whole[4]):
        at = whole[8] + 10 * step
        code, slot, lanes, source, target, size, w, r, s, n = whole[at : at + 10]
        score = scores[slot]
        if code == TREES:
            # whole: bounds, lanes read, columns. single: blanks. index: roots, then nodes.
            # A node's children, lane and threshold lie together, for one read from memory. That
            # is the layout which `walk` takes if nodes are numbered in twos.
            count, read = whole[w + lanes], whole[w + lanes + 1]
            for j in range(read):
                column = cells[source + whole[w + lanes + 2 + j]]
                fill_blanks(column, 1, single[s + j], cells[target + j])
            leaves = nodes[0, :count]
            for tree in range(count):
                leaves[tree] = index[n + tree]
            at = (n + count + 3) // 4 * 4
            tables = index[at + 2 :: 2], thresholds[at + 3 :: 2], index[at:]
            walk(leaves, 0, cells[target:], *tables, nodes[1], nodes[2], going)
            for k in range(lanes):
                summed = 0.0
                for leaf in leaves[whole[w + k] : whole[w + k + 1]]:
                    summed += real[np.uint64(r + (leaf >> 1))]
                score[k] = summed
        elif code == NETWORK:
            # whole: bounds. single: offsets, outputs, weights.
            # The units lie side by side as the rows of a batch do, so cells and weights swap parts.
            units, count = whole[w + lanes], 0
            for j in range(size):
                inputs[count], factors[count] = j, cells[source + j, 0]
                count += factors[count] != 0
            while count % 4:
                inputs[count], factors[count], count = 0, 0, count + 1
            for u in range(units):
                hidden[u] = single[np.uint64(s + u)]
            weights = single[s + 2 * units : s + (2 + size) * units].reshape(size, units)
            add_inputs(weights, inputs[:count], factors, hidden[:units])
            for k in range(lanes):
                total = np.float32(0)
                for u in range(np.uint64(whole[w + k]), np.uint64(whole[w + k + 1])):
                    total += max(hidden[u], np.float32(0)) * single[np.uint64(s + units) + u]
                score[k] = total + real[r]
        elif code == LEVELS:
            # whole: a count, then (column, first level, levels). real: (code, value) of each level.
            for j in range(size):
                cells[target + j, 0] = cells[source + j, 0]
            for i in range(whole[w]):
                j, first, levels = whole[w + 1 + 3 * i : w + 4 + 3 * i]
                level = r + 2 * (first + int(_level_place(cells[source + j, 0], levels)))
                cells[target + j, 0], cells[target + size + i, 0] = real[level], real[level + 1]
        elif code == NORMALISE:
            # whole: two counts, columns, marked. real: each column's three lines, then the marks.
            mapped, marks = whole[w], whole[w + 1]
            for i in range(mapped):
                at, column = r + 3 * size * i, cells[source + whole[w + 2 + i]]
                lines = real[at : at + size], real[at + size :], real[at + 2 * size :]
                interpolate_cells(column, *lines, inputs, inside, cells[target + i])
            for i in range(marks):
                cell = cells[source + whole[w + 2 + mapped + i], 0]
                cells[target + mapped + i, 0] = _is_marked(cell, real[r + 3 * size * mapped + i])
        elif code == LINEAR:
            summed = 0.0
            for j in range(size):
                summed += cells[source + j, 0] * real[r + 1 + j]
            score[0] = summed + real[r]
        elif code == POOL:
            score[0] = _pooled(score[:size], real[r])
        else:
            for k in range(lanes):
                if code == CONSTANT:
                    score[k] = real[r]
                elif code == ADD:
                    score[k] += real[r] * scores[slot + 1, k if size > 1 else 0]
                elif code == LOG_ODDS:
                    score[k] = _log_odds(score[k], real[r])
                else:
                    score[k] = _expit(score[k])
    pieces, curve = whole[6], real[whole[7] :]
    position = _linked(scores[0, 0], whole[5], curve[0], curve[1])
    return _expit(_bent_line(position, curve[2], curve[3 : 3 + pieces], curve[3 + pieces :]))


run = kernel(_run, borrows=_SHARED)
