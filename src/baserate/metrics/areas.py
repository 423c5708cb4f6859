"""Areas under the ROC and precision-recall curves, and their gradients in the counts.

Davis and Goadrich (2006); Keilwagen, Grosse and Grau (2014) for the integral.
"""

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_choice
from baserate.errors import BaserateWarning, InputError
from baserate.metrics.counts import ScoreCounts
from baserate.metrics.inputs import GLOSSARY

_MOST_STEPS = 50_000_000


def _steps(counts: ScoreCounts) -> tuple[Floats, Floats, Floats, Floats]:
    """At each threshold: the positives and negatives above it, then those tied with it."""
    events, tied = counts.positives[1::2], counts.negatives[1::2]
    above = np.cumsum(counts.negatives)[:-1:2]
    return np.r_[0.0, np.cumsum(events)[:-1]], above, events, tied


def roc_area(counts: ScoreCounts) -> float:
    _, above, events, tied = _steps(counts)
    positives, negatives = counts.totals
    return max(0.0, 1 - float((events * (above + tied / 2)).sum()) / (positives * negatives))


def step_area(counts: ScoreCounts) -> float:
    caught, above, events, tied = _steps(counts)
    precision = (caught + events) / (caught + events + above + tied)
    return min(1.0, float((events * precision).sum()) / counts.totals[0])


def integral_area(counts: ScoreCounts) -> float:
    caught, above, events, tied = _steps(counts)
    flagged, per_event = caught + above, 1 + tied / events
    growth = np.log1p((events + tied) / np.where(flagged > 0, flagged, np.inf))
    area = (events + (caught - flagged / per_event) * growth) / per_event
    return min(1.0, float(area.sum()) / counts.totals[0])


def davis_goadrich_area(counts: ScoreCounts) -> float:
    """NaN unless the positives can be added one at a time."""
    caught, above, events, tied = _steps(counts)
    # A weight that every positive shares is only a unit of measure.
    sizes = counts.positive_squares[1::2] / events
    unit = sizes[0] if np.allclose(sizes, sizes[0], rtol=1e-9, atol=0) else 1.0
    repeats = np.rint(events / unit)
    if not np.allclose(events / unit, repeats, rtol=1e-9, atol=0):
        return math.nan
    if repeats.sum() > _MOST_STEPS:
        return integral_area(counts)  # Steps this fine are the integral, to eight digits.
    cell = np.repeat(np.arange(len(events)), repeats.astype(np.intp))
    start = np.arange(len(cell)) * unit
    slope = (tied / events)[cell]
    wrong = above[cell] + (start - caught[cell]) * slope
    after = (start + unit) / (start + unit + wrong + unit * slope)
    before = np.divide(start, start + wrong, out=after.copy(), where=start + wrong > 0)
    return float((before + after).mean() / 2)


PR_AREAS = {
    "davis-goadrich": davis_goadrich_area,
    "integral": integral_area,
    "average-precision": step_area,
}


def undefined(name: str, reason: str) -> float:
    """NaN, with a warning that gives the reason."""
    warnings.warn(f"{name} is undefined: {reason}.", BaserateWarning, stacklevel=3)
    return math.nan


@documented(GLOSSARY)
def roc_auc(
    y: ArrayLike,
    scores: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
) -> float:
    """Compute the area under the ROC curve.

    Returns:
        The chance that a positive outscores a negative, with a tie counting one half. With one
        class only, NaN and a warning.

    Examples:
        >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        0.75
    """
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    return undefined("ROC AUC", counts.lacking) if counts.lacking else roc_area(counts)


@documented(GLOSSARY)
def average_precision(
    y: ArrayLike,
    scores: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
    prevalence: float | None = None,
) -> float:
    """Compute the average precision, which is the mean precision at the scores of the positives.

    Returns:
        A number up to 1, where no skill gives the event rate. With no positives, NaN and a warning.

    Examples:
        >>> average_precision([1] + [0] * 99, [0.5] * 100)  # no skill: the prevalence
        0.01
    """
    method = "average-precision"
    return pr_auc(y, scores, method, sample_weight, positive=positive, prevalence=prevalence)


@documented(GLOSSARY)
def pr_auc(
    y: ArrayLike,
    scores: ArrayLike,
    method: str = "davis-goadrich",
    sample_weight: ArrayLike | None = None,
    *,
    positive: object = None,
    prevalence: float | None = None,
) -> float:
    """Compute the area under the precision-recall curve.

    Between two points it interpolates the true and false positives, and never precision itself.

    Parameters:
        method: "davis-goadrich" adds one positive at a time, "integral" is the limit of that, and
            "average-precision" does not interpolate.

    Returns:
        The area. With no positives, NaN and a warning.

    Examples:
        >>> round(pr_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]), 4)
        0.7917
    """
    check_choice(method, PR_AREAS, "method")
    counts = ScoreCounts.of(y, scores, sample_weight, positive)
    if not counts.totals[0]:
        return undefined("The precision-recall area", "no positives")
    area = PR_AREAS[method](counts if prevalence is None else counts.restated(prevalence))
    if math.isnan(area):
        raise InputError(
            "The Davis-Goadrich area adds one positive at a time, so their weights must be whole "
            "numbers. Pass method='integral'."
        )
    return area


class Gradient(NamedTuple):
    value: float
    by_positive: Floats
    by_negative: Floats


# From each cell's positives and negatives, and whether it holds one untied row.
Area = Callable[[Floats, Floats, np.ndarray], Gradient]


def roc_gradient(positives: Floats, negatives: Floats, single: np.ndarray) -> Gradient:
    events, others = positives.sum(), negatives.sum()
    beaten = 1 - (np.cumsum(negatives) - negatives / 2) / others
    beating = (np.cumsum(positives) - positives / 2) / events
    value = float((positives * beaten).sum() / events)
    return Gradient(value, (beaten - value) / events, (beating - value) / others)


def _precision_gradient(positives: Floats, negatives: Floats, rest: Floats | float) -> Gradient:
    """The mean precision, read where the share `rest` of each cell is still unflagged."""
    events = positives.sum()
    caught = np.cumsum(positives) - rest * positives
    flagged = caught + np.cumsum(negatives) - rest * negatives
    flagged[flagged <= 0] = np.inf
    precision = caught / flagged
    value = float((positives * precision).sum() / events)
    pull = positives / flagged
    down = pull * precision

    def from_here_on(terms: Floats) -> Floats:
        return np.cumsum(terms[::-1])[::-1] - rest * terms

    by_positive = (precision - value + from_here_on(pull - down)) / events
    return Gradient(value, by_positive, from_here_on(down) / -events)


def step_gradient(positives: Floats, negatives: Floats, single: np.ndarray) -> Gradient:
    """A lone positive stands for a stretch of the curve. Reading its middle removes AP's bias."""
    return _precision_gradient(positives, negatives, single / 2)


def integral_gradient(positives: Floats, negatives: Floats, single: np.ndarray) -> Gradient:
    """Gauss-Legendre nodes, crowded toward the start of a cell, where precision falls fastest."""
    nodes, weights = np.polynomial.legendre.leggauss(6)
    along = (nodes + 1) / 2
    value, by_positive, by_negative = 0.0, np.zeros(len(single)), np.zeros(len(single))
    for done, weight in zip(along**3, 1.5 * weights * along**2, strict=True):
        node = _precision_gradient(positives, negatives, 1 - done)
        value += weight * node.value
        by_positive += weight * node.by_positive
        by_negative += weight * node.by_negative
    return Gradient(value, by_positive, by_negative)
