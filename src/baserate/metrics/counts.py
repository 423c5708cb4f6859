"""Positives and negatives at each distinct positive score, and in each gap between two."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from baserate._utils.validation import Floats, check_counts
from baserate.metrics.inputs import Codes, as_numbers, sum_by
from baserate.metrics.scored import ScoredRows, restating_factor

# Above this many thresholds a binary search leaves the cache, and sorting the rows first is faster.
_CACHED_THRESHOLDS = 256


@dataclass(frozen=True)
class ScoreCounts:
    """All that a ranking metric needs, in a size that grows with the positives and not the rows.

    K descending `thresholds` make 2K + 1 cells, best first: cell 2i + 1 holds the rows that score
    exactly `thresholds[i]`, and the even cells the negatives between. `positives` and `negatives`
    hold each cell's weight, and the squares the sum of its rows' squared weights.
    `fixed_prevalence` says that the ratio of the classes was given, and has no sampling error.

    >>> ScoreCounts.of([1, 0, 1, 0, 0], [9, 7, 5, 5, 1]).negatives.tolist()
    [0.0, 0.0, 1.0, 1.0, 1.0]
    """

    thresholds: Floats
    positives: Floats
    negatives: Floats
    positive_squares: Floats
    negative_squares: Floats
    fixed_prevalence: bool = False

    @classmethod
    def of(cls, y: Any, scores: Any, sample_weight: Any = None, positive: Any = None) -> Self:
        """Count labelled rows. Weights are sampling weights: a row is one piece of evidence."""
        return cls.of_rows(ScoredRows.of(y, scores, sample_weight, positive=positive))

    @classmethod
    def of_rows(cls, rows: ScoredRows) -> Self:
        if rows.weights is None:
            return cls._by_sorting(rows.events.scores, rows.scores)
        events = rows.events
        thresholds = np.unique(events.scores[events.weigh(1) > 0])[::-1]
        classed = 2 * find_cells(thresholds, rows.scores) + rows.labels
        size = 4 * len(thresholds) + 2
        sums, squares = (sum_by(classed, w, size) for w in (rows.weights, rows.weights**2))
        return cls(
            thresholds, sums[1::2], sums[::2], squares[1::2], squares[::2], rows.fixed_prevalence
        )

    @classmethod
    def _by_sorting(cls, event_scores: Floats, scores: Floats) -> Self:
        """Sorting bare values is many times faster than ranking rows or searching for each."""
        thresholds, events = np.unique(event_scores, return_counts=True)
        ordered = np.sort(scores)
        edges = np.empty(2 * len(thresholds) + 2)
        edges[0], edges[-1] = 0, len(ordered)
        edges[1:-1:2] = np.searchsorted(ordered, thresholds, side="left")
        edges[2:-1:2] = np.searchsorted(ordered, thresholds, side="right")
        positives = np.zeros(len(edges) - 1)
        positives[1::2] = events[::-1]
        negatives = np.diff(edges)[::-1] - positives
        return cls(thresholds[::-1], positives, negatives, positives, negatives)

    @classmethod
    def from_counts(
        cls,
        scores: Any,
        positives: Any,
        negatives: Any,
        positive_squares: Any = None,
        negative_squares: Any = None,
    ) -> Self:
        """Build from a query's counts of independent rows for each score, in any order.

        Scores may repeat, and the negatives of a gap may be filed under any score inside it.
        When the counts are sums of weights, pass the sums of the squared weights too.
        """
        at = as_numbers(scores, "scores")
        given = {"positives": positives, "negatives": negatives}
        given["positive_squares"] = positives if positive_squares is None else positive_squares
        given["negative_squares"] = negatives if negative_squares is None else negative_squares
        sums = [check_counts(as_numbers(v, name, len(at)), name) for name, v in given.items()]
        thresholds = np.unique(at[sums[0] > 0])[::-1]
        cells = find_cells(thresholds, at)
        tallies = [sum_by(cells, counts, 2 * len(thresholds) + 1) for counts in sums]
        return cls(thresholds, tallies[0], tallies[1], tallies[2], tallies[3])

    def restated(self, prevalence: float) -> Self:
        """Reweight the negatives so that the positives are this share of all cases."""
        factor = restating_factor(*self.totals, prevalence)
        negatives, squares = self.negatives * factor, self.negative_squares * factor**2
        return replace(self, negatives=negatives, negative_squares=squares, fixed_prevalence=True)

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The weight of the positives and of the negatives."""
        return float(self.positives.sum()), float(self.negatives.sum())

    @property
    def lacking(self) -> str | None:
        """Why no ranking can be judged, if a class is absent."""
        positives, negatives = self.totals
        return "no positives" if not positives else None if negatives else "no negatives"

    @cached_property
    def corners(self) -> tuple[Floats, Floats]:
        """True and false positives from flagging nothing, then after each cell that holds rows."""
        filled = (self.positives > 0) | (self.negatives > 0)
        caught, wrong = np.cumsum(self.positives)[filled], np.cumsum(self.negatives)[filled]
        return np.append(0.0, caught), np.append(0.0, wrong)


def find_cells(thresholds: Floats, scores: Floats) -> Codes:
    """The cell of each score, for descending thresholds."""
    ascending, last = thresholds[::-1].copy(), 2 * len(thresholds)
    if len(thresholds) <= _CACHED_THRESHOLDS:
        below = np.searchsorted(ascending, scores)
        return last - 2 * below - (np.r_[ascending, np.inf][below] == scores)
    edges = np.column_stack([ascending, np.nextafter(ascending, np.inf)]).ravel()
    cells, block = np.empty(len(scores), np.intp), max(1 << 16, 4 * len(edges))
    for start in range(0, len(scores), block):
        part = scores[start : start + block]
        order = np.argsort(part)
        sizes = np.diff(np.searchsorted(part[order], edges), prepend=0, append=len(part))
        cells[start : start + block][order] = np.repeat(np.arange(last, -1, -1), sizes)
    return cells
