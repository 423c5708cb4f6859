"""What the positive-unlabelled classifiers share."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from baserate._utils.docstrings import documented
from baserate._utils.estimators import unfitted_copy
from baserate._utils.validation import Floats
from baserate.decisions import Calibration
from baserate.errors import BaserateWarning, InputError
from baserate.features.inputs import is_frame, is_sparse
from baserate.models.glossary import GLOSSARY
from baserate.models.unlabelled import correction
from baserate.models.unlabelled.frequency import (
    CLASSIC,
    TOP_BIN,
    classic_frequency,
    estimate_frequency,
    given_frequency,
)
from baserate.stats import Estimate, proportion
from baserate.tables import binary_labels

Marks = NDArray[np.bool_]


class UnlabelledClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Learns which rows have a label, and divides that chance by the label frequency.

    In `y` the `positive` class marks the labelled rows, and the other class the unlabelled ones.

    Attributes:
        label_frequency_: An `Estimate`. From "top-bin" it is a lower bound.
        label_chances_: Each training row's chance of a label, from models that did not see it.
        n_clipped_: Training rows whose chance of the event came out above 1.
        corrected_: The prevalence and the number of hidden positives in the training rows.
    """

    estimator: Any
    label_frequency: Any
    positive: Any
    random_state: Any

    @documented(GLOSSARY)
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn which rows have a label, and find the label frequency.

        Parameters:
            y: The positive class for a labelled row, and the other for an unlabelled one.

        Returns:
            This estimator, fitted.
        """
        X = self._checked(X, reset=True)
        self.labelled_ = self._read_labels(X, y)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        scores = self._fit_scorer(X, self.labelled_, groups, seed)
        self.calibration_ = Calibration.fit(self.labelled_, scores)
        self.label_chances_ = self.calibration_.apply(scores)
        self.label_frequency_ = self._frequency(scores, groups, seed)
        self.n_clipped_ = int((self.label_chances_ > self.label_frequency_.value).sum())
        labelled_rate = proportion(int(self.labelled_.sum()), len(scores))
        self.corrected_ = correction.correct_figures(self.label_frequency_, labelled_rate)
        self._refit(X, seed)
        return self

    @documented(GLOSSARY)
    def predict_proba(self, X: Any) -> Floats:
        """Predict the probability of each class as it really is, not as it is labelled.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        check_is_fitted(self)
        event = self._event_probabilities(self._checked(X, reset=False))
        columns = [1 - event, event]
        return np.column_stack(columns if self._event_column else columns[::-1])

    @documented(GLOSSARY)
    def predict(self, X: Any) -> Any:
        """Predict the likelier class.

        Returns:
            One of `classes_` for each row.
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def likely_positives(self, most: int = 1_000) -> tuple[NDArray[np.intp], Floats]:
        """List the unlabelled training rows that are most likely to be positive.

        Parameters:
            most: The most rows to list.

        Returns:
            Their positions, and their probabilities.
        """
        check_is_fitted(self)
        frequency = self.label_frequency_.value
        return correction.likely_positives(self.labelled_, self.label_chances_, frequency, most)

    @abstractmethod
    def _fit_scorer(self, X: Any, labelled: Marks, groups: Any, seed: int) -> Floats:
        """Learn to score rows, and return a held-out score for each training row."""

    @abstractmethod
    def _scores(self, X: Any) -> list[Floats]:
        """The scores from each fold's model."""

    @abstractmethod
    def _default_estimator(self) -> Any: ...

    def _refit(self, X: Any, seed: int) -> None:
        """A further step, once the label frequency is known."""

    def _event_probabilities(self, X: Any) -> Floats:
        # The calibration is that of one fold's scores, which vary more than their mean does.
        chances = np.mean([*map(self.calibration_.apply, self._scores(X))], axis=0)
        return correction.event_probabilities(chances, self.label_frequency_.value)

    def _learner(self, seed: int) -> Any:
        learner = unfitted_copy(
            self._default_estimator() if self.estimator is None else self.estimator
        )
        settings = learner.get_params()
        unseeded = [
            n for n in settings if n.split("__")[-1] == "random_state" and settings[n] is None
        ]
        return learner.set_params(**dict.fromkeys(unseeded, seed))

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame goes to the learner as it is, so that it keeps its columns and types."""
        if is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        accepted = "csr" if is_sparse(X) else False
        return validate_data(
            self, X, reset=reset, accept_sparse=accepted, dtype=None, ensure_all_finite=False
        )

    def _read_labels(self, X: Any, y: Any) -> Marks:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        if (kind := type_of_target(y, input_name="y", raise_unknown=True)) != "binary":
            raise InputError(
                f"Only binary classification is supported, and y is {kind}. Give the labelled "
                "positives one class and all other rows another."
            )
        self.classes_ = np.unique(y)
        labelled = binary_labels(y, self.positive)[0]
        if (fewest := min(labelled.sum(), (~labelled).sum())) < 2:
            raise InputError(
                f"{type(self).__name__} needs 2 labelled and 2 unlabelled rows, and one class "
                f"has {fewest}. Check which value marks the labelled rows with positive=."
            )
        self._event_column = int(y[labelled.argmax()] == self.classes_[1])
        return labelled

    def _frequency(self, scores: Floats, groups: Any, seed: int) -> Estimate:
        chosen = self.label_frequency
        if isinstance(chosen, Estimate):
            given_frequency(chosen.value)
            return chosen
        if isinstance(chosen, Real):
            return given_frequency(float(chosen))
        if chosen == TOP_BIN:
            return _if_informative(estimate_frequency(self.labelled_, scores, groups, seed))
        if chosen in CLASSIC:
            return classic_frequency(self.labelled_, self.label_chances_, chosen)
        raise InputError(
            "label_frequency must be a share, the result of audited_frequency, 'top-bin', 'e1', "
            f"'e2' or 'e3', and got {chosen!r}."
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self._default_estimator() if self.estimator is None else self.estimator)
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags


def _if_informative(frequency: Estimate) -> Estimate:
    """Without evidence of hidden positives, suppose none, and not that every row is one."""
    if frequency.reason is None:
        return frequency
    warnings.warn(
        f"The label frequency cannot be estimated, as {frequency.reason}. It is taken to be 1, so "
        "the probabilities are those of a label. Pass label_frequency= if you know it.",
        BaserateWarning,
        stacklevel=4,
    )
    return replace(frequency, value=1.0)


def positive_scores(learner: Any, X: Any) -> Floats:
    """A fitted learner's score for the class True."""
    if hasattr(learner, "predict_proba"):
        return np.asarray(learner.predict_proba(X)[:, 1], dtype=np.float64)
    return np.asarray(learner.decision_function(X), dtype=np.float64)
