"""From whatever the user passed to one source of cells."""

import gzip
import os
import re
import zlib
from bisect import bisect_right
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import narwhals as nw
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.engines.operations import as_native, collect, on_spark, persist
from baserate.tables.engines.spark import session
from baserate.tables.io.decoding import GZIP, start_of
from baserate.tables.io.frames import to_polars, with_plain_names
from baserate.tables.io.paths import find_files, for_polars, is_url, readable
from baserate.tables.io.source import Source, position
from baserate.tables.kinds import Kind
from baserate.tables.names import checked_names, match_names, shown

MEMORY_BYTES = 256 * 2**20
"""Files that hold more than this are streamed."""

_PARQUET = b"PAR1"
_MAY_REORDER = re.compile("JOIN|AGGREGATE|UNIQUE|SORT|UNION|PYTHON|(?i:sample|shuffle|unpivot)")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(given: Any, reading: Reading, wanted: Mapping[str, Kind]) -> Source:
    if isinstance(given, Source):
        return given
    if isinstance(given, str | os.PathLike):
        if given == "":
            raise InputError("The path of the table is empty. Name a file.")
        if reading.engine == "spark":
            return _open_on_spark(str(given), reading)
        if is_url(given):
            raise InputError(f"Only Spark reads {given}. Pass --engine spark, or download it.")
        return _open_files(Path(given).expanduser(), reading, wanted)
    if on_spark(native := as_native(given)):
        return _open_on_spark(native, reading)
    if isinstance(native, pl.LazyFrame):
        return _open_query(native)
    frame = to_polars(native)
    return Source("the table", frame.lazy(), frame.height, position)


def _open_on_spark(given: Any, reading: Reading) -> Source:
    session.require_extra()
    from baserate.tables.engines.spark.files import open_files, open_frame

    return open_files(given, reading) if isinstance(given, str) else open_frame(given)


def _open_query(query: pl.LazyFrame) -> Source:
    """Every pass must meet the same rows in the same order, so any other query runs just once."""
    try:
        query = with_plain_names(query)
        if _MAY_REORDER.search(query.explain(optimized=False)):
            query = persist(nw.from_native(query)).to_native()
        height = collect(query.select(pl.len())).item()
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The LazyFrame cannot be read: {error}") from None
    return Source("the table", query, height, position, in_memory=False)


def _open_files(path: Path, reading: Reading, wanted: Mapping[str, Kind]) -> Source:
    files, parts = find_files(path), []
    file = files[0]
    try:
        size = 0
        for file in files:
            size += _unpacked_size(file)
        for file in progress.track(files, f"Opening {path.name}"):
            part = _open_file(file, reading, wanted, size <= MEMORY_BYTES)
            parts.append(part if files == [path] else _with_partition(part, file, path))
    except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.PolarsError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{file} is damaged or cut short ({reason}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from None
    return parts[0] if len(parts) == 1 else _joined(parts, readable(path))


def _signature(file: Path) -> bytes:
    if not file.is_file():
        raise InputError(f"{file} is no ordinary file. Save the table to a file first.")
    return start_of(file, 4)


def _is_parquet(file: Path) -> bool:
    return _signature(file) == _PARQUET or file.suffix.lower() == ".parquet"


def _unpacked_size(file: Path) -> int:
    size = file.stat().st_size
    if _is_parquet(file):
        rows = pl.scan_parquet(for_polars(file), glob=False)
        return max(
            size, 8 * len(rows.collect_schema()) * int(rows.select(pl.len()).collect().item())
        )
    if _signature(file).startswith(GZIP):
        with file.open("rb") as packed:
            packed.seek(max(size - 4, 0))  # The size stored there wraps at 4 GiB.
            return max(3 * size, int.from_bytes(packed.read(), "little"))
    return size


def _open_file(file: Path, reading: Reading, wanted: Mapping[str, Kind], in_memory: bool) -> Source:
    """The content decides the format, since exports are often misnamed."""
    if _is_parquet(file):
        rows = pl.scan_parquet(for_polars(file), glob=False, hive_partitioning=False)
        rows = with_plain_names(rows.collect().lazy() if in_memory else rows)
        height = rows.select(pl.len()).collect().item()
        name = readable(file)
        return Source(name, rows, height, lambda row: f"row {row + 1:,} of {name}", in_memory)
    if _signature(file) in _WORKBOOKS:
        from baserate.tables.io.excel import open_workbook

        return open_workbook(file, reading, wanted)
    from baserate.tables.io.csv import open_delimited

    return open_delimited(file, reading, wanted, in_memory)


def _with_partition(part: Source, file: Path, root: Path) -> Source:
    """Add the columns that folders such as `year=2025` stand for, below the path given."""
    folders = [folder for folder in file.parent.parts if "=" in folder and folder not in root.parts]
    stored = part.cells.collect_schema()
    added = [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in (map(unquote, folder.split("=", 1)) for folder in folders)
        if name not in stored
    ]
    cells = part.cells.with_columns(added)
    return replace(
        part, cells=cells, parse=lambda numbers: part.parsed(numbers).with_columns(added)
    )


def _joined(parts: list[Source], name: str) -> Source:
    """Stack files whose columns have the same names, in any order or letter case."""
    columns = checked_names(parts[0].cells.collect_schema(), parts[0].name)
    spellings = [_spellings(part, columns, parts[0].name) for part in parts]
    starts = [0, *accumulate(part.height for part in parts)]

    def stacked(numbers: Collection[str] | None) -> pl.LazyFrame:
        aligned = [
            (part.cells if numbers is None else part.parsed(numbers)).select(
                pl.col(own[column]).alias(column) for column in columns
            )
            for part, own in zip(parts, spellings, strict=True)
            if part.height or not starts[-1]
        ]
        return pl.concat(aligned, how="vertical_relaxed")

    def place(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return parts[index].place(row - starts[index])

    try:
        (cells := stacked(None)).collect_schema()
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The files of {name} give a column different types: {reason}") from None
    notes = [note for part in parts for note in part.notes]
    in_memory = all(part.in_memory for part in parts)
    separator = parts[0].separator if all(part.separator for part in parts) else None
    return Source(
        name,
        cells,
        starts[-1],
        place,
        in_memory,
        separator=separator,
        notes=notes,
        repeats=parts[0].repeats,
        numbers=dict(set.intersection(*(set(part.numbers.items()) for part in parts))),
        parse=stacked,
        parts=parts,
    )


def _spellings(part: Source, columns: list[str], first: str) -> dict[str, str]:
    own = part.cells.collect_schema().names()
    matches = match_names(columns, own)
    odd = [column for column in columns if column not in matches]
    if odd := odd + sorted(set(own) - set(matches.values())):
        raise InputError(
            f"{part.name} and {first} differ in the columns {shown(odd)}. "
            "Give every file the same columns, or narrow the path."
        )
    return matches
