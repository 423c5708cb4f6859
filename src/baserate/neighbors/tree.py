"""A shallow k-d tree: leaves of 64 distinct rows in float32, and branches of 64 leaves.

In few dimensions its boxes rule out most leaves. In many, it is a brute-force scan that starts
with the likeliest leaves.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baserate.neighbors.compiled import callee, kernel
from baserate.neighbors.kernels import COPIES, LEADER, NEXT, Search, search_tree
from baserate.neighbors.lanes import LANES
from baserate.neighbors.points import Points, Rows
from baserate.threads import map_threads

BRANCH = LANES * LANES
FARTHEST = 1e18  # clipping only brings points closer, and keeps float32 squares finite
MIXER = 0x2545F4914F6CDD1D


class Layout(NamedTuple):
    leaves: Any  # (leaves, columns, 64)
    boxes: Any  # (blocks, columns, 2, 64): of each branch's leaves, and then of the branches
    slots: Rows  # the row in each lane of the leaves
    twins: Rows  # chains of identical rows; empty if there are none


class Tree:
    def __init__(self, points: Points, rows: Rows, labels: Rows, jobs: int | None) -> None:
        self.points = points
        self.centre = _centre(points.values[rows[:: len(rows) // 64 + 1]])
        twins = np.zeros((len(points), 3), np.intp)
        self.distinct = _merge_twins(points.arrays, rows, labels, twins)
        self.twins = twins if len(self.distinct) < len(rows) else twins[:0]
        count = -(-len(self.distinct) // LANES)
        leaves = _aligned((count, points.width, LANES))
        ends = np.empty((count, points.width, 2), np.float32)
        self._arrange(leaves, ends, jobs if len(self.distinct) > 4 * BRANCH else 1)
        self.layout = Layout(leaves, _boxes(ends), self.distinct, self.twins)

    def leaders(self, rows: Rows) -> Rows:
        return self.twins[rows, LEADER] if len(self.twins) else rows

    def search(self, queries: Points, search: Search) -> None:
        points = self.points
        plain = min(points.plain, queries.plain)
        near = _coordinates(queries.arrays, search.rows, self.centre, points.weights)
        lane_caps = np.minimum(points.caps, FARTHEST**2).astype(np.float32)
        first_tries = 1 + 96 // points.width
        metric = (points.weights, points.caps, plain, (plain, lane_caps), first_tries)
        search_tree(self.layout, points.arrays, queries.arrays, near, metric, search)

    def _arrange(self, leaves: Any, ends: Any, jobs: int | None) -> None:
        points, slots = self.points, self.distinct
        metric = (points.arrays, points.weights, np.sqrt(points.caps))

        def build(span: Rows) -> None:
            _split(slots, span[0], span[1], LANES, *metric)
            for start in range(span[0], span[1], BRANCH):
                part = slots[start : min(start + BRANCH, span[1])]
                near = _coordinates(points.arrays, part, self.centre, points.weights)
                _fill(near, leaves[start // LANES :], ends[start // LANES :])

        half = max(BRANCH, len(slots) // 2 + BRANCH)
        map_threads(build, _split(slots, 0, len(slots), half, *metric), jobs)


def _centre(sample: NDArray[Any]) -> NDArray[np.float64]:
    """Float32 is most precise near 0, so the origin moves to the middle of the data."""
    if not len(sample):
        return np.zeros(sample.shape[1])
    ordered = np.sort(sample, axis=0)
    middle = (ordered == ordered).sum(axis=0) // 2
    centre = ordered[middle, np.arange(sample.shape[1])].astype(float)
    centre[np.isnan(centre)] = 0
    return centre


def _aligned(shape: tuple[int, int, int]) -> NDArray[np.float32]:
    size = shape[0] * shape[1] * shape[2]
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


def _boxes(ends: NDArray[np.float32]) -> NDArray[np.float32]:
    def in_blocks(boxes: NDArray[np.float32]) -> NDArray[np.float32]:
        padded = np.minimum(np.arange(-(-len(boxes) // LANES) * LANES), len(boxes) - 1)
        return boxes[padded].reshape(-1, LANES, *boxes.shape[1:])

    if len(ends) <= 1:
        return np.empty((0, *ends.shape[1:], LANES), np.float32)
    blocks = in_blocks(ends)
    if len(blocks) > 1:
        outer = np.stack([blocks[..., 0].min(axis=1), blocks[..., 1].max(axis=1)], axis=-1)
        blocks = np.concatenate([blocks, in_blocks(outer)])
    return np.ascontiguousarray(blocks.transpose(0, 2, 3, 1))


@kernel
def _coordinates(values: Any, rows: Any, centre: Any, weights: Any) -> Any:
    near = np.empty((len(rows), len(centre)), np.float32)
    for i in range(len(rows)):
        row = rows[i]
        for column in range(len(centre)):
            value = (values[row, column] - centre[column]) * weights[column]
            value = FARTHEST if value > FARTHEST else value
            near[i, column] = -FARTHEST if value < -FARTHEST else value
    return near


@kernel
def _fill(near: Any, leaves: Any, ends: Any) -> None:
    """Turn rows into leaves and their boxes. A missing cell could be anywhere."""
    count, width = near.shape
    low, high = np.empty(width, np.float32), np.empty(width, np.float32)
    everywhere = np.float32(np.inf)
    for leaf in range((count + LANES - 1) // LANES):
        low[:], high[:] = np.inf, -np.inf
        for lane in range(LANES):
            i = min(leaf * LANES + lane, count - 1)
            for column in range(width):
                value = near[i, column]
                low[column] = min(low[column], value if value == value else -everywhere)
                high[column] = max(high[column], value if value == value else everywhere)
            for column in range(width):
                leaves[leaf, column, lane] = near[i, column]
        for column in range(width):
            ends[leaf, column, 0], ends[leaf, column, 1] = low[column], high[column]


@kernel
def _merge_twins(values: Any, rows: Any, labels: Any, twins: Any) -> Any:
    """Return the first row of each set with equal values and label, and chain the rest to it."""
    bits = 1
    while 1 << bits < 2 * len(rows):
        bits += 1
    table, hashes = np.zeros(1 << bits, np.int32), np.empty(len(rows), np.intp)
    for i in range(len(rows)):
        total = 0
        for column in range(values.shape[1]):
            cell = np.float64(values[rows[i], column]).view(np.int64)
            total += (cell ^ cell >> 32) * (MIXER + 0x1B873593 * 2 * column * column)
        hashes[i] = (total ^ total >> 29) * MIXER
    leaders, tails, count = np.empty(len(rows), np.intp), np.empty(len(rows), np.intp), 0
    for i in range(len(rows)):
        row, place, group = rows[i], hashes[i] >> (64 - bits) & (len(table) - 1), -1
        while table[place] and group < 0:
            other = table[place] - 1
            if hashes[other] == hashes[i] and _same(values, labels, row, leaders[other]):
                group = other
            place = (place + 1) & (len(table) - 1)
        if group < 0:
            leaders[count], tails[count], hashes[count] = row, row, hashes[i]
            table[place] = count = count + 1
        else:
            twins[tails[group], NEXT], twins[row, LEADER], tails[group] = row, leaders[group], row
            twins[leaders[group], COPIES] += 1
            twins[row, COPIES] = 1
    if count < len(rows):
        for group in range(count):
            twins[leaders[group], LEADER] = leaders[group]
            twins[leaders[group], COPIES] += 1
    return leaders[:count]


@callee
def _same(values: Any, labels: Any, row: int, other: int) -> bool:
    for column in range(values.shape[1]):
        mine, theirs = values[row, column], values[other, column]
        if mine != theirs and (mine == mine or theirs == theirs):
            return False
    return not len(labels) or labels[row] == labels[other]


@kernel
def _split(
    slots: Any, start: int, stop: int, size: int, values: Any, weights: Any, caps: Any
) -> Any:
    """Halve a span of `slots` along its widest column, down to spans of `size`. Return those."""
    spans = np.empty(((stop - start) // LANES + 2, 2), np.intp)
    keys, spread = np.empty(stop - start), np.empty(len(weights))
    spans[0, 0], spans[0, 1], count, current = start, stop, 1, 0
    while current < count:
        low, high = spans[current, 0], spans[current, 1]
        if high - low <= size:
            current += 1
            continue
        spread[:] = 0
        pairs = min(64, (high - low) // 8)
        for first in range(low, low + (high - low) // 2, (high - low) // 2 // pairs):
            a, b = slots[first], slots[first + (high - low) // 2]
            for column in range(len(weights)):
                gap = abs(values[a, column] - values[b, column]) * weights[column]
                spread[column] += min(gap, caps[column]) if gap == gap else 0.0
        widest = 0
        for column in range(len(weights)):
            widest = column if spread[column] > spread[widest] else widest
        for i in range(high - low):
            value = values[slots[low + i], widest]
            keys[i] = value if value == value else np.inf
        unit = BRANCH if high - low > BRANCH else LANES
        middle = ((high - low - 1) // unit + 1) // 2 * unit
        _select(keys, slots[low:high], middle)
        spans[current, 1], spans[count, 0], spans[count, 1] = low + middle, low + middle, high
        count += 1
    return spans[:count]


@callee
def _select(keys: Any, slots: Any, middle: int) -> None:
    """Quickselect without branches: move the `middle` least keys, and their slots, to the front."""
    low, high, inclusive, pivot = 0, len(slots), False, 0.0
    while low < middle < high:
        if not inclusive:
            size = high - low
            a, b, c = keys[low + size // 5], keys[low + size // 2], keys[high - 1 - size // 7]
            pivot = max(min(a, b), min(max(a, b), c))
        cut = np.uintp(low)
        for i in range(np.uintp(low), np.uintp(high)):
            key, slot = keys[i], slots[i]
            keys[i], slots[i] = keys[cut], slots[cut]
            keys[cut], slots[cut] = key, slot
            cut += np.uintp((key < pivot) | (inclusive & (key == pivot)))
        reached = np.intp(cut)
        if inclusive and middle <= reached:
            return
        inclusive = reached == low
        low, high = (low, reached) if middle < reached else (reached, high)
