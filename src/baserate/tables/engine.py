"""All that differs between query engines. Every other query is written once, in narwhals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.tables import role

Rows = nw.LazyFrame[Any]


def collect(rows: Rows | pl.LazyFrame) -> pl.DataFrame:
    """Run a query, streaming its input, and return the result."""
    with _readable():
        return as_polars_query(rows).collect(engine="streaming")


def collect_all(queries: Sequence[Rows | pl.LazyFrame]) -> list[pl.DataFrame]:
    """Run several queries, in one pass over the input that they share."""
    with _readable():
        return pl.collect_all(map(as_polars_query, queries), engine="streaming")


def sink(rows: pl.LazyFrame, path: Path, separator: str | None, compress: bool = False) -> None:
    """Stream rows into a CSV file, or into a Parquet file if there is no separator."""
    with _readable():
        if separator is None:
            rows.sink_parquet(path, engine="streaming")
        else:
            rows.sink_csv(
                path,
                separator=separator,
                compression="gzip" if compress else "uncompressed",
                check_extension=False,
                engine="streaming",
            )


@contextmanager
def _readable() -> Iterator[None]:
    """A scan can meet a damaged page or a bad cell in any query, long after it was opened."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if "os error" in str(error):
            raise OSError(str(error)) from None
        reason = str(error).splitlines()[0]
        if "CSV parsing" in str(error):
            raise InputError(
                f"A CSV scan failed: {reason}. Pass the file's path instead."
            ) from None
        if "parquet" in reason.lower():
            raise InputError(f"A Parquet file is damaged ({reason}). Export it again.") from None
        raise


def as_polars_query(rows: Rows | pl.LazyFrame) -> pl.LazyFrame:
    return rows if isinstance(rows, pl.LazyFrame) else rows.to_native()


def numbered(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add `role.ROW`, the position of each row."""
    indexed = rows.with_row_index(role.ROW)
    return indexed.select(~pl.selectors.first(), pl.first().cast(pl.Int64))


def with_hash(rows: Rows, name: str, columns: Sequence[str]) -> Rows:
    """Add an Int64 hash of `columns`. Compare it only with hashes from the same run."""
    hashed = pl.struct(pl.selectors.by_name(columns)).hash().reinterpret(signed=True)
    return nw.from_native(as_polars_query(rows).with_columns(hashed.alias(name)))


def with_local(
    rows: Rows,
    frame: pl.DataFrame,
    on: str | Sequence[str],
    how: Literal["semi", "anti", "inner", "left"] = "semi",
) -> Rows:
    """Join a small collected frame to the rows where they are, keeping their order."""
    query = as_polars_query(rows).join(frame.lazy(), on=on, how=how, maintain_order="left")
    return nw.from_native(query)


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
