"""The search loops. Cheap distances with a known error rule rows out; exact ones decide.

Numba's cache watches only this file. After editing `lanes`, touch this one too.
"""

from typing import Any, NamedTuple

import numpy as np

from baserate.neighbors.compiled import callee, kernel
from baserate.neighbors.lanes import LANE_BITS, LANES, next_key, scan

NOBODY = np.iinfo(np.intp).max
NEVER = np.iinfo(np.int32).max
NEXT, COPIES, LEADER = 0, 1, 2
ROUNDING = 2.0**-23
BLOCKS_WORTH_BOUNDS = 8


class Search(NamedTuple):
    """One batch of queries, and the best rows so far, ordered by distance and then by row."""

    rows: Any
    skip_self: bool
    enough: Any  # a query stops once its last distance is below this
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
    left, right, total, width = a[0][i], b[0][j], 0.0, len(weights)
    while left < a[0][i + 1] or right < b[0][j + 1]:
        mine = a[1][left] if left < a[0][i + 1] else width
        theirs = b[1][right] if right < b[0][j + 1] else width
        gap = (a[2][left] if mine <= theirs else 0.0) - (b[2][right] if theirs <= mine else 0.0)
        gap *= weights[min(mine, theirs)]
        total += gap * gap
        left += mine <= theirs
        right += theirs <= mine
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
def _limit(distance: float, slack: float, width: int) -> int:
    """The largest key that a row within this squared distance can have."""
    reach = np.sqrt(distance) * (1 + (width + 16) * ROUNDING) + slack
    return np.float32(reach * reach).view(np.int32) | LANE_BITS


