"""Measure the scores of the rows that each fold held out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.decisions.calibration import match_quantiles
from baserate.evidence.validation.backtest import Ageing, Periods, by_age, by_period
from baserate.evidence.validation.design import FoldSummary, Split
from baserate.evidence.validation.levels import SeenAndUnseen, seen_and_unseen
from baserate.metrics.row_costs import take
from baserate.models.frame_classifier import FrameClassifier
from baserate.models.inference.predictor import PlainPredictor
from baserate.options.commands import MeasurementOptions
from baserate.report.sections.dependence import unit_of
from baserate.stats import special
from baserate.tables import role
from baserate.workflow.measurement import Measurement
from baserate.workflow.training.preparation import Prepared
from baserate.workflow.training.trials import Trial, known_share


@dataclass(frozen=True)
class Validation:
    """`pooled` measures every tested row, and `fold` says which fold tested each.

    `scores` has a line for each fold's model. Forward in time, it covers the later folds too.
    """

    prepared: Prepared
    trials: list[Trial]
    pooled: Measurement
    fold: NDArray[np.intp]
    scores: NDArray[np.float64]
    predictors: list[PlainPredictor]

    @cached_property
    def headline(self) -> Measurement:
        """What new rows should bring: where periods differ, the latest ones alone."""
        periods = self.periods
        if periods is None or periods.recent == len(self.trials):
            return self.pooled
        return self.pooled.subset(self.fold >= len(self.trials) - periods.recent)

    @cached_property
    def periods(self) -> Periods | None:
        times = self._times
        return None if times is None else by_period(self.pooled.ranking, times, self.fold)

    @cached_property
    def ageing(self) -> Ageing | None:
        if self._times is None or self.periods is None or not _can_age(self.trials):
            return None
        cuts = [trial.fold.cut for trial in self.trials if trial.fold.cut is not None]
        scores = self.pooled.as_event_scores(self.scores)
        return by_age(
            self.pooled.ranking, self._times, self.fold, cuts, scores, self.periods.recent
        )

    @cached_property
    def levels(self) -> list[SeenAndUnseen]:
        """For each category whose risk lasts, the figures on seen and on unseen levels."""
        measured, rows = self.headline, self.prepared.sample.rows
        folds = [(trial.fold.train, trial.fold.test) for trial in self.trials]
        return [
            seen_and_unseen(one, rows[one.column], folds, measured.tested, measured.ranking)
            for one in self.prepared.dependence.categories
        ]

    @property
    def set_apart(self) -> int:
        """The rows of the test periods whose entity was already positive in training."""
        return sum(trial.fold.set_apart for trial in self.trials)

    @property
    def _times(self) -> NDArray[Any] | None:
        times = self.prepared.sample.times
        return None if times is None else times[self.pooled.tested]

    @cached_property
    def split(self) -> Split:
        sample, first = self.prepared.sample, self.trials[0]
        names, grouped = sample.names, sample.groups is not None
        labelling = sample.states.labelling
        waits = role.KNOWN_AT in names or bool(labelling.window or labelling.delay)
        return Split(
            kind="time" if sample.times is not None else "entity" if grouped else "rows",
            time=sample.time_name,
            unit=unit_of(sample.dependence, sample.layout, names.get(role.ENTITY)),
            gap=first.fold.gap,
            label_delay=None if first.hindsight else labelling.delay,
            labels_as_known=waits and not first.hindsight,
            known_share=known_share(sample, self.trials),
            folds=[self._summary(number, trial) for number, trial in enumerate(self.trials)],
        )

    def _summary(self, number: int, trial: Trial) -> FoldSummary:
        tested, times = self.pooled.ranking.subset(self.fold == number), self.prepared.sample.times
        span = (None, None)
        if times is not None:
            span = times[trial.fold.test].min().item(), times[trial.fold.test].max().item()
        sizes = len(trial.fold.train), int(trial.labels.sum()), tested.rows, tested.positives
        return FoldSummary(*sizes, tested.average_precision, *span)


def validate(
    prepared: Prepared,
    trials: list[Trial],
    learners: list[FrameClassifier],
    out_of_fold: NDArray[np.float64],
    options: MeasurementOptions,
) -> Validation:
    """Score each fold's test rows with the learner that it trained.

    `out_of_fold` holds the saved model's own held-out probabilities.
    """
    sample, predictors = prepared.sample, [learner.predictor_ for learner in learners]
    fold = np.full(len(sample.y), -1)
    for number, trial in enumerate(trials):
        fold[trial.fold.test] = number
    tested = np.flatnonzero(fold >= 0)
    fold, scores = fold[tested], np.zeros((len(trials), len(tested)))
    for number, predictor in enumerate(predictors):
        rows = fold >= number if _can_age(trials) else fold == number
        scores[number, rows] = predictor.probabilities(prepared.X[tested[rows]], options.jobs)
    own = scores[fold, np.arange(len(tested))]
    # Each model has a scale of its own, on which one cutoff would flag another share of the rows.
    matched, weights = own.copy(), take(sample.weights, tested)
    for rows in (fold == number for number in range(len(trials))):
        matched[rows] = match_quantiles(own[rows], out_of_fold[tested[rows]], take(weights, rows))
    pooled = Measurement(sample, tested, own, options, cross_validated=True, rule_scores=matched)
    # A model averages its inner folds' members, so it is less spread out than their own scores.
    spreads = [
        _spread(own[fold == k]) / _spread(one.out_of_fold_) for k, one in enumerate(learners)
    ]
    pooled = replace(pooled, rule_spread=min(float(np.mean(spreads)), 1.0))
    return Validation(prepared, trials, pooled, fold, scores, predictors)


def _spread(chances: NDArray[np.float64]) -> float:
    return float(np.std(special.logit(chances.clip(1e-12, 1 - 1e-12)))) + 1e-12


def _can_age(trials: list[Trial]) -> bool:
    """Whether a fold's model may score later folds: it must not have met their entities."""
    return all(trial.fold.cut is not None and not trial.fold.new_entities for trial in trials)
