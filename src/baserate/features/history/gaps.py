"""Holes in a stream: silences far longer than is usual, which mean that rows are missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils.formatting import moment
from baserate.errors import InputError
from baserate.features.history.kernels import Floats
from baserate.features.history.plan import DAY, HOUR, Plan
from baserate.features.history.records import ticks
from baserate.tables import Rows, collect, role
from baserate.tables.engines.operations import reduce_batches

_MARGIN = 1.9  # just under 2, so that one missing step of a regular series is a hole
_PERIODS = 4
_MISSING_ROWS = 20  # a silence that would have held fewer may be chance
_SPANS = {"tick": pl.Float64, "first": pl.Float64, "last": pl.Float64}
QUIET = "If nothing happened in that time, pass --allow-gap."


@dataclass(frozen=True)
class Cadence:
    """How steadily the training stream ran.

    Attributes:
        start: The time of its first row.
        tick: A silence up to this long is never a hole.
        silences: The longest usual silence, or one for each weekday on which it may start, from
            Monday. Where keys have their own clocks, the longest between two rows of one key.
        event_rate: The share of its rows that were events.
        event_gap: The mean time from one event to the next.
    """

    start: float
    tick: float
    silences: tuple[float, ...]
    event_rate: float
    event_gap: float

    @classmethod
    def learn(cls, plan: Plan, tables: list[Rows]) -> Self:
        """Measure each table by itself, so that a hole between two is not learned as usual.

        The last is the training table, which has `role.LABEL`.
        """
        time, events = nw.col(role.TIME), nw.col(role.LABEL).cast(nw.Int64).sum()
        ends = [collect(rows.select(low=time.min(), high=time.max())) for rows in tables]
        edges = ticks(pl.concat([column for end in ends for column in end]))
        start, span = float(np.nanmin(edges)), float(np.nanmax(edges) - np.nanmin(edges))
        count, size = collect(tables[-1].select(events.fill_null(0), nw.len())).row(0)
        tick = max(min(plan.scales[0] / 2, span / 2_000, HOUR if plan.dated else span), span / 1e5)
        cadence = cls(
            start, tick, (0.0,), count / size, float(edges[-1] - edges[-2]) / max(count, 1)
        )
        began, ended = np.vstack([_gaps(cadence.spans(rows)) for rows in tables]).T
        lengths = ended - began
        weekly = plan.dated and lengths.max(initial=0) < 7 * DAY
        period = (began - start) // (7 * DAY if weekly else span / _PERIODS)
        by_chance = _MISSING_ROWS * float(edges[-1] - edges[-2]) / size / _MARGIN
        overall = _usual_longest(lengths, period, by_chance)
        if not weekly or span < 7 * DAY * _PERIODS:
            return replace(cadence, silences=(overall,))
        # A shop's weekend must not hide a missing Tuesday.
        days, enough = [_weekday(began) == day for day in range(7)], _PERIODS - 1
        silences = (
            _usual_longest(lengths[on], period[on], by_chance) if on.sum() >= enough else overall
            for on in days
        )
        return replace(cadence, silences=tuple(silences))

    def spans(self, rows: Rows) -> Floats:
        """Give the first and last time in each tick that has rows, in order."""
        found = reduce_batches(rows.select(role.TIME), partial(_spans, self.tick), _merged, _SPANS)
        return found.sort("tick").select("first", "last").to_numpy()

    def limit(self, began: Floats | float) -> Floats:
        """Give the longest silence from each of these times that is no hole."""
        day = _weekday(np.asarray(began)) if len(self.silences) == 7 else 0
        return np.maximum(_MARGIN * np.array(self.silences)[day], self.tick)

    def holes(self, spans: Floats) -> Floats:
        """Give the start and the end of each hole between `spans`."""
        gaps = _gaps(spans)
        return gaps[gaps[:, 1] - gaps[:, 0] > self.limit(gaps[:, 0])]

    def check(self, plan: Plan, earlier: Floats, new: Floats, source: str) -> list[str]:
        """Refuse a hole between the `earlier` spans and the `new`. Describe any other shortfall."""
        if not len(new):
            return []
        first, last, notes = new[0, 0], new[-1, 1], []
        begins = min(first, earlier[:, 0].min(initial=np.inf))
        from_start = begins <= self.start + self.limit(self.start)
        if begins == first and not from_start:
            raise InputError(
                f"{source} holds no row from before {when(plan, first)}, so every key would look "
                "new. Pass the earlier rows with --past. If there are none, pass --allow-gap."
            )
        needed = plan.scales[-1] + (plan.wait or 0)
        if first - begins < needed and not from_start:
            notes.append(
                f"{source} goes back only {plan.length(first - begins)}, and the model looks back "
                f"{plan.length(needed)} or more. Until then, keys look quieter than they are."
            )
        for began, ended in self.holes(np.vstack([earlier, new])):
            if first <= ended <= last and began in earlier[:, 1]:
                raise InputError(
                    f"{self.describe(plan, began, ended)} History would read that as quiet time. "
                    f"Add the missing rows with --past. {QUIET}"
                )
            if first - needed < ended <= last and len(notes) < 3:
                notes.append(f"{self.describe(plan, began, ended)} It counts as quiet time.")
        return notes

    def describe(self, plan: Plan, began: float, ended: float) -> str:
        return (
            f"There is no row between {when(plan, began)} and {when(plan, ended)}, a gap of "
            f"{plan.length(ended - began)}, which is far longer than was usual in training."
        )

    def check_own_clocks(self, plan: Plan, rows: Rows) -> None:
        """Refuse a key that skips part of its life. `rows` hold their features."""
        key, since, limit = plan.keys[0].column, since_last(plan), float(self.limit(0.0))
        gap = nw.coalesce(nw.col(since), nw.col(role.TIME) - self.start + limit / 2)
        skipping = rows.filter(gap > limit, ~nw.col(key).is_null()).select(key, role.TIME, since)
        for value, time, silence in collect(skipping.head(1)).iter_rows():
            self.check_own_clock(plan, value, time, np.nan if silence is None else silence)

    def check_own_clock(self, plan: Plan, value: object, time: float, silence: float) -> None:
        """Check one row, whose key had been silent so long. That is NaN for a key's first row."""
        limit = float(self.limit(0.0))
        if (time - self.start + limit / 2 if np.isnan(silence) else silence) > limit:
            raise InputError(
                f"{plan.keys[0].column} {value!r} lacks the rows just before its time "
                f"{moment(time)}. History would read that as quiet time. Add the missing rows with "
                f"--past. {QUIET}"
            )

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        numbers = {name: float(value) for name, value in state.items() if name != "silences"}
        cadence = cls(silences=tuple(map(float, state["silences"])), **numbers)
        if len(cadence.silences) not in (1, 7) or not cadence.tick > 0:
            raise ValueError("its record of the stream's pace is not valid")
        return cadence


