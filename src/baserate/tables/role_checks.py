"""What each role asks of its column, and notes on columns that may not be what they seem."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.options.base import flag
from baserate.tables import role
from baserate.tables.engines.operations import collect
from baserate.tables.kinds import EMPTY, NUMBER, TEXT
from baserate.tables.names import quoted
from baserate.tables.table import Table

TIMES = (role.TIME, role.KNOWN_AT, role.STATEMENT_DATE)
KEYS = (role.ENTITY, role.ID)
MEASURES = (role.AMOUNT, role.EXPOSURE, role.WEIGHT, role.REVIEW_PROBABILITY)
FLAGS = (role.REVIEWED, role.RANDOMIZED, role.EXPOSED)
OPTIONS = {role.LABEL: "target"} | {
    name: name.removeprefix(role.PREFIX) for name in (*TIMES, *KEYS, *MEASURES, *FLAGS)
}
"""The option that names each role's column."""

_ROWS_GLANCED = 200_000
_DAY_ZERO, _SERIALS = date(1899, 12, 30), (30_000, 60_000)  # From 1982 to 2064.
_FAMILIES = (TIMES, KEYS, FLAGS, (role.AMOUNT, role.EXPOSURE, role.WEIGHT), (role.TIME, role.ID))


def may_share(first: str, second: str) -> bool:
    """Whether one column can sensibly play both roles."""
    return any(first in family and second in family for family in _FAMILIES)


def role_values(table: Table, names: Mapping[str, str]) -> dict[str, nw.Expr]:
    """The columns for the roles whose values need no counting first."""
    schema = table.rows.collect_schema()
    values = {name: nw.col(names[name]).cast(nw.String) for name in KEYS if name in names}
    for name in values:
        if schema[names[name]].is_float():
            values[name] = values[name].str.replace_all(r"\.0$", "")
    for name in (name for name in MEASURES if name in names):
        if not schema[names[name]].is_numeric():
            raise InputError(f"Column {names[name]!r} must hold numbers for {flag(OPTIONS[name])}.")
        values[name] = nw.col(names[name]).cast(nw.Float64)
    return values | _times(table, {name: names[name] for name in TIMES if name in names})


def _times(table: Table, names: Mapping[str, str]) -> dict[str, nw.Expr]:
    schema = table.rows.collect_schema()
    filled = [c for c in names.values() if table.type_of(c) != EMPTY]
    numeric = [column for column in filled if schema[column].is_numeric()]
    dated = [column for column in filled if schema[column] in (nw.Date, nw.Datetime)]
    for name, column in names.items():
        if column in filled and column not in numeric + dated:
            raise InputError(f"Column {column!r} must hold dates for {flag(OPTIONS[name])}.")
    if numeric and dated:
        raise InputError(
            f"Column {dated[0]!r} holds dates and {numeric[0]!r} holds numbers, so they cannot be "
            "compared. Save both as dates."
        )
    if numeric:
        return {name: nw.col(column).cast(nw.Float64) for name, column in names.items()}
    # Databases write the year 1 where there is no date.
    times = {name: nw.col(column).cast(nw.Datetime("us")) for name, column in names.items()}
    return {name: nw.when(time.dt.year() > 1).then(time) for name, time in times.items()}


@dataclass(frozen=True)
class Fault:
    """Rows that a role cannot accept."""

    name: str
    column: str
    rows: nw.Expr
    wanted: str

    def error(self, table: Table, row: int) -> InputError:
        cell = collect(table.rows.filter(nw.col(role.ROW) == row).select(self.column)).item()
        found = "is blank" if cell is None else f"holds {quoted(cell)}"
        return InputError(
            f"Column {self.column!r} {found} at {table.place(row)}, and "
            f"{flag(OPTIONS[self.name])} needs {self.wanted}. Correct the cell, or remove the row."
        )


def faults_of(names: Mapping[str, str], table: Table) -> list[Fault]:
    time, amount, chance = map(nw.col, (role.TIME, role.AMOUNT, role.REVIEW_PROBABILITY))
    is_number = role.TIME in names and table.type_of(names[role.TIME]) == NUMBER
    timeless = time.is_null() | ~time.is_finite() if is_number else time.is_null()
    rules = {
        role.TIME: (timeless, "a time in every row"),
        role.AMOUNT: (~amount.is_finite(), "finite numbers"),
        role.REVIEW_PROBABILITY: (~chance.is_between(0, 1), "probabilities from 0 to 1"),
    }
    for name in (role.EXPOSURE, role.WEIGHT):
        size = nw.col(name)
        rules[name] = (
            size.is_null() | ~size.is_finite() | (size < 0),
            "a number from 0 up in every row",
        )
    return [Fault(name, names[name], *rule) for name, rule in rules.items() if name in names]


def note_serial_dates(table: Table, columns: Collection[str]) -> None:
    """Note times that may be counts of days, as a spreadsheet saves a date without its format."""
    for cells in _glance(table, columns, NUMBER).drop(role.ROW, strict=False):
        if cells.count() and cells.is_between(*_SERIALS).all():
            first = cells.drop_nulls()[0]
            table.note(
                f"Column {cells.name!r} is read as numbers, not as dates. If {first:g} is a "
                f"spreadsheet's way to write {_DAY_ZERO + timedelta(int(first))}, format the "
                "column as dates and save it again."
            )


def note_lookalikes(table: Table, entity: str | None, by: Collection[str]) -> None:
    """Note keys such as `aB` and `Ab`. They can be different ones, so they are never merged."""
    rows = _glance(table, [*by, entity or ""], TEXT)
    for name in rows.columns[:-1]:
        spellings = collect(rows.lazy().group_by(cell=name).agg(pl.col(role.ROW).min()))
        key = pl.col("cell").cast(pl.String).str.to_lowercase().str.replace_all(r"\s", "")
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
