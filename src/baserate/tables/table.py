"""A typed table, from any source."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.options.base import flag
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.operations import Rows, collect, numbered
from baserate.tables.engines.spark.conversion import convert_on_cluster
from baserate.tables.io.header import UNNAMED
from baserate.tables.io.read import open_source
from baserate.tables.io.source import Source
from baserate.tables.io.totals import refuse_totals
from baserate.tables.io.write import may_run
from baserate.tables.kinds import (
    DATE,
    EMPTY,
    NUMBER,
    OTHER,
    TEXT,
    TIME,
    InferredType,
    Kind,
    type_of,
)
from baserate.tables.names import checked_names, match_names, name_key, refuse_reserved, shown
from baserate.tables.parsing.conversion import convert
from baserate.tables.target import TRUTH_WORDS


@dataclass
class Table:
    """Typed rows: in memory when small, and a scan of the files when large.

    `rows` holds `columns` and `role.ROW`. Blanks and NaN are null, and infinities are kept.
    A column that could not be read stays text, and `parse_errors` says why.
    `kinds` describes each column in JSON terms, for `open_table` to read the next file alike.
    """

    rows: Rows
    columns: list[str]
    source: Source = field(repr=False)
    kinds: dict[str, dict[str, str]]
    parse_errors: dict[str, str]
    notes: list[str]
    missing: Collection[str] = ()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def height(self) -> int:
        return self.source.height

    @property
    def in_memory(self) -> bool:
        return self.source.in_memory

    @property
    def time_zone(self) -> str | None:
        """The clock that its times are on. None if none was asked for and no time has a zone."""
        return next(filter(None, (kind.get("time_zone") for kind in self.kinds.values())), None)

    @property
    def non_text_columns(self) -> list[str]:
        """The columns in which every cell was read as a number, a date or a blank."""
        if any(map(may_run, self.missing)):  # Such as =NA(), which any column may then hold.
            return []
        return [name for name in self.kinds if self.type_of(name) in (NUMBER, DATE)]

    def type_of(self, column: str) -> str | None:
        return self.kinds.get(column, {}).get("type")

    def place(self, row: int) -> str:
        """Where the row with this `role.ROW` stands, such as `line 12 of txns.csv`."""
        return self.source.place(row)

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its letter case and stray spaces."""
        return match_names([name], self.kinds).get(name)

    def column(self, name: str, option: str = "") -> str:
        """Like `find`, but raise an error that lists the columns if there is none."""
        if (found := self.find(name)) is None:
            raise _no_column(name, option, self.columns, self.source)
        return found

    def require(self, columns: Iterable[str]) -> None:
        """Raise the trouble that was held back for any of these columns."""
        if self.parse_errors:
            for column in match_names(list(columns), self.kinds).values():
                if column in self.parse_errors:
                    raise InputError(self.parse_errors[column])

    def as_written(self, typed: bool = False) -> Rows:
        """The cells as they were given, with `role.ROW`, for outputs that repeat the input.

        A text file's cells are all strings. With `typed`, which suits Parquet, xlsx and frames,
        its numbers and dates are values.
        """
        if typed and (self.source.separator or self.source.last_rows is not None):
            return self.rows.select(*self.columns, role.ROW)
        if self.source.on_cluster is not None:
            return self.source.on_cluster.select(*self.columns, role.ROW)
        return nw.from_native(numbered(self.source.cells.select(self.columns)))


