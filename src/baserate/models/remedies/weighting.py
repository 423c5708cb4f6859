"""Case weights: make a rare class count for more, without adding or removing a row."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.models.remedies.base import WrappingRemedy, by_class
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import fit_clone


def class_weights(data: TrainingData, weights: Any, beta: float | None = None) -> np.ndarray:
    """The weight of one row of each class."""
    if not isinstance(weights, str):
        return by_class(weights, data.classes, "weights", default=1.0)
    if weights == "balanced":
        return 1 / data.totals
    if weights != "effective":
        raise InputError(
            f'weights must be "balanced", "effective" or one for each class, and is {weights!r}.'
        )
    if beta is not None and not 0 < beta < 1:
        raise InputError(f"beta must lie between 0 and 1, such as 0.999, and is {beta!r}.")
    # By default a class stops gaining from new rows at the geometric mean of the class sizes.
    log_beta = -np.exp(-np.log(data.totals).mean()) if beta is None else np.log(beta)
    return -1 / np.expm1(data.totals * log_beta)


@dataclass(eq=False, repr=False)
class WeightedClassifier(WrappingRemedy):
    """Train any classifier with a weight for each class.

    `weights` is "balanced" (every class weighs the same in all), "effective" (the inverse of the
    effective number of rows, (1 − beta^n) / (1 − beta), of Cui et al. 2019) or your own, as a dict.
    They multiply any `sample_weight`, which says how many cases a row stands for. For weights
    from costs, use `CostWeightedClassifier`.

    >>> from baserate.datasets import gaussian_classes
    >>> X, y = gaussian_classes(5000, 3, rate=0.02, seed=0)
    >>> model = WeightedClassifier().fit(X, y)
    >>> round(float(model.predict_proba(X)[:, 1].mean()), 2)
    0.02
    """

    estimator: Any = None
    weights: Any = "balanced"
    _: KW_ONLY
    beta: float | None = None
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    def _train(self, data: TrainingData) -> None:
        weighted = data.reweighted(class_weights(data, self.weights, self.beta)[data.codes])
        self.estimator_ = fit_clone(self._estimator(), weighted)
        self.tilt_ = weighted.totals / data.totals
