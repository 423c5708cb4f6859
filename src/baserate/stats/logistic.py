"""A small logistic regression, for calibration maps and calibration slopes."""

import numpy as np

from baserate._utils.validation import Floats
from baserate.stats import special

_BINS = 2048


def binned(values: Floats, labels: np.ndarray, weights: Floats | None) -> tuple[Floats, ...]:
    """Merge rows of one class with close values: the mean value, label and weight of each bin."""
    weight = np.ones(len(values)) if weights is None else weights
    if len(values) <= 2 * _BINS:
        return values, labels.astype(np.float64), weight
    least, span = values.min(), np.ptp(values) or 1.0
    bins = ((values - least) * (_BINS / span)).astype(np.intp) * 2 + labels
    mass = np.bincount(bins, weight).astype(np.float64)
    filled = np.flatnonzero(mass)
    means = np.bincount(bins, weight * values)[filled] / mass[filled]
    return means, (filled % 2).astype(np.float64), mass[filled]


def fit_logistic(
    design: Floats, labels: Floats, weights: Floats, penalty: Floats
) -> tuple[Floats, float]:
    """Minimise log loss plus b'Pb / 2 by damped Newton steps. The first column is the intercept.

    Returns the coefficients and the minimum.
    """

    events = design.T @ (weights * labels)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        margin = design @ coefficients
        misfit = weights @ np.logaddexp(0, margin) - events @ coefficients
        return float(misfit + coefficients @ penalty @ coefficients / 2), margin

    best = np.zeros(design.shape[1])
    best[0] = special.logit(events[0] / weights.sum())
    least, margin = loss(best)
    # The jitter keeps the system solvable when a column is constant or the fit saturates.
    stiffness = penalty + 1e-12 * events[0] * np.eye(len(best))
    for _ in range(100):
        fitted = special.expit(margin)
        expected = weights * fitted
        gradient = expected @ design - events + penalty @ best
        step = np.linalg.solve(
            (design.T * (expected * (1 - fitted))) @ design + stiffness, gradient
        )
        # Convergence is quadratic, so a last step this small leaves only rounding.
        if gradient @ step < 1e-8 * least:
            return best - step, least
        while (trial := loss(best - step))[0] > least:
            step /= 2
        best, (least, margin) = best - step, trial
    return best, least
