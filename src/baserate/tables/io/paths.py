"""The files behind a path, a glob or a folder."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from baserate.errors import InputError
from baserate.tables.io.decoding import signature
from baserate.tables.names import shown

_FORMATS = {
    ".csv": "csv",
    ".gz": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
}
_PART = re.compile(r"^[^.]*[0-9][^.]*$|\.[ct]sv\.(zip|bz2|xz)$", re.IGNORECASE)
_EXTENSIONS = re.compile(r"(\.([ct]sv|parquet|pq|xlsx|gz|zip|bz2|xz))+$", re.IGNORECASE)
_VERSIONED = {"an Iceberg": "metadata/*.metadata.json", "a Hudi": ".hoodie"}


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
    """List the file itself, or the files of a folder or a glob, in order of name."""
    return list_files(source)[0]


def list_files(source: Path) -> tuple[list[Path], list[str]]:
    """List the files of a table, each once, and note any others that stand beside them."""
    # Unlike Path's methods, those of os.path never raise.
    if os.path.exists(source) and not os.path.isdir(source):  # noqa: PTH110, PTH112
        return [source], []
    is_folder = os.path.isdir(source)  # noqa: PTH112
    matches = [source] if is_folder else sorted(map(Path, glob.glob(str(source), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"There is no file {source}. Check the path.")
    matched = [path for path in matches if path.is_file()]
    # A glob such as year=* matches only folders, and stands for all that they hold.
    held = [] if matched else [file for folder in matches for file in _walk(folder)]
    parts = [file for file in matched if not file.name.startswith("_") or is_table_file(file)]
    parts += filter(_is_part, held)
    files = sorted({file.resolve(): file for file in parts}.values())
    others = [readable(file.name) for file in held if not (_is_part(file) or _is_record(file))]
    _refuse_versioned(sorted({source, *(folder for file in files for folder in file.parents)}))
    if not files:
        beside = f", only {shown(others, 5)}. Name one of them" * bool(others)
        raise InputError(f"The folder {source} holds no CSV, TSV, Parquet or xlsx file{beside}.")
    _refuse_copies(files)
    return files, [f"Did not read {shown(others, 5)} in {readable(source)}."] * bool(others)


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follow links too, but not in circles. Spark keeps unfinished work under _temporary."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir()):
            if not path.is_dir():
                yield path
            elif "=" in path.name or not path.name.startswith((".", "_")):
                yield from _walk(path, above | {real})


def _is_part(file: Path) -> bool:
    """Take the files that are named as tables are, or as Hive's are, such as 000000_0."""
    if file.name.startswith((".", "_", "~$")):
        return False
    return is_table_file(file) or bool(_PART.search(file.name)) or is_parquet(file)


def _is_record(file: Path) -> bool:
    """Recognise a tool's own marker, such as _SUCCESS or a checksum."""
    return file.name.startswith((".", "~$")) or (
        file.name.startswith("_") and not is_table_file(file)
    )


def is_parquet(file: Path) -> bool:
    """Look for Parquet's mark before binary data: a text file can start with a column PAR1."""
    return file.is_file() and bool(re.match(rb"PAR1[\0-\x08\x0e-\x1f]", signature(file)))


def is_delta(folder: Path) -> bool:
    return os.path.isdir(folder / "_delta_log")  # noqa: PTH112


def _refuse_versioned(folders: Iterable[Path]) -> None:
    """Refuse the bare files of a table format, since they hold old rows beside the current ones."""
    for folder in folders:
        if is_delta(folder):
            raise InputError(
                f"{folder} is a Delta Lake table, whose files hold old rows too. Name that folder "
                "itself, without --engine spark, or load it and pass the frame."
            )
        for name, marker in _VERSIONED.items():
            if glob.glob(marker, root_dir=folder):  # noqa: PTH207
                raise InputError(
                    f"{folder} is {name} table, whose files hold old rows too. Load it with its "
                    "own reader, and pass the frame."
                )


def _refuse_copies(files: Iterable[Path]) -> None:
    """Refuse may.csv beside may.csv.gz or may.parquet, whose rows would count twice."""
    seen: dict[str, Path] = {}
    for file in files:
        if (other := seen.setdefault(_EXTENSIONS.sub("", str(file)), file)) != file:
            raise InputError(
                f"{other} and {file} look like one table saved twice. Remove one, or narrow the "
                f"path with a glob such as *{file.suffix}."
            )
