"""One key value's entry in a state: a summary up to some time, and the rows still open after it.

An entry is an array of floats: the time up to which it is settled, the summary at that time, and
the open rows in order. Replaying those lets a late row or label take its true place.
"""

import math

import numpy as np

from baserate._utils.jit import callee, kernel
from baserate.features.history.kernels import (
    LAST,
    Cells,
    Flags,
    Floats,
    Integers,
    KeyLayout,
    replay,
)

TIME, IDENTITY, KNOWN, SIZE, CELLS = range(5)
"""An open row starts with these. Its measurements and partners follow."""
ADD, READ, LABEL = range(3)
"""What a fresh row is for: to be counted, only to be described, or to bring its row's event."""


@kernel
def update_entries(
    layout: KeyLayout,
    lateness: float,
    entries: Floats,
    entry_ends: Integers,
    fresh: Floats,
    fresh_ends: Integers,
    purposes: Integers,
    places: Integers,
    features: Cells,
    late: Flags,
) -> tuple[Floats, Integers]:
    """Take each key value's `fresh` rows into its entry, and return the new entries and their ends.

    An entry of no length is new. A row from before its entry is settled is marked `late`.
    """
    width = CELLS + layout.measures + layout.partners
    updated = np.empty(len(entries) + len(entry_ends) * (1 + layout.size) + fresh.size)
    ends, entry_start, start, to = np.empty(len(entry_ends), np.int64), 0, 0, 0
    for k, end in enumerate(fresh_ends):
        summary, settled = np.zeros((1, layout.size)), -np.inf
        summary[0, LAST] = -np.inf
        entry = entries[entry_start : entry_ends[k]]
        if len(entry):
            settled = entry[0]
            _copy(entry, 1, summary[0], 0, layout.size)
        old = entry[1 + layout.size :]
        size = len(old) // width + end - start
        rows, counted, wanted = (
            np.empty(size * width),
            np.empty(size, np.bool_),
            np.empty(size, np.int64),
        )
        for i in range(size):
            counted[i], wanted[i] = True, -1
        size = _merge(
            old, fresh, start, end, purposes, places, settled, rows, counted, wanted, late
        )
        to = _replay_open(
            layout,
            lateness,
            summary,
            settled,
            rows,
            counted[:size],
            wanted[:size],
            features,
            updated,
            to,
        )
        ends[k], entry_start, start = to, entry_ends[k], end
    return updated[:to], ends


@callee
def _replay_open(
    layout: KeyLayout,
    lateness: float,
    summary: Floats,
    settled: float,
    rows: Floats,
    counted: Flags,
    wanted: Integers,
    features: Cells,
    updated: Floats,
    to: int,
) -> int:
    """Describe the `wanted` rows, write the new entry from `to` on, and return where it ends."""
    size, width = len(counted), CELLS + layout.measures + layout.partners
    times, known, sizes = np.empty(size), np.empty(size), np.empty(size)
    cells, slots, events = (
        np.empty((size, width - CELLS)),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    cut, until, found = settled, -np.inf, 0
    for i in range(size):
        times[i], known[i], sizes[i] = (
            rows[i * width + TIME],
            rows[i * width + KNOWN],
            rows[i * width + SIZE],
        )
        slots[i] = 0
        for at in range(width - CELLS):
            cells[i, at] = rows[i * width + CELLS + at]
        cut = max(cut, times[i] - lateness) if counted[i] else cut
        until = math.nextafter(times[i], np.inf) if wanted[i] >= 0 else until
        if counted[i] and known[i] < np.inf:
            at, found = found, found + 1
            while at and known[events[at - 1]] > known[i]:
                events[at], at = events[at - 1], at - 1
            events[at] = i
    for is_settling in (True, False):
        since, end = (settled, cut) if is_settling else (cut, until)
        replay(
            layout,
            summary,
            slots,
            times,
            known,
            sizes,
            counted,
            events[:found],
            cells,
            since,
            end,
            wanted,
            features,
        )
        if is_settling:
            updated[to] = cut
            _copy(summary[0], 0, updated, to + 1, layout.size)
    to += 1 + layout.size
    for i in range(size):
        waits = times[i] + layout.wait >= cut or cut <= known[i] < np.inf
        if counted[i] and (times[i] >= cut or waits):
            _copy(rows, i * width, updated, to, width)
            to += width
    return to


@callee
def _merge(
    old: Floats,
    fresh: Floats,
    start: int,
    end: int,
    purposes: Integers,
    places: Integers,
    settled: float,
    rows: Floats,
    counted: Flags,
    wanted: Integers,
    late: Flags,
) -> int:
    """Merge the open rows and the fresh ones by time and identity, and return their number."""
    width, at, size, twin = fresh.shape[1], 0, 0, -1
    for i in range(start, end):
        time, identity, first = fresh[i, TIME], fresh[i, IDENTITY], at
        while at < len(old) and (old[at + TIME], old[at + IDENTITY]) <= (time, identity):
            at += width
        if at > first:
            _copy(old, first, rows, size * width, at - first)
            size += (at - first) // width
            twin = (size - 1) * width
        is_open = twin >= 0 and rows[twin + TIME] == time and rows[twin + IDENTITY] == identity
        known = max(fresh[i, KNOWN], settled)  # An event that comes this late counts from now.
        if is_open and purposes[i] != READ and rows[twin + KNOWN] == np.inf:
            rows[twin + KNOWN] = known
        if purposes[i] == LABEL and is_open:
            continue
        late[i] = purposes[i] != LABEL and time < settled
        if not late[i]:
            _copy(fresh[i], 0, rows, size * width, width)
            rows[size * width + KNOWN] = known
            counted[size], wanted[size] = purposes[i] != READ and not is_open, places[i]
            twin = size * width if counted[size] else twin
            size += 1
    _copy(old, at, rows, size * width, len(old) - at)
    return size + (len(old) - at) // width


@callee
def _copy(source: Floats, start: int, target: Floats, to: int, count: int) -> None:
    """A loop compiles far faster than the assignment of a slice."""
    for i in range(count):
        target[to + i] = source[start + i]
