"""Measures that are a mean over the positives: recall, the share of money caught, and ROC AUC.

A young cohort lacks more of its missed positives than of its caught ones. Each positive is weighed
for that by its row's age. What is left is a two-by-two table, which the event's rate cannot move.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baserate.monitoring.causes import AT_ANY_PACE
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.delay_shift import DelayShift
from baserate.monitoring.performance.outcomes import (
    NAMED_FROM,
    NO_BASELINE,
    BeforeAndAfter,
    Outcomes,
)
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import UP, decaying_weights, log_mean, odds_log_evidence
from baserate.stats import Estimate, proportion_limits
from baserate.tables import role

# The share of a measure's lead over chance that it must lose to matter.
MARGIN = 0.025
WHOLE, IN_SLICE, LATER = 0.6, 0.2, 0.2
START_STEP = 14
REVIEW_MARGIN, IN_ERRORS = 1.03, 2
FEWEST_EFFECTIVE = 5
Z = 1.96
Paces = tuple[np.ndarray, np.ndarray]
"""For each positive, the share of caught and of missed labels that are in at its row's age."""


@dataclass(frozen=True, eq=False)
class ShareTest:
    """Test whether the mean `value` of the positives, each of some `size`, has fallen.

    `chance` is its value for a useless model. A measure that is `graded` within the caught and the
    missed cannot be tested across a change of review.
    """

    outcomes: Outcomes
    value: np.ndarray
    size: np.ndarray
    promised: Estimate | None
    chance: float = 0.0
    graded: bool = False

    def compare(self) -> BeforeAndAfter:
        found = min(map(self._at_any_pace, self.outcomes.readings), key=_strength)
        plain, aggregates = self.outcomes.readings[0], self.outcomes.analysis.aggregates
        weight = self._weights(plain, self.size, self._paces(plain, self.size))
        weight = weight * self._in_slice(found.slice)
        after, before = self._sides(plain, weight, found.start or aggregates.start)
        spread = self._spread(plain, weight)
        estimates = (self._estimate(side, spread) for side in (before, after))
        return replace(found, before=next(estimates), after=next(estimates))

    def _at_any_pace(self, reading: Cohorts) -> BeforeAndAfter:
        """Test again as if missed labels came sooner, or caught ones later, than they did."""
        found = self._test(reading, self._paces(reading, self._counted))
        if _strength(found) < AT_ANY_PACE or not reading.delay.any():
            return found
        events, caught = reading.aggregates.events, self.outcomes.caught
        age, burst = reading.aggregates.today - events.tick, max(events.burst(reading.keep), 1)
        for missed, among in enumerate((caught, ~caught)):
            counted = self.outcomes.analysis.plain.keep & among & (self._counted > 0)
            shift = DelayShift.of(replace(reading, keep=counted), burst)
            if shift is None:
                continue
            for start, arrived in shift.plausible(UP) if missed else filter(None, [shift.own_pace]):
                paces = list(self._paces(reading, self._counted))
                moved = events.after & (events.tick >= start)
                paces[missed] = np.where(moved, np.maximum(arrived[age], 1e-3), paces[missed])
                doubted = self._test(reading, (paces[0], paces[1]))
                if _strength(doubted) < AT_ANY_PACE:
                    return doubted
        return found

    def _test(self, reading: Cohorts, paces: Paces) -> BeforeAndAfter:
        aggregates, found = (
            reading.aggregates,
            BeforeAndAfter(NO_BASELINE, NO_BASELINE, self.promised, None),
        )
        weight = self._weights(reading, self._counted, paces)
        if not weight[aggregates.events.after].any():
            return found
        spread = self._spread(reading, weight)
        starts = np.arange(aggregates.start, aggregates.sums["tick"].max() + 1, START_STEP)
        stakes = np.append(WHOLE, LATER * decaying_weights(np.arange(len(starts) - 1), 12))
        sides = [
            self._sides(reading, weight / spread, start, np.minimum(*paces)) for start in starts
        ]
        after, before = (np.array([self._table(pair[side]) for pair in sides]).T for side in (0, 1))
        excuse = np.array([self._excuse(start) for start in starts])
        standards = [before] if before[:, 0].sum() >= FEWEST_EFFECTIVE else []
        if self.promised and self._season.cycle != "year":
            standards.append(np.outer(_as_table(self.promised), np.ones(len(starts))))
        if not standards:
            return found
        logs = log_mean(np.array([self._evidence(after, one, excuse) for one in standards]))
        strata, in_slices = aggregates.strata, logs[:1]
        if strata.singles and standards[0] is before:
            parts = [side * share for side in sides[0] for share in (self.value, 1 - self.value)]
            tables = strata.in_slices(np.array(parts), aggregates.events.cell)
            in_slices = self._evidence(tables[:2], tables[2:], excuse[0]) + np.log(strata.weights)
        total = np.logaddexp.reduce(
            np.append(logs + np.log(stakes), in_slices + math.log(IN_SLICE))
        )
        # A part is named only where it shows the fall far better than the whole does.
        in_one = total >= NAMED_FROM and in_slices.max() > logs.max() + math.log(3)
        later = total >= NAMED_FROM and not in_one and logs.max() > logs[0] + math.log(20)
        where = strata.names[in_slices.argmax()] if in_one else None
        start = int(starts[logs.argmax()]) if later else None
        return replace(found, log_evidence=float(total), slice=where, start=start)

    def _evidence(self, after: np.ndarray, before: np.ndarray, excuse: np.ndarray) -> np.ndarray:
        """Each table has the hits in row 0 and the misses in row 1."""
        before = before + 0.25
        usual = before[0] / before.sum(axis=0)
        least = usual - MARGIN * np.maximum(usual - self.chance, 0)
        return odds_log_evidence(after, before, excuse * (1 / least - 1) / (1 / usual - 1))

    def _table(self, weight: np.ndarray) -> tuple[float, float]:
        return weight @ self.value, weight @ (1 - self.value)

    def _paces(self, reading: Cohorts, counted: np.ndarray) -> Paces:
        outcomes, age = self.outcomes, reading.aggregates.today - reading.aggregates.events.tick
        caught, missed = (side & (counted > 0) for side in (outcomes.caught, ~outcomes.caught))
        return outcomes.arrived(reading, caught)[age], outcomes.arrived(reading, missed)[age]

    def _weights(self, reading: Cohorts, counted: np.ndarray, paces: Paces) -> np.ndarray:
        """Weigh the positives so that each cohort has, on average, its eventual mix."""
        caught, weight = self.outcomes.caught, counted * reading.keep
        usual = (weight @ caught + 1) / (weight.sum() + 2)
        by_now = usual * paces[0] + (1 - usual) * paces[1]
        return weight * np.where(caught, paces[1], paces[0]) / by_now

    def _sides(
        self, reading: Cohorts, weight: np.ndarray, start: int, known: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Split the weights into those from `start` on, and those of a like baseline.

        Against rows whose labels are only partly `known`, the baseline is worth only that part.
        """
        aggregates, events = reading.aggregates, reading.aggregates.events
        after, before = weight * (events.after & (events.tick >= start)), weight * ~events.after
        if known is not None and after.any():
            before = before * (after @ known / after.sum())
        if self._season.cycle:
            rows, later = reading.exposure, aggregates.sums["after"]
            window = aggregates.by_tick(rows * later * (aggregates.sums["tick"] >= start))
            before = (
                before
                * self._season.matching(aggregates.by_tick(rows * ~later), window)[events.tick]
            )
        return after, before

    def _spread(self, reading: Cohorts, weight: np.ndarray) -> float:
        """Measure the variance against a binomial one: between episodes, and from day to day."""
        aggregates, events, value = reading.aggregates, reading.aggregates.events, self.value
        if not weight.any():
            return 1.0
        sizes, hits = (np.bincount(events.after, one, 2) for one in (weight, weight * value))
        means = (hits + 0.5 * weight.max()) / (sizes + weight.max())
        residuals = np.bincount(events.episode, weight * (value - means[events.after.astype(int)]))
        # Half of an unseen episode, all missed, keeps a few that agree from looking certain.
        unseen = events.burst(weight) ** 2 / 2
        clustered = ((residuals**2).sum() + unseen) / (sizes @ (means * (1 - means)))
        mean = hits.sum() / sizes.sum()
        misses, totals = (
            np.bincount(events.tick, one, aggregates.today + 1)
            for one in (weight * (1 - value), weight)
        )
        mean = min(max(mean, 0.01), 0.99)
        # The change itself must not pass for noise: take the baseline, unless it is far smaller.
        own = (np.arange(len(totals)) >= aggregates.start) == (sizes[1] > 4 * sizes[0])
        end = np.flatnonzero(own).max(initial=0) + 1
        misses, totals = (misses * own)[:end], (totals * own)[:end]
        return self._season.dispersion(misses, totals, clustered * mean, bursty=False) / mean

    @cached_property
    def _season(self) -> Season:
        plain, events = self.outcomes.readings[0], self.outcomes.analysis.aggregates.events
        weight = self._weights(plain, self.size, self._paces(plain, self.size)) * ~events.after
        misses, totals = (
            plain.aggregates.baseline(events.tick, one)
            for one in (weight * (1 - self.value), weight)
        )
        least = (events.burst(weight) or 1) * max(1 - misses.sum() / (totals.sum() or 1), 0.01)
        season = Season.of(plain.aggregates, misses, totals, least)
        whole = (
            season.by_phase(
                plain.aggregates.baseline(plain.aggregates.sums["tick"], plain.exposure)
            )
            > 0
        ).mean() > 0.9
        return season if whole else Season(None, 0 * season.phase)

    @cached_property
    def _counted(self) -> np.ndarray:
        """Leave out the misses that a wider review may have added, or weigh every review."""
        aggregates, caught = self.outcomes.analysis.aggregates, self.outcomes.caught
        events, policy = aggregates.events, self.outcomes.analysis.policy
        moved = policy is not None and policy.changed
        in_part = policy is not None and (
            policy.retargeted or (policy.wider and bool(policy.slice))
        )
        wider = in_part or (self._wider_review() if "alerts" in aggregates.sums else moved)
        narrower = self.outcomes.left_by_review[aggregates.start :].mean() < 0.95
        if not (wider or (self.graded and (moved or narrower))):
            return self.size
        reported = role.REVIEWED in aggregates.has and (~events.reviewed & ~caught).any()
        if reported and not self.graded:
            return self.size * (caught | ~events.reviewed)
        if not (thinnest := aggregates.least_review_probability):
            return 0 * self.size
        reviewed = events.reviewed | (role.REVIEWED not in aggregates.has)
        return self.size * reviewed / np.fmax(events.review_probability, thinnest)

    def _wider_review(self) -> bool:
        """Whether more of the unflagged rows are reviewed, since the date or of late."""
        aggregates = self.outcomes.analysis.aggregates
        if "reviewed" not in (sums := aggregates.sums):
            return False
        names, start = ("reviewed", "reviewed_alerts", "rows", "alerts"), aggregates.start
        daily = np.array([aggregates.by_tick(sums[name]) for name in names])
        reviews, of_alerts, held, alerts = daily[:, :start].sum(axis=1)
        since = daily[:, start:][:, ::-1].cumsum(axis=1)[:, ::-1][:, ::START_STEP]
        after, later = since[0] - since[1], since[2]
        expected = REVIEW_MARGIN * (reviews - of_alerts) * later / (held or 1)
        # Rows that lose their flag and are still reviewed are no wider a review.
        expected += (
            np.maximum(alerts * later / (held or 1) - since[3], 0) * of_alerts / (alerts or 1)
        )
        errors = IN_ERRORS + self.graded + (np.arange(len(after)) > 0)
        return bool(
            (after - expected > errors * np.sqrt(expected * (1 + later / (held or 1)))).any()
        )

    def _excuse(self, start: int) -> float:
        """Give the factor on the odds of a miss that fewer reviews, or other blanks, explain."""
        aggregates = self.outcomes.analysis.aggregates
        if "alerts" not in (sums := aggregates.sums):
            return 1.0
        later, earlier = sums["after"] & (sums["tick"] >= start), ~sums["after"]
        alerts = sums["alerts"] * later
        left = (alerts @ self.outcomes.left_by_review[sums["tick"]] + 1) / (alerts.sum() + 1)
        if not sums["labelled_negatives"].any():
            return 1 / left

        def labelled_odds(side: np.ndarray) -> float:
            judged, flagged = sums["judged_alerts"] @ side, sums["weighted_alerts"] @ side
            others = (sums["labelled"] @ side - judged + 1) / (sums["volume"] @ side - flagged + 1)
            return others / ((judged + 1) / (flagged + 1))

        return max(labelled_odds(later) / labelled_odds(earlier), 1 / left)

    def _in_slice(self, name: str | None) -> np.ndarray | bool:
        aggregates = self.outcomes.analysis.aggregates
        return name is None or aggregates.strata.cells_in(name)[aggregates.events.cell]

    def _estimate(self, weight: np.ndarray, spread: float) -> Estimate:
        if not weight.any():
            return Estimate.undefined("no positives")
        hits, total = weight @ self.value, weight.sum()
        low, high = proportion_limits(min(hits, total) / spread, total / spread)
        return Estimate(float(hits / total), float(low), float(high), "cohorts of equal age")


def _strength(found: BeforeAndAfter) -> float:
    return -math.inf if found.log_evidence is None else found.log_evidence


def _as_table(promised: Estimate) -> np.ndarray:
    """Give the hits and misses that would be as certain as the promise's lower limit is."""
    middle = (promised.value + promised.low) / 2
    cases = middle * (1 - middle) / max((promised.value - promised.low) / Z, 1e-4) ** 2
    return cases * np.array([promised.value, 1 - promised.value])
