"""Whether labels arrive sooner or later than they did, which at equal ages mimics a new rate.

Given its row's age, a positive's delay does not depend on the rate. So the delays alone say which
changes of pace are plausible, and a change of rate must then show under each of those.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from baserate.evidence.labels.delay import DelayCurve, delay_curve
from baserate.evidence.labels.late import FEWEST_EVENTS
from baserate.monitoring.cohorts import Cohorts
from baserate.monitoring.sequential_test import DOWN, UP, log_mean

SPEEDS = np.array([1.2, 1.5, 2, 3, 5, 10, 30]) ** np.array([[UP], [DOWN]])
ALPHA = 0.005
MARGIN = 1.05
# A pace is ruled out when the earlier one fits the delays this much better, in logs.
RULED_OUT = 2.5
# A pace that fits this much better widens the intervals.
HINT = 1.0
# The share of labels that keep the earlier pace, so that one stray delay rules nothing out.
UNCHANGED = 0.03
LATEST_TICKS = 7 * 2 ** np.arange(12)


@dataclass(frozen=True, eq=False)
class DelayShift:
    """Each row of `paces` is a share of labels in by each age, to set against the `earlier` one.

    `fits` has the log likelihood ratio of each pace (columns) from each of the `starts` (rows).
    """

    plain: Cohorts
    earlier: np.ndarray
    paces: np.ndarray
    starts: np.ndarray
    fits: np.ndarray

    @classmethod
    def of(cls, plain: Cohorts, burst: float) -> "DelayShift | None":
        """None where too few labels came before the date to show their pace."""
        aggregates, events = plain.aggregates, plain.aggregates.events
        known = plain.keep & ~events.after
        if known.sum() < FEWEST_EVENTS or not plain.delay.any():
            return None
        ages = np.arange(aggregates.today + 1)
        earlier = _curve(plain, known).share(ages)
        latest = aggregates.sums["tick"].max() + 1 - LATEST_TICKS
        starts = np.append(aggregates.start, latest[latest > aggregates.start])
        below = np.minimum(np.append(0, earlier[:-1]), 1 - 1 / known.sum())
        upto = np.maximum(earlier, below + 1e-6)
        low, high = (UNCHANGED * u + (1 - UNCHANGED) * _paces(u, earlier) for u in (below, upto))
        of_delay, of_age = np.log((high - low) / (upto - below)), np.log(high / upto)
        fits = []
        for start in starts:
            since = _since(plain, start)
            delays, seen_at = (
                np.bincount(one[since], minlength=len(ages))
                for one in (plain.delay, aggregates.today - events.tick)
            )
            # The earlier curve is an estimate too.
            spread = burst * (1 + since.sum() / known.sum())
            fits.append((of_delay @ delays - of_age @ seen_at) / spread)
        return cls(plain, earlier, _paces(earlier, earlier), starts, np.array(fits))

    def doubts(self, direction: int) -> list[Cohorts]:
        """Read the labels at each of the `plausible` paces."""
        return [self._reading(*pace) for pace in self.plausible(direction)]

    def plausible(self, direction: int) -> list[tuple[int, np.ndarray]]:
        """For each start, the plausible paces that do most to mimic a change in `direction`."""
        furthest, found = np.max if direction == UP else np.min, []
        for start, fit in zip(self.starts, self.fits, strict=True):
            # Nothing rules out that all labels are held up for as long as the quickest took.
            held = self.plain.delay[_since(self.plain, start)].min(initial=len(self.earlier))
            lag = max(held - int(np.argmax(self.earlier > 0)), 0)
            lagging = np.append(np.zeros(lag), self.earlier)[: len(self.earlier)]
            plausible = [self.earlier, lagging, *self.paces[fit > -RULED_OUT]]
            found.append((start, furthest(plausible, axis=0)))
        return found

    @cached_property
    def log_evidence(self) -> float:
        """For any change of pace. Half of the stake is on one from the date itself."""
        stakes = (1 / len(self.starts) + (self.starts == self.starts[0])) / 2
        return float(log_mean(log_mean(self.fits.T), stakes))

    @cached_property
    def likely(self) -> Cohorts | None:
        return self._reading(*self.own_pace) if self.own_pace else None

    @cached_property
    def own_pace(self) -> tuple[int, np.ndarray] | None:
        """The start and the later rows' own pace, if the delays so much as hint at a new one."""
        if self.fits.max() < HINT:
            return None
        plain, aggregates, start = self.plain, self.plain.aggregates, self._likeliest_start
        own = _curve(plain, _since(plain, start))
        # Their own delays give the shape, but not how many are still to come at the oldest age.
        at_oldest = 1 if own.levelled else self.earlier[aggregates.today - start]
        return start, own.share(np.arange(aggregates.today + 1)) * at_oldest

    @cached_property
    def changed(self) -> Cohorts | None:
        """The same, if a new pace is shown and it moves the count."""
        if self.log_evidence < math.log(1 / ALPHA) or self.likely is None:
            return None
        factor = self.factor(self.likely, self._likeliest_start)
        return None if 1 / MARGIN <= factor <= MARGIN else self.likely

    @property
    def _likeliest_start(self) -> int:
        return int(self.starts[self.fits.max(axis=1).argmax()])

    def factor(self, reading: Cohorts, start: int = 0) -> float:
        """What the pace in `reading` does to the count that should be in for the later rows."""
        sums = self.plain.aggregates.sums
        later = sums["after"] & (sums["tick"] >= start)
        usual = self._reading(0, self.earlier).exposure @ later
        return float((reading.exposure @ later + 1e-9) / (usual + 1e-9))

    def _reading(self, start: int, arrived: np.ndarray) -> Cohorts:
        """Each row counts for the share of its labels that should be in, whatever their delay."""
        plain, sums = self.plain, self.plain.aggregates.sums
        age, changed = (
            plain.aggregates.today - sums["tick"],
            sums["after"] & (sums["tick"] >= start),
        )
        exposure = plain.exposure * np.where(changed, arrived[age], self.earlier[age])
        return replace(plain, exposure=exposure, delay=np.zeros_like(plain.delay))


def _since(plain: Cohorts, start: int) -> np.ndarray:
    events = plain.aggregates.events
    return plain.keep & events.after & (events.tick >= start)


def _curve(plain: Cohorts, among: np.ndarray) -> DelayCurve:
    return delay_curve(
        plain.delay[among], plain.aggregates.today - plain.aggregates.events.tick[among]
    )


def _paces(shares: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Multiply the hazard of a report by each speed: of all, of the delayed, and of the slowest."""
    prompt = min(earlier[:2].max(), 0.9)
    paces = []
    for spared in (0, prompt, (1 + prompt) / 2):
        waiting = np.clip((1 - shares) / (1 - spared), 0, 1) ** SPEEDS.reshape(-1, 1)
        paces.append(np.minimum(shares, spared) + (1 - spared) * (1 - waiting))
    return np.concatenate(paces)
