"""A rough model that is quick enough to score every row of a very large table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from baserate.features.encoding import Features
from baserate.features.folds import BinaryLabels
from baserate.models.inference.base import Scores
from baserate.models.inference.trees import Trees
from baserate.stats import special

_ROUNDS, _ROWS_AT_ONCE = 20, 25_000
_SETTINGS = {
    "num_leaves": 16,
    "max_depth": 4,
    "max_bin": 63,
    "learning_rate": 0.4,
    "min_data_in_leaf": 20,
}


@dataclass(frozen=True, eq=False)
class Pilot:
    """It only decides which rows deserve a closer look, so its errors bias nothing."""

    features: Features
    trees: Trees
    shift: float

    @classmethod
    def fit(
        cls, features: Features, X: pl.DataFrame, y: BinaryLabels, weights: Scores, seed: int
    ) -> Self:
        """Train with each class at a mean weight of 1, and shift the odds back."""
        import lightgbm

        from baserate.models.default.boosting import SETTINGS

        positive, negative = (weights[side].mean() or 1 for side in (y, ~y))
        eased = weights / np.where(y, positive, negative)
        data = lightgbm.Dataset(features.encode(X), y.astype(np.float32), weight=eased)
        booster = lightgbm.train(SETTINGS | _SETTINGS | {"seed": seed % 2**31}, data, _ROUNDS)
        trees = Trees.from_lightgbm(booster.model_to_string())
        return cls(features, trees, float(np.log(positive / negative)))

    def probabilities(self, X: pl.DataFrame) -> Scores:
        parts = X.iter_slices(_ROWS_AT_ONCE)
        log_odds = np.concatenate(
            [self.trees.scores(self.features.encode_block(part)) for part in parts]
        )
        return special.expit(log_odds + self.shift)
