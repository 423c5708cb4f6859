"""Cells as they were saved, before any is read as a number or a date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from baserate.tables.engines.operations import Rows


class Ending(NamedTuple):
    """The last rows of a text file or a sheet, to which a person may have added totals."""

    start: int
    """The position of the file's first row in the table."""
    height: int
    rows: Sequence[Sequence[object]]


@dataclass
class Source:
    """A file, several files or a frame. Nothing outside this package sees one."""

    name: str
    cells: pl.LazyFrame
    """A text file's cells are all strings."""
    height: int
    place: Callable[[int], str]
    """Says where a row stands, in words that lead the user to it."""
    in_memory: bool = True
    separator: str | None = None
    endings: list[Ending] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    repeats: dict[str, str] = field(default_factory=dict)
    """The complaint for each name that a header holds more than once."""
    loaded: pl.DataFrame | None = None
    """A text file's `cells`, held only until they are typed, since they take much memory."""
    on_cluster: Rows | None = None
    """The cells on Spark, with `role.ROW`. `cells` then has only their columns."""

    @property
    def at_hand(self) -> pl.LazyFrame:
        """The cells, without parsing a file again if that can be helped."""
        return self.cells if self.loaded is None else self.loaded.lazy()


def ending_length(width: int) -> int:
    """Choose how many of the last rows show what is usual there."""
    return min(max(10_000 // width, 6), 50)


def position(row: int) -> str:
    return f"row {row:,} (counting from 0)"
