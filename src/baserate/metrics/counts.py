"""Positives and negatives at each distinct positive score, and in each gap between two."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_counts
from baserate.metrics.inputs import GLOSSARY, Codes, as_numbers, sum_by
from baserate.metrics.scored import ScoredRows, restating_factor

# Above this many thresholds a binary search leaves the cache, and sorting the rows first is faster.
_CACHED_THRESHOLDS = 256


@dataclass(frozen=True)
class ScoreCounts:
    """Count the positives and negatives by score, which is all that a ranking metric needs.

    The size grows with the positives and not with the rows. K thresholds make 2K + 1 cells, best
    first. Cell 2i + 1 holds the rows that score exactly `thresholds[i]`, and the even cells hold
    the negatives in between.

    Attributes:
        thresholds: The distinct scores of the positives, in descending order.
        positives: The weight of the positives in each cell.
        negatives: The weight of the negatives in each cell.
        positive_squares: The sum of the squared weights of the positives in each cell.
        negative_squares: The same for the negatives.
        fixed_prevalence: Whether the event rate was given, and so has no sampling error.

    Examples:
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
    @documented(GLOSSARY)
    def of(
        cls,
        y: ArrayLike,
        scores: ArrayLike,
        sample_weight: ArrayLike | None = None,
        positive: object = None,
    ) -> Self:
        """Count labelled rows. Whatever its weight, a row is one piece of evidence.

        Returns:
            The counts.
        """
        return cls.of_rows(ScoredRows.of(y, scores, sample_weight, positive=positive))

    @classmethod
    def of_rows(cls, rows: ScoredRows) -> Self:
        """Count rows that are checked already.

        Parameters:
            rows: The `scored` rows of an `Evaluation`.

        Returns:
            The counts.
        """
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
        scores: ArrayLike,
        positives: ArrayLike,
        negatives: ArrayLike,
        positive_squares: ArrayLike | None = None,
        negative_squares: ArrayLike | None = None,
    ) -> Self:
        """Build the counts from a query that groups independent rows by score.

        Parameters:
            scores: The score of each group, in any order. Scores may repeat, and the negatives
                between two positives may be filed under any score in that gap.
            positives: The number or weight of the positives in each group.
            negatives: The same for the negatives.
            positive_squares: With weights, the sum of the squared weights of the positives.
            negative_squares: The same for the negatives.

        Returns:
            The counts.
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
        """Reweight the negatives to another event rate.

        Parameters:
            prevalence: The share of all cases that the positives should be.

        Returns:
            The reweighted counts.
        """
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
