"""Compare each positive only with rows that are old enough to have shown it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import Contrast, dispersion, share_of
from baserate.tables import role

FEW_DAYS = 14


@dataclass(frozen=True, eq=False)
class Cohorts:
    """One way to read the labels: the positives to `keep`, their `delay`, and the `exposure`.

    A positive reported after d days could have come from any row of its cell that is at least
    d days old. The share of those rows that lie after the date is what it is judged by. Where
    there is a `season`, only the rows of its own phase count.
    """

    aggregates: Aggregates
    exposure: np.ndarray
    keep: np.ndarray
    delay: np.ndarray
    season: Season

    def contrast(
        self, weight: np.ndarray, *, episodes: bool = False, least_dispersion: float = 1.0
    ) -> Contrast:
        """The positives with a `weight`, or the first of each episode, within their cells."""
        events = self.aggregates.events
        counted = self.keep & (weight > 0)
        weight = weight * (events.firsts(counted) if episodes else counted)
        clustered = max(events.burst(weight), 0 if episodes else self._hourly_dispersion(weight))
        spread = self.season.dispersion(
            self.aggregates.baseline(events.tick, weight),
            self.aggregates.baseline(self.aggregates.sums["tick"], self.exposure),
            max(clustered, least_dispersion * (weight.max(initial=0) > 0)) or 1.0,
            bursty=not episodes,
        )
        return self._contrast(weight, *self._at_risk, spread)

    def crude(self, contrast: Contrast) -> Contrast:
        """The same positives against all rows of their age, whatever the cell."""
        aggregates, after = self.aggregates, self.aggregates.sums["after"]
        in_phase = np.eye(self.season.phases)[:, self.season.phase]
        totals = (
            (in_phase * aggregates.by_tick(self.exposure * side)).cumsum(axis=1)
            for side in (after, ~after)
        )
        phase = self.season.phase[aggregates.events.tick]
        later, earlier = (total[phase, aggregates.today - self.delay] for total in totals)
        weight = self.aggregates.events.weight * self.keep
        return self._contrast(weight, later, earlier, contrast.dispersion)

    def starting(self, contrast: Contrast, tick: int) -> Contrast:
        """The same contrast, without the rows between the date and `tick`."""
        events, (later, earlier) = self.aggregates.events, self._at_risk
        later = np.maximum(later - self._up_to(True, np.full(len(events), tick - 1)), 0)
        weight = contrast.before + contrast.after * (events.tick >= tick)
        return self._contrast(weight, later, earlier, contrast.dispersion)

    @property
    def by_entity(self) -> bool:
        return role.ENTITY in self.aggregates.has

    def _hourly_dispersion(self, weight: np.ndarray) -> float:
        """A few days are too few to show bursts, but their hours can."""
        events, hours = self.aggregates.events, math.ceil(24 * self.aggregates.spans[0])
        time = events.time[~events.after]
        if hours > 24 * FEW_DAYS or not self.aggregates.clock.dated or not (time % 1).any():
            return 0.0
        counts = np.bincount((24 * (time - time.min())).astype(int), weight[~events.after], hours)
        return dispersion(counts, np.ones(len(counts)), 0, widths=(6,))

    def _contrast(
        self, weight: np.ndarray, later: np.ndarray, earlier: np.ndarray, spread: float
    ) -> Contrast:
        # With rows on one side only, a positive could not have fallen anywhere else.
        weight, after = weight * ((later > 0) & (earlier > 0)), self.aggregates.events.after
        return Contrast(weight * after, weight * ~after, share_of(later, earlier), spread)

    @cached_property
    def _at_risk(self) -> tuple[np.ndarray, np.ndarray]:
        newest = self.aggregates.today - self.delay
        return self._up_to(True, newest), self._up_to(False, newest)

    @cached_property
    def _running(self) -> tuple[np.ndarray, np.ndarray]:
        sums = self.aggregates.sums
        keys = self._key(sums["after"], sums["cell"], sums["tick"]) + sums["tick"]
        order = np.argsort(keys, kind="stable")
        return keys[order], np.append(0, self.exposure[order].cumsum())

    def _up_to(self, after: bool, tick: np.ndarray) -> np.ndarray:
        """For each positive: the exposure of its cell and phase on one side, through `tick`."""
        (keys, totals), events = self._running, self.aggregates.events
        own = self._key(after, events.cell, events.tick)
        first, last = np.searchsorted(keys, own), np.searchsorted(keys, own + tick, side="right")
        return totals[np.maximum(last, first)] - totals[first]

    def _key(self, after: np.ndarray | bool, cell: np.ndarray, tick: np.ndarray) -> np.ndarray:
        """Number each side, cell and phase, leaving room for the ticks."""
        stratum = (after * self.aggregates.strata.cells + cell) * self.season.phases
        return (stratum + self.season.phase[tick]) * (self.aggregates.today + 1)