@kernel
def search_tree(tree: Any, values: Any, queries: Any, near: Any, metric: Any, search: Any) -> None:
    """Search a `tree.Tree` of `values` for rows of `queries`, whose float32 form is `near`.

    Each query first tries its most promising leaves. Then the batch moves through the branches
    together, so that a leaf is loaded once for all the queries that cannot rule it out.
    """
    leaves, boxes, slots, twins = tree
    weights, caps, plain, lane_metric, first_tries = metric
    rows, skip_self, enough, labels, distances, found, tied = search
    count, width = near.shape
    last, branches = found.shape[1] - 1, (len(leaves) + LANE_BITS) // LANES
    keys, bounds = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    limits, slacks = np.empty(count, np.intp), np.empty(count)
    homes, tried = np.empty(count, np.intp), np.empty(count, np.intp)
    reach, appeal = np.empty((branches, count), np.int32), np.zeros(branches)
    waiting, queues = np.empty(LANES, np.intp), np.empty((LANES, count + 8), np.intp)

    def visit(q: int, leaf: int) -> None:
        key = scan(leaves, leaf, near, q, lane_metric, keys)
        while key <= limits[q]:
            slot, own = leaf * LANES + (key & LANE_BITS), rows[q] if skip_self else -1
            key = next_key(keys, key)
            if slot >= len(slots) or (slots[slot] == own and not len(twins)):
                continue
            leader = row = slots[slot]
            d = _dense_distance(queries, rows[q], values, row, weights, caps, plain)
            if d > distances[q, last] or d == np.inf:
                continue
            left = twins[leader, COPIES] if len(twins) else 1
            while left:
                left -= 1
                if row != own and not _offer(distances, found, tied, labels, q, d, row):
                    if left and tied.shape[1]:
                        later = own > row and twins[own, COPIES] > 0
                        counts_itself = later and twins[own, LEADER] == leader
                        tied[q, labels[row]] += left - counts_itself
                    break
                row = twins[row, NEXT] if left else row
            done = distances[q, last] < enough[q]
            limits[q] = -1 if done else _limit(distances[q, last], slacks[q], width)

    def bound(q: int, box: int, size: int) -> None:
        if size > BLOCKS_WORTH_BOUNDS:
            scan(boxes, box, near, q, lane_metric, bounds)
        else:
            for lane in range(LANES):
                bounds[lane] = lane if lane < size else NEVER

    for q in range(count):
        length = 0.0
        for column in range(width):
            length += np.float64(near[q, column]) ** 2 if near[q, column] == near[q, column] else 0
        slacks[q] = 2 * ROUNDING * np.sqrt(length * (width if plain < width else 1)) + 1e-18
        limits[q], home = _limit(distances[q, last], slacks[q], width), 0
        for branch in range(branches):
            if branch % LANES == 0:
                bound(q, branches + branch // LANES, 1 if branches == 1 else LANES)
            reach[branch, q] = bounds[branch & LANE_BITS]
            appeal[branch] += np.int32(reach[branch, q]).view(np.float32)
            home = branch if reach[branch, q] < reach[home, q] else home
        bound(q, home, len(leaves) - home * LANES)
        key, homes[q], tried[q] = next_key(bounds, -1), home, -1
        for _ in range(first_tries):
            if key > limits[q]:
                break
            if home * LANES + (key & LANE_BITS) < len(leaves):
                visit(q, home * LANES + (key & LANE_BITS))
            key, tried[q] = next_key(bounds, key), key
        if key > limits[q]:
            reach[home, q] = NEVER

    for _ in range(branches):
        branch = -1
        for other in range(branches):
            if appeal[other] >= 0 and (branch < 0 or appeal[other] < appeal[branch]):
                branch = other
        appeal[branch], size = -1, min(LANES, len(leaves) - branch * LANES)
        waiting[:] = 0
        for q in range(count):
            if reach[branch, q] <= limits[q]:
                bound(q, branch, size)
                seen, limit = tried[q] if homes[q] == branch else -1, limits[q]
                for lane in range(size):
                    queues[lane, waiting[lane]] = np.intp(bounds[lane]) << 32 | q
                    waiting[lane] += (seen < bounds[lane]) & (bounds[lane] <= limit)
        for lane in range(size):
            for place in range(waiting[lane]):
                q = queues[lane, place] & NEVER
                if queues[lane, place] >> 32 <= limits[q]:
                    visit(q, branch * LANES + lane)


@kernel
def search_postings(postings: Any, values: Any, queries: Any, weights: Any, search: Any) -> None:
    """Search sparse rows: dot products by column, then exact distances for close calls."""
    starts, slots, cells, lengths, members = postings
    rows, skip_self, enough, labels, distances, found, tied = search
    last, shrink = found.shape[1] - 1, 1 - (len(weights) + 16) * 2.0**-51
    lower, least = np.empty(len(members)), np.empty(last + 2)
    for q in range(len(rows)):
        own, length = rows[q], 0.0
        for slot in range(len(members)):
            lower[slot] = lengths[slot] * shrink
        for entry in range(queries[0][own], queries[0][own + 1]):
            column = queries[1][entry]
            value = queries[2][entry] * weights[column]
            length += value * value
            for place in range(np.uintp(starts[column]), np.uintp(starts[column + 1])):
                lower[slots[place]] -= 2 * value * cells[place]
        least[:] = np.inf
        for slot in range(len(members)):  # the k + 1 least bounds say which rows to try first
            if lower[slot] < least[last + 1]:
                rank = last + 1
                while rank and lower[slot] < least[rank - 1]:
                    least[rank] = least[rank - 1]
                    rank -= 1
                least[rank] = lower[slot]
        for ceiling in (least[last + 1 if skip_self else last], np.inf):
            limit = min(ceiling, distances[q, last] - length * shrink)
            for slot in range(len(members)):
                if lower[slot] <= limit and not (skip_self and members[slot] == own):
                    d = _sparse_distance(queries, own, values, members[slot], weights)
                    lower[slot] = np.nan
                    if d <= distances[q, last]:
                        _offer(distances, found, tied, labels, q, d, members[slot])
                        limit = min(limit, distances[q, last] - length * shrink)
                    if distances[q, last] < enough[q]:
                        break
            if distances[q, last] < enough[q]:
                break
