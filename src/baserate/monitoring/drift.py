"""Test for changes that need no labels: in the alerts, the scores and the input columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import (
    ALPHA_OF_DRIFT,
    DOWN,
    RISES,
    UP,
    Contrast,
    log_mean,
    share_of,
    start_weights,
)


@dataclass(frozen=True, eq=False)
class TrackedShare:
    """A share to follow: its `hits` and `rows` for each tick, before (row 0) and after (row 1).

    It must move by the factor `margin`, and by the further share `least`. Where `by_start`, each
    later tick already holds the counts for a change that began on it.
    """

    kind: str
    column: str | None
    measure: str
    hits: np.ndarray
    rows: np.ndarray
    margin: float
    least: float = 0.0
    directions: tuple[int, ...] = (UP, DOWN)
    by_start: bool = False


@dataclass(frozen=True)
class Drift:
    """The share of rows that `measure` describes, before the date and from the tick `start`."""

    kind: str
    column: str | None
    measure: str
    before: float
    after: float
    start: int
    log_evidence: float


def drifts(tracked: Sequence[TrackedShare], aggregates: Aggregates) -> list[Drift]:
    """Find the strongest change of each kind in each column, of those shown."""
    least_log = math.log(max(sum(len(one.directions) for one in tracked), 1) / ALPHA_OF_DRIFT)
    tests = (_ShareTest(one, aggregates) for one in tracked)
    found = (test.run(way, least_log) for test in tests for way in test.tracked.directions)
    shown = [one for one in found if one and one.log_evidence >= least_log]
    ranked = sorted(shown, key=lambda one: one.log_evidence)
    return list({(one.kind, one.column): one for one in ranked}.values())[::-1]


class _ShareTest:
    """Try each later tick as the beginning, since a broken feed seldom dates from `--since`."""

    def __init__(self, tracked: TrackedShare, aggregates: Aggregates) -> None:
        self.tracked, self._aggregates = tracked, aggregates
        self._later = slice(aggregates.start, aggregates.today + 1)
        self._hits, self._rows = (
            one[1, self._later] if tracked.by_start else _from_each(one[1, self._later])
            for one in (tracked.hits, tracked.rows)
        )
        end = np.flatnonzero(tracked.rows[0]).max(initial=0) + 1
        self._baseline = tracked.hits[0, :end], tracked.rows[0, :end]

    def run(self, direction: int, least_log: float) -> Drift | None:
        tracked, hits, rows = self.tracked, self._hits, self._rows
        base, base_rows = (np.full(len(rows), one.sum()) for one in self._baseline)
        if not (base_rows.any() and rows.any()):
            return None
        # A two-valued column varies less than a count does.
        least = max(1 - base[0] / base_rows[0], 0.5) if tracked.kind == "flipped" else 1.0
        if not self._contrast(base, base_rows, direction).may_show(direction, least_log * least):
            return None
        if self._season.cycle and not tracked.by_start:
            base, base_rows = self._like_for_like()
        ratios = self._contrast(base, base_rows, direction).log_ratios(RISES**direction)
        logs = log_mean(ratios / self._season.dispersion(*self._baseline, least))
        stakes = start_weights(len(rows))
        best = int(np.argmax(np.where(rows * base_rows > 0, logs + np.log(stakes), -np.inf)))
        shares = float(base[best] / (base_rows[best] or 1)), float(hits[best] / rows[best])
        start, evidence = self._aggregates.start + best, float(log_mean(logs, stakes))
        return Drift(tracked.kind, tracked.column, tracked.measure, *shares, start, evidence)

    def _contrast(self, base: np.ndarray, base_rows: np.ndarray, direction: int) -> Contrast:
        tracked, rows = self.tracked, self._rows
        after = (self._hits + tracked.least * rows * (direction == DOWN)) * (base_rows > 0)
        before = base + tracked.least * base_rows * (direction == UP)
        share = share_of(rows, base_rows)
        return Contrast(after, before, share).beyond(tracked.margin**direction)

    @cached_property
    def _season(self) -> Season:
        return Season.of(self._aggregates, self.tracked.hits[0], self.tracked.rows[0])

    def _like_for_like(self) -> tuple[np.ndarray, np.ndarray]:
        """Weigh the baseline's hits and rows, for each start, to the phases that follow it."""
        season = self._season
        hits, rows = map(season.by_phase, self._baseline)
        in_phase = np.eye(season.phases)[season.phase[self._later]]
        weight = _from_each(in_phase * self.tracked.rows[1, self._later, None])
        weight /= np.where(rows > 0, rows, np.inf)
        scale = weight @ rows / np.maximum(weight**2 @ rows, 1e-300)
        return scale * (weight @ hits), scale * (weight @ rows)


def _from_each(by_tick: np.ndarray) -> np.ndarray:
    return by_tick[::-1].cumsum(axis=0)[::-1]
