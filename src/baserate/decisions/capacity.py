"""A hard cap on the number of flags."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.formatting import count, plural
from baserate._utils.validation import Floats, check_choice
from baserate.errors import InputError
from baserate.metrics.inputs import PERIOD_UNITS, Codes, Flags, as_times, as_units, calendar_periods
from baserate.metrics.top import ROUNDING, EntityPeriods, fill

_GRAINS = 20  # A row that takes over a twentieth of a period's room is too coarse for one period.
_LONGEST_POOL = 100
_WRITTEN = re.compile(
    r"(\d{1,3}(?:,\d{3})+|\d*\.?\d+)\s*(%?)\s*(?:(?:of\s+(?:the\s+)?)?(entit(?:y|ies))|rows?)?"
    r"\s*(?:(?:/|per\b|an?\b)\s*(hour|day|week|month|file))?"
)


@dataclass(frozen=True)
class Capacity:
    """Cap the number of rows, or of entities, that are flagged in a period.

    Parameters:
        limit: The most that may be flagged.
        per: "hour", "day", "week" (from Monday), "month" or "file".
        percent: Whether `limit` is a percentage of the period's rows or entities, rounded down.
        entities: Whether `limit` counts entities. An entity ranks by its top row in the period, and
            all its rows that pass the rule are flagged.

    Attributes:
        needs_times: Whether the cap is per period, and not per file.

    Examples:
        >>> print(Capacity.parse("50/day"))
        50 a day
        >>> print(Capacity(100, "day", entities=True))
        100 entities a day
    """

    limit: float
    per: str = "file"
    percent: bool = False
    entities: bool = False

    def __post_init__(self) -> None:
        check_choice(self.per, (*PERIOD_UNITS, "file"), "The period of a capacity")
        if not isinstance(self.limit, Real) or not (
            0 < self.limit <= 100 if self.percent else self.limit >= 1 and self.limit % 1 == 0
        ):
            raise InputError(
                "A capacity must be a whole number from 1 up, or a percentage such as 2%, "
                f"and got {self.limit!r}{'%' * self.percent}."
            )
        object.__setattr__(self, "limit", float(self.limit) if self.percent else int(self.limit))

    @classmethod
    def parse(cls, written: object) -> Self:
        """Read a capacity as `--capacity` takes it.

        Parameters:
            written: Text such as "50/day", "300 per week", "500", "2%" or "100 entities/day".

        Returns:
            The capacity.
        """
        if isinstance(written, cls):
            return written
        if not (match := _WRITTEN.fullmatch(str(written).strip().casefold())):
            raise InputError(
                f"Cannot read the capacity {written!r}. Write the most flags allowed per hour, "
                "day, week, month or file, such as 50/day, 500, 2% or '100 entities/day'."
            )
        return cls(
            float(match[1].replace(",", "")), match[4] or "file", bool(match[2]), bool(match[3])
        )

    @property
    def needs_times(self) -> bool:
        return self.per != "file"

    @property
    def runs_on(self) -> bool:
        """Whether the cap means something across batches. A count for each file does not."""
        return self.needs_times or self.percent

    def allowed(self, cases: float) -> int:
        """Compute the room in one period.

        Parameters:
            cases: The number of rows, or of entities, in the period.

        Returns:
            The most that may be flagged.
        """
        return math.floor(cases * self.limit / 100 * ROUNDING if self.percent else self.limit)

    def periods(self, times: ArrayLike | None, rows: int) -> Codes:
        """Number the calendar period of each row.

        Parameters:
            times: Each row's date and time, or None for a cap on the file.
            rows: The number of rows.

        Returns:
            A whole number for each row.
        """
        if not self.needs_times:
            return np.zeros(rows, np.intp)
        moments = None if times is None else as_times(times, rows)
        if moments is None or (rows and moments.dtype.kind != "M"):
            raise InputError(
                f"A capacity of {self} needs the date of each row"
                f"{'' if moments is None else ', and the times are plain numbers'}. Name a date "
                "column (--time, or times=), or cap the whole file, as in --capacity 500."
            )
        return calendar_periods(moments, self.per)

    def cap(
        self,
        priority: Floats,
        eligible: Flags,
        periods: Codes,
        weights: Floats | None = None,
        entities: ArrayLike | None = None,
    ) -> tuple[Flags, Floats]:
        """Keep the eligible rows of highest priority in each period. The earlier row wins a tie.

        Parameters:
            priority: Each row's priority.
            eligible: Whether each row passes the rule.
            periods: What `periods` gave.
            weights: How many cases each row stands for.
            entities: Each row's entity, for a capacity in entities.

        Returns:
            Whether each row is flagged, and the share of it that fits, which figures should count.
        """
        if not self.entities:
            return self._cap_cases(priority, eligible, periods, weights)
        if (codes := as_units(entities, len(priority))) is None:
            raise InputError(
                f"A capacity of {self} needs the entity of each row. Name that column "
                "(--entity, or entities=), or cap the rows, as in --capacity 50/day."
            )
        cases = EntityPeriods.of(codes, periods, np.where(eligible, priority, -np.inf))
        top = cases.top
        kept, share = self._cap_cases(
            priority[top], eligible[top], periods[top], cases.weights(weights)
        )
        return kept[cases.case] & eligible, share[cases.case] * eligible

    def _cap_cases(
        self, priority: Floats, eligible: Flags, periods: Codes, weights: Floats | None
    ) -> tuple[Flags, Floats]:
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
        if self.percent:
            amount = f"{self.limit:g}% of the {'entities' if self.entities else 'cases'}"
        else:
            amount = (
                plural(self.limit, "entity", "entities") if self.entities else count(self.limit)
            )
        return f"{amount} {'an' if self.per == 'hour' else 'a'} {self.per}"
