"""Find the header among the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from baserate.errors import InputError
from baserate.tables.names import checked_names, name_key, repeated

ROWS_SEARCHED = 100
UNNAMED = "unnamed "
Record = Sequence[str]

_FIGURE = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*(e[-+]?\d+)?", re.IGNORECASE)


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
    records: Sequence[Record], wanted: Collection[str], no_header: bool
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
    keys = {name_key(name) for name in wanted if not _FIGURE.fullmatch(name)}
    best = Header(first, rows[first], _matches(rows[first], keys))
    for index, row in enumerate(rows):
        if best.matches == len(keys):
            break
        matches = _matches(row, keys)
        if matches > best.matches and _could_be_header(rows, index, width):
            best = Header(index, row, matches)
    return best


def usual_width(records: Sequence[Record]) -> int:
    """The number of fields that accounts for most cells."""
    widths = Counter(map(len, records))
    return max(widths, key=lambda width: (widths[width] * (width - 0.5), width))


def _matches(row: Record, keys: set[str]) -> int:
    return len(keys.intersection(map(name_key, row)))


def _could_be_header(rows: Sequence[Record], index: int, width: int) -> bool:
    """A data row can hold a wanted name as a value. Taking it would drop the rows above it."""
    row = rows[index]
    others = [other for other in rows if other != row and len(other) == width]
    recurs = any(a and a == b for other in others for a, b in zip(row, other, strict=False))
    alone = len(row) == 1 < width
    data_above = sum(len(above) == width and all(above) for above in rows[:index]) > 3
    return not (recurs or alone or data_above or any(map(_FIGURE.fullmatch, row)))


def _looks_like_data(cells: Record) -> bool:
    """Numbers can be names, as years and positions are, but then they are whole and rise."""
    figures = [cell for cell in cells if _FIGURE.fullmatch(cell)]
    whole = [int(cell) for cell in figures if cell.isdecimal() and len(cell) < 10]
    rising = len(whole) == len(figures) and whole == sorted(set(whole))
    return not rising and 2 * len(figures) >= len(cells)
