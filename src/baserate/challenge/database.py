"""The SQLite file: its tables, its transactions, and how it holds a case's cells."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

import polars as pl

from baserate.errors import InputError

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"BRCS")
WAIT_SECONDS = 120

TABLES = {
    "versions": """
        version INTEGER PRIMARY KEY, made_at TEXT NOT NULL, action TEXT NOT NULL,
        settings TEXT NOT NULL, types TEXT NOT NULL""",
    "cases": """
        number INTEGER PRIMARY KEY, version INTEGER NOT NULL REFERENCES versions,
        key TEXT NOT NULL, entity TEXT, positive INTEGER NOT NULL, source TEXT NOT NULL,
        verified_on TEXT NOT NULL, picked_at REAL, cells TEXT NOT NULL""",
    "moves": """
        number INTEGER NOT NULL REFERENCES cases, version INTEGER NOT NULL REFERENCES versions,
        state TEXT NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (number, version)""",
    "runs": """
        run INTEGER PRIMARY KEY, made_at TEXT NOT NULL,
        version INTEGER NOT NULL REFERENCES versions, model TEXT NOT NULL, digest TEXT NOT NULL,
        against TEXT, charged INTEGER NOT NULL, passed INTEGER NOT NULL,
        accepted INTEGER NOT NULL, verdict TEXT NOT NULL, figures TEXT NOT NULL""",
    "answers": """
        number INTEGER NOT NULL REFERENCES cases, run INTEGER NOT NULL REFERENCES runs,
        flagged INTEGER NOT NULL, picked INTEGER NOT NULL, PRIMARY KEY (number, run)""",
}

PathLike = str | os.PathLike[str]
Access = Literal["read", "write", "create"]


@contextmanager
def transaction(path: PathLike, access: Access = "read") -> Iterator[sqlite3.Connection]:
    """All that happens in the block is kept, or none of it. Writers take turns."""
    if access == "create":
        _make_folder(Path(path).expanduser())
    elif not is_made(path):
        raise InputError(f"There is no challenge set at {path}. Make one with: challenge add")
    with _connect(path) as database:
        # The default rollback journal keeps the set in one file that is safe to copy.
        database.execute("PRAGMA synchronous = EXTRA")
        database.execute("PRAGMA trusted_schema = OFF")
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
        if _is_empty(database):
            _create(database)
        _check_format(database, path)
        yield database
        database.execute("COMMIT")


def is_made(path: PathLike) -> bool:
    """A first write that failed or was killed leaves an empty file, which counts as none."""
    if not os.path.isfile(Path(path).expanduser()):  # noqa: PTH113  Path.is_file may raise.
        return False
    with _connect(path) as database:
        return not _is_empty(database)


@contextmanager
def _connect(path: PathLike) -> Iterator[sqlite3.Connection]:
    file = Path(path).expanduser().absolute()
    try:
        with closing(sqlite3.connect(file, timeout=WAIT_SECONDS, isolation_level=None)) as database:
            yield database
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot use {path} as a challenge set: {error}. It is unchanged."
        ) from None


def _is_empty(database: sqlite3.Connection) -> bool:
    return not database.execute("SELECT count(*) FROM sqlite_master").fetchall()[0][0]


def _make_folder(file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Choose another path.") from None


def _check_format(database: sqlite3.Connection, path: PathLike) -> None:
    (application,) = database.execute("PRAGMA application_id").fetchone()
    (written,) = database.execute("PRAGMA user_version").fetchone()
    if application != APPLICATION_ID:
        raise InputError(f"{path} is not a challenge set. Make one with: challenge add")
    if written > FORMAT:
        raise InputError(
            f"{path} has format {written}, and this baserate reads up to {FORMAT}. Upgrade it."
        )


def _create(database: sqlite3.Connection) -> None:
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    for table, columns in TABLES.items():
        database.execute(f"CREATE TABLE {table} ({columns})")
        for change in ("update", "delete"):
            database.execute(
                f"CREATE TRIGGER no_{change}_in_{table} BEFORE {change} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'a challenge set only grows'); END"
            )


_TYPES: dict[str, Any] = {
    "boolean": pl.Boolean,
    "integer": pl.Int64,
    "number": pl.Float64,
    "text": pl.String,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
    "instant": pl.Datetime("us", "UTC"),
    "duration": pl.Duration("us"),
}
_AS_ISO = ("date", "datetime", "instant")


def encode_cells(frame: pl.DataFrame) -> tuple[dict[str, str], list[str]]:
    """The type of each column, and one JSON object for each row. Nested columns are left out."""
    flat = [cells for cells in frame if not cells.dtype.is_nested() and cells.dtype != pl.Binary]
    types = {cells.name: _type_of(cells) for cells in flat}
    plain = pl.DataFrame([_plain(cells, types[cells.name]) for cells in flat])
    as_json = json.JSONEncoder(ensure_ascii=False).encode
    return types, [as_json(row) for row in plain.iter_rows(named=True)]


def decode_cells(types: Mapping[str, str], rows: Sequence[str]) -> pl.DataFrame:
    records = json.loads(f"[{','.join(rows)}]")
    return pl.DataFrame(
        [_typed(name, [record[name] for record in records], kind) for name, kind in types.items()]
    )


def stack_cells(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between the frames becomes text."""
    seen: dict[str, set[Any]] = {}
    for cells in (cells for frame in frames for cells in frame if cells.dtype != pl.Null):
        seen.setdefault(cells.name, set()).add(cells.dtype.is_numeric() or cells.dtype)
    mixed = {name for name, kinds in seen.items() if len(kinds) > 1}
    frames = [
        pl.DataFrame([_text(cells) if cells.name in mixed else cells for cells in frame])
        for frame in frames
    ]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def _type_of(cells: pl.Series) -> str:
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime):
        return f"instant {dtype.time_zone}" if dtype.time_zone else "datetime"
    if dtype.is_integer():
        fits = cells.cast(pl.Int64, strict=False).null_count() == cells.null_count()
        return "integer" if fits else "text"
    if dtype.is_numeric():
        return "number"
    return {pl.Boolean: "boolean", pl.Date: "date", pl.Duration: "duration"}.get(
        dtype.base_type(), "text"
    )


def _plain(cells: pl.Series, written: str) -> pl.Series:
    kind = written.split()[0]
    typed = cells.cast(_TYPES[kind])
    if kind == "number":
        return typed.fill_nan(None)
    return _text(typed) if kind in _AS_ISO else typed.to_physical()


def _text(cells: pl.Series) -> pl.Series:
    return cells.dt.to_string("iso:strict") if cells.dtype.is_temporal() else cells.cast(pl.String)


def _typed(name: str, values: list[Any], written: str) -> pl.Series:
    kind, _, zone = written.partition(" ")
    if all(value is None for value in values):
        return pl.Series(name, values)
    if kind not in _AS_ISO:
        return pl.Series(name, values).cast(_TYPES[kind])
    moments = pl.Series(name, values).str.strptime(_TYPES[kind])
    return moments.dt.convert_time_zone(zone) if zone else moments
