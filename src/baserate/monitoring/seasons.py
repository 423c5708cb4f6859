"""Compare like with like where the baseline holds a whole cycle: a year, or some weeks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.sequential_test import BIN_WIDTHS, dispersion
from baserate.stats import special

YEAR, WEEKS, WEEK = 365.25, 52, 7
SHORTEST_YEAR, FEWEST_WEEKS = 360, 4
# A season that is missed causes false alarms, and one that is imagined only costs some power.
YEARLY_LEVEL, WEEKLY_LEVEL = 0.1, 0.001


@dataclass(frozen=True, eq=False)
class Season:
    """The `phase` of each tick: its week of the year or its weekday. With no `cycle`, all are 0."""

    cycle: str | None
    phase: np.ndarray

    @classmethod
    def of(
        cls, aggregates: Aggregates, counts: np.ndarray, exposure: np.ndarray, least: float = 1.0
    ) -> Self:
        """Test the baseline's `counts` by tick for a cycle. `least` is their least dispersion."""
        days = np.arange(aggregates.today + 1) - aggregates.start
        counts, exposure = counts[: aggregates.start], exposure[: aggregates.start]
        length = aggregates.spans[0] * (aggregates.clock.dated and counts.sum() > 0)
        if length >= SHORTEST_YEAR:
            yearly = cls("year", (days % YEAR * WEEKS / YEAR).astype(np.int64))
            week, spread = yearly.phase[: len(counts)], yearly.dispersion(counts, exposure, least)
            chances = (test(week, counts, exposure, spread) for test in (_by_month, _as_wave))
            if min(chances) < YEARLY_LEVEL:
                return yearly
        if length >= FEWEST_WEEKS * WEEK:
            weekly = cls("week", days % WEEK)
            day = weekly.phase[: len(counts)]
            # Most series fail at the least dispersion, which needs no computing.
            if _uneven(day, counts, exposure, least) < WEEKLY_LEVEL:
                spread = weekly.dispersion(counts, exposure, least)
                if _uneven(day, counts, exposure, spread) < WEEKLY_LEVEL:
                    return weekly
        return cls(None, np.zeros_like(days))

    @property
    def phases(self) -> int:
        return {"year": WEEKS, "week": WEEK, None: 1}[self.cycle]

    def by_phase(self, by_tick: np.ndarray) -> np.ndarray:
        return np.bincount(self.phase[: len(by_tick)], by_tick, self.phases)

    def matching(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Weigh each tick so that the exposure `before` has the phases of that `after`.

        The weights are scaled so that a weighted count is worth as many plain ones (Kish).
        """
        if self.cycle is None:
            return np.ones(len(self.phase))
        held = self.by_phase(before)
        weight = _divided(self.by_phase(after), held)
        return (weight * _divided(weight @ held, weight**2 @ held))[self.phase]

    def dispersion(
        self,
        counts: np.ndarray,
        exposure: np.ndarray,
        least: float = 1.0,
        *,
        bursty: bool = True,
        widths: tuple[int, ...] = BIN_WIDTHS,
    ) -> float:
        """Measure the dispersion of the baseline's counts, less what the cycle explains."""
        if self.cycle == "week":
            rates = _divided(self.by_phase(counts), self.by_phase(exposure))
            exposure = exposure * rates[self.phase[: len(counts)]]
            fitted = 1 - WEEK / len(counts)
            return (
                dispersion(counts, exposure, least * fitted, bursty=bursty, widths=widths) / fitted
            )
        # From one four weeks to the next, a yearly season would pass for noise.
        widths = widths[:2] if self.cycle else widths
        return dispersion(counts, exposure, least, bursty=bursty, widths=widths)


def _divided(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.inf)


def _uneven(group: np.ndarray, counts: np.ndarray, exposure: np.ndarray, spread: float) -> float:
    """Give the p-value of Pearson's test that the groups share one rate."""
    seen, size = np.bincount(group, counts), np.bincount(group, exposure)
    expected = size * _divided(seen.sum(), size.sum())
    statistic = _divided((seen - expected) ** 2, expected).sum() / spread
    return float(special.chdtrc(max(np.count_nonzero(size) - 1, 1), statistic))


def _by_month(week: np.ndarray, counts: np.ndarray, exposure: np.ndarray, spread: float) -> float:
    return _uneven(week // 4, counts, exposure, spread)


def _as_wave(week: np.ndarray, counts: np.ndarray, exposure: np.ndarray, spread: float) -> float:
    """Give the p-value of the score test for one smooth wave a year."""
    wave = np.exp(2j * np.pi * week / WEEKS)
    residual = counts - exposure * _divided(counts.sum(), exposure.sum())
    return float(np.exp(-(abs(wave @ residual) ** 2) / (counts.sum() * spread)))
