"""The habits of retraining that a backtest tries, and the one that it recommends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np

from baserate._utils.formatting import number, plural
from baserate.decisions.rule_comparison import paired_saving
from baserate.errors import InputError
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.row_costs import RowCosts
from baserate.options.delays import parse_delay
from baserate.stats import Estimate

Length = timedelta | float
"""A length of time: a duration where the times are dates, and otherwise a number."""
STEPS, MOST_FITS, FEWEST_TESTED = 8, 200, 20
ALPHA = 0.05
_ROUND_DAYS = np.array([1 / 24, 1 / 4, 1, 2, 3, 7, 14, 28, 56, 91, 182, 364])


@dataclass(frozen=True)
class Schedule:
    """The rows from `first` to `last` are tested. A window or an interval of None has no end."""

    first: Any
    last: Any
    windows: list[Length | None]
    intervals: list[Length | None]

    @classmethod
    def of(
        cls, times: np.ndarray, labels: np.ndarray, windows: Sequence[str], intervals: Sequence[str]
    ) -> Self:
        """Test on the later half of the rows. Lengths that are not given follow from its span."""
        ordered, dated = np.sort(times), times.dtype.kind == "M"
        # The ends pass over a stray date.
        places = len(times) // 1_000, len(times) // 2, -1 - len(times) // 1_000
        began, first, last = (
            ordered.astype("M8[us]" if dated else float)[at].item() for at in places
        )
        if not began < first < last:
            raise InputError("A backtest needs rows from many different times. Check --time.")
        if dated and last - first > timedelta(STEPS):
            first = datetime.combine(first.date(), datetime.min.time())
        step, past = _rounded((last - first) / STEPS), first - began
        found = cls(
            first,
            last,
            _lengths(windows, "window", "all", dated)
            or [None, _rounded(past / 2), _rounded(past / 6)],
            _lengths(intervals, "every", "never", dated) or [None, 4 * step, 2 * step, step],
        )
        fits = len(found.windows) * sum((last - first) / one for one in found.intervals if one)
        if fits > 2 * MOST_FITS or len(found.windows) * len(found.cuts) > MOST_FITS:
            raise InputError(
                f"That takes over {MOST_FITS} models. Pass a longer --every, or fewer rows."
            )
        if (tested := int(labels[times >= found.start].sum())) < FEWEST_TESTED:
            raise InputError(
                f"The later half of the table has {plural(tested, 'positive')}, and a backtest "
                f"needs {FEWEST_TESTED}. Add more rows."
            )
        return found

    @property
    def start(self) -> Any:
        return self.on_axis(self.first)

    @staticmethod
    def on_axis(value: datetime | Length) -> Any:
        """Turn a moment or a length into what an array of times compares with."""
        if isinstance(value, datetime):
            return np.datetime64(value)
        return np.timedelta64(value) if isinstance(value, timedelta) else value

    def cuts_of(self, every: Length | None) -> list[Any]:
        """List the moments at which a habit trains. One that would hardly serve is left out."""
        count = 1 if every is None else max(int((self.last - self.first) / every + 0.9), 1)
        return [self.first + number * every if number else self.first for number in range(count)]  # type: ignore[operator]

    @cached_property
    def cuts(self) -> list[Any]:
        return sorted({cut for every in self.intervals for cut in self.cuts_of(every)})

    def served_by(self, cut: Any, times: np.ndarray) -> dict[Length | None, np.ndarray]:
        """Mark, for each interval that trains at `cut`, the rows until it trains again."""
        served = {}
        for every in self.intervals:
            if cut in (cuts := self.cuts_of(every)):
                served[every] = times >= self.on_axis(cut)
                for following in cuts[cuts.index(cut) + 1 :][:1]:
                    served[every] &= times < self.on_axis(following)
        return served

    @staticmethod
    def named(length: Length | None) -> str:
        if not isinstance(length, timedelta):
            return "all earlier rows" if length is None else number(length)
        days = length / timedelta(1)
        size, unit = (days, "day") if days >= 1 else (24 * days, "hour")
        return f"{number(size)} {unit}{'s' * (size != 1)}"


def _rounded(length: Any) -> Any:
    if not isinstance(length, timedelta):
        return float(f"{length:.2g}")
    days = length / timedelta(1)
    if not _ROUND_DAYS[0] <= days <= _ROUND_DAYS[-1]:
        return timedelta(364 * round(days / 364)) if days > 1 else length
    return timedelta(float(_ROUND_DAYS[np.abs(np.log(_ROUND_DAYS / days)).argmin()]))


def _lengths(written: Sequence[str], option: str, endless: str, dated: bool) -> list[Length | None]:
    lengths: list[Length | None] = []
    for one in written:
        try:
            length = None if one.casefold() == endless else parse_delay(one, dated)
        except InputError:
            length = 0
        if length is not None and not length:
            wanted = "a length of time such as 7d or 3m" if dated else "a number above 0"
            raise InputError(f"--{option} must be {wanted}, or {endless}, and got {one!r}.")
        lengths.append(length)
    return list(dict.fromkeys(lengths))


@dataclass(frozen=True)
class Habit:
    """One way to keep a model fresh, and what it cost on the tested rows.

    Attributes:
        window: How much of the past each model is trained on. None is all of it.
        every: The time between retrainings. None is never.
        retrainings: How many it took, after the first model.
        cost: The events that were missed, plus the flags.
        extra_cost: That less the cost of the best habit, paired row by row.
        beaten: Whether the extra cost is beyond noise.
        recall: The share of positives that were flagged.
        cost_by_period: The cost in each of the `periods`.
    """

    window: Length | None
    every: Length | None
    retrainings: int
    cost: Estimate
    extra_cost: Estimate
    beaten: bool
    recall: Estimate
    cost_by_period: list[float]


@dataclass(frozen=True)
class Retraining:
    """The `habits`, from the lowest cost up, on the same `rows`. `periods` are the starts."""

    recommended: Habit
    habits: list[Habit]
    rows: int
    positives: int
    flag_nothing: float
    periods: list[datetime | float]
    last: datetime | float


def compare_habits(
    tested: Evaluation,
    costs: RowCosts,
    times: np.ndarray,
    schedule: Schedule,
    flags: Mapping[tuple[Length | None, Length | None], np.ndarray],
) -> Retraining:
    """Price the shares that each window and interval flagged, and pair each with the best."""
    rows, habits = tested.scored, []
    priced = {habit: tested.cost(shares, costs) for habit, shares in flags.items()}
    ranked = sorted(flags, key=lambda habit: priced[habit].total.value)
    # The best was picked from all the others, so each one-sided test pays for that.
    level = min(1 - 2 * ALPHA / max(len(flags) - 1, 2), 0.99)
    period = np.searchsorted([schedule.on_axis(cut) for cut in schedule.cuts], times, "right") - 1
    loss, fee = costs.stakes(rows.labels)
    for habit in ranked:
        shares = flags[habit]
        extra = paired_saving(rows, costs, flags[ranked[0]], shares, level)
        by_period = np.bincount(
            period, rows.weigh(loss + shares * (fee - loss)), len(schedule.cuts)
        )
        retrainings, recall = (
            len(schedule.cuts_of(habit[1])) - 1,
            tested.operating_point(shares).recall,
        )
        figures = (
            priced[habit].total,
            extra,
            bool(extra.low > 0),
            recall,
            list(map(float, by_period)),
        )
        habits.append(Habit(habit[0], habit[1], retrainings, *figures))
    recommended = min((one for one in habits if not one.beaten), key=lambda one: one.retrainings)
    nothing = priced[ranked[0]].flag_nothing.value
    return Retraining(
        recommended, habits, tested.rows, tested.positives, nothing, schedule.cuts, schedule.last
    )
