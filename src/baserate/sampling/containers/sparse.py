"""SciPy sparse matrices and arrays, of any format."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from baserate.errors import InputError
from baserate.sampling.containers.arithmetic import blend, narrow
from baserate.sampling.containers.base import CellKind, Container, ContainerColumn, Mask
from baserate.sampling.plan import RowIndices, RowPlan


class Sparse(Container):
    def __init__(self, matrix: Any) -> None:
        if not sparse.issparse(matrix) or matrix.ndim != 2:
            raise InputError("A sparse input must have two dimensions: rows and columns.")
        self.format, self.shape, self.csr = matrix.format, matrix.shape, matrix.tocsr()
        if not self.csr.has_canonical_format:
            self.csr = self.csr.copy()
            self.csr.sum_duplicates()

    @property
    def cells_per_row(self) -> float:
        return 2 * self.csr.nnz / max(1, len(self))

    @cached_property
    def kinds(self) -> list[CellKind]:
        return [CellKind.NUMBER] * self.width

    def column(self, position: int) -> ContainerColumn:
        return ContainerColumn(self.csr[:, [position]].toarray().ravel())

    def cells(self, position: int, rows: RowIndices) -> list[Any]:
        return self.column(position).values[rows].tolist()

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        matrix = self.csr if rows is None else self.csr[rows]
        if columns != range(self.width):
            matrix = matrix[:, list(columns)].sorted_indices()
        return sparse.csr_array(matrix, dtype=float)

    def as_array(self) -> Any:
        return self.csr

    def take(self, rows: RowIndices, synthetic: Mask | None = None) -> Any:
        return self.csr[rows].asformat(self.format)

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        if plan.partners is None or plan.steps is None:
            new = sparse.csr_array(self.csr[plan.seeds] if plan.values is None else plan.values)
            new.data = narrow(new.data, self.csr.dtype)
        else:
            new = self._between(plan.seeds, plan.partners, plan.steps)
        if plan.donors:
            new = self._donated(new, plan)
        new.eliminate_zeros()
        is_whole = np.array_equal(plan.kept, np.arange(len(self)))
        stacked = sparse.vstack([self.csr if is_whole else self.csr[plan.kept], new], format="csr")
        return type(self.csr)(stacked).asformat(self.format)

    def _between(self, seeds: RowIndices, partners: RowIndices, steps: Any) -> Any:
        """Line up the cells of each pair of parents, and interpolate those."""
        from baserate._utils.jit import read_only
        from baserate.sampling.containers.segments import line_up

        csr = self.csr
        sizes, cells = (
            np.diff(csr.indptr),
            csr.data if csr.dtype.itemsize <= 8 else csr.data.astype(float),
        )
        room = int(sizes[seeds].sum() + sizes[partners].sum())
        starts, columns = np.zeros(len(seeds) + 1, np.intp), np.empty(room, csr.indices.dtype)
        ends = np.zeros((3, room), cells.dtype)
        given = tuple(map(read_only, (csr.indptr, csr.indices, cells)))
        line_up(given, seeds, partners, starts, columns, ends)
        used, along = slice(starts[-1]), np.repeat(steps, np.diff(starts))
        values = blend(ends[0, used], ends[1, used], along) if starts[-1] else cells[:0]
        starts = starts.astype(columns.dtype if room < 2**31 else np.intp)
        return sparse.csr_array((values, columns[used], starts), shape=(len(seeds), self.width))

    def _donated(self, new: Any, plan: RowPlan) -> Any:
        positions = np.array(list(plan.donors))
        new.data[np.isin(new.indices, positions)] = 0
        cells = np.column_stack([self.column(j).values[rows] for j, rows in plan.donors.items()])
        rows, places = cells.nonzero()
        return new + sparse.csr_array((cells[rows, places], (rows, positions[places])), new.shape)
