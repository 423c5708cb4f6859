"""Labels that come in loads, such as a monthly file, read as if they had come day by day."""

import numpy as np

from baserate.monitoring.aggregates import Aggregates

DAYS_BETWEEN_LOADS, LEAST_IN_LOAD = 5, 5


def steady_delays(history: Aggregates) -> tuple[np.ndarray, np.ndarray]:
    """Each positive's delay, and the ticks since the latest load, in which no row has aged."""
    events = history.events
    delay, idle = events.delay.copy(), np.zeros_like(events.delay)
    for route in (events.reviewed, ~events.reviewed):
        tick, known = events.tick[route], (events.tick + delay)[route]
        loads, load = np.unique(known, return_inverse=True)
        in_loads = 2 < len(loads) <= len(known) / LEAST_IN_LOAD and delay[route].any()
        if in_loads and np.median(np.diff(loads)) >= DAYS_BETWEEN_LOADS:
            waited = known - np.maximum(np.append(-1, loads)[load] + 1, tick) + 1
            delay[route] -= (evenly(len(known)) * waited).astype(int)
            idle[route] = history.today - loads[-1]
    return delay, idle


def evenly(count: int) -> np.ndarray:
    """Numbers that fill [0, 1) evenly, in any stretch of them."""
    return np.arange(count) * 0.618034 % 1
