"""Choose the rule that best serves an objective."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from baserate.decisions.calibration import Calibration
from baserate.decisions.objective import Objective
from baserate.decisions.rule import Assessment, Rule
from baserate.decisions.sweep import Sweep
from baserate.errors import InputError
from baserate.metrics.inputs import Codes
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import Scored
from baserate.stats.checks import Floats

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Problem:
    """Labelled rows with their costs and capacity periods."""

    objective: Objective
    rows: Scored
    costs: RowCosts | None
    periods: Codes | None
    calibrated: bool

    @classmethod
    def of(cls, objective: Any, rows: Scored, table: Any, times: Any, calibrated: bool) -> Self:
        objective, costs = Objective.of(objective), None
        if objective.costs is not None:
            costs = table if isinstance(table, RowCosts) else objective.costs.resolve(table)
            costs.check_rows(len(rows))
            _check_signs(objective, costs, rows)
        periods = objective.capacity and objective.capacity.periods(times, len(rows))
        return cls(objective, rows, costs, periods, bool(calibrated))

    def take(self, rows: Any) -> Self:
        costs = self.costs and self.costs.take(rows)
        periods = None if self.periods is None else self.periods[rows]
        return replace(self, rows=self.rows.take(rows), costs=costs, periods=periods)

    @property
    def needs_calibration(self) -> bool:
        return self.costs is not None and not self.calibrated

    @property
    def needs_sweep(self) -> bool:
        """Whether the threshold has to be learned, rather than following from the objective."""
        if self.objective.goal == "cost":
            return bool(self.objective.floors) or not self.trusts_probabilities
        return self.objective.goal not in ("cutoff", "capacity")

    @property
    def trusts_probabilities(self) -> bool:
        return self.objective.goal == "cost" and (self.calibrated or bool(self.objective.columns))

    def solve(self, strict: bool) -> Rule:
        rows, objective = self.rows, self.objective
        if (self.needs_sweep or self.needs_calibration) and not all(rows.class_totals):
            raise InputError(
                "Choosing a rule needs both classes, and these rows hold one class only. "
                "Add rows of the other class, or give a fixed cutoff."
            )
        calibration = None
        if self.needs_calibration:
            calibration = Calibration.fit(rows.labels, rows.scores, rows.weights)
        cutoff = -math.inf if objective.cutoff is None else objective.cutoff
        min_saving = 0.0 if self.trusts_probabilities else -math.inf
        rule = Rule(objective, cutoff, min_saving, self.calibrated, calibration)
        assessed = rule.assess(rows.scores, self.costs)
        return self._tune(rule, assessed, strict) if self.needs_sweep else rule

    def _sweep(self, priority: Floats, also: float) -> Sweep:
        """Only a positive's priority is worth trying: lower ones just add false alarms."""
        rows, room = replace(self.rows, scores=priority), np.ones(len(priority))
        if self.periods is not None:
            room = self.objective.capacity.cap(priority, room > 0, self.periods, rows.weights)[1]
        reachable = priority[rows.weigh(rows.labels * room) > 0]
        return Sweep(rows, room, np.unique(np.r_[reachable, also, math.inf])[::-1])

    def _tune(self, rule: Rule, assessed: Assessment, strict: bool) -> Rule:
        paying = assessed.eligible & self.trusts_probabilities
        break_even = float(assessed.priority.min(where=paying, initial=math.inf))
        sweep = self._sweep(assessed.priority, break_even)
        shortfall = self._shortfall(sweep)
        feasible = shortfall <= _ROUNDING
        if self.trusts_probabilities and feasible[sweep.thresholds == break_even][0]:
            return rule
        if feasible.any():
            merit = np.where(feasible, self._merit(sweep, assessed), -np.inf)
            best = int(np.argmax(merit >= merit.max() - _ROUNDING * abs(merit.max())))
        elif strict:
            raise InputError(self._explain(sweep, int(shortfall.argmin())))
        else:
            best = int(shortfall.argmin())
        threshold = _halfway_down(float(sweep.thresholds[best]), assessed.priority)
        return replace(rule.with_threshold(threshold), floors_met=bool(feasible.any()))

    def _merit(self, sweep: Sweep, assessed: Assessment) -> Floats:
        if self.costs is None or self.objective.goal != "cost":
            return sweep.merit(self.objective)
        trusted = self.trusts_probabilities
        saving = assessed.expected_saving if trusted else self.costs.saving(self.rows.labels)
        return sweep.flagged_sum(saving)

    def _reached(self, sweep: Sweep, name: str) -> Floats:
        return sweep.lower_limit(name) if self.objective.confident else sweep.rate(name)

    def _shortfall(self, sweep: Sweep) -> Floats:
        gaps = [floor - self._reached(sweep, n) for n, floor in self.objective.floors.items()]
        return np.max([np.zeros(len(sweep.thresholds)), *gaps], axis=0)

    def _explain(self, sweep: Sweep, nearest: int) -> str:
        objective = self.objective
        reached = (f"{n} {self._reached(sweep, n)[nearest]:.1%}" for n in objective.floors)
        within = f" within a capacity of {objective.capacity}" if objective.capacity else ""
        ways = (
            ", or raise the capacity" * bool(within) + ", or drop --confident" * objective.confident
        )
        return (
            f"No cutoff gives {objective.describe_floors()}{within}. The nearest gives "
            f"{' and '.join(reached)}, on {len(self.rows.events):,} positives. "
            f"Lower the floor{ways}."
        )


def _check_signs(objective: Objective, costs: RowCosts, rows: Scored) -> None:
    if np.ndim(costs.miss) and rows.labels.any() and not costs.miss[rows.labels].any():
        raise InputError(
            f"No positive row has a value above 0 in {objective.columns[0]!r}, so no miss would "
            "cost anything. If losses are written as negative amounts, reverse their sign."
        )


def _halfway_down(threshold: float, priority: Floats) -> float:
    """Halfway to the next lower priority: the same flags, and room for new rows on either side."""
    below = float(priority.max(where=priority < threshold, initial=-math.inf))
    halfway = threshold / 2 + below / 2
    return halfway if below < halfway < threshold else threshold


def choose_rule(
    y: Any,
    scores: Any,
    objective: Any = None,
    *,
    calibrated: bool = False,
    table: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    prevalence: float | None = None,
    positive: Any = None,
    strict: bool = True,
) -> Rule:
    """Find the best rule by an exact sweep, on scores from a model that did not see these rows.

    `objective` is an Objective or Costs; the default is F1. `calibrated` says that the scores are
    probabilities at the true prevalence. `table` holds the cost columns, and `times` the dates
    for a capacity per period. A floor out of reach is an error, or with `strict=False` gives the
    nearest rule. To report on the rule, use `cross_fit_rule`.

    >>> print(choose_rule([0, 0, 1, 0, 1], [1, 2, 6, 7, 9]).describe())
    Flag a row when its score is at least 4.
    """
    rows = Scored.of(y, scores, sample_weight, groups, positive).restated(prevalence)
    return Problem.of(objective, rows, table, times, calibrated).solve(strict)
