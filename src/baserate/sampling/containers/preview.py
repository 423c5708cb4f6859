"""The result of a plan, to measure distances on, without holding it beside its matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baserate.sampling.containers import wrap
from baserate.sampling.containers.arrays import Array, extended_blocks
from baserate.sampling.containers.base import CellKind, Cells, Container, ContainerColumn, NewCells
from baserate.sampling.plan import RowIndices, RowPlan

CELLS_AT_ONCE = 2**18


def preview(given: Container, plan: RowPlan, jobs: int | None) -> Cells:
    """Sparse rows and an array of floats are their own matrix, and so are simply made."""
    if not len(plan.seeds) and len(plan) == len(given):
        return given
    if hasattr(given, "csr"):
        return wrap(given.apply(plan, jobs))
    if isinstance(given, Array) and given.data.dtype.kind == "f" and given.data.flags.c_contiguous:
        return Array(Array(given.data).apply(plan, jobs))
    return Preview(given, plan)


class Preview(Cells):
    """Its cells are made when they are read, a few columns at a time."""

    def __init__(self, given: Container, plan: RowPlan) -> None:
        self.given, self.plan, self.names = given, plan, given.names
        self.shape = (len(plan), *given.shape[1:])

    @property
    def kinds(self) -> list[CellKind]:
        return self.given.kinds

    def column(self, position: int) -> ContainerColumn:
        old = self.given.column(position)
        made = len(self.plan.seeds) > 0
        new = self.given.new_cells(position, self.plan) if made else NewCells(self.plan.seeds)
        rows, first = np.concatenate([self.plan.kept, new.donors]), len(self.plan.kept)
        values, missing = old.values[rows], None if old.missing is None else old.missing[rows]
        if new.values is not None and new.computed is not None:
            np.copyto(values[first:], new.values, where=new.computed)
            if missing is not None:
                missing[first:] &= ~new.computed
        return ContainerColumn(values, missing)

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        matrix, step = np.empty((len(self), len(columns))), max(8, CELLS_AT_ONCE // len(self))
        for start in range(0, len(columns), step):
            group, part = columns[start : start + step], matrix[:, start : start + step]
            plain = [self._plain(position) for position in group]
            for places, block in extended_blocks(plain, self.plan.in_columns(group), jobs=1):
                part[:, places] = block
            for place in (place for place, cells in enumerate(plain) if cells is None):
                part[:, place] = self.column(group[place]).floats()
        return matrix if rows is None else matrix[rows]

    def _plain(self, position: int) -> Any:
        if self.kinds[position] is not CellKind.NUMBER:
            return None
        column = self.given.column(position)
        return column.values if column.missing is None else None
