"""The named learners, on a matrix without blanks. Each becomes a member that can be stored."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from baserate.errors import InputError
from baserate.features.encoding import Directions
from baserate.models.ensembles.base import BalancedEnsemble
from baserate.models.ensembles.schemes import Draws, bag
from baserate.models.ensembles.trainers import TreeShape, TreeTrainer
from baserate.models.ensembles.votes import Vote
from baserate.models.inference.base import Blend, Chance, Linear, Member
from baserate.models.remedies.firth import FirthLogisticRegression, independent_columns
from baserate.models.remedies.losses import (
    LOG_LOSS,
    ExpectedCost,
    FocalLoss,
    Loss,
    fit_boosted,
    fit_linear,
)
from baserate.models.training_data import TrainingData

CLASSES = np.array([0, 1])
_LOSSES: dict[str | None, Loss] = {
    None: LOG_LOSS,
    "focal": FocalLoss(2.0),
    "expected-cost": ExpectedCost(),
}
_TREE = TreeShape(max_depth=8, min_samples_leaf=10)
_FOREST_SIZE = 100
_MOST_FIRTH_WORK = 2e10


@dataclass(eq=False, repr=False)
class PlainLearner(ClassifierMixin, BaseEstimator):
    """Labels are 0 and 1. `member_` gives the probability of 1."""

    name: str
    loss: str | None = None
    random_state: int = 0
    directions: Directions | None = None

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_ = CLASSES
        self.member_ = self._member(TrainingData(X, y, sample_weight, classes=CLASSES))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        chance = self.member_.scores(X).clip(0, 1)
        return np.column_stack([1 - chance, chance])

    def _member(self, data: TrainingData) -> Member:
        rows = data.X, data.codes == 1, data.weights
        if self.loss == "firth":
            return Chance(_firth(data))
        if self.name == "logistic":
            return Chance(fit_linear(*rows, _LOSSES[self.loss], directions=self.directions))
        if self.name == "boosting":
            settings: dict[str, Any] = {"seed": self.random_state}
            if self.directions is not None:
                settings["monotone_constraints"] = self.directions.tolist()
            return Chance(fit_boosted(*rows, _LOSSES[self.loss], **settings))
        rng = np.random.default_rng(self.random_state)
        if self.name == "tree":
            return TreeTrainer.on(data, _TREE).train(None, rng).shares[0]
        count, width = data.X.shape
        trainer = TreeTrainer.on(data, TreeShape(max_features=int(np.sqrt(width))))
        bootstrap = Draws([np.arange(count)], [count], [True])
        return as_member(bag(trainer.train, bootstrap, _FOREST_SIZE, rng, 1)[0])


def as_member(model: Any) -> Member:
    """A fitted plain learner, or a vote among them, as stored parts that give a probability."""
    if isinstance(model, BalancedEnsemble):
        model = model.vote_
    if not isinstance(model, Vote):
        return model.member_
    if model.trees is not None:
        return model.trees.shares[0]
    return Blend(tuple(map(as_member, model.members)), model.weights)


def _firth(data: TrainingData) -> Linear:
    rows, width = data.X.shape
    if rows * width**2 > _MOST_FIRTH_WORK:
        raise InputError(
            f"Firth's penalty is for small tables, and would be slow on {rows:,} rows of "
            f"{width:,} encoded columns. Use the logistic learner without it."
        )
    kept, coefficients = independent_columns(data.X), np.zeros(width)
    if not len(kept):
        return Linear(coefficients, float(np.log(data.totals[1] / data.totals[0])))
    fitted = FirthLogisticRegression(tol=1e-2).fit(data.X[:, kept], data.codes, data.weights)
    coefficients[kept] = fitted.coef_[0]
    return Linear(coefficients, float(fitted.intercept_[0]))
