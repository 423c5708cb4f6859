"""Parquet files."""

from pathlib import Path

import polars as pl

from baserate.tables.io.decoding import signature
from baserate.tables.io.frames import with_plain_names
from baserate.tables.io.paths import for_polars, readable
from baserate.tables.io.source import Source


def is_parquet(file: Path) -> bool:
    return signature(file).startswith(b"PAR1") or file.suffix.lower() == ".parquet"


def loaded_size(file: Path) -> int:
    """Estimate the bytes that the file takes in memory."""
    rows = _scan(file)
    return 8 * len(rows.collect_schema()) * int(rows.select(pl.len()).collect().item())


def open_parquet(file: Path, in_memory: bool) -> Source:
    rows, name = _scan(file), readable(file)
    rows = with_plain_names(rows.collect().lazy() if in_memory else rows)
    height = rows.select(pl.len()).collect().item()
    return Source(name, rows, height, lambda row: f"row {row + 1:,} of {name}", in_memory)


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(for_polars(file), glob=False, hive_partitioning=False)
