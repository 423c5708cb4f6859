"""Event rates of a category's levels, as columns that never hold a row's own label."""

import numpy as np

from baserate.features.encoding import LevelCounts, Matrix
from baserate.features.folds import Numbers
from baserate.models.inference.base import Scores
from baserate.models.inference.transforms import LevelValues, Positions, beyond_fullest_fold
from baserate.models.training_data import TrainingData

FEW_LEVELS = 6  # trees can separate this many by their codes alone
PRIOR_EVENTS = 2.0
COMMON_SHARE = 0.002


class TargetEncoder:
    """The log of each level's events over those expected, drawn toward 0 where both are few.

    How often a level was seen must not reach the members, unless it is common throughout. A burst
    of events repeats its level, so in training, and only there, being seen often foretells them.
    """

    def __init__(self, data: TrainingData, level_counts: LevelCounts, fold: Numbers) -> None:
        weights = data.weights_or_ones / data.weights_or_ones[data.y].mean()
        self.columns = _open_ended(data.X, level_counts)
        self.sizes = level_counts[self.columns] + 1
        self.totals = np.bincount(fold, weights)
        self.positives = np.bincount(fold, weights * data.y)
        folds, ends = len(self.totals), np.cumsum(self.sizes)
        self.counts = np.zeros((folds, self.sizes.sum(), 2))
        self.codes = np.zeros(self.sizes.sum(), np.int64)
        for column, size, end in zip(self.columns, self.sizes, ends, strict=True):
            level = np.fmin(data.X[:, column], size - 1).astype(np.int64)
            cells = (fold * size + level) * 2 + data.y
            counts = np.bincount(cells, weights, folds * size * 2).reshape(folds, size, 2)
            counts[:, -2] = 0  # levels seen once share this code, and no other row speaks for them
            self.counts[:, end - size : end] = counts
            self.codes[end - size : end] = _common_codes(counts.sum(axis=2) / self.totals.sum())

    def without(self, *folds: int) -> LevelValues:
        """The step that adds the rates, as learned from all the other folds."""
        used = ~np.isin(np.arange(len(self.totals)), folds)
        others, events = self.counts[used].sum(axis=0).T
        rate = self.positives[used].sum() / self.totals[used].sum() if used.any() else 0.0
        ratio = (events + PRIOR_EVENTS) / ((events + others) * rate + PRIOR_EVENTS)
        return LevelValues(self.columns, self.sizes, self.codes, np.log(ratio))

    def matrices(self, matrix: Matrix, fold: Numbers) -> list[Matrix]:
        """For each held-out fold, all rows with rates from neither that fold nor their own."""
        folds = range(len(self.totals))
        if not len(self.columns):
            return [matrix for _ in folds]
        step = self.without()
        slots, recoded = step.slots(matrix), step.apply(matrix)[:, : matrix.shape[1]]
        tables = [np.stack([self.without(k, own).values for own in folds]) for k in folds]
        return [np.hstack([recoded, t[fold[:, None], slots]], dtype=np.float32) for t in tables]


def _open_ended(matrix: Matrix, counts: LevelCounts) -> Positions:
    """The categories that have many levels, or some that were seen only once."""
    return np.array(
        [
            j
            for j in np.flatnonzero(counts)
            if counts[j] > FEW_LEVELS or (matrix[:, j] == counts[j] - 1).any()
        ],
        np.int64,
    )


def _common_codes(shares: Scores) -> Positions:
    """Number the levels that are common beyond their fullest fold, commonest first.

    The rest share the next code.
    """
    spread = beyond_fullest_fold(shares)
    rank = np.argsort(np.argsort(-spread, kind="stable"))
    return np.minimum(rank, np.count_nonzero(spread >= COMMON_SHARE))
