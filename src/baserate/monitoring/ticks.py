"""Collected rows on the clock that monitoring counts in."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from baserate.evidence.labels.states import MATURE
from baserate.evidence.labels.timeline import Clock
from baserate.evidence.score_columns import FLAG, SCORE
from baserate.monitoring.aggregates import AFTER, SOURCE
from baserate.tables import role

_DAY = 86_400_000_000
_MOST_OPEN = 0.05


@dataclass(frozen=True)
class Ticks:
    """Where collected moments lie on the clock, counted from the first tick with rows."""

    clock: Clock
    origin: int

    def position(self, moments: pl.Expr) -> pl.Expr:
        if self.clock.dated:
            return (moments.dt.epoch("us") - self.origin * _DAY) / _DAY
        return (moments - self.clock.origin) / self.clock.step - self.origin

    def whole(self, moments: pl.Expr) -> pl.Expr:
        if self.clock.dated:
            return moments.dt.epoch("d").cast(pl.Int64) - self.origin
        return self.position(moments).floor().cast(pl.Int64)

    def at(self, moment: datetime | float) -> float:
        return pl.select(self.position(pl.lit(moment))).item()

    def tick_at(self, moment: datetime | float) -> int:
        return pl.select(self.whole(pl.lit(moment))).item()


def describe_positives(
    positives: pl.DataFrame, cell: pl.Series | pl.Expr, ticks: Ticks, since: datetime | float
) -> pl.DataFrame:
    def given(name: str, otherwise: Any) -> pl.Expr:
        return pl.col(name).fill_null(otherwise) if name in positives else pl.lit(otherwise)

    happened = pl.col(role.TIME)
    known = pl.max_horizontal(happened, role.KNOWN_AT) if role.KNOWN_AT in positives else happened
    named = {"entity": role.ENTITY, "source": SOURCE, "flagged": FLAG}
    described = positives.select(
        **{name: column for name, column in named.items() if column in positives},
        time=ticks.position(happened),
        known=ticks.position(known),
        tick=ticks.whole(happened),
        delay=ticks.whole(known) - ticks.whole(happened),
        after=AFTER,
        cell=cell,
        arrived_after=known >= since,
        mature=MATURE,
        weight=given(role.WEIGHT, 1.0),
        reviewed=given(role.REVIEWED, False),
        review_probability=given(role.REVIEW_PROBABILITY, math.nan),
        score=given(SCORE, math.nan),
    )
    return described.sort("known", "time", maintain_order=True)


def lacks_open_cases(sample: pl.DataFrame, ticks: Ticks, today: int) -> bool:
    """Whether rows join the table only once they close, and many later ones cannot have yet."""
    if role.KNOWN_AT not in sample or sample[role.KNOWN_AT].has_nulls():
        return False
    began, closed = (
        sample.select(ticks.whole(pl.col(name))).to_series().to_numpy()
        for name in (role.TIME, role.KNOWN_AT)
    )
    after = sample[AFTER].to_numpy()
    if closed.max(initial=0) > today or after.all() or not after.any():
        return False
    usual = np.sort((closed - began)[~after])
    in_time = np.searchsorted(usual, today - began[after], "right") / len(usual)
    # Open cases may be there after all, stamped with the date of the extract.
    stamped = np.mean(closed[after] == closed.max())
    return bool(1 - in_time.mean() - stamped > _MOST_OPEN)


def spans(
    sides: pl.DataFrame, since: datetime | float, ticks: Ticks, sample: pl.DataFrame
) -> tuple[float, float]:
    """How long each side lasts. Rows dated by day, week or month stand for the whole of it."""
    first, boundary, last = map(ticks.at, (sides["first"][0], sides["first"][1], sides["last"][1]))
    moments = sample.select(ticks.position(pl.col(role.TIME)).unique().sort()).to_series()
    step = float(np.median(np.diff(moments)))
    if 2 * len(moments) > sample.height:
        boundary = ticks.at(since)
    return boundary - first, last - boundary + step
