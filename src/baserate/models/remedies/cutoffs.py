"""Leave a classifier's training alone, and change only how its scores become decisions."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate.decisions import Costs, Objective, choose_rule
from baserate.errors import InputError
from baserate.features.inputs import as_frame, is_frame
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.remedies.base import HeldOut, TwoClasses, WrappingRemedy, by_class
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import cv_folds, event_code, fit_clone

RANKING_METRICS = ("average_precision", "roc_auc", "pr_auc")


def cost_table(X: Any, objective: Objective) -> Any:
    """X, if the objective's costs name columns of it."""
    return as_frame(X) if objective.columns and is_frame(X) else None


class UntouchedRemedy(WrappingRemedy):
    """Trains the estimator on the rows as they are."""

    def _train(self, data: TrainingData) -> None:
        self.estimator_ = fit_clone(self._estimator(), data)
        self.tilt_ = np.ones(len(data.classes))


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class CutoffClassifier(TwoClasses, UntouchedRemedy):
    """Give any classifier a decision rule, chosen by an exact sweep over cross-validated scores.

    The scores are calibrated first, so an estimator that was trained with weights does not get
    its costs twice. For a model that is already fitted, pass `FrozenEstimator(model)` and fit on
    rows that it has not seen.

    Attributes:
        rule_: The decision rule that `predict` applies.
        out_of_fold_: Each training row's held-out probability, or NaN if no fold tested it.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(5000, 3, rate=0.02, seed=0)
        >>> CutoffClassifier(costs=Costs(miss=19, false_alarm=1)).fit(X, y).rule_.describe()
        'Flag a row when its probability is above 0.05.'
    """

    calibration = "held-out"

    estimator: Any = None
    objective: Any = None
    _: KW_ONLY
    costs: Costs | None = None
    positive: Any = None
    cv: Any = 5
    n_jobs: int | None = None
    random_state: Any = 0

    @documented(GLOSSARY)
    def predict(self, X: Any, times: Any = None, groups: Any = None) -> np.ndarray:
        """Predict the positive class where `rule_` flags the row.

        Parameters:
            times: Each row's time, which a capacity per day or week needs.
            groups: Each row's entity, which a capacity in entities needs.

        Returns:
            One of `classes_` for each row.
        """
        chance = self.predict_proba(X)[:, self._event]
        flags = self.rule_.apply(
            chance, cost_table(X, self._objective), times=times, entities=groups
        ).flag
        return self.classes_[np.where(flags, self._event, 1 - self._event)]

    def _settle(self, data: TrainingData) -> None:
        if isinstance(self.objective, str) and self.objective in RANKING_METRICS:
            raise InputError(
                f"{self.objective} is the same at every cutoff, so it cannot choose one. "
                'Give costs, a floor such as Objective(min_recall=0.8), or "f1".'
            )
        self._objective = Objective.of(self.objective, self.costs)
        self._event = event_code(data, self.positive)

    def _held_out(self, data: TrainingData) -> HeldOut:
        return self._cross_fit(data, cv_folds(data, self.cv, self.random_state))

    def _calibrate(self, data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> None:
        super()._calibrate(data, rows, scores)
        tested, chance = data.take(rows), self.calibration_.apply(scores)[:, self._event]
        self.out_of_fold_ = np.full(len(data.codes), np.nan)
        self.out_of_fold_[rows] = chance
        self.rule_ = choose_rule(
            tested.codes == self._event,
            chance,
            self._objective,
            calibrated=True,
            table=cost_table(tested.X, self._objective),
            times=tested.times,
            sample_weight=tested.weights,
            groups=tested.groups,
        )


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class LeastRiskClassifier(UntouchedRemedy):
    """Predict the class of least expected cost, among two classes or more.

    The probabilities are calibrated first, so an estimator that was trained with weights does not
    get its costs twice.

    Parameters:
        cost_matrix: `cost_matrix[i][j]` is the cost of predicting class j when the truth is i, in
            the order of the sorted classes. In a dict of dicts by label, a missing entry is 0 for
            the right class and 1 for a wrong one. By default every class weighs the same in all.

    Attributes:
        cost_matrix_: The costs as an array, in the order of `classes_`.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> wary = LeastRiskClassifier(cost_matrix={2: {0: 100, 1: 100}}).fit(X, y)
        >>> bool((wary.predict(X)[y == 2] == 2).all())
        True
    """

    estimator: Any = None
    cost_matrix: Any = None
    _: KW_ONLY
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    @documented(GLOSSARY)
    def expected_costs(self, X: Any) -> np.ndarray:
        """Compute the expected cost of predicting each class.

        Returns:
            A row for each row of X, and a column for each of `classes_`.
        """
        return self.predict_proba(X) @ self.cost_matrix_

    @documented(GLOSSARY)
    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of least expected cost.

        Returns:
            One of `classes_` for each row.
        """
        cheapest = self.expected_costs(X).argmin(axis=1)
        return self.classes_[cheapest]

    def _settle(self, data: TrainingData) -> None:
        given, labels = self.cost_matrix, data.classes.tolist()
        if given is None:
            given = (1 - np.eye(len(labels))) * (data.totals.max() / data.totals)[:, None]
        elif isinstance(given, dict):
            named = [*given, *(label for row in given.values() for label in row)]
            by_class(dict.fromkeys(named, 1), data.classes, "cost_matrix", default=1)
            given = [[given.get(i, {}).get(j, float(i != j)) for j in labels] for i in labels]
        self.cost_matrix_ = np.array(given, dtype=float)
        if (
            self.cost_matrix_.shape != (len(labels),) * 2
            or not np.isfinite(self.cost_matrix_).all()
        ):
            raise InputError(
                f"cost_matrix needs a row for each true class and a column for each prediction, of "
                f"{labels}, all finite. It has the shape {self.cost_matrix_.shape}."
            )
