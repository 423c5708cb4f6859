"""What every remedy shares: it trains on tilted classes, and answers at the natural rate."""

import copy
import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads
from baserate._utils.validation import check_choice
from baserate.decisions import Calibration
from baserate.errors import BaserateWarning, InputError
from baserate.models.glossary import GLOSSARY
from baserate.models.training_data import TrainingData, take_rows
from baserate.models.wrapping import (
    Folds,
    check_classifier,
    checked_data,
    checked_features,
    class_scores,
    cv_folds,
)

HeldOut = tuple[np.ndarray, np.ndarray]
"""Positions of rows, and their class scores from models that did not train on them."""


def tilted(shares: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Bayes' rule: the class probabilities once each class is `factors` times as common."""
    raised = np.multiply(shares, factors, order="F")  # few classes and many rows
    return raised / np.maximum(raised.sum(axis=1, keepdims=True), np.finfo(float).tiny)


@dataclass(frozen=True)
class ClassCalibration:
    """A map for each class against the rest. The commonest of two classes needs none."""

    maps: dict[int, Calibration]
    level: np.ndarray | None = None

    @classmethod
    def fit(cls, codes: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> Self:
        counts = np.bincount(codes, weights, scores.shape[1])
        mapped = [int(counts.argmin())] if len(counts) == 2 else range(len(counts))
        return cls({k: Calibration.fit(codes == k, scores[:, k], weights) for k in mapped})

    def apply(self, scores: np.ndarray) -> np.ndarray:
        chances = {k: calibration.apply(scores[:, k]) for k, calibration in self.maps.items()}
        rest = 1 - next(iter(chances.values()))
        shares = np.array([chances.get(k, rest) for k in range(scores.shape[1])]).T
        if self.level is not None:
            return tilted(shares, self.level)
        return shares if len(chances) == 1 else tilted(shares, np.ones(1))

    def levelled(self, scores: np.ndarray, totals: np.ndarray, weights: np.ndarray | None) -> Self:
        """The same maps, tilted so that these rows' probabilities add up to the class `totals`."""
        chances, level = self.apply(scores), np.ones(len(totals))
        for _ in range(100):
            step = totals / totals.sum() / np.average(tilted(chances, level), 0, weights)
            level *= step
            if np.ptp(step) < 0.01:
                break
        return replace(self, level=level)


class RemedyClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Base of the remedies.

    `calibration` says how `predict_proba` gets back to the natural rate. "held-out" fits a smooth
    map on rows that a copy of the model did not train on, over the folds of `cv`. "prior" divides
    the odds by the tilt: it costs nothing, and is right only for a model that does not overfit,
    after a remedy that does not reshape a class. None leaves the scores as they were trained.

    A subclass implements `_train`, which sets `tilt_`: how much each class was magnified.
    """

    calibration: str | None
    cv: Any
    random_state: Any
    tilt_: np.ndarray

    @documented(GLOSSARY)
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Train, then calibrate on folds that keep `groups` whole and follow `times`.

        Returns:
            This estimator, fitted.
        """
        if self.calibration is not None:
            check_choice(self.calibration, ("held-out", "prior"), "calibration")
        data = checked_data(self._read(X, reset=True), y, sample_weight, groups, times)
        self.classes_ = data.classes
        self._settle(data)
        self._train(data)
        self._assess(data)
        return self

    @documented(GLOSSARY)
    def trained_proba(self, X: Any) -> np.ndarray:
        """Predict the class shares as trained, which overstate a rare class.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        check_is_fitted(self)
        return self._scores(self._read(X, reset=False))

    @documented(GLOSSARY)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict the probability of each class at its natural rate.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        check_is_fitted(self)
        X = self._read(X, reset=False)
        return self._natural(self._scores(X), X)

    @documented(GLOSSARY)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Predict the logarithm of each class's probability.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @documented(GLOSSARY)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the class that the remedy favours, which need not be the likelier one.

        Returns:
            One of `classes_` for each row.
        """
        favoured = self.trained_proba(X).argmax(axis=1)
        return self.classes_[favoured]

    @abstractmethod
    def _read(self, X: Any, reset: bool) -> Any: ...

    def _settle(self, data: TrainingData) -> None:
        """Fix whatever the copies that train on folds must share with this model."""

    @abstractmethod
    def _train(self, data: TrainingData) -> None: ...

    @abstractmethod
    def _scores(self, X: Any) -> np.ndarray: ...

    def _assess(self, data: TrainingData) -> None:
        """Learn what needs rows that the model has not seen."""
        self.calibration_: Any = None
        self._totals, self._fewest = data.totals, np.bincount(data.codes).min()
        if self.calibration == "held-out" and (held_out := self._held_out(data)) is not None:
            self._calibrate(data, *held_out)

    def _natural(self, scores: np.ndarray, X: Any) -> np.ndarray:
        if self.calibration_ is not None:
            return self.calibration_.apply(scores)
        if self.calibration == "held-out":
            # No fold could be spared. One more row's worth of doubt stops a vote being certain.
            doubt = tilted(self._totals[None], self.tilt_)
            scores = (self._fewest * scores + doubt) / (self._fewest + 1)
        return scores if self.calibration is None else tilted(scores, 1 / self.tilt_)

    def _calibrate(self, data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> None:
        weights = None if data.weights is None else data.weights[rows]
        self.calibration_ = ClassCalibration.fit(data.codes[rows], scores, weights)

    def _held_out(self, data: TrainingData) -> HeldOut | None:
        folds = cv_folds(data, self.cv, self.random_state)
        try:
            return self._cross_fit(data, folds)
        except ValueError as error:
            warnings.warn(
                f"{type(self).__name__} cannot be trained on part of these rows, so its "
                f"probabilities are corrected by the class shares alone. The cause: {error}",
                BaserateWarning,
                stacklevel=3,
            )
            return None

    def _cross_fit(self, data: TrainingData, folds: Folds) -> HeldOut:
        def score(fold: tuple[np.ndarray, np.ndarray]) -> HeldOut:
            train, test = fold
            twin, part = copy.copy(self), data.take(train)
            if not part.totals.all():
                label = data.classes.tolist()[part.totals.argmin()]
                raise InputError(
                    f"A fold would train on no row of class {label!r}, of which there are "
                    f"{np.count_nonzero(data.codes == part.totals.argmin()):,}. Gather more."
                )
            twin._train(part)
            scores = twin._scores(take_rows(data.X, test))
            # A target given in rows tilts a fold more than it tilts the whole table.
            drift = self.tilt_ / twin.tilt_
            return test, tilted(scores, drift) if drift.max() > 1.2 * drift.min() else scores

        rows, scores = zip(*map_threads(score, folds, self._fold_jobs()), strict=True)
        return np.concatenate(rows), np.concatenate(scores)

    def _fold_jobs(self) -> int | None:
        return getattr(self, "n_jobs", None) or 1


class WrappingRemedy(RemedyClassifier):
    """A remedy around any classifier, which gets X in the caller's own container."""

    estimator: Any
    estimator_: Any

    def _estimator(self) -> Any:
        return LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator

    def _read(self, X: Any, reset: bool) -> Any:
        check_classifier(self._estimator())
        return checked_features(self, X, reset)

    def _scores(self, X: Any) -> np.ndarray:
        return class_scores(self.estimator_, X)

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._estimator()).input_tags
        tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
        return tags


class TwoClasses:
    """Mixin for an estimator that takes two classes only."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.classifier_tags.multi_class = False
        return tags


def by_class(given: Any, classes: np.ndarray, name: str, default: float = np.nan) -> np.ndarray:
    """One number above 0 for each class, from a dict by label or a sequence in class order."""
    labels = classes.tolist()
    if isinstance(given, dict):
        if unknown := [label for label in given if label not in labels]:
            raise InputError(f"{name} names the class {unknown[0]!r}, and y holds only {labels}.")
        given = [given.get(label, default) for label in labels]
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.shape != classes.shape or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"{name} needs a number above 0 for each of {labels}, and is {given!r}.")
    return values
