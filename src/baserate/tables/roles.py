"""A table whose columns have been given their roles."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import combinations
from typing import Any

import narwhals as nw

from baserate._utils.docstrings import documented
from baserate.errors import InputError
from baserate.options.base import flag
from baserate.options.data import Columns
from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.operations import Rows, collect
from baserate.tables.kinds import DATE, EMPTY, LABEL, NUMBER, TEXT, TIME
from baserate.tables.names import quoted
from baserate.tables.role_checks import (
    FLAGS,
    KEYS,
    MEASURES,
    OPTIONS,
    TIMES,
    faults_of,
    may_share,
    note_lookalikes,
    note_serial_dates,
    role_values,
)
from baserate.tables.table import PARAMETERS, Kinds, Table, open_table
from baserate.tables.value_counts import COUNT, FIRST, ValueCounts, refuse_many_values

_NO_ENTITY = FIRST + " without an entity"
_ENTITIES = COUNT + " with an entity"


@dataclass
class RoleTable:
    """Holds a table's rows with a checked column for each role, such as the target or the time.

    Attributes:
        table: The table as it was read.
        rows: Its rows, and a column for each role given, under the names in `role`.
        positive: The target's value that was taken as the event.
        names: The user's column for each role given.
        by: The columns to slice by.
        ignore: The columns to leave out.
        positives: The number of rows with the event.
        blanks: The number of rows without a label.
        time_zone: The clock that times are on, if one was asked for or found.
        date_order: The order of day, month and year in the time column, if it needs one.

    Examples:
        >>> opened = open_with_roles({"fraud": ["no", "yes", "no", ""]}, Columns("fraud"))
        >>> opened.positive, opened.positives, opened.blanks
        ('yes', 1, 1)
    """

    table: Table
    rows: Rows
    positive: Any
    names: dict[str, str]
    by: tuple[str, ...]
    ignore: tuple[str, ...]
    positives: int = 0
    blanks: int = 0
    time_zone: str | None = None
    date_order: str | None = None

    def has(self, name: str) -> bool:
        """Say whether a column was given a role.

        Parameters:
            name: The role, such as `role.TIME`.

        Returns:
            True if `rows` holds that role's column.
        """
        return name in self.names

    @documented(PARAMETERS)
    def moment(self, written: object, option: str) -> datetime | float:
        """Read an option such as --as-of on the table's clock.

        Parameters:
            written: The option's value.

        Returns:
            A time, or a number if the table's times are numbers.
        """
        schema = self.rows.collect_schema()
        numeric = any(schema[name].is_numeric() for name in TIMES if self.has(name))
        reading = Reading(time_zone=self.time_zone, date_order=self.date_order)
        kind = NUMBER if numeric else DATE
        table = open_table({"cell": [str(written)]}, reading, kinds={"cell": kind})
        value = None if table.parse_errors else collect(table.rows)["cell"].item()
        if value is None:
            wanted = "a number, as the times are" if numeric else "a date such as 2025-04-30"
            advice = " If the times are dates that lost their format, restore it." * numeric
            raise InputError(f"{flag(option)} must be {wanted}, and got {quoted(written)}.{advice}")
        if isinstance(value, date) and not isinstance(value, datetime):
            return datetime(value.year, value.month, value.day)
        return value if isinstance(value, datetime) else float(value)


@documented(PARAMETERS)
def open_with_roles(
    source: object,
    options: Columns,
    *,
    needed: Collection[str] = (),
    text: Collection[str] = (),
    kinds: Kinds | None = None,
    only_named: bool = False,
    allow_empty: bool = False,
) -> RoleTable:
    """Open a table, or take an open one, and check the columns that `options` give a role.

    Checking the roles takes one pass, over their columns only.

    Parameters:
        options: The columns' roles. A command's options also say how to read the file, and may
            name columns about the labels.

    Returns:
        The table with its roles.

    Examples:
        >>> opened = open_with_roles({"day": ["3 Apr 2025"], "y": [1]}, Columns("y", time="day"))
        >>> collect(opened.rows)[role.TIME].item()
        datetime.datetime(2025, 4, 3, 0, 0)
    """
    given = options.given()
    asked = {name: str(given[option]) for name, option in OPTIONS.items() if option in given}
    reading = options if isinstance(options, Reading) else Reading()
    if isinstance(source, Table):
        table = source
    else:
        expected = _expected(asked, [*options.by, *options.ignore], kinds or {})
        table = open_table(
            source,
            reading,
            needed=needed,
            text=text,
            kinds=expected,
            only_named=only_named,
            allow_empty=allow_empty,
        )
    names = {name: table.column(column, OPTIONS[name]) for name, column in asked.items()}
    by = tuple(dict.fromkeys(table.column(name, "by") for name in options.by))
    ignore = tuple(table.column(name, "ignore") for name in options.ignore)
    _refuse_clashes(names, by)
    table.require([*needed, *(names[name] for name in names if name not in (role.LABEL, *FLAGS))])
    added = role_values(table, names)
    note_serial_dates(table, [names[name] for name in TIMES if name in names])
    note_lookalikes(table, names.get(role.ENTITY), by)
    order = table.kinds.get(names.get(role.TIME, ""), {}).get("date_order", reading.date_order)
    zone = reading.time_zone or table.time_zone
    role_table = RoleTable(table, table.rows, None, names, by, ignore, 0, 0, zone, order)
    return _checked(_with_roles(role_table, added), options.positive)


def _expected(asked: Mapping[str, str], others: list[str], stated: Kinds) -> Kinds:
    """What each role says about its column. Later entries win, so a time can also be the id."""
    expected: dict[str, Mapping[str, str] | str] = dict.fromkeys([*asked.values(), *others], EMPTY)
    expected |= stated
    expected |= {
        asked[name]: LABEL
        for name in (role.LABEL, *FLAGS)
        if name in asked and asked[name] not in stated
    }
    for roles, kind in ((KEYS, TEXT), (MEASURES, NUMBER), (TIMES, TIME)):
        for column in (asked[name] for name in roles if name in asked):
            if kind == TEXT or column not in stated:
                expected[column] = kind
    return expected


def _refuse_clashes(names: Mapping[str, str], by: Collection[str]) -> None:
    pairs = [
        (names[a], OPTIONS[a], OPTIONS[b])
        for a, b in combinations(names, 2)
        if names[a] == names[b] and not may_share(a, b)
    ]
    if names.get(role.LABEL) in by:
        pairs.append((names[role.LABEL], "target", "by"))
    for column, first, second in pairs:
        raise InputError(
            f"Column {column!r} cannot be both {flag(first)} and {flag(second)}. "
            "Give one of them another column."
        )


def _checked(role_table: RoleTable, positive: object) -> RoleTable:
    """Count the labels and flags, and find the first row at fault, in one query."""
    table, names = role_table.table, role_table.names
    keys = list({names[name]: None for name in (role.LABEL, *FLAGS) if name in names})
    faults = {f"{FIRST}{number}": fault for number, fault in enumerate(faults_of(names, table))}
    if not keys and not faults and role.ENTITY not in names:
        return role_table
    refuse_many_values(table, keys)
    firsts = {name: nw.when(fault.rows).then(nw.col(role.ROW)) for name, fault in faults.items()}
    if role.ENTITY in names:
        firsts[_NO_ENTITY] = nw.when(nw.col(role.ENTITY).is_null()).then(nw.col(role.ROW))
    rows = role_table.rows.with_columns(nw.col(role.ROW).alias(FIRST), **firsts)
    figures = [nw.len().alias(COUNT), nw.col(FIRST, *firsts).min()]
    figures += [nw.col(role.ENTITY).count().alias(_ENTITIES)] * (role.ENTITY in names)
    groups = collect(rows.group_by(keys).agg(*figures) if keys else rows.select(*figures))
    for name, fault in faults.items():
        if groups[name].count():
            raise fault.error(table, groups[name].drop_nulls().sort()[0])
    added = {
        name: ValueCounts.of(groups, names[name], table).flags(name)
        for name in FLAGS
        if name in names
    }
    if role.ENTITY in names and table.height and not groups[_ENTITIES].sum():
        raise InputError(f"Column {names[role.ENTITY]!r} is blank in every row. Drop --entity.")
    if role.ENTITY in names and groups[_NO_ENTITY].count():
        alone = nw.concat_str(nw.lit(role.PREFIX), nw.col(role.ROW).cast(nw.String))
        added[role.ENTITY] = nw.coalesce(role.ENTITY, alone)
    if role.LABEL in names:
        labels = ValueCounts.of(groups, names[role.LABEL], table)
        classes = labels.classes(positive)
        added[role.LABEL] = labels.meaning(classes.events, classes.others)
        role_table.positive = classes.positive
        role_table.positives, role_table.blanks = (
            labels.total(classes.events),
            labels.total(classes.blanks),
        )
    return _with_roles(role_table, added)


def _with_roles(role_table: RoleTable, values: Mapping[str, nw.Expr]) -> RoleTable:
    return (
        replace(role_table, rows=role_table.rows.with_columns(**values)) if values else role_table
    )
