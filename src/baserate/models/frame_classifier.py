"""The scikit-learn side of a classifier that takes raw tables and yields a plain predictor."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted

from baserate._utils.docstrings import documented
from baserate.decisions import Calibration, Objective, choose_rule
from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Column, Directions, Features, Matrix
from baserate.features.folds import BinaryLabels
from baserate.features.inputs import (
    as_frame,
    as_numbers,
    as_series,
    is_frame,
    is_sparse,
    type_text_columns,
)
from baserate.features.screening import screen_columns as screen_columns
from baserate.features.screening import screen_typed
from baserate.metrics.inputs import as_weights
from baserate.metrics.row_costs import RowCosts
from baserate.models.exposure import Trained, train_with_exposure
from baserate.models.glossary import GLOSSARY
from baserate.models.inference.base import Blend, Member, Scores
from baserate.models.inference.exposure import checked_exposures
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.preprocessing import fit_features
from baserate.models.training_data import TrainingData
from baserate.tables import TypedFrame, binary_labels, label_key, to_polars


class FrameClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Screens and encodes the columns, trains, calibrates and chooses the decision rule.

    A subclass stores the parameters named below and defines `_train`.
    """

    costs: Any
    objective: Any
    random_state: Any
    n_jobs: int | None
    exposure: str | None = None
    increasing: Collection[str] | str = ()
    decreasing: Collection[str] | str = ()
    positive: Any = None
    screen: bool = True

    @abstractmethod
    def _train(self, data: TrainingData, features: Features, seed: int) -> tuple[Member, Scores]:
        """Train the member, and score each row by one that did not train on it.

        X is the encoded matrix. Every row has some weight, and each class has two rows or more.
        """

    def _calibrate(self, data: TrainingData, held_out: Scores) -> Calibration:
        return Calibration.fit(data.y, held_out, data.weights_or_ones)

    @documented(GLOSSARY)
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        *,
        row_costs: RowCosts | None = None,
        known_columns: Mapping[str, Column] | None = None,
    ) -> Self:
        """Learn the probabilities, and choose the decision rule.

        Parameters:
            X: The features: a pandas, Polars or Arrow frame, an array or a sparse matrix. Or a
                `TrainingData`, alone, whose columns are typed already.

        Returns:
            This estimator, fitted.
        """
        data = self._training_data(X, y, sample_weight, groups, times, row_costs)
        self._fit_predictor(data, known_columns)
        for why in self._parse_errors.values() if self.screen else ():
            warnings.warn(f"{why} The column is left out.", BaserateWarning, 2)
        if self.obstacle_:
            warnings.warn(self.obstacle_, BaserateWarning, 2)
        self.rule_ = choose_rule(
            data.y,
            self.out_of_fold_,
            Objective.of(self.objective, self.costs),
            calibrated=True,
            table=data.costs,
            times=data.times,
            sample_weight=data.weights,
            groups=data.groups,
            strict=False,
        )
        if not self.rule_.floors_met:
            warnings.warn(self.rule_.describe(), BaserateWarning, 2)
        return self

    @documented(GLOSSARY)
    def fit_probabilities(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        *,
        row_costs: RowCosts | None = None,
        known_columns: Mapping[str, Column] | None = None,
    ) -> Self:
        """Learn the probabilities only, so that `predict_proba` works and `predict` does not.

        It never warns. If nothing could be learned, `obstacle_` says why.

        Parameters:
            X: The features: a pandas, Polars or Arrow frame, an array or a sparse matrix. Or a
                `TrainingData`, alone, whose columns are typed already.

        Returns:
            This estimator, fitted.
        """
        if hasattr(self, "rule_"):
            del self.rule_
        data = self._training_data(X, y, sample_weight, groups, times, row_costs)
        self._fit_predictor(data, known_columns)
        return self

    def _training_data(
        self, X: Any, y: Any, weights: Any, groups: Any, times: Any, costs: RowCosts | None
    ) -> TrainingData:
        """Check the arguments of `fit`. X becomes a Polars frame, and y True for the event."""
        is_typed = isinstance(X, TrainingData)
        if is_typed:
            if any(given is not None for given in (y, weights, groups, times, costs)):
                raise InputError("A TrainingData holds the labels and the rest. Pass it alone.")
            X, y, weights, groups, times, costs = X.X, X.y, X.weights, X.groups, X.times, X.costs
        stated = Objective.of(self.objective, self.costs).costs
        frame = self._training_frame(X)
        typed = TypedFrame(frame, {}, {}) if is_typed else type_text_columns(frame)
        frame, self._kinds, self._parse_errors = typed
        events = self._learn_classes(y, frame.height)
        return TrainingData(
            frame,
            events,
            _checked_weights(weights, events),
            None if groups is None else as_series(groups, frame.height, "groups"),
            None if times is None else as_series(times, frame.height, "times"),
            stated.resolve(frame) if costs is None and stated is not None else costs,
        )

    def _fit_predictor(self, data: TrainingData, known: Mapping[str, Column] | None) -> None:
        counted = data.weights_or_ones > 0
        if self.exposure is not None:
            counted &= self._exposures(data) > 0
        if counted.all():
            self.out_of_fold_ = self._learn(data, known)
        else:
            learned = self._learn(data.take(counted), known)
            self.out_of_fold_ = self.predictor_.probabilities(data.X, self.n_jobs)
            self.out_of_fold_[counted] = learned
        if data.X.width < self.n_features_in_:
            reason = f"not among the {data.X.width:,} fullest columns of the sparse matrix"
            unused = set(map(str, range(self.n_features_in_))).difference(data.X.columns)
            self.left_out_ |= dict.fromkeys(sorted(unused, key=int), reason)

    def _learn(self, data: TrainingData, known: Mapping[str, Column] | None) -> Scores:
        """Set the predictor, and return the out-of-fold probabilities."""
        self.left_out_ = {}
        if self.screen:
            self.left_out_ = screen_typed(data.X, times=data.times, groups=data.groups)
            self.left_out_ |= {n: f"unreadable: {why}" for n, why in self._parse_errors.items()}
            self.left_out_ = {n: why for n, why in self.left_out_.items() if n != self.exposure}
        features = Features.learn(data.X, self.left_out_, known, self._kinds)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        features, encoded = fit_features(features, data, seed, self.n_jobs, self.exposure)
        self._check_monotone(data.X, features)
        self.obstacle_ = _obstacle(encoded)

        def train(rows: TrainingData) -> Trained:
            member: Member = Blend((), np.zeros(0))
            held_out = np.zeros(len(rows))
            if not self.obstacle_ and (self.exposure is None or _varies(rows.X)):
                member, held_out = self._train(rows, features, seed)
            calibration = self._calibrate(rows, held_out)
            return Trained(member, calibration, calibration.apply(held_out))

        if self.exposure is None:
            trained, exposure = train(encoded), None
        else:
            position = features.positions("number")[self.exposure]
            trained, exposure = train_with_exposure(encoded, self.exposure, position, train)
        self.predictor_ = PlainPredictor(features, trained.member, trained.calibration, exposure)
        return trained.out_of_fold

    def _monotone(self) -> list[tuple[str, int]]:
        given = (self.increasing, 1), (self.decreasing, -1)
        return [
            (n, way) for names, way in given for n in ([names] if isinstance(names, str) else names)
        ]

    def _check_monotone(self, frame: pl.DataFrame, features: Features) -> None:
        """A column that was left out needs no constraint, as it moves nothing."""
        kinds = {column.name: column.kind for column in features.columns}
        for name, way in self._monotone():
            problem = None
            if name not in frame.columns:
                problem = "there is no such column"
            elif (name, -way) in self._monotone():
                problem = "it is named for both directions"
            elif name == self.exposure:
                problem = "it is the exposure"
            elif kinds.get(name, "number") != "number":
                problem = f"it holds no numbers, and is read as a {kinds[name]}"
            if problem:
                direction = "increasing" if way > 0 else "decreasing"
                raise InputError(
                    f"Risk cannot be kept {direction} in {name!r}: {problem}. "
                    "Name a column of numbers, in one direction."
                )

    def _directions(self, features: Features) -> Directions | None:
        """Give 1 or -1 to each monotone column of the matrix, and 0 to the rest."""
        directions, positions = np.zeros(features.width, np.int64), features.positions("number")
        for name, way in self._monotone():
            if name in positions:
                directions[positions[name]] = way
        return directions if directions.any() else None

    def _exposures(self, data: TrainingData) -> Scores:
        if self.exposure is None or self.exposure not in data.X.columns:
            raise InputError(f"exposure must name a column of X, and is {self.exposure!r}.")
        cells = Column(self.exposure, "number").read(data.X[self.exposure])
        sizes = checked_exposures(cells.astype(np.float32), self.exposure)
        if (data.y & (sizes == 0)).any() or not sizes[~data.y].any():
            raise InputError(
                f"The exposure {self.exposure!r} is 0 for an event, or for every other row. "
                "An event needs some exposure: correct those rows, or leave them out."
            )
        return sizes

    @documented(GLOSSARY)
    def predict_proba(self, X: Any) -> Scores:
        """Predict the probability of each class at the natural rate.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        rows = self._scoring_rows(X)
        chance = self.predictor_.probabilities(rows, self.n_jobs)
        return np.column_stack([1 - chance, chance] if self._event else [chance, 1 - chance])

    @documented(GLOSSARY)
    def predict(self, X: Any, times: Any = None, groups: Any = None) -> NDArray[Any]:
        """Predict the positive class where `rule_` flags the row, even if it is the less likely.

        Parameters:
            times: Each row's time, which a capacity per day or week needs.
            groups: Each row's entity, which a capacity in entities needs.

        Returns:
            One of `classes_` for each row.
        """
        check_is_fitted(self, "rule_")
        rows = self._scoring_rows(X)
        chance = self.predictor_.probabilities(rows, self.n_jobs)
        table = self._cost_columns(as_frame(rows)) if self.rule_.objective.columns else None
        flags = self.rule_.apply(chance, table, times=times, entities=groups).flag
        return self.classes_[np.where(flags, self._event, 1 - self._event)]

    def _cost_columns(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Read the costs as they were read in training, if they were text then."""
        names = set(self.rule_.objective.columns).intersection(self._kinds, frame.columns)
        return frame.with_columns(
            as_numbers(frame[name], self._kinds[name].get("decimal")).alias(name) for name in names
        )

    def _training_frame(self, X: Any) -> pl.DataFrame:
        rows = _checked_rows(X)
        if not all(rows.shape):
            raise InputError(f"X needs rows and columns, and has the shape {rows.shape}.")
        self.n_features_in_ = rows.shape[1]
        if is_frame(X):
            self.feature_names_in_ = np.array(rows.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return as_frame(rows)

    def _scoring_rows(self, X: Any) -> Any:
        """Frames are matched to the training columns by name, and anything else by position."""
        check_is_fitted(self, "predictor_")
        rows = _checked_rows(X)
        names = getattr(self, "feature_names_in_", None)
        if names is not None and is_frame(rows):
            return rows
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Pass the columns of the training data."
            )
        if names is None and not is_frame(rows):
            return rows
        frame = as_frame(rows, [str(i) for i in range(rows.shape[1])])
        names = map(str, range(frame.width)) if names is None else names
        return frame.rename(dict(zip(frame.columns, names, strict=True)))

    def _learn_classes(self, y: Any, rows: int) -> BinaryLabels:
        if y is None:
            raise InputError("Fitting requires y to be passed, but the target y is None.")
        labels = column_or_1d(np.asarray(y), warn=True)
        if len(labels) != rows:
            raise InputError(
                f"X has {rows:,} rows and y has {len(labels):,}. Pass one label a row."
            )
        if labels.dtype.kind == "f" and (labels[np.isfinite(labels)] % 1).any():
            raise InputError("Unknown label type: y is continuous. Pass two classes.")
        try:
            events, _ = binary_labels(labels, self.positive)
        except InputError as error:
            if "two classes" not in str(error):
                raise
            counts = labels.dtype.kind in "iuf" and labels.min() == 0
            hint = " If y counts events, pass y > 0 to model at least one, with any exposure=."
            message = f"Only binary classification is supported. {error}{hint * bool(counts)}"
            raise InputError(message) from None
        if events.all() or not events.any():
            only = labels[:1].tolist()[0]
            raise InputError(f"y holds one class only, {only!r}. Add rows of the other class.")
        others = labels[~events]
        if self.positive is not None and len(set(map(label_key, set(others.tolist())))) > 1:
            raise InputError("Only binary classification is supported. Pass y == the event.")
        self.classes_ = np.sort(labels[[events.argmax(), events.argmin()]])
        self._event = int(self.classes_[1] == labels[events.argmax()])
        self.positive_ = self.classes_[self._event]
        return events

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags


def _checked_rows(X: Any) -> Any:
    if is_frame(X):
        return to_polars(X)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)
    rows = check_array(X, dtype=None, accept_sparse=["csr", "csc"], ensure_all_finite=False)
    return rows if is_sparse(rows) else np.asarray(rows)


def _checked_weights(sample_weight: Any, y: BinaryLabels) -> Scores | None:
    weights = as_weights(sample_weight, len(y))
    if weights is not None and not (weights[y].any() and weights[~y].any()):
        raise InputError("Every sample weight of one class is zero. Give both classes some weight.")
    return weights


def _varies(matrix: Matrix) -> bool:
    return any(len(np.unique(cells)) > 1 for cells in matrix.T)


def _obstacle(data: TrainingData) -> str | None:
    if np.bincount(data.y).min() < 2:
        cause = "One row of a class is too few to learn from and to check on"
    elif not data.X.shape[1]:
        cause = "No column is left to learn from"
    else:
        return None
    return f"{cause}, so every row gets the base rate."
