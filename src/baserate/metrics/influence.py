"""Each area with its gradient: how it moves when one cell gains a positive or a negative."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from baserate.stats.checks import Floats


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
