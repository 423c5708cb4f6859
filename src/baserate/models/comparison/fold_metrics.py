"""From one repeat's held-out scores to each fold's figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from baserate import metrics
from baserate.decisions import Calibration, Rule, choose_rule
from baserate.decisions.rule import Assessment
from baserate.metrics.areas import roc_area, step_area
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


def judge(
    experiment: Experiment,
    folds: Sequence[TuningSplit],
    scores: np.ndarray,
    cutoff: float | None = None,
) -> list[Figures]:
    """Calibrate and choose a rule for each fold, or with `cutoff` use the scores as they are."""
    judged = np.concatenate([fold.test for fold in folds])
    if cutoff is None:
        chances, rules = zip(
            *(_tune(experiment, fold, scores, judged) for fold in folds), strict=True
        )
        assessed = [
            rule.assess(chance, experiment.data.costs and experiment.data.costs.take(fold.test))
            for fold, chance, rule in zip(folds, chances, rules, strict=True)
        ]
    else:
        chances = tuple(scores[fold.test] for fold in folds)
        assessed = [Assessment(chance, chance >= cutoff, None) for chance in chances]
    flagged = _within_capacity(experiment, assessed, judged)
    return [
        _figures(experiment, fold.test, scores[fold.test], chance, flagged[fold.test])
        for fold, chance in zip(folds, chances, strict=True)
    ]


def _tune(
    experiment: Experiment, fold: TuningSplit, scores: np.ndarray, judged: np.ndarray
) -> tuple[np.ndarray, Rule]:
    rows, objective = fold.tuning, experiment.objective
    weights = experiment.data.weights_or_ones[rows]
    calibration = Calibration.fit(fold.labels, scores[rows], weights)
    if objective.capacity is not None and not objective.needs_times:
        weights = weights * (experiment.data.weights_or_ones[judged].sum() / weights.sum())
    rule = choose_rule(
        fold.labels,
        calibration.apply(scores[rows]),
        objective,
        calibrated=True,
        table=experiment.data.costs and experiment.data.costs.take(rows),
        times=None if experiment.data.times is None else experiment.data.times[rows],
        sample_weight=weights,
        groups=experiment.data.groups[rows]
        if objective.confident and experiment.data.groups is not None
        else None,
        strict=False,
    )
    return calibration.apply(scores[fold.test]), rule


def _within_capacity(
    experiment: Experiment, assessed: Sequence[Assessment], judged: np.ndarray
) -> np.ndarray:
    """The flagged share of every row. A capacity is for the whole file, so the folds share it."""
    priority = np.concatenate([part.priority for part in assessed])
    eligible = np.concatenate([part.eligible for part in assessed])
    times = None if experiment.data.times is None else experiment.data.times[judged]
    together, flagged = Assessment(priority, eligible, None), np.zeros(len(experiment.data.y))
    flagged[judged] = (
        Rule(experiment.objective)
        .cap(together, times, experiment.data.weights_or_ones[judged])
        .share
    )
    return flagged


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
