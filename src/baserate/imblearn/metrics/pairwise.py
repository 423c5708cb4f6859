"""A distance between rows of categories."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from baserate._utils.validation import Floats
from baserate.errors import InputError

__all__ = ["ValueDifferenceMetric"]


@dataclass(kw_only=True, eq=False, repr=False)
class ValueDifferenceMetric(BaseEstimator):
    """Measure how differently the classes are spread over two rows' categories.

    Stanfill and Waltz (1986). In one column, the difference of two categories is the Minkowski
    distance between their class shares. The metric adds up a power of these over the columns.

    Parameters:
        n_categories: The number of categories in each column. "auto" takes it from the rows.
        k: The order of the Minkowski distance.
        r: The power.

    Attributes:
        n_categories_: The number of categories in each column.
        proba_per_class_: For each column, the share of each class within each category.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if `X` has text names.

    Examples:
        >>> metric = ValueDifferenceMetric().fit([[0], [0], [1], [1]], [0, 0, 0, 1])
        >>> metric.pairwise([[0], [1]]).tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """

    n_categories: Any = "auto"
    k: float = 1
    r: float = 2

    def fit(self, X: Any, y: Any) -> Self:
        """Count the classes within each category.

        Parameters:
            X: Categories as whole numbers from 0, as `OrdinalEncoder` gives them.
            y: The class of each row.

        Returns:
            The metric.
        """
        X, y = validate_data(self, X, y, dtype=np.intp)
        is_auto = isinstance(self.n_categories, str) and self.n_categories == "auto"
        self.n_categories_ = X.max(axis=0) + 1 if is_auto else np.array(self.n_categories, ndmin=1)
        if self.n_categories_.shape != X.shape[1:]:
            raise InputError(f"n_categories needs a number for each of the {X.shape[1]} columns.")
        classes, codes = np.unique(y, return_inverse=True)
        self.proba_per_class_: list[Floats] = []
        for cells, size in zip(self._known(X).T, self.n_categories_, strict=True):
            pairs = np.bincount(cells * len(classes) + codes, minlength=size * len(classes))
            counts = pairs.reshape(size, -1)
            self.proba_per_class_.append(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
        return self

    def pairwise(self, X: Any, Y: Any = None) -> Floats:
        """Measure every pair of rows.

        Parameters:
            X: Rows, coded as for `fit`.
            Y: Other rows. By default, `X`.

        Returns:
            A line for each row of `X`, and a column for each row of `Y`.
        """
        check_is_fitted(self)
        X, Y = (
            self._known(validate_data(self, rows, reset=False, dtype=np.intp))
            for rows in (X, X if Y is None else Y)
        )
        distances = np.zeros((len(X), len(Y)))
        for shares, ours, theirs in zip(self.proba_per_class_, X.T, Y.T, strict=True):
            present, places = np.unique(ours, return_inverse=True)
            table = np.linalg.norm(shares[present, None] - shares[theirs], self.k, axis=2)
            distances += (table**self.r)[places]
        return distances

    def _known(self, X: Any) -> Any:
        check_non_negative(X, type(self).__name__)
        for column in np.flatnonzero(X.max(axis=0) >= self.n_categories_):
            raise InputError(
                f"Column {column} holds the category {X[:, column].max()}, and only "
                f"{self.n_categories_[column]} are known. Pass larger n_categories."
            )
        return X
