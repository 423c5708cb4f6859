"""The one implementation of history: a fixed number of floats for each value of a key.

Counts and means decay exponentially, so a row updates them in constant time. Training, a batch and
a single row all go through `replay`, which is why they agree to the bit.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import callee, kernel
from baserate.features.history.plan import LABEL_SCALES, Key, Plan

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Cells = NDArray[np.float32]

BLANK = -1
"""The code of a blank key, and its slot."""
LAST, FIRST, LABELLED, LAST_EVENT, EVENT_SIZE, RUN, RUN_START, COUNTS = range(8)
"""A summary starts with these. Its counts, label counts, measures and partners follow."""
_PRIOR_ROWS = 0.25  # added below a rate, so that one old event does not read as 100% for ever


class KeyLayout(NamedTuple):
    """What the kernel needs of a plan, for one key. `wait` is NaN if no label is used."""

    scales: Floats
    measures: int
    partners: int
    remembered: int
    own_clock: bool
    sizes_events: bool
    wait: float
    horizon: float
    unit: float
    labels_at: int
    measures_at: int
    partners_at: int
    size: int

    @classmethod
    def of(cls, plan: Plan, key: Key) -> Self:
        scales = len(plan.scales)
        labels_at = COUNTS + scales
        measures_at = labels_at + 2 * min(scales, LABEL_SCALES) * plan.uses_labels
        partners_at = measures_at + len(key.measures) * (2 * scales + 1)
        return cls(
            np.array(plan.scales, np.float64),
            len(key.measures),
            len(key.partners),
            int(key.remembered),
            plan.own_clock,
            plan.event_size is not None,
            math.nan if plan.wait is None else float(plan.wait),
            float(plan.horizon),
            plan.unit[0],
            labels_at,
            measures_at,
            partners_at,
            partners_at + len(key.partners) * 2 * int(key.remembered),
        )


@kernel
def replay(
    layout: KeyLayout,
    summaries: Floats,
    slots: Integers,
    times: Floats,
    known: Floats,
    sizes: Floats,
    counted: Flags,
    events: Integers,
    cells: Floats,
    since: float,
    until: float,
    places: Integers,
    features: Cells,
) -> None:
    """Apply all that happens from `since` and before `until`, in order of time.

    Row i belongs to `summaries[slots[i]]`, and from `known[i]` on it is an event of `sizes[i]`.
    `events` lists the counted ones in the order in which they became known. The last rows have
    `cells`, and `places`: the column of `features` to fill, or -1. Rows before those are here only
    for their labels. All rows of one time are read before any is added, so none sees another.
    """
    first, wait = len(times) - len(cells), layout.wait
    decay = np.empty(len(layout.scales))
    row, due, event = first, len(times) if math.isnan(wait) else 0, 0
    while row < len(times) and times[row] < since:
        row += 1
    while event < len(events) and known[events[event]] < since:
        event += 1
    while due < len(times) and times[due] + wait < since:
        due += 1
    while True:
        now = min(times[row], until) if row < len(times) else until
        while True:
            due_at = times[due] + wait if due < len(times) else np.inf
            known_at = known[events[event]] if event < len(events) else np.inf
            if min(due_at, known_at) >= now:
                break
            if due_at <= known_at:
                if counted[due] and slots[due] != BLANK and known[due] > due_at:
                    _add_label(layout, summaries, slots[due], due_at, 1.0, 0.0)
                    summaries[slots[due], RUN] = 0
                due += 1
            else:
                at = events[event]
                in_time = known_at <= times[at] + wait  # or else it was counted as a non-event
                _add_label(layout, summaries, slots[at], known_at, 1.0 if in_time else 0.0, 1.0)
                _add_event(summaries, slots[at], times[at], sizes[at])
                event += 1
        if now >= until:
            return
        end = row + 1
        while end < len(times) and times[end] == now:
            end += 1
        for i in range(row, end):
            slot, place = slots[i], places[i - first]
            if place >= 0 and slot == BLANK:
                for feature in range(len(features)):
                    features[feature, place] = np.nan
            elif place >= 0:
                _prepare(layout, summaries, slot, now, decay)
                _read(layout, summaries, slot, now, decay, cells, i - first, features, place)
        for i in range(row, end):
            if slots[i] != BLANK and counted[i]:
                if end > row + 1 or places[i - first] < 0:
                    _prepare(layout, summaries, slots[i], now, decay)
                _add_row(layout, summaries, slots[i], now, decay, cells, i - first)
        row = end


@callee
def _prepare(layout: KeyLayout, summaries: Floats, slot: int, now: float, decay: Floats) -> None:
    """Forget a key that has been silent too long, and find how far its counts have decayed."""
    elapsed = now - summaries[slot, LAST]
    if elapsed > layout.horizon:
        for at in range(layout.size):
            summaries[slot, at] = 0 if RUN <= at < layout.partners_at else -np.inf
        summaries[slot, FIRST] = now
    for s in range(len(decay)):
        decay[s] = _decayed(elapsed, layout.scales[s])


@callee
def _decayed(elapsed: float, scale: float) -> float:
    """Cut off where a row would count for less than a float32 can show beside another."""
    return math.exp(-elapsed / scale) if elapsed < 20 * scale else 0.0


@callee
def _read(
    layout: KeyLayout,
    summaries: Floats,
    slot: int,
    now: float,
    decay: Floats,
    cells: Floats,
    row: int,
    features: Cells,
    place: int,
) -> None:
    """Write one row's features, in the order of `Plan.features_of`."""
    scales, to = len(decay), 0
    recent, seen = min(1, scales - 2), summaries[slot, LAST] > -np.inf
    for s in range(scales):
        features[to, place] = summaries[slot, COUNTS + s] * decay[s]
        to += 1
    features[to, place] = (now - summaries[slot, LAST]) / layout.unit if seen else np.nan
    to += 1
    if layout.own_clock:
        features[to, place] = (now - summaries[slot, FIRST]) / layout.unit if seen else 0.0
        to += 1
    for m in range(layout.measures):
        weights = layout.measures_at + m * (2 * scales + 1)
        means, value = weights + scales, cells[row, m]
        weight = summaries[slot, weights + recent] * decay[recent]
        lately = summaries[slot, means + recent]
        features[to, place] = weight * lately
        has_level = summaries[slot, means - 1] > 0
        for s in range(1, scales):
            features[to + s, place] = summaries[slot, means + s] if has_level else np.nan
        to += scales
        usual = summaries[slot, means + scales - 1] if has_level else np.nan
        spread = math.sqrt(summaries[slot, means + scales])
        if not math.isnan(value):
            lately += (value - lately) / (weight + 1)
        features[to, place] = value / usual if usual > 0 else np.nan
        features[to + 1, place] = _standardised(value - usual, spread)
        features[to + 2, place] = _standardised(lately - usual, spread)
        to += 3
    for p in range(layout.partners):
        start, code = (
            layout.partners_at + 2 * p * layout.remembered,
            cells[row, layout.measures + p],
        )
        familiar, few, all_of_them = False, 0, 0
        for at in range(start, start + 2 * layout.remembered, 2):
            age = now - summaries[slot, at]
            if age > layout.horizon:
                break
            familiar |= summaries[slot, at + 1] == code
            few += age <= layout.scales[recent]
            all_of_them += age <= layout.scales[-1]
        features[to, place] = np.nan if code == BLANK else 0.0 if familiar else 1.0
        features[to + 1, place], features[to + 2, place] = few, all_of_them
        to += 3
    if math.isnan(layout.wait):
        return
    rates, events = min(scales, LABEL_SCALES), 0.0
    for s in range(rates):
        at = layout.labels_at + 2 * s
        rate = events = summaries[slot, at + 1]
        if events:
            left = _decayed(now - summaries[slot, LABELLED], layout.scales[scales - rates + s])
            events *= left
            rate = events / (max(summaries[slot, at] * left, events) + _PRIOR_ROWS)
        features[to, place] = rate
        to += 1
    since_event, run = now - summaries[slot, LAST_EVENT], summaries[slot, RUN]
    features[to, place] = events
    features[to + 1, place] = since_event / layout.unit if since_event <= layout.horizon else np.nan
    features[to + 2, place] = run
    features[to + 3, place] = (now - summaries[slot, RUN_START]) / layout.unit if run else np.nan
    if layout.sizes_events:
        size = summaries[slot, EVENT_SIZE]
        features[to + 4, place] = size if since_event <= layout.horizon else np.nan


