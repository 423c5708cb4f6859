"""From one repeat's held-out scores to each fold's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from baserate import metrics
from baserate.decisions import Calibration, Objective
from baserate.decisions.cross_fitting import decide_by_fold
from baserate.decisions.threshold_search import ThresholdSearch
from baserate.metrics.areas import roc_area, step_area
from baserate.metrics.scored import ScoredRows
from baserate.models.comparison.experiment import Experiment, ExperimentFold

Figures = dict[str, float]


@dataclass(frozen=True)
class TuningSplit:
    """A fold's `test` rows, and the `tuning` rows that choose its calibration and its cutoff.

    Those are its own training rows that other folds scored, with the `labels` known at its cut.
    """

    test: np.ndarray
    tuning: np.ndarray
    labels: np.ndarray
    trained_on: int


def tuning_splits(
    experiment: Experiment, trials: Sequence[ExperimentFold]
) -> Iterator[TuningSplit]:
    scored = np.zeros(len(experiment.data.y), bool)
    for trial in (*experiment.warm_up, *trials):
        scored[trial.fold.test] = True
    counted = experiment.data.weights_or_ones > 0
    for trial in trials:
        train, test = trial.fold.train, trial.fold.test[counted[trial.fold.test]]
        usable = (scored & counted)[train]
        if all(0 < y.sum() < len(y) for y in (trial.labels[usable], experiment.data.y[test])):
            yield TuningSplit(test, train[usable], trial.labels[usable], len(train))


def fold_figures(
    experiment: Experiment,
    folds: Sequence[TuningSplit],
    scores: np.ndarray,
    cutoff: float | None = None,
) -> list[Figures]:
    """Calibrate and choose a rule for each fold, or with `cutoff` use the scores as they are."""
    data, objective = experiment.data, experiment.objective
    if cutoff is not None:
        objective = Objective(cutoff=cutoff, capacity=objective.capacity)
    units = data.groups if objective.confident or objective.needs_entities else None
    rows = ScoredRows.of(data.y, scores, data.weights, units)
    whole = ThresholdSearch.of(objective, rows, data.costs, data.times, calibrated=True)
    searches = [whole if cutoff is not None else _calibrated(whole, fold) for fold in folds]
    splits = [(_marked(fold.tuning, len(data)), _marked(fold.test, len(data))) for fold in folds]
    flagged = np.zeros(len(data))
    flagged[np.any([test for _, test in splits], axis=0)] = decide_by_fold(searches, splits).share
    return [
        _figures(experiment, test, scores[test], search.rows.scores[test], flagged[test])
        for test, search in zip((fold.test for fold in folds), searches, strict=True)
    ]


def _calibrated(whole: ThresholdSearch, fold: TuningSplit) -> ThresholdSearch:
    """Restate the rows as one fold sees them: with the labels at its cut, and its calibration."""
    labels = whole.rows.labels.copy()
    labels[fold.tuning] = fold.labels
    known = replace(whole.rows, labels=labels)
    chances = Calibration.of_rows(known.take(fold.tuning)).apply(known.scores)
    return replace(whole, rows=replace(known, scores=chances))


def _marked(rows: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(rows, minlength=count) > 0


def _figures(
    experiment: Experiment,
    rows: np.ndarray,
    scores: np.ndarray,
    chance: np.ndarray,
    flagged: np.ndarray,
) -> Figures:
    y, weights = experiment.data.y[rows], experiment.data.weights_or_ones[rows]
    costs = experiment.data.costs and experiment.data.costs.take(rows)
    ranked = metrics.ScoreCounts.of(y, scores, weights)
    return {
        "objective": experiment.measure(y, flagged, weights, costs),
        "grain": experiment.measure.grain(y, weights, costs),
        "average_precision": step_area(ranked),
        "roc_auc": roc_area(ranked),
        "log_loss": metrics.log_loss(y, chance, weights),
        "positives": float(y.sum()),
        "negatives": float(len(y) - y.sum()),
        "events": float(weights @ y),
        "caught": float(weights @ (y * flagged)),
        "flagged": float(weights @ flagged),
        "scored": float(weights @ scores),
    }
