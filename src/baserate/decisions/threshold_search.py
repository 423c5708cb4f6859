"""Choose the rule that best serves an objective."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats
from baserate.decisions.calibration import Calibration
from baserate.decisions.objective import GLOSSARY, Objective, ObjectiveLike
from baserate.decisions.rule import Assessment, Decisions, Rule
from baserate.decisions.sweep import Sweep
from baserate.errors import InputError
from baserate.metrics.inputs import Codes, as_units, check_probabilities
from baserate.metrics.row_costs import RowCosts, take
from baserate.metrics.scored import ScoredRows

_ROUNDING = 1e-12
# In usual miss costs. The last all but ranks by probability, and is a last resort.
_BONUS_FACTORS = (0.1, 0.5, 2, 10, 1e6)


class _Attempt(NamedTuple):
    """A rule, how far it falls short of the floors, its merit, and the rates that it reached."""

    rule: Rule
    shortfall: float
    merit: float
    reached: dict[str, float]


@dataclass(frozen=True)
class ThresholdSearch:
    """Labelled rows with their costs and capacity periods."""

    objective: Objective
    rows: ScoredRows
    costs: RowCosts | None
    periods: Codes | None
    calibrated: bool
    entities: Codes | None = None

    @classmethod
    def of(
        cls,
        objective: ObjectiveLike,
        rows: ScoredRows,
        table: Any,
        times: ArrayLike | None,
        calibrated: bool,
        entities: ArrayLike | None = None,
    ) -> Self:
        """Check the inputs. A capacity counts `entities`, or else the rows' independent units."""
        objective, costs = Objective.of(objective), None
        if objective.costs is not None:
            costs = table if isinstance(table, RowCosts) else objective.costs.resolve(table)
            costs.check_rows(len(rows))
            _check_signs(objective, costs, rows)
        if calibrated:
            check_probabilities(rows.scores)
        periods = objective.capacity and objective.capacity.periods(times, len(rows))
        codes = None
        if objective.needs_entities:
            codes = rows.units if entities is None else as_units(entities, len(rows))
        return cls(objective, rows, costs, periods, bool(calibrated), codes)

    def take(self, rows: Any) -> Self:
        costs = self.costs and self.costs.take(rows)
        periods, entities = take(self.periods, rows), take(self.entities, rows)
        kept = self.rows.take(rows)
        return replace(self, rows=kept, costs=costs, periods=periods, entities=entities)

    def cap(self, assessed: Assessment) -> Decisions:
        """Hold an assessment of these rows to the capacity, if there is one."""
        flag, share = assessed.eligible, assessed.eligible.astype(np.float64)
        if self.periods is not None:
            flag, share = self.objective.capacity.cap(
                assessed.priority, flag, self.periods, self.rows.weights, self.entities
            )
        return Decisions(flag, share, assessed.priority, assessed.expected_saving)

    def room(self, priority: Floats) -> Floats:
        """Give the share of each row that the capacity admits, whatever the threshold."""
        return self.cap(Assessment(priority, np.ones(len(priority), bool), None)).share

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

    def learns_from_labels(self, rule: Rule) -> bool:
        """Tell whether these rows' labels had a part in what `rule` flags."""
        saving_decides = rule.ranks_by_saving and (
            self.trusts_probabilities or self.periods is not None
        )
        return self.needs_sweep or (self.needs_calibration and saving_decides)

    def solve(self, strict: bool) -> Rule:
        rows, objective = self.rows, self.objective
        if (self.needs_sweep or self.needs_calibration) and not all(rows.class_totals):
            raise InputError(
                "Choosing a rule needs both classes, and these rows hold one class only. "
                "Add rows of the other class, or give a fixed cutoff."
            )
        calibration = None
        if self.needs_calibration:
            calibration = Calibration.of_rows(rows)
        cutoff = -math.inf if objective.cutoff is None else objective.cutoff
        min_saving = 0.0 if self.trusts_probabilities else -math.inf
        rule = Rule(objective, cutoff, min_saving, self.calibrated, calibration)
        if not self.needs_sweep:
            return rule
        best = self._tune(rule)
        if rule.ranks_by_saving and best.rule != rule:
            best = self._with_bonus(rule, best)
        if strict and best.shortfall:
            raise InputError(self._explain(best))
        return best.rule

    def _with_bonus(self, rule: Rule, best: _Attempt) -> _Attempt:
        """A floor counts cases, so it is met most cheaply by valuing each catch a little more."""
        assert self.costs is not None
        usual = np.broadcast_to(self.costs.miss, len(self.rows))[self.rows.labels].mean() or 1
        for factor in _BONUS_FACTORS:
            if factor > 10 and not best.shortfall:
                break
            tried = self._tune(replace(rule, bonus=float(f"{usual * factor:.2g}")))
            best = max(best, tried, key=lambda found: (-found.shortfall, found.merit))
        return best

    def _sweep(self, priority: Floats, also: float) -> Sweep:
        """Only a positive's priority is worth trying: lower ones just add false alarms."""
        rows = replace(self.rows, scores=priority)
        room: Floats | float = 1.0
        # Whether a flag pays does not depend on the capacity, so there every row is evidence.
        if self.periods is not None and (self.objective.goal != "cost" or self.objective.floors):
            room = self.room(priority)
        reachable = priority[rows.weigh(rows.labels * room) > 0]
        return Sweep(rows, room, np.unique(np.r_[reachable, also, math.inf])[::-1])

    def _tune(self, rule: Rule) -> _Attempt:
        if self.trusts_probabilities:
            assessed = rule.assess(self.rows.scores, self.costs)
            break_even = float(assessed.priority.min(where=assessed.eligible, initial=math.inf))
            sweep = self._sweep(assessed.priority, break_even)
            merit = sweep.flagged_sum(assessed.expected_saving)
        else:
            sweep = self._sweep(self.rows.scores, break_even := math.inf)
            merit = sweep.merit(self.objective)
        floors = self.objective.floors
        measure = sweep.lower_limit if self.objective.confident else sweep.rate
        reached = {name: measure(name) for name in floors}
        shortfall = np.max([0 * merit, *(floors[n] - reached[n] for n in floors)], axis=0)
        shortfall[shortfall <= _ROUNDING] = 0
        merit[shortfall > shortfall.min()] = -np.inf
        best = int(np.argmax(merit >= merit.max() - _ROUNDING * abs(merit.max())))
        pays_already = not rule.bonus and not shortfall[sweep.thresholds == break_even][0]
        if not (self.trusts_probabilities and pays_already):
            threshold = _halfway_down(float(sweep.thresholds[best]), sweep.rows.scores)
            rule = replace(rule.with_threshold(threshold), floors_met=not shortfall[best])
        at_best = {name: float(rates[best]) for name, rates in reached.items()}
        return _Attempt(rule, float(shortfall[best]), float(merit[best]), at_best)

    def _explain(self, nearest: _Attempt) -> str:
        objective = self.objective
        reached = (f"{name} {100 * rate:.4g}%" for name, rate in nearest.reached.items())
        within = f" within a capacity of {objective.capacity}" if objective.capacity else ""
        ways = (
            ", or raise the capacity" * bool(within) + ", or drop --confident" * objective.confident
        )
        return (
            f"No cutoff gives {objective.describe_floors()}{within}. The nearest gives "
            f"{' and '.join(reached)}, on {len(self.rows.events):,} positives. "
            f"Lower the floor{ways}."
        )


