"""Labels that are still on their way: the delay curve, a window, and the eventual counts."""

from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.evidence.labels.delay import DelayCurve, delay_curve, kaplan_meier
from baserate.evidence.labels.labelling import Labelling, State
from baserate.evidence.labels.states import LabelStates
from baserate.evidence.labels.timeline import CASES, TICK, Timeline, day_number
from baserate.evidence.tallies import ROWS
from baserate.stats import Estimate
from baserate.stats.totals import usual_size
from baserate.tables import role

FEWEST_EVENTS = 10
SUGGESTED_SHARE = 0.95
LEAST_ARRIVED = 0.2
_DRAWS = 4_000


@dataclass(frozen=True)
class LateLabels:
    """What the dates of the outcomes say. `cohorts` lists the periods that are still filling."""

    curve: DelayCurve
    design_effect: float
    as_of: date
    suggested_days: int | None
    window_catches: float | None
    eventual_rate: Estimate
    cohorts: pl.DataFrame

    def arrived(self, ticks: Floats) -> Floats:
        """The share of each day's events that should be in by now."""
        return self.curve.share(day_number(self.as_of) - ticks)

    @property
    def filling(self) -> list[date]:
        """The periods that lack more of their events than a window should."""
        return self.cohorts.filter(pl.col("share_arrived") < SUGGESTED_SHARE)["start"].to_list()

    @property
    def still_to_come(self) -> float:
        """The events expected in the cohorts that have an estimate."""
        return float((self.cohorts["eventual"] - self.cohorts["observed"]).sum())


def late_labels(
    states: LabelStates, line: Timeline | None, positives: pl.DataFrame, seed: int = 0
) -> LateLabels | None:
    """Read the delays from the role columns of the `positives`. None if too few are dated."""
    if line is None or role.KNOWN_AT not in positives or not isinstance(states.as_of, datetime):
        return None
    events = positives.select(
        pl.col(role.TIME).cast(pl.Date).cast(pl.Int64).alias(TICK),
        known=pl.col(role.KNOWN_AT).cast(pl.Date).cast(pl.Int64),
        unit=role.ENTITY if role.ENTITY in positives else role.ROW,
        weight=role.WEIGHT if states.weighted else pl.lit(1.0),
    ).with_columns(period=line.period_of(pl.col(TICK)), delay=pl.col("known") - pl.col(TICK))
    dated = events.filter(pl.col("delay") >= 0, pl.col(TICK) >= line.ticks[TICK].min())
    if dated.height < FEWEST_EVENTS:
        return None
    today, first = day_number(states.as_of.date()), int(dated["known"].to_numpy().min())
    ticks = dated[TICK].to_numpy()
    curve = delay_curve(dated["delay"], today - ticks, first - ticks)
    effect = usual_size(dated.group_by("unit", "period").len()["len"].to_numpy().astype(float))
    volume = _volume(line, today)
    days = _window_days(states.labelling)
    return LateLabels(
        curve=curve,
        design_effect=effect,
        as_of=states.as_of.date(),
        suggested_days=curve.days_to(SUGGESTED_SHARE) if curve.levelled else None,
        window_catches=None if days is None else float(curve.share(days)),
        eventual_rate=_eventual_rate(events, volume, today, effect),
        cohorts=_cohorts(line, curve, events, volume, today, effect, seed),
    )


def _window_days(labelling: Labelling) -> int | None:
    """The window's length from the event, unless statement dates make that differ by row."""
    window = labelling.window
    if window is None or (window.from_statement and role.STATEMENT_DATE in labelling.roles):
        return None
    return window.shortest_days + (labelling.statement_lag or 0) * window.from_statement


def _volume(line: Timeline, today: int) -> pl.DataFrame:
    """For each day so far: the rows that could get a label, and those still without an event."""
    counted = line.ticks.filter(pl.col("state") < State.UNKNOWN, pl.col(TICK) <= today)
    waiting = pl.col(CASES).filter(pl.col("state") != State.POSITIVE)
    return counted.group_by(TICK).agg(pl.col(ROWS).sum(), waiting=waiting.sum()).sort(TICK)


