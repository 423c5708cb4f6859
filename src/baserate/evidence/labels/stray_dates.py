"""The span of a column of times, without the few that a typo or a placeholder put far outside."""

from dataclasses import dataclass
from datetime import datetime

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.formatting import moment, plural
from baserate.tables import RoleTable, Rows, collect, role, with_uniform

_MOST_STRAY, _FEWEST_ROWS = 0.01, 20
# A wrong month or year moves a date by four weeks or more, and a wrong day does little harm.
_SHORTEST_GAP, _TIMES_ANY_OTHER = 28, 3
# Numbers are cut into this many steps, which then count as days do.
_STEPS, _SAMPLE = 280, 20_000
_DRAW = role.PREFIX + "draw"


@dataclass(frozen=True)
class Span:
    """The `first` and `last` credible times, and how many rows are `strays` outside them."""

    first: datetime | float
    last: datetime | float
    strays: int


def credible_ticks(ticks: NDArray[np.int64], rows: NDArray[np.int64]) -> slice:
    """Find the ascending `ticks` that belong together, given the `rows` on each.

    Strays are a handful of rows at one end, beyond a gap that is far longer than any further in.
    """
    gaps, total = np.diff(ticks), rows.sum()
    if total < _FEWEST_ROWS:
        return slice(0, len(ticks))
    few, before = max(_MOST_STRAY * total, 1), np.cumsum(rows)[:-1]
    early, late = before <= few, total - before <= few
    usual = gaps[~early & ~late].max(initial=0)

    def beyond(outward: NDArray[np.int64]) -> int:
        longest = np.maximum.accumulate(np.r_[usual, outward])[:-1]
        breaks = (outward >= _SHORTEST_GAP) & (outward > _TIMES_ANY_OTHER * longest)
        return len(outward) - int(breaks.argmax()) if breaks.any() else 0

    return slice(beyond(gaps[early][::-1]), len(ticks) - beyond(gaps[late]))


def credible_span(
    role_table: RoleTable, column: str = role.TIME, rows: Rows | None = None
) -> Span | None:
    """Find the span of a role's times in `rows`, by default all. None if they are all blank.

    Any strays are named in the table's notes.
    """
    time = nw.col(column)
    rows = (
        (role_table.rows if rows is None else rows).select(column, role.ROW).filter(~time.is_null())
    )
    tick = time.dt.date()
    if rows.collect_schema()[column].is_numeric():
        drawn = with_uniform(rows, _DRAW).filter(
            nw.col(_DRAW) < _SAMPLE / max(role_table.table.height, 1)
        )
        if (sample := collect(drawn)[column].to_numpy()).size == 0:
            return None
        spread = float(np.ptp(np.quantile(sample, [0.05, 0.95])))
        tick = (time / (spread / _STEPS or 1)).clip(-1e15, 1e15).floor()
    sums = {
        "rows": nw.len(),
        "first": time.min(),
        "last": time.max(),
        "row": nw.col(role.ROW).min(),
    }
    ticks = collect(rows.with_columns(tick=tick).group_by("tick").agg(**sums)).sort("tick")
    if ticks.is_empty():
        return None
    kept = credible_ticks(ticks["tick"].cast(pl.Int64).to_numpy(), ticks["rows"].to_numpy())
    inside, strays = ticks[kept], pl.concat([ticks[: kept.start], ticks[kept.stop :]])
    first, last, count = inside["first"][0], inside["last"][-1], int(strays["rows"].sum())
    if strays.height:
        note = (
            f"Column {role_table.names[column]!r} runs from {moment(first)} to {moment(last)}, "
            f"except in {plural(count, 'row')} far outside that, as on "
            f"{role_table.table.place(strays['row'][-1])}. Such a time is taken as a mistake, and "
            "moves no window."
        )
        if note not in role_table.table.notes:
            role_table.table.notes.append(note)
    return Span(first, last, count)
