"""Cells as they were saved, before any is read as a number or a date."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import polars as pl

from baserate.tables.engine import Rows

LAST_ROWS = 50


@dataclass
class Source:
    """A file, several files or a frame.

    `scan(floats)` gives the cells. A text file gives strings, but parses the columns in `floats`
    as it reads, which is faster, and fails if one of their cells is no plain number.
    `place(row)` says where a row stands, in words that lead the user to it.
    """

    name: str
    scan: Callable[[Collection[str]], pl.LazyFrame]
    height: int
    place: Callable[[int], str]
    in_memory: bool = True
    last_rows: pl.DataFrame | None = None
    """The end of a text file or a workbook, to which a person may have added totals."""
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    parts: list["Source"] = field(default_factory=list)
    """The files that were stacked, if there are several."""
    on_cluster: Rows | None = None
    """The cells on Spark, with `role.ROW`. `scan` then gives only their columns."""


def position(row: int) -> str:
    return f"row {row:,} (counting from 0)"