def open_table(
    source: Any,
    reading: Reading | None = None,
    *,
    needed: Collection[str] = (),
    text: Collection[str] = (),
    kinds: Mapping[str, Any] | None = None,
    only_named: bool = False,
    allow_empty: bool = False,
) -> Table:
    """Open a file, a glob, a folder, or a pandas, Polars, Arrow or Spark frame.

    Trouble in the `needed` columns is raised, and in the others it is a note. The `text` columns
    are never read as numbers. `kinds` holds what to expect of columns: another table's `kinds`,
    or type names such as "number". All of these names help to find the header, and those that
    the table lacks are passed over. With `only_named`, a large table may leave out the others, and
    a file may repeat their names. A table without rows is refused, unless `allow_empty`.

    >>> table = open_table({"id": ["007", "008"], "amount": ["1.234,50 €", "n/a"]})
    >>> collect(table.rows.select(table.columns)).rows()
    [('007', 1234.5), ('008', None)]
    """
    reading = reading or Reading()
    stated = {name: Kind.from_state(kind) for name, kind in (kinds or {}).items()}
    stated |= dict.fromkeys([*text, *reading.text], Kind(TEXT))
    named = dict.fromkeys(needed, Kind()) | stated
    opened = open_source(source, reading, named)
    schema = dict(opened.cells.collect_schema())
    _check_shape(opened, list(schema), allow_empty)
    for name in match_names(named, opened.repeats).values() if only_named else opened.repeats:
        raise InputError(opened.repeats[name])
    found = match_names(named, schema)
    for name in reading.text:
        if name not in found:
            raise _no_column(name, "text", list(schema), opened)
    if only_named and not opened.in_memory and found.keys() >= set(named):
        kept = {*found.values(), role.SYNTHETIC}
        schema = {name: dtype for name, dtype in schema.items() if name in kept}
    expected = {found[name]: kind for name, kind in stated.items() if name in found}
    if reading.time_zone is None and (zone := _own_zone(opened, schema, expected)):
        reading = replace(reading, time_zone=zone)
    table = _typed(opened, schema, expected, reading)
    table.require(needed)
    return table


class TypedFrame(NamedTuple):
    """A frame whose columns have been given their types.

    Attributes:
        frame: The same columns in the same order, with numbers, dates and Booleans as values.
        kinds: What each column holds, in JSON terms. Pass it back to read a later frame alike.
        parse_errors: For each column that could not be read, a message that names the cell.
    """

    frame: pl.DataFrame
    kinds: dict[str, dict[str, str]]
    parse_errors: dict[str, str]


def type_columns(
    frame: pl.DataFrame, kinds: Mapping[str, Mapping[str, str] | str] | None = None
) -> TypedFrame:
    """Read the numbers, dates and Booleans that a frame holds as text, as `open_table` does.

    Text, categories and columns that cannot be read stay exactly as they are. Times with a zone
    become the times that the clock in their kind's `time_zone` showed.

    Parameters:
        frame: A Polars frame.
        kinds: What to expect of columns: an earlier result's `kinds`, or names such as "number".
            The type of any other column is inferred.

    Returns:
        The typed frame, the kind of each column, and the columns that could not be read.

    Examples:
        >>> first = type_columns(pl.DataFrame({"amount": ["1.234,50", "n/a"]}))
        >>> first.kinds
        {'amount': {'type': 'number', 'decimal': ','}}
        >>> type_columns(pl.DataFrame({"amount": ["1.234"]}), first.kinds).frame.item()
        1234
    """
    found: dict[str, dict[str, str]] = {}
    given, unsettled = kinds or {}, []
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        held, kind = type_of(dtype), given.get(name, EMPTY)
        found[name] = {"type": kind} if isinstance(kind, str) else dict(kind)
        if (wanted := found[name]["type"]) == EMPTY and dtype != pl.String:
            wanted = found[name]["type"] = held
        is_zoned = isinstance(dtype, pl.Datetime) and dtype.time_zone
        if wanted != TEXT and (wanted != held or is_zoned):
            unsettled.append(name)
    if not unsettled:
        return TypedFrame(frame, found, {})
    expected = {name: found[name] for name in unsettled if name in given}
    table = open_table(frame[unsettled], kinds=expected, allow_empty=True)
    changed = [n for n in table.columns if table.type_of(n) not in (TEXT, OTHER)]
    values = collect(table.rows.select(changed)) if changed else ()
    return TypedFrame(frame.with_columns(*values), found | table.kinds, table.parse_errors)


