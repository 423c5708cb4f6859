"""The figures for each period and each slice, and the positives of each cohort by its age."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl

from baserate.evidence.labels.delay import DelayCurve
from baserate.evidence.labels.late import SUGGESTED_SHARE, eventual_count
from baserate.evidence.labels.timeline import PERIOD_DAYS, Timeline
from baserate.monitoring.aggregates import WINDOW, Aggregates
from baserate.stats import proportion_limits, rate_limits
from baserate.tables import role

AGES = (0, 1, 3, 7, 14, 30, 60, 90, 180, 365, 730)
MOST_SOURCES, MOST_PERIODS = 5, 110
FEWEST_PERIODS, FEWEST_IN_PERIOD = 8, 8


@dataclass(frozen=True, eq=False)
class Summaries:
    """Each rate in `periods` and `slices` comes with `_low` and `_high`, and its counts."""

    period: str
    sources: list[str]
    periods: pl.DataFrame
    slices: pl.DataFrame
    totals: pl.DataFrame
    maturity: pl.DataFrame


def summarise(
    aggregates: Aggregates, curve: DelayCurve | None, burst: float, period: str | None, seed: int
) -> Summaries:
    """`burst` positives count as one in the intervals."""
    period = period or _period_for(aggregates, burst)
    line = Timeline(aggregates.clock, pl.DataFrame(), period)

    def period_of(tick: pl.Expr) -> pl.Expr:
        return line.period_of(tick + aggregates.origin)

    sources, positives = _tallied_positives(aggregates)
    days = _with_arrivals(aggregates, curve, burst)
    describe = _Figures(aggregates, sources, burst, seed)
    cohort = {"start": period_of(pl.col("tick"))}
    days, positives = days.with_columns(**cohort), positives.with_columns(**cohort)
    periods = describe(_sums(days, positives, ["start"]))
    if role.KNOWN_AT in aggregates.has:
        known = positives.group_by(start=period_of(pl.col("tick") + pl.col("delay")))
        periods = periods.join(known.agg(arrivals=pl.len()), "start", "full", coalesce=True)
        periods = periods.with_columns(pl.col("arrivals", "rows", "positives").fill_null(0))
    maturity = (
        _maturity(aggregates, days, positives)
        if role.KNOWN_AT in aggregates.has
        else periods.clear()
    )
    cells = _sums(days, positives, ["cell", "after"])
    return Summaries(
        period if aggregates.clock.dated else "step",
        sources,
        _dated(periods.sort("start"), aggregates),
        describe(_by_slice(aggregates, cells)),
        describe(cells.drop("cell").group_by("after").sum().sort("after")),
        _dated(maturity, aggregates),
    )


def _period_for(aggregates: Aggregates, burst: float) -> str:
    """The shortest that fits on a page and holds enough events, unless the next leaves too few."""
    for (name, days), (_, longer) in pairwise(PERIOD_DAYS.items()):
        periods = (aggregates.today + 1) / days
        events = aggregates.events.weight.sum() / burst / periods
        too_coarse = (
            min(aggregates.spans) < 2 * longer or aggregates.today < FEWEST_PERIODS * longer
        )
        if periods <= MOST_PERIODS and (events >= FEWEST_IN_PERIOD or too_coarse):
            return name
    return "year"


def _dated(table: pl.DataFrame, aggregates: Aggregates) -> pl.DataFrame:
    return table.with_columns(start=pl.Series([aggregates.clock.moment(t) for t in table["start"]]))


def _tallied_positives(aggregates: Aggregates) -> tuple[list[str], pl.DataFrame]:
    """The ways in which positives entered, and a column of counts for each figure."""
    positives, source = aggregates.positives, None
    if "source" in positives:
        source = pl.col("source").cast(pl.String).fill_null("(blank)")
        ranked = positives.group_by(source).len().sort("len", "source", descending=[True, False])
        common = ranked["source"].head(MOST_SOURCES).implode()
        source = pl.when(source.is_in(common)).then(source).otherwise(pl.lit("(other)"))
    elif role.REVIEWED in aggregates.has:
        source = pl.when("reviewed").then(pl.lit("review")).otherwise(pl.lit("later report"))
    ways = [] if source is None else positives.select(source).to_series().unique().sort().to_list()
    counts = {"positives": pl.lit(1), "weighted": pl.col("weight")}
    counts |= {f"source_{index}": source == way for index, way in enumerate(ways)}
    if "alerts" in aggregates.sums:
        counts["caught"] = pl.col("flagged").fill_null(False) * pl.col("weight")
    sums = {name: count.cast(pl.Float64) for name, count in counts.items()}
    return ways, positives.select("tick", "delay", "cell", "after", **sums)


def _with_arrivals(aggregates: Aggregates, curve: DelayCurve | None, burst: float) -> pl.DataFrame:
    """Add the rows, and the expected positives, in proportion to the labels that should be in."""
    days, age = aggregates.days, aggregates.today - aggregates.sums["tick"]
    if curve is None:
        return days if WINDOW in aggregates.has else days.drop("mature")
    share = curve.share(age)
    error = np.sqrt(curve.log_variance[np.minimum(age, curve.longest)] * burst)
    added = {"arrived": pl.col("rows") * share, "spread": pl.col("rows") * (share * error)}
    if WINDOW not in aggregates.has:
        added["mature"] = pl.col("rows") * (share >= SUGGESTED_SHARE)
    if "expected" in days:
        added["expected"] = pl.col("expected") * share
    return days.with_columns(**added)


def _sums(days: pl.DataFrame, positives: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    rows, events = (one.group_by(keys).agg(pl.col(pl.Float64).sum()) for one in (days, positives))
    return rows.join(events, keys, "left").fill_null(0).sort(keys)


def _by_slice(aggregates: Aggregates, cells: pl.DataFrame) -> pl.DataFrame:
    parts = [cells.clear().select(pl.lit("").alias("slice"), pl.exclude("cell"))]
    for grouping in aggregates.strata.singles:
        named = cells.with_columns(
            slice=pl.Series(grouping.names).gather(grouping.of_cell[cells["cell"]])
        )
        parts.append(named.drop("cell").group_by("slice", "after").sum().sort("slice", "after"))
    return pl.concat(parts, how="diagonal")


@dataclass(frozen=True, eq=False)
class _Figures:
    aggregates: Aggregates
    sources: list[str]
    burst: float
    seed: int

    def __call__(self, sums: pl.DataFrame) -> pl.DataFrame:
        has, rows = self.aggregates.has, sums["rows"]
        figures: dict[str, pl.Series] = {
            name: sums[name].cast(pl.Int64) for name in ("rows", "positives")
        }
        figures["exposure"] = sums["labelled"]
        if self.sources:
            counts = {way: sums[f"source_{i}"].cast(pl.Int64) for i, way in enumerate(self.sources)}
            figures["sources"] = pl.DataFrame(counts).to_struct()
        figures |= _ratio(
            "rate", sums["weighted"], sums["labelled"], self.burst, role.EXPOSURE not in has
        )
        if "mature" in sums:
            figures["share_mature"] = sums["mature"] / rows
        if "reviewed" in sums:
            figures |= {
                "reviewed": sums["reviewed"],
                **_ratio("review_rate", sums["reviewed"], rows),
            }
        if "arrived" in sums:
            figures |= self._eventual(sums)
        figures |= self._of_model(sums)
        keys = [name for name in ("start", "slice", "after") if name in sums]
        return sums.select(*keys, **figures).fill_nan(None)

    def _of_model(self, sums: pl.DataFrame) -> dict[str, pl.Series]:
        figures: dict[str, pl.Series] = {}
        if "alerts" in sums:
            figures |= {"alerts": sums["alerts"].cast(pl.Int64), "caught": sums["caught"]}
            figures |= _ratio("alert_rate", sums["alerts"], sums["rows"])
            figures |= _ratio("precision", sums["caught"], sums["judged_alerts"], self.burst)
            figures |= _ratio("recall", sums["caught"], sums["weighted"], self.burst)
        if "expected" in sums:
            figures["expected"] = sums["expected"]
            figures |= _ratio(
                "observed_over_expected", sums["weighted"], sums["expected"], self.burst, False
            )
        return figures

    def _eventual(self, sums: pl.DataFrame) -> dict[str, pl.Series]:
        rng, seen, rows = np.random.default_rng(self.seed), sums["positives"], sums["rows"]
        arrived, spread = sums["arrived"] / rows, sums["spread"] / rows

        @cache
        def predict(count: float, share: float, doubt: float) -> tuple[float, float, float]:
            if share >= 1:
                return count, count, count
            found = eventual_count(int(count), share, doubt, self.burst, rng)
            return found.value, found.low, found.high

        rounded = zip(seen, arrived.round(2), spread.round(2), strict=True)
        values = np.reshape([predict(*cohort) for cohort in rounded], (-1, 3)).T
        values = np.minimum(values, rows.to_numpy())
        names = ("eventual", "eventual_low", "eventual_high")
        return {"share_arrived": arrived, **dict(zip(names, map(pl.Series, values), strict=True))}


def _ratio(
    name: str, part: pl.Series, whole: pl.Series, burst: float = 1.0, share: bool = True
) -> dict[str, pl.Series]:
    top, bottom = part.to_numpy(), whole.to_numpy()
    usable = np.where(bottom > 0, bottom, 1)

    def limits(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # However bursty the events are, what was seen at all is at least one burst.
        size = np.where(seen > 0, np.minimum(seen, burst), burst)
        if share:
            return proportion_limits(np.minimum(top, usable) / size, usable / size)
        return rate_limits(top / size, usable / size)

    low, high = limits(top)[0], limits(usable - top if share else np.zeros(len(top)))[1]
    columns = (np.where(bottom > 0, one, np.nan) for one in (top / usable, low, high))
    return {
        name + end: pl.Series(one) for end, one in zip(("", "_low", "_high"), columns, strict=True)
    }


def _maturity(aggregates: Aggregates, days: pl.DataFrame, positives: pl.DataFrame) -> pl.DataFrame:
    """The rate that each cohort showed at each age that all of its rows have reached."""
    longest = int(aggregates.events.delay.max(initial=0))
    ages = [age for before, age in zip((-1, *AGES), AGES, strict=False) if before < longest]
    cohorts = days.group_by("start").agg(
        exposure=pl.col("labelled").sum(), last=pl.col("tick").max()
    )
    grid = cohorts.join(pl.DataFrame({"age": ages}), how="cross")
    grid = grid.filter(pl.col("age") <= aggregates.today - pl.col("last"), pl.col("exposure") > 0)
    by_delay = positives.group_by("start", "delay").agg(pl.col("weighted").sum())
    in_time = pl.col("weighted").filter(pl.col("delay") <= pl.col("age")).sum()
    counted = (
        grid.join(by_delay, "start", "left")
        .group_by("start", "age", "exposure")
        .agg(positives=in_time)
    )
    return counted.with_columns(rate=pl.col("positives") / pl.col("exposure")).sort("start", "age")
