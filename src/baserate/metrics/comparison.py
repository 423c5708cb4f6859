"""Two models on the same rows, compared by paired differences."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, tail_share
from baserate.metrics.areas import roc_gradient, step_gradient
from baserate.metrics.curves import dominance
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.inputs import GLOSSARY
from baserate.metrics.scored import ScoredRows
from baserate.stats import special
from baserate.stats.estimate import Estimate, paired_margin


@dataclass(frozen=True)
class DeLong:
    """Hold DeLong's test of two ROC areas (DeLong et al., 1988; Obuchowski, 1997, for entities).

    Attributes:
        difference: The first area minus the second, with the normal interval.
        z: The test statistic, or NaN if the difference has no variance.
        p_value: Its two-sided p-value.

    Examples:
        >>> round(compare_scores([1, 1, 0, 0], [4, 3, 2, 1], [4, 2, 3, 1]).delong.p_value, 2)
        0.48
    """

    difference: Estimate
    z: float
    p_value: float


@dataclass(frozen=True)
class ScoreComparison:
    """Hold the paired differences between two models on the same rows.

    Attributes:
        first: The evaluation of the first model.
        second: The evaluation of the second.
        roc_auc_difference: The first ROC AUC minus the second.
        average_precision_difference: The first average precision minus the second.
        delong: DeLong's test of the difference in ROC AUC.
        dominance: The curve that is nowhere below the other in these rows, "first" or "second", or
            else "cross" or "identical".
        areas_disagree: Whether ROC AUC prefers one model and average precision the other.

    Examples:
        >>> compare_scores([1, 1, 0, 0], [4, 3, 2, 1], [4, 2, 3, 1]).roc_auc_difference.value
        0.25
    """

    first: Evaluation
    second: Evaluation
    roc_auc_difference: Estimate
    average_precision_difference: Estimate
    delong: DeLong
    dominance: str
    areas_disagree: bool

    @property
    def winner(self) -> str | None:
        """The model shown better in one area and worse in neither, allowing for the two looks."""
        tail = tail_share(self.first.level)
        stretch = special.ndtri(tail / 2) / special.ndtri(tail)
        differences = self.roc_auc_difference, self.average_precision_difference
        ahead = any(d.value > stretch * (d.value - d.low) for d in differences)
        behind = any(-d.value > stretch * (d.high - d.value) for d in differences)
        return None if ahead == behind else "first" if ahead else "second"


@documented(GLOSSARY)
def compare_scores(
    y: ArrayLike, first: ArrayLike, second: ArrayLike, **options: Any
) -> ScoreComparison:
    """Compare two models' scores for the same rows.

    Parameters:
        first: The first model's scores.
        second: The second model's scores.

    Returns:
        The paired differences, first minus second.

    Examples:
        >>> compare_scores([1, 1, 0, 0], [4, 3, 2, 1], [4, 2, 3, 1]).dominance
        'first'
    """
    one = Evaluation(y, first, **options)
    return compare_evaluations(one, one.rescored(second))


def compare_evaluations(first: Evaluation, second: Evaluation) -> ScoreComparison:
    """Compare two evaluations of the same rows.

    Parameters:
        first: The evaluation of one model.
        second: What `first.rescored` gave for the other.

    Returns:
        The paired differences, first minus second.

    Examples:
        >>> first = Evaluation([1, 1, 0, 0], [4, 3, 2, 1])
        >>> compare_evaluations(first, first.rescored([4, 2, 3, 1])).dominance
        'first'
    """
    if reason := first.counts.lacking:
        unknown = Estimate.undefined(reason)
        test = DeLong(unknown, math.nan, math.nan)
        return ScoreComparison(first, second, unknown, unknown, test, "identical", False)
    pair = first, second
    placements = [side.ranking.row_influence(roc_gradient) for side in pair]
    precisions = [side.ranking.row_influence(step_gradient) for side in pair]
    roc = _difference(first.roc_auc, second.roc_auc, first.scored, placements)
    precision = _difference(
        first.average_precision, second.average_precision, first.scored, precisions
    )
    test = _delong(first.scored, roc.value, placements[0] - placements[1], first.level)
    disagree = roc.value * precision.value < 0 and min(abs(roc.value), abs(precision.value)) > 1e-12
    curves = dominance(first.counts, second.counts)
    return ScoreComparison(first, second, roc, precision, test, curves, disagree)


def _difference(
    one: Estimate, other: Estimate, rows: ScoredRows, influences: list[Floats]
) -> Estimate:
    """Combine the two padded intervals through the correlation of the units' influences."""
    a, b = map(rows.by_unit, influences)
    correlation = float(a @ b / (math.sqrt((a @ a) * (b @ b)) or 1))
    down = paired_margin(one.value - one.low, other.high - other.value, correlation)
    up = paired_margin(one.high - one.value, other.value - other.low, correlation)
    value = one.value - other.value
    return Estimate(value, value - down, value + up, f"paired {one.method}", one.level)


def _delong(rows: ScoredRows, difference: float, influence: Floats, level: float) -> DeLong:
    units = [np.count_nonzero(rows.by_unit(side)) for side in (rows.labels, ~rows.labels)]
    if min(units) < 2:
        return DeLong(Estimate.undefined("fewer than 2 of a class"), math.nan, math.nan)
    unbiased = np.where(rows.labels, *(math.sqrt(count / (count - 1)) for count in units))
    error = math.sqrt(np.square(rows.by_unit(influence * unbiased)).sum())
    half = -float(special.ndtri(tail_share(level))) * error
    z = difference / error if error > 1e-12 else math.nan
    interval = Estimate(difference, difference - half, difference + half, "delong", level)
    return DeLong(interval, z, 2 * float(special.ndtr(-abs(z))))