def _own_zone(
    source: Source, schema: dict[str, pl.DataType], expected: dict[str, Kind]
) -> str | None:
    """The clock of the table that this one follows, or else of its own times, the event's first.

    Spark keeps instants without their zone.
    """
    zones = [kind.time_zone for kind in expected.values()]
    if source.on_cluster is None:
        timed = [name for name, kind in expected.items() if kind.type == TIME]
        zones += [getattr(schema[name], "time_zone", None) for name in (*timed, *sorted(schema))]
    return next(filter(None, zones), None)


def _check_shape(source: Source, columns: list[str], allow_empty: bool) -> None:
    refuse_reserved(checked_names(columns, source.name), source.name)
    if not (source.height or allow_empty) or not columns:
        name = source.name.replace("the table", "The table")
        raise InputError(f"{name} has no rows of data. Check the export or the query.")


def _typed(
    source: Source, schema: dict[str, pl.DataType], expected: dict[str, Kind], reading: Reading
) -> Table:
    with progress.task(f"Reading {source.name}"):
        typing = _typed_here if source.on_cluster is None else convert_on_cluster
        rows, findings = typing(source, schema, expected, reading)
    notes = [
        note for finding in findings.values() if (note := finding.parse_errors or finding.note)
    ]
    return Table(
        rows,
        list(findings),
        source,
        {name: finding.kind.state() for name, finding in findings.items()},
        {name: finding.parse_errors for name, finding in findings.items() if finding.parse_errors},
        [*source.notes, *source.repeats.values(), *notes],
        reading.missing,
    )


def _typed_here(
    source: Source, schema: dict[str, pl.DataType], expected: dict[str, Kind], reading: Reading
) -> tuple[Rows, dict[str, InferredType]]:
    typed, findings = convert(source, schema, expected, reading)
    # A trailing separator makes a column with neither a name nor cells.
    for name in [n for n in findings if n.startswith(UNNAMED) and findings[n].kind.type == EMPTY]:
        typed = typed.drop(name)
        del findings[name]
    if reading.skip_footer is None:
        refuse_totals(source, typed)
    if not source.in_memory:
        return nw.from_native(numbered(typed)), findings
    positions = pl.Series(role.ROW, np.arange(source.height, dtype=np.int64))
    return nw.from_native(typed.collect(engine="in-memory").hstack([positions]).lazy()), findings


def _no_column(name: str, option: str, columns: list[str], source: Source) -> InputError:
    by_key = {name_key(column): column for column in columns}
    close = difflib.get_close_matches(name_key(name), by_key, n=1)
    advice = f" Did you mean {by_key[close[0]]!r}?" if close else ""
    if source.separator and name.isdigit() and "0" not in columns:
        advice = " If the file has no header, pass --no-header."
    elif source.separator and len(columns) == 1:
        advice = " If the line should be split, name the separator with --separator."
    asked = f" for {flag(option)}" if option else ""
    return InputError(
        f"There is no column {name!r}{asked} in {source.name}, which has {shown(columns)}.{advice}"
    )


def is_marked(marker: str) -> nw.Expr:
    """Whether the column `role.SYNTHETIC`, however it was saved, marks a row as made."""
    yes = ["1", "1.0", *filter(TRUTH_WORDS.get, TRUTH_WORDS)]
    return nw.col(marker).cast(nw.String).str.to_lowercase().is_in(yes)


def refuse_synthetic(table: Table) -> None:
    """Refuse rows that a sampler made: figures measured on them say nothing about real cases."""
    if (marker := table.find(role.SYNTHETIC)) is None:
        return
    if count := collect(table.rows.select(is_marked(marker).cast(nw.Int64).sum())).item():
        raise InputError(
            f"{count:,} rows of {table.name} were made by resampling, as the column {marker!r} "
            "shows, and figures measured on them would be too good. Use the original table."
        )
