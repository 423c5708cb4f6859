"""Count the distinct values of a column that may have as many as there are rows."""

import math
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate.tables import Rows, collect, role, with_hash
from baserate.tables.engines.operations import on_spark

HASH = role.PREFIX + "hash"
_KEYS_IN_A_PASS = 17_000_000
_GLANCE_ONE_IN = 61
_MOST_KEPT = 100_000


@dataclass(frozen=True)
class Repeats:
    """How many `keys` occur more than once, on how many `rows`, and some of their `hashes`."""

    keys: int
    rows: int
    hashes: pl.DataFrame


def _hashes(rows: Rows, column: str) -> Rows:
    return with_hash(rows.filter(~nw.col(column).is_null()), HASH, [column]).select(HASH)


def _parts(hashes: Rows, keys: int) -> list[Rows]:
    """Split by value into parts whose keys fit in about a GiB. Spark does that by itself."""
    passes = math.ceil(keys / _KEYS_IN_A_PASS)
    if passes <= 1 or on_spark(hashes):
        return [hashes]
    return [hashes.filter(nw.col(HASH) % passes == part) for part in range(passes)]


def _distinct(hashes: Rows) -> int:
    return collect(hashes.unique().select(nw.len())).item()


def count_distinct(rows: Rows, column: str, height: int) -> int:
    """The number of different values among at most `height` rows."""
    hashes, keys = _hashes(rows, column), height
    if height > _KEYS_IN_A_PASS:
        # Entities are usually far fewer than rows, and a small share of them shows how many.
        keys = _GLANCE_ONE_IN * _distinct(hashes.filter(nw.col(HASH) % _GLANCE_ONE_IN == 0))
    return sum(map(_distinct, _parts(hashes, keys)))


def find_repeats(rows: Rows, column: str, height: int) -> Repeats:
    keys, total, kept = 0, 0, []
    for part in _parts(_hashes(rows, column), height):
        repeated = collect(part.group_by(HASH).agg(nw.len()).filter(nw.col("len") > 1))
        keys, total = keys + repeated.height, total + int(repeated["len"].sum())
        kept.append(repeated.select(HASH).bottom_k(_MOST_KEPT, by=HASH))
    return Repeats(keys, total, pl.concat(kept).bottom_k(_MOST_KEPT, by=HASH))
