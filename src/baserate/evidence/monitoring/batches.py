"""Find days on which many more late labels arrived than the usual delays explain."""

import math
from dataclasses import dataclass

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


@dataclass(frozen=True, eq=False)
class Batch:
    """The ticks on which it landed, and which positives belong to it."""

    first: int
    last: int
    members: np.ndarray
    log_evidence: float


def find_batches(history: History) -> list[Batch]:
    """The strongest first. A rise in events does not look like one: the test is given their days."""
    if role.KNOWN_AT not in history.has:
        return []
    batches: list[Batch] = []
    usual = np.ones(len(history.events), dtype=bool)
    while len(batches) < MOST_BATCHES and (batch := _strongest(history, usual)):
        batches.append(batch)
        usual = usual & ~batch.members
    return batches


def _strongest(history: History, usual: np.ndarray) -> Batch | None:
    events, length = history.events, history.today + 1
    known = events.tick + events.delay
    # An episode that is reported on one day is one arrival.
    arrivals = events.firsts(usual, events.episode * length + known)
    late = arrivals & (events.delay > 0)
    if late.sum() < FEWEST_LATE:
        return None
    seen = np.bincount(known[late], minlength=length).astype(float)
    routes = (arrivals & events.reviewed, arrivals & ~events.reviewed)
    expected = sum(_expected(history, route) for route in routes) + seen.mean() / 10
    log_evidence, first, width = max(_scan(seen, expected, history.start))
    if log_evidence < math.log(1 / ALPHA):
        return None
    window = slice(first, first + width)
    inside = np.flatnonzero(usual & (events.delay > 0) & (known >= first) & (known < window.stop))
    surplus = math.ceil(len(inside) * (1 - expected[window].sum() / seen[window].sum()))
    members = np.zeros(len(events), dtype=bool)
    members[inside[np.argsort(-events.delay[inside], kind="stable")[:surplus]]] = True
    return Batch(int(known[members].min()), int(known[members].max()), members, log_evidence)


def _expected(history: History, chosen: np.ndarray) -> np.ndarray:
    """The late arrivals on each tick, if each chosen positive took a delay from the usual curve."""
    tick, length = history.events.tick[chosen], history.today + 1
    if not len(tick):
        return np.zeros(length)
    curve = delay_curve(history.events.delay[chosen], history.today - tick)
    eventual = 1 / np.maximum(curve.share(history.today - tick), 0.01)
    chances = np.diff(curve.reported, prepend=curve.reported[0])
    return np.convolve(np.bincount(tick, eventual, length), chances)[:length]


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
