"""Choose a rule for held-out scores, and measure it on rows that did not choose it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate.decisions.capacity import Capacity
from baserate.decisions.cross_fitting import cross_fit_rule
from baserate.decisions.objective import Objective
from baserate.decisions.rule import Rule
from baserate.metrics.costing import CostCurve, CostSummary
from baserate.metrics.evaluation import Evaluation, TradeOff
from baserate.metrics.operating import OperatingPoint
from baserate.metrics.row_costs import RowCosts, take


@dataclass(frozen=True)
class RuleOutcome:
    """What `rule` achieves on `rows` that did not choose it, kept apart as `method` says."""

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
    """`flags` are the decisions on the rows that `rows` marks."""

    outcome: RuleOutcome
    rows: NDArray[np.bool_]
    flags: NDArray[np.bool_]


def can_evaluate_rule(ranking: Evaluation, objective: Objective) -> bool:
    """Whether each class has one unit to choose a rule on and another to test it on."""
    rows = ranking.scored
    units = (np.count_nonzero(rows.by_unit(side)) for side in (rows.labels, ~rows.labels))
    return int(min(units)) >= (1 if objective.goal == "cutoff" else 2)


def in_proportion(objective: Objective, cases: float) -> Objective:
    """A cap on a file of this many cases, as a share, so that any part of it gets only its part."""
    capacity = objective.capacity
    if capacity is None or capacity.needs_times or capacity.percent:
        return objective
    share = Capacity(min(100 * capacity.limit / cases, 100), percent=True)
    return replace(objective, capacity=share)


def evaluate_rule(
    ranking: Evaluation,
    objective: Objective,
    costs: RowCosts | None,
    times: ArrayLike | None,
    *,
    calibrated: bool,
    seed: int,
    cases: float | None = None,
) -> RuleEvaluation:
    """`cases` is the size of the whole file, where `ranking` covers only a part of it."""
    rows = ranking.scored
    crossed = cross_fit_rule(
        rows.labels,
        rows.scores,
        in_proportion(objective, cases or sum(rows.class_totals)),
        calibrated=calibrated,
        table=costs,
        times=times,
        sample_weight=rows.weights,
        groups=rows.units,
        strict=False,
        seed=seed,
    )
    judged, decisions = crossed.judged, crossed.decisions
    tested, costs = ranking.subset(judged), take(costs, judged)
    point = tested.operating_point(decisions)
    days = _days(None if times is None else np.asarray(times)[judged])
    outcome = RuleOutcome(
        rule=replace(crossed.rule, objective=objective),
        method=crossed.method,
        rows=tested.rows,
        positives=tested.positives,
        point=point,
        flags_per_day=point.counts.flagged / days if days else None,
        cost=costs and tested.cost(decisions, costs),
        cost_curve=costs and tested.cost_curve(costs, decisions.priority),
        trade_off=tested.trade_off(costs=costs),
    )
    flags = (
        decisions.flag if rows.weights is None else _rounded(decisions.share, tested.scored.labels)
    )
    return RuleEvaluation(outcome, judged, flags)


def _rounded(shares: NDArray[np.float64], labels: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whole flags that add up to the shares in each class.

    A sampled row may fit a capacity only in part. Never flagging it would hide its false alarms.
    """
    flags = np.zeros(len(shares), bool)
    for side in (labels, ~labels):
        flags[side] = np.diff(np.floor(np.cumsum(shares[side]) + 0.5), prepend=0) > 0
    return flags


def _days(times: NDArray[Any] | None) -> int | None:
    if times is None or times.dtype.kind != "M":
        return None
    return int(np.ptp(np.array([times.min(), times.max()], "datetime64[D]")).astype(int)) + 1
