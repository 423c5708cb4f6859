"""Train and measure every candidate, on all cores and within a time budget."""

import time
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from baserate._utils import progress
from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.models.candidates.catalogue import Recipe
from baserate.models.comparison.candidates import Attempt, CandidateGroup
from baserate.models.comparison.experiment import Experiment, ExperimentFold
from baserate.models.comparison.fold_metrics import (
    Figures,
    TuningSplit,
    fold_figures,
    tuning_splits,
)

OUT_OF_TIME = "The time budget ran out first. Raise --budget."


@dataclass
class CandidateRun:
    """Each candidate's figures on every judged fold, and the same for untouched learners at 0.5."""

    tuned: dict[Recipe, list[Figures]] = field(default_factory=lambda: defaultdict(list))
    at_half: dict[Recipe, list[Figures]] = field(default_factory=lambda: defaultdict(list))
    seconds: dict[Recipe, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[Recipe, str] = field(default_factory=dict)
    test_to_train: list[float] = field(default_factory=list)
    repeats: int = 0


def run(
    experiment: Experiment, groups: Sequence[CandidateGroup], budget: float, jobs: int | None
) -> CandidateRun:
    """The first repeat takes candidates in order until `budget` seconds are spent.

    A later repeat starts only if it can finish in time, so that all see the same folds.
    """
    record, deadline, lap = CandidateRun(), time.monotonic() + budget, 0.0
    folds = [list(tuning_splits(experiment, trials)) for trials in experiment.repeats]
    if min(map(len, folds)) < 2:
        raise InputError(
            "A comparison needs two folds or more with both classes to tune on and to test on, and "
            f"{experiment.data.y.sum():,} positives do not give them. Gather more, or drop --time."
        )
    experiment.encoded(experiment.repeats[0][0])  # A table with nothing to learn stops here.
    rounds = [[*experiment.warm_up, *trials] for trials in experiment.repeats]
    steps = len(groups) * sum(map(len, rounds))
    with (
        progress.task("Comparing", steps) as advance,
        threadpool_limits(1),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # They would repeat for every fold of every candidate.
        for trials, judged in zip(rounds, folds, strict=True):
            began = time.monotonic()
            if record.repeats and began + lap > deadline:
                break
            limit = np.inf if record.repeats else deadline
            attempts = _train(experiment, groups, trials, limit, jobs, advance)
            _record_figures(experiment, trials, judged, attempts, record, jobs)
            groups = [group for group in groups if set(group.recipes) - set(record.failures)]
            lap = time.monotonic() - began
    return record


def _train(
    experiment: Experiment,
    groups: Sequence[CandidateGroup],
    trials: Sequence[ExperimentFold],
    deadline: float,
    jobs: int | None,
    advance: progress.Advance,
) -> dict[Recipe, list[Attempt]]:
    def attempt(job: tuple[int, ExperimentFold]) -> list[Attempt]:
        place, trial = job
        if place and time.monotonic() > deadline:  # The first group always runs.
            return [Attempt(failure=OUT_OF_TIME)] * len(groups[place].recipes)
        made = groups[place].run(experiment, trial)
        advance(1)
        return made

    work = list(product(range(len(groups)), trials))
    attempts = defaultdict(list)
    for (place, _), made in zip(work, map_threads(attempt, work, jobs), strict=True):
        for recipe, one in zip(groups[place].recipes, made, strict=True):
            attempts[recipe].append(one)
    return attempts


def _record_figures(
    experiment: Experiment,
    trials: Sequence[ExperimentFold],
    folds: Sequence[TuningSplit],
    attempts: dict[Recipe, list[Attempt]],
    record: CandidateRun,
    jobs: int | None,
) -> None:
    def figures(recipe: Recipe) -> tuple[list[Figures], list[Figures]]:
        scores = np.zeros(len(experiment.data.y))
        for trial, made in zip(trials, attempts[recipe], strict=True):
            scores[trial.fold.test] = made.scores
        at_half = [] if recipe.remedies else fold_figures(experiment, folds, scores, cutoff=0.5)
        return fold_figures(experiment, folds, scores), at_half

    for recipe, made in attempts.items():
        for failure in (one.failure for one in made if one.failure is not None):
            record.failures.setdefault(recipe, failure)
    finished = [recipe for recipe in attempts if recipe not in record.failures]
    for recipe, (tuned, at_half) in zip(
        finished, map_threads(figures, finished, jobs), strict=True
    ):
        record.tuned[recipe] += tuned
        record.at_half[recipe] += at_half
        record.seconds[recipe] += [one.seconds for one in attempts[recipe]]
    record.test_to_train += [len(fold.test) / fold.trained_on for fold in folds]
    record.repeats += 1
