"""Compiled loops that bin features and grow a classification tree on the bins.

A balanced ensemble grows many small trees on one table, so the table is binned once and a
split is found from a histogram, with no sorting. Bin 0 holds missing values, which go left.
"""

import numpy as np

from baserate._utils.jit import kernel, kernel_in_place

BINS = 256
LEAF = -1

# Multiplying a single set bit by a de Bruijn constant puts a code for its position on top.
_DE_BRUIJN = 0x03F79D71B4CB0A89
_BIT_POSITION = np.argsort([((_DE_BRUIJN << bit) % 2**64) >> 58 for bit in range(64)])
_ONE = np.uint64(1)


@kernel_in_place
def cut_columns(
    ordered: np.ndarray, edges: np.ndarray, lasts: np.ndarray, mass: np.ndarray
) -> None:
    """Fill each column's edges, from the second on, midway between some of its sorted values."""
    cuts = BINS - 2
    for column in range(len(ordered)):
        cells, present = ordered[column], ordered.shape[1]
        while present and cells[present - 1] != cells[present - 1]:
            present -= 1
        count = 0
        for at in range(present - 1):
            lasts[count] = at
            count += cells[at] != cells[at + 1]
        total = 0.0
        for value in range(count):
            # No value counts for more than a bin, so a common one does not crowd out the rest.
            total += min(lasts[value] - (lasts[value - 1] if value else -1), present / BINS)
            mass[value] = total
        cut, used, step = 0, 1, total / (cuts - 1)
        for value in range(count):
            before = cut
            while cut < cuts and min(cut * step, total) <= mass[value]:
                cut += 1
            if cut > before or count <= cuts:
                low, high = cells[lasts[value]], cells[lasts[value] + 1]
                middle = low * np.float32(0.5) + high * np.float32(0.5)
                edges[column, used] = middle if middle < high else low
                used += 1


