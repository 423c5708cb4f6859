"""The careful way to type a column: judge it by its census, and say what stands in the way."""

from collections.abc import Iterable, Mapping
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
    TRUTHS,
    InferredType,
    Kind,
    tidy_text,
)
from baserate.tables.names import quoted
from baserate.tables.parsing import dates, numbers
from baserate.tables.parsing.census import Census, take_census

_ANSWERS = (
    TRUTHS | dict.fromkeys(("1", "1.0", "yes"), True) | dict.fromkeys(("0", "0.0", "no"), False)
)


def decide(
    cells: pl.LazyFrame,
    expected: Mapping[str, Kind],
    fits: Mapping[str, list[InferredType]],
    others: Iterable[InferredType],
    source: Source,
    reading: Reading,
) -> dict[str, InferredType]:
    """Take the one reading that fits a column, or the one in the file's own style, or judge it."""
    findings = {name: found[0] for name, found in fits.items() if len(found) == 1}
    censuses = take_census(cells, [name for name in expected if name not in fits])
    known = [finding.kind for finding in (*others, *findings.values())]
    habits = Habits(
        _only([kind.decimal for kind in known] + [c.proven_mark() for c in censuses.values()]),
        _only([kind.date_order for kind in known] + [c.proven_order() for c in censuses.values()]),
    )
    for name in fits.keys() - findings:
        order = habits.date_order or expected[name].date_order
        for found in fits[name]:
            if found.kind.date_order == order:
                findings[name] = found
    censuses |= take_census(cells, [name for name in fits if name not in findings])
    for name, census in censuses.items():
        findings[name] = Judge(
            name, census, expected[name], habits, cells, source, reading
        ).finding()
    return findings


def _only(values: Iterable[str | None]) -> str | None:
    """The value on which all that have one agree."""
    distinct = set(values) - {None}
    return distinct.pop() if len(distinct) == 1 else None


@dataclass
class Habits:
    """The decimal mark and the date order that a file's other columns have shown."""

    decimal: str | None
    date_order: str | None


