"""What the tests of a model's performance share: which labels count, and how late they are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from baserate.evidence.labels.delay import delay_curve
from baserate.evidence.labels.late import FEWEST_EVENTS
from baserate.monitoring.causes import CauseAnalysis
from baserate.monitoring.cohorts import Cohorts
from baserate.stats import Estimate

NO_BASELINE = Estimate.undefined("no labelled baseline that the model was not trained on")
THINNING_STEP = 14
# Once the alarm stands, a measure is named and placed on this much evidence of its own.
NAMED_FROM = math.log(20)


@dataclass(frozen=True)
class TrainedModel:
    """What a model file adds: the last tick that it was trained on, and its report's figures."""

    last_tick: int = -1
    promised: Mapping[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class BeforeAndAfter:
    """One measure `before` the date, and `after` it or after the later tick `start`."""

    before: Estimate
    after: Estimate
    promised: Estimate | None
    log_evidence: float | None
    slice: str | None = None
    start: int | None = None


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The labels, as the analysis of causes reads them, of rows that are new to the model."""

    analysis: CauseAnalysis
    training: TrainedModel

    @cached_property
    def readings(self) -> list[Cohorts]:
        aggregates, last = self.analysis.aggregates, self.training.last_tick
        rows, events = aggregates.sums["tick"] > last, aggregates.events.tick > last
        return [
            replace(one, exposure=one.exposure * rows, keep=one.keep & events)
            for one in self.analysis.batch_readings
        ]

    @cached_property
    def caught(self) -> np.ndarray:
        """The flagged positives or, without flags, those of higher scores. Their labels lead."""
        events = self.analysis.aggregates.events
        if "alerts" in self.analysis.aggregates.sums:
            return events.flagged
        return events.percentile > np.median(np.append(np.nan_to_num(events.percentile), 0))

    def arrived(self, reading: Cohorts, among: np.ndarray) -> np.ndarray:
        """Estimate the share of such positives that is known at each age, from the baseline."""
        aggregates, usual = self.analysis.aggregates, self.analysis.plain.keep
        events, ages = aggregates.events, np.arange(aggregates.today + 1)
        for chosen in (usual & among & ~events.after, usual & among, usual):
            if chosen.sum() >= FEWEST_EVENTS and reading.delay.any():
                curve = delay_curve(reading.delay[chosen], aggregates.today - events.tick[chosen])
                return np.maximum(curve.share(ages), 1 / (chosen.sum() + 1))
        return np.ones(len(ages))

    @cached_property
    def left_by_review(self) -> np.ndarray:
        """For each tick, the least share of caught positives that fewer reviews still leave."""
        aggregates, events = self.analysis.aggregates, self.analysis.aggregates.events
        if "reviewed_alerts" not in aggregates.sums:
            return np.ones(aggregates.today + 1)
        earlier = events.reviewed[self.caught & ~events.after]
        by_review = earlier.mean() if earlier.any() else 1
        reviews, alerts = (
            aggregates.by_tick(aggregates.sums[n]) for n in ("reviewed_alerts", "alerts")
        )
        return 1 - by_review * (1 - self._thinning(reviews, alerts))

    @cached_property
    def left_by_delay(self) -> np.ndarray:
        """For each tick, the least share of the positives that may be labelled yet.

        Where labels have no dates, or have stopped, fewer positives overall prove nothing.
        """
        aggregates, plain = self.analysis.aggregates, self.analysis.plain
        if self.analysis.complete and self.analysis.outage is None:
            return np.ones(aggregates.today + 1)
        events = aggregates.events
        positives = np.bincount(events.tick, events.weight * plain.keep, aggregates.today + 1)
        return self._thinning(positives, aggregates.by_tick(plain.exposure))

    def _thinning(self, counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        """Give each later fortnight's rate as a share of the baseline's, and at most 1."""
        start = self.analysis.aggregates.start
        usual = counts[:start].sum() / (exposure[:start].sum() or 1)
        step = np.arange(len(counts) - start)[::-1] // THINNING_STEP
        seen, due = (np.bincount(step, one[start:]) for one in (counts, usual * exposure))
        shares = np.divide(seen, due, out=np.ones(len(due)), where=due > 0)
        return np.append(np.ones(start), np.minimum(shares, 1)[step])
