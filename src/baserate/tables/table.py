"""A typed table, from any source."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.options.base import flag
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engine import Rows, numbered
from baserate.tables.frames import to_polars


@dataclass
class Table:
    rows: Rows
    columns: list[str]
    name: str
    in_memory: bool = True
    notes: list[str] = field(default_factory=list)
    trouble: dict[str, str] = field(default_factory=dict)

    def column(self, name: str, option: str = "") -> str:
        for column in [name] * (name in self.columns) + self.columns:
            if column.strip().casefold() == name.strip().casefold():
                return column
        raise InputError(f"{flag(option)}: no column {name!r} among {self.columns}.")

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if column in self.trouble:
                raise InputError(self.trouble[column])

    def as_written(self) -> Rows:
        return self.rows


def open_table(
    source: Any,
    reading: Reading | None = None,
    *,
    needed: Iterable[str] = (),
    text: Iterable[str] = (),
) -> Table:
    name = "the table"
    if isinstance(source, str | os.PathLike):
        name = str(source)
        if name.endswith(".parquet"):
            source = pl.read_parquet(name)
        else:
            source = pl.read_csv(name, try_parse_dates=True, infer_schema_length=None)
    frame = to_polars(source)
    return Table(nw.from_native(numbered(frame.lazy())), frame.columns, name)


def refuse_synthetic(table: Table) -> None:
    if role.SYNTHETIC in table.columns:
        raise InputError(f"{table.name} holds rows that `resample` made. Use the original file.")
