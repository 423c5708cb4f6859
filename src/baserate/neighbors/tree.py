"""A shallow k-d tree: leaves of 64 distinct rows in float32, and branches of 64 leaves.

In few dimensions its boxes rule out most leaves. In many, it is a brute-force scan that starts
with the likeliest leaves.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import callee, kernel, kernel_in_place
from baserate._utils.threads import map_threads
from baserate.neighbors.coarse import WIDTHS, Coarse, CoarseLeaves
from baserate.neighbors.kernels import Search
from baserate.neighbors.lanes import LANE_BITS, LANES, aligned
from baserate.neighbors.points import Floats, Points, RowIndices
from baserate.neighbors.tree_search import (
    COPIES,
    LEADER,
    NEVER,
    NEXT,
    ROUNDING,
    Rough,
    begin,
    scan_centres,
    search_own_leaves,
    sweep,
    sweep_space,
    visit,
)

BRANCH = LANES * LANES
FARTHEST = 1e18  # clipping only brings points closer, and keeps float32 squares finite
CELLS_IN_CACHE = 2**15
CELLS_WORTH_THREADS = 2**18
PAIR_CELLS_PER_TASK = 2**24
SCANS_WORTH_BYTES = 50_000
MIXER = 0x2545F4914F6CDD1D


class TreeLayout(NamedTuple):
    leaves: Any  # (leaves, columns, 64)
    boxes: Any  # (blocks, columns, 2, 64): of each branch's leaves, and then of the branches
    slots: RowIndices  # the row in each lane of the leaves
    twins: RowIndices  # chains of identical rows; empty if there are none


class Tree:
    def __init__(
        self, points: Points, rows: RowIndices, labels: RowIndices, threads: int, searches: float
    ) -> None:
        self.points = points
        self.centre = _centre(points.values[rows[:: len(rows) // 64 + 1]])
        self._lane_caps = np.minimum(points.caps, 4 * FARTHEST**2).astype(np.float32)
        twins = np.zeros((len(points), 3), np.intp)
        self.distinct = _distinct(points, rows, labels, twins)
        self._coarse: CoarseLeaves | None = None
        self.twins = twins if len(self.distinct) < len(rows) else twins[:0].copy()
        del twins  # or it would stay in memory beside the leaves
        self.layout = TreeLayout(*self._arrange(threads, searches), self.distinct, self.twins)

    def leaders(self, rows: RowIndices) -> RowIndices:
        return self.twins[rows, LEADER] if len(self.twins) else rows

    def expect(self, count: int) -> None:
        """Get ready for so many queries."""
        points, leaves = self.points, self.layout.leaves
        suits = points.plain == points.width and points.width in WIDTHS and len(leaves) > 4
        if (
            self._coarse is None
            and suits
            and count > 100
            and count * len(leaves) > SCANS_WORTH_BYTES
        ):
            self._coarse = CoarseLeaves(leaves)

    def search(self, queries: Points, search: Search) -> None:
        points, layout, count = self.points, self.layout, len(search.rows)
        plain = min(points.plain, queries.plain)
        near = self._coordinates(queries, search.rows)
        whole = near if plain == points.width else np.nan_to_num(near)
        lengths = np.sqrt(np.einsum("ij,ij->i", whole, whole), dtype=float)
        state = np.empty((count, 3), np.intp), np.empty(LANES, np.int32), np.zeros(1, np.intp)
        lane_metric = plain, self._lane_caps
        rough = Rough(
            near, self._slack(lengths, plain), self._two_sided(queries), lane_metric, *state
        )
        rounded = self._coarse if plain == points.width else None
        coarse = Coarse.unused() if rounded is None else rounded.against(near)
        begin(rough, coarse, search.enough, search.distances)
        exact = points.arrays, queries.arrays, points.weights, points.caps, plain
        job = layout, exact, rough, coarse, search
        if len(layout.boxes):
            sweep(job, 1 + 96 // points.width, sweep_space(count, len(layout.leaves)))
        else:
            visit(0, len(layout.leaves), np.arange(count, dtype=np.int32), count, job)

    def glance(self, radii: Floats, found: Any, threads: int) -> None:
        points, leaves, slots = self.points, self.layout.leaves, self.distinct
        if not self._two_sided(points):
            return

        def search(start: int) -> None:
            part = slice(start, start + 4 * BRANCH)
            block = leaves[part.start // LANES : part.stop // LANES]
            reach = float(max(np.nanmax(block), -np.nanmin(block))) * np.sqrt(points.width)
            metric, slack = (points.plain, self._lane_caps), self._slack(reach, points.plain)
            search_own_leaves(block, slots[part], metric, slack, radii[part], found[part])

        map_threads(search, range(0, len(slots), 4 * BRANCH), threads)

    def roughly_closest(self, centres: Points, threads: int) -> tuple[RowIndices, Floats]:
        """For each of `distinct`, the nearest centre and its squared distance, in float32 alone."""
        points, leaves = self.points, self.layout.leaves
        near = self._coordinates(centres, np.arange(len(centres)))
        keys, labels = np.empty((2, len(leaves), LANES), np.int32)
        metric, size = (
            (points.plain, self._lane_caps),
            PAIR_CELLS_PER_TASK // (LANES * near.size) + 1,
        )

        def search(start: int) -> None:
            part = slice(start, start + size)
            scan_centres(leaves[part], near, metric, keys[part], labels[part])

        map_threads(search, range(0, len(leaves), size), threads)
        gaps, used = (keys & ~LANE_BITS).view(np.float32), slice(len(self.distinct))
        return labels.ravel()[used].astype(np.intp), gaps.ravel()[used].astype(float)

    def _coordinates(self, points: Points, rows: RowIndices) -> NDArray[np.float32]:
        near = np.empty((len(rows), points.width), np.float32)
        _narrow(points.arrays, rows, self.centre, self.points.weights, near)
        return near

    def _slack(self, lengths: Any, plain: int) -> Any:
        """How far rounding to float32 can move a distance from a point of this length."""
        stretch = 1 if plain == self.points.width else self.points.width**0.5
        return 2 * ROUNDING * stretch * lengths + 1e-18

    def _two_sided(self, queries: Points) -> bool:
        """Float32 distances always bound the true ones from below. Do they from above, too?"""
        largest = max(self.points.largest, queries.largest) * float(self.points.weights.max())
        return min(self.points.plain, queries.plain) > 0 and 2 * largest < FARTHEST

    def _arrange(self, threads: int, searches: float) -> tuple[Any, Any]:
        points, slots = self.points, self.distinct
        count = -(-len(slots) // LANES)
        boxed = _worth_boxes(count, points.width, searches)
        leaves = aligned((count, points.width, LANES), np.float32)
        ends = np.empty((count * boxed, 2, points.width), np.float32)
        metric = (self.centre, points.weights, np.sqrt(points.caps))
        step = LANES * max(1, CELLS_IN_CACHE // (LANES * points.width))

        def build(span: list[int]) -> None:
            if boxed:
                _split(slots, span[0], span[1], LANES, points.arrays, metric)
            for start in range(span[0], span[1], step):
                part = slots[start : min(start + step, span[1])]
                near = self._coordinates(points, part)
                _fill_leaves(near, leaves[start // LANES :])
                if boxed:
                    _fill_ends(near, ends[start // LANES :])

        threads = threads if leaves.size > CELLS_WORTH_THREADS else 1
        if boxed:
            share = len(slots) // threads + BRANCH
            spans = _split(slots, 0, len(slots), share, points.arrays, metric).tolist()
        else:
            share = LANES * (count // threads + 1)
            spans = [[low, min(low + share, len(slots))] for low in range(0, len(slots), share)]
        map_threads(build, spans, threads)
        return leaves, _boxes(ends.transpose(0, 2, 1))


def _worth_boxes(leaves: int, width: int, searches: float) -> bool:
    """Sorting rows into boxes pays with enough leaves and searches, and later in many columns."""
    enough_leaves = leaves > min(LANES, 8 + (width // 32) ** 2)
    return enough_leaves and searches > (8000 / (width + 5) if width <= 16 else 700)


def _centre(sample: NDArray[Any]) -> NDArray[np.float64]:
    """Float32 is most precise near 0, so the origin moves to the middle of the data."""
    if not len(sample):
        return np.zeros(sample.shape[1])
    ordered = np.sort(sample, axis=0)
    middle = (ordered == ordered).sum(axis=0) // 2
    centre = ordered[middle, np.arange(sample.shape[1])].astype(float)
    centre[np.isnan(centre)] = 0
    return centre


def _boxes(ends: NDArray[np.float32]) -> NDArray[np.float32]:
    def in_blocks(boxes: NDArray[np.float32]) -> NDArray[np.float32]:
        padded = np.minimum(np.arange(-(-len(boxes) // LANES) * LANES), len(boxes) - 1)
        return boxes[padded].reshape(-1, LANES, *boxes.shape[1:])

    if not len(ends):
        return np.empty((0, *ends.shape[1:], LANES), np.float32)
    blocks = in_blocks(ends)
    if len(blocks) > 1:
        outer = np.stack([blocks[..., 0].min(axis=1), blocks[..., 1].max(axis=1)], axis=-1)
        blocks = np.concatenate([blocks, in_blocks(outer)])
    return np.ascontiguousarray(blocks.transpose(0, 2, 3, 1))


@kernel_in_place
def _narrow(values: Any, rows: Any, centre: Any, weights: Any, near: Any) -> None:
    for i in range(len(rows)):
        row = rows[i]
        for column in range(len(centre)):
            value = (values[row, column] - centre[column]) * weights[column]
            value = FARTHEST if value > FARTHEST else value
            near[i, column] = -FARTHEST if value < -FARTHEST else value


@kernel_in_place
def _fill_leaves(near: Any, leaves: Any) -> None:
    """Turn rows into leaves. The last row fills any lanes that are left."""
    count, width = near.shape
    for first in range(0, count, LANES):
        for column in range(width):
            for lane in range(LANES):
                row = first + lane if first + lane < count else count - 1
                leaves[first // LANES, column, lane] = near[np.uintp(row), column]


@kernel_in_place
def _fill_ends(near: Any, ends: Any) -> None:
    """Find the low and high ends of each leaf's box. A missing cell could be anywhere."""
    everywhere = np.float32(np.inf)
    for row in range(len(near)):
        cells, low, high = near[row], ends[row // LANES, 0], ends[row // LANES, 1]
        for column in range(len(cells) if row % LANES == 0 else 0):
            low[column], high[column] = everywhere, -everywhere
        for column in range(len(cells)):
            value = cells[column]
            least, most = (
                value if value == value else -everywhere,
                value if value == value else everywhere,
            )
            low[column] = least if least < low[column] else low[column]
            high[column] = most if most > high[column] else high[column]


def _distinct(
    points: Points, rows: RowIndices, labels: RowIndices, twins: RowIndices
) -> RowIndices:
    """Return the first row of each set with equal values and label, and chain the rest to it."""
    bits = max(1, (2 * len(rows) - 1).bit_length())
    hashes, leaders, tails = (np.empty(len(rows), np.intp) for _ in range(3))
    space = bits, np.zeros(1 << bits, np.int32), hashes, leaders, tails
    leaders = leaders[: _merge_twins(points.arrays, rows, labels, twins, space)]
    if len(leaders) < len(rows):
        twins[leaders, LEADER] = leaders
        twins[leaders, COPIES] += 1
    return leaders


@kernel_in_place
def _merge_twins(values: Any, rows: Any, labels: Any, twins: Any, space: Any) -> int:
    (bits, table, hashes, leaders, tails), count = space, 0
    for i in range(len(rows)):
        total = np.int64(0)
        for column in range(values.shape[1]):
            cell = np.float64(values[rows[i], column]).view(np.int64)
            total += (cell ^ cell >> 32) * (MIXER + 0x1B873593 * 2 * column * column)
        hashes[i] = (total ^ total >> 29) * MIXER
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
    return count


@callee
def _same(values: Any, labels: Any, row: int, other: int) -> bool:
    for column in range(values.shape[1]):
        mine, theirs = values[row, column], values[other, column]
        if mine != theirs and (mine == mine or theirs == theirs):
            return False
    return not len(labels) or labels[row] == labels[other]


@kernel
def _split(slots: Any, start: int, stop: int, size: int, values: Any, metric: Any) -> Any:
    """Halve a span of `slots` along its widest column, down to spans of `size`. Return those."""
    centre, weights, caps = metric
    spans = np.empty(((stop - start) // LANES + 2, 2), np.intp)
    keys, spread = np.empty(stop - start, np.intp), np.empty(len(weights))
    spans[0, 0], spans[0, 1], count, current = start, stop, 1, 0
    while current < count:
        low, high = spans[current, 0], spans[current, 1]
        if high - low <= size:
            current += 1
            continue
        spread[:] = 0
        pairs = min(64, (high - low) // 16)
        for first in range(low, low + (high - low) // 2, (high - low) // 2 // pairs):
            a, b = slots[first], slots[first + (high - low) // 2]
            for column in range(len(weights)):
                gap = abs(values[a, column] - values[b, column]) * weights[column]
                spread[column] += min(gap, caps[column]) if gap == gap else 0.0
        widest = 0
        for column in range(len(weights)):
            widest = column if spread[column] > spread[widest] else widest
        for i in range(high - low):  # a key is the value, as bits that sort, and then the row
            bits = np.float32(values[slots[low + i], widest] - centre[widest]).view(np.int32)
            keys[i] = np.intp(bits ^ (bits >> 31 & NEVER)) << 32 | slots[low + i]
        unit = BRANCH if high - low > BRANCH else LANES
        middle = ((high - low - 1) // unit + 1) // 2 * unit
        _select(keys, high - low, middle)
        for i in range(high - low):
            slots[low + i] = keys[i] & NEVER
        spans[current, 1], spans[count, 0], spans[count, 1] = low + middle, low + middle, high
        count += 1
    return spans[:count]


@callee
def _select(keys: Any, size: int, middle: int) -> None:
    """Quickselect without branches: move the `middle` least of `size` distinct keys first."""
    low, high = 0, size
    while low < middle < high:
        size = high - low
        a, b, c = keys[low + size // 5], keys[low + size // 2], keys[high - 1 - size // 7]
        pivot = max(min(a, b), min(max(a, b), c), min(a, b, c) + 1)
        cut = np.uintp(low)
        for i in range(np.uintp(low), np.uintp(high)):
            key = keys[i]
            keys[i] = keys[cut]
            keys[cut] = key
            cut += np.uintp(key < pivot)
        reached = int(np.intp(cut))
        low, high = (low, reached) if middle < reached else (reached, high)
