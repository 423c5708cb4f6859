"""A typed table, from any source."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import narwhals as nw
import polars as pl

from baserate._utils import progress
from baserate._utils.docstrings import documented
from baserate._utils.fork import require_unforked
from baserate.errors import InputError
from baserate.options.base import flag
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.operations import Rows, collect, numbered
from baserate.tables.engines.spark.conversion import infer_types_on_cluster
from baserate.tables.io.formulas import may_run
from baserate.tables.io.header import UNNAMED, refuse_totals
from baserate.tables.io.read import open_source
from baserate.tables.io.source import Source
from baserate.tables.kinds import (
    DATE,
    EMPTY,
    LABEL,
    NUMBER,
    TEXT,
    Kind,
)
from baserate.tables.names import checked_names, match_names, name_key, refuse_reserved, shown
from baserate.tables.parsing.census import agreed
from baserate.tables.parsing.type_inference import Missing, infer_types
from baserate.tables.target import NO, YES, label_key

PARAMETERS = {
    "source": "A file, a glob, a folder, or a pandas, Polars, Arrow or Spark frame.",
    "needed": "Columns in which a cell that cannot be read is an error. In others it is a note.",
    "text": "Columns that are never read as numbers or dates.",
    "kinds": "What to expect of columns: another table's `kinds`, or names such as 'number'.",
    "only_named": "Only the named columns matter, so a file may repeat the names of the others.",
    "allow_empty": "Accept a header without rows.",
    "column": "The column's exact name.",
    "name": "A name in any letter case, with or without stray spaces.",
    "option": "The option that gave it, for a message.",
}
Kinds = Mapping[str, Mapping[str, str] | str]


@dataclass
class Table:
    """Holds typed rows: in memory when they are few, and as a scan of the files when many.

    Attributes:
        rows: A lazy narwhals frame of `columns` and the position of each row, `role.ROW`.
            Blanks and NaN are null, and infinities are kept.
        columns: The names of the table's own columns.
        kinds: What each column holds, in JSON terms, for `open_table` to read the next file alike.
        parse_errors: For each column that could not be read, and so stays text, the reason.
        notes: What the user should know about the way that the table was read.
        missing: The values that were read as blank.
        name: The path, or "the table" for a frame.
        height: The number of rows.
        in_memory: Whether the rows are held in memory.
        is_text: Whether the table comes from text files, which a query on a scan parses anew.
        time_zone: The clock that its times are on. None if none was asked for or found.
        non_text_columns: The columns in which every cell was a number, a date or a blank.

    Examples:
        >>> table = open_table({"Amount": ["$5", "$7"]})
        >>> table.height, table.type_of(table.column("amount"))
        (2, 'number')
    """

    rows: Rows
    columns: list[str]
    kinds: dict[str, dict[str, str]]
    parse_errors: dict[str, str]
    notes: list[str]
    missing: Collection[str]
    _source: Source = field(repr=False)

    @property
    def name(self) -> str:
        return self._source.name

    @property
    def height(self) -> int:
        return self._source.height

    @property
    def in_memory(self) -> bool:
        return self._source.in_memory

    @property
    def is_text(self) -> bool:
        return self._source.separator is not None

    @property
    def time_zone(self) -> str | None:
        return next(filter(None, (kind.get("time_zone") for kind in self.kinds.values())), None)

    @property
    def non_text_columns(self) -> list[str]:
        if any(map(may_run, self.missing)):  # Such as =NA(), which any column may then hold.
            return []
        return [name for name in self.kinds if self.type_of(name) in (NUMBER, DATE)]

    @documented(PARAMETERS)
    def type_of(self, column: str) -> str | None:
        """Name the type of a column.

        Returns:
            "number", "date", "boolean", "text", "empty" or "other", or None for no such column.
        """
        return self.kinds.get(column, {}).get("type")

    def place(self, row: int) -> str:
        """Say where a row stands, for a message.

        Parameters:
            row: The row's position, from 0.

        Returns:
            Words such as "line 12 of txns.csv".
        """
        return self._source.place(row)

    def note(self, note: str) -> None:
        """Add a note, unless it is there already.

        Parameters:
            note: A sentence for the user.
        """
        if note not in self.notes:
            self.notes.append(note)

    @documented(PARAMETERS)
    def find(self, name: str) -> str | None:
        """Look for a column.

        Returns:
            The column's exact name, or None.
        """
        return match_names([name], self.kinds).get(name)

    @documented(PARAMETERS)
    def column(self, name: str, option: str = "") -> str:
        """Look for a column, and raise an error that lists the columns if there is none.

        Returns:
            The column's exact name.
        """
        if (found := self.find(name)) is None:
            raise _no_column(name, option, self.columns, self._source)
        return found

    def require(self, columns: Iterable[str]) -> None:
        """Raise the parse error of any of these columns.

        Parameters:
            columns: Names of columns. Those that the table lacks are passed over.
        """
        if self.parse_errors:
            for column in match_names(list(columns), self.kinds).values():
                if column in self.parse_errors:
                    raise InputError(self.parse_errors[column])

    def as_written(self, typed: bool = False) -> Rows:
        """Give the cells as they were saved, for outputs that repeat the input.

        Parameters:
            typed: Give a text file's numbers and dates as values, which suits Parquet, xlsx and
                frames. Otherwise its cells are all strings.

        Returns:
            A lazy frame of `columns` and `role.ROW`.
        """
        source = self._source
        if typed and (source.separator or source.endings):
            return self.rows.select(*self.columns, role.ROW)
        if source.on_cluster is not None:
            return source.on_cluster.select(*self.columns, role.ROW)
        return nw.from_native(numbered(source.cells.select(self.columns)))


@documented(PARAMETERS)
def open_table(
    source: object,
    reading: Reading | None = None,
    *,
    needed: Collection[str] = (),
    text: Collection[str] = (),
    kinds: Kinds | None = None,
    only_named: bool = False,
    allow_empty: bool = False,
) -> Table:
    """Open a file, a glob, a folder, or a pandas, Polars, Arrow or Spark frame.

    The names in `needed`, `text` and `kinds` help to find the header. Those that the table lacks
    are passed over.

    Parameters:
        reading: The options that settle how a file is read.

    Returns:
        The typed table.

    Examples:
        >>> table = open_table({"id": ["007", "008"], "amount": ["1.234,50 €", "n/a"]})
        >>> collect(table.rows.select(table.columns)).rows()
        [('007', 1234.5), ('008', None)]
    """
    require_unforked("Reading a table")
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
    expected = {found[name]: kind for name, kind in stated.items() if name in found}
    labels = [name for name, kind in expected.items() if kind.type == LABEL]
    missing = _missing_values(opened, schema, labels, reading.missing)
    table = _typed(opened, schema, expected | dict.fromkeys(labels, Kind()), reading, missing)
    table.require(needed)
    return table


def _missing_values(
    source: Source, columns: Collection[str], labels: Collection[str], given: Collection[str]
) -> Missing:
    """Say which values of --missing hold for each column.

    `COL=VALUE` holds for one. A bare value holds for all, but never blanks a class of a label.
    """
    missing: dict[str, list[str]] = {}
    for value in given:
        name, mark, own = value.partition("=")
        if mark and (column := match_names([name], columns).get(name)):
            missing.setdefault(column, []).append(own)
            continue
        for column in columns:
            if not (column in labels and _is_class(value, column, source)):
                missing.setdefault(column, []).append(value)
    return missing


def _is_class(value: str, column: str, source: Source) -> bool:
    if not (key := label_key(value) or "").lstrip("-").isdigit():
        return False
    rows = nw.from_native(source.at_hand) if source.on_cluster is None else source.on_cluster
    values = collect(rows.select(column).unique().head(100)).to_series()
    return key in (YES, NO) or len(set(map(label_key, values)) - {None}) <= 2


def _check_shape(source: Source, columns: list[str], allow_empty: bool) -> None:
    refuse_reserved(checked_names(columns, source.name), source.name)
    if not (source.height or allow_empty) or not columns:
        name = source.name.replace("the table", "The table")
        raise InputError(f"{name} has no rows of data. Check the export or the query.")


def _typed(
    source: Source,
    schema: dict[str, pl.DataType],
    expected: dict[str, Kind],
    reading: Reading,
    missing: Missing,
) -> Table:
    with progress.task(f"Reading {source.name}"):
        if source.on_cluster is None:
            typed, types = infer_types(source, schema, expected, reading, missing)
            rows = nw.from_native(
                numbered(typed).collect(engine="in-memory").lazy()
                if source.in_memory
                else numbered(typed)
            )
        else:
            rows, types = infer_types_on_cluster(source, schema, expected, reading, missing)
        # A trailing separator makes a column with neither a name nor cells.
        for name in [n for n in types if n.startswith(UNNAMED) and types[n].kind.type == EMPTY]:
            rows = rows.drop(name)
            del types[name]
        if reading.skip_footer is None:
            refuse_totals(source, rows)
    zone = reading.time_zone or agreed(found.kind.time_zone for found in types.values())
    notes = [note for found in types.values() if (note := found.error or found.note)]
    return Table(
        rows,
        list(types),
        {name: _on_clock(found.kind, zone).state() for name, found in types.items()},
        {name: found.error for name, found in types.items() if found.error},
        [*source.notes, *source.repeats.values(), *notes],
        {value for values in missing.values() for value in values},
        replace(source, loaded=None),
    )


def _on_clock(kind: Kind, zone: str | None) -> Kind:
    """Put times without an offset on the table's one clock."""
    return replace(kind, time_zone=kind.time_zone or zone) if kind.type == DATE else kind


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
