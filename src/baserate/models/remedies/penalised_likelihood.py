"""Firth's penalised likelihood for logistic regression: its maximum and its profiles."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, expit, log_expit

_HALVINGS = 30


@dataclass(frozen=True)
class Point:
    """Coefficients, with the penalised log-likelihood there."""

    coefficients: np.ndarray
    value: float
    converged: bool = False
    steps: int = 0


@dataclass(frozen=True)
class PenalisedLikelihood:
    """log L + ½ log det(XᵀWX), for a design of full rank and frequency weights."""

    design: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    max_iter: int = 500
    tol: float = 1e-8

    def maximum(self) -> Point:
        """Start from the model of a constant alone, which is column 0."""
        start = np.zeros(self.design.shape[1])
        start[0] = np.log((self.weights @ self.y + 0.5) / (self.weights @ ~self.y + 0.5))
        return self._climb(start / self.design[0, 0])

    def profile(self, best: Point, contrast: np.ndarray, level: float) -> dict[str, float]:
        """The estimate of `contrast @ coefficients`, its standard error, limits and p-value."""
        turn, ((size,), *_) = np.linalg.qr(contrast[:, None], mode="complete")
        # Once turned, the contrast is `size` times coefficient 0.
        turned = replace(self, design=self.design @ turn)
        best = replace(best, coefficients=best.coefficients @ turn)
        low, high = sorted(size * turned._limit(best, level, way) for way in (-1, 1))
        return {
            "coefficient": size * best.coefficients[0],
            "standard_error": abs(size) * np.sqrt(turned._covariance(best)[0, 0]),
            "low": low,
            "high": high,
            "p_value": turned._p_value(best),
        }

    def _climb(self, start: np.ndarray, hold_first: bool = False) -> Point:
        """Take quasi-Newton steps, leaving coefficient 0 as it is if asked to.

        The penalty stays that of the full model, as a profile requires.
        """
        free = np.arange(len(start)) >= hold_first
        here, (value, score, root) = start, self._measure(start)
        if not free.any() or not np.isfinite(value):
            return Point(here, value, True)
        inverse = cho_solve(
            (np.linalg.cholesky((root @ root.T)[np.ix_(free, free)]), True), np.eye(free.sum())
        )
        for count in range(self.max_iter):
            step = np.zeros(len(here))
            step[free] = inverse @ score[free]
            if score @ step < self.tol**2:
                return Point(here, value, True, count)
            step /= max(1.0, np.abs(self.design @ step).max() / 10)
            for _ in range(_HALVINGS):
                new_value, new_score, _root = self._measure(here + step)
                if new_value >= value - 1e-13 * abs(value):
                    break
                step /= 2
            else:
                return Point(here, value, True, count)  # Rounding error hides any further gain.
            inverse = _bfgs(inverse, step[free], (score - new_score)[free])
            here, value, score = here + step, new_value, new_score
        return Point(here, value, False, self.max_iter)

    def _limit(self, best: Point, level: float, direction: int) -> float:
        """Where the profile of coefficient 0 has fallen by half the χ² quantile."""
        floor = best.value - chdtri(1, 1 - level) / 2
        stride = direction * np.sqrt(self._covariance(best)[0, 0]) / 2
        inside = best
        while (probe := self._moved(inside, stride)).value > floor:
            inside, stride = probe, stride * 1.2
        moved = brentq(lambda by: self._moved(inside, by).value - floor, 0, stride)
        return float(inside.coefficients[0] + moved)

    def _p_value(self, best: Point) -> float:
        """The penalised likelihood-ratio test that coefficient 0 is 0."""
        point, legs = best, 4
        for _ in range(legs):
            point = self._moved(point, -best.coefficients[0] / legs)
        return float(chdtrc(1, max(0.0, 2 * (best.value - point.value))))

    def _covariance(self, point: Point) -> np.ndarray:
        root = self._measure(point.coefficients)[2]
        return cho_solve((root, True), np.eye(len(root)))

    def _moved(self, near: Point, by: float) -> Point:
        """Move coefficient 0 and refit the rest. Short moves keep to the same local optimum."""
        along = self._covariance(near)[0]
        return self._climb(near.coefficients + by * along / along[0], hold_first=True)

    def _measure(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, its gradient, and the Cholesky factor of the information."""
        logits = self.design @ coefficients
        p = expit(logits)
        scaled = self.design * np.sqrt(self.weights * p * expit(-logits))[:, None]
        try:
            root = np.linalg.cholesky(scaled.T @ scaled)
        except np.linalg.LinAlgError:
            return -np.inf, np.zeros(len(coefficients)), np.eye(len(coefficients))
        whitened = scaled @ solve_triangular(root, np.eye(len(root)), lower=True).T
        leverages = np.einsum("ij,ij->i", whitened, whitened)
        score = self.design.T @ (self.weights * (self.y - p) + leverages * (0.5 - p))
        likelihood = self.weights @ log_expit(np.where(self.y, logits, -logits))
        return likelihood + np.log(np.diag(root)).sum(), score, root


def _bfgs(inverse: np.ndarray, step: np.ndarray, fall: np.ndarray) -> np.ndarray:
    """Update an inverse curvature from the fall in the gradient over a step."""
    curvature = step @ fall
    if curvature <= 0:
        return 2 * inverse
    image = inverse @ fall
    crossed = np.outer(image, step)
    stretch = (1 + fall @ image / curvature) * np.outer(step, step)
    return inverse + (stretch - crossed - crossed.T) / curvature
