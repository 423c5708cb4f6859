"""Firth's logistic regression, for very few events and for separation."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_open_share
from baserate.errors import BaserateWarning, InputError
from baserate.models.glossary import GLOSSARY
from baserate.models.remedies.base import TwoClasses
from baserate.models.remedies.penalised_likelihood import PenalisedLikelihood
from baserate.models.wrapping import checked_data, event_code

MOST_COLUMNS = 1_000


@dataclass(eq=False, repr=False)
class FirthLogisticRegression(TwoClasses, ClassifierMixin, BaseEstimator):
    """Fit logistic regression with Jeffreys' prior as its penalty (Firth 1993).

    Coefficients stay finite when a column separates the classes. A column that earlier ones
    determine is left out, with a coefficient of 0. The fitted model keeps its training rows, for
    `summary`.

    Parameters:
        correct_intercept: Refit the intercept by ordinary likelihood (FLIC, Puhr et al. 2017), so
            that the mean probability is the observed rate. The penalty alone pulls it toward ½.
        max_iter: The most quasi-Newton steps.
        tol: Stop when a step is shorter than this many standard errors.

    Attributes:
        coef_: The coefficients, as one row.
        intercept_: The intercept.
        n_iter_: The number of steps taken.

    Examples:
        >>> model = FirthLogisticRegression().fit([[0]] * 20 + [[1]] * 10, [0] * 27 + [1] * 3)
        >>> model.summary().select("term", pl.col("coefficient", "low", "high").round(2)).row(1)
        ('x0', 2.95, 0.46, 7.9)
    """

    _: KW_ONLY
    correct_intercept: bool = True
    max_iter: int = 500
    tol: float = 1e-07

    @documented(GLOSSARY)
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the coefficients. A weight of 2 is the same as a row given twice.

        Parameters:
            X: The features: numbers without blanks.

        Returns:
            This estimator, fitted.
        """
        data = checked_data(validate_data(self, X, dtype=np.float64), y, sample_weight)
        event_code(data)
        self.classes_ = data.classes
        weights = data.weights_or_ones
        design = np.column_stack([np.ones(len(weights)), data.X])
        self._kept = self._independent_columns(data.X[weights > 0])
        # An orthonormal basis keeps the fit exact whatever the columns' units and origins.
        basis, triangle = np.linalg.qr(design[:, self._kept])
        self._to_terms = solve_triangular(triangle, np.eye(len(triangle)))
        self._likelihood = PenalisedLikelihood(
            basis, data.codes == 1, weights, self.max_iter, self.tol
        )
        self._best = self._likelihood.maximum()
        self.n_iter_ = max(self._best.steps, 1)
        if not self._best.converged:
            message = f"Firth's regression did not converge in {self.max_iter} steps."
            warnings.warn(message + " Raise max_iter.", ConvergenceWarning, stacklevel=2)
        coefficients = np.zeros(design.shape[1])
        coefficients[self._kept] = self._to_terms @ self._best.coefficients
        if self.correct_intercept:
            coefficients[0] += _shift_to_rate(design @ coefficients, data.totals[1], weights)
        self.intercept_, self.coef_ = coefficients[:1], coefficients[None, 1:]
        return self

    @documented(GLOSSARY)
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the log-odds of `classes_[1]`.

        Returns:
            One number a row.
        """
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_[0] + self.intercept_[0]

    @documented(GLOSSARY)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    @documented(GLOSSARY)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the likelier class.

        Returns:
            One of `classes_` for each row.
        """
        likelier = (self.decision_function(X) > 0).astype(int)
        return self.classes_[likelier]

    def summary(self, level: float = 0.95) -> pl.DataFrame:
        """Tabulate the coefficients, with profile penalised-likelihood limits and p-values.

        Parameters:
            level: The confidence level of the limits.

        Returns:
            A row for each term. The intercept is Firth's own, before any correction.
        """
        check_is_fitted(self)
        level = check_open_share(level, "level")
        names = ["intercept", *self._names()]
        rows = [
            {"term": names[column], **self._likelihood.profile(self._best, contrast, level)}
            for column, contrast in zip(self._kept, self._to_terms, strict=True)
        ]
        return pl.DataFrame(rows)

    def _names(self) -> list[str]:
        numbered = (f"x{i}" for i in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _independent_columns(self, X: np.ndarray) -> np.ndarray:
        """Positions in the design, whose column 0 is the intercept."""
        kept = independent_columns(X)
        if dropped := [name for i, name in enumerate(self._names()) if i not in kept]:
            warnings.warn(
                f"{', '.join(dropped[:8])}{' and more' * (len(dropped) > 8)}: constant, or "
                "determined by earlier columns, and so left out with a coefficient of 0.",
                BaserateWarning,
                stacklevel=3,
            )
        return np.r_[0, kept + 1]


def independent_columns(X: np.ndarray) -> np.ndarray:
    """The columns that are no linear function of a constant and the columns before them."""
    if X.shape[1] > MOST_COLUMNS:
        raise InputError(
            f"Firth's regression takes up to {MOST_COLUMNS:,} columns, and got {X.shape[1]:,}. "
            "Use fewer, or a penalised logistic regression."
        )
    centred = X - X.mean(axis=0, dtype=float)
    left = centred.T @ centred
    least = np.where(np.ptp(X, axis=0) > 0, 1e-9 * np.diag(left), np.inf)
    kept = []
    for column in range(len(left)):
        if left[column, column] > least[column]:
            kept.append(column)
            left -= np.outer(left[column], left[column] / left[column, column])
    return np.array(kept, dtype=int)


def _shift_to_rate(logits: np.ndarray, events: float, weights: np.ndarray) -> float:
    reach = np.abs(logits).max() + 50
    return brentq(lambda shift: weights @ expit(logits + shift) - events, -reach, reach)
