"""Carry out a recipe on training rows: resample, weigh, then fit the learner or its ensemble."""

from collections.abc import Container
from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.features.encoding import Directions, Matrix
from baserate.features.folds import partition
from baserate.models.candidates.catalogue import Recipe
from baserate.models.candidates.learners import CLASSES, PlainLearner
from baserate.models.ensembles.bagging import (
    BalancedBaggingClassifier,
    BalancedRandomForestClassifier,
)
from baserate.models.ensembles.boosting import (
    EasyEnsembleClassifier,
    RUSBoostClassifier,
    SelfPacedEnsembleClassifier,
)
from baserate.models.inference.transforms import QuantileNormalizer
from baserate.models.remedies.cost_sensitive import regrets
from baserate.models.remedies.resampled import resampled
from baserate.models.remedies.weighting import class_weights
from baserate.models.training_data import TrainingData
from baserate.models.wrapping import fit_clone
from baserate.sampling import make_sampler
from baserate.sampling.base import Cleaner, OverSampler


def for_recipes(data: TrainingData) -> TrainingData:
    """Keep what a recipe reads: labels as 0 and 1, costs, and weights relative to their mean."""
    weights = data.weights_or_ones
    relative = weights / weights.mean() if np.ptp(weights) else None
    rows = TrainingData(data.X, data.codes, relative, costs=data.costs, classes=CLASSES)
    return rows if weights.all() else rows.take(weights > 0)


def _cost_tilt(data: TrainingData) -> np.ndarray:
    """Find the weight that each class would have in all, if each row weighed its regret.

    Training sees one cost a class. What differs by row is left to the rule, so it acts once.
    """
    if data.costs is None:
        raise InputError("Training on costs needs costs. Give --miss-cost.")
    own = regrets(data.costs, len(data))[np.arange(len(data)), data.codes]
    if not (totals := np.bincount(data.codes, own * data.weights_or_ones)).all():
        raise InputError(
            "Training on costs needs a flag to cost something, and a miss more than a review."
        )
    return totals


def scaled(
    data: TrainingData, level_counts: np.ndarray, texts: Container[int] = ()
) -> tuple[QuantileNormalizer, Matrix]:
    """Make one matrix for every learner and sampler: no blanks, and no column that swamps the rest.

    The labels only show where the bursts are, so that no level is marked for the sake of one.
    `texts` are the positions of text scores.
    """
    bursty = level_counts.any() and (data.groups is not None or data.times is not None)
    fold = partition(data.y, 5, groups=data.groups, times=data.times) if bursty else None
    step = QuantileNormalizer.learn(data.X, level_counts, fold=fold, straight=True, scores=texts)
    result = np.ascontiguousarray(step.apply(data.X))
    if not result.shape[1]:
        raise InputError("No column varies, so there is nothing to learn from. Add columns.")
    return step, result


def resample(rows: TrainingData, samplers: tuple[str, ...], seed: int, marks: int) -> TrainingData:
    """Run the samplers in turn. The last `marks` columns of X hold 0 or 1, and still will."""
    data, made = rows, [make_sampler(n, random_state=seed, n_jobs=1) for n in samplers]
    for sampler, following in zip(made, [*made[1:], None], strict=False):
        grows = isinstance(sampler, OverSampler)
        if grows and following is not None and not isinstance(following, OverSampler | Cleaner):
            # Meet in the middle, or the under-sampler that follows would have nothing to do.
            counts = np.bincount(data.codes)
            sampler.set_params(sampling_strategy=float(np.sqrt(counts.min() / counts.max())))
        if isinstance(sampler, Cleaner) and data is not rows:
            # After balancing, "the majority" is a coin toss; Batista et al. clean both classes.
            sampler.set_params(sampling_strategy="all")
        data = resampled(data, sampler)
        if marks:  # A row between two categories takes that of its nearer parent.
            marked = data.X[:, -marks:]
            np.round(marked.clip(0, 1), out=marked)
    return data


def train(
    recipe: Recipe,
    rows: TrainingData,
    drawn: TrainingData,
    seed: int,
    own: Any = None,
    directions: Directions | None = None,
) -> Any:
    """Fit on `drawn`, which is `rows` after the recipe's samplers. `own` replaces the learner."""
    if {"cost-weights", "expected-cost"} & set(recipe.remedies):
        # Against the drawn totals, so that a sampler's tilt is not added to that of the costs.
        drawn = drawn.reweighted((_cost_tilt(rows) / drawn.totals)[drawn.codes])
    elif weighing := recipe.at("weigh"):
        scheme = "balanced" if weighing == ("class-weights",) else "effective"
        drawn = drawn.reweighted(class_weights(drawn, scheme)[drawn.codes])
    learner = own
    if own is None:
        learner = PlainLearner(
            recipe.learner, next(iter(recipe.at("loss")), None), seed, directions
        )
    for name in recipe.at("ensemble"):
        member = None if own is None and recipe.learner == "tree" else learner
        learner = _ensemble(name, member).set_params(calibration=None, random_state=seed)
    return fit_clone(learner, drawn)


def _ensemble(name: str, member: Any) -> Any:
    return {
        "balanced-bagging": BalancedBaggingClassifier(member),
        "self-paced": SelfPacedEnsembleClassifier(member, n_estimators=10),
        "balanced-forest": BalancedRandomForestClassifier(),
        "easy-ensemble": EasyEnsembleClassifier(),
        "rusboost": RUSBoostClassifier(),
    }[name]
