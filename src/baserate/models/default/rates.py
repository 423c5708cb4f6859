"""Event rates of a category's levels, as columns that never hold a row's own label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.models.features import Matrix
from baserate.models.frame_classifier import Training
from baserate.models.members.base import Scores
from baserate.models.members.steps import LevelValues
from baserate.models.partitions import Numbers

FEW_LEVELS = 6  # trees can separate this many by their codes alone
PRIOR_EVENTS = 2.0


class LevelRates:
    """The log of each level's events over those expected, drawn toward 0 where both are few."""

    def __init__(self, training: Training, weights: Scores, fold: Numbers) -> None:
        self.columns = np.flatnonzero(training.level_counts > FEW_LEVELS)
        self.sizes = training.level_counts[self.columns] + 1
        folds = int(fold.max()) + 1
        self.totals = np.stack([weights[fold == k].sum() for k in range(folds)])
        self.positives = np.bincount(fold, weights * training.y, folds)
        tables: list[NDArray[Any]] = [np.zeros((folds, 0, 2))]
        for column, size in zip(self.columns, self.sizes, strict=True):
            codes = np.fmin(training.matrix[:, column], size - 1).astype(np.int64)
            cells = (fold * size + codes) * 2 + training.y
            tables.append(np.bincount(cells, weights, folds * size * 2).reshape(folds, size, 2))
        self.counts = np.concatenate(tables, axis=1)

    def without(self, *folds: int) -> LevelValues:
        """The step that adds the rates, as learned from all the other folds."""
        used = ~np.isin(np.arange(len(self.totals)), folds)
        others, events = self.counts[used].sum(axis=0).T
        rate = self.positives[used].sum() / self.totals[used].sum() if used.any() else 0.0
        ratio = (events + PRIOR_EVENTS) / ((events + others) * rate + PRIOR_EVENTS)
        return LevelValues(self.columns, self.sizes, np.log(ratio))

    def matrices(self, matrix: Matrix, fold: Numbers) -> list[Matrix]:
        """For each held-out fold, all rows with rates from neither that fold nor their own."""
        folds = range(len(self.totals))
        if not len(self.columns):
            return [matrix for _ in folds]
        slots = self.without().slots(matrix)
        tables = [np.stack([self.without(k, own).values for own in folds]) for k in folds]
        return [np.hstack([matrix, t[fold[:, None], slots]], dtype=np.float32) for t in tables]
