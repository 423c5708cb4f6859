"""Training losses as functions of the logit, and linear and boosted models fitted to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_expit, logit

from baserate.models.inference.base import Blend, Linear, Member
from baserate.models.inference.trees import Trees
from baserate.models.lightgbm_settings import bin_sample

Terms = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Every row's loss, its derivative, and a positive curvature for Newton steps."""


@dataclass(frozen=True)
class FocalLoss:
    """Log loss times (1 − p)^gamma, for the probability p of the true class (Lin et al. 2017)."""

    gamma: float

    def __call__(self, logits: np.ndarray, y: Any) -> Terms:
        sign, gamma = np.where(y, 1.0, -1.0), self.gamma
        right, log_right = expit(sign * logits), log_expit(sign * logits)
        wrong = -np.expm1(log_right)
        damping, pull = wrong**gamma, gamma * right * log_right - wrong
        # The true curvature turns negative on badly wrong rows, so it has a floor.
        bend = np.maximum(wrong * (gamma * log_right + gamma + 1) - gamma * pull, wrong)
        return -damping * log_right, sign * damping * pull, damping * right * bend

    def log_odds(self, logits: np.ndarray) -> np.ndarray:
        """The true log odds at which these logits have the least loss, which shrinks them."""
        up, down = (np.abs(self(logits, y)[1]) + np.finfo(float).tiny for y in (True, False))
        return np.log(down) - np.log(up)


@dataclass(frozen=True)
class ExpectedCost:
    """The chance of the wrong decision, when a row is flagged with probability expit(logit).

    Weighted by what each wrong decision costs, this is the expected cost (Bahnsen et al. 2014;
    Höppner et al. 2022). It is not convex, so the curvature is that of log loss.
    """

    def __call__(self, logits: np.ndarray, y: Any) -> Terms:
        sign = np.where(y, 1.0, -1.0)
        wrong = expit(-sign * logits)
        spread = wrong * (1 - wrong)
        return wrong, -sign * spread, spread


Loss = FocalLoss | ExpectedCost
LOG_LOSS = FocalLoss(0.0)

BOOSTING = {
    "num_iterations": 150,
    "learning_rate": 0.06,
    "num_leaves": 15,
    "min_data_in_leaf": 10,
    "lambda_l2": 5.0,
    "feature_fraction": 0.6,
    "max_delta_step": 2.0,
    "max_bin": 63,
}
"""LightGBM's settings: regularised enough to stay sane with a few dozen positives."""


def fit_linear(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    loss: Loss,
    C: float = 1.0,
    directions: np.ndarray | None = None,
) -> Linear:
    """Minimise the summed loss plus |b|² / 2C, for the coefficients b of standardised columns.

    A coefficient keeps the sign of its entry in `directions`, unless that is 0.
    """
    weights = np.ones(len(y)) if weights is None else weights
    centre = np.average(X, axis=0, weights=weights)
    standard = X - centre
    scale = np.sqrt(np.einsum("i,ij,ij->j", weights, standard, standard) / weights.sum())
    scale[scale <= 1e-12 * np.abs(centre)] = np.inf
    standard /= scale
    rarer = max(min(weights @ y, weights @ ~y), np.finfo(float).eps)

    def objective(b: np.ndarray, loss: Loss) -> tuple[float, np.ndarray]:
        losses, slopes, _ = loss(standard @ b[1:] + b[0], y)
        slopes *= weights
        value = weights @ losses + b[1:] @ b[1:] / (2 * C)
        return value / rarer, np.r_[slopes.sum(), slopes @ standard + b[1:] / C] / rarer

    best = np.r_[logit(np.average(y, weights=weights)), np.zeros(X.shape[1])]
    bounds = None
    if directions is not None:
        signs = np.r_[0, directions]
        bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf))
    # Log loss is convex, so its optimum is a safe start for the others.
    for stage in dict.fromkeys([LOG_LOSS, loss]):
        best = minimize(
            objective, best, (stage,), "L-BFGS-B", jac=True, bounds=bounds, options=_LBFGS
        ).x
    return Linear(best[1:] / scale, float(best[0] - best[1:] @ (centre / scale)))


_LBFGS = {"maxiter": 300, "ftol": 1e-9, "gtol": 1e-5}


def fit_boosted(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, loss: Loss, **settings: Any
) -> Member:
    """Boost trees on this loss. `settings`, by LightGBM's main names, override BOOSTING."""
    import lightgbm

    def gradients(logits: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        _, slopes, bends = loss(logits, y)
        return (slopes, bends) if weights is None else (slopes * weights, bends * weights)

    start = float(logit(np.average(y, weights=weights))) / (1 + getattr(loss, "gamma", 0))
    parameters = BOOSTING | _QUIET | settings
    rounds = parameters.pop("num_iterations")
    bins = None
    if len(X) >= _BINNED_ROWS:
        bins = lightgbm.Dataset(bin_sample(X, _BINNED_ROWS), params=parameters)
    rows = lightgbm.Dataset(
        X, y, reference=bins, weight=weights, init_score=np.full(len(y), start), params=parameters
    )
    if not any(map(rows.construct().feature_num_bin, range(X.shape[1]))):
        return Blend((), np.empty(0), start)
    parameters["objective"] = "binary" if loss == LOG_LOSS else gradients
    booster = lightgbm.train(parameters, rows, rounds, keep_training_booster=True)
    return Blend((Trees.from_lightgbm(booster.model_to_string()),), np.ones(1), start)


_BINNED_ROWS = 150_000  # LightGBM would itself sample beyond 200,000.
_QUIET = {"verbosity": -1, "deterministic": True, "force_col_wise": True, "num_threads": 1}
