"""The values of a target or a yes-or-no column, and what each means."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.options.base import flag
from baserate.tables import role
from baserate.tables.engines.operations import collect
from baserate.tables.names import quoted
from baserate.tables.table import Table
from baserate.tables.target import (
    NO,
    YES,
    TargetClasses,
    TooManyClassesError,
    label_key,
    label_keys,
    listed,
    sort_classes,
)

COUNT, FIRST = role.PREFIX + "count", role.PREFIX + "first"
_MOST_VALUES, _ROWS_GLANCED = 1000, 20_000


def refuse_many_values(table: Table, columns: list[str]) -> None:
    """Counting the values of an id or an amount would fill the memory, so glance at them first."""
    if not columns or table.height <= _MOST_VALUES:
        return
    for column in collect(table.rows.select(columns).head(_ROWS_GLANCED)):
        if column.n_unique() > _MOST_VALUES:
            raise InputError(
                f"Column {column.name!r} must hold two values, such as 0 and 1, and holds more "
                f"than {_MOST_VALUES:,}. Choose another column."
            )


@dataclass
class ValueCounts:
    """How often each value of a column occurs, and where it first does."""

    column: str
    table: Table
    counts: Counter[Any]
    firsts: dict[Any, int]

    @classmethod
    def of(cls, groups: pl.DataFrame, column: str, table: Table) -> Self:
        if groups[column].dtype.is_nested():
            table.require([column])
        tally = cls(column, table, Counter(), {})
        for value, count, first in groups.sort(FIRST).select(column, COUNT, FIRST).iter_rows():
            tally.counts[value] += count
            tally.firsts.setdefault(value, first)
        return tally

    def total(self, values: Iterable[Any]) -> int:
        return sum(self.counts[value] for value in values)

    def meaning(self, yes: list[Any], no: list[Any]) -> nw.Expr:
        """True, false, or null for a value in neither list."""
        cell = nw.col(self.column)
        is_yes = cell.is_in(yes) if yes else nw.lit(False)
        is_blank = self.total(yes + no) + self.counts[None] < self.counts.total()
        if not is_blank:
            return nw.when(~cell.is_null()).then(is_yes)
        return nw.when(cell.is_in(yes + no) if yes or no else nw.lit(False)).then(is_yes)

    def flags(self, name: str) -> nw.Expr:
        keys = label_keys(self.counts)
        for value, key in keys.items():
            if key not in (YES, NO, None):
                raise InputError(
                    f"Column {self.column!r} holds {self._located(value)}, and "
                    f"{flag(name.removeprefix(role.PREFIX))} needs 1 or 0, true or false, or yes "
                    "or no. Correct it, or name it as blank with --missing."
                )
        yes, no = ([value for value in keys if keys[value] == key] for key in (YES, NO))
        values = self.meaning(yes, no)
        return values if name == role.EXPOSED else values.fill_null(False)

    def classes(self, positive: Any) -> TargetClasses:
        """Sort the labels, and add a note to the table wherever the user might expect otherwise."""
        subject = f"Column {self.column!r}"
        try:
            classes = sort_classes(self.counts, positive, subject, "--positive")
        except TooManyClassesError as error:
            labels = [value for value in self.counts if label_key(value) is not None]
            stray = min(labels, key=lambda v: (label_key(v) in (YES, NO), self.counts[v]))
            raise InputError(
                f"{error} See {self._located(stray)}. "
                "If a value means that the outcome is unknown, name it with --missing."
            ) from None
        # Labels need no type, so whatever was noted about theirs no longer matters.
        self.table.notes[:] = [n for n in self.table.notes if not n.startswith(subject + " ")]
        others = {value: self.counts[value] for value in classes.others}
        if len(set(map(label_key, others))) > 1:
            self.table.note(f"{subject}: {listed(others)} all count as negative.")
        elif others and not classes.events:
            self.table.note(f"{subject}: the only value, {listed(others)}, counts as negative.")
        elif others and positive is None and self.total(classes.events) > self.total(others):
            self.table.note(
                f"{subject}: the event, {classes.positive!r}, is the commoner value. "
                "If the other is the event, name it with --positive."
            )
        return classes

    def _located(self, value: Any) -> str:
        return f"{quoted(value)} at {self.table.place(self.firsts[value])}"
