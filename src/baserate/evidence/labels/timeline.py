"""Label states and reviews over time."""

from dataclasses import dataclass
from datetime import date, timedelta

import narwhals as nw
import polars as pl

from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import MATURE, STATE, LabelStates
from baserate.evidence.labels.stray_dates import credible_ticks
from baserate.evidence.tallies import ROWS, collect_sums, sum_by
from baserate.stats import proportion_limits
from baserate.tables import Rows, collect, role

TICK, CASES = "tick", "cases"
_EPOCH = date(1970, 1, 1)
_NUMERIC_TICKS, _TICKS_IN_STEP = 240, 10
_MOST_PERIODS = 40
PERIOD_DAYS = {"day": 1, "week": 7, "month": 30.5, "quarter": 91.5, "year": 366}
_EVERY = {"day": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH.toordinal()


@dataclass(frozen=True)
class Clock:
    """Time in whole ticks: days for a column of dates, equal steps for one of numbers."""

    origin: float | None = None
    step: float = 1.0

    @classmethod
    def of(cls, rows: Rows) -> "Clock":
        moment = nw.col(role.TIME)
        if not rows.collect_schema()[role.TIME].is_numeric():
            return cls()
        first, last = collect(rows.select(first=moment.min(), last=moment.max())).row(0)
        return cls(first, (last - first) * (1 + 1e-9) / _NUMERIC_TICKS or 1.0)

    @property
    def dated(self) -> bool:
        return self.origin is None

    def tick(self) -> nw.Expr:
        """Cast this to whole numbers once it is collected: engines differ on dates."""
        moment = nw.col(role.TIME)
        return moment.dt.date() if self.dated else ((moment - self.origin) / self.step).floor()

    def moment(self, tick: int) -> date | float:
        if self.origin is None:
            return _EPOCH + timedelta(int(tick))
        return float(f"{self.origin + tick * self.step:.6g}")


@dataclass(frozen=True)
class Timeline:
    """The rows and weighted cases in each state, by tick. `period` is the unit shown."""

    clock: Clock
    ticks: pl.DataFrame
    period: str

    def period_of(self, tick: pl.Expr) -> pl.Expr:
        """The first tick of the period that holds each tick."""
        if not self.clock.dated:
            return tick // _TICKS_IN_STEP * _TICKS_IN_STEP
        return tick.cast(pl.Date).dt.truncate(_EVERY[self.period]).cast(pl.Int64)

    def periods(self, design_effect: float = 1.0) -> pl.DataFrame:
        """For each period: the states, the share mature, the review rate and the rate so far."""
        rows = pl.col(ROWS)
        sums = {state.key: rows.filter(pl.col("state") == state).sum() for state in State}
        sums["share_mature"] = rows.filter("mature").sum() / rows.sum()
        sums["events"] = pl.col(CASES).filter(pl.col("state") == State.POSITIVE).sum()
        sums["labelled"] = pl.col(CASES).filter(pl.col("state") < State.UNKNOWN).sum()
        if "reviewed" in self.ticks:
            sums["review_rate"] = pl.col("reviewed").sum() / rows.sum()
        table = self.ticks.group_by(self.period_of(pl.col(TICK))).agg(rows.sum(), **sums).sort(TICK)
        labelled, events = table["labelled"], table["events"]
        low, high = proportion_limits(events / design_effect, labelled / design_effect)
        rates = {
            "rate": events / labelled,
            "rate_low": pl.Series(low),
            "rate_high": pl.Series(high),
        }
        return table.select(
            pl.Series("start", [self.clock.moment(tick) for tick in table[TICK]]),
            pl.exclude(TICK, "events", "labelled"),
            **{name: pl.when(labelled > 0).then(values) for name, values in rates.items()},
        )


def timeline(states: LabelStates) -> Timeline | None:
    """Count the rows by tick and state, leaving out stray dates. None without times."""
    if role.TIME not in states.labelling.roles:
        return None
    clock = Clock.of(states.rows)
    keys = {TICK: clock.tick(), "state": nw.col(STATE), "mature": nw.col(MATURE)}
    terms = {"reviewed": nw.col(role.REVIEWED)} if role.REVIEWED in states.labelling.roles else {}
    if states.weighted:
        terms[CASES] = nw.col(role.WEIGHT)
    ticks = collect_sums(sum_by(states.rows, keys, terms), keys).cast(
        {TICK: pl.Int64, ROWS: pl.Int64}
    )
    ticks = ticks if states.weighted else ticks.with_columns(pl.col(ROWS).alias(CASES))
    days = ticks.group_by(TICK).agg(pl.col(ROWS).sum()).sort(TICK)
    kept = days[TICK][credible_ticks(days[TICK].to_numpy(), days[ROWS].to_numpy())]
    ticks = ticks.filter(pl.col(TICK).is_between(kept[0], kept[-1]))
    span = ticks.select(pl.col(TICK).max() - pl.col(TICK).min()).item()
    fitting = (name for name, days in PERIOD_DAYS.items() if span / days <= _MOST_PERIODS)
    return Timeline(clock, ticks, next(fitting, "year") if clock.dated else "step")
