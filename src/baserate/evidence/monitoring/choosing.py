"""The columns to slice a table by when none is named.

No label from after the date has a say, so the choice cannot make a change appear.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from baserate.evidence.labelling import State
from baserate.evidence.monitoring.clocks import Clocks
from baserate.evidence.monitoring.history import AFTER
from baserate.evidence.states import STATE
from baserate.evidence.tallies import ratio

MOST_CHOSEN, MOST_CELLS = 6, 2_000
MOST_LEVELS, MOST_LEVELS_IF_SHIFTED = 60, 500
GIVEAWAY_LIFT = 20
LEAST_SHIFT, SHIFT_IN_ERRORS = 0.03, 3
_GLANCE = 2_000
_TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True, eq=False)
class _Levels:
    """For each value of a column: its rows `before` and `after` the date, and earlier `events`."""

    before: np.ndarray
    after: np.ndarray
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
        before, after, events = _shares(self.before), _shares(self.after), _shares(self.events)
        growth = ratio(after + 1 / self.before.sum(), before + 1 / self.before.sum())
        moved, lift = events @ growth, ratio(events, before + 1 / self.before.sum())
        variance = sum(
            shares @ (values - shares @ values) ** 2 / max(counts.sum(), 1)
            for shares, values, counts in (
                (events, growth, self.events),
                (after, lift, self.after),
                (before, lift * growth, self.before),
            )
        )
        clear = abs(moved - 1) > max(LEAST_SHIFT, SHIFT_IN_ERRORS * np.sqrt(variance))
        # Values that vanish were recoded or lost, and their rows are now among the others.
        intact = events @ (growth > 0.1) > 0.9
        return float(abs(moved - 1)) if clear and intact else 0.0


def choose_columns(
    inputs: Sequence[str], sample: pl.DataFrame, examples: pl.DataFrame, rate: float
) -> list[str]:
    """First the columns of text or codes whose mix has shifted, then text with few values.

    `examples` are positives from before the date, and `rate` is their share of the rows there.
    """
    # More events would move the mix of all rows too.
    others, ranked = sample.filter(pl.col(STATE) != State.POSITIVE), []
    after, clocks = others[AFTER].to_numpy(), Clocks(others)
    for name in inputs:
        levels = _count_levels(column := others[name], after, examples[name])
        if levels is None or not levels.overlap() or levels.gives_away(rate):
            continue
        shift, size = levels.shift(), len(levels.after)
        if shift and column.dtype.is_numeric() and clocks.told_by(column.cast(float).to_numpy()):
            continue
        if shift or (column.dtype in _TEXT and size <= MOST_LEVELS):
            ranked.append((-shift, size, name))
    chosen, cells = [], 1
    for _, size, name in sorted(ranked):
        if len(chosen) < MOST_CHOSEN and cells * size <= MOST_CELLS:
            chosen.append(name)
            cells *= size
    return [name for name in inputs if name in chosen]


def _count_levels(cells: pl.Series, after: np.ndarray, events: pl.Series) -> _Levels | None:
    """None for a column that holds measurements, times or too many values."""
    if cells.dtype.is_numeric():
        whole = cells.dtype.is_integer() or (cells.head(_GLANCE).drop_nans() % 1 == 0).all()
    else:
        whole = cells.dtype in (*_TEXT, pl.Boolean)
    if not whole or cells.head(_GLANCE).n_unique() > MOST_LEVELS_IF_SHIFTED:
        return None
    both = pl.concat([cells, events]).alias("value")
    sides = np.append(after, np.full(len(events), 2))
    counts = both.to_frame().with_columns(side=sides).group_by("value", "side").len()
    code = counts["value"].cast(pl.String).str.to_lowercase().rank("dense").fill_null(0)
    table = np.zeros((3, len(code) + 1))
    np.add.at(table, (counts["side"].to_numpy(), code.to_numpy()), counts["len"].to_numpy())
    table = table[:, table.any(axis=0)]
    return _Levels(*table) if 2 <= table.shape[1] <= MOST_LEVELS_IF_SHIFTED else None


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / max(counts.sum(), 1)
