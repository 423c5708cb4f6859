"""What each outcome costs, as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_counts
from baserate.errors import InputError
from baserate.metrics.inputs import GLOSSARY, Flags, check_length, check_sizes


@dataclass(frozen=True)
class RowCosts:
    """Hold costs as numbers. Each is one number, or an array with a number for each row.

    Attributes:
        miss: The cost of an event that is not flagged.
        false_alarm: The cost of a flag on a non-event.
        review: The cost of any flag, right or wrong.

    Examples:
        >>> RowCosts(miss=[100, 10], review=5).saving(np.array([0.2, 0.2])).tolist()
        [15.0, -3.0]
    """

    miss: Any
    false_alarm: Any = 0.0
    review: Any = 0.0

    def __post_init__(self) -> None:
        for name, cost in list(vars(self).items()):
            called = f"The cost {name!r}"
            object.__setattr__(self, name, check_sizes(check_counts(cost, called), called)[()])

    @classmethod
    @documented(GLOSSARY)
    def of(cls, costs: Any, table: Any = None) -> Self:
        """Resolve `Costs` on a table, and take `RowCosts` as they are.

        Returns:
            The costs as numbers.
        """
        if isinstance(costs, cls):
            return costs
        if not hasattr(costs, "resolve"):
            raise InputError(f"costs must be like Costs(miss=20, review=1), and got {costs!r}.")
        return costs.resolve(table)

    def check_rows(self, rows: int) -> None:
        """Refuse an array of costs that has the wrong length.

        Parameters:
            rows: The number of rows.
        """
        for name, cost in vars(self).items():
            if np.ndim(cost):
                check_length(cost, f"The cost {name!r}", rows)

    def take(self, rows: Any) -> Self:
        """Select the costs of some rows.

        Parameters:
            rows: A mask, or positions.

        Returns:
            Their costs.
        """
        return type(self)(*(cost[rows] if np.ndim(cost) else cost for cost in vars(self).values()))

    def stakes(self, labels: Flags) -> tuple[Floats, Floats]:
        """Compute what each row costs under either decision.

        Parameters:
            labels: Whether each row is an event.

        Returns:
            The cost of leaving each row alone, and the cost of flagging it.
        """
        self.check_rows(len(labels))
        return labels * self.miss, ~labels * self.false_alarm + self.review

    def saving(self, chance: Any) -> Floats:
        """Compute what flagging each row is expected to save.

        Parameters:
            chance: Each row's probability, or its label.

        Returns:
            The expected saving, which is negative where a flag does not pay.
        """
        self.check_rows(len(chance))
        return expected_saving(chance, self.miss, self.false_alarm, self.review)


def expected_saving(chance: Any, miss: Any, false_alarm: Any, review: Any) -> Any:
    """Price a flag, for arrays or for a single row's numbers."""
    return chance * miss - (1 - chance) * false_alarm - review


def take(values: Any, rows: Any) -> Any:
    """Some rows of an array or of costs, where there may be none at all."""
    if isinstance(values, RowCosts):
        return values.take(rows)
    return None if values is None else values[rows]
