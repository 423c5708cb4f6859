"""What an ensemble is made of: members that give class shares, and a weighted vote among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from baserate._utils.threads import map_threads
from baserate.models.inference.trees import Trees
from baserate.models.wrapping import take_columns

_ROWS_PER_TASK = 16_384


@dataclass(frozen=True, eq=False, repr=False)
class ClassTrees:
    """Trees for the share of each class after the first, which has what is left.

    A single tree also has `statistics`: the rows, weight and Gini impurity of each node. It has
    `columns` if it could split on only some.
    """

    shares: Sequence[Trees]
    feature_importances_: np.ndarray
    statistics: np.ndarray | None = None
    columns: np.ndarray | None = None

    @classmethod
    def weighted_sum(cls, members: Sequence[Self], weights: np.ndarray) -> Self:
        by_class = zip(*(member.shares for member in members), strict=True)
        importances = weights @ np.array([member.feature_importances_ for member in members])
        return cls([Trees.join(trees, list(weights)) for trees in by_class], importances)

    def predict_proba(self, X: np.ndarray, jobs: int | None = 1) -> np.ndarray:
        X, result = np.asarray(X), np.empty((len(self.shares) + 1, len(X)))

        def fill(start: int) -> None:
            block = slice(start, start + _ROWS_PER_TASK)
            result[1:, block] = [trees.scores(X[block]) for trees in self.shares]

        map_threads(fill, range(0, len(X), _ROWS_PER_TASK), jobs)
        result[0] = 1 - result[1:].sum(axis=0)
        return result.clip(0, 1, out=result).T


@dataclass(frozen=True, eq=False)
class Hard:
    """A classifier that votes wholly for the class that it predicts."""

    estimator: Any

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.estimator.feature_importances_

    def predict_proba(self, X: Any) -> np.ndarray:
        return 1.0 * (self.estimator.predict(X)[:, None] == self.estimator.classes_)


@dataclass(frozen=True, eq=False)
class OnColumns:
    """A member that reads only some of the columns."""

    member: Any
    columns: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.member.predict_proba(take_columns(X, self.columns))


@dataclass(frozen=True, eq=False, repr=False)
class Vote:
    """The weighted mean of the members' class shares."""

    members: Sequence[Any]
    weights: np.ndarray

    @classmethod
    def among(cls, members: Sequence[Any]) -> Self:
        return cls(members, np.full(len(members), 1 / len(members)))

    @cached_property
    def trees(self) -> ClassTrees | None:
        """The whole vote as one set of trees, if it consists of nothing else."""
        parts: list[Any] = [m.trees if isinstance(m, Vote) else m for m in self.members]
        if all(isinstance(part, ClassTrees) for part in parts):
            return ClassTrees.weighted_sum(parts, self.weights)
        return None

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.weights @ np.array([member.feature_importances_ for member in self.members])

    def predict_proba(self, X: Any, jobs: int | None = 1) -> np.ndarray:
        if self.trees is not None:
            shares = self.trees.predict_proba(X, jobs)
        else:
            pairs = zip(self.members, self.weights, strict=True)
            shares = np.asarray(sum(weight * member.predict_proba(X) for member, weight in pairs))
        return shares.round(12)  # A unanimous vote must be exactly 1, and equal votes must tie.


@dataclass(frozen=True, eq=False, repr=False)
class BoostedVote(Vote):
    """A vote with each round's AdaBoost weight, its weighted error and the rows that it drew."""

    says: np.ndarray
    errors: np.ndarray
    samples: Sequence[np.ndarray]

    @classmethod
    def of(cls, rounds: Sequence[tuple[Any, float, float, np.ndarray | None]]) -> Self:
        members, says, errors, samples = zip(*rounds, strict=True)
        weights = np.array(says)
        return cls(members, weights / weights.sum(), weights, np.array(errors), samples)
