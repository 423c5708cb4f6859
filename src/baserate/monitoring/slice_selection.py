"""Choose the columns to slice a table by, passing over those that only count time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE
from baserate.monitoring.aggregates import AFTER
from baserate.tables import role

MOST_CHOSEN, MOST_CELLS = 6, 2_000
MOST_LEVELS, MOST_LEVELS_IF_SHIFTED = 60, 500
GIVEAWAY_LIFT = 20
LEAST_SHIFT, SHIFT_IN_ERRORS = 0.03, 3
UNLABELLED_FOR_EACH = 3
_GLANCE = 2_000
_TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True, eq=False)
class _LevelCounts:
    """For each value of a column: its sampled rows without and with an event, on each side.

    `events` counts a larger draw of those before the date.
    """

    before: np.ndarray
    after: np.ndarray
    hits_before: np.ndarray
    hits_after: np.ndarray
    events: np.ndarray

    def overlap(self) -> bool:
        """A month or a release names the time itself, and would turn every change into mix."""
        shared = (self.before > 0) & (self.after > 0)
        return all(side @ shared > side.sum() / 2 for side in (self.before, self.after))

    def gives_away(self, rate: float) -> bool:
        """A status filled in after the event would explain the positives with themselves."""
        lift = min(GIVEAWAY_LIFT, 0.5 / rate) if rate else GIVEAWAY_LIFT
        return _shares(self.events) @ (_shares(self.events) > lift * _shares(self.before)) > 0.25

    def shift(self) -> float:
        """How far the new mix of values alone would move the rate, if that is beyond noise."""
        events, base = _shares(self.events), _shares(self.before) + 1 / self.before.sum()
        growth, lift = 1 + self._moved_rows() / base, events / base
        variance = sum(
            _shares(counts) @ (values - _shares(counts) @ values) ** 2 / max(counts.sum(), 1)
            for values, counts in (
                (growth, self.events),
                (lift, self.after),
                (lift * growth, self.before),
            )
        )
        moved = abs(float(events @ (growth - 1)))
        # Values that vanish were recoded or lost, and their rows are now among the others.
        intact = events @ (_shares(self.after) + 1 / self.after.sum() > 0.1 * base) > 0.9
        return moved if intact and moved > max(LEAST_SHIFT, SHIFT_IN_ERRORS * variance**0.5) else 0

    def _moved_rows(self) -> np.ndarray:
        """The change in each value's share, less what more or fewer unlabelled events explain."""
        change = _shares(self.after) - _shares(self.before)
        hits = self.hits_after / self.after.sum() - self.hits_before / self.before.sum()
        hidden = UNLABELLED_FOR_EACH * (hits - hits.sum() * _shares(self.before))
        return change - np.clip(hidden, np.minimum(change, 0), np.maximum(change, 0))


def choose_columns(
    by: Sequence[str],
    inputs: Sequence[str],
    sample: pl.DataFrame,
    examples: pl.DataFrame,
    rate: float,
) -> list[str]:
    """`by`, then the text or codes whose mix has shifted, then with no `by` text of few values.

    `examples` are positives from before the date, and `rate` is their share of the rows there.
    """
    parts = sample[AFTER].to_numpy() + 2 * (sample[STATE] == State.POSITIVE).to_numpy()
    parts, counters, ranked = (
        np.append(parts, np.full(examples.height, 4)),
        TimeCounters(sample),
        [],
    )
    for name in (name for name in inputs if name not in by):
        levels = _count_levels(pl.concat([column := sample[name], examples[name]]), parts)
        if levels is None or not levels.overlap() or levels.gives_away(rate):
            continue
        shift, size = levels.shift(), len(levels.after)
        if (
            shift
            and column.dtype.is_numeric()
            and counters.counts_time(column.cast(float).to_numpy())
        ):
            continue
        if shift or (not by and column.dtype in _TEXT and size <= MOST_LEVELS):
            ranked.append((-shift, size, name))
    chosen = list(by)
    cells = pl.DataFrame([sample[name] for name in by]).n_unique() if by and ranked else 1
    for _, size, name in sorted(ranked):
        if len(chosen) < MOST_CHOSEN and cells * size <= MOST_CELLS:
            chosen.append(name)
            cells *= size
    return [*by, *(name for name in inputs if name in chosen[len(by) :])]


def _count_levels(cells: pl.Series, parts: np.ndarray) -> _LevelCounts | None:
    """`parts` gives each cell's field. None for measurements, times or too many values."""
    if cells.dtype in _TEXT:
        values = cells.cast(pl.String).str.to_lowercase().fill_null("").hash().to_numpy()
    elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = cells.cast(pl.Float64).to_numpy()
        if (np.abs(np.modf(values[:_GLANCE])[0]) > 0).any():
            return None
    else:
        return None
    if len(np.unique(values[:_GLANCE])) > MOST_LEVELS_IF_SHIFTED:
        return None
    levels, code = np.unique(values, return_inverse=True)
    if not 2 <= len(levels) <= MOST_LEVELS_IF_SHIFTED:
        return None
    counts = np.bincount(parts * len(levels) + code, minlength=5 * len(levels))
    return _LevelCounts(*counts.reshape(5, -1))


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(counts.sum(), 1)


FEWEST_VALUES, MOST_VALUES = 50, 4_000
CORRELATION, MOST_OUTSIDE = 0.95, 0.35


class TimeCounters:
    """When the sampled rows before the date happened, and when their outcomes came."""

    def __init__(self, sample: pl.DataFrame) -> None:
        self._earlier = ~sample[AFTER].to_numpy()
        self._moments = [
            sample[name].to_physical().cast(pl.Float64).to_numpy()
            for name in (role.TIME, role.KNOWN_AT)
            if name in sample
        ]

    def counts_time(self, values: np.ndarray) -> bool:
        """Whether `values` restate either time, as a month number does, or keep on growing."""
        rows = np.flatnonzero(self._earlier & np.isfinite(values))
        rows = rows[:: len(rows) // MOST_VALUES + 1]
        pairs = [(values[rows], moments[rows]) for moments in self._moments]
        return any(_restates(*pair) for pair in pairs) or _keeps_growing(*pairs[0])


def _restates(values: np.ndarray, moments: np.ndarray) -> bool:
    values, moments = (one[np.isfinite(moments)] for one in (values, moments))
    if len(values) < FEWEST_VALUES or not (np.ptp(values) and np.ptp(moments)):
        return False
    return bool(abs(np.corrcoef(values / np.abs(values).max(), moments)[0, 1]) > CORRELATION)


def _keeps_growing(values: np.ndarray, moments: np.ndarray) -> bool:
    """A serial number or a running total had left its early range before the date too."""
    if len(values) < 2 * FEWEST_VALUES:
        return False
    early, late = np.array_split(values[np.argsort(moments, kind="stable")], 2)
    low, high = np.quantile(early, [0.1, 0.9])
    return bool(max(np.mean(late > high), np.mean(late < low)) > MOST_OUTSIDE)
