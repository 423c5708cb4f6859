"""Choose a rule for held-out scores, and measure what that rule will do on new rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate._utils.formatting import number
from baserate.decisions.capacity import Capacity
from baserate.decisions.cross_fitting import NOT_LEARNED
from baserate.decisions.objective import Objective
from baserate.decisions.optimism import CorrectedDecisions, correct_for_optimism
from baserate.decisions.rule import Rule
from baserate.decisions.threshold_search import ThresholdSearch
from baserate.metrics.costing import CostCurve, CostSummary
from baserate.metrics.evaluation import Evaluation, TradeOff
from baserate.metrics.inputs import as_times
from baserate.metrics.operating import OperatingPoint
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.top import fill


@dataclass(frozen=True)
class RuleOutcome:
    """What `rule` achieves on `rows`. `method` says how the luck of choosing it was taken out."""

    rule: Rule
    method: str
    rows: int
    positives: int
    point: OperatingPoint
    flags_per_day: float | None
    cost: CostSummary | None
    cost_curve: CostCurve | None
    trade_off: list[TradeOff]


@dataclass(frozen=True)
class RuleEvaluation:
    """`flags` and `priority` are the corrected decisions on each row."""

    outcome: RuleOutcome
    flags: NDArray[np.bool_]
    priority: NDArray[np.float64]


def can_evaluate_rule(ranking: Evaluation, objective: Objective) -> bool:
    """Whether each class has one unit to choose a rule on and another to test it on."""
    rows = ranking.scored
    units = (np.count_nonzero(rows.by_unit(side)) for side in (rows.labels, ~rows.labels))
    return int(min(units)) >= (1 if objective.goal == "cutoff" else 2)


def _in_proportion(objective: Objective, cases: float, tested: float) -> Objective:
    """Give the `tested` part of a file of `cases` only its part of a cap on that file."""
    capacity = objective.capacity
    if capacity is None or capacity.needs_times or capacity.percent:
        return objective
    if capacity.entities:
        part = replace(capacity, limit=max(round(capacity.limit * tested / cases), 1))
    else:
        part = Capacity(min(100 * capacity.limit / cases, 100), percent=True)
    return replace(objective, capacity=part)


def evaluate_rule(
    ranking: Evaluation,
    objective: Objective,
    costs: RowCosts | None,
    times: ArrayLike | None,
    *,
    calibrated: bool,
    seed: int,
    cases: float | None = None,
    entities: ArrayLike | None = None,
) -> RuleEvaluation:
    """Choose the rule on all the rows, and count its flags, corrected for optimism.

    `cases` is the size of the whole file, where `ranking` covers only a part of it. A capacity
    counts `entities`, or else the independent units of `ranking`.
    """
    rows = ranking.scored
    tested = sum(rows.class_totals)
    in_part = _in_proportion(objective, cases or tested, tested)
    problem = ThresholdSearch.of(in_part, rows, costs, times, calibrated, entities)
    rule = problem.solve(strict=False)
    corrected = correct_for_optimism(problem, rule, seed)
    decisions = corrected.decisions
    point = corrected.measure(ranking.operating_point)
    days = None if times is None else _days(as_times(times, len(rows)))
    outcome = RuleOutcome(
        rule=replace(rule, objective=objective),
        method=_describe(corrected) if problem.learns_from_labels(rule) else NOT_LEARNED,
        rows=ranking.rows,
        positives=ranking.positives,
        point=point,
        flags_per_day=point.counts.flagged / days if days else None,
        cost=corrected.measure(partial(ranking.cost, costs=costs)) if costs else None,
        cost_curve=ranking.cost_curve(costs, decisions.priority) if costs else None,
        trade_off=ranking.trade_off(costs=costs),
    )
    flags = decisions.flag if rows.weights is None else _rounded(decisions.share, rows.labels)
    return RuleEvaluation(outcome, flags, decisions.priority)


def case_rule(
    rule: Rule,
    ranking: Evaluation,
    costs: RowCosts | None,
    times: ArrayLike | None,
    *,
    cases: float,
    entities: ArrayLike | None = None,
) -> Rule:
    """Turn any capacity into the threshold that raises as many flags on these rows."""
    rows = ranking.scored
    in_part = _in_proportion(rule.objective, cases, sum(rows.class_totals))
    problem = ThresholdSearch.of(in_part, rows, costs, times, rule.calibrated, entities)
    assessed = rule.assess(rows.scores, costs)
    capped = problem.cap(assessed)
    if np.array_equal(capped.flag, assessed.eligible):
        return rule
    priority, weights = assessed.priority[assessed.eligible], rows.weigh(1)[assessed.eligible]
    shares = fill(priority, weights, rows.weigh(capped.share).sum())[1]
    return rule.with_threshold(float(priority[shares > 0].min(initial=priority.max())))


def _describe(corrected: CorrectedDecisions) -> str:
    chosen = "The figures are this rule's own. It was chosen on the same rows, which can flatter it"
    changes = [
        f"{number(cases, 2)} of the {words}"
        for cases, words in (
            (corrected.lost, "events just above its threshold as missed"),
            (corrected.added, "non-events just below its threshold as flagged"),
        )
        if cases
    ]
    if not changes:
        return f"{chosen}, but split halves show no gain from that."
    return f"{chosen}. To correct for that optimism, they count {' and '.join(changes)}."


def _rounded(shares: NDArray[np.float64], labels: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whole flags that add up to the shares in each class.

    A sampled row may fit a capacity only in part. Never flagging it would hide its false alarms.
    """
    flags = np.zeros(len(shares), bool)
    for side in (labels, ~labels):
        flags[side] = np.diff(np.floor(np.cumsum(shares[side]) + 0.5), prepend=0) > 0
    return flags


def _days(times: NDArray[Any]) -> int | None:
    if times.dtype.kind != "M":
        return None
    return int(np.ptp(np.array([times.min(), times.max()], "datetime64[D]")).astype(int)) + 1
