"""Count, in one pass, how many cells of each column fit each way of writing a value."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from baserate.tables import role
from baserate.tables.engines.operations import collect
from baserate.tables.kinds import TRUTHS
from baserate.tables.parsing import dates, numbers

_COLUMN, _CELL = role.PREFIX + "column", role.PREFIX + "cell"


@dataclass(frozen=True)
class Census:
    """Counts of cells, but for `numbers_seen`, `words_seen` and `units_seen`: distinct values."""

    written: int = 0
    filled: int = 0
    truths: int = 0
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

    def best_orders(self) -> list[str]:
        """The orders that read most dates."""
        counts = {"dmy": self.dmy, "mdy": self.mdy, "ymd": self.ymd if self.dashed else 0}
        return [order for order, count in counts.items() if count == max(counts.values())]

    def proven_order(self) -> str | None:
        best = self.best_orders()
        return best[0] if len(best) == 1 else None


def take_census(cells: pl.LazyFrame, columns: Sequence[str]) -> dict[str, Census]:
    """All the columns are stacked into one, so the query does not grow with their number."""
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
    has_unit = word.str.contains(numbers.WITH_UNIT)
    return {
        "written": (pl.col(_CELL).str.strip_chars() != "").sum(),
        "filled": pl.col("cell").count(),
        "truths": word.str.to_lowercase().is_in(list(TRUTHS)).sum(),
        "point": pl.col("point").sum(),
        "comma": pl.col("comma").sum(),
        "numbers": number.count(),
        "plain": number.cast(pl.Float64, strict=False).count(),
        "with_point": number.str.contains(".", literal=True).sum(),
        "with_comma": number.str.contains(",", literal=True).sum(),
        "fractional": number.str.contains(r"%|[0-9.,][eE][-+0-9]|(?i:inf)|^.{19}").sum(),
        "digits": digits.sum(),
        "codes": (digits & (number.str.contains("^0.") | integer.is_null())).sum(),
        "integers": integer.count(),
        "units": has_unit.sum(),
        "first_currency": currency.min(),
        "last_currency": currency.max(),
        "numbers_seen": number.approx_n_unique(),
        "words_seen": word.approx_n_unique(),
        "units_seen": pl.when(has_unit).then(word).approx_n_unique(),
    }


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
