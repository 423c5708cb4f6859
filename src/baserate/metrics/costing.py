"""What a set of flags costs, beside flagging nothing and flagging everything."""

from dataclasses import dataclass, replace

import numpy as np

from baserate.metrics.counts import find_cells
from baserate.metrics.curves import POINTS, thinned
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import Scored
from baserate.stats.checks import Floats
from baserate.stats.estimate import Estimate
from baserate.stats.totals import clustered_total, next_record, usual_size


@dataclass(frozen=True)
class CostSummary:
    """Totals over the rows. `total` is what was `missed` plus what was `spent` on flags."""

    total: Estimate
    missed: float
    spent: float
    flag_nothing: Estimate
    flag_everything: Estimate
    saving_over_nothing: Estimate
    saving_over_everything: Estimate


@dataclass(frozen=True)
class CostCurve:
    """The total cost of flagging from each threshold up, from nothing to everything."""

    threshold: Floats
    flag_rate: Floats
    cost: Floats


class Ledger:
    """Prices flags on one set of rows."""

    def __init__(self, rows: Scored, costs: RowCosts, level: float):
        self.rows, self.level = rows, level
        self._loss, self._fee = costs.stakes(rows.labels)
        self._sizes = rows.by_unit(1)
        self._nothing, self._everything = rows.by_unit(self._loss), rows.by_unit(self._fee)
        # What one more missed unit, or one more false alarm, would cost.
        any_rows = np.atleast_1d(costs.miss)[:: 1 + len(rows) // 20_000]
        large_miss = np.quantile(any_rows, 0.99) * (
            rows.positive_sizes.usual or rows.unseen_positive
        )
        self._miss = max(next_record(self._nothing), float(large_miss))
        self._alarm = usual_size(self._fee) * rows.negative_sizes.largest
        # One more unit of positives would also spare its false alarms.
        self._spared = float(np.mean(costs.false_alarm) * rows.unseen_positive)

    def _total(self, by_unit: Floats, down: float, up: float) -> Estimate:
        return clustered_total(by_unit, self._sizes, self.level, (down, up))

    def _cost(self, by_unit: Floats, up: float, down: float = 0.0) -> Estimate:
        cost = self._total(by_unit, down, up)
        return replace(cost, low=max(cost.low, 0.0))

    def summary(self, shares: Floats) -> CostSummary:
        missed = self.rows.by_unit(self._loss * (1 - shares))
        spent = self.rows.by_unit(self._fee * shares)
        total, miss, alarm = missed + spent, self._miss, self._alarm
        # A rule that is the baseline cannot differ from it.
        some, not_all = bool(shares.any()), bool(shares.min() < 1)
        return CostSummary(
            total=self._cost(total, max(miss * not_all, alarm * some)),
            missed=float(missed.sum()),
            spent=float(spent.sum()),
            flag_nothing=self._cost(self._nothing, miss),
            flag_everything=self._cost(self._everything, alarm, self._spared),
            saving_over_nothing=self._total(self._nothing - total, alarm * some, miss * some),
            saving_over_everything=self._total(
                self._everything - total, miss * not_all, alarm * not_all
            ),
        )


def cost_points(rows: Scored, costs: RowCosts, priority: Floats, points: int = POINTS) -> CostCurve:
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
