"""The search loops. Cheap distances with a known error rule rows out; exact ones decide."""

from typing import Any, NamedTuple

import numpy as np

from baserate._utils.jit import callee, kernel
from baserate.neighbors.lanes import LANE_BITS, LANES, next_key, scan

NOBODY = np.iinfo(np.intp).max
NEVER = np.iinfo(np.int32).max
BATCH = 4096  # queries at once
QUERY_BITS = BATCH - 1  # a queue holds bounds, rounded down to make room for the query's number
NEXT, COPIES, LEADER = 0, 1, 2
ROUNDING = 2.0**-23
CALLERS_WORTH_TRIALS = 64
TRIALS = 32
FIRST_CHUNK = 256
HALVING = 1 << 23  # what a key loses when its distance halves
SWEEPS = (3 * HALVING, 0)


class Search(NamedTuple):
    """One batch of queries, and the best rows so far, ordered by distance and then by row."""

    rows: Any
    skip_self: bool
    enough: Any  # distances below this need not be exact, and k of them end the search
    labels: Any
    distances: Any
    found: Any
    tied: Any  # by label: rows at the last distance that there was no room for


@callee
def _dense_distance(a: Any, i: int, b: Any, j: int, weights: Any, caps: Any, plain: int) -> float:
    total, width = 0.0, len(weights)
    for column in range(plain):
        gap = (np.float64(a[i, column]) - np.float64(b[j, column])) * weights[column]
        total += gap * gap
    present = plain
    for column in range(max(plain, 0), width):
        gap = (np.float64(a[i, column]) - np.float64(b[j, column])) * weights[column]
        if gap == gap:
            total += min(gap * gap, caps[column])
            present += 1
    if present == width:
        return total
    return total * width / present if present else np.inf


@callee
def _sparse_distance(a: Any, i: int, b: Any, j: int, weights: Any) -> float:
    left, right, total = np.uintp(a[0][i]), np.uintp(b[0][j]), 0.0
    left_end, right_end = np.uintp(a[0][i + 1]), np.uintp(b[0][j + 1])
    while left < left_end and right < right_end:  # products, not branches: these are coin tosses
        mine, theirs = a[1][left], b[1][right]
        gap = a[2][left] * (mine <= theirs) - b[2][right] * (theirs <= mine)
        total += (gap * weights[np.uintp(min(mine, theirs))]) ** 2
        left += np.uintp(mine <= theirs)
        right += np.uintp(theirs <= mine)
    for place in range(left, left_end):
        total += (a[2][place] * weights[a[1][place]]) ** 2
    for place in range(right, right_end):
        total += (b[2][place] * weights[b[1][place]]) ** 2
    return total


@kernel
def dense_pairs(a: Any, b: Any, rows: Any, others: Any, weights: Any, caps: Any, plain: int) -> Any:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = _dense_distance(a, rows[i], b, others[i], weights, caps, plain)
    return result


@kernel
def sparse_pairs(a: Any, b: Any, rows: Any, others: Any, weights: Any) -> Any:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = _sparse_distance(a, rows[i], b, others[i], weights)
    return result


@callee
def _offer(distances: Any, found: Any, tied: Any, labels: Any, q: int, d: float, row: int) -> bool:
    """Offer a row that is no farther than the last. Say whether it found a place."""
    last = found.shape[1] - 1
    old_distance, old_row = distances[q, last], found[q, last]
    placed = d < old_distance or row < old_row
    if placed:
        place = last
        while place and (d, row) < (distances[q, place - 1], found[q, place - 1]):
            distances[q, place], found[q, place] = distances[q, place - 1], found[q, place - 1]
            place -= 1
        distances[q, place], found[q, place] = d, row
    if distances[q, last] < old_distance:
        for label in range(tied.shape[1]):
            tied[q, label] = 0
    elif tied.shape[1] and old_row != NOBODY:
        tied[q, labels[old_row if placed else row]] += 1
    return placed


@callee
def _widened(distance: float, slack: float, width: int, side: int) -> float:
    """Move a squared distance up, or with side -1 down, past any rounding in float32 and keys."""
    length = np.sqrt(distance) * (1 + side * (width + 80) * ROUNDING) + side * slack
    return length * length if length > 0 else 0.0


@callee
def _key(distance: float) -> Any:
    return np.float32(distance).view(np.int32) | LANE_BITS


