"""Train any learner with exposure as an offset, unless risk is clearly not proportional to it.

Weighing each negative by its exposure makes a classifier's odds follow the rate of events for one
unit, as in a Poisson regression. So the offset needs nothing of a learner but weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from baserate._utils.validation import Floats
from baserate.decisions import Calibration
from baserate.features.folds import Numbers, entity_numbers
from baserate.models.inference.base import Member
from baserate.models.inference.exposure import Exposure, log_hazard
from baserate.models.pilot import pilot_trees
from baserate.models.training_data import TrainingData

_CLEAR_MISFIT = 16.27  # χ² on 3 degrees of freedom passes this once in 1,000
_PILOT_ROWS = 20_000
_LEAST_GAIN = 0.001  # of the log loss, to give up the offset
_SLOPE_PULL, _POWER_PULL = 100.0, 0.1  # precisions of priors at 1


class Trained(NamedTuple):
    """A calibrated member, and each row's probability from one that did not train on it."""

    member: Member
    calibration: Calibration
    out_of_fold: Floats


def train_with_exposure(
    data: TrainingData, name: str, position: int, train: Callable[[TrainingData], Trained]
) -> tuple[Trained, Exposure]:
    """Call `train` on the matrix, whose column `position` holds exposures above 0."""
    sizes, weights = data.X[:, position].astype(float), data.weights_or_ones
    typical = float(np.median(sizes[data.y]))
    logs, ones = np.log(sizes / typical), np.ones(len(data))
    units = None if data.groups is None else entity_numbers(data.groups, len(data))
    model = _HazardRegression(data.y, weights / weights[data.y].mean(), units)
    level = model.fit(ones[:, None], logs, [0.0])[0]

    matrix = data.X.copy()
    matrix[:, position] = 0
    factors = _weight_factors(data.y, sizes / typical, np.exp(level))
    trained = train(replace(data, X=matrix, weights=weights * factors))

    scores = log_hazard(trained.out_of_fold)
    centre = float(np.mean(scores[data.y]))
    design, start = np.c_[ones, scores - centre], scores + logs
    shift, tilt = model.fit(design, start, [0, _SLOPE_PULL])
    tilt = max(tilt, -0.9)  # The ranking must never turn over.
    fitted = start + design @ [shift, tilt]
    # What a learner missed in the other columns must not be laid to the exposure that they predict.
    some = slice(None, None, 1 + len(data) // _PILOT_ROWS)
    usual = pilot_trees(TrainingData(matrix[some], logs[some]), 0, "regression").scores(matrix)
    design, pulls = np.c_[design, usual - usual.mean()], [0, _SLOPE_PULL, _POWER_PULL]
    adjusted = fitted + design @ model.fit(design, fitted, pulls)
    excess, error = model.added_term(design, logs, adjusted, [*pulls, _POWER_PULL])
    intercept = float(shift - tilt * centre - np.log(typical))
    span = float(sizes.min()), float(sizes.max())
    exposure = Exposure(name, position, True, intercept, float(1 + tilt), 1 + excess, error, *span)
    trained = trained._replace(out_of_fold=exposure.probabilities(trained.out_of_fold, sizes))

    shapes = np.c_[logs, logs**2, np.minimum(sizes / typical, 10)]
    if model.score_test(design, shapes, adjusted) > _CLEAR_MISFIT:
        plain = train(data)
        if model.loss(log_hazard(plain.out_of_fold)) < (1 - _LEAST_GAIN) * model.loss(fitted):
            return plain, replace(exposure, offset=False)
    return trained, exposure


def _weight_factors(y: np.ndarray, sizes: Floats, hazard: float) -> Floats:
    """Weigh rows as the likelihood does at the mean rate, with 1 for a row of typical size.

    A positive counts for less if it was exposed for so long that an event was likely anyway.
    """
    expected = np.minimum(hazard * sizes, 50)
    surprise = expected / np.expm1(expected) / (hazard / np.expm1(hazard))
    return np.where(y, np.maximum(surprise, 1e-3), sizes)


@dataclass(frozen=True)
class _HazardRegression:
    """Complementary log-log regression. Rows that share one of `units` may be dependent."""

    y: np.ndarray
    weights: Floats
    units: Numbers | None

    def loss(self, log_hazards: Floats) -> float:
        hazards = np.exp(log_hazards.clip(-200, 50))
        return float(self.weights @ np.where(self.y, -np.log(-np.expm1(-hazards)), hazards))

    def fit(self, design: Floats, offset: Floats, pulls: list[float]) -> Floats:
        """Find the coefficients by Fisher scoring, each drawn toward 0 by its pull."""
        penalty, best = np.diag(pulls) + 1e-9 * np.eye(len(pulls)), np.zeros(len(pulls))

        def objective(trial: Floats) -> float:
            return self.loss(offset + design @ trial) + float(trial @ penalty @ trial) / 2

        least = objective(best)
        for _ in range(60):
            residuals, information = self._terms(offset + design @ best)
            gradient = residuals @ design - penalty @ best
            step = np.linalg.solve((design.T * information) @ design + penalty, gradient)
            if gradient @ step < 1e-6:
                break
            step /= max(1, np.abs(step).max())
            while (reached := objective(best + step)) > least:
                step /= 2
            best, least = best + step, reached
        return best

    def added_term(
        self, design: Floats, term: Floats, fitted: Floats, pulls: list[float]
    ) -> tuple[float, float]:
        """Estimate the coefficient of one more column, and its cluster-robust standard error."""
        wider = np.c_[design, term]
        coefficients = self.fit(wider, fitted, pulls)
        residuals, information = self._terms(fitted + wider @ coefficients)
        inverse = np.linalg.pinv((wider.T * information) @ wider + np.diag(pulls))
        robust = inverse @ self._covariance(wider, residuals) @ inverse
        return float(coefficients[-1]), float(np.sqrt(max(robust[-1, -1], inverse[-1, -1])))

    def score_test(self, design: Floats, terms: Floats, fitted: Floats) -> float:
        """Test whether more columns would help. Of two variances, the larger is used."""
        residuals, information = self._terms(fitted)
        weighted = design.T * information
        new = terms - design @ (np.linalg.pinv(weighted @ design) @ (weighted @ terms))
        total = residuals @ new
        variances = (new.T * (information * self.weights)) @ new, self._covariance(new, residuals)
        return min(float(total @ np.linalg.pinv(one, 1e-9) @ total) for one in variances)

    def _terms(self, log_hazards: Floats) -> tuple[Floats, Floats]:
        """Give each row's weighted gradient of the log-likelihood, and its information."""
        hazards = np.exp(log_hazards.clip(-200, 5))
        surprise = hazards / np.expm1(hazards)
        return self.weights * np.where(
            self.y, surprise, -hazards
        ), self.weights * hazards * surprise

    def _covariance(self, design: Floats, residuals: Floats) -> Floats:
        parts = design.T * residuals
        if self.units is not None:
            parts = np.array([np.bincount(self.units, part) for part in parts])
        return parts @ parts.T
