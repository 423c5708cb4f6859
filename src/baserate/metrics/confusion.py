"""Confusion counts, and every figure that follows from them alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.validation import check_open_share


def ratio(top: Any, bottom: Any) -> Any:
    """NaN where the bottom is 0: an undefined figure is never reported as 0."""
    quotient = np.divide(top, np.where(np.equal(bottom, 0), np.nan, bottom))
    return quotient if quotient.ndim else float(quotient)


def precision_at_prevalence(recall: ArrayLike, specificity: ArrayLike, prevalence: float) -> Any:
    """Compute the precision that a test would have at another event rate.

    Parameters:
        recall: The test's recall (sensitivity), as a number or an array.
        specificity: The test's specificity.
        prevalence: The event rate.

    Returns:
        The precision (positive predictive value).

    Examples:
        >>> round(precision_at_prevalence(0.9, 0.9, prevalence=0.001), 4)
        0.0089
    """
    caught = np.multiply(recall, check_open_share(prevalence, "prevalence"))
    return ratio(caught, caught + np.subtract(1, specificity) * (1 - prevalence))


@dataclass(frozen=True)
class Confusion:
    """Hold a confusion matrix, and compute the figures that follow from it.

    Each count is a number, or an array with one entry for each class. A figure whose denominator is
    0 is NaN.

    Attributes:
        tp: True positives.
        fp: False positives.
        fn: False negatives.
        tn: True negatives.
        positives: The events, flagged or not.
        flagged: The flagged cases, right or wrong.
        cases: All cases.
        recall: The share of events that are flagged (sensitivity).
        specificity: The share of non-events that are not flagged.
        precision: The share of flags that are right.
        accuracy: The share of cases that are decided rightly.
        balanced_accuracy: The mean of recall and specificity.
        geometric_mean: The geometric mean of recall and specificity (G-mean).
        lift: Precision divided by the event rate.

    Examples:
        >>> counts = Confusion(tp=26, fp=12, fn=59, tn=803)
        >>> round(counts.recall, 4), round(counts.accuracy, 4)
        (0.3059, 0.9211)
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def positives(self) -> Any:
        return self.tp + self.fn

    @property
    def flagged(self) -> Any:
        return self.tp + self.fp

    @property
    def cases(self) -> Any:
        return self.tp + self.fp + self.fn + self.tn

    @property
    def recall(self) -> Any:
        return ratio(self.tp, self.positives)

    @property
    def specificity(self) -> Any:
        return ratio(self.tn, self.tn + self.fp)

    @property
    def precision(self) -> Any:
        return ratio(self.tp, self.flagged)

    @property
    def accuracy(self) -> Any:
        return ratio(self.tp + self.tn, self.cases)

    @property
    def balanced_accuracy(self) -> Any:
        return (self.recall + self.specificity) / 2

    @property
    def geometric_mean(self) -> Any:
        return (self.recall * self.specificity) ** 0.5

    @property
    def lift(self) -> Any:
        return self.precision * ratio(self.cases, self.positives)

    @property
    def mcc(self) -> Any:
        """Matthews' correlation coefficient."""
        margins = 1.0 * self.flagged * self.positives * (self.tn + self.fp) * (self.tn + self.fn)
        return ratio(1.0 * self.tp * self.tn - 1.0 * self.fp * self.fn, margins**0.5)

    def f_beta(self, beta: float = 1.0) -> Any:
        """Compute the F-beta score.

        Parameters:
            beta: How many times more recall matters than precision.

        Returns:
            The weighted harmonic mean of precision and recall.
        """
        return ratio((1 + beta**2) * self.tp, beta**2 * self.positives + self.flagged)

    def index_balanced_accuracy(self, alpha: float = 0.1) -> Any:
        """Compute the index of balanced accuracy (García, Mollineda and Sánchez, 2009).

        Parameters:
            alpha: The weight of recall minus specificity.

        Returns:
            The squared G-mean, tilted toward recall.
        """
        return (1 + alpha * (self.recall - self.specificity)) * self.recall * self.specificity