def since_last(plan: Plan) -> str:
    """Name the feature that gives the time since the leading key's last row."""
    return next(feature.name for feature in plan.features if feature.kind == "since_last")


def when(plan: Plan, time: float) -> str:
    return moment(datetime(1970, 1, 1) + timedelta(microseconds=time) if plan.dated else time)


def _usual_longest(lengths: Floats, period: Floats, by_chance: float) -> float:
    """Give the longest silence of a usual period, so that one outage hides no later hole."""
    if not len(lengths):
        return 0.0
    longest = [lengths[period == one].max() for one in np.unique(period)]
    return float(min(max(np.quantile(longest, 0.5, method="higher"), by_chance), max(longest)))


def _weekday(times: Floats) -> Any:
    return (times // DAY + 3).astype(np.intp) % 7


def _gaps(spans: Floats) -> Floats:
    ordered = spans[np.argsort(spans[:, 0])]
    gaps = np.column_stack([np.maximum.accumulate(ordered[:, 1])[:-1], ordered[1:, 0]])
    return gaps[gaps[:, 1] > gaps[:, 0]]


def _spans(tick: float, rows: pl.DataFrame) -> pl.DataFrame:
    times = ticks(rows[role.TIME])
    return _merged(pl.DataFrame({"tick": np.floor(times / tick), "first": times, "last": times}))


def _merged(spans: pl.DataFrame) -> pl.DataFrame:
    return spans.group_by("tick").agg(pl.col("first").min(), pl.col("last").max())
