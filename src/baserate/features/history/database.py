"""The state's SQLite file: its tables, its format version and its transactions."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.features.history.plan import Plan

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"BRST")
WAIT_SECONDS = 3_600
AMONG = "IN (SELECT value FROM json_each(?))"
"""A test against any number of values, which `as_list` passes as one parameter."""
_TABLES = (
    "CREATE TABLE plan (plan TEXT NOT NULL)",
    """CREATE TABLE progress (
        start REAL NOT NULL, clock REAL NOT NULL, last_event REAL NOT NULL,
        forgotten REAL NOT NULL, rows INTEGER NOT NULL)""",
    """CREATE TABLE rows (
        id INTEGER NOT NULL, identity INTEGER NOT NULL, stamp REAL NOT NULL, time REAL NOT NULL,
        event INTEGER NOT NULL, size REAL, content INTEGER NOT NULL, keys BLOB NOT NULL,
        features BLOB, PRIMARY KEY (id, identity)) WITHOUT ROWID""",
    """CREATE TABLE answers (
        id INTEGER PRIMARY KEY, stamp REAL NOT NULL, probability REAL NOT NULL,
        flag INTEGER NOT NULL, saving REAL, reasons TEXT)""",
    """CREATE TABLE periods (
        kind TEXT NOT NULL, period INTEGER NOT NULL, cases INTEGER NOT NULL,
        flags INTEGER NOT NULL, PRIMARY KEY (kind, period)) WITHOUT ROWID""",
    """CREATE TABLE places (
        code INTEGER PRIMARY KEY, stamp REAL NOT NULL, flagged INTEGER NOT NULL)""",
    "INSERT INTO progress VALUES (1e999, -1e999, -1e999, -1e999, 0)",
)
_KEY_TABLE = (
    "CREATE TABLE key_{} (code INTEGER PRIMARY KEY, stamp REAL NOT NULL, entry BLOB NOT NULL)"
)


class StateError(InputError):
    """The file is busy, damaged or out of reach. The rows are not at fault."""


class Database:
    """An open state. It is made if it does not exist, and belongs to models of one `plan`.

    With an empty `path`, it is in memory.
    """

    def __init__(
        self, path: str | os.PathLike[str], plan: Plan | None, wait: float = WAIT_SECONDS
    ) -> None:
        self._swept: dict[str, int] = {}
        self.path, file = path, Path(path).expanduser().absolute()
        with self._explained():
            if path:
                file.parent.mkdir(parents=True, exist_ok=True)
            self.connection = sqlite3.connect(
                file if path else ":memory:",
                timeout=wait,
                isolation_level=None,
                check_same_thread=False,
            )
        self.execute, self.executemany = self.connection.execute, self.connection.executemany
        try:
            with self._explained():
                self._open(plan)
        except BaseException:
            self.close()
            raise

    def _open(self, plan: Plan | None) -> None:
        self.execute("PRAGMA trusted_schema = OFF")
        if self._is_empty():
            self.execute("PRAGMA auto_vacuum = INCREMENTAL")
            self._use_wal()
            with self.transaction():
                if self._is_empty():  # Another run may have come first.
                    self._create(plan)
        if self.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise InputError(f"{self.path} is not a baserate state. Give --state another path.")
        if (written := self.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise InputError(
                f"{self.path} has format {written}, and this baserate reads up to {FORMAT}. "
                "Upgrade baserate to use it."
            )
        if json.loads(self.execute("SELECT plan FROM plan").fetchone()[0]) != json.loads(
            _text(plan)
        ):
            raise InputError(
                f"{self.path} was kept for a model with other history features. Give --state a "
                "new path, and fill it with --past."
            )
        self._use_wal()

    def _is_empty(self) -> bool:
        return not self.execute("SELECT count(*) FROM sqlite_master").fetchall()[0][0]

    def _use_wal(self) -> None:
        """SQLite does not wait for another run that is making the same switch."""
        for _ in range(200):
            try:
                self.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(0.05)
        self.execute("PRAGMA journal_mode = WAL").fetchall()

    def _create(self, plan: Plan | None) -> None:
        self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self.execute(f"PRAGMA user_version = {FORMAT}")
        for statement in (*_TABLES, *map(_KEY_TABLE.format, range(len(plan.keys) if plan else 0))):
            self.execute(statement)
        self.execute("INSERT INTO plan VALUES (?)", [_text(plan)])

    def transaction(self) -> Self:
        """Keep all that happens in the block, or none of it. Writers take turns."""
        return self

    def __enter__(self) -> None:
        try:
            self.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            raise self.unusable(error) from None

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None:
                self.execute("COMMIT")
                return
        except sqlite3.Error as failure:
            error = failure
        self.connection.rollback()
        if isinstance(error, sqlite3.Error):
            raise self.unusable(error) from None

    def sweep(self, table: str, key: str, stamp: float, most: int) -> None:
        """Delete what is older than `stamp` among the next `most` entries, going round."""
        start = self._swept.get(table, -(2**63))
        query = f"SELECT {key} FROM {table} WHERE {key} >= ? ORDER BY {key} LIMIT 1 OFFSET ?"
        (end,) = self.execute(query, (start, most)).fetchone() or (2**63 - 1,)
        self.execute(
            f"DELETE FROM {table} WHERE {key} BETWEEN ? AND ? AND stamp < ?", (start, end, stamp)
        )
        self._swept[table] = end + 1 if end < 2**63 - 1 else -(2**63)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, FileExistsError, NotADirectoryError, PermissionError) as error:
            raise self.unusable(error) from None

    def unusable(self, cause: object) -> "StateError":
        return StateError(f"Cannot use {self.path} as a state: {cause}. It is unchanged.")

    def close(self) -> None:
        self.connection.close()


def as_list(codes: NDArray[np.int64]) -> str:
    return json.dumps(codes.tolist())


def _text(plan: Plan | None) -> str:
    return json.dumps(plan and asdict(plan))
