"""The candidates of a comparison, and how each is trained on one fold."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags

from baserate.errors import InputError
from baserate.models.candidates.catalogue import DEFAULT_LEARNER, REMEDIES, Recipe
from baserate.models.candidates.training import for_recipes, resample, train
from baserate.models.comparison.experiment import Experiment, ExperimentFold
from baserate.models.default import RareEventClassifier
from baserate.models.frame_classifier import FrameClassifier
from baserate.models.training_data import take_rows
from baserate.models.wrapping import class_scores


@dataclass(frozen=True)
class Attempt:
    """A candidate's scores for a fold's test rows and the CPU seconds spent, or why it failed."""

    scores: np.ndarray | None = None
    seconds: float = 0.0
    failure: str | None = None


@dataclass(frozen=True)
class CandidateGroup:
    """Recipes that train on the same resampled rows, so that the sampler runs once for all.

    `own` is the caller's estimator, if they use one.
    """

    recipes: Sequence[Recipe]
    own: Any = None

    def run(self, experiment: Experiment, trial: ExperimentFold) -> list[Attempt]:
        try:
            X, marks = self._input(experiment, trial)
            began = time.thread_time()
            rows = for_recipes(experiment.training_rows(trial, X))
            drawn = resample(rows, self.recipes[0].at("sample"), experiment.seed, marks)
        except InputError as error:
            return [Attempt(failure=str(error))] * len(self.recipes)
        shared, test = time.thread_time() - began, take_rows(X, trial.fold.test)
        # Any failure of the caller's estimator is a reason to list. One of ours is a bug.
        attempts, excused = [], InputError if self.own is None else Exception
        for recipe in self.recipes:
            began = time.thread_time()
            try:
                if self.own is None and recipe.learner == DEFAULT_LEARNER:
                    model = _default_learner(experiment, trial)
                else:
                    model = train(recipe, rows, drawn, experiment.seed, self.own)
                scores = _checked(class_scores(model, test)[:, 1])
                attempts.append(Attempt(scores, shared + time.thread_time() - began))
            except excused as error:
                attempts.append(Attempt(failure=str(error).strip().partition("\n")[0]))
        return attempts

    def _input(self, experiment: Experiment, trial: ExperimentFold) -> tuple[Any, int]:
        if self.own is None and self.recipes[0].learner == DEFAULT_LEARNER:
            return experiment.data.X, 0
        if self.own is not None and _reads_as_it_is(self.own, experiment.data.X):
            return experiment.callers_frame, 0
        return experiment.encoded(trial)


def _reads_as_it_is(estimator: Any, frame: pl.DataFrame) -> bool:
    """Whether the caller's estimator can take the table's own columns, as it would in use."""
    parts = [estimator, *estimator.get_params().values()]
    if any(isinstance(part, ColumnTransformer | FrameClassifier) for part in parts):
        return True
    if not all(dtype.is_numeric() for dtype in frame.dtypes):
        return False
    complete = all(column.is_finite().all(ignore_nulls=False) for column in frame)
    return complete or get_tags(estimator).input_tags.allow_nan


def _default_learner(experiment: Experiment, trial: ExperimentFold) -> RareEventClassifier:
    model = RareEventClassifier(screen=False, random_state=experiment.seed, n_jobs=1)
    rows = experiment.training_rows(trial, experiment.data.X)
    return model.fit_probabilities(rows, known_columns=experiment.known_columns)


def _checked(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise InputError("Some of its scores are not numbers.")
    return scores.clip(0, 1)


def group_candidates(
    learners: Mapping[str, Any], remedies: Sequence[tuple[str, ...]], has_costs: bool, named: bool
) -> tuple[list[CandidateGroup], dict[Recipe, str]]:
    """The groups in the order to run them, untouched learners first; and who cannot run, and why.

    `learners` maps each name to the caller's estimator, or to None for one of ours. A remedy that
    suits other learners is passed over in silence, unless it was `named` and suits none.
    """
    groups: dict[Any, list[Recipe]] = {}
    refused = {}
    for names in dict.fromkeys([(), *remedies]):
        recipes = [Recipe(learner, names) for learner in learners]
        suited = [recipe for recipe in recipes if not _mismatch(recipe, learners[recipe.learner])]
        if named and not suited:
            refused[recipes[0]] = _mismatch(recipes[0], learners[recipes[0].learner]) or ""
        for recipe in suited:
            if reason := recipe.conflict() or recipe.obstacle(has_costs):
                refused[recipe] = reason
                continue
            shares = recipe.at("sample") and learners[recipe.learner] is None
            groups.setdefault(recipe.at("sample") if shares else recipe, []).append(recipe)
    return [
        CandidateGroup(recipes, learners[recipes[0].learner]) for recipes in groups.values()
    ], refused


def _mismatch(recipe: Recipe, own: Any) -> str | None:
    if own is None:
        return recipe.mismatch()
    particular = (name for name in recipe.remedies if REMEDIES[name].learners)
    return next((f"{name} works only with baserate's own learners." for name in particular), None)
