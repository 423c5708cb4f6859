"""Reading and appending the records of a challenge set. No record is ever changed."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from baserate.challenge.contents import Contents, Settings
from baserate.challenge.database import (
    Access,
    PathLike,
    decode_cells,
    encode_cells,
    stack_cells,
    transaction,
)
from baserate.errors import InputError

_CASES = """
    SELECT c.number, c.key, c.entity, c.positive, c.source, c.verified_on, c.picked_at,
        m.state, m.reason,
        (SELECT count(*) FROM answers JOIN runs USING (run)
            WHERE number = c.number AND charged AND version <= :version)
    FROM cases c JOIN moves m USING (number)
    WHERE m.version =
        (SELECT max(version) FROM moves WHERE number = c.number AND version <= :version)
    ORDER BY c.number"""
_CASE_TYPES = {
    "number": int, "key": str, "entity": str, "positive": bool, "source": str, "verified_on": str,
    "picked_at": float, "state": str, "reason": str, "looks": int,
}  # fmt: skip
_RUN_TYPES = {
    "run": int, "made_at": str, "version": int, "model": str, "digest": str, "against": str,
    "charged": bool, "passed": bool, "accepted": bool, "verdict": str, "figures": str,
}  # fmt: skip
ANSWER_TYPES = {"number": int, "flagged": bool, "picked": bool}


@contextmanager
def open_store(path: PathLike, access: Access = "read") -> Iterator["Store"]:
    with transaction(path, access) as database:
        yield Store(database, str(path))


@dataclass(frozen=True)
class Store:
    database: sqlite3.Connection
    name: str
    _batches: dict[int, pl.DataFrame] = field(default_factory=dict, init=False)

    @property
    def version(self) -> int:
        """The latest version: 0 while the set is being made."""
        return self.database.execute("SELECT coalesce(max(version), 0) FROM versions").fetchone()[0]

    def settings(self, version: int | None = None) -> Settings:
        wanted = self.version if version is None else version
        if not 1 <= wanted <= self.version:
            raise InputError(f"{self.name} has versions 1 to {self.version}, and no {wanted}.")
        query = "SELECT settings FROM versions WHERE version = ?"
        with self._decoding():
            return Settings(**json.loads(self.database.execute(query, [wanted]).fetchone()[0]))

    def contents(self, version: int | None = None) -> Contents:
        """Rebuild the set as it stood at `version`."""
        settings, version = self.settings(version), version or self.version
        query = "SELECT DISTINCT version FROM cases WHERE version <= ? ORDER BY version"
        with self._decoding():
            batches = [self._batch(added) for (added,) in self.database.execute(query, [version])]
            given = pl.Series([batch.columns for batch in batches], dtype=pl.List(pl.String))
            batch_of = np.repeat(np.arange(len(batches)), [batch.height for batch in batches])
            cases = self._frame(_CASES, _CASE_TYPES, version=version).with_columns(
                pl.col("verified_on").str.to_date("%Y-%m-%d"), columns=given.gather(batch_of)
            )
            return Contents(version, settings, cases, stack_cells(batches))

    def _batch(self, version: int) -> pl.DataFrame:
        """The cells of the cases that `version` added. They never change, so are decoded once."""
        if version not in self._batches:
            ask = self.database.execute
            (types,) = ask("SELECT types FROM versions WHERE version = ?", [version]).fetchone()
            rows = ask("SELECT cells FROM cases WHERE version = ? ORDER BY number", [version])
            self._batches[version] = decode_cells(json.loads(types), [row for (row,) in rows])
        return self._batches[version]

    def versions(self) -> pl.DataFrame:
        query = """SELECT version, made_at, action, count(number) FROM versions
            LEFT JOIN moves USING (version) GROUP BY version ORDER BY version"""
        return self._frame(query, {"version": int, "made_at": str, "action": str, "cases": int})

    def runs(self) -> pl.DataFrame:
        return self._frame(f"SELECT {', '.join(_RUN_TYPES)} FROM runs ORDER BY run", _RUN_TYPES)

    def answers(self, run: int) -> pl.DataFrame:
        query = "SELECT number, flagged, picked FROM answers WHERE run = :run ORDER BY number"
        return self._frame(query, ANSWER_TYPES, run=run)

    def begin_version(
        self, action: str, settings: Settings, types: Mapping[str, str] | None = None
    ) -> int:
        record = {"settings": json.dumps(asdict(settings)), "types": json.dumps(types or {})}
        self._append("versions", pl.DataFrame(record | {"made_at": _now(), "action": action}))
        return self.version

    def add_cases(self, settings: Settings, cases: pl.DataFrame, columns: pl.DataFrame) -> None:
        """Add a version with these cases, each in its `state`."""
        types, rows = encode_cells(columns)
        version = self.begin_version("add", settings, types)
        (last,) = self.database.execute("SELECT coalesce(max(number), 0) FROM cases").fetchone()
        cases = cases.with_columns(
            pl.col("verified_on").cast(pl.String),
            number=last + 1 + pl.int_range(pl.len()),
            version=version,
            cells=pl.Series(rows),
        )
        self._append("cases", cases.drop("state"))
        self.move(cases.select("number", "state", reason=pl.lit("added")))

    def move(self, moves: pl.DataFrame) -> None:
        """Give each case `number` its new `state` and the `reason`, in the latest version."""
        self._append("moves", moves.with_columns(version=self.version))

    def log_run(self, record: Mapping[str, Any], answers: pl.DataFrame) -> int:
        self._append("runs", pl.DataFrame([{**record, "made_at": _now(), "version": self.version}]))
        (run,) = self.database.execute("SELECT max(run) FROM runs").fetchone()
        self._append("answers", answers.with_columns(run=run))
        return run

    def _append(self, table: str, records: pl.DataFrame) -> None:
        names, marks = ", ".join(records.columns), ", ".join("?" * records.width)
        query = f"INSERT INTO {table} ({names}) VALUES ({marks})"
        self.database.executemany(query, records.iter_rows())

    def _frame(self, query: str, types: Mapping[str, type], **values: Any) -> pl.DataFrame:
        rows = self.database.execute(query, values).fetchall()
        with self._decoding():
            return pl.DataFrame(rows, schema=dict(types), orient="row")

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, KeyError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{self.name} is damaged: {error}. Restore a copy.") from None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
