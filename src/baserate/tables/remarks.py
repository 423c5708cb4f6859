"""Notes on columns that can play their role, and yet may not be what the user takes them for."""

from collections.abc import Collection
from datetime import date, timedelta

import polars as pl

from baserate.tables import role
from baserate.tables.engines.operations import collect
from baserate.tables.kinds import NUMBER, TEXT
from baserate.tables.names import quoted
from baserate.tables.table import Table

_ROWS_GLANCED = 200_000
_DAY_ZERO, _SERIALS = date(1899, 12, 30), (30_000, 60_000)  # From 1982 to 2064.


def note_serial_dates(table: Table, columns: Collection[str]) -> None:
    """A spreadsheet saves a date that has lost its format as a count of days."""
    for cells in _glance(table, columns, NUMBER).drop(role.ROW, strict=False):
        if cells.count() and cells.is_between(*_SERIALS).all():
            first = cells.drop_nulls()[0]
            table.note(
                f"Column {cells.name!r} is read as numbers, not as dates. If {first:g} is a "
                f"spreadsheet's way to write {_DAY_ZERO + timedelta(int(first))}, format the "
                "column as dates and save it again."
            )


def note_lookalikes(table: Table, entity: str | None, by: Collection[str]) -> None:
    """Keys such as `aB` and `Ab` can be different ones, so they are never merged."""
    rows = _glance(table, [*by, entity or ""], TEXT)
    for name in rows.columns[:-1]:
        spellings = collect(rows.lazy().group_by(cell=name).agg(pl.col(role.ROW).min()))
        key = pl.col("cell").cast(pl.String).str.to_lowercase().str.strip_chars()
        alike = spellings.with_columns(key=key).filter(pl.col("key").is_duplicated())
        if alike.height:
            alike = alike.sort(role.ROW)
            pair = alike.filter(pl.col("key") == alike["key"][0]).head(2)
            # A report is passed around, so it names no entity.
            shown = (
                map(table.place, pair[role.ROW]) if name == entity else map(quoted, pair["cell"])
            )
            table.note(
                f"Column {name!r} holds values that differ only in letter case or spaces: see "
                f"{' and '.join(shown)}. They are kept apart, unless you spell them alike."
            )


def _glance(table: Table, columns: Collection[str], kind: str) -> pl.DataFrame:
    """Those columns that are of this kind, and `role.ROW`. Of a large table, the first rows."""
    names = [n for n in dict.fromkeys(columns) if table.type_of(n) == kind]
    if not names:
        return pl.DataFrame()
    rows = table.rows.select(*names, role.ROW)
    return collect(rows if table.in_memory else rows.head(_ROWS_GLANCED))