@dataclass
class Judge:
    """Decides on one text column."""

    name: str
    census: Census
    expected: Kind
    habits: Habits
    cells: pl.LazyFrame
    source: Source
    reading: Reading

    @property
    def cell(self) -> pl.Expr:
        return numbers.filled(pl.col(self.name))

    def finding(self) -> InferredType:
        census, wanted = self.census, self.expected.type
        if wanted == BOOLEAN or (wanted == EMPTY and census.truths == census.filled > 0):
            return self._boolean()
        if wanted in (TIME, DATE) and (form := self._short_form()):
            return self._short_date(form)
        if wanted == DATE:
            return self._date()
        if wanted == NUMBER and census.truths == census.filled > 0:  # Such as a flag as a score.
            is_true = self.cell.str.to_lowercase().replace_strict(TRUTHS, default=None)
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
        if census.codes and census.digits == census.numbers:
            return self._text(numbers.note_on_codes(self.name))
        measured = census.with_point + census.with_comma > 0
        few_words = census.numbers > words and (
            measured or words == 1 or 9 * words <= census.numbers
        )
        varied = census.numbers_seen >= max(10, 5 * census.words_seen)
        if not words or few_words or varied:
            return self._number()
        if 2 * census.units > census.filled and census.units_seen >= 20:
            has_unit = self.cell.str.contains(numbers.WITH_UNIT)
            return self._trouble(has_unit, "a number with a unit. Remove the units")
        if 5 * census.numbers >= census.filled:
            return self._text(f"Column {self.name!r} mixes numbers and words, and is read as text.")
        return self._text()

    def _text(self, note: str | None = None) -> InferredType:
        return InferredType(Kind(TEXT), tidy_text(pl.col(self.name)), note=note)

    def _boolean(self) -> InferredType:
        values = self.cell.str.to_lowercase().replace_strict(_ANSWERS, default=None)
        unread = values.is_null() & self.cell.is_not_null()
        if self.census.truths < self.census.filled and self._any(unread):
            return self._trouble(unread, "which is neither true nor false. Correct it")
        return InferredType(Kind(BOOLEAN), values)

    def _number(self) -> InferredType:
        census = self.census
        unsure = census.point == census.comma and census.with_point + census.with_comma > 0
        settled = self.reading.decimal or (self._usual_mark() if unsure else None)
        # Several points in one number, in a file of decimal points, are a spreadsheet's damage.
        damaged = not census.with_comma and self.habits.decimal == "."
        mark = settled or ("," if census.comma > census.point and not damaged else ".")
        if (census.point if mark == "." else census.comma) < census.filled:
            unread = ~self.cell.str.contains(numbers.pattern(mark))
            style = f" with a decimal {'point' if mark == '.' else 'comma'}" * (
                census.point != census.comma or bool(self.reading.decimal)
            )
            problem = f"which is no number{style}. Correct it or name it as blank with --missing"
            return self._trouble(unread, problem)
        if unsure and not settled:
            problem = "whose mark may set off decimals or thousands. Pass --decimal point or comma"
            return self._trouble(self.cell.str.contains("[.,]"), problem)
        if census.first_currency != census.last_currency:
            other = self.cell.str.extract(numbers.CURRENCY, 0) == census.last_currency
            problem = f"while other cells are in {census.first_currency}. Convert to one currency"
            return self._trouble(other, problem)
        marked = census.with_point + census.with_comma > 0
        return InferredType(Kind(NUMBER, mark if marked else None), self._numbers(mark))

    def _usual_mark(self) -> str | None:
        """Where fields are split by semicolons, 1.234 is as often a thousand as not."""
        plain = not self.census.with_comma and self.source.separator != ";"
        return self.habits.decimal or self.expected.decimal or ("." if plain else None)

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
            return self._trouble(unread, problem + "--missing")
        return InferredType(Kind(DATE), values)

    def _date(self) -> InferredType:
        census, best = self.census, self.census.best_orders()
        hints = [o for o in (self.habits.date_order, self.expected.date_order) if o in best]
        settled = self.reading.date_order or census.proven_order() or next(iter(hints), None)
        order, zone = settled or best[0], self.reading.time_zone or self.expected.time_zone
        moment = dates.moment(order, zone or "UTC", census.offsets > 0)
        values = dates.of(self.cell, moment if census.times else dates.day(order))
        if getattr(census, order) < census.filled:
            style = f" in the order {order}" * (census.dmy != census.mdy)
            problem = f"which is no date{style}. Correct it or name it as blank with --missing"
            return self._trouble(values.is_null() & self.cell.is_not_null(), problem)
        if not settled and (census.swappable or census.dashed):
            rivals = pl.any_horizontal(dates.day(order) != dates.day(other) for other in best)
            if self._any(differs := dates.of(self.cell, rivals)):
                problem = f"and no date shows the order. Pass --date-order {' or '.join(best)}"
                return self._trouble(differs, problem)
        if 0 < census.offsets < census.times and zone is None:
            problem = "which has no offset while other times do. Name its clock with --time-zone"
            return self._trouble(
                dates.of(self.cell, dates.has_time() & ~dates.has_offset()), problem
            )
        zone = zone or ("UTC" if census.offsets else None)
        return InferredType(Kind(DATE, date_order=settled, time_zone=zone), values)

    def _any(self, condition: pl.Expr) -> bool:
        return bool(collect(self.cells.select(condition.any())).item())

    def _trouble(self, condition: pl.Expr, problem: str) -> InferredType:
        """Name the first cell at fault. The column stays text, so that no cell is lost."""
        first = numbered(self.cells).filter(condition).select(self.name, role.ROW).head(1)
        cell, row = collect(first).row(0)
        way_out = ", or take the column as text with --text" * (self.expected.type == EMPTY)
        message = f"Column {self.name!r} holds {quoted(cell)} at {self.source.place(row)}"
        return InferredType(
            Kind(TEXT), tidy_text(pl.col(self.name)), f"{message}, {problem}{way_out}."
        )
