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


def sittings(contest: Experiment, trials: Sequence[ExperimentFold]) -> Iterator[TuningSplit]:
    scored = np.zeros(len(contest.y), bool)
    for trial in (*contest.warm_up, *trials):
        scored[trial.fold.test] = True
    counted = contest.weights > 0
    for trial in trials:
        train, test = trial.fold.train, trial.fold.test[counted[trial.fold.test]]
        usable = (scored & counted)[train]
        if all(0 < y.sum() < len(y) for y in (trial.labels[usable], contest.y[test])):
            yield TuningSplit(test, train[usable], trial.labels[usable], len(train))


def judge(
    contest: Experiment,
    folds: Sequence[TuningSplit],
    scores: np.ndarray,
    cutoff: float | None = None,
) -> list[Figures]:
    """Calibrate and choose a rule for each fold, or with `cutoff` use the scores as they are."""
    judged = np.concatenate([fold.test for fold in folds])
    if cutoff is None:
        chances, rules = zip(*(_tune(contest, fold, scores, judged) for fold in folds), strict=True)
        assessed = [
            rule.assess(chance, contest.costs and contest.costs.take(fold.test))
            for fold, chance, rule in zip(folds, chances, rules, strict=True)
        ]
    else:
        chances = tuple(scores[fold.test] for fold in folds)
        assessed = [Assessment(chance, chance >= cutoff, None) for chance in chances]
    flagged = _within_capacity(contest, assessed, judged)
    return [
        _figures(contest, fold.test, scores[fold.test], chance, flagged[fold.test])
        for fold, chance in zip(folds, chances, strict=True)
    ]


def _tune(
    contest: Experiment, fold: TuningSplit, scores: np.ndarray, judged: np.ndarray
) -> tuple[np.ndarray, Rule]:
    rows, objective = fold.tuning, contest.objective
    weights = contest.weights[rows]
    calibration = Calibration.fit(fold.labels, scores[rows], weights)
    if objective.capacity is not None and not objective.needs_times:
        weights = weights * (contest.weights[judged].sum() / weights.sum())
    rule = choose_rule(
        fold.labels,
        calibration.apply(scores[rows]),
        objective,
        calibrated=True,
        table=contest.costs and contest.costs.take(rows),
        times=None if contest.times is None else contest.times[rows],
        sample_weight=weights,
        groups=contest.groups[rows] if objective.confident and contest.groups is not None else None,
        strict=False,
    )
    return calibration.apply(scores[fold.test]), rule


def _within_capacity(
    contest: Experiment, assessed: Sequence[Assessment], judged: np.ndarray
) -> np.ndarray:
    """The flagged share of every row. A capacity is for the whole file, so the folds share it."""
    priority = np.concatenate([part.priority for part in assessed])
    eligible = np.concatenate([part.eligible for part in assessed])
    times = None if contest.times is None else contest.times[judged]
    together, flagged = Assessment(priority, eligible, None), np.zeros(len(contest.y))
    flagged[judged] = Rule(contest.objective).cap(together, times, contest.weights[judged]).share
    return flagged


def _figures(
    contest: Experiment,
    rows: np.ndarray,
    scores: np.ndarray,
    chance: np.ndarray,
    flagged: np.ndarray,
) -> Figures:
    y, weights = contest.y[rows], contest.weights[rows]
    costs = contest.costs and contest.costs.take(rows)
    ranked = metrics.ScoreCounts.of(y, scores, weights)
    return {
        "objective": contest.measure(y, flagged, weights, costs),
        "grain": contest.measure.grain(y, weights, costs),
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
