"""Which of the five causes the evidence shows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baserate.evidence.labels.delay import DelayCurve, delay_curve
from baserate.evidence.labels.late import FEWEST_EVENTS
from baserate.monitoring import incidence
from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.decomposition import (
    Breakdown,
    break_down,
    shifted_slice,
    standardising_effect,
    traffic,
)
from baserate.monitoring.delay_shift import DelayShift
from baserate.monitoring.incidence import Signal
from baserate.monitoring.label_batches import Batch, find_batches
from baserate.monitoring.label_outage import Outage, find_outage
from baserate.monitoring.review_policy import ReviewPolicy, review_policy
from baserate.monitoring.sequential_test import DOWN, RISES, UP, Contrast, log_mean
from baserate.stats.totals import usual_size
from baserate.tables import role

CAUSES = ("volume", "mix", "backfill", "review_policy", "incidence")
SHOWN, NOT_SHOWN, CANNOT_TELL = "shown", "not shown", "cannot tell"
ALPHA = 0.005
MARGIN = 1.05
USEFUL_RISE = 2.0
# A change that shows at equal ages needs less proof again at another pace of labels.
AT_ANY_PACE = math.log(5)

NEEDS = {
    "slices": "Pass --by with the columns in which traffic may have shifted.",
    "overlap": "No slice has rows on both sides of the date. Choose other --by columns.",
    "dates": "Pass --known-at, the date on which each label arrived.",
    "reviews": "Pass --reviewed, to compare review rates. Until then, a change of review would "
    "pass for a change in the event's rate.",
    "review_rows": "Too few rows without an event have been reviewed to compare review rates.",
    "labels": "There are no labels to compare on both sides of the date yet.",
    "late": "Fewer positives are labelled, as they would be if the rest were still to come. "
    "Pass --known-at, or --maturity (0d if labels are immediate).",
    "audit": "The review policy changed, which also moves the labels. To see past it, pass the "
    "--score that reviews are chosen by, or --review-probability from a larger random audit.",
    "batch": "The batch may hold extra finds or ordinary labels that were held up, and the two "
    "give different answers. Look again without the batch, or with its original dates.",
    "pace": "Labels that arrive sooner or later than they did would look the same. Look again when "
    "the newer rows have matured.",
    "new_kind": "The delays changed too, either for all labels or because the events are of a new "
    "kind. The change of rate holds either way.",
    "closed": "Every row has an outcome date, so the newer cases that are still open seem to be "
    "missing. Add them, with a blank outcome date.",
    "outage": "Labels have stopped. Restore their feed, and look again.",
    "blanks": "The share of blank labels changed. Fill them in, or pass --reviewed.",
}


@dataclass(frozen=True)
class CauseFinding:
    """The verdict on one cause. `needs` says which data would settle a "cannot tell"."""

    verdict: str
    log_evidence: float | None = None
    direction: int | None = None
    slice: str | None = None
    needs: str | None = None


def _cannot_tell(lacking: str) -> CauseFinding:
    return CauseFinding(CANNOT_TELL, needs=NEEDS[lacking])


class CauseAnalysis:
    """The tests of the five causes. Each is run when it is first asked for."""

    def __init__(self, aggregates: Aggregates, seed: int = 0) -> None:
        self.aggregates, self._seed = aggregates, seed
        self.batches: list[Batch] = find_batches(aggregates)
        self.in_batch = np.zeros(len(aggregates.events), dtype=bool)
        for batch in self.batches:
            self.in_batch |= batch.members
        self.plain, self.complete = incidence.plain_cohorts(aggregates, self.in_batch)
        self.policy: ReviewPolicy | None = review_policy(aggregates, self.plain)
        self.batch_readings: list[Cohorts] = incidence.batch_readings(self.plain, self.in_batch)
        self._readings: list[Cohorts] = incidence.readings(self.batch_readings, self.policy)
        self.subsets = incidence.subsets(aggregates, self.policy)
        self.within_cells: Contrast = self.plain.contrast(aggregates.events.weight)
        self.pace = DelayShift.of(
            self.plain, max(self.within_cells.dispersion / _weight(aggregates), 1)
        )

    @cached_property
    def findings(self) -> dict[str, CauseFinding]:
        if self.aggregates.lacks_open_with_roles:
            return dict.fromkeys(CAUSES, self.incidence)
        found = self._volume(), self._mix(), self._backfill(), self._review_policy(), self.incidence
        return dict(zip(CAUSES, found, strict=True))

    @cached_property
    def signal(self) -> Signal:
        """The evidence on incidence: for a rise, unless a fall is shown and a rise is not."""
        rise = incidence.signal(self._readings, self.subsets, UP)
        fall = rise if rise.shown else incidence.signal(self._readings, self.subsets, DOWN)
        return fall if fall.shown else rise

    @cached_property
    def outage(self) -> Outage | None:
        return find_outage(self.aggregates)

    @cached_property
    def smallest_rise(self) -> float:
        if self.aggregates.lacks_open_with_roles:
            return math.inf
        least = incidence.smallest_rise(self.plain, self.subsets)
        if self.pace:
            least *= max(map(self.pace.factor, self.pace.doubts(UP)))
        # It has to show under the least favourable reading too.
        ratios = [
            one.contrast(self.aggregates.events.weight).ratio().value for one in self._readings
        ]
        return least * ratios[0] / min(ratios) if 0 < min(ratios) < math.inf else least

    @cached_property
    def new_pace(self) -> Cohorts | None:
        """The reading at a pace of labels that is shown to be new. Reviews explain their own."""
        return None if self.pace is None or self._reviews_moved else self.pace.changed

    @property
    def _reviews_moved(self) -> bool:
        return self.policy is not None and self.policy.changed

    @cached_property
    def rival_pace(self) -> Cohorts | None:
        """A plausible pace of labels under which the signal would vanish."""
        if self.pace is None or not self.signal.shown:
            return None
        way = self.signal.direction
        for reading in filter(None, [self.new_pace, *self.pace.doubts(way)]):
            each = [replace(reading, keep=one.keep) for one in self._readings]
            if incidence.signal(each, self.subsets, way).log_evidence < AT_ANY_PACE:
                return reading
        return None

    @property
    def unexplained_arrivals(self) -> bool:
        """Whether either the rate or the pace of labels has changed, and it is open which."""
        return bool(
            self.rival_pace and not self.new_pace and not self.aggregates.lacks_open_with_roles
        )

    @cached_property
    def curve(self) -> DelayCurve | None:
        """The usual reporting delays, without the batches."""
        events, usual = self.aggregates.events, ~self.in_batch
        if role.KNOWN_AT not in self.aggregates.has or usual.sum() < FEWEST_EVENTS:
            return None
        return delay_curve(events.delay[usual], self.aggregates.today - events.tick[usual])

    @cached_property
    def breakdown(self) -> Breakdown:
        paces = [self.pace.likely, self.rival_pace] if self.pace and not self._reviews_moved else []
        readings = [*self._readings, *filter(None, paces)]
        return break_down(readings, self.subsets, self.policy, self.curve, self._seed)

    def _volume(self) -> CauseFinding:
        rows = traffic(self.aggregates)
        way = UP if rows.ratio().value > 1 else DOWN
        return _judged(rows.beyond(MARGIN**way).log_evidence(way) - math.log(2), way)

    def _mix(self) -> CauseFinding:
        if not self.aggregates.strata.singles:
            return _cannot_tell("slices")
        crude, within = self.plain.crude(self.within_cells), self.within_cells
        if not crude.pooled()[1]:
            return _cannot_tell("labels")
        if not within.pooled()[1]:
            return _cannot_tell("overlap")
        shift, error = standardising_effect(crude, within, self.aggregates.events)
        way, steps = (UP if shift > 0 else DOWN), np.log(RISES)
        beyond = abs(shift) - math.log(MARGIN)
        evidence = float(log_mean((steps * beyond - steps**2 / 2) / error**2)) - math.log(2)
        return _judged(evidence, way, shifted_slice(self.plain, way))

    def _backfill(self) -> CauseFinding:
        if role.KNOWN_AT not in self.aggregates.has:
            return _cannot_tell("dates")
        landed = [
            batch.log_evidence for batch in self.batches if batch.last >= self.aggregates.start
        ]
        if landed:
            return CauseFinding(SHOWN, max(landed), UP)
        if self.pace and self.new_pace:
            way = UP if self.pace.factor(self.new_pace) > 1 else DOWN
            if self.incidence.direction == way:
                return _cannot_tell("new_kind")
            return CauseFinding(SHOWN, self.pace.log_evidence, way)
        return _cannot_tell("pace") if self.rival_pace else CauseFinding(NOT_SHOWN)

    def _review_policy(self) -> CauseFinding:
        if (policy := self.policy) is None:
            return _cannot_tell("review_rows" if "checked" in self.aggregates.sums else "reviews")
        if not policy.changed:
            return CauseFinding(NOT_SHOWN, policy.log_evidence)
        way = policy.wider - policy.narrower or None
        return CauseFinding(
            SHOWN, None if policy.retargeted else policy.log_evidence, way, policy.slice
        )

    @cached_property
    def incidence(self) -> CauseFinding:
        signal = self.signal
        if self.aggregates.lacks_open_with_roles:
            return _cannot_tell("closed")
        if self.outage and not (signal.shown and signal.direction == UP):
            return _cannot_tell("outage")
        if self.rival_pace:
            explained = self.rival_pace is self.new_pace
            return CauseFinding(NOT_SHOWN) if explained else _cannot_tell("pace")
        if signal.shown and (signal.direction == UP or self.complete):
            return CauseFinding(SHOWN, signal.log_evidence, signal.direction, signal.slice)
        if signal.shown:
            return _cannot_tell("late")
        if not self.within_cells.ratio().defined:
            return _cannot_tell(
                "overlap" if self.plain.crude(self.within_cells).pooled()[1] else "labels"
            )
        if self._reviews_moved:
            unmoved = [subset for subset in self.subsets if len(subset.directions) == 2]
            if incidence.smallest_rise(self.plain, unmoved) > USEFUL_RISE:
                return _cannot_tell("audit")
        for reading in self._readings if len(self._readings) > 1 else ():
            if self._shows_a_change(reading):
                return _cannot_tell("batch" if self.batches else "blanks")
        if self.new_pace and self._shows_a_change(self.new_pace):
            return _cannot_tell("pace")
        return CauseFinding(NOT_SHOWN, signal.log_evidence)

    def _shows_a_change(self, reading: Cohorts) -> bool:
        return any(incidence.signal([reading], self.subsets, way).shown for way in (UP, DOWN))


def _weight(aggregates: Aggregates) -> float:
    """The weight of a usual positive, which is part of the dispersion and no burst."""
    return usual_size(aggregates.events.weight) or 1.0


def _judged(log_evidence: float, direction: int, where: str | None = None) -> CauseFinding:
    if log_evidence >= math.log(1 / ALPHA):
        return CauseFinding(SHOWN, log_evidence, direction, where)
    return CauseFinding(NOT_SHOWN, log_evidence)