def _check_signs(objective: Objective, costs: RowCosts, rows: ScoredRows) -> None:
    if np.ndim(costs.miss) and rows.labels.any() and not costs.miss[rows.labels].any():
        raise InputError(
            f"No positive row has a value above 0 in {objective.columns[0]!r}, so no miss would "
            "cost anything. If losses are written as negative amounts, reverse their sign."
        )


def _halfway_down(threshold: float, priority: Floats) -> float:
    """Halfway to the next lower priority: the same flags, and room for new rows on either side."""
    below = float(np.where(priority < threshold, priority, -math.inf).max())
    halfway = threshold / 2 + below / 2
    return halfway if below < halfway < threshold else threshold


@documented(GLOSSARY)
def choose_rule(
    y: ArrayLike,
    scores: ArrayLike,
    objective: ObjectiveLike = None,
    *,
    calibrated: bool = False,
    table: Any = None,
    times: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    prevalence: float | None = None,
    positive: object = None,
    strict: bool = True,
) -> Rule:
    """Find the rule that best serves an objective, by an exact search over all cutoffs.

    The scores must come from a model that did not train on these rows. The rule will look better on
    them than on new rows, so report on it with `baserate.evaluate`.

    Returns:
        The rule.

    Examples:
        >>> print(choose_rule([0, 0, 1, 0, 1], [1, 2, 6, 7, 9]).describe())
        Flag a row when its score is at least 4.
    """
    rows = ScoredRows.of(y, scores, sample_weight, groups, positive).restated(prevalence)
    return ThresholdSearch.of(objective, rows, table, times, calibrated).solve(strict)
