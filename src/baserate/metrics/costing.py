"""What a set of flags costs, beside flagging nothing and flagging everything."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from baserate._utils.validation import Floats
from baserate.metrics.counts import find_cells
from baserate.metrics.curves import POINTS, thinned
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import ScoredRows
from baserate.stats.estimate import Estimate
from baserate.stats.totals import clustered_total, usual_size

_COSTLY = 0.975


@dataclass(frozen=True)
class CostSummary:
    """Hold what a set of flags costs over all the rows, beside the two trivial policies.

    Attributes:
        total: `missed` plus `spent`.
        missed: The cost of the events that were not flagged.
        spent: The cost of the reviews and false alarms.
        flag_nothing: The total if no row is flagged.
        flag_everything: The total if every row is flagged.
        saving_over_nothing: `flag_nothing` minus `total`.
        saving_over_everything: `flag_everything` minus `total`.

    Examples:
        >>> from baserate.metrics import Evaluation
        >>> scored = Evaluation([1, 1, 0, 0], [4, 2, 3, 1])
        >>> scored.cost([1, 0, 1, 0], RowCosts(miss=10, review=1)).total.value
        12.0
    """

    total: Estimate
    missed: float
    spent: float
    flag_nothing: Estimate
    flag_everything: Estimate
    saving_over_nothing: Estimate
    saving_over_everything: Estimate


@dataclass(frozen=True)
class CostCurve:
    """Hold the total cost at each threshold, from flagging nothing to flagging everything.

    Attributes:
        threshold: The lowest priority that is flagged, in descending order.
        flag_rate: The share of cases flagged.
        cost: The total cost.

    Examples:
        >>> from baserate.metrics import Evaluation
        >>> scored = Evaluation([1, 1, 0, 0], [4, 2, 3, 1])
        >>> scored.cost_curve(RowCosts(miss=10, review=1)).cost.tolist()
        [20.0, 11.0, 12.0, 3.0, 4.0]
    """

    threshold: Floats
    flag_rate: Floats
    cost: Floats


class Ledger:
    """Prices flags on one set of rows."""

    def __init__(self, rows: ScoredRows, costs: RowCosts, level: float):
        self.rows, self.costs, self.level = rows, costs, level
        self._loss, self._fee = costs.stakes(rows.labels)
        self._sizes = rows.by_unit(1)
        self._nothing, self._everything = rows.by_unit(self._loss), rows.by_unit(self._fee)
        self._alarm = usual_size(self._fee) * rows.negative_sizes.largest

    def _unseen_loss(self, losses: Floats, among: Any) -> float:
        """The loss from one more unit of positives among these rows, had it been a costly one."""
        stakes = np.broadcast_to(self.costs.miss, len(self.rows))[among]
        if not stakes.size:
            return 0.0
        costly = np.quantile(stakes[:: 1 + len(stakes) // 20_000], _COSTLY)
        burst = self.rows.positive_sizes.usual or self.rows.unseen_positive
        return max(float(losses.max()), float(costly) * burst)

    def _total(self, by_unit: Floats, down: float, up: float) -> Estimate:
        return clustered_total(by_unit, self._sizes, self.level, (down, up))

    def _cost(self, by_unit: Floats, down: float, up: float) -> Estimate:
        cost = self._total(by_unit, down, up)
        return replace(cost, low=max(cost.low, 0.0))

    @cached_property
    def _flag_nothing(self) -> Estimate:
        return self._cost(self._nothing, 0, self._unseen_loss(self._nothing, slice(None)))

    @cached_property
    def _flag_everything(self) -> Estimate:
        """Only the mix of rows is uncertain, so one fee for all rows gives an exact total."""
        spared = float(np.mean(self.costs.false_alarm)) * self.rows.unseen_burst
        excess = float(self._fee.max() - self._fee.mean()) * self.rows.negative_sizes.largest
        return self._cost(self._everything, spared, max(excess, 0.0))

    def summary(self, shares: Floats) -> CostSummary:
        missed = self.rows.by_unit(self._loss * (1 - shares))
        spent = self.rows.by_unit(self._fee * shares)
        total, caught = missed + spent, self._nothing - missed
        # A rule that flags nothing has no unseen flags, and one that flags all no unseen misses.
        some, not_all = bool(shares.any()), bool(shares.min() < 1)
        miss, catch = self._unseen_loss(missed, shares < 1), self._unseen_loss(caught, shares > 0)
        alarm = self._alarm * some
        return CostSummary(
            total=self._cost(total, 0, max(miss, alarm)) if not_all else self._flag_everything,
            missed=float(missed.sum()),
            spent=float(spent.sum()),
            flag_nothing=self._flag_nothing,
            flag_everything=self._flag_everything,
            saving_over_nothing=self._total(self._nothing - total, alarm, catch),
            saving_over_everything=self._total(
                self._everything - total, miss, self._alarm * not_all
            ),
        )


def cost_points(
    rows: ScoredRows, costs: RowCosts, priority: Floats, points: int = POINTS
) -> CostCurve:
    """The cost falls only at a positive, so those thresholds hold the exact minimum."""
    loss, fee = costs.stakes(rows.labels)
    sample = np.sort(priority[:: 1 + len(priority) // 100_000])
    spread = sample[-np.geomspace(1, len(sample), points).astype(np.intp)]
    thresholds = np.unique(np.r_[priority[rows.labels], spread, priority.min()])[::-1]
    steps = find_cells(thresholds, priority) // 2
    flagged, change = (
        np.r_[0.0, np.cumsum(np.bincount(steps, rows.weigh(values), len(thresholds)))]
        for values in (1, fee - loss)
    )
    flag_rate, cost = flagged / flagged[-1], np.maximum(rows.weigh(loss).sum() + change, 0)
    detail = np.log(flag_rate + 1e-6), np.minimum(cost, 2 * cost[0])
    kept = np.union1d(thinned(flag_rate, *detail, points=points), cost.argmin())
    return CostCurve(np.r_[np.inf, thresholds][kept], flag_rate[kept], cost[kept])
