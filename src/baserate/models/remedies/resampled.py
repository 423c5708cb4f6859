"""Resample at fit only, train any classifier, and recalibrate on untouched rows."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from baserate._utils.docstrings import documented
from baserate._utils.estimators import unfitted_copy
from baserate.errors import InputError
from baserate.models.glossary import GLOSSARY
from baserate.models.remedies.base import WrappingRemedy
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import fit_clone
from baserate.sampling.fit_params import follow_rows
from baserate.sampling.random import RandomUnderSampler


def resampled(data: TrainingData, sampler: Any) -> TrainingData:
    """Run a sampler. Weights, groups and times follow their rows, and new rows their seeds."""
    X, y = sampler.fit_resample(data.X, data.y)
    followers: list[Any] = [data.weights, data.groups, data.times]
    if any(values is not None for values in followers):
        source = getattr(sampler, "sample_indices_", ())
        if len(source) != len(y):
            raise InputError(
                f"{type(sampler).__name__} does not say where its rows came from, so weights, "
                "groups and times cannot follow them. Use a sampler from baserate.sampling."
            )
        followers = [None if values is None else values[source] for values in followers]
    result = TrainingData(X, np.asarray(y), *followers, classes=data.classes)
    if not result.totals.all():
        label = data.classes.tolist()[result.totals.argmin()]
        raise InputError(f"{sampler!r} leaves no row of class {label!r}. Ask it for some.")
    return result


def _copy_of(sampler: Any) -> Any:
    if isinstance(sampler, type) or not hasattr(sampler, "fit_resample"):
        raise InputError(f"sampler must have fit_resample, as SMOTE() does, and is {sampler!r}.")
    return unfitted_copy(sampler)


@dataclass(eq=False, repr=False)
class ResampledClassifier(WrappingRemedy):
    """Resample the training rows, fit any classifier, and calibrate it on untouched rows.

    It works in scikit-learn's own `Pipeline`. Only `fit` resamples, so cross-validation never has a
    synthetic row in a test fold. `predict` is the classifier's own, at the cutoff that the
    resampling implies. `predict_proba` is at the natural rate.

    Parameters:
        sampler: A sampler, or a list of them to run in turn. By default, `RandomUnderSampler`.
        estimator: The classifier. By default, logistic regression.
        calibration: How `predict_proba` returns to the natural rate. "held-out" fits a map on rows
            that were not trained on, "prior" rescales the odds by the class shares, and None gives
            the classifier's own probabilities.
        cv: The folds for the calibration: a number or a splitter.
        n_jobs: Folds to train at once. By default one, and with -1 as many as there are cores.
        random_state: A seed for the folds, and for the default sampler.

    Attributes:
        classes_: The class labels.
        sampler_: The sampler, or the list of them, that ran.
        estimator_: The fitted classifier.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> from baserate.sampling import SMOTE
        >>> X, y = gaussian_classes(5000, 3, rate=0.02, seed=0)
        >>> model = ResampledClassifier(SMOTE(random_state=0)).fit(X, y)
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

    @documented(GLOSSARY)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Resample, train, and calibrate on folds that keep `groups` whole and follow `times`.

        Parameters:
            **fit_params: Passed to the classifier's `fit`, such as `eval_set`, with or without the
                prefix `estimator__`. One that has an entry for each row follows its rows.

        Returns:
            This estimator, fitted.
        """
        self._fit_params = {k.removeprefix("estimator__"): v for k, v in fit_params.items()}
        sample_weight = self._fit_params.pop("sample_weight", sample_weight)
        try:
            return super().fit(X, y, sample_weight, groups, times)
        finally:
            self._fit_params = {}  # A fitted model keeps no rows.

    def get_metadata_routing(self) -> MetadataRouter:
        """Say which arguments this estimator and its classifier ask for, if routing is enabled.

        Returns:
            The router.
        """
        router = MetadataRouter(owner=self).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="fit")
        return router.add(estimator=self._estimator(), method_mapping=mapping)

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class, as the fitted classifier does.

        Parameters:
            X: Rows with the columns of `fit`.

        Returns:
            A label for each row.
        """
        check_is_fitted(self)
        return self.estimator_.predict(self._read(X, reset=False))

    def _settle(self, data: TrainingData) -> None:
        self._rows = len(data)

    def _train(self, data: TrainingData) -> None:
        given = self.sampler
        if given is None:
            given = RandomUnderSampler(random_state=self.random_state)
        several = isinstance(given, list | tuple)
        samplers = [_copy_of(sampler) for sampler in (given if several else [given])]
        self.sampler_ = samplers if several else samplers[0]
        drawn, params = data, follow_rows(self._fit_params, self._rows, data.taken)
        if data.taken is not None and "callbacks" in params:  # They record, or stop, one fit.
            params["callbacks"] = copy.deepcopy(params["callbacks"])
        for sampler in samplers:
            count, drawn = len(drawn), resampled(drawn, sampler)
            if params:
                params = follow_rows(params, count, getattr(sampler, "sample_indices_", None))
        self.estimator_ = fit_clone(self._estimator(), drawn, **params)
        self.tilt_ = drawn.totals / data.totals
