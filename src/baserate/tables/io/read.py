"""From whatever the user passed to one source of cells."""

import os
import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import replace
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import narwhals as nw
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.engines.operations import as_native, collect, on_spark, persist
from baserate.tables.io.csv import open_csv
from baserate.tables.io.decoding import UNPACKING_ERRORS, unpacked_size
from baserate.tables.io.excel import is_workbook, open_workbook
from baserate.tables.io.frames import to_polars, with_plain_names
from baserate.tables.io.parquet import loaded_size, open_parquet, scan_delta
from baserate.tables.io.paths import is_delta, is_parquet, is_url, list_files, readable
from baserate.tables.io.source import Source, position
from baserate.tables.kinds import OTHER, as_text, type_of
from baserate.tables.names import checked_names, match_names, shown

MEMORY_BYTES = 256 * 2**20
"""Files that hold more than this are streamed."""

_MAY_REORDER = re.compile("JOIN|AGGREGATE|UNIQUE|SORT|UNION|PYTHON|(?i:sample|shuffle|unpivot)")


def open_source(given: object, reading: Reading, wanted: Collection[str]) -> Source:
    if isinstance(given, str | os.PathLike):
        if given == "":
            raise InputError("The path of the table is empty. Name a file.")
        if reading.engine == "spark":
            return _open_on_spark(str(given), reading)
        if is_url(given):
            raise InputError(f"Only Spark reads {given}. Pass --engine spark, or download it.")
        if is_delta(path := Path(given).expanduser()):
            return replace(_open_query(scan_delta(path)), name=readable(path))
        return _open_files(path, reading, wanted)
    if on_spark(native := as_native(given)):
        return _open_on_spark(native, reading)
    if isinstance(native, pl.LazyFrame):
        return _open_query(native)
    frame = to_polars(native)
    return Source("the table", frame.lazy(), frame.height, position)


def _open_on_spark(given: object, reading: Reading) -> Source:
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        raise InputError("Spark needs an extra. In a clone, run: pip install '.[spark]'")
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


def _open_files(path: Path, reading: Reading, wanted: Collection[str]) -> Source:
    file, parts, size = path, [], 0
    try:
        files, notes = list_files(path)
        for file in files:
            size += _size(file)
        for file in progress.track(files, f"Opening {path.name}"):
            part = _open_file(file, reading, wanted, size <= MEMORY_BYTES)
            parts.append(part if files == [path] else _with_partition(part, file, path))
    except pl.exceptions.PolarsError as error:
        raise _damaged(file, error) from None
    except UNPACKING_ERRORS as error:
        raise _damaged(file, error) from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from None
    source = parts[0] if len(parts) == 1 else _stacked(parts, readable(path))
    return replace(source, notes=[*notes, *source.notes])


def _damaged(file: Path, error: Exception) -> InputError:
    return InputError(
        f"{file} is damaged or cut short ({str(error).splitlines()[0]}). Copy it again."
    )


def _size(file: Path) -> int:
    if not file.is_file():
        raise InputError(f"{file} is no ordinary file. Save the table to a file first.")
    return max(file.stat().st_size, loaded_size(file)) if is_parquet(file) else unpacked_size(file)


def _open_file(file: Path, reading: Reading, wanted: Collection[str], in_memory: bool) -> Source:
    """Open a file by its content, since exports are often misnamed."""
    if is_parquet(file):
        return open_parquet(file, in_memory)
    if is_workbook(file):
        return open_workbook(file, reading, wanted)
    return open_csv(file, reading, wanted, in_memory)


def _with_partition(part: Source, file: Path, root: Path) -> Source:
    """Add the columns that folders such as `year=2025` stand for, below the path given."""
    folders = [folder for folder in file.parent.parts if "=" in folder and folder not in root.parts]
    stored = part.cells.collect_schema()
    added = [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in (map(unquote, folder.split("=", 1)) for folder in folders)
        if name not in stored
    ]
    if not added:
        return part
    loaded = None if part.loaded is None else part.loaded.with_columns(added)
    return replace(part, cells=part.cells.with_columns(added), loaded=loaded)


def _stacked(parts: list[Source], name: str) -> Source:
    """Stack files whose columns have the same names, in any order or letter case."""
    first, starts = parts[0], [0, *accumulate(part.height for part in parts)]
    columns = checked_names(first.cells.collect_schema(), first.name)
    aligned = [_aligned(part, columns, first.name) for part in parts]
    filled = _alike([cells for cells, part in zip(aligned, parts, strict=True) if part.height])
    try:
        (cells := pl.concat(filled or aligned, how="vertical_relaxed")).collect_schema()
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The files of {name} give a column different types: {reason}") from None
    in_memory, places = all(part.in_memory for part in parts), [part.place for part in parts]

    def place(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return places[index](row - starts[index])

    return Source(
        name,
        collect(cells).rechunk().lazy() if in_memory else cells,
        starts[-1],
        place,
        in_memory,
        first.separator if all(part.separator for part in parts) else None,
        [
            e._replace(start=at)
            for part, at in zip(parts, starts, strict=False)
            for e in part.endings
        ],
        [note for part in parts for note in part.notes],
        first.repeats,
    )


def _alike(parts: list[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """Stack as text a column whose types differ, where a common type would change its values."""
    schemas = [part.collect_schema() for part in parts]
    mixed = [name for name in (schemas[0] if parts else ()) if _clash({s[name] for s in schemas})]
    if not mixed:
        return parts
    return [
        part.with_columns(as_text(pl.col(name), schema[name]) for name in mixed)
        for part, schema in zip(parts, schemas, strict=True)
    ]


def _clash(dtypes: set[pl.DataType]) -> bool:
    kinds = {
        (type_of(d), d.is_integer(), d.time_zone if isinstance(d, pl.Datetime) else None)
        for d in dtypes
        if d != pl.Null
    }
    return len(kinds) > 1 and all(kind != OTHER for kind, *_ in kinds)


def _aligned(part: Source, columns: list[str], first: str) -> pl.LazyFrame:
    if (own := part.at_hand.collect_schema().names()) == columns:
        return part.at_hand
    matches = match_names(columns, own)
    odd = [column for column in columns if column not in matches]
    if odd := odd + sorted(set(own) - set(matches.values())):
        raise InputError(
            f"{part.name} and {first} differ in the columns {shown(odd)}. "
            "Give every file the same columns, or narrow the path."
        )
    return part.at_hand.select(pl.col(matches[column]).alias(column) for column in columns)
