"""What each outcome costs, as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baserate.metrics.inputs import check_length
from baserate.stats.checks import Floats, check_counts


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
            object.__setattr__(self, name, check_counts(cost, f"The cost {name!r}")[()])

    def check_rows(self, rows: int) -> None:
        for name, cost in vars(self).items():
            if np.ndim(cost):
                check_length(cost, f"The cost {name!r}", rows)

    def take(self, rows: Any) -> Self:
        return type(self)(*(cost[rows] if np.ndim(cost) else cost for cost in vars(self).values()))

    def saving(self, chance: Any) -> Floats:
        """What flagging each row saves, given its chance of being positive (or its label)."""
        self.check_rows(len(chance))
        return chance * self.miss - (1 - chance) * self.false_alarm - self.review
