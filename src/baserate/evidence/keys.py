"""Count the distinct values of a column that may have as many as there are rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate.tables import Rows, collect, role, with_hash

HASH = role.PREFIX + "hash"
_ROWS_IN_A_PASS = 10_000_000
_MOST_KEPT = 100_000


@dataclass(frozen=True)
class Repeats:
    """How many `keys` occur more than once, on how many `rows`, and some of their `hashes`."""

    keys: int
    rows: int
    hashes: pl.DataFrame


def _parts(rows: Rows, column: str, height: int) -> Iterator[Rows]:
    """The hashes of `column`, a share of the values at a time, which bounds the memory."""
    hashes = with_hash(rows.filter(~nw.col(column).is_null()), HASH, [column]).select(HASH)
    passes = math.ceil(height / _ROWS_IN_A_PASS)
    if passes <= 1:
        yield hashes
        return
    for part in range(passes):
        yield hashes.filter(nw.col(HASH) % passes == part)


def count_distinct(rows: Rows, column: str, height: int) -> int:
    """The number of different values among at most `height` rows."""
    counts = (part.unique().select(nw.len()) for part in _parts(rows, column, height))
    return sum(collect(count).item() for count in counts)


def find_repeats(rows: Rows, column: str, height: int) -> Repeats:
    keys, total, kept = 0, 0, []
    for part in _parts(rows, column, height):
        repeated = collect(part.group_by(HASH).agg(nw.len()).filter(nw.col("len") > 1))
        keys, total = keys + repeated.height, total + int(repeated["len"].sum())
        kept.append(repeated.select(HASH).bottom_k(_MOST_KEPT, by=HASH))
    return Repeats(keys, total, pl.concat(kept).bottom_k(_MOST_KEPT, by=HASH))
