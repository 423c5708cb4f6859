"""Train on fewer rows by sampling the easy ones, with weights that keep every total unbiased."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from baserate.features.folds import BinaryLabels
from baserate.models.inference.base import Scores, score_in_blocks
from baserate.models.pilot import pilot_trees
from baserate.models.training_data import TrainingData

FEWEST_KEPT, MOST_KEPT = 16_000, 150_000  # of one class
PILOT_ROWS = 5_000  # of one class


def importance_sample(
    data: TrainingData, seed: int, jobs: int | None
) -> tuple[NDArray[np.intp], Scores]:
    """Draw the rows to train on, and weigh each. A table of modest size is kept whole."""
    y, weights = data.y, data.weights_or_ones
    counts = np.bincount(y)
    room = np.clip(np.clip(2 * counts.min(), len(y) // 25, len(y) // 5), FEWEST_KEPT, MOST_KEPT)
    if counts.max() <= 1.25 * room:
        return np.arange(len(y)), weights
    rng = np.random.default_rng(seed)
    drawn = rng.random(len(y)) < class_chances(y, weights, PILOT_ROWS)
    pilot = pilot_trees(TrainingData(data.X[drawn], y[drawn]), seed)
    log_odds = score_in_blocks(pilot, data.X, jobs)
    error = special.expit(np.where(y, -log_odds, log_odds))
    chance = np.empty(len(y))
    for rows in (y, ~y):
        # The floor keeps some of every kind of row, in case the pilot is wrong about them.
        need = error[rows] + np.average(error[rows], weights=weights[rows])
        chance[rows] = inclusion_chances(need * weights[rows], float(room))
    kept = np.flatnonzero(rng.random(len(y)) < chance)
    return kept, weights[kept] / chance[kept]


def inclusion_chances(need: Scores, count: float) -> Scores:
    """Chances in proportion to `need`, but no more than 1, that add up to about `count`.

    >>> inclusion_chances(np.array([100.0, 1, 1, 2]), 2).round(2).tolist()
    [1.0, 0.25, 0.25, 0.5]
    """
    if len(need) <= count:
        return np.ones(len(need))
    chance = need * (count / need.sum())
    for _ in range(3):
        unsure = chance < 1
        if unsure.all() or not unsure.any():
            break
        chance *= (count - np.count_nonzero(~unsure)) / chance.sum(where=unsure)
    return np.minimum(chance, 1)


def class_chances(y: BinaryLabels, weights: Scores, count: float) -> Scores:
    """Chances that draw up to `count` rows of each class, in proportion to their weights."""
    chance = np.empty(len(y))
    for rows in (y, ~y):
        chance[rows] = inclusion_chances(weights[rows], count)
    return chance
