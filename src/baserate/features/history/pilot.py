"""A quick model that tells which history is worth keeping."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.encoding import Features
from baserate.features.history.kernels import Cells, Flags, Floats, Integers
from baserate.metrics import average_precision
from baserate.stats.special import expit

FEWEST_OF_A_CLASS = 10
WARM_UP = 0.4
"""The share of the events that a backtest never tests. Choosing on them flatters no figure."""
_MOST_EVENTS, _MOST_OTHERS, _BINS, _ROUNDS = 2_000, 10_000, 16, 30
_SETTINGS = {
    "objective": "binary",
    "num_leaves": 8,
    "max_bin": 63,
    "learning_rate": 0.2,
    "max_delta_step": 2.0,
    "lambda_l2": 1.0,
    "min_data_in_leaf": 10,
    "min_data_per_group": 10,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True)
class HistoryPilot:
    """A sample of the labelled rows, split into `early` ones to learn from and later ones to test.

    Attributes:
        rows: The positions of the sampled rows.
        y: Their labels.
        weights: How many rows each stands for.
        early: Whether each comes before the cut.
        settled: Whether its label was known by the cut.
    """

    rows: NDArray[np.intp]
    y: Flags
    weights: Floats
    early: Flags
    settled: Flags

    @classmethod
    def draw(cls, usable: Flags, y: Flags, order: Floats, wait: float) -> Self | None:
        """Cut along `order`. Return None if either side has too few rows of a class."""
        if not (usable & y).any():
            return None
        cut, rng = np.quantile(order[usable & y], WARM_UP), np.random.default_rng(0)
        weights = np.zeros(len(y))
        for side in (order < cut, order >= cut):
            for wanted, most in ((y, _MOST_EVENTS), (~y, _MOST_OTHERS)):
                rows = np.flatnonzero(usable & side & wanted)
                if len(rows) < FEWEST_OF_A_CLASS:
                    return None
                weights[rng.permutation(rows)[:most]] = max(1, len(rows) / most)
        rows = np.flatnonzero(weights)
        return cls(rows, y[rows], weights[rows], order[rows] < cut, order[rows] + wait < cut)

    def encode(self, table: pl.DataFrame, names: list[str]) -> tuple[Cells, list[int]]:
        """Give the sample's raw columns as a feature a row, and say which are categories."""
        if not names:
            return np.empty((0, len(self.y)), np.float32), []
        rows = table.select(names)[self.rows]
        features = Features.learn(rows.filter(self.early))
        return features.encode(rows).T, np.flatnonzero(features.level_counts).tolist()

    def log_odds(self, cells: Cells, categories: list[int], taught: Flags) -> Floats:
        """Learn from the `taught` rows, and score all."""
        import lightgbm

        if not len(cells):
            return np.full(len(self.y), np.log(self.y[taught].mean() / (~self.y[taught]).mean()))
        labels = self.y[taught].astype(np.float32)
        data = lightgbm.Dataset(cells.T[taught], labels, categorical_feature=categories)
        booster = lightgbm.train(_SETTINGS, data, _ROUNDS)
        return np.asarray(booster.predict(cells.T, raw_score=True, num_threads=1))

    def average_precision(self, log_odds: Floats) -> float:
        late = ~self.early
        return float(average_precision(self.y[late], log_odds[late], self.weights[late]))

    def is_clearly_better(self, better: Floats, worse: Floats, groups: Integers) -> bool:
        """Whether a gain on the later rows is beyond chance, and enough to act on."""
        high, low = map(self.average_precision, (better, worse))
        return high - low > min(0.05, low / 4) and self.evidence(better, worse, groups) > 3

    def unexplained(self, cells: Cells, log_odds: Floats) -> float:
        """Find how much of what `log_odds` miss on the early rows the best of `cells` explains.

        This is the score test's chi-square over a feature's bins, so noise gives about 15.
        """
        chance, best = expit(log_odds[self.early]), 0.0
        residual, variance = self.y[self.early] - chance, chance * (1 - chance)
        residual -= variance * residual.sum() / variance.sum()
        for feature in cells[:, self.early]:
            if len(present := np.sort(feature[~np.isnan(feature)])):
                edges = present[(len(present) * _EDGES).astype(np.intp)]
                bins = np.where(np.isnan(feature), _BINS, np.searchsorted(edges, feature))
                gains = np.bincount(bins, residual) ** 2 / (np.bincount(bins, variance) + 1)
                best = max(best, float(gains.sum()))
        return best

    def evidence(self, better: Floats, worse: Floats, groups: Integers) -> float:
        """Give the gain in log loss on the later rows, in standard errors over `groups`."""
        late = ~self.early
        sign = np.where(self.y[late], -1, 1)
        gains = np.logaddexp(0, sign * worse[late]) - np.logaddexp(0, sign * better[late])
        sums = np.bincount(np.unique(groups[late], return_inverse=True)[1], gains)
        return float(sums.sum() / (np.sqrt(len(sums)) * sums.std() or np.inf))

    @property
    def can_wait(self) -> bool:
        """Whether enough labels were known by the cut to test as a deployed model would be."""
        return bool(np.bincount(self.y[self.settled], minlength=2).min() >= FEWEST_OF_A_CLASS)


_EDGES = expit(np.linspace(-4.5, 4.5, _BINS - 1))  # finer in the tails, where rare events are
