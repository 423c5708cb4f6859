"""A table whose columns have been given their roles."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import narwhals as nw

from baserate.tables import role
from baserate.tables.engine import Rows, collect
from baserate.tables.labels import sort_classes
from baserate.tables.table import Table, open_table


@dataclass
class Cases:
    table: Table
    rows: Rows
    positive: Any
    names: dict[str, str]
    by: tuple[str, ...]
    ignore: tuple[str, ...]

    def has(self, name: str) -> bool:
        return name in self.names


def open_cases(source: Any, options: Any, *, needed: Iterable[str] = ()) -> Cases:
    table = open_table(source, options, needed=needed)
    names, added, positive = {}, {}, None
    schema = table.rows.collect_schema()
    kinds = dict.fromkeys(["time", "known_at", "statement_date"], nw.Datetime("us"))
    kinds |= dict.fromkeys(["amount", "exposure", "weight", "review_probability"], nw.Float64)
    kinds |= {"entity": nw.String, "id": nw.String, "reviewed": nw.Boolean, "exposed": nw.Boolean}
    for option, dtype in kinds.items():
        if given := getattr(options, option, None):
            names[role.PREFIX + option] = column = table.column(given, option)
            numeric = option == "time" and schema[column].is_numeric()
            added[role.PREFIX + option] = nw.col(column).cast(nw.Float64 if numeric else dtype)
    if options.target is not None:
        names[role.LABEL] = column = table.column(options.target, "target")
        counts = dict(collect(table.rows.group_by(column).agg(nw.len().alias(role.ROW))).rows())
        classes = sort_classes(counts, options.positive, f"Column {column!r}", "--positive")
        positive = classes.positive
        known = nw.col(column).is_in(classes.events + classes.others)
        added[role.LABEL] = nw.when(known).then(nw.col(column).is_in(classes.events))
    by = tuple(table.column(name, "by") for name in options.by)
    ignore = tuple(table.column(name, "ignore") for name in options.ignore)
    return Cases(table, table.rows.with_columns(**added), positive, names, by, ignore)
