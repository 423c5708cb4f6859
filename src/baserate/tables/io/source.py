"""Cells as they were saved, before any is read as a number or a date."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from baserate.tables.engines.operations import Rows, collect

_FEW_ROWS = 200


@dataclass
class Source:
    """A file, several files or a frame.

    A text file's `cells` are strings.
    `place(row)` says where a row stands, in words that lead the user to it.
    """

    name: str
    cells: pl.LazyFrame
    height: int
    place: Callable[[int], str]
    in_memory: bool = True
    last_rows: list[tuple[Any, ...]] | None = None
    """The end of a text file or a workbook, to which a person may have added totals."""
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    repeats: dict[str, str] = field(default_factory=dict)
    """The complaint for each name that a header holds more than once."""
    tidy: set[str] = field(default_factory=set)
    """Columns that are known to hold neither stray spaces nor accents."""
    numbers: dict[str, str | None] = field(default_factory=dict)
    """A text file's columns that start with bare numbers, with their decimal mark if any."""
    parse: Callable[[Collection[str]], pl.LazyFrame] | None = None
    """The cells, with some `numbers` parsed on reading, which fails on any other cell."""
    parts: list["Source"] = field(default_factory=list)
    """The files that were stacked, if there are several."""
    on_cluster: Rows | None = None
    """The cells on Spark, with `role.ROW`. `cells` then has only their columns."""

    def parsed(self, numbers: Collection[str]) -> pl.LazyFrame:
        return self.parse(numbers) if self.parse else self.cells

    @property
    def is_tiny(self) -> bool:
        return self.in_memory and self.height <= _FEW_ROWS

    def run(self, query: pl.LazyFrame) -> pl.DataFrame:
        """Starting the streaming engine takes longer than a query on a few rows does."""
        return query.collect(engine="in-memory") if self.is_tiny else collect(query)


def rows_glanced(width: int) -> int:
    """How many of the last rows show what is usual there."""
    return min(max(10_000 // width, 6), 50)


def position(row: int) -> str:
    return f"row {row:,} (counting from 0)"
