"""Resample at fit only, train any classifier, and recalibrate on untouched rows."""

from dataclasses import KW_ONLY, dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from baserate.errors import InputError
from baserate.models.data import Examples
from baserate.models.remedies.base import WrappingRemedy
from baserate.sampling.random import RandomUnderSampler


def resampled(data: Examples, sampler: Any) -> Examples:
    """Run a sampler. Weights, groups and times follow their rows, and new rows their seeds."""
    X, y = sampler.fit_resample(data.X, data.y)
    followers = [data.weights, data.groups, data.times]
    if any(values is not None for values in followers):
        source = getattr(sampler, "sample_indices_", ())
        if len(source) != len(y):
            raise InputError(
                f"{type(sampler).__name__} does not say where its rows came from, so weights, "
                "groups and times cannot follow them. Use a sampler from baserate.sampling."
            )
        followers = [None if values is None else values[source] for values in followers]
    result = Examples(X, np.searchsorted(data.classes, y), data.classes, *followers)
    if not result.totals.all():
        label = data.classes.tolist()[result.totals.argmin()]
        raise InputError(f"{sampler!r} leaves no row of class {label!r}. Ask it for some.")
    return result


def _copy_of(sampler: Any) -> Any:
    if isinstance(sampler, type) or not hasattr(sampler, "fit_resample"):
        raise InputError(f"sampler must have fit_resample, as SMOTE() does, and is {sampler!r}.")
    return clone(sampler)


@dataclass(eq=False, repr=False)
class ResampledClassifier(WrappingRemedy):
    """A sampler, or a list of them, in front of a classifier. It works in the stock Pipeline.

    Only training rows are resampled, so cross-validation never sees a synthetic row in a test fold.
    `predict` is the classifier's own, at the cutoff that the resampling implies. `predict_proba`
    is at the natural rate. The defaults are random under-sampling and logistic regression.

    >>> from sklearn.linear_model import LogisticRegression
    >>> from baserate.datasets import gaussian_classes
    >>> from baserate.sampling import SMOTE
    >>> X, y = gaussian_classes(5000, 3, rate=0.02, seed=0)
    >>> model = ResampledClassifier(SMOTE(random_state=0), LogisticRegression()).fit(X, y)
    >>> round(float(model.predict_proba(X)[:, 1].mean()), 2)
    0.02
    """

    sampler: Any = None
    estimator: Any = None
    _: KW_ONLY
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(self._read(X, reset=False))

    def _train(self, data: Examples) -> None:
        given = self.sampler
        if given is None:
            given = RandomUnderSampler(random_state=self.random_state)
        several = isinstance(given, list | tuple)
        samplers = [_copy_of(sampler) for sampler in (given if several else [given])]
        self.sampler_ = samplers if several else samplers[0]
        drawn = reduce(resampled, samplers, data)
        self.estimator_ = drawn.fit(self._estimator())
        self.tilt_ = drawn.totals / data.totals
