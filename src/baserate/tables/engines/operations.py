"""All that differs between query engines. Every other query is written once, in narwhals."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Protocol, TypeVar

import narwhals as nw
import polars as pl
from narwhals import dependencies

from baserate._utils.docstrings import documented
from baserate._utils.progress import Advance
from baserate.tables.engines import polars
from baserate.tables.engines.polars import JoinKind, Work
from baserate.tables.engines.polars import in_small_pieces as in_small_pieces
from baserate.tables.engines.polars import numbered as numbered
from baserate.tables.engines.polars import sink as sink

Rows = nw.LazyFrame[Any]
"""A lazy narwhals frame, on Polars or on Spark."""
PolarsType = pl.DataType | type[pl.DataType]
Native = TypeVar("Native")

_PARAMETERS = {
    "rows": "A lazy frame on Polars or Spark, such as a table's `rows`.",
    "name": "The name of the new column.",
}


class QueryEngine(Protocol[Native]):
    """What an engine must do on its own lazy frames. The functions below say what each means."""

    def collect_all(self, queries: Sequence[Native]) -> list[pl.DataFrame]: ...
    def persist(self, rows: Native) -> Native: ...
    def with_hash(self, rows: Native, name: str, columns: Sequence[str]) -> Native: ...
    def with_uniform(self, rows: Native, name: str, seed: int) -> Native: ...
    def with_local(
        self, rows: Native, frame: pl.DataFrame, on: Sequence[str], how: JoinKind
    ) -> Native: ...
    def with_computed(
        self, rows: Native, inputs: Sequence[str], work: Work, added: pl.Schema, advance: Advance
    ) -> Native: ...
    def reduce_batches(
        self, rows: Native, work: Work, merge: Work, schema: pl.Schema, advance: Advance
    ) -> pl.DataFrame: ...
    def with_rank(self, rows: Native, name: str, by: str, height: int) -> Native: ...
    def hstack(self, rows: Native, others: Native) -> Native: ...
    def in_order(self, rows: Native) -> Native: ...


def on_spark(frame: object) -> bool:
    native = as_native(frame)
    is_classic = dependencies.is_pyspark_dataframe(native)
    return is_classic or dependencies.is_pyspark_connect_dataframe(native)


def as_native(rows: Any) -> Any:
    return rows.to_native() if isinstance(rows, nw.LazyFrame) else rows


def _engine(rows: Rows | pl.LazyFrame) -> QueryEngine[Any]:
    if isinstance(as_native(rows), pl.LazyFrame):
        return polars
    from baserate.tables.engines.spark import operations as spark

    return spark


@documented(_PARAMETERS)
def collect(rows: Rows | pl.LazyFrame) -> pl.DataFrame:
    """Run a query, streaming its input, and return the result.

    Returns:
        A Polars frame. Sort it where order matters: a cluster keeps none.

    Examples:
        >>> collect(pl.LazyFrame({"amount": [5, 7]}).sum()).item()
        12
    """
    return collect_all([rows])[0]


def collect_all(queries: Sequence[Rows | pl.LazyFrame]) -> list[pl.DataFrame]:
    """Run several queries, on Polars in one pass over the input that they share.

    Parameters:
        queries: Lazy frames on one engine.

    Returns:
        A Polars frame for each query.

    Examples:
        >>> rows = pl.LazyFrame({"amount": [5, 7]})
        >>> [result.item() for result in collect_all([rows.min(), rows.max()])]
        [5, 7]
    """
    return _engine(queries[0]).collect_all([as_native(query) for query in queries])


def persist(rows: Rows) -> Rows:
    """Run a query now and store its result on disk, for several later ones to read."""
    return nw.from_native(_engine(rows).persist(rows.to_native()))


@documented(_PARAMETERS)
def with_hash(rows: Rows, name: str, columns: Sequence[str]) -> Rows:
    """Add a hash of some columns.

    Parameters:
        columns: The columns to hash.

    Returns:
        The rows with an Int64 column. Compare it only with hashes from the same run.

    Examples:
        >>> rows = nw.from_native(pl.LazyFrame({"card": ["a", "b", "a"]}))
        >>> collect(with_hash(rows, "key", ["card"]))["key"].n_unique()
        2
    """
    return nw.from_native(_engine(rows).with_hash(rows.to_native(), name, columns))


@documented(_PARAMETERS)
def with_uniform(rows: Rows, name: str, seed: int = 0) -> Rows:
    """Add a random number that depends only on the row's position and the seed.

    Returns:
        The rows with a uniform number in [0, 1), which is the same on every engine.

    Examples:
        >>> from baserate.tables import open_table
        >>> rows = with_uniform(open_table({"x": range(1000)}).rows, "draw")
        >>> round(collect(rows)["draw"].mean(), 1)
        0.5
    """
    return nw.from_native(_engine(rows).with_uniform(rows.to_native(), name, seed % 2**63))


@documented(_PARAMETERS)
def with_local(
    rows: Rows,
    frame: pl.DataFrame,
    on: str | Sequence[str],
    how: JoinKind = "semi",
) -> Rows:
    """Join a small frame in memory to the rows, where they are.

    Parameters:
        frame: The small frame, which a cluster sends to every executor.
        on: The columns to join by.
        how: "semi", "anti", "inner" or "left".

    Returns:
        The joined rows. On Polars they keep their order.

    Examples:
        >>> rows = nw.from_native(pl.LazyFrame({"card": ["a", "b", "a"]}))
        >>> collect(with_local(rows, pl.DataFrame({"card": ["a"]}), "card")).height
        2
    """
    keys = [on] if isinstance(on, str) else on
    return nw.from_native(_engine(rows).with_local(rows.to_native(), frame, keys, how))


def with_computed(
    rows: Rows,
    inputs: Sequence[str],
    work: Work,
    added: Mapping[str, PolarsType],
    advance: Advance = lambda done: None,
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
    schema: Mapping[str, PolarsType],
    advance: Advance = lambda done: None,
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
