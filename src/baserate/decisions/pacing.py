"""Holding to a capacity when rows come a few at a time, and what that costs."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate._utils.validation import Floats, restoring
from baserate.decisions.capacity import Capacity
from baserate.decisions.rule import Assessment, Rule
from baserate.metrics.inputs import Codes, Flags, as_units
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import ScoredRows
from baserate.metrics.top import EntityPeriods, fill

_FEWEST_PLACES = 3  # Below this, rounding a percentage down can lose over a quarter of the flags.
_SCATTERED = 0.25  # of a full period: a batch with less in its usual period is only a sample


@dataclass(frozen=True)
class Pacing:
    """A `rule` whose threshold fills the capacity on average, for rows that cannot be ranked.

    A period is ranked only if a batch holds all of it, which takes about `full_period` rows.
    """

    rule: Rule
    full_period: float

    @classmethod
    def of(cls, case_rule: Rule) -> Self | None:
        """Pace a model that does not record the size of its periods."""
        if (capacity := case_rule.objective.capacity) is None:
            return None
        if capacity.percent:
            return cls(case_rule, _FEWEST_PLACES * 100 / capacity.limit)
        return cls(case_rule, (capacity.limit + 1.0) * capacity.needs_times)

    def partial(self, sizes: NDArray[Any]) -> Flags:
        """Say which of a batch's periods it holds only in part, given their sizes in order.

        A batch that runs through several periods holds the inner ones whole, however quiet.
        """
        inner = sizes[1:-1]
        if not len(inner) or np.median(inner) < _SCATTERED * self.full_period:
            return sizes < self.full_period
        found = sizes < min(self.full_period, _quiet_period(sizes))
        found[1:-1] = False
        return found

    def describe(self) -> str:
        return replace(self.rule, objective=replace(self.rule.objective, capacity=None)).describe()

    def state(self) -> dict[str, Any]:
        return {"rule": self.rule.state(), "full_period": self.full_period}

    @classmethod
    def from_state(cls, state: Any) -> Self:
        with restoring("pacing"):
            return cls(Rule.from_state(state["rule"]), float(state["full_period"]))


def _quiet_period(sizes: NDArray[Any]) -> float:
    """Give a size that nearly every whole period reaches. The first and last may be cut short."""
    return 0.8 * float(np.quantile(sizes[1:-1] if len(sizes) > 2 else sizes.max(), 0.1))


@dataclass(frozen=True)
class PacingCost:
    """Each pair has the figure when a period is ranked whole, and when it is paced by `rule`."""

    rule: str
    recall: tuple[float, float]
    flags: tuple[float, float]
    saving: tuple[float, float] | None


def learn_pacing(
    rule: Rule,
    case_rule: Rule,
    rows: ScoredRows,
    costs: RowCosts | None,
    times: NDArray[Any] | None,
    entities: ArrayLike | None,
) -> tuple[Pacing | None, PacingCost | None]:
    """Choose the pacing on held-out rows, and compare it there with ranking each whole period."""
    capacity, least = rule.objective.capacity, Pacing.of(case_rule)
    if capacity is None or least is None or not capacity.runs_on:
        return least, None
    weights, size = rows.weigh(1), len(rows)
    periods = capacity.periods(times, size)
    units = as_units(entities, size) if capacity.entities else None
    assessed = rule.assess(rows.scores, costs)
    ranked = rule.cap(assessed, times, rows.weights, units).share
    full = _quiet_period(np.bincount(np.unique(periods, return_inverse=True)[1], weights))
    paced, rows_per_case = case_rule, 1.0
    if units is not None:
        priority = np.where(assessed.eligible, assessed.priority, -np.inf)
        cases = EntityPeriods.of(units, periods, priority)
        paced = _for_entities(rule, assessed, ranked, cases, cases.weights(weights))
        units, rows_per_case = cases.case, weights.sum() / cases.weights(weights).sum()
    if capacity.percent:
        full = min(full, float(least.full_period * rows_per_case))
    pacing, passed = Pacing(paced, full), paced.assess(rows.scores, costs).eligible
    order = np.arange(size) if times is None else np.argsort(times, kind="stable")
    if capacity.percent:
        in_turn = _running_share(capacity, order, passed, periods, weights, units)
    else:
        arrival = -np.argsort(order).astype(np.float64)
        in_turn = capacity.cap(arrival, passed, periods, rows.weights, units)[1]

    def totals(worth: Floats) -> tuple[float, float]:
        return float(worth @ ranked), float(worth @ in_turn)

    events = weights * rows.labels
    saving = None if costs is None else totals(weights * costs.saving(rows.labels * 1.0))
    return pacing, PacingCost(
        pacing.describe(), totals(events / events.sum()), totals(weights), saving
    )


def _for_entities(
    rule: Rule, assessed: Assessment, ranked: Floats, cases: EntityPeriods, weights: Floats
) -> Rule:
    """Find the threshold that as many entities pass. Passing as many rows would take in more."""
    eligible = assessed.eligible[cases.top]
    if np.array_equal(ranked[cases.top], eligible):
        return rule
    priority = assessed.priority[cases.top][eligible]
    shares = fill(priority, weights[eligible], float(weights @ ranked[cases.top]))[1]
    return rule.with_threshold(float(priority[shares > 0].min(initial=priority.max())))


def _running_share(
    capacity: Capacity,
    order: Codes,
    passed: Flags,
    periods: Codes,
    weights: Floats,
    cases: Codes | None,
) -> Floats:
    """Flag rows in `order`, while the flags stay within the percentage of the cases so far."""
    cases = np.arange(len(order)) if cases is None else cases
    firsts, new = np.unique(cases[order], return_index=True)[1], np.zeros(len(order))
    new[firsts] = weights[order[firsts]]
    seen, starts = new.cumsum(), np.searchsorted(periods[order], periods[order])
    seen -= (seen - new)[starts]
    used, shares = np.zeros(len(order)), np.zeros(len(order))
    for at in np.flatnonzero(passed[order]):
        case, weight = cases[order[at]], weights[order[at]]
        if not shares[case]:
            shares[case] = min(max(capacity.allowed(seen[at]) - used[starts[at]], 0) / weight, 1)
            used[starts[at]] += shares[case] * weight
        new[at] = shares[case]
    return new[np.argsort(order)] * passed
