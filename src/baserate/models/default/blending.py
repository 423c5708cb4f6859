"""Train the members on folds, and weigh them by how they do on the rows they did not see."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.features.encoding import Directions, LevelCounts
from baserate.features.folds import BinaryLabels, partition
from baserate.models.default.boosting import boost
from baserate.models.default.fold_data import FittedMember, FoldData
from baserate.models.default.forest import grow_forest
from baserate.models.default.importance_sampling import importance_sample
from baserate.models.default.network import train_network
from baserate.models.default.target_encoding import TargetEncoder
from baserate.models.inference.base import (
    Blend,
    Member,
    Pooled,
    Scores,
    Transformed,
    score_in_blocks,
)
from baserate.models.inference.transforms import QuantileNormalizer
from baserate.models.training_data import TrainingData
from baserate.stats import special
from baserate.stats.logistic import fit_logistic

MANY_EVENTS = 2_000  # beyond this a forest adds little, and is large to store and slow to score
TREES_PER_FOLD = 30
STEEPEST_ODDS = 200
PULL_TO_EQUAL = 30.0
LEAST_WEIGHT = 0.02


@dataclass(frozen=True)
class Ensemble:
    """The trained members. `shares` weighs `boosted`, and then those that read `scaling`."""

    encoder: TargetEncoder
    boosted: FittedMember
    scaling: QuantileNormalizer
    scaled: list[FittedMember]
    shares: Scores

    def member(self, held_out: int | None = None) -> Member:
        """The blend that never saw the fold `held_out`, or else those of all folds."""
        boosted, *scaled = (
            fitted.together if held_out is None else fitted.by_fold[held_out]
            for fitted in (self.boosted, *self.scaled)
        )
        others = Transformed(self.scaling, _weighted(scaled, self.shares[1:]))
        blend = _weighted([boosted, others], np.array([self.shares[0], self.shares[1:].any()]))
        step = self.encoder.without() if held_out is None else self.encoder.without(held_out)
        return Transformed(step, blend) if len(step.columns) else blend


def train_blend(
    data: TrainingData,
    level_counts: LevelCounts,
    seed: int,
    jobs: int | None,
    directions: Directions | None = None,
) -> tuple[Member, Scores]:
    """The blend, and each row's score from the members that did not train on it."""
    y = data.y
    # More folds leave each member more events to learn from, which matters when they are few.
    count = 8 if np.bincount(y).min() <= MANY_EVENTS and len(y) <= 30_000 else 4
    fold = partition(y, count, groups=data.groups, times=data.times, seed=seed)
    encoder = TargetEncoder(data, level_counts, fold)
    kept, weights = importance_sample(data, seed, jobs)
    matrices = encoder.matrices(data.X[kept], fold[kept])
    if directions is not None:
        directions = np.r_[directions, np.zeros_like(encoder.columns)]
    folded = FoldData(
        matrices, y[kept], _eased(y[kept], weights), fold[kept], seed, jobs, directions
    )
    scores = np.full(len(y), np.nan)
    ensemble, scores[kept] = _train_members(folded, encoder, level_counts)
    skipped = np.isnan(scores)

    def score_skipped(k: int) -> None:
        rows = np.flatnonzero(skipped & (fold == k))
        scores[rows] = score_in_blocks(ensemble.member(k), data.X[rows], jobs=1)

    map_threads(score_skipped, folded.folds if skipped.any() else (), jobs)
    base = float(special.logit(np.average(y, weights=data.weights_or_ones)))
    return Pooled(ensemble.member(), base), scores


def _train_members(
    folded: FoldData, encoder: TargetEncoder, level_counts: LevelCounts
) -> tuple[Ensemble, Scores]:
    boosted, gains = boost(folded)
    gains[:, encoder.columns] += gains[:, len(level_counts) :]
    level_counts = np.r_[level_counts, np.zeros_like(encoder.columns)]
    scaling = QuantileNormalizer.learn(folded.matrices[0], level_counts, most_levels=20)
    scaled_folds, scaled = _train_on_scaled(folded, scaling, gains)
    held_out = np.column_stack(
        [boosted.held_out(folded), *(member.held_out(scaled_folds) for member in scaled)]
    )
    shares = blend_weights(held_out, folded.y, folded.weights)
    return Ensemble(encoder, boosted, scaling, scaled, shares), held_out @ shares


def _train_on_scaled(
    folded: FoldData, scaling: QuantileNormalizer, gains: NDArray[np.float64]
) -> tuple[FoldData, list[FittedMember]]:
    """The members that need numbers of one scale and no blanks."""
    sources = np.r_[scaling.columns, scaling.marked]
    if not len(sources):
        return folded, []
    shared = scaling.apply(folded.matrices[0])
    matrices = [shared if m is folded.matrices[0] else scaling.apply(m) for m in folded.matrices]
    folded, gains = replace(folded, matrices=matrices), gains[:, sources]
    if folded.directions is not None:  # No forest can be held to a direction.
        folded = replace(folded, directions=scaling.directions(folded.directions))
        return folded, [train_network(folded, gains)]
    members = [train_network(folded, gains)]
    if folded.rarer_count <= MANY_EVENTS:
        per_level = gains / np.bincount(sources)[sources]
        members.append(grow_forest(folded, per_level, TREES_PER_FOLD))
    return folded, members


def _eased(y: BinaryLabels, weights: Scores) -> Scores:
    """Weights on which a positive counts 1, and the classes are not too far apart to climb.

    Scaling one class's weights only shifts the log-odds, and calibration shifts them back.
    """
    odds = weights[~y].sum() / weights[y].sum()
    eased = np.clip(odds, 1 / STEEPEST_ODDS, STEEPEST_ODDS) / odds
    weights = np.where(y, weights, weights * eased)
    return weights / weights[y if odds > 1 else ~y].mean()


def blend_weights(scores: NDArray[np.float64], y: BinaryLabels, weights: Scores) -> Scores:
    """Non-negative shares by logistic regression, pulled toward equal and adding up to 1."""
    count = scores.shape[1]
    penalty = np.zeros((count + 1, count + 1))
    penalty[1:, 1:] = PULL_TO_EQUAL * (np.eye(count) - 1 / count) + 0.1 * np.eye(count)
    design, used = np.column_stack([np.ones(len(y)), scores]), list(range(count + 1))
    labels, shares = y.astype(float), np.zeros(count + 1)
    while len(used) > 1:
        fit = fit_logistic(design[:, used], labels, weights, penalty[np.ix_(used, used)])[0][1:]
        if fit.min() > LEAST_WEIGHT * fit.max() > 0:
            shares[used[1:]] = fit / fit.sum()
            return shares[1:]
        used.pop(1 + int(fit.argmin()))
    return np.full(count, 1 / count)


def _weighted(members: list[Member], weights: Scores) -> Blend:
    used = np.flatnonzero(weights)
    return Blend(tuple(members[i] for i in used), weights[used])
