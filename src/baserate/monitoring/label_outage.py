"""Whether the labels have stopped coming."""

import math
from dataclasses import dataclass

import numpy as np

from baserate.monitoring.aggregates import KNOWN_TICK, WINDOW, Aggregates
from baserate.monitoring.label_batches import steady_delays
from baserate.monitoring.seasons import Season
from baserate.monitoring.sequential_test import ALPHA_OF_OUTAGE, start_weights
from baserate.tables import role

# In ticks. With no word on how late labels are, a few days of silence may be their usual delay.
SHORTEST, SHORTEST_IF_UNDATED = 3, 6


@dataclass(frozen=True)
class Outage:
    """No label of this `kind` has come from the tick `start` on, where `expected` should have."""

    kind: str
    start: int
    expected: float
    log_evidence: float


def find_outage(aggregates: Aggregates) -> Outage | None:
    """Look for a silence of the positives or, where labels are dated, of all outcomes."""
    events, sums, size = aggregates.events, aggregates.sums, aggregates.today + 1
    dated = role.KNOWN_AT in aggregates.has
    # A blank says that the label is not due yet, unless negatives are never labelled.
    due = sums["labelled"] if sums["labelled_negatives"].any() else sums["volume"]
    if not dated and WINDOW in aggregates.has:
        due = sums["volume"] * sums["mature"] / sums["rows"]
    if not dated and aggregates.label_delay is not None:
        due = sums["volume"] * (sums["tick"] + aggregates.label_delay <= aggregates.today)
    known, steady = events.tick + events.delay, events.tick + steady_delays(aggregates)[0]
    once = events.firsts(np.ones(len(events), dtype=bool), events.episode * size + known)
    arrivals = np.bincount(steady, once, size)
    streams = [("positive", arrivals, np.unique(known), due)]
    if dated:
        known = aggregates.sample[KNOWN_TICK].drop_nulls().to_numpy()
        known = known[(known >= 0) & (known < size)]
        # The sample may lack the latest of them.
        days = np.union1d(known, min(aggregates.last_outcome, aggregates.today))
        streams.append(("label", np.bincount(known, minlength=size), days, sums["volume"]))
    found = [one for stream in streams if (one := _silence(aggregates, *stream))]
    shown = [one for one in found if one.log_evidence >= math.log(len(streams) / ALPHA_OF_OUTAGE)]
    return max(shown, key=lambda one: one.log_evidence, default=None)


def _silence(
    aggregates: Aggregates, kind: str, arrivals: np.ndarray, days: np.ndarray, due: np.ndarray
) -> Outage | None:
    """Weigh the ticks after the last of the `days` on which a label came."""
    start, exposure, ticks = aggregates.start, aggregates.by_tick(due), np.arange(len(arrivals))
    pauses = np.diff(days[days < start])
    if not len(pauses):
        return None
    shortest = max(pauses.max() + 1, SHORTEST if aggregates.knows_delays else SHORTEST_IF_UNDATED)
    if np.flatnonzero(exposure).max(initial=0) - days[-1] < shortest:
        return None
    # Labels that come in loads are not overdue until the next load is.
    overdue = exposure * (ticks >= max(days[-1] + np.median(pauses), start))
    season = Season.of(aggregates, arrivals, exposure)
    weight = season.matching(exposure[:start], overdue)[:start]
    before, held = weight @ arrivals[:start], weight @ exposure[:start]
    if not held:
        return None
    # The labels of new traffic take time to come.
    usual = held / (weight @ (exposure[:start] > 0))
    waited = min(overdue.sum(), usual * np.count_nonzero(overdue))
    spread = season.dispersion(arrivals[:start], exposure[:start], bursty=False, widths=(1, 7))
    stake = start_weights(aggregates.today + 1 - start)[max(days[-1] + 1 - start, 0)]
    evidence = before * math.log1p(waited / held) / spread + math.log(stake)
    return Outage(kind, int(days[-1]) + 1, float(before * waited / held), evidence)
