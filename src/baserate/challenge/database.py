"""The SQLite file: its tables, its format version and its transactions."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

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
