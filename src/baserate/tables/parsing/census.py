"""The slow way to type a column: count the cells that fit each way of writing a value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.operations import collect, numbered
from baserate.tables.io.source import Source
from baserate.tables.kinds import (
    BOOLEAN,
    DATE,
    EMPTY,
    NUMBER,
    TEXT,
    TIME,
    InferredType,
    Kind,
    tidy_text,
)
from baserate.tables.names import quoted
from baserate.tables.parsing import dates, numbers
from baserate.tables.target import BOOLEANS, TRUTH_WORDS

_COLUMN, _CELL = role.PREFIX + "column", role.PREFIX + "cell"
_TRUTH_VALUES = TRUTH_WORDS | {word[0]: truth for word, truth in TRUTH_WORDS.items()}
_TRUTH_VALUES |= {"1": True, "1.0": True, "0": False, "0.0": False}


@dataclass(frozen=True)
class Census:
    """Counts of cells, but for the fields that end in `_seen`, which count distinct values."""

    written: int = 0
    filled: int = 0
    truths: int = 0
    answers: int = 0
    """True and false, and also yes and no or their initials."""
    point: int = 0
    comma: int = 0
    numbers: int = 0
    plain: int = 0
    with_point: int = 0
    with_comma: int = 0
    fractional: int = 0
    digits: int = 0
    codes: int = 0
    """Digits that a number would not keep: with leading zeros, or too many."""
    like_exponents: int = 0
    overflows: int = 0
    coded: int = 0
    """Words that are written as codes are."""
    coded_seen: int = 0
    integers: int = 0
    units: int = 0
    first_currency: str | None = None
    last_currency: str | None = None
    numbers_seen: int = 0
    words_seen: int = 0
    units_seen: int = 0
    dmy: int = 0
    mdy: int = 0
    ymd: int = 0
    swappable: int = 0
    dashed: int = 0
    times: int = 0
    offsets: int = 0

    def proven_mark(self) -> str | None:
        """The decimal mark, if it occurs and only it reads every number."""
        if self.point == self.numbers > self.comma and self.with_point:
            return "."
        return "," if self.comma == self.numbers > self.point and self.with_comma else None

    def holds_codes(self) -> bool:
        """Tell codes from a measurement with a stray word, where numbers far outnumber words."""
        if 2 * self.coded <= self.filled - self.numbers:
            return False
        is_lone = self.coded == 1 or (self.coded_seen == 1 and self.with_point + self.with_comma)
        return self.numbers_seen <= (20 if is_lone else 100 * self.coded_seen)

    def best_orders(self) -> list[str]:
        """The orders that read most dates."""
        counts = {"dmy": self.dmy, "mdy": self.mdy, "ymd": self.ymd if self.dashed else 0}
        return [order for order, count in counts.items() if count == max(counts.values())]

    def proven_order(self) -> str | None:
        best = self.best_orders()
        return best[0] if len(best) == 1 else None


def take_census(cells: pl.LazyFrame, columns: Sequence[str]) -> dict[str, Census]:
    """Count in one pass. The columns are stacked, so the query does not grow with their number."""
    if not columns:
        return {}
    stacked = cells.select(columns).unpivot(variable_name=_COLUMN, value_name=_CELL).drop_nulls()
    cell = pl.col("cell")
    forms = (
        stacked.with_columns(cell=numbers.filled(pl.col(_CELL)))
        .with_columns(
            point=cell.str.contains(numbers.pattern(".")),
            comma=cell.str.contains(numbers.pattern(",")),
        )
        .with_columns(
            number=pl.when(pl.col("point") | pl.col("comma")).then(cell),
            word=pl.when(~pl.col("point") & ~pl.col("comma")).then(cell),
        )
        .with_columns(parts=dates.with_parts(pl.col("word"), **_date_figures()))
        .unnest("parts")
    )
    counted = collect(forms.group_by(_COLUMN).agg(**_number_counts(), **_date_counts()))
    taken = {row.pop(_COLUMN): Census(**row) for row in counted.iter_rows(named=True)}
    return {name: taken.get(name, Census()) for name in columns}


def _number_counts() -> dict[str, pl.Expr]:
    number, word = pl.col("number"), pl.col("word")
    currency = number.str.extract(numbers.CURRENCY, 0)
    digits, integer = number.str.contains("^-?[0-9]+$"), number.cast(pl.Int64, strict=False)
    has_unit, is_coded = word.str.contains(numbers.WITH_UNIT), word.str.contains(numbers.CODE)
    return {
        "written": (pl.col(_CELL).str.strip_chars() != "").sum(),
        "filled": pl.col("cell").count(),
        "truths": word.str.to_lowercase().is_in(list(BOOLEANS)).sum(),
        "answers": word.str.to_lowercase().is_in(list(_TRUTH_VALUES)).sum(),
        "point": pl.col("point").sum(),
        "comma": pl.col("comma").sum(),
        "numbers": number.count(),
        "plain": number.cast(pl.Float64, strict=False).count(),
        "with_point": number.str.contains(".", literal=True).sum(),
        "with_comma": number.str.contains(",", literal=True).sum(),
        "fractional": number.str.contains(r"%|[0-9.,][eE][-+0-9]|(?i:inf)|^.{19}").sum(),
        "digits": digits.sum(),
        "codes": (digits & (number.str.contains("^0.") | integer.is_null())).sum(),
        "like_exponents": number.str.contains(numbers.LIKE_EXPONENT).sum(),
        "overflows": _overflows(number).sum(),
        "coded": is_coded.sum(),
        "coded_seen": word.filter(is_coded).approx_n_unique(),
        "integers": integer.count(),
        "units": has_unit.sum(),
        "first_currency": currency.min(),
        "last_currency": currency.max(),
        "numbers_seen": number.approx_n_unique(),
        "words_seen": word.approx_n_unique(),
        "units_seen": pl.when(has_unit).then(word).approx_n_unique(),
    }


def _overflows(number: pl.Expr) -> pl.Expr:
    value = number.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return value.is_infinite() & number.str.contains("[0-9]")


def _date_figures() -> dict[str, pl.Expr]:
    return {order: dates.day(order) for order in dates.ORDERS} | {
        "at": dates.time_of_day(),
        "dashed": dates.may_start_with_year(),
        "times": dates.has_time(),
        "offsets": dates.has_offset(),
    }


def _date_counts() -> dict[str, pl.Expr]:
    dmy, mdy, ymd = map(pl.col, dates.ORDERS)
    return {
        **{o: (pl.col(o).is_not_null() & pl.col("at").is_not_null()).sum() for o in dates.ORDERS},
        "swappable": (dmy != mdy).sum(),
        "dashed": (pl.col("dashed") & ymd.ne_missing(dmy) & ymd.is_not_null()).sum(),
        "times": pl.col("times").sum(),
        "offsets": pl.col("offsets").sum(),
    }


def agreed(values: Iterable[str | None]) -> str | None:
    """Return the value on which all that have one agree."""
    distinct = set(values) - {None}
    return distinct.pop() if len(distinct) == 1 else None


@dataclass
class Conventions:
    """What a file's other columns have shown."""

    decimal: str | None
    date_order: str | None
    clock: str | None
    """The zone to which times with an offset are converted. None keeps them as written."""


