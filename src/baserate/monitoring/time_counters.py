"""Columns of numbers that only count time, and so are bound to move."""

import numpy as np
import polars as pl

from baserate.monitoring.aggregates import AFTER
from baserate.tables import role

FEWEST_VALUES, MOST_VALUES = 50, 4_000
CORRELATION, MOST_OUTSIDE = 0.95, 0.35


class Clocks:
    """When the sampled rows before the date happened, and when their outcomes came."""

    def __init__(self, sample: pl.DataFrame) -> None:
        self._earlier = ~sample[AFTER].to_numpy()
        self._moments = [
            sample[name].to_physical().cast(pl.Float64).to_numpy()
            for name in (role.TIME, role.KNOWN_AT)
            if name in sample
        ]

    def told_by(self, values: np.ndarray) -> bool:
        """Whether `values` restate either time, as a month number does, or keep on growing."""
        rows = np.flatnonzero(self._earlier & np.isfinite(values))
        rows = rows[:: len(rows) // MOST_VALUES + 1]
        pairs = [(values[rows], moments[rows]) for moments in self._moments]
        return any(_restates(*pair) for pair in pairs) or _keeps_growing(*pairs[0])


def _restates(values: np.ndarray, moments: np.ndarray) -> bool:
    values, moments = (one[np.isfinite(moments)] for one in (values, moments))
    if len(values) < FEWEST_VALUES or not (np.ptp(values) and np.ptp(moments)):
        return False
    return bool(abs(np.corrcoef(values / np.abs(values).max(), moments)[0, 1]) > CORRELATION)


def _keeps_growing(values: np.ndarray, moments: np.ndarray) -> bool:
    """A serial number or a running total had left its early range before the date too."""
    if len(values) < 2 * FEWEST_VALUES:
        return False
    early, late = np.array_split(values[np.argsort(moments, kind="stable")], 2)
    low, high = np.quantile(early, [0.1, 0.9])
    return bool(max(np.mean(late > high), np.mean(late < low)) > MOST_OUTSIDE)
