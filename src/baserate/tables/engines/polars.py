"""The query engine on Polars."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import polars as pl

from baserate._utils.progress import Advance
from baserate.errors import InputError
from baserate.tables import role
from baserate.tables.io.decoding import no_room
from baserate.tables.io.paths import for_polars

Work = Callable[[pl.DataFrame], pl.DataFrame]
JoinKind = Literal["semi", "anti", "inner", "left"]

BATCH_ROWS = 250_000
ROWS_SORTED_AT_ONCE = 5_000_000
_COMPUTED, _DRAW = role.PREFIX + "computed", role.PREFIX + "draw"
_PRIMES = (
    0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63,
    0x27D4EB2F165667C5,
)  # fmt: skip


def collect_all(queries: Sequence[pl.LazyFrame]) -> list[pl.DataFrame]:
    with explained():
        if len(queries) == 1:
            return [queries[0].collect(engine="streaming")]
        return pl.collect_all(queries, engine="streaming")


def sink(rows: pl.LazyFrame, path: Path, separator: str | None, compress: bool = False) -> None:
    """Stream rows into a CSV file, or into a Parquet file if there is no separator."""
    with explained():
        if separator is None:
            rows.sink_parquet(for_polars(path), compression="snappy", engine="streaming")
        else:
            rows.sink_csv(
                for_polars(path),
                separator=separator,
                compression="gzip" if compress else "uncompressed",
                check_extension=False,
                engine="streaming",
            )


@contextmanager
def explained() -> Iterator[None]:
    """Turn a damaged page or a bad cell into a message. A scan can meet one in any query."""
    try:
        yield
    except InputError as error:  # From a batch, and with a trace of the query added to it.
        raise InputError(str(error).partition("\n\nThis error")[0]) from None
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


def numbered(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Add `role.ROW`, the position of each row."""
    indexed = rows.with_row_index(role.ROW)
    return indexed.select(~pl.selectors.first(), pl.first().cast(pl.Int64))


def with_hash(rows: pl.LazyFrame, name: str, columns: Sequence[str]) -> pl.LazyFrame:
    hashed = pl.struct(pl.selectors.by_name(columns)).hash().reinterpret(signed=True)
    return rows.with_columns(hashed.alias(name))


def with_uniform(rows: pl.LazyFrame, name: str, seed: int) -> pl.LazyFrame:
    """Spark's `xxhash64(seed, row)`, spelled out. Polars' own hash changes between releases."""
    seeded = _with_xxhash(pl.LazyFrame({"seed": [seed]}), "seed", "seed", 42)
    hashed = _with_xxhash(rows, name, role.ROW, seeded.collect().item())
    return hashed.with_columns((pl.col(name) // _word(2**11)).cast(pl.Float64) / 2.0**53)


def _with_xxhash(rows: pl.LazyFrame, name: str, column: str, seed: int) -> pl.LazyFrame:
    one, two, three, four = map(_word, _PRIMES[:4])
    state = pl.col(name)

    def turned(bits: int) -> pl.Expr:
        return state * _word(2**bits) | state // _word(2 ** (64 - bits))

    def folded(bits: int) -> pl.Expr:
        return state.xor(state // _word(2**bits))

    for step in (
        pl.col(column).cast(pl.UInt64) * two,
        (turned(31) * one).xor(_word(seed + _PRIMES[4] + 8)),
        turned(27) * one + four,
        folded(33) * two,
        folded(29) * three,
        folded(32),
    ):
        rows = rows.with_columns(step.alias(name))
    return rows


def _word(value: int) -> pl.Expr:
    return pl.lit(value % 2**64, pl.UInt64)


def with_local(
    rows: pl.LazyFrame, frame: pl.DataFrame, on: Sequence[str], how: JoinKind
) -> pl.LazyFrame:
    return rows.join(frame.lazy(), on=on, how=how, maintain_order="left")


def with_computed(
    rows: pl.LazyFrame, inputs: Sequence[str], work: Work, added: pl.Schema, advance: Advance
) -> pl.LazyFrame:
    def compute(batch: pl.Series) -> pl.Series:
        found = work(batch.struct.unnest()) if len(batch) else added.to_frame()
        advance(len(batch))
        return found.cast(added).to_struct()

    batches = pl.struct(pl.selectors.by_name(inputs))
    computed = batches.map_batches(compute, pl.Struct(added), is_elementwise=True)
    return rows.with_columns(computed.alias(_COMPUTED)).unnest(_COMPUTED)


def in_small_pieces() -> pl.Config:
    """For queries with a slow step, ahead of which Polars queues a piece for each step and core."""
    return pl.Config(streaming_chunk_size=16_000)


def reduce_batches(
    rows: pl.LazyFrame, work: Work, merge: Work, schema: pl.Schema, advance: Advance
) -> pl.DataFrame:
    found = schema.to_frame()
    with explained():
        for batch in rows.collect_batches(chunk_size=BATCH_ROWS, engine="streaming"):
            if batch.height:
                found = merge(pl.concat([found, work(batch).cast(schema)]))
                advance(batch.height)
    return found


def persist(rows: pl.LazyFrame) -> pl.LazyFrame:
    """The file has no name, so it goes with the last query that reads it, or with the process."""
    try:
        with tempfile.TemporaryFile() as file, explained():
            # Unlike Arrow's own format, this is not mapped into memory when it is read.
            rows.sink_parquet(
                file, compression="uncompressed", statistics=False, engine="streaming"
            )
            file.seek(0)
            return pl.scan_parquet(file)
    except OSError as error:
        raise no_room(error) from None


def with_rank(rows: pl.LazyFrame, name: str, by: str, height: int) -> pl.LazyFrame:
    """Rank a stretch of the order at a time, which bounds the memory, and merge the stretches."""
    value, row = pl.col(by), pl.col(role.ROW)
    keys = rows.select(role.ROW, by)
    up_to = [(value > v) | ((value == v) & (row <= r)) for r, v in _edges(keys, by, height)]
    ranked, done = [], 0
    for before, last in zip([pl.lit(False), *up_to], [*up_to, pl.lit(True)], strict=True):
        (stretch,) = collect_all([keys.filter(last & ~before)])
        ranks = value.rank("ordinal", descending=True).cast(pl.Int64) + done
        ranked.append(persist(stretch.select(row, ranks.alias(name)).lazy()))
        done += stretch.height
    return hstack(rows, persist(pl.merge_sorted(ranked, role.ROW)))


def _edges(keys: pl.LazyFrame, by: str, height: int) -> list[tuple[Any, ...]]:
    """Rows that cut the order into stretches of about equal length."""
    if (stretches := math.ceil(height / ROWS_SORTED_AT_ONCE)) <= 1:
        return []
    drawn = with_uniform(keys, _DRAW, 0).filter(pl.col(_DRAW) < 2000 * stretches / height)
    sample = collect_all([drawn.drop(_DRAW)])[0].sort(by, role.ROW, descending=[True, False])
    return [sample.row(sample.height * part // stretches) for part in range(1, stretches)]


def hstack(rows: pl.LazyFrame, others: pl.LazyFrame) -> pl.LazyFrame:
    return pl.concat([rows, others.drop(role.ROW)], how="horizontal")


def in_order(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows
