"""The files behind a path, a glob or a folder."""

import glob
import os
import re
from pathlib import Path

from baserate.errors import InputError

_FORMATS = {
    ".csv": "csv",
    ".gz": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}


def table_format(path: str | os.PathLike[str]) -> str:
    """Name the format in which an output will be written.

    Parameters:
        path: The output's path.

    Returns:
        "csv", "tsv", "parquet" or "xlsx".

    Examples:
        >>> table_format("queue.csv.gz")
        'csv'
    """
    if not is_table_file(Path(path)):
        raise InputError(
            f"The extension of {path} names no format. Use .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
    return "tsv" if str(path).lower().endswith(".tsv.gz") else _FORMATS[Path(path).suffix.lower()]


def is_url(path: str | os.PathLike[str]) -> bool:
    """Whether it names a place that only Spark can reach, such as s3a://bucket/table."""
    return bool(re.match(r"[A-Za-z][\w+.-]+:/", str(path)))


def readable(path: str | os.PathLike[str]) -> str:
    """The path as text that can be written to a report, whatever the system's encoding."""
    return os.fsencode(path).decode(errors="replace")


def for_polars(path: Path) -> str:
    """Polars takes paths as UTF-8, whatever Python takes the system's encoding to be."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError:
        raise InputError(f"The path {os.fsencode(path)!r} is not UTF-8. Rename it.") from None


def is_table_file(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def find_files(source: Path) -> list[Path]:
    """The file itself, or the files that a glob matches or a folder holds, in order of name."""
    if os.path.isdir(source):  # noqa: PTH112  Unlike Path.is_dir, this never raises.
        # Spark and Hive keep their own records under names that start with a dot or underscore.
        files = [
            file
            for file in source.rglob("*")
            if is_table_file(file)
            and file.is_file()
            and not any(part.startswith((".", "_")) for part in file.relative_to(source).parts)
        ]
        if not files:
            raise InputError(f"The folder {source} holds no CSV, TSV, Parquet or xlsx file.")
        return sorted(files)
    if os.path.exists(source):  # noqa: PTH110
        return [source]
    matches = map(Path, glob.glob(str(source), recursive=True))  # noqa: PTH207
    if files := sorted(file for file in matches if file.is_file()):
        return files
    raise InputError(f"There is no file {source}. Check the path.")
