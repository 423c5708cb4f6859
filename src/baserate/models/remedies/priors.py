"""Decide under class priors of your choice."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.models.remedies.base import WrappingRemedy, by_class, tilted
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import fit_clone


@dataclass(eq=False, repr=False)
class PriorClassifier(WrappingRemedy):
    """Give naive Bayes, discriminant analysis or any probabilistic classifier other class priors.

    `priors` is "uniform", a dict by class, or a sequence in class order. `predict` and
    `trained_proba` use them. `predict_proba` stays at the natural rate: to move that as well, use
    `PrevalenceClassifier`. Priors move the cutoff, and leave the ranking of two classes alone.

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
