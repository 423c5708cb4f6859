"""Training that knows what mistakes cost. The costs act once: in training, never again after."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from baserate._utils.docstrings import documented
from baserate._utils.threads import thread_count
from baserate._utils.validation import check_choice
from baserate.decisions import Costs
from baserate.errors import InputError
from baserate.features.columns import Column
from baserate.features.encoding import Features
from baserate.features.inputs import as_frame, is_frame, row_count
from baserate.metrics import RowCosts
from baserate.models.glossary import GLOSSARY, ONE_THREAD
from baserate.models.inference.base import Member
from baserate.models.lightgbm_settings import main_names
from baserate.models.remedies.base import RemedyClassifier, TwoClasses, WrappingRemedy
from baserate.models.remedies.losses import ExpectedCost, FocalLoss, Loss, fit_boosted, fit_linear
from baserate.models.training_data import TrainingData, take_rows
from baserate.models.wrapping import event_code, fit_clone, generator
from baserate.stats.logistic import fit_logistic

_EDGE = 1e-15
_CELLS_FOR_THREADS = 200_000  # On fewer, LightGBM's threads mostly wait for each other.


def regrets(costs: RowCosts, rows: int) -> np.ndarray:
    """What the wrong decision would lose on each row: if it is negative, and if it is positive."""
    losses = -costs.saving(np.zeros(rows)), costs.saving(np.ones(rows))
    return np.maximum(np.column_stack(losses), 0)


class _CostTrained(TwoClasses, RemedyClassifier):
    """Weighs each row by its regret. Without costs, the two classes weigh the same in all."""

    costs: Costs | None
    positive: Any

    def _settle(self, data: TrainingData) -> None:
        if not isinstance(self.costs, Costs | None):
            raise InputError(f"costs must be like Costs(miss=20, review=1), and is {self.costs!r}.")
        self._event = event_code(data, self.positive)
        self._balance = data.totals[1 - self._event] / data.totals[self._event]

    def _regrets(self, X: Any) -> np.ndarray:
        costs = RowCosts(self._balance, 1.0) if self.costs is None else self.costs.resolve(X)
        return regrets(costs, row_count(X))

    def _weighted(self, data: TrainingData) -> TrainingData:
        own = self._regrets(data.X)[np.arange(len(data.codes)), 1 * (data.codes == self._event)]
        if not np.bincount(data.codes, own).all():
            raise InputError(
                f"Where {self.costs}, one decision is right for every row, so there is nothing to "
                "learn. A flag must cost something, and a miss more than a review."
            )
        weighted = data.reweighted(own)
        self.tilt_ = weighted.totals / data.totals
        self._typical = np.average(self._regrets(data.X), axis=0, weights=data.weights)
        self._mix = np.array([1.0, -1.0])
        return weighted

    def _evidence(self, scores: np.ndarray, X: Any) -> np.ndarray:
        """The trained log odds, and the log of the row's cost ratio, which they contain."""
        ratio = np.log(np.maximum(self._regrets(X), 1e-3 * self._typical)) @ [-1, 1]
        return np.column_stack([logit(scores[:, self._event].clip(_EDGE, 1 - _EDGE)), ratio])

    def _without_costs(self, evidence: np.ndarray) -> np.ndarray:
        return _two_columns(evidence @ self._mix, self._event)

    def _calibrate(self, data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> None:
        if self.costs is not None and self.costs.columns:
            # Left in, a row's amount would count a second time in a rule that multiplies by it.
            evidence = self._evidence(scores, take_rows(data.X, rows))
            weights = data.weights_or_ones[rows]
            design, events = np.c_[np.ones(len(rows)), evidence], data.codes[rows] == self._event
            self._mix = fit_logistic(design, 1.0 * events, weights, np.diag([0, 1, 1]))[0][1:]
            scores = self._without_costs(evidence)
        super()._calibrate(data, rows, scores)

    def _natural(self, scores: np.ndarray, X: Any) -> np.ndarray:
        if self.calibration is None or self.costs is None or not self.costs.columns:
            return super()._natural(scores, X)
        scores = self._without_costs(self._evidence(scores, X))
        return scores if self.calibration_ is None else self.calibration_.apply(scores)


@documented(GLOSSARY, ONE_THREAD)
@dataclass(eq=False, repr=False)
class CostWeightedClassifier(_CostTrained, WrappingRemedy):
    """Train any classifier with each row weighted by what a wrong decision on it would cost.

    `predict` is then the cheaper decision, with no further cutoff. `predict_proba` has the costs
    taken out again, so a rule may be built on it. Without costs, the classes weigh the same.

    Attributes:
        estimator_: The fitted copy of `estimator`.
        tilt_: The factor by which training multiplied each class.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(5000, 3, rate=0.02, seed=0)
        >>> model = CostWeightedClassifier(costs=Costs(miss=20, false_alarm=1)).fit(X, y)
        >>> round(float(model.tilt_[1] / model.tilt_[0]))
        20
    """

    estimator: Any = None
    costs: Costs | None = None
    _: KW_ONLY
    positive: Any = None
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    def _train(self, data: TrainingData) -> None:
        self.estimator_ = fit_clone(self._estimator(), self._weighted(data))


class _LossTrained(TwoClasses, RemedyClassifier):
    """A linear or boosted model of numeric columns, fitted to a loss of our own."""

    learner: str
    C: float
    boosting: dict[str, Any] | None
    n_jobs: int | None
    _event: int

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's coefficients, toward `classes_[1]`."""
        return (2 * self._event - 1) * self.member_.coefficients[None, :]  # type: ignore[attr-defined]

    @property
    def intercept_(self) -> np.ndarray:
        """A linear model's intercept, toward `classes_[1]`."""
        return (2 * self._event - 1) * np.array([self.member_.bias])  # type: ignore[attr-defined]

    def _read(self, X: Any, reset: bool) -> Any:
        finite = "allow-nan" if self.learner == "boosting" else True
        numbers = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=finite)
        return as_frame(X) if is_frame(X) else numbers  # Costs find their columns by name.

    def _fit_loss(self, data: TrainingData, loss: Loss) -> None:
        check_choice(self.learner, ("linear", "boosting"), "learner")
        rows = np.asarray(data.X, dtype=float), data.codes == self._event, data.weights
        self.member_: Member
        if self.learner == "linear":
            if not self.C > 0:
                raise InputError(f"C must be above 0, and is {self.C!r}.")
            self.member_ = fit_linear(*rows, loss, self.C)
        else:
            seed = int(generator(self.random_state).integers(2**31))
            jobs = thread_count(self.n_jobs) if rows[0].size > _CELLS_FOR_THREADS else 1
            settings = {"seed": seed, "num_threads": jobs} | main_names(self.boosting or {})
            columns = tuple(Column(str(i), "number") for i in range(rows[0].shape[1]))
            self._features = Features(columns).standardised(as_frame(rows[0]))
            matrix = self._features.encode_block(rows[0])
            self.member_ = fit_boosted(matrix, rows[1], data.weights, loss, **settings)

    def _scores(self, X: Any) -> np.ndarray:
        numbers = np.asarray(X, dtype=float)
        matrix = numbers if self.learner == "linear" else self._features.encode_block(numbers)
        return _two_columns(self.member_.scores(matrix), self._event)

    def _fold_jobs(self) -> int:
        return 1

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "member_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.learner == "boosting"
        return tags


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class ExpectedCostClassifier(_CostTrained, _LossTrained):
    """Train a linear or boosted model to minimise the expected cost of its decisions.

    `predict` is the trained decision, and `predict_proba` has the costs taken out again.

    Parameters:
        calibration: "held-out" fits a map from scores to probabilities on rows that were not
            trained on. None leaves the scores as trained.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(5000, 3, rate=0.02, auc=0.9, seed=0)
        >>> flags = ExpectedCostClassifier(Costs(miss=30, false_alarm=1)).fit(X, y).predict(X)
        >>> bool(flags[y == 1].mean() > 0.6)
        True
    """

    costs: Costs | None = None
    learner: str = "linear"
    _: KW_ONLY
    C: float = 1.0
    boosting: dict[str, Any] | None = None
    positive: Any = None
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    def _settle(self, data: TrainingData) -> None:
        if self.calibration == "prior":
            raise InputError(
                "This loss trains decisions, not odds, so the odds correction does not hold. "
                'Use calibration="held-out", or None.'
            )
        super()._settle(data)

    def _train(self, data: TrainingData) -> None:
        self._fit_loss(self._weighted(data), ExpectedCost())


