"""A hard cap on the number of flags."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from baserate._utils.validation import Floats, check_choice
from baserate.errors import InputError
from baserate.metrics.inputs import Codes, Flags, as_times
from baserate.metrics.top import ROUNDING, fill

_CLOCK_UNITS = {"hour": "h", "day": "D", "week": "D", "month": "M"}
_GRAINS = 20  # A row that takes over a twentieth of a period's room is too coarse for one period.
_LONGEST_POOL = 100
_WRITTEN = re.compile(
    r"(\d{1,3}(?:,\d{3})+|\d*\.?\d+)\s*(%?)\s*(?:(?:/|per\b|an?\b)\s*(hour|day|week|month|file))?"
)


@dataclass(frozen=True)
class Capacity:
    """At most `limit` flags per hour, day, week (from Monday), month or file.

    With `percent`, the limit is that percentage of the period's cases, rounded down.

    >>> print(Capacity.parse("50/day"))
    50 a day
    """

    limit: float
    per: str = "file"
    percent: bool = False

    def __post_init__(self) -> None:
        check_choice(self.per, (*_CLOCK_UNITS, "file"), "The period of a capacity")
        if not isinstance(self.limit, Real) or not (
            0 < self.limit <= 100 if self.percent else self.limit >= 1 and self.limit % 1 == 0
        ):
            raise InputError(
                "A capacity must be a whole number from 1 up, or a percentage such as 2%, "
                f"and got {self.limit!r}{'%' * self.percent}."
            )
        object.__setattr__(self, "limit", float(self.limit) if self.percent else int(self.limit))

    @classmethod
    def parse(cls, written: Any) -> Self:
        """Read 50/day, 300 per week, 500, 500/file or 2%."""
        if isinstance(written, cls):
            return written
        if not (match := _WRITTEN.fullmatch(str(written).strip().casefold())):
            raise InputError(
                f"Cannot read the capacity {written!r}. Write the most flags allowed per hour, "
                "day, week, month or file, such as 50/day, 500 or 2%."
            )
        return cls(float(match[1].replace(",", "")), match[3] or "file", bool(match[2]))

    @property
    def needs_times(self) -> bool:
        return self.per != "file"

    def allowed(self, cases: float) -> int:
        """The most flags in a period that holds this many cases."""
        return math.floor(cases * self.limit / 100 * ROUNDING if self.percent else self.limit)

    def periods(self, times: Any, rows: int) -> Codes:
        """Number each row's calendar period."""
        if not self.needs_times:
            return np.zeros(rows, np.intp)
        moments = None if times is None else as_times(times, rows)
        if moments is None or (rows and moments.dtype.kind != "M"):
            raise InputError(
                f"A capacity of {self} needs the date of each row"
                f"{'' if moments is None else ', and the times are plain numbers'}. Name a date "
                "column (--time, or times=), or cap the whole file, as in --capacity 500."
            )
        periods = moments.astype(f"datetime64[{_CLOCK_UNITS[self.per]}]").astype(np.intp)
        return (periods + 3) // 7 if self.per == "week" else periods  # Day 0 was a Thursday.

    def cap(
        self, priority: Floats, eligible: Flags, periods: Codes, weights: Floats | None = None
    ) -> tuple[Flags, Floats]:
        """Keep the eligible rows of highest priority in each period; the earlier row wins a tie.

        Also returns the share of each row that fits, which is what figures should count.
        """
        flag, share = eligible.copy(), eligible.astype(np.float64)
        order = np.argsort(periods, kind="stable")
        weight = np.ones(len(order)) if weights is None else weights
        members = np.split(order, np.flatnonzero(np.diff(periods[order])) + 1)
        grain = max(1.0, self.allowed(weight.sum() / len(members)) / _GRAINS)
        span = min(math.ceil(weight[eligible].max(initial=0) / grain), len(members), _LONGEST_POOL)
        if span <= 1:
            for period in members:
                room, rows = self.allowed(weight[period].sum()), period[eligible[period]]
                flag[rows], share[rows] = fill(priority[rows], weight[rows], room)
            return flag, share
        heavy = weight > grain
        for pool in np.array_split(np.arange(len(members)), len(members) // span):
            pooled = [members[period] for period in pool]
            for rows, kept, part in self._fill_pool(pooled, priority, eligible, weight, heavy):
                flag[rows], share[rows] = kept, part
        return flag, share

    def _fill_pool(
        self, members: list[Codes], priority: Floats, eligible: Flags, weight: Floats, heavy: Flags
    ) -> Iterator[tuple[Codes, Flags, Floats]]:
        """Spread each heavy row evenly over neighbouring periods, then fill each period.

        A sampled row stands for cases on many days. Left on its own day it would crowd that one,
        and leave all the others free of the false alarms that they really have.
        """
        spread = np.concatenate([period[heavy[period]] for period in members])
        own = [period[~heavy[period]] for period in members]
        rooms = [self.allowed(weight[rows].sum() + weight[spread].sum() / len(own)) for rows in own]
        spread = spread[eligible[spread]]
        in_reach = fill(priority[spread], weight[spread], max(rooms) * len(own))[1] > 0
        rivals, shares = spread[in_reach], np.zeros(len(spread))
        for rows, room in zip(own, rooms, strict=True):
            rows = rows[eligible[rows]]
            sizes = np.r_[weight[rows], weight[rivals] / len(own)]
            kept, part = fill(priority[np.r_[rows, rivals]], sizes, room)
            shares[in_reach] += part[len(rows) :]
            yield rows, kept[: len(rows)], part[: len(rows)]
        yield spread, shares > len(own) / 2, shares / len(own)

    def __str__(self) -> str:
        amount = f"{self.limit:g}% of the cases" if self.percent else f"{self.limit:,}"
        return f"{amount} {'an' if self.per == 'hour' else 'a'} {self.per}"
