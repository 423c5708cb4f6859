"""Recognise the rows that a sampler made."""

import narwhals as nw

from baserate.errors import InputError
from baserate.tables import role
from baserate.tables.engines.operations import collect
from baserate.tables.table import Table
from baserate.tables.target import TRUTH_WORDS


def is_marked(marker: str) -> nw.Expr:
    """Whether the column `role.SYNTHETIC`, however it was saved, marks a row as made."""
    yes = ["1", "1.0", *filter(TRUTH_WORDS.get, TRUTH_WORDS)]
    return nw.col(marker).cast(nw.String).str.to_lowercase().is_in(yes)


def refuse_synthetic(table: Table) -> None:
    """Refuse rows that a sampler made: figures measured on them say nothing about real cases.

    Parameters:
        table: An open table. `resample` marks its own rows in the column `baserate_synthetic`.

    Examples:
        >>> from baserate.tables import open_table
        >>> refuse_synthetic(open_table({"baserate_synthetic": [False, False]}))
    """
    if (marker := table.find(role.SYNTHETIC)) is None:
        return
    if count := collect(table.rows.select(is_marked(marker).cast(nw.Int64).sum())).item():
        raise InputError(
            f"{count:,} rows of {table.name} were made by resampling, as the column {marker!r} "
            "shows, and figures measured on them would be too good. Use the original table."
        )
