"""A decision rule: from scores to flags."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, restoring
from baserate.decisions.calibration import Calibration
from baserate.decisions.objective import GLOSSARY, Objective
from baserate.metrics.inputs import Codes, Flags, as_numbers, as_weights, check_probabilities
from baserate.metrics.row_costs import RowCosts


@dataclass(frozen=True)
class Assessment:
    """Hold what a rule says of each row alone, before any capacity. Batches may be assessed apart.

    Attributes:
        priority: The score, or the expected saving where costs differ by row.
        eligible: Whether the row passes the rule's thresholds.
        expected_saving: What flagging the row should save, if there are costs.

    Examples:
        >>> Rule(Objective(), cutoff=0.5).assess([0.2, 0.7]).eligible.tolist()
        [False, True]
    """

    priority: Floats
    eligible: Flags
    expected_saving: Floats | None

    def without(self, blocked: Flags) -> Self:
        """Leave out rows, such as those of cards that are blocked already.

        Parameters:
            blocked: Whether each row is left out.

        Returns:
            An assessment in which those rows rank last, are not flagged, and use no capacity.
        """
        priority = np.where(blocked, -math.inf, self.priority)
        return replace(self, priority=priority, eligible=self.eligible & ~blocked)


@dataclass(frozen=True)
class Decisions:
    """Hold what a rule decides for each row, in the order of the input.

    Attributes:
        flag: Whether the row is flagged.
        share: The part of the row that is flagged, which figures should count. It differs from
            `flag` only at the edge of a capacity, for ties and for weighted rows.
        priority: The score, or the expected saving where costs differ by row.
        expected_saving: What flagging the row should save, if there are costs.

    Examples:
        >>> decided = Rule(Objective(capacity=1)).apply([0.2, 0.7, 0.4])
        >>> decided.flag.tolist(), decided.rank.tolist()
        ([False, True, False], [3, 1, 2])
    """

    flag: Flags
    share: Floats
    priority: Floats
    expected_saving: Floats | None

    @cached_property
    def rank(self) -> Codes:
        """1 for the row to look at first. The earlier row wins a tie."""
        rank = np.empty(len(self.priority), np.intp)
        rank[np.argsort(-self.priority, kind="stable")] = np.arange(1, len(rank) + 1)
        return rank


@dataclass(frozen=True)
class Rule:
    """Turn scores into flags. Make one with `choose_rule`.

    A row is flagged if its score is at least `cutoff`, its expected saving is above `min_saving`,
    and it fits in the capacity.

    Attributes:
        objective: What the rule was chosen for, with its costs and capacity.
        cutoff: The lowest score that is flagged.
        min_saving: The expected saving that a flagged row must exceed.
        calibrated: Whether the scores are probabilities.
        calibration: What makes them so, where they are not and the costs need it.
        floors_met: False if no cutoff reached the floors, and this one came nearest.
        bonus: What is added to the value of each catch, so that a floor on the number of catches is
            met most cheaply.

    Examples:
        >>> from baserate.decisions import Costs
        >>> rule = Rule(Objective(Costs("amount", review=5)), min_saving=0, calibrated=True)
        >>> rule.apply([0.5, 0.02], {"amount": [8, 900]}).flag.tolist()
        [False, True]
    """

    objective: Objective
    cutoff: float = -math.inf
    min_saving: float = -math.inf
    calibrated: bool = False
    calibration: Calibration | None = None
    floors_met: bool = True
    bonus: float = 0.0

    @documented(GLOSSARY)
    def assess(self, scores: ArrayLike, table: Any = None, *, first_row: int = 1) -> Assessment:
        """Judge each row alone, before any capacity.

        Returns:
            Each row's priority, and whether it passes the thresholds.
        """
        numbers = as_numbers(scores, "scores")
        if self.objective.costs is None:
            return Assessment(numbers, self.passes(numbers), None)
        if not isinstance(table, RowCosts):
            table = self.objective.costs.resolve(table, first_row=first_row)
        chance = self.calibration.apply(numbers) if self.calibration else numbers
        check_probabilities(chance)
        saving = table.saving(chance)
        worth = saving + self.bonus * chance if self.bonus else saving
        priority = worth if self.ranks_by_saving else numbers
        return Assessment(priority, self.passes(numbers, worth), saving)

    def passes(self, score: Any, worth: Any = None) -> Any:
        """Apply the thresholds to one row's numbers, or to arrays.

        Parameters:
            score: The score.
            worth: The expected saving with the `bonus`, if there are costs.

        Returns:
            Whether the row may be flagged.
        """
        high = score >= self.cutoff
        return high if worth is None else high & (worth > self.min_saving)

    @documented(GLOSSARY)
    def cap(
        self,
        assessed: Assessment,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        entities: ArrayLike | None = None,
    ) -> Decisions:
        """Hold assessed rows to the capacity.

        Parameters:
            assessed: What `assess` gave, for all the rows of a period together.

        Returns:
            The decisions.
        """
        flag, share = assessed.eligible, assessed.eligible.astype(np.float64)
        if capacity := self.objective.capacity:
            periods, weights = (
                capacity.periods(times, len(flag)),
                as_weights(sample_weight, len(flag)),
            )
            flag, share = capacity.cap(assessed.priority, flag, periods, weights, entities)
        return Decisions(flag, share, assessed.priority, assessed.expected_saving)

    @documented(GLOSSARY)
    def apply(
        self,
        scores: ArrayLike,
        table: Any = None,
        *,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        entities: ArrayLike | None = None,
    ) -> Decisions:
        """Decide on every row. A capacity counts a row's weight as that many cases.

        Returns:
            The decisions.
        """
        return self.cap(self.assess(scores, table), times, sample_weight, entities)

    @property
    def ranks_by_saving(self) -> bool:
        """Whether priority is the expected saving, as when costs differ by row, or the score."""
        return bool(self.objective.columns) and self.objective.goal in ("cost", "cutoff")

    def with_threshold(self, threshold: float) -> Self:
        """Copy the rule with another threshold.

        Parameters:
            threshold: The lowest priority to flag.

        Returns:
            The new rule.
        """
        if self.ranks_by_saving:
            return replace(self, min_saving=math.nextafter(threshold, -math.inf))
        return replace(self, cutoff=threshold, min_saving=-math.inf)

    def describe(self) -> str:
        """Say what the rule does. `objective.describe()` says why.

        Returns:
            A sentence or two in plain words.
        """
        score = "probability" if self.calibrated else "score"
        order = "expected saving" if self.ranks_by_saving else score
        capacity, costs = self.objective.capacity, self.objective.costs
        test = self._describe_test(score)
        if self.cutoff == math.inf or self.min_saving > 1e308:
            action = "Flag nothing: no cutoff did better."
        elif self.min_saving == 0 and costs and (costs.break_even or 0) >= 1:
            action = "Flag nothing: a review costs as much as a miss, or more."
        elif test is None:
            top = f"the rows of highest {order}, up to {capacity}"
            action = f"Flag {top if capacity else 'every row'}."
        else:
            cap = f", up to {capacity}, highest {order} first" if capacity else ""
            action = f"Flag a row when {test}{cap}."
        unmet = f" No cutoff reached {self.objective.describe_floors()}; this one came nearest."
        return action if self.floors_met else action + unmet

    def _describe_test(self, score: str) -> str | None:
        costs = self.objective.costs
        if costs is None or self.min_saving == -math.inf:
            return f"its {score} is at least {self.cutoff:.6g}" if self.cutoff > -math.inf else None
        if self.min_saving or self.bonus:
            bonus = f", with {self.bonus:,.12g} added to the value of a catch," * bool(self.bonus)
            return f"its expected saving{bonus} is above {self.min_saving:,.6g}"
        if costs.break_even is not None:
            return f"its probability is above {costs.break_even:.4g}"
        miss, false_alarm, review = (
            cost if isinstance(cost, str) else f"{cost or 0:,.10g}"
            for cost in (costs.miss, costs.false_alarm, costs.review)
        )
        terms = [review] * bool(costs.review)
        terms += [f"(1 − probability) × {false_alarm}"] * bool(costs.false_alarm)
        return f"probability × {miss} is above {' + '.join(terms) or 0}"

    def __str__(self) -> str:
        return f"{self.describe()} {self.objective.describe()}"

    def state(self) -> dict[str, Any]:
        """Export the rule for a model file.

        Returns:
            Plain numbers, text and arrays.
        """
        return {
            "objective": self.objective.state(),
            "thresholds": np.array([self.cutoff, self.min_saving]),  # JSON has no infinity.
            "calibrated": self.calibrated,
            "calibration": self.calibration and self.calibration.state(),
            "floors_met": self.floors_met,
            "bonus": self.bonus,
        }

    @classmethod
    @documented(GLOSSARY)
    def from_state(cls, state: Any) -> Self:
        """Restore a rule from a model file.

        Returns:
            The rule.
        """
        with restoring("rule"):
            cutoff, min_saving, bonus = map(float, [*state["thresholds"], state["bonus"]])
            calibrated, floors_met, stored = (
                state[name] for name in ("calibrated", "floors_met", "calibration")
            )
            switches = isinstance(calibrated, bool) and isinstance(floors_met, bool)
            if (
                math.isnan(cutoff)
                or math.isnan(min_saving)
                or not (math.isfinite(bonus) and switches)
            ):
                raise ValueError("a threshold or a switch has no value")
        objective = Objective.from_state(state.get("objective"))
        calibration = None if stored is None else Calibration.from_state(stored)
        return cls(objective, cutoff, min_saving, calibrated, calibration, floors_met, bonus)