@documented(GLOSSARY)
@dataclass(eq=False, repr=False)
class FocalLossClassifier(_LossTrained):
    """Train a linear or boosted model on focal loss, which discounts rows that it gets right.

    Parameters:
        gamma: How strongly easy rows are discounted. With 0, this is log loss.
        alpha: The weight of a positive row, against 1 − alpha for a negative one.

    Examples:
        >>> from baserate.datasets import gaussian_classes
        >>> X, y = gaussian_classes(2000, 3, rate=0.05, seed=0)
        >>> model = FocalLossClassifier("linear").fit(X, y)
        >>> round(float(model.predict_proba(X)[:, 1].mean()), 2)
        0.05
    """

    learner: str = "boosting"
    _: KW_ONLY
    gamma: float = 2.0
    alpha: float = 0.5
    C: float = 1.0
    boosting: dict[str, Any] | None = None
    positive: Any = None
    calibration: str | None = "held-out"
    cv: Any = 3
    n_jobs: int | None = None
    random_state: Any = 0

    def _settle(self, data: TrainingData) -> None:
        if not (self.gamma >= 0 and 0 < self.alpha < 1):
            raise InputError(
                "gamma must be 0 or more and alpha between 0 and 1, "
                f"and they are {self.gamma!r} and {self.alpha!r}."
            )
        self._event = event_code(data, self.positive)

    def _train(self, data: TrainingData) -> None:
        weighted = data.reweighted(np.where(data.codes == self._event, self.alpha, 1 - self.alpha))
        self.tilt_ = weighted.totals / data.totals
        self._fit_loss(weighted, FocalLoss(self.gamma))

    def _natural(self, scores: np.ndarray, X: Any) -> np.ndarray:
        if self.calibration is not None and self.calibration_ is None:
            logits = logit(scores[:, 1].clip(_EDGE, 1 - _EDGE))
            scores = _two_columns(FocalLoss(self.gamma).log_odds(logits), 1)
        return super()._natural(scores, X)


def _two_columns(log_odds: np.ndarray, event: int) -> np.ndarray:
    return expit(np.outer(log_odds, [-1, 1] if event else [1, -1]))
