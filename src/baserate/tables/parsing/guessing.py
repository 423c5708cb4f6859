"""The quick way to type a column: guess from its first cells how all of them are written."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from baserate.options.reading import Reading
from baserate.tables.kinds import (
    BOOLEAN,
    DATE,
    EMPTY,
    NUMBER,
    TEXT,
    TIME,
    TRUTHS,
    InferredType,
    Kind,
    tidy_text,
)
from baserate.tables.parsing import dates, numbers
from baserate.tables.parsing.date_form import DateForm

_VALUE = "|".join([*map(numbers.pattern, ".,"), numbers.WITH_UNIT, f"(?i:{dates.PATTERN})"])
_UNTIDY = r"^(?:[\x00-9]|$)|[\x00- ]$|[^\x00-\x7f]"


@dataclass(frozen=True)
class Guess:
    """A cell speaks against the guess if `values` leaves it null, or else if it is a `suspect`."""

    kind: Kind
    values: pl.Expr
    blanks: tuple[str, ...] = ()
    """Cells that may turn null all the same."""
    suspect: pl.Expr | None = None
    note: str | None = None

    def misfits(self, cell: pl.Expr) -> pl.Expr:
        if self.suspect is not None:
            return self.suspect
        unread = self.values.is_null() & cell.is_not_null()
        return unread & ~cell.is_in(self.blanks) if self.blanks else unread

    def finding(self) -> InferredType:
        return InferredType(self.kind, self.values, note=self.note)


def guess(sample: pl.Series, expected: Kind, reading: Reading, tidy: bool) -> list[Guess]:
    """Empty if the cells are not all plain and alike, and two if dates fit either order."""
    cell, sample = pl.col(sample.name), sample.drop_nulls() if sample.has_nulls() else sample
    if not len(sample):
        return []
    if found := _plain(sample, cell, expected, reading):
        return found
    is_blank = sample.str.strip_chars().str.to_lowercase().is_in(numbers.MISSING)
    if is_blank.all():
        return []
    if is_blank.any() and (found := _plain(sample.filter(~is_blank), cell, expected, reading)):
        return [replace(each, blanks=tuple(sample.filter(is_blank).unique())) for each in found]
    return _words(sample, sample.filter(~is_blank), cell, tidy) if expected.type == EMPTY else []


def _words(sample: pl.Series, filled: pl.Series, cell: pl.Expr, tidy: bool) -> list[Guess]:
    if filled[0].strip().lower() in TRUTHS:
        return []
    if filled.str.contains("[0-9]").any() and filled.str.strip_chars().str.contains(_VALUE).any():
        return []
    if sample.str.contains(_UNTIDY).any():
        is_number = cell.cast(pl.Float64, strict=False).is_finite()
        return [Guess(Kind(TEXT), cell if tidy else tidy_text(cell), suspect=is_number)]
    suspect = cell < ":"
    if not tidy:  # Cheaper than `_UNTIDY`, and with the same meaning.
        suspect |= (cell.str.tail(1) <= " ") | (cell.str.len_bytes() != cell.str.len_chars())
    return [Guess(Kind(TEXT), cell, suspect=suspect)]


def _plain(sample: pl.Series, cell: pl.Expr, expected: Kind, reading: Reading) -> list[Guess]:
    first: str = sample[0]
    for form, pattern in dates.SHORT_FORMS.items() if expected.type in (TIME, DATE) else ():
        if 2 * (fitting := sample.str.contains(pattern).sum()) >= len(sample):
            return [Guess(Kind(DATE), dates.short(cell, form))] if fitting == len(sample) else []
    if expected.type in (EMPTY, TIME, DATE) and (found := _date(sample, cell, expected, reading)):
        return found
    if expected.type in (EMPTY, TIME, NUMBER) and (first[-1:].isdigit() or first.endswith(".")):
        return _whole(sample, cell, expected) or _real(sample, cell, reading)
    if expected.type in (EMPTY, BOOLEAN) and first.lower() in TRUTHS:
        return [Guess(Kind(BOOLEAN), cell.str.to_lowercase().replace_strict(TRUTHS, default=None))]
    return []


def _whole(sample: pl.Series, cell: pl.Expr, expected: Kind) -> list[Guess]:
    if "." in sample[0] or sample.cast(pl.Int64, strict=False).has_nulls():
        return []
    whole = cell.cast(pl.Int64, strict=False)
    if expected.type != EMPTY:
        return [Guess(Kind(NUMBER), whole)]
    if _is_padded(sample).any():
        odd = ~cell.str.contains("^[0-9]+$")
        return [Guess(Kind(TEXT), cell, suspect=odd, note=numbers.note_on_codes(sample.name))]
    return [Guess(Kind(NUMBER), pl.when(~_is_padded(cell)).then(whole))]


def _is_padded(cells: Any) -> Any:
    return cells.str.starts_with("0") & (cells != "0")


def _real(sample: pl.Series, cell: pl.Expr, reading: Reading) -> list[Guess]:
    for mark in reading.decimal or ".,":
        if numbers.proves_mark(sample[:100].to_list(), mark):
            fits = not _floats(sample, mark).has_nulls()
            return [Guess(Kind(NUMBER, mark), _floats(cell, mark))] * fits
    return []


def _floats(cells: Any, mark: str) -> Any:
    if mark == ",":  # A point may set off thousands here, so it must fail.
        cells = cells.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _date(sample: pl.Series, cell: pl.Expr, expected: Kind, reading: Reading) -> list[Guess]:
    """Dates that are all written like the first, in each order that reads the sample."""
    if (form := DateForm.of(sample[0])) is None:
        return []
    zone = reading.time_zone or expected.time_zone or ("UTC" if form.has_offset else None)
    guesses = [
        Guess(
            Kind(DATE, None, order if form.needs_order else None, zone),
            form.read(cell, order, zone),
        )
        for order in form.orders(reading.date_order)
    ]
    if len(guesses) < 2:
        return guesses
    cells = sample.to_frame()
    return [each for each in guesses if not cells.select(each.misfits(cell).any()).item()]
