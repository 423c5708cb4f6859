"""All that differs between query engines. Every other query is written once, in narwhals."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import polars as pl

from baserate.tables import role

Rows = nw.LazyFrame[Any]


def collect(rows: Rows | pl.LazyFrame) -> pl.DataFrame:
    """Run a query, streaming its input, and return the result."""
    return as_polars_query(rows).collect(engine="streaming")


def collect_all(queries: Sequence[Rows]) -> list[pl.DataFrame]:
    """Run several queries, in one pass over the input that they share."""
    return pl.collect_all(map(as_polars_query, queries), engine="streaming")


def as_polars_query(rows: Rows | pl.LazyFrame) -> pl.LazyFrame:
    return rows if isinstance(rows, pl.LazyFrame) else rows.to_native()


def numbered(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add `role.ROW`, the position of each row."""
    indexed = rows.with_row_index(role.ROW)
    return indexed.select(pl.exclude(role.ROW), pl.col(role.ROW).cast(pl.Int64))


def with_draw(rows: Rows, name: str, seed: int = 0) -> Rows:
    """Add a uniform number in [0, 1) that depends only on `role.ROW` and the seed.

    It is SplitMix64, spelled out because Polars' own hash may change between releases.
    """

    def word(value: int) -> pl.Expr:
        return pl.lit(value % 2**64, pl.UInt64)

    start = (seed + 1) * 0xD1342543DE82EF95
    state = pl.col(name)
    steps = [
        pl.col(role.ROW).cast(pl.UInt64) * word(0x9E3779B97F4A7C15) + word(start),
        state.xor(state // word(1 << 30)) * word(0xBF58476D1CE4E5B9),
        state.xor(state // word(1 << 27)) * word(0x94D049BB133111EB),
        (state.xor(state // word(1 << 31)) // word(1 << 11)).cast(pl.Float64) / 2.0**53,
    ]
    query = as_polars_query(rows)
    for step in steps:
        query = query.with_columns(step.alias(name))
    return nw.from_native(query)
