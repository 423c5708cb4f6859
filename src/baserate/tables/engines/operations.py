"""All that differs between query engines. Every other query is written once, in narwhals."""

from collections.abc import Callable, Sequence
from datetime import datetime
from importlib import import_module
from typing import Any, Literal

import narwhals as nw
import polars as pl
from narwhals import dependencies

from baserate._utils import progress
from baserate.tables.engines import polars
from baserate.tables.engines.polars import in_small_pieces as in_small_pieces
from baserate.tables.engines.polars import numbered as numbered
from baserate.tables.engines.polars import sink as sink

Rows = nw.LazyFrame[Any]
Work = Callable[[pl.DataFrame], pl.DataFrame]


def on_spark(frame: Any) -> bool:
    native = as_native(frame)
    is_classic = dependencies.is_pyspark_dataframe(native)
    return is_classic or dependencies.is_pyspark_connect_dataframe(native)


def as_native(rows: Any) -> Any:
    return rows.to_native() if isinstance(rows, nw.LazyFrame) else rows


def _engine(rows: Rows | pl.LazyFrame) -> Any:
    if isinstance(as_native(rows), pl.LazyFrame):
        return polars
    return import_module("baserate.tables.engines.spark.operations")


def collect(rows: Rows | pl.LazyFrame) -> pl.DataFrame:
    """Run a query, streaming its input, and return the result. Sort it where order matters."""
    return collect_all([rows])[0]


def collect_all(queries: Sequence[Rows | pl.LazyFrame]) -> list[pl.DataFrame]:
    """Run several queries, on Polars in one pass over the input that they share."""
    return _engine(queries[0]).collect_all([as_native(query) for query in queries])


def persist(rows: Rows) -> Rows:
    """Run a query now and store its result on disk, for several later ones to read."""
    return nw.from_native(_engine(rows).persist(rows.to_native()))


def with_hash(rows: Rows, name: str, columns: Sequence[str]) -> Rows:
    """Add an Int64 hash of `columns`. Compare it only with hashes from the same run."""
    return nw.from_native(_engine(rows).with_hash(rows.to_native(), name, columns))


def with_uniform(rows: Rows, name: str, seed: int = 0) -> Rows:
    """Add a uniform number in [0, 1) that depends only on `role.ROW` and the seed."""
    return nw.from_native(_engine(rows).with_uniform(rows.to_native(), name, seed % 2**63))


def with_local(
    rows: Rows,
    frame: pl.DataFrame,
    on: str | Sequence[str],
    how: Literal["semi", "anti", "inner", "left"] = "semi",
) -> Rows:
    """Join a small collected frame to the rows where they are, keeping their order."""
    return nw.from_native(_engine(rows).with_local(rows.to_native(), frame, on, how))


def with_computed(
    rows: Rows,
    inputs: Sequence[str],
    work: Work,
    added: dict[str, Any],
    advance: progress.Advance = lambda done: None,
) -> Rows:
    """Add the columns, of the types in `added`, that `work` makes from each batch of `inputs`.

    `work` may be pickled, and must treat each row alone: batches are cut anywhere.
    """
    engine, schema = _engine(rows), pl.Schema(added)
    return nw.from_native(engine.with_computed(rows.to_native(), inputs, work, schema, advance))


def reduce_batches(
    rows: Rows,
    work: Work,
    merge: Work,
    schema: dict[str, Any],
    advance: progress.Advance = lambda done: None,
) -> pl.DataFrame:
    """Sum up each batch with `work`, and stacked summaries with `merge`, in any grouping."""
    return _engine(rows).reduce_batches(rows.to_native(), work, merge, pl.Schema(schema), advance)


def with_rank(rows: Rows, name: str, by: str, height: int) -> Rows:
    """Number `height` kept rows from 1, by falling `by`. The earlier row wins a tie."""
    return nw.from_native(_engine(rows).with_rank(rows.to_native(), name, by, height))


def hstack(rows: Rows, others: Rows) -> Rows:
    """Put together two sets of columns for the very same rows. Both hold `role.ROW`."""
    return nw.from_native(_engine(rows).hstack(rows.to_native(), others.to_native()))


def in_order(rows: Rows) -> Rows:
    """The rows in the order of the input, which a cluster loses in joins."""
    return nw.from_native(_engine(rows).in_order(rows.to_native()))


def time_literal(moment: Any) -> Any:
    """A time to compare a column with. Spark would read a plain one on the machine's clock."""
    if not isinstance(moment, datetime):
        return moment
    seconds = 3600 * moment.hour + 60 * moment.minute + moment.second
    midnight = nw.lit(moment.date()).cast(nw.Datetime("us"))
    return midnight.dt.offset_by(f"{seconds}s").dt.offset_by(f"{moment.microsecond}us")