@kernel
def search_tree(tree: Any, values: Any, queries: Any, rough: Any, metric: Any, search: Any) -> None:
    """Search a `tree.Layout` of `values` for rows of `queries`, which `rough` has in float32.

    Each query first tries its most promising leaves. Then the batch sweeps the branches together,
    so that a leaf is loaded once for all the queries that cannot rule it out: first the leaves
    that are well inside a query's radius, and then the rest.
    """
    leaves, boxes, slots, twins = tree
    near, slacks, two_sided = rough
    weights, caps, plain, lane_metric, first_tries = metric
    rows, skip_self, enough, labels, distances, found, tied = search
    count, width = near.shape
    last, branches = found.shape[1] - 1, (len(leaves) + LANE_BITS) // LANES
    keys, bounds = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    limits, sure, homes, tried, floors, ceilings, live = np.empty((7, count), np.intp)
    reach, rank = np.empty((count, branches), np.int32), np.empty(branches, np.intp)
    waiting, queues = np.empty(LANES, np.intp), np.empty((LANES, count | 16), np.int32)

    def visit(q: int, leaf: int) -> None:
        key = scan(leaves, leaf, near, q, lane_metric, keys)
        while key <= limits[q]:
            slot, own = leaf * LANES + (key & LANE_BITS), rows[q] if skip_self else -1
            close, key = key < sure[q], next_key(keys, key)
            if slot >= len(slots) or (slots[slot] == own and not len(twins)):
                continue
            leader = row = slots[slot]
            d = 0.5 * min(enough[q], 1e300)
            if not close:
                d = _dense_distance(queries, rows[q], values, row, weights, caps, plain)
            before = distances[q, last]
            if d > before or d == np.inf:
                continue
            left = twins[leader, COPIES] if len(twins) else 1
            while left:
                left -= 1
                if row != own and not _offer(distances, found, tied, labels, q, d, row):
                    if left and tied.shape[1]:
                        later = own > row and twins[own, COPIES] > 0
                        tied[q, labels[row]] += left - (later and twins[own, LEADER] == leader)
                    break
                row = twins[row, NEXT] if left else row
            if distances[q, last] < enough[q]:
                limits[q] = -1
            elif distances[q, last] < before:
                limits[q] = _key(_widened(distances[q, last], slacks[q], width, 1))

    def bound(q: int, box: int, size: int) -> Any:
        if len(boxes):
            return scan(boxes, box, near, q, lane_metric, bounds)
        for lane in range(LANES):
            bounds[lane] = lane if lane < size else NEVER
        return np.int32(0)

    alive, ranked = 0, branches > 2 and len(boxes) > 0
    for q in range(count):
        limits[q], sure[q] = _key(_widened(distances[q, last], slacks[q], width, 1)), -1
        if two_sided and enough[q] > 0:
            sure[q] = _key(_widened(enough[q], slacks[q], width, -1)) - LANES
        home, least = 0, NEVER
        for first in range(0, branches if branches > 1 else 0, LANES):
            key = bound(q, branches + first // LANES, LANES)
            if key < least:
                home, least = first + (key & LANE_BITS), key
            for lane in range(min(LANES, branches - first)):
                reach[q, first + lane] = bounds[lane]
        key, homes[q], tried[q] = bound(q, home, len(leaves) - home * LANES), home, -1
        for _ in range(first_tries):
            if key > limits[q]:
                break
            if home * LANES + (key & LANE_BITS) < len(leaves):
                visit(q, home * LANES + (key & LANE_BITS))
            key, tried[q] = next_key(bounds, key), key
        reach[q, home], live[alive], ceilings[q] = key, q, -1
        alive += key <= limits[q] or (branches > 1 and limits[q] >= 0)

    for sweep in range(0 if ranked else len(SWEEPS) - 1, len(SWEEPS)):
        rank[:] = 0
        for q in live[:alive]:
            floors[q], ceilings[q] = ceilings[q], max(ceilings[q], limits[q] - SWEEPS[sweep])
            for branch in range(branches):
                rank[branch] += reach[q, branch] <= min(limits[q], ceilings[q])
        for branch in range(branches):
            size, callers = min(LANES, len(leaves) - branch * LANES), rank[branch]
            rank[branch] = NOBODY - callers if callers else -1
            if callers > CALLERS_WORTH_TRIALS and ranked:
                rank[branch] = 0  # a few trial scans show which branches are close
                for trial in range(TRIALS):
                    leaf, q = branch * LANES + trial * 37 % size, live[trial * alive // TRIALS]
                    rank[branch] += scan(leaves, leaf, near, q, lane_metric, keys)
        while alive:
            branch = -1
            for other in range(branches):
                if rank[other] >= 0 and (branch < 0 or rank[other] < rank[branch]):
                    branch = other
            if branch < 0:
                break
            rank[branch], size, still = -1, min(LANES, len(leaves) - branch * LANES), 0
            waiting[:] = 0
            for q in live[:alive]:
                live[still], limit = q, min(limits[q], ceilings[q])
                still += limits[q] >= 0
                if reach[q, branch] <= limit and bound(q, branch, size) <= limit:
                    seen = max(floors[q], tried[q] if homes[q] == branch else -1)
                    for lane in range(size):
                        queues[lane, waiting[lane]] = bounds[lane] & ~QUERY_BITS | q
                        waiting[lane] += (seen < bounds[lane]) & (bounds[lane] <= limit)
            alive = still
            for lane in range(size):
                for place in range(waiting[lane]):
                    q = queues[lane, place] & QUERY_BITS
                    if queues[lane, place] - q <= limits[q]:
                        visit(q, branch * LANES + lane)


@kernel
def search_own_leaves(
    leaves: Any, slots: Any, lane_metric: Any, slack: float, distances: Any, found: Any
) -> None:
    """For each slot, the nearest others in its leaf, and an upper bound on how far those are."""
    width, k = leaves.shape[1], found.shape[1]
    near, keys = np.empty((1, width), np.float32), np.empty(LANES, np.int32)
    for slot in range(len(slots)):
        leaf, place, key = slot // LANES, 0, np.int32(0)
        for column in range(width):
            near[0, column] = leaves[leaf, column, slot & LANE_BITS]
        following = scan(leaves, leaf, near, 0, lane_metric, keys)
        while place < k and following < NEVER:
            key, following = following, next_key(keys, following)
            other = leaf * LANES + (key & LANE_BITS)
            if other != slot and other < len(slots):
                found[slot, place] = slots[other]
                place += 1
        if place == k:
            distances[slot] = _widened(np.float64(np.int32(key).view(np.float32)), slack, width, 1)


@kernel
def scan_centres(leaves: Any, centres: Any, lane_metric: Any, least: Any, labels: Any) -> None:
    """For each lane of each leaf, the `least` key to any of `centres`, and which one that is."""
    keys = np.empty(LANES, np.int32)
    for leaf in range(len(leaves)):
        best, chosen = least[leaf], labels[leaf]
        best[:], chosen[:] = NEVER, 0
        for centre in range(len(centres)):
            scan(leaves, leaf, centres, centre, lane_metric, keys)
            for lane in range(len(best)):
                key, known, label = keys[lane], best[lane], chosen[lane]
                best[lane], chosen[lane] = min(key, known), centre if key < known else label


@kernel
def dense_means(values: Any, labels: Any, k: int) -> Any:
    sums, counts = np.zeros((k, values.shape[1])), np.zeros((k, values.shape[1]))
    for row in range(len(values)):
        label = np.uintp(labels[row])
        for column in range(values.shape[1]):
            cell = values[row, column]
            sums[label, column] += cell if cell == cell else 0.0
            counts[label, column] += 1.0 if cell == cell else 0.0
    for cluster in range(k):
        for column in range(values.shape[1]):
            sums[cluster, column] /= counts[cluster, column]
    return sums


@kernel
def search_postings(postings: Any, values: Any, queries: Any, weights: Any, search: Any) -> None:
    """Search sparse rows: dot products by column, then exact distances for close calls.

    The rows are taken in chunks that double, so that a query can stop early.
    """
    starts, slots, cells, lengths, members = postings
    rows, skip_self, enough, labels, distances, found, tied = search
    last, shrink = found.shape[1] - 1, 1 - (len(weights) + 16) * 2.0**-51
    lower, close = np.empty(len(members)), np.empty(len(members) + 1, np.uintp)
    cursors = np.empty(len(weights), np.uintp)
    for q in range(len(rows)):
        own, length, start = rows[q], 0.0, np.uintp(0)
        entries = range(queries[0][own], queries[0][own + 1])
        for entry in entries:
            cursors[queries[1][entry]] = starts[queries[1][entry]]
            length += (queries[2][entry] * weights[queries[1][entry]]) ** 2 * shrink
        while start < len(members) and distances[q, last] >= enough[q]:
            stop = np.uintp(min(len(members), 2 * int(np.intp(start)) + FIRST_CHUNK))
            for slot in range(start, stop):
                lower[slot] = lengths[slot] * shrink + length
            for entry in entries:
                column = queries[1][entry]
                twice = 2 * queries[2][entry] * weights[column]
                place, end = cursors[column], np.uintp(starts[column + 1])
                while place < end and slots[place] < stop:
                    lower[slots[place]] -= twice * cells[place]
                    place += np.uintp(1)
                cursors[column] = place
            count, limit = 0, distances[q, last]
            for slot in range(start, stop):
                close[count] = slot
                count += lower[slot] <= limit
            for turn in range(count):
                if turn <= last + 1:  # the likeliest first, so that the limit falls at once
                    best, least = turn, np.inf
                    for other in range(turn, count):
                        if lower[close[other]] < least:
                            best, least = other, lower[close[other]]
                    close[turn], close[best] = close[best], close[turn]
                row, limit = members[close[turn]], distances[q, last]
                if lower[close[turn]] <= limit >= enough[q] and not (skip_self and row == own):
                    d = _sparse_distance(queries, own, values, row, weights)
                    if d <= limit:
                        _offer(distances, found, tied, labels, q, d, row)
            start = stop
