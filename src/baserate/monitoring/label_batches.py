"""Labels that arrive together: in regular loads, or in a batch that no usual delay explains."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from baserate.evidence.labels.delay import delay_curve
from baserate.monitoring.aggregates import Aggregates
from baserate.monitoring.sequential_test import (
    FEWEST_BINS,
    UP,
    Contrast,
    binned,
    decaying_weights,
    dispersion,
    log_mean,
    share_of,
)
from baserate.tables import role

DAYS_BETWEEN_LOADS, LEAST_IN_LOAD = 5, 5


def steady_delays(aggregates: Aggregates) -> tuple[np.ndarray, np.ndarray]:
    """Each positive's delay, and the ticks since the latest load, in which no row has aged."""
    events = aggregates.events
    delay, idle = events.delay.copy(), np.zeros_like(events.delay)
    for route in (events.reviewed, ~events.reviewed):
        tick, known = events.tick[route], (events.tick + delay)[route]
        loads, load = np.unique(known, return_inverse=True)
        in_loads = 2 < len(loads) <= len(known) / LEAST_IN_LOAD and delay[route].any()
        if in_loads and np.median(np.diff(loads)) >= DAYS_BETWEEN_LOADS:
            waited = known - np.maximum(np.append(-1, loads)[load] + 1, tick) + 1
            delay[route] -= (low_discrepancy(len(known)) * waited).astype(int)
            idle[route] = aggregates.today - loads[-1]
    return delay, idle


def low_discrepancy(count: int) -> np.ndarray:
    """Numbers that fill [0, 1) evenly, in any stretch of them."""
    return np.arange(count) * 0.618034 % 1


ALPHA = 0.005
WIDTHS = (1, 3, 7, 28)
SURGES = np.array([1.5, 2, 4, 10, 30, 100])
MARGIN = 1.25
MOST_BATCHES = 6
FEWEST_LATE = 5
VERY_LATE = 0.7
BACKLOG_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Batch:
    """The ticks on which it landed, and which positives belong to it."""

    first: int
    last: int
    members: np.ndarray
    log_evidence: float


def find_batches(aggregates: Aggregates) -> list[Batch]:
    """The strongest first. A rise in events is no batch: the test is given their days."""
    if role.KNOWN_AT not in aggregates.has:
        return []
    batches: list[Batch] = []
    usual = np.ones(len(aggregates.events), dtype=bool)
    while len(batches) < MOST_BATCHES and (batch := _strongest(aggregates, usual)):
        batches.append(batch)
        usual = usual & ~batch.members
    if (delays := aggregates.events.delay[usual]).any():
        lates = 1, max(int(np.quantile(delays, VERY_LATE)), 1)
        batches += [one for late in lates if (one := _backlog(aggregates, usual, late))][:1]
    return batches


def _backlog(aggregates: Aggregates, usual: np.ndarray, least_delay: int) -> Batch | None:
    """Labels for earlier rows that land after the date, too spread out for any day to stand out.

    At equal delays they must outrun the labels that came before the date, and those of later rows.
    """
    events, sums, start = aggregates.events, aggregates.sums, aggregates.start
    delay, idle = steady_delays(aggregates)
    counted = usual & (delay >= least_delay)
    late = counted & ~events.after & (events.tick + delay >= start)
    if late.sum() < FEWEST_LATE:
        return None
    rows = np.append(0, aggregates.by_tick(sums["volume"]).cumsum())
    oldest, newest = np.maximum(start - delay, 0), aggregates.today + 1 - delay - idle
    crossing = rows[np.minimum(newest, start)] - rows[np.minimum(oldest, newest)]
    others = rows[oldest], np.maximum(rows[newest] - rows[start], 0)
    daily = (
        aggregates.baseline(events.tick, usual),
        aggregates.baseline(sums["tick"], sums["volume"]),
    )
    spread = dispersion(*daily, max(events.burst(usual), 1))
    log_evidence = []
    for exposure, after in zip(others, (False, True), strict=True):
        comparable = (crossing > 0) & (exposure > 0)
        other = counted & ~late & (events.after == after) & comparable
        contrast = Contrast(
            late * comparable * 1.0, other * 1.0, share_of(crossing, exposure), spread
        )
        log_evidence.append(contrast.beyond(BACKLOG_MARGIN).log_evidence(UP))
    if log_evidence[0] < math.log(2 / ALPHA) or log_evidence[1] < 0:
        return None
    expected = (crossing / np.maximum(sum(others), 1e-300))[counted & ~late].sum()
    surplus = max(round(late.sum() - expected), 1)
    return _latest(aggregates, np.flatnonzero(late), surplus, log_evidence[0])


