"""Plain arrays with a rare class, for trying estimators and metrics."""

from statistics import NormalDist

import numpy as np

from baserate._utils.docstrings import documented
from baserate.errors import InputError


@documented()
def gaussian_classes(
    rows: int = 10_000, columns: int = 10, *, rate: float = 0.01, auc: float = 0.9, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw two normal classes of unit variance, one of them rare.

    Parameters:
        rows: The number of rows.
        columns: The number of columns, which share the signal equally.
        rate: The share of rows that are events.
        auc: The best ROC AUC that any model could reach.

    Returns:
        The features `X` and the labels `y`.

    Examples:
        >>> X, y = gaussian_classes(1_000, 4, rate=0.02)
        >>> X.shape, int(y.sum())
        ((1000, 4), 20)
    """
    if not (0 < rate < 1 and 0 < auc < 1):
        raise InputError(f"rate and auc must lie between 0 and 1, and got {rate} and {auc}.")
    rng = np.random.default_rng(seed)
    y = np.zeros(rows, dtype=np.int64)
    y[rng.choice(rows, round(rows * rate), replace=False)] = 1
    X = rng.standard_normal((rows, columns))
    X[y == 1] += NormalDist().inv_cdf(auc) * np.sqrt(2 / columns)
    return X, y


@documented()
def binormal_scores(
    rows: int = 10_000, *, rate: float = 0.01, auc: float = 0.9, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Draw labels with calibrated probabilities of a known quality.

    Parameters:
        rows: The number of rows.
        rate: The share of rows that are events.
        auc: The ROC AUC of the probabilities in the population.

    Returns:
        The labels and the probabilities.

    Examples:
        >>> y, scores = binormal_scores(1_000, rate=0.05)
        >>> int(y.sum()), scores.shape
        (50, (1000,))
    """
    X, y = gaussian_classes(rows, 1, rate=rate, auc=auc, seed=seed)
    gap = NormalDist().inv_cdf(auc) * np.sqrt(2)
    odds = rate / (1 - rate) * np.exp(gap * X[:, 0] - gap**2 / 2)
    return y, odds / (1 + odds)
