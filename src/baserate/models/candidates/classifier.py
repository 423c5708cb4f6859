"""A recipe as a classifier that takes raw tables, and whose predictor can be stored."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from baserate._utils import progress
from baserate._utils.threads import map_threads
from baserate.decisions import Objective
from baserate.errors import InputError
from baserate.features.encoding import Features
from baserate.features.folds import partition
from baserate.models.candidates.catalogue import DEFAULT_LEARNER, Recipe
from baserate.models.candidates.learners import as_member
from baserate.models.candidates.training import for_recipes, resample, scaled, train
from baserate.models.default import RareEventClassifier
from baserate.models.frame_classifier import FrameClassifier
from baserate.models.inference.base import Member, Scores, Transformed
from baserate.models.training_data import TrainingData

_FOLDS = 5


@dataclass(eq=False, repr=False)
class CandidateClassifier(FrameClassifier):
    """A named learner with named remedies, calibrated and given a rule as the default learner is.

    >>> from baserate.datasets import gaussian_classes
    >>> X, y = gaussian_classes(2000, 3, rate=0.05, seed=0)
    >>> model = CandidateClassifier("logistic", ["smote", "tomek"]).fit(X, y)
    >>> round(float(model.predict_proba(X)[:, 1].mean()), 2)
    0.05
    """

    learner: str = "boosting"
    remedies: Iterable[str] = ()
    _: KW_ONLY
    costs: Any = None
    objective: Any = None
    exposure: str | None = None
    increasing: Collection[str] | str = ()
    decreasing: Collection[str] | str = ()
    positive: Any = None
    screen: bool = True
    random_state: Any = 0
    n_jobs: int | None = None

    def _train(self, data: TrainingData, features: Features, seed: int) -> tuple[Member, Scores]:
        recipe = Recipe.of(self.learner, self.remedies)
        if recipe.learner == DEFAULT_LEARNER:
            raise InputError("The default learner is RareEventClassifier. Use that class.")
        step, matrix = scaled(data, features.level_counts, features.positions("text").values())
        given = self._directions(features)
        directions = None if given is None else step.directions(given)
        rows = for_recipes(replace(data, X=matrix))
        fold = partition(data.y, _FOLDS, groups=data.groups, times=data.times, seed=seed)
        held_out = np.empty(len(fold))

        def fit_without(left_out: int | None) -> Member:
            part = rows.take(fold != left_out)
            drawn = resample(part, recipe.at("sample"), seed, len(step.marks))
            member = as_member(train(recipe, part, drawn, seed, directions=directions))
            held_out[fold == left_out] = member.scores(matrix[fold == left_out])
            advance(1)
            return member

        parts = [None, *np.unique(fold).tolist()]
        with progress.task(f"Training {recipe.name}", len(parts)) as advance, threadpool_limits(1):
            whole = map_threads(fit_without, parts, self.n_jobs)[0]
        return Transformed(step, whole), held_out.round(14).clip(0, 1)


def build_candidate(
    learner: str | None = None,
    remedies: Iterable[str] = (),
    objective: Any = None,
    seed: int = 0,
    jobs: int | None = None,
    exposure: str | None = None,
    increasing: Collection[str] = (),
    decreasing: Collection[str] = (),
) -> FrameClassifier:
    """The estimator for these names, unfitted. Names that cannot work raise InputError at once.

    With no learner named, it is the default one, or the strongest that suits the remedies.
    """
    recipe = Recipe.of(learner, remedies)
    if obstacle := recipe.obstacle(Objective.of(objective).costs is not None):
        raise InputError(f"Cannot train {recipe.name}. {obstacle}")
    if (increasing or decreasing) and not recipe.can_be_monotone:
        raise InputError(
            f"{recipe.name} cannot keep risk increasing or decreasing in a column. "
            "Use the default learner, or boosting or logistic without firth."
        )
    shared: dict[str, Any] = {"increasing": increasing, "decreasing": decreasing}
    shared |= {"objective": objective, "random_state": seed, "n_jobs": jobs, "exposure": exposure}
    if recipe.learner == DEFAULT_LEARNER:
        return RareEventClassifier(**shared)
    return CandidateClassifier(recipe.learner, recipe.remedies, **shared)