def _eventual_rate(
    events: pl.DataFrame, volume: pl.DataFrame, today: int, effect: float
) -> Estimate:
    """The share of rows reported in the end, following each row for as long as it has existed."""
    delays = events["delay"].fill_null(0).clip(lower_bound=0).to_numpy()
    days = np.concatenate([delays, today - volume[TICK].to_numpy()])
    weights = events["weight"].to_numpy()
    effect *= usual_size(weights)
    rows = np.concatenate([weights, volume["waiting"].to_numpy()])
    survival = kaplan_meier(days, np.arange(len(days)) < len(delays), rows, effect)
    if not len(survival.days):
        return Estimate.undefined("no positive has any weight")
    value, low, high = (
        1 - float(s[-1]) for s in (survival.unreported, survival.high, survival.low)
    )
    return Estimate(value, low, high, "kaplan-meier")


def _cohorts(
    line: Timeline,
    curve: DelayCurve,
    events: pl.DataFrame,
    volume: pl.DataFrame,
    today: int,
    effect: float,
    seed: int,
) -> pl.DataFrame:
    age = np.minimum(today - volume[TICK].to_numpy(), curve.longest)
    share = curve.share(age)
    days = volume.with_columns(
        period=line.period_of(pl.col(TICK)),
        share=share * volume[ROWS].to_numpy(),
        spread=share * np.sqrt(curve.log_variance[age] * effect) * volume[ROWS].to_numpy(),
    )
    periods = days.group_by("period", maintain_order=True).agg(
        pl.col("share", "spread").sum() / pl.col(ROWS).sum(), pl.col(ROWS).sum()
    )
    observed = dict(events["period"].value_counts().rows())
    rng, listed = np.random.default_rng(seed), []
    for period, arrived, spread, rows in periods.sort("period").rows():
        if arrived < 1 - 1e-9:
            seen = observed.get(period, 0)
            found = eventual_count(seen, arrived, spread, effect, rng)
            counts = np.minimum([found.value, found.low, found.high], rows)
            listed.append((line.clock.moment(period), seen, arrived, *counts, found.reason))
    figures = dict.fromkeys(["share_arrived", "eventual", "low", "high"], pl.Float64)
    schema = {"start": pl.Date, "observed": pl.Int64, **figures, "withheld": pl.String}
    return pl.DataFrame(listed, pl.Schema(schema), orient="row").fill_nan(None)


def eventual_count(
    observed: int, arrived: float, spread: float, effect: float, rng: np.random.Generator
) -> Estimate:
    """Predict a cohort's final count when the share `arrived`, give or take `spread`, is in.

    The interval joins three doubts: the cohort's level, the curve, and the chance in what is
    still to come. Events come in bursts of `effect`.
    """
    if arrived < LEAST_ARRIVED or spread > arrived / 2:
        return Estimate.undefined("too little has arrived")
    size = max(arrived * (1 - arrived) / max(spread**2, 1e-12) - 1, 1)
    limits = []
    for pad, chance in ((0, 0.025), (1, 0.975)):
        share = rng.beta(arrived * size + 1 - pad, (1 - arrived) * size + pad, _DRAWS)
        level = rng.gamma(observed / effect + pad, size=_DRAWS)
        bursts = rng.poisson(level * (1 - share) / np.maximum(share, 1e-3))
        # Bursts differ in size, which a sum of exponentials stands in for.
        more = rng.gamma(bursts, effect) if effect > 1.2 else bursts * effect
        limits.append(observed + float(np.quantile(more, chance)))
    value = observed / arrived
    low, high = min(np.floor(limits[0]), value), max(np.ceil(limits[1]), value)
    return Estimate(value, float(low), float(high), "chain ladder")
