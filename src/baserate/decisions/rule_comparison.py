"""Compare two sets of flags on the same rows, in money and in the rows that they disagree on."""

from dataclasses import dataclass, replace

import numpy as np

from baserate.decisions.rule_evaluation import RuleEvaluation, RuleOutcome
from baserate.metrics.evaluation import Evaluation
from baserate.metrics.inputs import Flags
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import ScoredRows
from baserate.stats import Estimate, clustered_total
from baserate.stats.totals import usual_size


@dataclass(frozen=True)
class FlaggedAlone:
    """The rows that only one model flags, the positives among them, and their saving."""

    rows: float
    positives: float
    saving: float | None


@dataclass(frozen=True)
class RuleComparison:
    """Two models' rules on the same rows.

    Attributes:
        first: The first model's rule, and what it achieves.
        second: The same for the second.
        saving_difference: What the first saves, less what the second does. None without costs.
        only_first: The rows that the first flags and the second does not.
        only_second: The reverse.
    """

    first: RuleOutcome
    second: RuleOutcome
    saving_difference: Estimate | None
    only_first: FlaggedAlone
    only_second: FlaggedAlone

    @property
    def winner(self) -> str | None:
        """The model that is shown to save more: "first", "second" or None."""
        if (difference := self.saving_difference) is None:
            return None
        return "first" if difference.low > 0 else "second" if difference.high < 0 else None


def paired_saving(
    rows: ScoredRows, costs: RowCosts, first: np.ndarray, second: np.ndarray, level: float = 0.95
) -> Estimate:
    """Estimate what flagging the shares `first` saves over flagging the shares `second`."""
    loss, fee = costs.stakes(rows.labels)
    if np.array_equal(first, second):
        return Estimate(0.0, 0.0, 0.0, "the same flags", level)
    # Other rows could hold one more event that only one of the two catches.
    unseen = usual_size(rows.by_unit(loss)) or float(np.max(fee))
    gains = rows.by_unit((loss - fee) * (first - second))
    return clustered_total(gains, rows.by_unit(1), level, (unseen, unseen))


def compare_rules(
    ranking: Evaluation,
    costs: RowCosts | None,
    evaluated: tuple[RuleEvaluation, RuleEvaluation],
    flags: tuple[Flags, Flags],
) -> RuleComparison:
    """Pair two rules. `flags` are their own decisions, before any correction for optimism."""
    rows, (first, second), difference = ranking.scored, evaluated, None
    if costs and first.outcome.cost and second.outcome.cost:
        paired = paired_saving(rows, costs, 1.0 * first.flags, 1.0 * second.flags, ranking.level)
        own = paired_saving(rows, costs, 1.0 * flags[0], 1.0 * flags[1], ranking.level)
        value = second.outcome.cost.total.value - first.outcome.cost.total.value
        # The corrections are uncertain too, so the interval spans the difference without them.
        low, high = min(paired.low, own.low, value), max(paired.high, own.high, value)
        difference = replace(paired, value=value, low=low, high=high)

    def alone(marked: Flags) -> FlaggedAlone:
        weights = rows.weigh(marked)
        saving = float(weights @ costs.saving(1.0 * rows.labels)) if costs else None
        return FlaggedAlone(float(weights.sum()), float(weights @ rows.labels), saving)

    only = alone(flags[0] & ~flags[1]), alone(flags[1] & ~flags[0])
    return RuleComparison(first.outcome, second.outcome, difference, *only)