@dataclass
class Diagnosis:
    """Types a column that no cast reads, or names the cell that stands in the way."""

    name: str
    census: Census
    expected: Kind
    conventions: Conventions
    cells: pl.LazyFrame
    source: Source
    reading: Reading

    @property
    def cell(self) -> pl.Expr:
        return numbers.filled(pl.col(self.name))

    def inferred_type(self) -> InferredType:
        census, wanted = self.census, self.expected.type
        if wanted == BOOLEAN or (wanted == EMPTY and census.truths == census.filled > 0):
            return self._boolean()
        if wanted in (TIME, DATE) and (form := self._short_form()):
            return self._short_date(form)
        if wanted == DATE:
            return self._date()
        if wanted == NUMBER and census.answers == census.filled > 0:  # Such as a flag as a score.
            is_true = self.cell.str.to_lowercase().replace_strict(_TRUTH_VALUES, default=None)
            return InferredType(Kind(NUMBER), is_true.cast(pl.Int64))
        if wanted == NUMBER:
            return self._number()
        if not census.filled:
            if census.written and wanted == EMPTY:
                return self._text()
            return InferredType(Kind(EMPTY), pl.lit(None, pl.Float64))
        dated = max(census.dmy, census.mdy, census.ymd)
        if wanted == TIME:
            return self._number() if census.numbers > dated else self._date()
        return self._date() if 2 * dated > census.filled else self._number_or_text()

    def _number_or_text(self) -> InferredType:
        census = self.census
        words = census.filled - census.numbers
        measured = census.with_point + census.with_comma > 0
        if (census.codes and census.digits == census.numbers) or (
            census.like_exponents and not measured
        ):
            return self._text(numbers.note_on_codes(self.name))
        if census.holds_codes():
            note = f"Column {self.name!r} holds codes that look like numbers, and is read as text."
            return self._text(note if census.numbers else None)
        few_words = census.numbers > words and (
            measured or words == 1 or 9 * words <= census.numbers
        )
        varied = census.numbers_seen >= max(10, 5 * census.words_seen)
        if not words or few_words or varied:
            return self._number()
        if 2 * census.units > census.filled and census.units_seen >= 20:
            has_unit = self.cell.str.contains(numbers.WITH_UNIT)
            return self._error(has_unit, "a number with a unit. Remove the units")
        if 5 * census.numbers >= census.filled:
            return self._text(f"Column {self.name!r} mixes numbers and words, and is read as text.")
        return self._text()

    def _text(self, note: str | None = None) -> InferredType:
        return InferredType(Kind(TEXT), tidy_text(pl.col(self.name)), note=note)

    def _boolean(self) -> InferredType:
        values = self.cell.str.to_lowercase().replace_strict(_TRUTH_VALUES, default=None)
        unread = values.is_null() & self.cell.is_not_null()
        if self.census.truths < self.census.filled and self._any(unread):
            return self._error(unread, "which is neither true nor false. Correct it")
        return InferredType(Kind(BOOLEAN), values)

    def _number(self) -> InferredType:
        census = self.census
        unsure = census.point == census.comma and census.with_point + census.with_comma > 0
        settled = self.reading.decimal or (self._usual_mark() if unsure else None)
        # Several points in one number, in a file of decimal points, are a spreadsheet's damage.
        damaged = not census.with_comma and self.conventions.decimal == "."
        mark = settled or ("," if census.comma > census.point and not damaged else ".")
        if (census.point if mark == "." else census.comma) < census.filled:
            unread = ~self.cell.str.contains(numbers.pattern(mark))
            style = f" with a decimal {'point' if mark == '.' else 'comma'}" * (
                census.point != census.comma or bool(self.reading.decimal)
            )
            problem = f"which is no number{style}. Correct it or name it as blank with --missing"
            return self._error(unread, problem)
        if census.overflows:
            problem = (
                "which is too large for a number. Correct it or name it as blank with --missing"
            )
            return self._error(_overflows(self.cell), problem)
        if unsure and not settled:
            problem = "whose mark may set off decimals or thousands. Pass --decimal point or comma"
            return self._error(self.cell.str.contains("[.,]"), problem)
        if census.first_currency != census.last_currency:
            other = self.cell.str.extract(numbers.CURRENCY, 0) == census.last_currency
            problem = f"while other cells are in {census.first_currency}. Convert to one currency"
            return self._error(other, problem)
        marked = census.with_point + census.with_comma > 0
        return InferredType(Kind(NUMBER, mark if marked else None), self._numbers(mark))

    def _usual_mark(self) -> str | None:
        """Where fields are split by semicolons, 1.234 is as often a thousand as not."""
        plain = not self.census.with_comma and self.source.separator != ";"
        return self.conventions.decimal or self.expected.decimal or ("." if plain else None)

    def _numbers(self, mark: str) -> pl.Expr:
        census = self.census
        if census.integers == census.filled > 0:
            return self.cell.cast(pl.Int64, strict=False)
        if census.plain == census.filled and mark == ".":
            return self.cell.cast(pl.Float64, strict=False)
        decimals = census.with_point if mark == "." else census.with_comma
        return numbers.parse(self.cell, mark, whole=not decimals and not census.fractional)

    def _short_form(self) -> str | None:
        shares = {form: self.cell.str.contains(p).mean() for form, p in dates.SHORT_FORMS.items()}
        found = collect(self.cells.select(**shares)).row(0, named=True)
        return next((form for form, share in found.items() if (share or 0) >= 0.5), None)

    def _short_date(self, form: str) -> InferredType:
        values = dates.short(self.cell, form)
        if self._any(unread := values.is_null() & self.cell.is_not_null()):
            problem = "which is no date like the others. Correct it or name it as blank with "
            return self._error(unread, problem + "--missing")
        return InferredType(Kind(DATE), values)

    def _date(self) -> InferredType:
        census, best = self.census, self.census.best_orders()
        hints = [o for o in (self.conventions.date_order, self.expected.date_order) if o in best]
        settled = self.reading.date_order or census.proven_order() or next(iter(hints), None)
        order, zone = settled or best[0], self.reading.time_zone or self.expected.time_zone
        clock = (zone or self.conventions.clock) if census.offsets else None
        moment = dates.moment(order, clock)
        values = dates.of(self.cell, moment if census.times else dates.day(order))
        if getattr(census, order) < census.filled:
            style = f" in the order {order}" * (census.dmy != census.mdy)
            problem = f"which is no date{style}. Correct it or name it as blank with --missing"
            return self._error(values.is_null() & self.cell.is_not_null(), problem)
        if not settled and (census.swappable or census.dashed):
            rivals = pl.any_horizontal(dates.day(order) != dates.day(other) for other in best)
            if self._any(differs := dates.of(self.cell, rivals)):
                problem = f"and no date shows the order. Pass --date-order {' or '.join(best)}"
                return self._error(differs, problem)
        if 0 < census.offsets < census.times and zone is None and clock:
            problem = "which has no offset while other times do. Name its clock with --time-zone"
            return self._error(dates.of(self.cell, dates.has_time() & ~dates.has_offset()), problem)
        return InferredType(Kind(DATE, date_order=settled, time_zone=zone or clock), values)

    def doubt_year_first(self, found: InferredType) -> InferredType:
        """Refuse dates such as 24/07/18 if the year may well come first.

        Read in the wrong order, a few weeks of dates scatter over decades. A single day shows
        nothing, so it is refused only where earlier files did not write their dates this way.
        """
        starts = collect(self.cells.select(self.cell.str.head(9).drop_nulls().unique())).to_series()
        parts = starts.str.extract_groups(dates.SHORT_YEAR).struct.unnest().cast(pl.Int32)
        first, last = (part.drop_nulls() for part in parts)
        as_ymd = starts.to_frame().select(dates.of(pl.first().str.head(8), dates.day("ymd")))
        if first.is_empty() or as_ymd.to_series().has_nulls() or (first == last).all():
            return found
        firsts, lasts = first.n_unique(), last.n_unique()
        if not (2 * firsts < lasts or (self.expected.type == DATE and firsts <= lasts)):
            return found
        problem = f"which may start with the year. Pass --date-order {found.kind.date_order} or ymd"
        return self._error(self.cell.str.contains(dates.SHORT_YEAR), problem)

    def _any(self, condition: pl.Expr) -> bool:
        return bool(collect(self.cells.select(condition.any())).item())

    def _error(self, condition: pl.Expr, problem: str) -> InferredType:
        """Name the first cell at fault. The column stays text, so that no cell is lost."""
        first = numbered(self.cells).filter(condition).select(self.name, role.ROW).head(1)
        cell, row = collect(first).row(0)
        way_out = ", or take the column as text with --text" * (self.expected.type == EMPTY)
        message = f"Column {self.name!r} holds {quoted(cell)} at {self.source.place(row)}"
        return InferredType(
            Kind(TEXT), tidy_text(pl.col(self.name)), f"{message}, {problem}{way_out}."
        )
