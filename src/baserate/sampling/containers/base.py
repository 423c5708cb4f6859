"""What every container offers, and the work that is the same for all that hold columns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.sampling.containers.arithmetic import blend, narrow
from baserate.sampling.plan import RowIndices, RowPlan

Mask = NDArray[np.bool_]
CELLS_READ_AT_ONCE = 2**21  # A larger frame goes by the column, so that it is not held twice.


class CellKind(Enum):
    NUMBER = "number"
    TIME = "time"
    CATEGORY = "category"


@dataclass(frozen=True)
class ContainerColumn:
    """Cells as numbers: themselves, ticks of the clock, or a code for each category."""

    values: NDArray[Any]
    missing: Mask | None = None

    def floats(self, rows: RowIndices | slice = slice(None)) -> NDArray[Any]:
        values = self.values[rows]
        return values if self.missing is None else np.where(self.missing[rows], np.nan, values)


@dataclass(frozen=True)
class NewCells:
    """One column of the new rows: copies of `donors`, but `values` wherever `computed`."""

    donors: RowIndices
    values: NDArray[Any] | None = None
    computed: Mask | None = None


class Cells(ABC):
    """Rows that can be measured. `names` is None where columns have only positions."""

    shape: tuple[int, ...]
    names: list[Any] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def cells_per_row(self) -> float:
        return self.width

    @property
    @abstractmethod
    def kinds(self) -> list[CellKind]: ...

    @abstractmethod
    def column(self, position: int) -> ContainerColumn: ...

    @cached_property
    def _numbers(self) -> NDArray[np.float64] | None:
        """A frame of plain numbers as floats, in one call: a wide one is slow by the column."""
        return None

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        """Floats for some columns, with NaN in missing cells. Do not write to the result."""
        chosen = slice(None) if rows is None else rows
        if (
            len(columns) == self.width
            and len(self) * self.width <= CELLS_READ_AT_ONCE
            and self._numbers is not None
        ):
            return self._numbers[chosen]
        matrix = np.empty((len(self) if rows is None else len(rows), len(columns)))
        together = np.empty((min(8, len(columns)), len(matrix)))  # a cache line of each row
        for start in range(0, len(columns), 8):
            group = columns[start : start + 8]
            for line, position in zip(together, group, strict=False):
                line[:] = self.column(position).floats(chosen)
            matrix[:, start : start + 8] = together[: len(group)].T
        return matrix


class Container(Cells):
    """A caller's table or array, in which a plan can be carried out."""

    data: Any

    @abstractmethod
    def cells(self, position: int, rows: RowIndices) -> list[Any]:
        """Some cells of one column, as the caller wrote them."""

    @abstractmethod
    def take(self, rows: RowIndices, synthetic: Mask | None = None) -> Any:
        """Copy rows. `synthetic` marks those that must not take over their source's index."""

    @abstractmethod
    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        """Carry out a plan that has new rows."""

    def as_array(self) -> Any:
        """All cells as one NumPy array, or as a sparse matrix."""
        return np.asarray(self.data)

    def rebuild(self, array: Any) -> Any:
        """Undo `as_array`, for other rows of the same columns."""
        return array

    def apply(self, plan: RowPlan, jobs: int | None = None) -> Any:
        """Carry out `plan`, and give the result in the container that the rows came in."""
        return self.extend(plan, jobs) if len(plan.seeds) else self.take(plan.kept)

    def new_cells(self, position: int, plan: RowPlan) -> NewCells:
        if position in plan.donors or self.kinds[position] is CellKind.CATEGORY:
            return NewCells(plan.donors.get(position, plan.nearer))
        column = self.column(position)
        if plan.partners is None or plan.steps is None:
            given = plan.values[:, position]
            return NewCells(plan.seeds, narrow(given, column.values.dtype), ~np.isnan(given))
        values = blend(column.values[plan.seeds], column.values[plan.partners], plan.steps)
        if column.missing is None:
            return NewCells(plan.nearer, values, np.ones(len(values), bool))
        present = ~(column.missing[plan.seeds] | column.missing[plan.partners])
        return NewCells(plan.nearer, values, present)
