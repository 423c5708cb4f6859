"""Curves with few enough points to plot, and enough to be joined by straight lines."""

from dataclasses import dataclass

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats
from baserate.metrics.counts import ScoreCounts
from baserate.metrics.inputs import GLOSSARY, Codes

POINTS = 500


@dataclass(frozen=True)
class RocCurve:
    """Hold the points of a ROC curve, to be joined by straight lines.

    Attributes:
        false_positive_rate: The share of non-events flagged, in ascending order.
        recall: The share of events flagged.

    Examples:
        >>> roc_points(ScoreCounts.of([1, 0, 1], [3, 2, 1])).recall.tolist()
        [0.0, 0.5, 0.5, 1.0]
    """

    false_positive_rate: Floats
    recall: Floats


@dataclass(frozen=True)
class PrCurve:
    """Hold the points of a precision-recall curve, to be joined by straight lines.

    Attributes:
        recall: The share of events flagged, in ascending order.
        precision: The share of flags that are right.
        chance: The precision of a ranking without skill, which is the event rate.

    Examples:
        >>> pr_points(ScoreCounts.of([1, 0, 0, 0], [4, 3, 2, 1])).chance
        0.25
    """

    recall: Floats
    precision: Floats
    chance: float


def thinned(*coordinates: Floats, points: int = POINTS) -> Codes:
    """Pick points evenly along a path, and keep both ends of every long stride."""
    if len(coordinates[0]) <= points:
        return np.arange(len(coordinates[0]))
    strides = sum(
        np.abs(np.diff(axis, prepend=axis[0])) / (np.ptp(axis) or 1) for axis in coordinates
    )
    length = np.cumsum(strides)
    marks = np.searchsorted(length, np.linspace(0, length[-1], points // 2, endpoint=False)[1:])
    return np.unique(np.r_[0, np.maximum(marks - 1, 0), marks, len(length) - 1])


@documented(GLOSSARY)
def roc_points(counts: ScoreCounts, points: int = POINTS) -> RocCurve:
    """Compute the ROC curve, with its detail kept at low false-positive rates.

    Returns:
        The curve, which is empty if a class is absent.

    Examples:
        >>> roc_points(ScoreCounts.of([1, 0, 1], [3, 2, 1])).false_positive_rate.tolist()
        [0.0, 0.0, 1.0, 1.0]
    """
    if counts.lacking:
        return RocCurve(np.empty(0), np.empty(0))
    caught, wrong = counts.corners
    false_positive_rate, recall = wrong / wrong[-1], caught / caught[-1]
    kept = thinned(false_positive_rate, recall, np.log(false_positive_rate + 1e-6), points=points)
    return RocCurve(false_positive_rate[kept], recall[kept])


@documented(GLOSSARY)
def pr_points(counts: ScoreCounts, points: int = POINTS) -> PrCurve:
    """Compute the precision-recall curve. Within tied scores it follows the counts, so it sags.

    Returns:
        The curve, which is empty if there are no positives.

    Examples:
        >>> pr_points(ScoreCounts.of([1, 0, 1], [3, 2, 1])).precision.round(2).tolist()
        [1.0, 1.0, 0.5, 0.67]
    """
    positives, negatives = counts.totals
    if not positives:
        return PrCurve(np.empty(0), np.empty(0), 0.0)
    caught, wrong = counts.corners
    end = int(np.argmax(caught == caught[-1])) + 1
    caught, flagged = caught[:end], (caught + wrong)[:end]
    at, events = flagged[1:], counts.positives
    if (events * (events + counts.negatives) > counts.positive_squares * (1 + 1e-9)).any():
        # Among tied rows precision is smooth in the log of the number flagged.
        at = np.union1d(at, np.geomspace(at[0], at[-1], points))
    found = np.interp(at, flagged, caught)
    recall, precision = np.r_[0.0, found / caught[-1]], np.r_[found[0] / at[0], found / at]
    kept = thinned(recall, precision, points=points)
    return PrCurve(recall[kept], precision[kept], positives / (positives + negatives))


def dominance(first: ScoreCounts, second: ScoreCounts) -> str:
    """Which curve is nowhere below the other: "first", "second", "identical", or "cross".

    The answer is the same for the ROC and the precision-recall curves (Davis and Goadrich).
    """
    paths = [(caught + wrong, caught) for caught, wrong in (first.corners, second.corners)]
    flagged = np.sort(np.r_[paths[0][0], paths[1][0]])
    lead = np.interp(flagged, *paths[0]) - np.interp(flagged, *paths[1])
    slack = 1e-12 * flagged[-1]
    ahead, behind = lead.max() > slack, lead.min() < -slack
    return (
        "cross" if ahead and behind else "first" if ahead else "second" if behind else "identical"
    )
