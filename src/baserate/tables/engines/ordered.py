"""Work that carries a state from earlier rows to later ones, on a table of any size."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise

import narwhals as nw
import polars as pl

from baserate._utils.progress import Advance
from baserate.tables import role
from baserate.tables.engines import polars
from baserate.tables.engines.operations import Rows, Work, collect, hstack, on_spark

ROWS_AT_ONCE = 1_000_000
_DRAW = role.PREFIX + "draw"


def with_ordered(
    rows: Rows,
    source: Rows,
    height: int,
    key: str,
    start: Callable[[], Work],
    added: Mapping[str, pl.DataType],
    advance: Advance,
) -> Rows:
    """Add to `rows` the columns that a worker makes from the `height` rows of `source`.

    `source` holds `rows` and maybe others, whose `role.ROW` is below 0. `start` makes the worker,
    and may be pickled. Each batch that it gets is later than the last, and in any order within. It
    answers only for `rows`. On a cluster each worker gets all the rows of some values of `key`, and
    a blank key gives blanks.
    """
    if on_spark(rows):
        from baserate.tables.engines.spark import ordered

        return nw.from_native(
            ordered.with_ordered(rows.to_native(), source.to_native(), key, start, pl.Schema(added))
        )
    work = start()
    if height <= ROWS_AT_ONCE:
        return hstack(rows, nw.from_native(computed(work, collect(source)).lazy()))
    in_order = not collect(source.to_native().select((pl.col(role.TIME).diff() < 0).any())).item()
    parts = []
    for batch in in_time_order(source, height, in_order):
        parts.append(polars.persist(computed(work, batch).lazy()))
        advance(batch.height)
    merged = pl.concat(parts) if in_order else polars.persist(pl.merge_sorted(parts, role.ROW))
    return hstack(rows, nw.from_native(merged))


def computed(work: Work, batch: pl.DataFrame) -> pl.DataFrame:
    return work(batch).with_columns(batch[role.ROW].filter(batch[role.ROW] >= 0))


def in_time_order(rows: Rows, height: int, sorted_already: bool) -> Iterator[pl.DataFrame]:
    """Cut local rows into batches, each later than the last, that keep the rows' order within."""
    frame = rows.to_native()
    if sorted_already:
        batches = frame.collect_batches(chunk_size=polars.BATCH_ROWS, engine="streaming")
        with polars.explained():
            yield from whole_times(batches, ROWS_AT_ONCE)
        return
    frame, count = polars.persist(frame), math.ceil(height / ROWS_AT_ONCE)
    drawn = frame.select(role.TIME).gather_every(max(1, ROWS_AT_ONCE // 2_000))
    times = collect(drawn).to_series().sort()
    edges = times.gather([len(times) * part // count for part in range(1, count)]).unique().sort()
    for low, high in pairwise([None, *edges, None]):
        after = pl.lit(True) if low is None else pl.col(role.TIME) >= low
        yield collect(frame.filter(after, True if high is None else pl.col(role.TIME) < high))


def whole_times(batches: Iterable[pl.DataFrame], least: int) -> Iterator[pl.DataFrame]:
    """Regroup sorted batches into ones of about `least` rows that never split a time."""
    held: list[pl.DataFrame] = []
    for batch in batches:
        held.append(batch)
        if sum(part.height for part in held) >= least:
            rows = pl.concat(held)
            cut = rows[role.TIME].search_sorted(rows[role.TIME].tail(1), "left").item()
            held = [rows[cut:]]
            if cut:
                yield rows[:cut]
    if held:
        yield pl.concat(held)
