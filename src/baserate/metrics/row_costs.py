"""What each outcome costs, as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baserate._utils.validation import Floats, check_counts
from baserate.errors import InputError
from baserate.metrics.inputs import Flags, check_length, check_sizes


@dataclass(frozen=True)
class RowCosts:
    """The cost of an unflagged positive, of a flagged negative, and of any flagged row.

    Each is one number, or an array with a number for each row.
    """

    miss: Any
    false_alarm: Any = 0.0
    review: Any = 0.0

    def __post_init__(self) -> None:
        for name, cost in list(vars(self).items()):
            called = f"The cost {name!r}"
            object.__setattr__(self, name, check_sizes(check_counts(cost, called), called)[()])

    @classmethod
    def of(cls, costs: Any, table: Any = None) -> Self:
        """Take RowCosts as they are, and resolve Costs on the table."""
        if isinstance(costs, cls):
            return costs
        if not hasattr(costs, "resolve"):
            raise InputError(f"costs must be like Costs(miss=20, review=1), and got {costs!r}.")
        return costs.resolve(table)

    def check_rows(self, rows: int) -> None:
        for name, cost in vars(self).items():
            if np.ndim(cost):
                check_length(cost, f"The cost {name!r}", rows)

    def take(self, rows: Any) -> Self:
        return type(self)(*(cost[rows] if np.ndim(cost) else cost for cost in vars(self).values()))

    def stakes(self, labels: Flags) -> tuple[Floats, Floats]:
        """What each row costs when it is left alone, and when it is flagged."""
        self.check_rows(len(labels))
        return labels * self.miss, ~labels * self.false_alarm + self.review

    def saving(self, chance: Any) -> Floats:
        """What flagging each row saves, given its chance of being positive (or its label)."""
        self.check_rows(len(chance))
        return chance * self.miss - (1 - chance) * self.false_alarm - self.review


def take(values: Any, rows: Any) -> Any:
    """Some rows of an array or of costs, where there may be none at all."""
    if isinstance(values, RowCosts):
        return values.take(rows)
    return None if values is None else values[rows]
