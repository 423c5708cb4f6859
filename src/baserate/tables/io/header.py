"""Where the table of a text file or a sheet starts and ends: its header, and any totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.tables import role
from baserate.tables.engines.operations import Rows, reduce_batches
from baserate.tables.io.source import Source
from baserate.tables.names import checked_names, name_key, repeated

ROWS_SEARCHED = 100
UNNAMED = "unnamed "
Fields = Sequence[str]

_FIRST, _LAST, _COLUMN, _CELL = (role.PREFIX + n for n in ("first", "last", "column", "cell"))
_FIGURE = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(
    r"\W*(grand |sub)?(totals?|sum|summe|gesamt|totaal|totale)\b.{0,12}", re.IGNORECASE
)


@dataclass(frozen=True)
class Header:
    """The first row of the table, and how many of the wanted names it holds."""

    index: int
    cells: list[str]
    matches: int

    def names(self, no_header: bool, where: str) -> tuple[list[str], dict[str, str]]:
        """A name for each column, and a complaint for each name that the header repeats."""
        if no_header:
            return checked_names(range(len(self.cells)), where), {}
        if not self.matches and _looks_like_data(self.cells):
            raise InputError(
                f"{where} looks like data, not like column names. If the file has no header, "
                "pass --no-header, and call the columns 0, 1, 2 and so on."
            )
        counts = Counter(filter(None, self.cells))
        names = [
            cell
            if counts[cell] == 1
            else f"{cell} (column {position})"
            if cell
            else f"{UNNAMED}{position}"
            for position, cell in enumerate(self.cells)
        ]
        repeats = {
            name: repeated(name, count, where) for name, count in counts.items() if count > 1
        }
        return checked_names(names, where), repeats


def find_header(
    records: Sequence[Fields], wanted: Collection[str], no_header: bool
) -> Header | None:
    """The first row that fills the table's width, unless another holds more of the wanted names.

    Titles and export details fill little of the width. None means that no row holds anything.
    """
    rows = [list(map(str.strip, record)) for record in records]
    filled = [len(row) - row.count("") for row in rows]
    if not any(filled):
        return None
    width = usual_width([row for row in rows if any(row)])
    if no_header:
        first = next(i for i, row in enumerate(rows) if filled[i] and len(row) == width)
        return Header(first, rows[first], 0)
    enough = max(count for count, row in zip(filled, rows, strict=True) if len(row) == width) / 2
    first = next(
        i for i, row in enumerate(rows) if enough < filled[i] <= width and len(row) >= 2 * enough
    )
    if (
        first == 1
        and 1 < filled[0] == len(rows[0]) == width - 1
        and any(map(_FIGURE.fullmatch, rows[1]))
    ):
        first = 0  # R's header has no name for the row names.
    keys = {name_key(name) for name in wanted if not _FIGURE.fullmatch(name)}
    best = Header(first, rows[first], _matches(rows[first], keys))
    for index, row in enumerate(rows):
        if best.matches == len(keys):
            break
        matches = _matches(row, keys)
        if matches > best.matches and _could_be_header(rows, index, width):
            best = Header(index, row, matches)
    return best


def usual_width(records: Sequence[Fields]) -> int:
    """The number of fields that accounts for most cells."""
    widths = Counter(map(len, records))
    return max(widths, key=lambda width: (widths[width] * (width - 0.5), width))


def _matches(row: Fields, keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, row)))


def _could_be_header(rows: Sequence[Fields], index: int, width: int) -> bool:
    """A data row can hold a wanted name as a value. Taking it would drop the rows above it."""
    row = rows[index]
    others = [other for other in rows if other != row and len(other) == width]
    recurs = any(a and a == b for other in others for a, b in zip(row, other, strict=False))
    alone = len(row) == 1 < width
    data_above = sum(len(above) == width and all(above) for above in rows[:index]) > 3
    return not (recurs or alone or data_above or any(map(_FIGURE.fullmatch, row)))


def _looks_like_data(cells: Fields) -> bool:
    """Numbers can be names, as years and positions are, but then they are whole and rise."""
    figures = [cell for cell in cells if _FIGURE.fullmatch(cell)]
    whole = [int(cell) for cell in figures if cell.isdecimal() and len(cell) < 10]
    rising = len(whole) == len(figures) and whole == sorted(set(whole))
    return not rising and 2 * len(figures) >= len(cells)


def refuse_totals(source: Source, typed: Rows) -> None:
    """Stop if a file's last row is unlike those above it, and is labelled a total or is their sum.

    A totals row is no case, and only the user can say whether the last row is one.
    """
    doubted = {}
    for start, height, rows in (ending for ending in source.endings if len(ending.rows) >= 3):
        new = [last for *above, last in zip(*rows, strict=True) if last not in above]
        labelled = any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in new)
        if labelled or None in new:
            doubted[start, start + height - 1] = labelled and None in new
    sums = _last_rows_that_sum(typed, list(doubted)) if not all(doubted.values()) else ()
    for (_, last), is_plain in doubted.items():
        if is_plain or last in sums:
            raise InputError(
                f"The last row, at {source.place(last)}, looks like totals. "
                "Pass --skip-footer 1 to leave it out, or --skip-footer 0 if it is a case."
            )


def _last_rows_that_sum(typed: Rows, files: list[tuple[int, int]]) -> set[int]:
    """Find the files, by first and last row, in which a last value is the sum of three or more."""
    names = [
        n for n, dtype in typed.collect_schema().items() if dtype.is_numeric() and n != role.ROW
    ]
    spans = pl.DataFrame(files, {_FIRST: pl.Int64, _LAST: pl.Int64}, orient="row")
    figures = {_LAST: pl.Int64, _COLUMN: pl.String} | dict.fromkeys(
        ("sum", "count", "end"), pl.Float64
    )

    def work(batch: pl.DataFrame) -> pl.DataFrame:
        rows = batch.sort(role.ROW).join_asof(spans, left_on=role.ROW, right_on=_FIRST)
        rows = rows.filter(pl.col(role.ROW) <= pl.col(_LAST)).drop(_FIRST)
        cells = rows.unpivot(index=[role.ROW, _LAST], variable_name=_COLUMN, value_name=_CELL)
        cell = pl.col(_CELL)
        end = cell.filter(pl.col(role.ROW) == pl.col(_LAST)).sum()
        return cells.group_by(_LAST, _COLUMN).agg(sum=cell.sum(), count=(cell != 0).sum(), end=end)

    if not names:
        return set()
    numbers = typed.select(role.ROW, nw.col(names).cast(nw.Float64))
    found = reduce_batches(
        numbers, work, lambda parts: parts.group_by(_LAST, _COLUMN).sum(), figures
    )
    total, end = pl.col("sum"), pl.col("end")
    return set(
        found.filter(pl.col("count") > 3, end != 0, total.is_close(2 * end, rel_tol=1e-5))[_LAST]
    )
