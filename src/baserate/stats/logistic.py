"""A small logistic regression, for calibration maps and calibration slopes."""

import numpy as np
from scipy import special

from baserate.stats.checks import Floats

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

    def loss(coefficients: Floats) -> float:
        margin = design @ coefficients
        misfit = weights @ (np.logaddexp(0, margin) - labels * margin)
        return float(misfit + coefficients @ penalty @ coefficients / 2)

    best = np.zeros(design.shape[1])
    best[0] = special.logit(weights @ labels / weights.sum())
    least = loss(best)
    for _ in range(100):
        fitted = special.expit(design @ best)
        gradient = design.T @ (weights * (fitted - labels)) + penalty @ best
        curvature = (design.T * (weights * fitted * (1 - fitted))) @ design + penalty
        step = np.linalg.lstsq(curvature, gradient, rcond=None)[0]
        if gradient @ step < 1e-13 * least:
            return best - step, least
        while (trial := loss(best - step)) > least:
            step /= 2
        best, least = best - step, trial
    return best, least
