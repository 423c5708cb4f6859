"""The quick way to type a column: guess from its first cells, then confirm on all of them."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import polars as pl

from baserate.options.reading import Reading
from baserate.tables import dates, numerals
from baserate.tables.kinds import BOOLEAN, DATE, EMPTY, NUMBER, TEXT, TIME, TRUTHS, Kind, tidy_text

_CLOCK = r"(?:([T ])\d\d?:\d\d(:\d\d)?(\.\d+)?(Z|[-+]\d\d:?\d\d)?)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/])\d\d?\1\d\d?{_CLOCK}")
_YEAR_LAST = re.compile(rf"\d\d?([-/.])\d\d?\1\d{{4}}{_CLOCK}")
_SHORT_DATES = {
    "%Y%m%d": r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$",
    "%Y-%m": r"^[0-9]{4}-[0-9]{2}$",
}
_VALUE = "|".join([*map(numerals.pattern, ".,"), numerals.WITH_UNIT, f"(?i:{dates.PATTERN})"])
_UNTIDY = r"^(?:[\x00-9]|$)|[\x00- ]$|[^\x00-\x7f]"
_MARKERS = list({form for word in numerals.MISSING for form in (word, word.upper(), word.title())})


@dataclass(frozen=True)
class Guess:
    """A cell speaks against the guess if `values` leaves it null, or else if it is a `suspect`."""

    kind: Kind
    values: pl.Expr
    blanks: tuple[str, ...] = ()
    """Cells that may turn null all the same."""
    suspect: pl.Expr | None = None

    def misfits(self, cell: pl.Expr, values: pl.Expr) -> pl.Expr:
        if self.suspect is not None:
            return self.suspect
        unread = values.is_null() & cell.is_not_null()
        return unread & ~cell.is_in(self.blanks) if self.blanks else unread


def guess(sample: pl.Series, expected: Kind, reading: Reading, tidy: bool) -> Guess | None:
    """None if the cells are not all plain and alike, and so need a closer look."""
    cell, sample = pl.col(sample.name), sample.drop_nulls()
    if not len(sample):
        return None
    if found := _plain(sample, cell, expected, reading):
        return found
    is_blank = sample.is_in(_MARKERS)
    if is_blank.all():
        return None
    if is_blank.any() and (found := _plain(sample.filter(~is_blank), cell, expected, reading)):
        return replace(found, blanks=tuple(sample.filter(is_blank).unique()))
    return _words(sample, sample.filter(~is_blank), cell, tidy) if expected.type == EMPTY else None


def _words(sample: pl.Series, filled: pl.Series, cell: pl.Expr, tidy: bool) -> Guess | None:
    if filled[0].strip().lower() in TRUTHS:
        return None
    if filled.str.contains("[0-9]").any() and filled.str.strip_chars().str.contains(_VALUE).any():
        return None
    if sample.str.contains(_UNTIDY).any():
        return Guess(
            Kind(TEXT), tidy_text(cell), suspect=cell.cast(pl.Float64, strict=False).is_finite()
        )
    if tidy:
        return Guess(Kind(TEXT), cell, suspect=cell < ":")
    # Cheaper than `_UNTIDY`, and with the same meaning.
    accented = cell.str.len_bytes() != cell.str.len_chars()
    return Guess(Kind(TEXT), cell, suspect=(cell < ":") | (cell.str.tail(1) <= " ") | accented)


def _plain(sample: pl.Series, cell: pl.Expr, expected: Kind, reading: Reading) -> Guess | None:
    first: str = sample[0]
    if expected.type in (TIME, DATE) and (found := _short_date(sample, cell)):
        return found
    if expected.type in (EMPTY, TIME, NUMBER) and (first[-1:].isdigit() or first.endswith(".")):
        found = _number(sample, cell, expected, reading)
        if found:
            return found
    if expected.type in (EMPTY, TIME, DATE) and first[:1].isdigit():
        return _date(sample, cell, reading.date_order, reading.time_zone or expected.time_zone)
    if expected.type in (EMPTY, BOOLEAN) and first.lower() in TRUTHS:
        return Guess(Kind(BOOLEAN), cell.str.to_lowercase().replace_strict(TRUTHS, default=None))
    return None


def _number(sample: pl.Series, cell: pl.Expr, expected: Kind, reading: Reading) -> Guess | None:
    if "." not in sample[0] and not sample.cast(pl.Int64, strict=False).has_nulls():
        whole = cell.cast(pl.Int64, strict=False)
        padded = cell.str.starts_with("0") & (cell != "0")
        return Guess(
            Kind(NUMBER), pl.when(~padded).then(whole) if expected.type == EMPTY else whole
        )
    for mark in reading.decimal or ".,":
        if numerals.proves_mark(sample[:100].to_list(), mark):
            fits = not _floats(sample, mark).has_nulls()
            return Guess(Kind(NUMBER, mark), _floats(cell, mark)) if fits else None
    return None


def _floats(cells: Any, mark: str) -> Any:
    if mark == ",":  # A point may set off thousands here, so it must fail.
        cells = cells.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def _short_date(sample: pl.Series, cell: pl.Expr) -> Guess | None:
    for form, pattern in _SHORT_DATES.items():
        if re.match(pattern, sample[0]) and sample.str.contains(pattern).all():
            return Guess(Kind(DATE), cell.str.to_date(form, strict=False))
    return None


def _date(sample: pl.Series, cell: pl.Expr, order: str | None, zone: str | None) -> Guess | None:
    """Dates in digits, if the year comes first, or if just one order reads the sample."""
    if first := _YEAR_FIRST.fullmatch(sample[0]):
        return Guess(
            Kind(DATE, time_zone=_clock(first, zone)), _formatted(cell, "Ymd", first, zone)
        )
    if not (first := _YEAR_LAST.fullmatch(sample[0])):
        return None
    readings = {each: _formatted(cell, each[:2] + "Y", first, zone) for each in ("dmy", "mdy")}
    counts = sample.to_frame().select(**readings).null_count()
    fitting = [each for each in readings if order in (None, each) and not counts[each].item()]
    return (
        Guess(Kind(DATE, None, fitting[0], _clock(first, zone)), readings[fitting[0]])
        if len(fitting) == 1
        else None
    )


def _clock(first: re.Match[str], zone: str | None) -> str | None:
    has_offset = first.groups()[-1]
    return zone or ("UTC" if has_offset else None)


def _formatted(cell: pl.Expr, fields: str, first: re.Match[str], zone: str | None) -> pl.Expr:
    mark, between, seconds, fraction, offset = first.groups()
    form = mark.join("%" + letter for letter in fields)
    if between is None:
        values = cell.str.to_date(form, strict=False)
    else:
        form += f"{between}%H:%M" + ":%S" * bool(seconds)
        if fraction:  # A fixed number of digits parses several times faster.
            form += f"%.{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
        values = cell.str.to_datetime(
            form + "%#z" * bool(offset), time_unit="us", strict=False, cache=False
        )
        values = dates.on_clock(values, zone or "UTC") if offset else values
    # The format alone would take 03-04-25 for a day in the year 3.
    earliest = datetime(1000, 1, 1) if between else date(1000, 1, 1)
    return values.clip(earliest).replace(earliest, None)
