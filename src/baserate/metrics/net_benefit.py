"""Decision curve analysis (Vickers and Elkin, 2006)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.metrics.counts import find_cells
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.inputs import GLOSSARY, as_numbers, check_probabilities, sum_by
from baserate.metrics.operating import mapped
from baserate.metrics.scored import ScoredRows
from baserate.stats.estimate import Estimate
from baserate.stats.totals import clustered_total

_ROUND_THRESHOLDS = np.array([0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.8])


@dataclass(frozen=True)
class DecisionCurve:
    """Hold the net benefit of acting on a model, at each threshold probability.

    Net benefit is in true positives per case. Acting on no one has a net benefit of 0.

    Attributes:
        threshold: The probability from which acting is worthwhile.
        net_benefit: The net benefit of acting on the cases whose probability is at least that.
        treat_all: The net benefit of acting on every case.

    Examples:
        >>> decision_curve([1, 0, 0, 0], [0.9, 0.4, 0.1, 0.1], [0.5]).treat_all.tolist()
        [-0.5]
    """

    threshold: Floats
    net_benefit: Floats
    treat_all: Floats


@documented(GLOSSARY)
def decision_curve(
    y: ArrayLike,
    scores: ArrayLike,
    thresholds: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    prevalence: float | None = None,
    positive: object = None,
) -> DecisionCurve:
    """Compute the decision curve: net benefit against treating all and treating none.

    At a threshold t, a false positive takes away t / (1 − t) of a true positive.

    Parameters:
        scores: Each row's probability of the event.
        thresholds: Probabilities from 0 and below 1. By default 0, 0.01, ..., 0.99.

    Returns:
        The curve, in the order of the thresholds.

    Examples:
        >>> decision_curve([1, 0, 0, 0], [0.9, 0.4, 0.1, 0.1], [0.2, 0.5]).net_benefit.tolist()
        [0.1875, 0.25]
    """
    rows = ScoredRows.of(y, scores, sample_weight, positive=positive).restated(prevalence)
    check_probabilities(rows.scores)
    at = np.arange(100) / 100 if thresholds is None else as_numbers(thresholds, "thresholds")
    if ((at < 0) | (at >= 1)).any():
        raise InputError("thresholds must be probabilities from 0 and below 1.")
    return _curve(rows, at)


def _curve(rows: ScoredRows, thresholds: Floats) -> DecisionCurve:
    ascending, place = np.unique(thresholds, return_inverse=True)
    steps = find_cells(ascending[::-1], rows.scores) // 2
    caught, wrong = (
        np.cumsum(sum_by(steps, rows.weigh(side), len(ascending) + 1))[-2::-1][place]
        for side in (rows.labels, ~rows.labels)
    )
    (events, others), odds = rows.class_totals, thresholds / (1 - thresholds)
    cases = events + others
    return DecisionCurve(
        thresholds, (caught - odds * wrong) / cases, (events - odds * others) / cases
    )


@dataclass(frozen=True)
class NetBenefit:
    """The net benefit at one threshold, and its `gain` over the better of treating all or none."""

    threshold: float
    model: Estimate
    treat_all: float
    gain: Estimate


@dataclass(frozen=True)
class DecisionAnalysis:
    """The curve over the thresholds that matter for these rows, and intervals at a few."""

    curve: DecisionCurve
    points: list[NetBenefit]


def analyse_decisions(ranking: Evaluation) -> DecisionAnalysis | None:
    """Span the thresholds up to where few events are left. None unless scores are probabilities."""
    rows = ranking.scored
    if ranking.counts.lacking or not ranking.is_probability:
        return None
    rate = ranking.prevalence.value
    reach = max(3 * rate, float(np.quantile(rows.events.scores, 0.8)))
    top = int(np.searchsorted(_ROUND_THRESHOLDS, reach)) + 1
    marks = _ROUND_THRESHOLDS[:top][-6:]
    curve = _curve(rows, np.linspace(0, marks[-1], 101))
    return DecisionAnalysis(
        curve, [_net_benefit(rows, mark, ranking.level) for mark in marks.tolist()]
    )


def _net_benefit(rows: ScoredRows, threshold: float, level: float) -> NetBenefit:
    odds, sizes = threshold / (1 - threshold), rows.by_unit(1)
    worth, acted = np.where(rows.labels, 1, -odds), rows.scores >= threshold
    cases, event, other = (
        sum(rows.class_totals),
        rows.unseen_positive,
        odds * rows.negative_sizes.largest,
    )

    def per_case(values: Floats, down: float, up: float) -> Estimate:
        unseen = (down, up) if values.any() else (0.0, 0.0)
        total = clustered_total(rows.by_unit(values), sizes, level, unseen)
        return mapped(total, lambda benefit: benefit / cases)

    model, treat_all = per_case(worth * acted, other, event), float(rows.weigh(worth).sum()) / cases
    gain = per_case(-worth * ~acted, event, other) if treat_all > 0 else model
    return NetBenefit(threshold, model, treat_all, gain)
