"""The state's SQLite file: its tables, its format version and its transactions."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from baserate.errors import InputError
from baserate.features.history.kernels import Integers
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
    "INSERT INTO progress VALUES (1e999, -1e999, -1e999, -1e999, 0)",
)
_KEY_TABLE = (
    "CREATE TABLE key_{} (code INTEGER PRIMARY KEY, stamp REAL NOT NULL, entry BLOB NOT NULL)"
)


class Database:
    """An open state. It is made if it does not exist, and belongs to models of one `plan`."""

    def __init__(self, path: str | os.PathLike[str], plan: Plan) -> None:
        self.path, file = path, Path(path).expanduser().absolute()
        with self._explained():
            file.parent.mkdir(parents=True, exist_ok=True)
            self.connection = sqlite3.connect(
                file, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        self.execute, self.executemany = self.connection.execute, self.connection.executemany
        try:
            with self._explained():
                self._open(plan)
        except BaseException:
            self.close()
            raise

    def _open(self, plan: Plan) -> None:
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

    def _create(self, plan: Plan) -> None:
        self.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self.execute(f"PRAGMA user_version = {FORMAT}")
        for statement in (*_TABLES, *map(_KEY_TABLE.format, range(len(plan.keys)))):
            self.execute(statement)
        self.execute("INSERT INTO plan VALUES (?)", [_text(plan)])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep all that happens in the block, or none of it. Writers take turns."""
        with self._explained(), self.connection:
            self.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, FileExistsError, NotADirectoryError, PermissionError) as error:
            raise self.unusable(error) from None

    def unusable(self, cause: object) -> InputError:
        return InputError(f"Cannot use {self.path} as a state: {cause}. It is unchanged.")

    def close(self) -> None:
        self.connection.close()


def as_list(codes: Integers) -> str:
    return json.dumps(codes.tolist())


def _text(plan: Plan) -> str:
    return json.dumps(asdict(plan))
