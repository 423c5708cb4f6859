"""Folds that are equally hard."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, PredefinedSplit, cross_val_predict

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_whole
from baserate.errors import InputError
from baserate.sampling.classes import Classes
from baserate.sampling.containers import wrap
from baserate.sampling.glossary import GLOSSARY
from baserate.sampling.plan import RowIndices

__all__ = ["InstanceHardnessCV"]


class InstanceHardnessCV(BaseCrossValidator):
    """Split two classes into folds that get equally many hard rows, so that scores vary less.

    Each class is sorted by its out-of-fold probabilities, and dealt to the folds in turn. The
    spread of the folds' scores then understates how far a score on new rows may differ.

    Parameters:
        estimator: A classifier with `predict_proba`, which judges the rows.
        n_splits: The number of folds.
        pos_label: The event. By default, the later of the two labels in sorted order.

    Examples:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = np.arange(12.0)[:, None], np.arange(12) % 3 == 0
        >>> folds = InstanceHardnessCV(GaussianNB(), n_splits=2).split(X, y)
        >>> [int(y[test].sum()) for _, test in folds]
        [2, 2]
    """

    def __init__(self, estimator: Any, *, n_splits: int = 5, pos_label: Any = None) -> None:
        self.estimator, self.n_splits, self.pos_label = estimator, n_splits, pos_label

    @documented({"groups": "Unused."}, GLOSSARY)
    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[RowIndices, RowIndices]]:
        """Make the folds.

        Returns:
            For each fold, the positions of its training rows and of its test rows.
        """
        classes, folds = Classes.of(wrap(y)), check_whole(self.n_splits, "n_splits", 2)
        if len(classes.labels) > 2:
            raise InputError(
                f"InstanceHardnessCV takes two classes, and y holds {len(classes.labels)}. "
                "Use StratifiedKFold."
            )
        event = 1 if self.pos_label is None else classes.code(self.pos_label, "pos_label")
        chances = cross_val_predict(self.estimator, X, y, cv=folds, method="predict_proba")
        order = np.lexsort((chances[:, event], classes.codes == event))
        return PredefinedSplit(np.argsort(order) % folds).split()

    @documented(dict.fromkeys(("X", "y", "groups"), "Unused."))
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds.

        Returns:
            `n_splits`.
        """
        return self.n_splits
