"""Parquet files and Delta Lake tables."""

import base64
import os
import re
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from baserate.errors import InputError
from baserate.tables.io.frames import with_plain_names
from baserate.tables.io.paths import for_polars, readable
from baserate.tables.io.source import Source
from baserate.tables.parsing.dates import zone_at

_MOST_DIGITS, _LAST_NANOSECOND = 38, 2**63 - 1


def loaded_size(file: Path) -> int:
    """Estimate the bytes that the file takes in memory."""
    rows = scan_parquet(file)
    return 8 * len(rows.collect_schema()) * int(rows.select(pl.len()).collect().item())


def open_parquet(file: Path, in_memory: bool) -> Source:
    rows, name = scan_parquet(file), readable(file)
    rows = rows.collect().lazy() if in_memory else rows
    height = rows.select(pl.len()).collect().item()
    return Source(name, rows, height, lambda row: f"row {row + 1:,} of {name}", in_memory)


def scan_parquet(file: Path) -> pl.LazyFrame:
    stored = pl.read_parquet_metadata(for_polars(file)).get("ARROW:schema", "")
    if re.search(rb"[-+][0-9]{2}:[1-5][05]\0", base64.b64decode(stored)):
        # Without this switch, Polars panics in every query on a time zone such as +05:30.
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    rows = pl.scan_parquet(for_polars(file), glob=False, hive_partitioning=False)
    rows, mended = with_plain_names(rows), []
    for name, dtype in rows.collect_schema().items():
        if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _MOST_DIGITS:
            raise InputError(
                f"Column {name!r} of {file} is a decimal256, which baserate does not read. "
                f"Save it as a float, as text, or with at most {_MOST_DIGITS} digits."
            )
        if isinstance(dtype, pl.Datetime):
            zone, ticks = dtype.time_zone or "", pl.col(name).to_physical()
            if has_offset := zone.startswith(("+", "-")):
                dtype = pl.Datetime(dtype.time_unit, zone_at(zone))
            if has_offset or dtype.time_unit == "ns":
                # An INT96 time that 64 bits cannot hold, such as the year 1, comes as the last one.
                mended.append(pl.when(ticks != _LAST_NANOSECOND).then(ticks).cast(dtype))
    return rows.with_columns(mended)


def scan_delta(folder: Path) -> pl.LazyFrame:
    """Scan the current version of a Delta Lake table."""
    if find_spec("deltalake") is None:
        raise InputError(f"{folder} is a Delta Lake table. To read it, run: pip install deltalake")
    from deltalake.exceptions import DeltaError

    try:
        (rows := pl.scan_delta(for_polars(folder))).collect_schema()
    except (DeltaError, pl.exceptions.PolarsError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"Cannot read the Delta Lake table {folder} ({reason}). Export it as Parquet."
        ) from None
    return rows