@kernel
def bin_rows(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count, for each cell, the edges of its column that lie below it. Gives columns × rows."""
    binned = np.empty((X.shape[1], X.shape[0]), np.uint8)
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value, below = X[row, column], 0
            for step in (128, 64, 32, 16, 8, 4, 2, 1):
                below += step * (value > edges[column, below + step - 1])
            binned[column, row] = below
    return binned


@kernel
def gather(
    binned: np.ndarray, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that have weight, with runs of one row merged; their weights; bins by column."""
    distinct, summed, count = np.empty(len(rows), np.int64), np.zeros(len(rows)), 0
    for at in range(len(rows)):
        if weights[at] > 0:
            count += count == 0 or distinct[count - 1] != rows[at]
            distinct[count - 1] = rows[at]
            summed[count - 1] += weights[at]
    bins = np.empty((len(columns), count), np.uint8)
    for place, column in enumerate(columns):
        source, target = binned[column], bins[place]
        for at in range(count):
            target[at] = source[np.uint64(distinct[at])]
    return distinct[:count], summed[:count], bins


@kernel
def reweigh(weights: np.ndarray, wrong: np.ndarray, if_wrong: float, if_right: float) -> None:
    for row in range(len(weights)):
        weights[row] *= if_wrong if wrong[row] else if_right


@kernel
def _best_split(
    bins: np.ndarray,
    rows: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    min_leaf: int,
    histogram: np.ndarray,
    sizes: np.ndarray,
    occupied: np.ndarray,
    left: np.ndarray,
) -> tuple[float, int]:
    """The Gini purity of one feature's best split, and its last bin on the left.

    The purity is -1 if no split is allowed. The last four arguments are scratch space.
    """
    for row in rows:
        at = bins[row]
        histogram[at, classes[row]] += weights[row]
        sizes[at] += 1
    if len(rows) > BINS:
        for at in range(BINS):
            occupied[at >> 6] |= np.uint64(sizes[at] > 0) << np.uint64(at & 63)
    else:
        for row in rows:
            occupied[bins[row] >> 6] |= _ONE << np.uint64(bins[row] & 63)
    left[:] = 0.0
    total = totals.sum()
    best, cut, previous, left_size, left_total = -1.0, 0, 0, 0, 0.0
    for word in range(BINS // 64):
        bits, occupied[word] = occupied[word], 0
        while bits:
            lowest = bits & (~bits + _ONE)
            bits ^= lowest
            at = 64 * word + _BIT_POSITION[(lowest * np.uint64(_DE_BRUIJN)) >> np.uint64(58)]
            if min_leaf <= left_size <= len(rows) - min_leaf and total - left_total > 1e-12 * total:
                left_squares = right_squares = 0.0
                for k in range(len(totals)):
                    left_squares += left[k] ** 2
                    right_squares += (totals[k] - left[k]) ** 2
                purity = left_squares / left_total + right_squares / (total - left_total)
                if purity > best * (1 + 1e-12):
                    best, cut = purity, (previous + at - 1) // 2
            for k in range(len(totals)):
                left[k] += histogram[at, k]
                left_total += histogram[at, k]
                histogram[at, k] = 0.0
            left_size += sizes[at]
            sizes[at], previous = 0, at
    return best, cut


@kernel
def _partition(bins: np.ndarray, rows: np.ndarray, cut: int) -> int:
    """Move the rows at or below `cut` to the front, and count them."""
    front = 0
    for at in range(len(rows)):
        row = rows[at]
        rows[at], rows[front] = rows[front], row
        front += bins[row] <= cut
    return front


@kernel
def grow(
    bins: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    n_classes: int,
    max_depth: int,
    min_split: int,
    min_leaf: int,
    max_features: int,
    seed: int,
) -> tuple[np.ndarray, ...]:
    """Grow one tree on `bins` (features × rows), with weights above 0.

    Returns each node's feature, cut, left child (the right one follows it) and class shares;
    its rows, weight and impurity; and each feature's gain in purity.
    """
    np.random.seed(seed)  # noqa: NPY002 (in compiled code this generator is the thread's own)
    n_features, n_rows = bins.shape
    room = 2 * n_rows if max_depth > 30 else min(2 * n_rows, 2 << max_depth)
    feature, cut = np.zeros(room, np.int32), np.zeros(room, np.int32)
    child, shares = np.full(room, LEAF, np.int32), np.zeros((room, n_classes))
    start, stop, depth = np.zeros((3, room), np.int64)
    order, candidates = np.arange(n_rows).astype(np.uint32), np.arange(n_features)
    histogram, sizes = np.zeros((BINS, n_classes)), np.zeros(BINS, np.int64)
    occupied, left = np.zeros(BINS // 64, np.uint64), np.zeros(n_classes)
    gains, statistics = np.zeros(n_features), np.zeros((room, 3))
    stop[0], node, nodes = n_rows, 0, 1
    while node < nodes:
        rows, totals = order[start[node] : stop[node]], shares[node]
        for row in rows:
            totals[classes[row]] += weights[row]
        total, best, usable = totals.sum(), -1.0, 0
        if depth[node] < max_depth and len(rows) >= min_split and totals.max() < total:
            for tried in range(n_features):
                pick = np.random.randint(tried, n_features)  # noqa: NPY002
                column = candidates[pick]
                candidates[pick], candidates[tried] = candidates[tried], column
                purity, at = _best_split(
                    bins[column], rows, classes, weights, totals, min_leaf,
                    histogram, sizes, occupied, left,
                )  # fmt: skip
                if purity > best * (1 + 1e-12) and purity > 0:
                    best, feature[node], cut[node] = purity, column, at
                usable += purity > 0
                if usable == max_features:
                    break
        if best > 0:
            gains[feature[node]] += max(best - (totals**2).sum() / total, 0.0)
            middle = start[node] + _partition(bins[feature[node]], rows, cut[node])
            start[nodes], stop[nodes] = start[node], middle
            start[nodes + 1], stop[nodes + 1] = middle, stop[node]
            depth[nodes : nodes + 2] = depth[node] + 1
            child[node] = nodes
            nodes += 2
        statistics[node, 0], statistics[node, 1], statistics[node, 2] = len(rows), total, 1.0
        for k in range(n_classes):
            totals[k] /= total
            statistics[node, 2] -= totals[k] * totals[k]
        node += 1
    return (
        feature[:nodes],
        cut[:nodes],
        child[:nodes],
        shares[:nodes],
        statistics[:nodes].copy(),
        gains,
    )
