"""Exact distances, the list of the best rows so far, and the search among sparse rows."""

from typing import Any, NamedTuple

import numpy as np

from baserate._utils.jit import callee, kernel

NOBODY = np.iinfo(np.intp).max
FIRST_CHUNK = 256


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
def dense_distance(a: Any, i: int, b: Any, j: int, weights: Any, caps: Any, plain: int) -> float:
    total, width = 0.0, len(weights)
    for column in range(plain):
        gap = (np.float64(a[i, column]) - np.float64(b[j, column])) * weights[column]
        total += gap * gap
    present = plain
    for column in range(plain, width):
        gap = (np.float64(a[i, column]) - np.float64(b[j, column])) * weights[column]
        if gap == gap:
            total += gap * gap if gap * gap < caps[column] else caps[column]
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
        result[i] = dense_distance(a, rows[i], b, others[i], weights, caps, plain)
    return result


@kernel
def sparse_pairs(a: Any, b: Any, rows: Any, others: Any, weights: Any) -> Any:
    result = np.empty(len(rows))
    for i in range(len(rows)):
        result[i] = _sparse_distance(a, rows[i], b, others[i], weights)
    return result


@callee
def offer(distances: Any, found: Any, tied: Any, labels: Any, q: int, d: float, row: int) -> bool:
    """Offer a row that is no farther than the last. Say whether it found a place."""
    last = found.shape[1] - 1
    old_distance, old_row = distances[q, last], found[q, last]
    placed = d < old_distance or row < old_row
    if placed:
        place = last
        while place and (
            d < distances[q, place - 1]
            or (d == distances[q, place - 1] and row < found[q, place - 1])
        ):
            distances[q, place], found[q, place] = distances[q, place - 1], found[q, place - 1]
            place -= 1
        distances[q, place], found[q, place] = d, row
    if distances[q, last] < old_distance:
        for label in range(tied.shape[1]):
            tied[q, label] = 0
    elif tied.shape[1] and old_row != NOBODY:
        tied[q, labels[old_row if placed else row]] += 1
    return placed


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
                        offer(distances, found, tied, labels, q, d, row)
            start = stop
