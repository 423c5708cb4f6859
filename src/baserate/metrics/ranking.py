"""Areas with intervals that hold from a handful of positives up.

A small sample often lacks the hard positives, and its own spread cannot show that. So for the
lower limit, half a positive is ranked last and half a negative first; for the upper limit, the
reverse. The limit is a quantile of the Beta distribution with the padded area's value and variance.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, tail_share
from baserate.metrics import areas
from baserate.metrics.areas import Area, Gradient, integral_gradient, roc_gradient, step_gradient
from baserate.metrics.counts import ScoreCounts, find_cells
from baserate.metrics.inputs import GLOSSARY, Codes
from baserate.metrics.scored import ScoredRows
from baserate.stats import special
from baserate.stats.estimate import Estimate
from baserate.stats.shares import matched_beta

_PAD = 0.5


class Moments(NamedTuple):
    mean: float
    variance: float


@dataclass(frozen=True)
class Skill:
    """Hold the test of whether a ranking beats chance, in ROC AUC or in average precision.

    Attributes:
        shown: Whether it does, at the confidence level.
        p_value: The p-value, corrected for looking at both areas.
        reason: Why there is no test, if a class is absent.

    Examples:
        >>> Ranking(ScoreCounts.of([1, 0, 0], [3, 2, 1])).skill().shown
        False
    """

    shown: bool
    p_value: float
    reason: str | None = None


@documented(GLOSSARY)
class Ranking:
    """Estimate the areas under the curves, with intervals, from counts by score.

    Parameters:
        rows: The scored rows, which only cluster-robust intervals need.

    Attributes:
        roc_auc: The area under the ROC curve.
        average_precision: The mean precision at the scores of the positives.
        pr_integral: The area under the precision-recall curve, as an integral.
        pr_davis_goadrich: The same area by Davis and Goadrich's steps.

    Examples:
        >>> counts = ScoreCounts.from_counts([0.9, 0.1], positives=[40, 10], negatives=[60, 9000])
        >>> print(Ranking(counts).roc_auc)
        0.8967 (0.8214 to 0.9456)
    """

    def __init__(self, counts: ScoreCounts, level: float = 0.95, rows: ScoredRows | None = None):
        self.counts, self.level, self.rows = counts, level, rows
        self._tail = tail_share(level)
        self._moments: dict[tuple[Area, bool], Moments] = {}

    @cached_property
    def roc_auc(self) -> Estimate:
        return self._estimate(areas.roc_area, roc_gradient)

    @cached_property
    def average_precision(self) -> Estimate:
        return self._estimate(areas.step_area, step_gradient)

    @cached_property
    def pr_integral(self) -> Estimate:
        return self._estimate(areas.integral_area, integral_gradient)

    @cached_property
    def pr_davis_goadrich(self) -> Estimate:
        return self._estimate(areas.davis_goadrich_area, integral_gradient)

    def skill(self, inflation: float = 1.0) -> Skill:
        """Test whether the ranking beats chance, by two one-sided tests that share the error rate.

        Parameters:
            inflation: A factor on the variance, for scores that are not independent.

        Returns:
            The result of the test.
        """
        if self.counts.lacking:
            return Skill(False, math.nan, self.counts.lacking)
        prevalence = self.counts.totals[0] / sum(self.counts.totals)
        p_values = []
        for area, chance in ((roc_gradient, 0.5), (step_gradient, prevalence)):
            mean, variance = self._padded(area, upper=False)
            p_values.append(special.betainc(*matched_beta(mean, inflation * variance), chance))
        p_value = min(1.0, 2 * float(min(p_values)))
        return Skill(p_value < 1 - self.level, p_value)

    def _estimate(self, exact: Any, area: Area) -> Estimate:
        if self.counts.lacking:
            return Estimate.undefined(self.counts.lacking)
        if math.isnan(value := exact(self.counts)):
            return Estimate.undefined("the weights of the positives are not whole numbers")
        low, high = (
            float(special.betaincinv(*matched_beta(*self._padded(area, upper)), chance))
            for upper, chance in ((False, self._tail), (True, 1 - self._tail))
        )
        method = "padded beta" + " over entities" * self._clustered
        return Estimate(value, min(low, value), max(high, value), method, self.level)

    def _padded(self, area: Area, upper: bool) -> Moments:
        """The area and its variance, with the pads in the places that raise or lower it."""
        if (area, upper) not in self._moments:
            self._moments[area, upper] = self._pad(area, upper)
        return self._moments[area, upper]

    def _pad(self, area: Area, upper: bool) -> Moments:
        counts, (event_size, other_size) = self.counts, self._unseen
        event_at, other_at = (0, -1) if upper else (-1, 0)
        positives, negatives = _with_ends(counts.positives), _with_ends(counts.negatives)
        positives[event_at], negatives[other_at] = _PAD * event_size, _PAD * other_size
        found = self._gradient(area, positives, negatives, _with_ends(self._single, True))
        pads = event_size * found.by_positive[event_at], other_size * found.by_negative[other_at]
        inner = Gradient(found.value, found.by_positive[1:-1], found.by_negative[1:-1])
        from_pads = _PAD * float(pads[0] ** 2 + pads[1] ** 2)
        return Moments(found.value, self._variance(inner) + from_pads)

    def _gradient(self, area: Area, positives: Floats, negatives: Floats, single: Any) -> Gradient:
        found = area(positives, negatives, single)
        if not self.counts.fixed_prevalence:
            return found
        by_positive, by_negative = (
            slope - np.average(slope, weights=mass)
            for slope, mass in ((found.by_positive, positives), (found.by_negative, negatives))
        )
        return Gradient(found.value, by_positive, by_negative)

    def _variance(self, gradient: Gradient) -> float:
        if self._clustered:
            return float(np.square(self._by_unit(self._by_row(gradient))).sum())
        events = self.counts.positive_squares * gradient.by_positive**2
        return float(events.sum() + (self.counts.negative_squares * gradient.by_negative**2).sum())

    def row_influence(self, area: Area) -> Floats:
        """Compute the influence function of an area.

        Parameters:
            area: A function that gives an area and its gradient in the counts.

        Returns:
            How far each row moves the area, for each unit of its weight.
        """
        counts = self.counts
        return self._by_row(self._gradient(area, counts.positives, counts.negatives, self._single))

    def _by_row(self, gradient: Gradient) -> Floats:
        return np.concatenate([gradient.by_negative, gradient.by_positive])[self._classed_cells]

    def _by_unit(self, values: Floats) -> Floats:
        assert self.rows is not None
        return self.rows.by_unit(values)

    @property
    def _clustered(self) -> bool:
        return self.rows is not None and self.rows.units is not None

    @cached_property
    def _classed_cells(self) -> Codes:
        """Each row's cell, with the positives numbered after all the negatives."""
        assert self.rows is not None
        cells = find_cells(self.counts.thresholds, self.rows.scores)
        cells[self.rows.labels] += len(self.counts.positives)
        return cells

    @cached_property
    def _single(self) -> np.ndarray:
        counts = self.counts
        one_row = counts.positives**2 <= counts.positive_squares * (1 + 1e-9)
        return one_row & (counts.negatives == 0)

    @cached_property
    def _unseen(self) -> tuple[float, float]:
        """The weight of one more unit of positives, and of high-scoring negatives."""
        if self.rows is not None and self._clustered:
            return self.rows.positive_sizes.usual, self.rows.negative_sizes.usual
        counts = self.counts
        top = np.flatnonzero(counts.negatives)[:3]
        event_size = counts.positive_squares.sum() / counts.totals[0]
        return event_size, float(np.mean(counts.negative_squares[top] / counts.negatives[top]))


def _with_ends(cells: np.ndarray, end: Any = 0.0) -> np.ndarray:
    return np.concatenate([[end], cells, [end]])
