"""Measures that set positives against an exposure: precision, saving and calibration.

Each is the test of incidence with another denominator: the flags, their cost, or the scores.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from baserate.monitoring import incidence
from baserate.monitoring.causes import AT_ANY_PACE
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.delay_shift import DelayShift
from baserate.monitoring.incidence import Signal, Subset
from baserate.monitoring.performance.outcomes import (
    NAMED_FROM,
    NO_BASELINE,
    BeforeAndAfter,
    Outcomes,
)
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import DOWN, UP, Contrast, log_mean
from baserate.stats import Estimate, rate_limits

MARGIN, CALIBRATION_MARGIN = 0.9, 1.15
# Scores that are further off than this in the baseline were never probabilities.
MOST_MISCALIBRATED = 3
NAMING_LEVEL = math.exp(-NAMED_FROM)
PER_ROWS = 1_000


def compare_precision(outcomes: Outcomes) -> BeforeAndAfter:
    aggregates = outcomes.analysis.aggregates
    sums, events = aggregates.sums, aggregates.events
    alerts = sums["judged_alerts" if sums["labelled_negatives"].any() else "weighted_alerts"]
    rate = _Rate(outcomes, outcomes.readings, events.weight * events.flagged, alerts)
    null = np.where(sums["after"], MARGIN * _left(outcomes), 1)
    signal = rate.test(
        [null * one for one in _with_blanks(outcomes, sums["weighted_alerts"])], DOWN
    )
    found = rate.describe(signal, most=1)
    promised = outcomes.training.promised
    if not ("precision" in promised and "prevalence" in promised and found.after.defined):
        return found
    # Precision follows the event's rate, so it is held to its promise only at the promised rate.
    overall = _Rate(outcomes, outcomes.readings, events.weight, sums["volume"]).estimate(True)
    rarer = min(overall.value / promised["prevalence"].value, 1)
    evidence = rate.below(
        promised["precision"], MARGIN * rarer * outcomes.left_by_review[sums["tick"]]
    )
    logs = [evidence] if found.log_evidence is None else [evidence, found.log_evidence]
    return replace(
        found, promised=promised["precision"], log_evidence=float(log_mean(np.array(logs)))
    )


def compare_saving(outcomes: Outcomes) -> BeforeAndAfter:
    """Compare the money caught, less what the flags cost, in each 1,000 rows."""
    aggregates = outcomes.analysis.aggregates
    sums, events, volume = aggregates.sums, aggregates.events, aggregates.sums["volume"]
    caught = events.weight * events.flagged * events.stake
    rate = _Rate(outcomes, outcomes.readings, caught, volume)

    def net(gross: Estimate, rows: np.ndarray) -> Estimate:
        fees = sums["fees"] @ rows / (volume @ rows or 1)
        value, low, high = (
            PER_ROWS * float(one - fees) for one in (gross.value, gross.low, gross.high)
        )
        return replace(gross, value=value, low=low, high=high)

    earlier = max(np.nan_to_num(net(rate.estimate(False), rate.rows(False)).value) / PER_ROWS, 0)
    # The money that must be caught to pay for the flags and still save as much as before.
    due = sums["fees"] + earlier * volume * np.where(sums["after"], MARGIN, 1)
    due = due * np.where(sums["after"], _left(outcomes), 1)
    found = rate.describe(rate.test(_with_blanks(outcomes, due), DOWN))
    before, after = (rate.rows(side, found.start, found.slice) for side in (False, True))
    return replace(found, before=net(found.before, before), after=net(found.after, after))


def compare_calibration(outcomes: Outcomes) -> BeforeAndAfter | None:
    """Test whether observed over expected positives has moved away from 1."""
    analysis, aggregates = outcomes.analysis, outcomes.analysis.aggregates
    sums, expected = aggregates.sums, aggregates.sums["expected"]
    # Training flatters a model's ranking, but not the sum of its scores.
    rate = _Rate(outcomes, analysis.batch_readings, aggregates.events.weight, expected)
    before = rate.estimate(False)
    if not 1 / MOST_MISCALIBRATED <= before.value <= MOST_MISCALIBRATED:
        return None
    # A move back toward 1 is no harm, where the baseline was clearly off.
    usual = min(max(1, before.low), before.high)
    nulls = {
        UP: max(usual**-2, 1) * CALIBRATION_MARGIN,
        DOWN: min(usual**-2, 1) / CALIBRATION_MARGIN * _left(outcomes),
    }
    signals = [
        rate.test([expected * np.where(sums["after"], null, 1)], way, analysis.subsets)
        for way, null in nulls.items()
    ]
    if not (tested := [one for one in signals if one]):
        return rate.describe(None)
    evidence = float(log_mean(np.array([one.log_evidence for one in tested])))
    found = rate.describe(max(tested, key=lambda one: one.log_evidence))
    return replace(found, log_evidence=evidence)


def _left(outcomes: Outcomes) -> np.ndarray:
    return (outcomes.left_by_review * outcomes.left_by_delay)[
        outcomes.analysis.aggregates.sums["tick"]
    ]


def _with_blanks(outcomes: Outcomes, exposure: np.ndarray) -> list[np.ndarray]:
    """A flagged row with a blank label is either no event, or like the labelled ones."""
    sums = outcomes.analysis.aggregates.sums
    judged, alerts = sums["judged_alerts"], sums["weighted_alerts"]
    if judged.sum() >= 0.999 * alerts.sum() or not sums["labelled_negatives"].any():
        return [exposure]
    by_tick = outcomes.analysis.aggregates.by_tick
    share = (by_tick(judged) + 1e-9) / (by_tick(alerts) + 1e-9)
    return [exposure, exposure * share[sums["tick"]]]


@dataclass(frozen=True, eq=False)
class _Rate:
    """The `weight` of each positive, over the `exposure` of each row of the daily sums."""

    outcomes: Outcomes
    readings: list[Cohorts]
    weight: np.ndarray
    exposure: np.ndarray

    def test(
        self, exposures: list[np.ndarray], direction: int, subsets: list[Subset] | None = None
    ) -> Signal | None:
        """Test against `exposures` that hold the null hypothesis. None if a side has no rows."""
        subsets = subsets or [Subset("caught", self.weight)]
        each = [self._cohorts(one, exposure) for one in self.readings for exposure in exposures]
        if not (
            self.weight[each[0].keep].any() and all(self.rows(side).any() for side in (False, True))
        ):
            return None
        season = self._season(each[0])
        each = [replace(one, season=season) for one in each]
        found = incidence.signal(each, subsets, direction, NAMING_LEVEL)
        burst = max(each[0].aggregates.events.burst(each[0].keep), 1)
        if found.log_evidence >= AT_ANY_PACE and (shift := DelayShift.of(each[0], burst)):
            for reading in filter(None, [shift.changed, *shift.doubts(direction)]):
                doubted = incidence.signal([reading], subsets, direction, NAMING_LEVEL)
                if doubted.log_evidence < AT_ANY_PACE:
                    return doubted
        return found

    def below(self, promised: Estimate, factor: np.ndarray) -> float:
        """Give the log e-value that the later rate is under `factor` times the promised one."""
        aggregates, plain = self.outcomes.analysis.aggregates, self.outcomes.analysis.plain
        spread = plain.contrast(self.weight).dispersion
        count = self.weight @ (self.readings[0].keep & aggregates.events.after) / spread
        expected = promised.value * (self._labelled_exposure() * factor) @ self.rows(True) / spread
        worth = (2 * promised.value / max(promised.value - promised.low, 1e-4)) ** 2
        counts = (np.array([one]) for one in (count, worth, expected / (expected + worth or 1)))
        return Contrast(next(counts), next(counts), next(counts)).log_evidence(DOWN)

    def describe(self, signal: Signal | None, most: float = math.inf) -> BeforeAndAfter:
        start, where = (signal.start, signal.slice) if signal else (None, None)
        before, after = (self.estimate(side, start, where, most) for side in (False, True))
        return BeforeAndAfter(
            before, after, None, signal.log_evidence if signal else None, where, start
        )

    def rows(self, after: bool, start: int | None = None, where: str | None = None) -> np.ndarray:
        """Give the part of each row of the daily sums that counts on one side."""
        aggregates = self.outcomes.analysis.aggregates
        sums = aggregates.sums
        counted = self.readings[0].exposure / np.maximum(sums["volume"], 1e-300)
        return counted * self._within(
            sums["after"], sums["tick"], sums["cell"], after, start, where
        )

    def estimate(
        self,
        after: bool,
        start: int | None = None,
        where: str | None = None,
        most: float = math.inf,
    ) -> Estimate:
        """Estimate the eventual rate on one side, from the labels that should be in."""
        events, plain = self.outcomes.analysis.aggregates.events, self.readings[0]
        inside = self._within(events.after, events.tick, events.cell, after, start, where)
        exposure = self._labelled_exposure() @ self.rows(after, start, where)
        if not exposure:
            return NO_BASELINE if not after else Estimate.undefined("no labelled rows")
        count = self.weight @ (plain.keep & inside)
        spread = events.burst(self.weight * plain.keep) or 1
        limits = rate_limits(count / spread, exposure / spread)
        value, low, high = (min(float(one), most) for one in (count / exposure, *limits))
        return Estimate(value, low, high, "cohorts of equal age")

    def _labelled_exposure(self) -> np.ndarray:
        aggregates = self.outcomes.analysis.aggregates
        arrived = self.outcomes.arrived(self.readings[0], self.weight > 0)
        return self.exposure * arrived[aggregates.today - aggregates.sums["tick"]]

    def _within(
        self,
        side: np.ndarray,
        tick: np.ndarray,
        cell: np.ndarray,
        after: bool,
        start: int | None,
        where: str | None,
    ) -> np.ndarray:
        inside = side & (tick >= (start or 0)) if after else ~side
        strata = self.outcomes.analysis.aggregates.strata
        return inside if where is None else inside & strata.cells_in(where)[cell]

    def _cohorts(self, reading: Cohorts, exposure: np.ndarray) -> Cohorts:
        counted = reading.exposure / np.maximum(reading.aggregates.sums["volume"], 1e-300)
        return replace(reading, exposure=exposure * counted, keep=reading.keep & (self.weight > 0))

    def _season(self, cohorts: Cohorts) -> Season:
        """Follow the event's own season, or one that only this measure has."""
        if cohorts.season.cycle:
            return cohorts.season
        return incidence.season_of(cohorts.aggregates, cohorts.exposure, self.weight * cohorts.keep)
