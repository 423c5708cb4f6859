"""Find days on which many more late labels arrived than the usual delays explain."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from baserate.evidence.delay import delay_curve
from baserate.evidence.monitoring.contrast import FEWEST_BINS, binned, fading, log_mean
from baserate.evidence.monitoring.history import History
from baserate.tables import role

ALPHA = 0.005
WIDTHS = (1, 3, 7, 28)
SURGES = np.array([1.5, 2, 4, 10, 30, 100])
MARGIN = 1.25
MOST_BATCHES = 6
FEWEST_LATE = 5
VERY_LATE = 0.7


@dataclass(frozen=True, eq=False)
class Batch:
    """The ticks on which it landed, and which positives belong to it."""

    first: int
    last: int
    members: np.ndarray
    log_evidence: float


def find_batches(history: History) -> list[Batch]:
    """The strongest first. A rise in events is no batch: the test is given their days."""
    if role.KNOWN_AT not in history.has:
        return []
    batches: list[Batch] = []
    usual = np.ones(len(history.events), dtype=bool)
    while len(batches) < MOST_BATCHES and (batch := _strongest(history, usual)):
        batches.append(batch)
        usual = usual & ~batch.members
    return batches


def _strongest(history: History, usual: np.ndarray) -> Batch | None:
    """Very late labels get a search of their own, as ordinary arrivals can drown them."""
    events = history.events
    # An episode that is reported on one day is one arrival.
    arrivals = events.firsts(
        usual, events.episode * (history.today + 1) + events.tick + events.delay
    )
    delays = events.delay[arrivals & (events.delay > 0)]
    if len(delays) < FEWEST_LATE:
        return None
    routes = [
        _Route.of(history, chosen)
        for by in (True, False)
        if (chosen := arrivals & (events.reviewed == by)).any()
    ]
    found = (
        _surge(history, usual, arrivals, routes, late)
        for late in (1, int(np.quantile(delays, VERY_LATE)))
    )
    return max(filter(None, found), key=lambda batch: batch.log_evidence, default=None)


class _Route(NamedTuple):
    """Reviews or reports: the eventual positives of each tick, and the chance of each delay."""

    eventual: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, history: History, chosen: np.ndarray) -> "_Route":
        tick = history.events.tick[chosen]
        curve = delay_curve(history.events.delay[chosen], history.today - tick)
        scaled = 1 / np.maximum(curve.share(history.today - tick), 0.01)
        return cls(np.bincount(tick, scaled, history.today + 1), np.diff(curve.reported, prepend=0))

    def arrivals(self, late: int) -> np.ndarray:
        """Those to expect on each tick after a delay of at least `late`."""
        chances = self.chances * (np.arange(len(self.chances)) >= late)
        return np.convolve(self.eventual, chances)[: len(self.eventual)]


def _surge(
    history: History, usual: np.ndarray, arrivals: np.ndarray, routes: list[_Route], late: int
) -> Batch | None:
    delay = history.events.delay
    known = history.events.tick + delay
    seen = np.bincount(known[arrivals & (delay >= late)], minlength=history.today + 1).astype(float)
    expected = sum(route.arrivals(late) for route in routes) + seen.mean() / 10
    log_evidence, first, width = max(_scan(seen, expected, history.start))
    if log_evidence < math.log(2 / ALPHA):
        return None
    window = slice(first, first + width)
    inside = np.flatnonzero(usual & (delay >= late) & (known >= first) & (known < window.stop))
    surplus = math.ceil(len(inside) * (1 - expected[window].sum() / seen[window].sum()))
    members = np.zeros(len(delay), dtype=bool)
    members[inside[np.argsort(-delay[inside], kind="stable")[:surplus]]] = True
    return Batch(int(known[members].min()), int(known[members].max()), members, log_evidence)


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
        ratios += np.log(fading(np.abs(np.arange(len(count)) - start), 120) / (2 * len(WIDTHS)))
        best.append((float(ratios.max()), int(ratios.argmax()), width))
    return best


def _usual_spread(seen: np.ndarray, expected: np.ndarray) -> float:
    """The dispersion without the wildest few bins. Labels that always come in lumps raise it."""
    if len(seen) < FEWEST_BINS:
        return 1.0
    squares = (seen - expected) ** 2
    calm = np.argsort(squares / expected)[: -min(4, 1 + len(seen) // 10)]
    return float(squares[calm].sum() / expected[calm].sum())
