"""The quick way to type a column: guess from its first cells, then confirm on all of them."""

import re
from dataclasses import dataclass, replace

import polars as pl

from baserate.options.reading import Reading
from baserate.tables import dates, numerals
from baserate.tables.kinds import BOOLEAN, DATE, EMPTY, NUMBER, TEXT, TIME, TRUTHS, Kind, tidy_text

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[-+]\d\d:?\d\d)?)?")
_SHORT_DATES = {
    "%Y%m%d": r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$",
    "%Y-%m": r"^[0-9]{4}-[0-9]{2}$",
}
_VALUE = "|".join([*map(numerals.pattern, ".,"), numerals.WITH_UNIT, f"(?i:{dates.PATTERN})"])
_UNSURE = re.compile(numerals.UNSURE)
_MARKERS = list({form for word in numerals.MISSING for form in (word, word.upper(), word.title())})


@dataclass(frozen=True)
class Guess:
    """`values` is null where a cell does not fit. Only `blanks` may do so if the guess is right."""

    kind: Kind
    values: pl.Expr
    blanks: tuple[str, ...] = ()
    is_float: bool = False

    def misfits(self, cell: pl.Expr, values: pl.Expr) -> pl.Expr:
        """How many cells speak against the guess."""
        if self.kind.type == TEXT:
            return cell.cast(pl.Float64, strict=False).is_finite().sum()
        unread = values.null_count() - cell.null_count()
        return unread - cell.is_in(self.blanks).sum() if self.blanks else unread


def guess(sample: pl.Series, expected: Kind, reading: Reading) -> Guess | None:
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
        return replace(found, blanks=tuple(sample.filter(is_blank).unique()), is_float=False)
    if expected.type == EMPTY and _only_words(sample.filter(~is_blank).str.strip_chars()):
        return Guess(Kind(TEXT), tidy_text(cell))
    return None


def _only_words(sample: pl.Series) -> bool:
    if sample[0].lower() in TRUTHS:
        return False
    return not (sample.str.contains("[0-9]").any() and sample.str.contains(_VALUE).any())


def _plain(sample: pl.Series, cell: pl.Expr, expected: Kind, reading: Reading) -> Guess | None:
    first: str = sample[0]
    if expected.type in (TIME, DATE) and (found := _short_date(sample, cell)):
        return found
    if expected.type in (EMPTY, TIME, NUMBER) and (first[-1:].isdigit() or first.endswith(".")):
        found = _number(sample, cell, expected, reading)
        if found:
            return found
    if expected.type in (EMPTY, TIME, DATE) and (match := _ISO.fullmatch(first)):
        return _iso_date(match, cell, reading.time_zone or expected.time_zone)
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
    if reading.decimal == "," or sample.cast(pl.Float64, strict=False).has_nulls():
        return None
    if any("." in written and not _UNSURE.fullmatch(written) for written in sample.head(100)):
        return Guess(Kind(NUMBER, "."), cell.cast(pl.Float64, strict=False), is_float=True)
    return None


def _short_date(sample: pl.Series, cell: pl.Expr) -> Guess | None:
    for form, pattern in _SHORT_DATES.items():
        if re.match(pattern, sample[0]) and sample.str.contains(pattern).all():
            return Guess(Kind(DATE), cell.str.to_date(form, strict=False))
    return None


def _iso_date(first: re.Match[str], cell: pl.Expr, zone: str | None) -> Guess:
    between, seconds, fraction, offset = first.groups()
    # The format alone would take 03-04-25 for the year 3.
    cell = pl.when(cell.str.slice(4, 1) == "-").then(cell)
    if between is None:
        return Guess(Kind(DATE), cell.str.to_date("%Y-%m-%d", strict=False))
    form = f"%Y-%m-%d{between}%H:%M" + ":%S" * bool(seconds)
    if fraction:  # A fixed number of digits parses several times faster.
        form += f"%.{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
    form += "%#z" * bool(offset)
    values = cell.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    values = dates.on_clock(values, zone or "UTC") if offset else values
    return Guess(Kind(DATE, time_zone=zone), values)
