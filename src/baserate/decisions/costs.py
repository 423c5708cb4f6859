"""What mistakes and reviews cost."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from baserate._utils.validation import Floats
from baserate.errors import InputError
from baserate.metrics.inputs import as_column
from baserate.metrics.row_costs import RowCosts
from baserate.options.base import suggestion
from baserate.options.decision import cost as parse_cost
from baserate.tables.names import match_names, shown


@dataclass(frozen=True)
class Costs:
    """State what mistakes and reviews cost, each as a number or as the name of a column.

    Parameters:
        miss: The cost of an event that is not flagged. Given alone as a number, it counts in false
            alarms. A negative cell is a refund, so missing it loses nothing.
        false_alarm: The cost of a flag on a non-event.
        review: The cost of any flag, right or wrong.

    Examples:
        >>> print(Costs(miss="amount", review=5))
        a miss costs the row's amount and a review costs 5
    """

    miss: float | str | None = None
    false_alarm: float | str | None = None
    review: float | str | None = None

    def __post_init__(self) -> None:
        for name, given in self._stated().items():
            try:
                object.__setattr__(self, name, parse_cost(given))
            except ValueError as wanted:
                raise InputError(f"The cost {name!r} must be {wanted}: got {given!r}.") from None
        if not self.miss:
            raise InputError(
                "If a miss costs nothing, no flag is worth raising. Give its cost as a number "
                "above 0 or a column: --miss-cost, or Costs(miss=...)."
            )
        if self.false_alarm is None and self.review is None and not self.columns:
            object.__setattr__(self, "false_alarm", 1.0)

    def _stated(self) -> dict[str, Any]:
        costs = {declared.name: getattr(self, declared.name) for declared in fields(self)}
        return {name: cost for name, cost in costs.items() if cost is not None}

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns that `resolve` needs."""
        return tuple(dict.fromkeys(c for c in self._stated().values() if isinstance(c, str)))

    @property
    def break_even(self) -> float | None:
        """The probability above which a flag pays. None when it differs by row."""
        if self.columns:
            return None
        costs = self.resolve()
        return float((costs.false_alarm + costs.review) / (costs.false_alarm + costs.miss))

    def resolve(self, table: Any = None, *, first_row: int = 1) -> RowCosts:
        """Look up the columns that the costs name.

        Parameters:
            table: A data frame, or a mapping of names to arrays.
            first_row: The number that messages give the first row.

        Returns:
            The costs as numbers.
        """
        costs = {
            name: _read_costs(table, cost, name, first_row) if isinstance(cost, str) else cost
            for name, cost in self._stated().items()
        }
        return RowCosts(**costs)

    def __str__(self) -> str:
        *first, last = (
            f"a {name.replace('_', ' ')} costs "
            + (f"the row's {cost}" if isinstance(cost, str) else f"{cost:,.10g}")
            for name, cost in self._stated().items()
        )
        return f"{', '.join(first)} and {last}" if first else last


def _find_column(table: Any, column: str) -> Any:
    """Letter case and stray spaces do not matter, as long as only one column matches."""
    if hasattr(table, "collect"):
        raise InputError(f"The cost column {column!r} is in a lazy frame. Collect the frame first.")
    listed = table if isinstance(table, Mapping) else getattr(table, "column_names", None)
    listed = getattr(table, "columns", None) if listed is None else listed
    if listed is None:
        raise InputError(
            f"The costs name the column {column!r}, so they need a data frame that holds it. "
            "Pass one, or give the costs as numbers."
        )
    names = {str(name): name for name in listed}
    if found := match_names([column], known := list(names)):
        return table[names[found[column]]]
    raise InputError(
        f"The costs name the column {column!r}, and the table has only: "
        f"{shown(known)}.{suggestion(column, known)}"
    )


def _read_costs(table: Any, column: str, role: str, first_row: int) -> Floats:
    where = f"The {role.replace('_', ' ')} cost column {column!r}"
    cells = as_column(_find_column(table, column), where)
    try:
        if cells.dtype.kind in "mM":
            raise TypeError("it holds times")
        costs = cells.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where} must hold numbers: {error}.") from None
    faults = {"blank": np.isnan(costs), "infinite": np.isinf(costs)}
    if role != "miss":
        faults["negative"] = costs < 0
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(
                f"{where} is {fault} in data row {first_row + rows.argmax():,} "
                f"({np.count_nonzero(rows):,} in all). Give every row a cost of 0 or more, "
                "or use one number for all rows."
            )
    return np.maximum(costs, 0)
