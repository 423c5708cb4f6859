"""Tell whether an event belongs to the same burst as a known one, on the same entity.

Time is cut into buckets. Events of one entity in the same or adjacent buckets are one burst, so
that a model file can keep its bursts as hashes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from baserate.challenge.hashing import BLANK, hash_keys, hash_pairs

CHANCE_MERGES, LONGEST_PAUSE = 0.05, 30


@dataclass(frozen=True)
class Buckets:
    """`width` is in days if the times are `dated`, and otherwise in their own unit."""

    width: float
    dated: bool

    @classmethod
    def measured(cls, entities: pl.Series, times: pl.Series, events: np.ndarray) -> Self:
        """Make a bucket as wide as the longer pauses inside these rows' bursts."""
        dated, who, when = times.dtype.is_temporal(), hash_keys(entities), _positions(times)
        order = np.flatnonzero((who != BLANK) & np.isfinite(when))
        order = order[np.lexsort((when[order], who[order]))]
        who, when, at = who[order], when[order], np.flatnonzero(events[order])
        if not len(at):
            return cls(1.0, dated)
        # Unrelated events of one entity seldom lie closer than this.
        close = CHANCE_MERGES * (np.ptp(when) or 1) * len(np.unique(who)) / len(at)
        close = min(close, LONGEST_PAUSE) if dated else close
        same, pauses = np.diff(who[at]) == 0, np.diff(when[at])
        inside, next_row = same & (pauses <= close), same & (np.diff(at) == 1)
        if next_row.sum() > len(at) / 2 and 2 * len(at) < len(when):
            inside |= next_row  # Runs of rows, such as a loan's months in default.
        width = min(close, 1) if dated else close / LONGEST_PAUSE
        if inside.sum() > 2 * CHANCE_MERGES * len(at):
            width = max(width, float(np.quantile(pauses[inside], 0.95)))
        # Rounded, so that a few rows more or fewer give the same buckets.
        return cls(2.0 ** math.ceil(math.log2(width)), dated)

    def hashes(self, entities: pl.Series, times: pl.Series, events: np.ndarray) -> np.ndarray:
        """Hash the entity and bucket of each event."""
        who, bucket = hash_keys(entities), self._of(times)
        keep = events & (who != BLANK) & np.isfinite(bucket)
        return hash_pairs(who[keep], bucket[keep])

    def joined(
        self,
        known: Callable[[np.ndarray], np.ndarray],
        entities: pl.Series,
        times: pl.Series,
        events: np.ndarray,
    ) -> np.ndarray:
        """Mark the events whose burst touches one that `known` finds among some `hashes`."""
        who, bucket = hash_keys(entities), self._of(times)
        rows = np.flatnonzero(events & (who != BLANK) & np.isfinite(bucket))
        rows = rows[np.lexsort((bucket[rows], who[rows]))]
        who, bucket = who[rows], bucket[rows]
        touching = np.any([known(hash_pairs(who, bucket + step)) for step in (-1, 0, 1)], axis=0)
        begins = (np.diff(who, prepend=BLANK) != 0) | (np.diff(bucket, prepend=-np.inf) > 1)
        burst, marks = begins.cumsum(), np.zeros(len(events), dtype=bool)
        marks[rows] = np.isin(burst, burst[touching])
        return marks

    def undated(self, times: pl.Series) -> np.ndarray:
        """Mark the rows that fall in no bucket, of which only the entity is known."""
        return ~np.isfinite(self._of(times))

    def _of(self, times: pl.Series) -> np.ndarray:
        if self.dated != times.dtype.is_temporal():
            return np.full(len(times), np.nan)
        return np.floor(_positions(times) / self.width)


def _positions(times: pl.Series) -> np.ndarray:
    if times.dtype in (pl.Date, pl.Datetime):
        return (times.dt.epoch("s") / 86_400).to_numpy()
    return times.cast(pl.Float64, strict=False).to_numpy()
