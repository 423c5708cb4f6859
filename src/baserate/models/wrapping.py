"""Check what a meta-estimator is given, and hand rows to the estimator that it wraps."""

from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from scipy.special import softmax
from sklearn import get_config
from sklearn.base import RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import assert_all_finite, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import has_fit_parameter, validate_data

from baserate._utils.estimators import unfitted_copy
from baserate.errors import InputError
from baserate.features.folds import entity_numbers, partition
from baserate.features.inputs import as_series, is_frame, row_count
from baserate.metrics.inputs import as_weights
from baserate.models.training_data import TrainingData
from baserate.tables import binary_labels

Folds = list[tuple[np.ndarray, np.ndarray]]


def checked_data(
    X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
) -> TrainingData:
    """Check the arguments of `fit`. X stays in the caller's container."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels, rows = column_or_1d(y, warn=True), row_count(X)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    if len(labels) != rows:
        raise InputError(f"y holds {len(labels):,} labels for {rows:,} rows. Pass one a row.")
    entities = None if groups is None else entity_numbers(groups, rows)
    moments = None if times is None else as_series(times, rows, "times").to_numpy()
    weights, classes = as_weights(sample_weight, rows), np.unique(labels)
    data = TrainingData(X, labels, weights, entities, moments, classes=classes)
    if len(classes) < 2 or not data.totals.all():
        raise InputError(
            "Training needs two classes or more, each with a weight above zero, and these "
            f"rows hold {'one class' if rows else 'none'}. Add rows of the other class."
        )
    return data


def event_code(data: TrainingData, positive: Any = None) -> int:
    """Find the position of the event in `data.classes`, which must be two."""
    if len(data.classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y holds {len(data.classes)} classes: "
            "set the event against the rest, or use LeastRiskClassifier."
        )
    return int(data.codes[binary_labels(data.y, positive)[0].argmax()])


def cv_folds(data: TrainingData, cv: Any, random_state: Any) -> Folds:
    """Take a splitter's folds, or share out the rarest class among up to `cv`, bursts whole."""
    if not isinstance(cv, Integral):
        return list(check_cv(cv, classifier=True).split(data.X, data.y, data.groups))
    if int(cv) < 2:
        raise InputError(f"cv must be a splitter, or 2 folds or more, and is {cv}.")
    rarest, rng = data.codes == np.bincount(data.codes).argmin(), generator(random_state)
    fold = partition(rarest, int(cv), groups=data.groups, times=data.times, seed=rng)
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]


def fit_clone(estimator: Any, data: TrainingData, **fit_params: Any) -> Any:
    """Fit a copy of `estimator` on these rows."""
    fitted = unfitted_copy(estimator)
    fitted.fit(data.X, data.y, **_fit_parameters(fitted, data) | fit_params)
    return fitted


def _fit_parameters(estimator: Any, data: TrainingData) -> dict[str, Any]:
    """Give the weights, and any groups and times that it takes, the names that it expects."""
    prefix, last = "", estimator
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    prefix *= not get_config()["enable_metadata_routing"]
    given = {
        prefix + name: values
        for name, values in (("groups", data.groups), ("times", data.times))
        if values is not None and has_fit_parameter(last, name)
    }
    if data.weights is not None:
        if not (has_fit_parameter(last, "sample_weight") or _takes_any_keyword(last)):
            raise InputError(
                f"{type(last).__name__} cannot be trained with weights. "
                "Choose an estimator that takes sample_weight, or resample the rows instead."
            )
        given[prefix + "sample_weight"] = data.weights
    return given


def check_classifier(estimator: Any) -> None:
    usable = hasattr(estimator, "get_params") and hasattr(estimator, "fit")
    if isinstance(estimator, type) or not usable or isinstance(estimator, RegressorMixin):
        raise InputError(
            f"estimator must be a classifier, such as LogisticRegression(), and is {estimator!r}."
        )


def _takes_any_keyword(estimator: Any) -> bool:
    return any(has_fit_parameter(estimator, name) for name in ("params", "fit_params", "kwargs"))


def indexable(X: Any) -> Any:
    """Leave a frame as it is, and make anything else an array or a sparse matrix of rows."""
    if (type(X) is np.ndarray and X.ndim and X.size) or is_frame(X):
        return X
    return check_array(
        X, "csr", dtype=None, ensure_2d=False, allow_nd=True, ensure_all_finite=False
    )


def checked_features(wrapper: Any, X: Any, reset: bool) -> Any:
    """Record the columns of X, or check them against the record. The cells are not read."""
    X = indexable(X)
    if not reset and getattr(X, "shape", ())[1:] == (getattr(wrapper, "n_features_in_", None),):
        names = getattr(wrapper, "feature_names_in_", np.empty(0)).tolist()
        if _column_names(X) == names:
            return X  # The full check would take longer than scoring a row.
    if not reset and type(X) is np.ndarray and X.ndim == 1 and hasattr(wrapper, "n_features_in_"):
        raise InputError("X must have rows and columns. Reshape your data: one row is X[None].")
    return validate_data(wrapper, X, reset=reset, skip_check_array=True)


def _column_names(X: Any) -> list[Any]:
    return [] if type(X) is np.ndarray or not is_frame(X) else nw.from_native(X).columns


def take_columns(X: Any, columns: np.ndarray) -> Any:
    if is_frame(X):
        return nw.from_native(X, eager_only=True)[:, np.unique(columns).tolist()].to_native()
    return X[:, columns]


def class_scores(estimator: Any, X: Any) -> np.ndarray:
    """Get a classifier's probabilities, or else squeeze its margins into shares that sum to 1."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X), dtype=float)
    margins = np.asarray(estimator.decision_function(X), dtype=float)
    margins = np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
    return softmax(np.arcsinh(margins), axis=1)  # A large margin must not round to exactly 1.


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
