"""A rough model that is quick enough to score every row of a very large table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from baserate.features.encoding import Features
from baserate.features.folds import BinaryLabels
from baserate.models.inference.base import Scores
from baserate.models.inference.trees import Trees
from baserate.models.preprocessing import fit_features
from baserate.models.training_data import TrainingData
from baserate.stats import special

_ROUNDS, _ROWS_AT_ONCE = 12, 25_000
_SETTINGS = {
    "num_leaves": 12,
    "max_depth": 4,
    "max_bin": 63,
    "learning_rate": 0.5,
    "min_data_in_leaf": 20,
}


def pilot_trees(data: TrainingData, seed: int, objective: str = "binary") -> Trees:
    """Grow a few rough trees on a matrix, enough to tell the easy rows from the hard ones."""
    import lightgbm

    from baserate.models.default.boosting import SETTINGS

    rows = lightgbm.Dataset(data.X, data.y.astype(np.float32), weight=data.weights)
    settings = SETTINGS | _SETTINGS | {"objective": objective, "seed": seed % 2**31}
    return Trees.from_lightgbm(lightgbm.train(settings, rows, _ROUNDS).model_to_string())


@dataclass(frozen=True, eq=False)
class Pilot:
    """Score raw rows roughly. It only decides which deserve a closer look, so it biases nothing."""

    features: Features
    trees: Trees
    shift: float

    @classmethod
    def fit(
        cls, features: Features, X: pl.DataFrame, y: BinaryLabels, weights: Scores, seed: int
    ) -> Self:
        """Train with each class at a mean weight of 1, and shift the odds back."""
        positive, negative = (weights[side].mean() or 1 for side in (y, ~y))
        eased = weights / np.where(y, positive, negative)
        features, encoded = fit_features(features, TrainingData(X, y, eased), seed)
        trees = pilot_trees(encoded, seed)
        return cls(features, trees, float(np.log(positive / negative)))

    def probabilities(self, X: pl.DataFrame) -> Scores:
        parts = X.iter_slices(_ROWS_AT_ONCE)
        log_odds = np.concatenate(
            [self.trees.scores(self.features.encode_block(part)) for part in parts]
        )
        return special.expit(log_odds + self.shift)
