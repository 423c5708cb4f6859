"""How held-out skill grows with the number of events, measured with a quick learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from baserate._utils.threads import map_threads
from baserate.features.encoding import LevelCounts
from baserate.metrics.comparison import compare_evaluations
from baserate.metrics.evaluation import Evaluation
from baserate.models.candidates.training import scaled
from baserate.models.inference.base import Member
from baserate.models.remedies.losses import LOG_LOSS, fit_boosted, fit_linear
from baserate.models.splitters import Fold
from baserate.models.training_data import TrainingData
from baserate.stats import Estimate

_SHARES = 0.125, 0.25, 0.5, 1.0
_INVERSE_PENALTY = 0.1  # A firm penalty converges in far fewer steps.
_FEWEST_EVENTS, _FEWEST_NEGATIVES, _NEGATIVES_PER_EVENT = 3, 1_000, 5


@dataclass(frozen=True)
class LearningCurve:
    """Average precision after training on so many `events`, and what the last doubling added."""

    events: list[float]
    average_precision: list[Estimate]
    last_gain: Estimate


def learning_curve(
    data: TrainingData,
    level_counts: LevelCounts,
    folds: Sequence[Fold],
    *,
    trees: bool,
    seed: int,
    jobs: int | None,
) -> LearningCurve | None:
    """Train on nested parts of each fold's training rows. None if the events are too few.

    `data` holds the encoded matrix. The learner is a logistic regression, averaged with a few
    boosted `trees` if asked.
    """
    rng = np.random.default_rng(seed)
    matrix, y = scaled(data, level_counts)[1], data.y
    # An entity's rows come and go together, as they would in a smaller table.
    unit = (
        np.arange(len(y)) if data.groups is None else np.unique(data.groups, return_inverse=True)[1]
    )
    draw, thinning = rng.random(unit.max() + 1)[unit], rng.random(len(y))

    def rows_of(fold: Fold, share: float) -> NDArray[np.intp]:
        return fold.train[draw[fold.train] < share]

    def can_train(rows: NDArray[np.intp]) -> bool:
        return bool(np.bincount(y[rows], minlength=2).min() >= _FEWEST_EVENTS)

    def scores(task: tuple[float, Fold]) -> NDArray[np.float64]:
        share, fold = task
        part = _few_negatives(replace(data, X=matrix), rows_of(fold, share), thinning)
        weights = part.weights_or_ones
        # Each class at a mean weight of 1, so that the penalties keep their strength.
        negative, positive = (weights[side].mean() or 1 for side in (~part.y, part.y))
        rows = part.X, part.y, weights / np.where(part.y, positive, negative)
        members: list[Member] = [fit_linear(*rows, LOG_LOSS, _INVERSE_PENALTY)]
        if trees:
            members.append(
                fit_boosted(*rows, LOG_LOSS, n_estimators=20, learning_rate=0.3, seed=seed)
            )
        log_odds = np.mean([member.scores(matrix[fold.test]) for member in members], axis=0)
        return log_odds + np.log(positive / negative)

    shares = [s for s in _SHARES if all(can_train(rows_of(fold, s)) for fold in folds)]
    if len(shares) < 2:
        return None
    with threadpool_limits(1):
        scored = map_threads(scores, [(share, fold) for share in shares for fold in folds], jobs)
    by_size = np.concatenate(scored).reshape(len(shares), -1)
    tested = replace(data, X=unit).take(np.concatenate([fold.test for fold in folds]))
    first = Evaluation(tested.y, by_size[0], sample_weight=tested.weights, groups=tested.groups)
    rankings = [first, *map(first.rescored, by_size[1:])]
    return LearningCurve(
        [float(np.mean([y[rows_of(fold, share)].sum() for fold in folds])) for share in shares],
        [ranking.average_precision for ranking in rankings],
        compare_evaluations(rankings[-1], rankings[-2]).average_precision_difference,
    )


def _few_negatives(
    data: TrainingData, rows: NDArray[np.intp], draw: NDArray[np.float64]
) -> TrainingData:
    """Sample the negatives, which add time and little else, and weigh them up."""
    y, weights = data.y[rows], data.weights_or_ones[rows]
    wanted = max(_FEWEST_NEGATIVES, _NEGATIVES_PER_EVENT * y.sum())
    chance = np.where(y, 1, np.minimum(wanted * weights / (weights[~y].sum() or 1), 1))
    kept = draw[rows] < chance
    return TrainingData(data.X[rows[kept]], y[kept], weights[kept] / chance[kept])
