"""Carry out a recipe on training rows: resample, weigh, then fit the learner or its ensemble."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from baserate.errors import InputError
from baserate.features.encoding import Matrix
from baserate.features.folds import partition
from baserate.metrics import RowCosts
from baserate.models.candidates.catalogue import Recipe
from baserate.models.candidates.learners import CLASSES, PlainLearner
from baserate.models.data import Examples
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
from baserate.sampling import make_sampler
from baserate.sampling.base import Cleaner, OverSampler


@dataclass(frozen=True)
class Ingredients:
    """Rows to train on, with what the remedies need to know about them.

    The last `marks` columns of X hold 0 or 1. `regrets` is what a wrong decision on each row costs.
    """

    data: Examples
    marks: int = 0
    regrets: np.ndarray | None = None

    @classmethod
    def of(
        cls, X: Any, y: np.ndarray, weights: Any, costs: RowCosts | None, marks: int = 0
    ) -> Self:
        codes = y.astype(np.intp)
        own = None if costs is None else regrets(costs, len(y))[np.arange(len(y)), codes]
        relative = None if weights is None or np.ptp(weights) == 0 else weights / weights.mean()
        return cls(Examples(X, codes, CLASSES, relative), marks, own)

    def take(self, rows: np.ndarray) -> Self:
        """These rows, less any that weigh nothing."""
        rows = rows if self.data.weights is None else rows[self.data.weights[rows] > 0]
        own = None if self.regrets is None else self.regrets[rows]
        return replace(self, data=self.data.take(rows), regrets=own)

    def cost_tilt(self) -> np.ndarray:
        """The weight that each class would have in all, if each row weighed its regret.

        Training sees one cost a class. What differs by row is left to the rule, so it acts once.
        """
        if self.regrets is None:
            raise InputError("Training on costs needs costs. Give --miss-cost.")
        weights = self.regrets * (1 if self.data.weights is None else self.data.weights)
        if not (totals := np.bincount(self.data.codes, weights)).all():
            raise InputError(
                "Training on costs needs a flag to cost something, and a miss more than a review."
            )
        return totals


def scaled(
    matrix: Matrix, level_counts: np.ndarray, y: np.ndarray, groups: Any, times: Any
) -> tuple[QuantileNormalizer, Matrix]:
    """One matrix for every learner and sampler: no blanks, and distances that no column swamps.

    The labels only show where the bursts are, so that no level is marked for the sake of one.
    """
    bursty = level_counts.any() and (groups is not None or times is not None)
    fold = partition(y, 5, groups=groups, times=times) if bursty else None
    step = QuantileNormalizer.learn(matrix, level_counts, fold=fold)
    result = np.ascontiguousarray(step.apply(matrix))
    if not result.shape[1]:
        raise InputError("No column varies, so there is nothing to learn from. Add columns.")
    return step, result


def resample(rows: Ingredients, samplers: tuple[str, ...], seed: int) -> Examples:
    data, made = rows.data, [make_sampler(n, random_state=seed, n_jobs=1) for n in samplers]
    for sampler, following in zip(made, [*made[1:], None], strict=False):
        grows = isinstance(sampler, OverSampler)
        if grows and following is not None and not isinstance(following, OverSampler | Cleaner):
            # Meet in the middle, or the under-sampler that follows would have nothing to do.
            counts = np.bincount(data.codes)
            sampler.set_params(sampling_strategy=float(np.sqrt(counts.min() / counts.max())))
        if isinstance(sampler, Cleaner) and data is not rows.data:
            # After balancing, "the majority" is a coin toss; Batista et al. clean both classes.
            sampler.set_params(sampling_strategy="all")
        data = resampled(data, sampler)
        if rows.marks:  # A row between two categories takes that of its nearer parent.
            marks = data.X[:, -rows.marks :]
            np.round(marks.clip(0, 1), out=marks)
    return data


def train(recipe: Recipe, rows: Ingredients, drawn: Examples, seed: int, own: Any = None) -> Any:
    """Fit on `drawn`, which is `rows` after the recipe's samplers. `own` replaces the learner."""
    if {"cost-weights", "expected-cost"} & set(recipe.remedies):
        # Against the drawn totals, so that a sampler's tilt is not added to that of the costs.
        drawn = drawn.reweighted((rows.cost_tilt() / drawn.totals)[drawn.codes])
    elif weighing := recipe.at("weigh"):
        scheme = "balanced" if weighing == ("class-weights",) else "effective"
        drawn = drawn.reweighted(class_weights(drawn, scheme)[drawn.codes])
    learner = own
    if own is None:
        learner = PlainLearner(recipe.learner, next(iter(recipe.at("loss")), None), seed)
    for name in recipe.at("ensemble"):
        member = None if own is None and recipe.learner == "tree" else learner
        learner = _ensemble(name, member).set_params(calibration=None, random_state=seed)
    return drawn.fit(learner)


def _ensemble(name: str, member: Any) -> Any:
    return {
        "balanced-bagging": BalancedBaggingClassifier(member),
        "self-paced": SelfPacedEnsembleClassifier(member, n_estimators=10),
        "balanced-forest": BalancedRandomForestClassifier(),
        "easy-ensemble": EasyEnsembleClassifier(),
        "rusboost": RUSBoostClassifier(),
    }[name]
