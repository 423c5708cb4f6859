"""Class weights and priors: make a rare class count for more, without adding or removing a row."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate.errors import InputError
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.remedies.base import WrappingRemedy, by_class, tilted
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


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class WeightedClassifier(WrappingRemedy):
    """Train any classifier with a weight for each class.

    The weights multiply any `sample_weight`. For weights from costs, use `CostWeightedClassifier`.

    Parameters:
        weights: "balanced" gives every class the same total. "effective" is the inverse of the
            effective number of rows, (1 − beta^n) / (1 − beta), of Cui et al. (2019). Or give your
            own, as a dict by class.
        beta: For "effective" weights. By default it follows the sizes of the classes.

    Attributes:
        estimator_: The fitted copy of `estimator`.
        tilt_: The factor by which training multiplied each class.

    Examples:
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


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class PriorClassifier(WrappingRemedy):
    """Give naive Bayes, discriminant analysis or any probabilistic classifier other class priors.

    `predict` and `trained_proba` use the priors. `predict_proba` stays at the natural rate: to move
    that as well, use `PrevalenceClassifier`. Priors move the cutoff, and leave the ranking of two
    classes alone.

    Parameters:
        priors: "uniform", a dict by class, or a sequence in class order.

    Attributes:
        priors_: The priors in the order of `classes_`, adding up to 1.

    Examples:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(2000, 3, rate=0.02, seed=0)
        >>> ours = PriorClassifier(GaussianNB(), [0.6, 0.4]).fit(X, y)
        >>> bool((ours.predict(X) == GaussianNB(priors=[0.6, 0.4]).fit(X, y).predict(X)).all())
        True
    """

    estimator: Any = None
    priors: Any = "uniform"
    _: KW_ONLY
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    def _settle(self, data: TrainingData) -> None:
        if not hasattr(self._estimator(), "predict_proba"):
            raise InputError(
                f"Priors move probabilities, and {type(self.estimator).__name__} gives none. "
                "Wrap it in CutoffClassifier, which calibrates its scores."
            )
        uniform = isinstance(self.priors, str) and self.priors == "uniform"
        given = np.ones(len(data.classes)) if uniform else self.priors
        shares = by_class(given, data.classes, "priors")
        self.priors_ = shares / shares.sum()

    def _train(self, data: TrainingData) -> None:
        self.estimator_ = fit_clone(self._estimator(), data)
        self.tilt_ = self.priors_ / data.totals * data.totals.sum()

    def _scores(self, X: Any) -> np.ndarray:
        return tilted(super()._scores(X), self.priors_ / self._own_priors())

    def _own_priors(self) -> np.ndarray:
        """The priors already in the estimator's probabilities, which must not count twice."""
        for name in ("class_prior_", "priors_"):
            if hasattr(self.estimator_, name):
                return getattr(self.estimator_, name)
        if hasattr(self.estimator_, "class_log_prior_"):
            return np.exp(self.estimator_.class_log_prior_)
        return self.priors_ / self.tilt_