def _latest(aggregates: Aggregates, among: np.ndarray, count: int, log_evidence: float) -> Batch:
    """The batch of the `count` positives with the longest delays."""
    delay = aggregates.events.delay
    members = np.zeros(len(delay), dtype=bool)
    members[among[np.argsort(-delay[among], kind="stable")[:count]]] = True
    known = (aggregates.events.tick + delay)[members]
    return Batch(int(known.min()), int(known.max()), members, log_evidence)


def _strongest(aggregates: Aggregates, usual: np.ndarray) -> Batch | None:
    """Very late labels get a search of their own, as ordinary arrivals can drown them."""
    events, (delay, idle) = aggregates.events, steady_delays(aggregates)
    # An episode that is reported on one day is one arrival.
    arrivals = events.firsts(
        usual, events.episode * (aggregates.today + 1) + events.tick + events.delay
    )
    delays = delay[arrivals & (delay > 0)]
    if len(delays) < FEWEST_LATE:
        return None
    routes = [
        _LabelSource.of(aggregates, chosen, delay, idle)
        for by in (True, False)
        if (chosen := arrivals & (events.reviewed == by)).any()
    ]
    found = (
        _surge(aggregates, usual, arrivals, routes, delay, late)
        for late in (1, int(np.quantile(delays, VERY_LATE)))
    )
    return max(filter(None, found), key=lambda batch: batch.log_evidence, default=None)


class _LabelSource(NamedTuple):
    """Reviews or reports: the eventual positives of each tick, and the chance of each delay."""

    eventual: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(
        cls, aggregates: Aggregates, chosen: np.ndarray, delay: np.ndarray, idle: np.ndarray
    ) -> "_LabelSource":
        tick = aggregates.events.tick[chosen]
        age = aggregates.today - idle[chosen] - tick
        curve = delay_curve(delay[chosen], age)
        scaled = 1 / np.maximum(curve.share(age), 0.01)
        return cls(
            np.bincount(tick, scaled, aggregates.today + 1), np.diff(curve.reported, prepend=0)
        )

    def arrivals(self, late: int) -> np.ndarray:
        """Those to expect on each tick after a delay of at least `late`."""
        chances = self.chances * (np.arange(len(self.chances)) >= late)
        return np.convolve(self.eventual, chances)[: len(self.eventual)]


def _surge(
    aggregates: Aggregates,
    usual: np.ndarray,
    arrivals: np.ndarray,
    routes: list[_LabelSource],
    delay: np.ndarray,
    late: int,
) -> Batch | None:
    known = aggregates.events.tick + delay
    seen = np.bincount(known[arrivals & (delay >= late)], minlength=aggregates.today + 1).astype(
        float
    )
    expected = sum(route.arrivals(late) for route in routes) + seen.mean() / 10
    log_evidence, first, width = max(_scan(seen, expected, aggregates.start))
    if log_evidence < math.log(2 / ALPHA):
        return None
    window = slice(first, first + width)
    inside = np.flatnonzero(usual & (delay >= late) & (known >= first) & (known < window.stop))
    surplus = math.ceil(len(inside) * (1 - expected[window].sum() / seen[window].sum()))
    return _latest(aggregates, inside, surplus, log_evidence)


def _scan(seen: np.ndarray, expected: np.ndarray, start: int) -> list[tuple[float, int, int]]:
    """For each width: the best log e-value, net of all the windows that will ever be tried."""
    best, spread = [], 1.0
    for width in (width for width in WIDTHS if width <= len(seen)):
        spread = max(spread, _usual_spread(binned(seen, width), binned(expected, width)))
        count, mean = (
            np.convolve(one, np.ones(width), "valid") for one in (seen, MARGIN * expected)
        )
        surge = SURGES[:, None]
        ratios = log_mean((count * np.log(surge) - (surge - 1) * mean) / spread)
        ratios += np.log(
            decaying_weights(np.abs(np.arange(len(count)) - start), 120) / (2 * len(WIDTHS))
        )
        best.append((float(ratios.max()), int(ratios.argmax()), width))
    return best


def _usual_spread(seen: np.ndarray, expected: np.ndarray) -> float:
    """The dispersion without the wildest few bins. Labels that always come in lumps raise it."""
    if len(seen) < FEWEST_BINS:
        return 1.0
    squares = (seen - expected) ** 2
    calm = np.argsort(squares / expected)[: -min(4, 1 + len(seen) // 10)]
    return float(squares[calm].sum() / expected[calm].sum())
