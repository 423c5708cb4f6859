"""The smallest rows of each group, found by counting, so that no engine has to hold them."""

import narwhals as nw
import polars as pl

from baserate.tables import role
from baserate.tables.engines.operations import Rows, collect, with_local

ROOM, LAST = role.PREFIX + "room", role.PREFIX + "last"
"""The rows that a group may keep, and the largest key that it then keeps."""

MOST_COUNTS = 1_000_000
_BIN, _COUNT, _LOW = (role.PREFIX + name for name in ("bin", "count", "low"))


def last_keys(rows: Rows, key: str, group: str, rooms: pl.DataFrame, bound: int) -> pl.DataFrame:
    """For each `group` of `rooms`, the `LAST` key up to which it has at most its `ROOM` of rows.

    Keys are whole numbers from 0 and below `bound`, which differ within a group. Each pass counts
    the rows in equal bins of the range that holds a group's edge, and narrows it to one bin.
    """
    bins = max(16, MOST_COUNTS // max(rooms.height, 1))
    unsettled = rooms.select(group, pl.col(ROOM).cast(pl.Int64), pl.lit(0, pl.Int64).alias(_LOW))
    lasts, span = rooms.select(group, pl.lit(bound, pl.Int64).alias(LAST)), bound
    while unsettled.height:
        width, offset = -(-span // bins), nw.col(key) - nw.col(_LOW)
        near = with_local(rows.select(group, key), unsettled.drop(ROOM), group, "inner")
        near = near.filter(offset >= 0, offset < span).with_columns((offset // width).alias(_BIN))
        counts = collect(near.group_by(group, _BIN).agg(nw.len().alias(_COUNT)))
        unsettled, span = _overflowing(counts.join(unsettled, group), group, width), width
        lasts = lasts.update(unsettled.select(group, (pl.col(_LOW) - 1).alias(LAST)), on=group)
        unsettled = unsettled.filter(pl.col(ROOM) > 0, width > 1)
    return lasts


def _overflowing(counts: pl.DataFrame, group: str, width: int) -> pl.DataFrame:
    """The first bin that does not fit whole, with the room that is left for it."""
    count = pl.col(_COUNT).cast(pl.Int64)
    left = pl.col(ROOM) - (count.cum_sum().over(group) - count)
    bins = counts.sort(group, _BIN).with_columns(left.alias(ROOM))
    edges = bins.filter(pl.col(ROOM) >= 0, pl.col(ROOM) < count)
    return edges.select(group, ROOM, pl.col(_LOW) + pl.col(_BIN).cast(pl.Int64) * width)
