"""Type the columns of a frame in memory, as the estimators need them."""

from typing import NamedTuple

import polars as pl

from baserate.tables.engines.operations import collect
from baserate.tables.kinds import (
    EMPTY,
    TEXT,
    may_be_long,
    type_of,
)
from baserate.tables.table import Kinds, open_table


class TypedFrame(NamedTuple):
    """A frame whose columns have been given their types.

    Attributes:
        frame: The same columns in the same order, with numbers, dates and Booleans as values.
        kinds: What each column holds, in JSON terms. Pass it back to read a later frame alike.
        parse_errors: For each column that could not be read, a message that names the cell.

    Examples:
        >>> frame, kinds, parse_errors = type_columns(pl.DataFrame({"paid": ["true", "false"]}))
        >>> frame["paid"].to_list(), kinds, parse_errors
        ([True, False], {'paid': {'type': 'boolean'}}, {})
    """

    frame: pl.DataFrame
    kinds: dict[str, dict[str, str]]
    parse_errors: dict[str, str]


def type_columns(frame: pl.DataFrame, kinds: Kinds | None = None) -> TypedFrame:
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
        if wanted != TEXT and (wanted != held or is_zoned or may_be_long(dtype)):
            unsettled.append(name)
    if not unsettled:
        return TypedFrame(frame, found, {})
    expected = {name: found[name] for name in unsettled if name in given}
    table = open_table(frame[unsettled], kinds=expected, allow_empty=True)
    changed = [n for n in table.columns if table.type_of(n) != TEXT or frame[n].dtype.is_numeric()]
    values = collect(table.rows.select(changed)) if changed else ()
    return TypedFrame(frame.with_columns(*values), found | table.kinds, table.parse_errors)