@callee
def _standardised(difference: float, spread: float) -> float:
    return difference / spread if spread > 0 else 0.0 if difference == 0 else np.nan


@callee
def _add_row(
    layout: KeyLayout,
    summaries: Floats,
    slot: int,
    now: float,
    decay: Floats,
    cells: Floats,
    row: int,
) -> None:
    scales = len(decay)
    summaries[slot, LAST] = now
    for s in range(scales):
        summaries[slot, COUNTS + s] = summaries[slot, COUNTS + s] * decay[s] + 1
    for m in range(layout.measures):
        weights, value = layout.measures_at + m * (2 * scales + 1), cells[row, m]
        means, present = weights + scales, not math.isnan(value)
        for s in range(scales):
            weight = summaries[slot, weights + s] * decay[s] + present
            summaries[slot, weights + s] = weight
            if present:
                # West's weighted update, which stays exact for a level far from zero.
                step = value - summaries[slot, means + s]
                summaries[slot, means + s] += step / weight
                if s == scales - 1:
                    variance = summaries[slot, means + scales] + step * step / weight
                    summaries[slot, means + scales] = variance * (1 - 1 / weight)
    for p in range(layout.partners):
        start, code = (
            layout.partners_at + 2 * p * layout.remembered,
            cells[row, layout.measures + p],
        )
        if code == BLANK:
            continue
        # Move it to the front, and push the others back as far as its old place.
        moved_time, moved_code = now, code
        for at in range(start, start + 2 * layout.remembered, 2):
            summaries[slot, at], moved_time = moved_time, summaries[slot, at]
            summaries[slot, at + 1], moved_code = moved_code, summaries[slot, at + 1]
            if moved_code == code or moved_time == -np.inf:
                break


@callee
def _add_label(
    layout: KeyLayout, summaries: Floats, slot: int, now: float, rows: float, events: float
) -> None:
    scales, rates = len(layout.scales), min(len(layout.scales), LABEL_SCALES)
    elapsed = now - summaries[slot, LABELLED]
    summaries[slot, LABELLED] = now
    for s in range(rates):
        at, left = layout.labels_at + 2 * s, _decayed(elapsed, layout.scales[scales - rates + s])
        summaries[slot, at] = summaries[slot, at] * left + rows
        summaries[slot, at + 1] = summaries[slot, at + 1] * left + events


@callee
def _add_event(summaries: Floats, slot: int, happened: float, size: float) -> None:
    if happened >= summaries[slot, LAST_EVENT]:
        summaries[slot, LAST_EVENT], summaries[slot, EVENT_SIZE] = happened, size
    if not summaries[slot, RUN] or happened < summaries[slot, RUN_START]:
        summaries[slot, RUN_START] = happened
    summaries[slot, RUN] += 1
