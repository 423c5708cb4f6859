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
        stacked = sparse.vstack([self.csr[plan.kept], new], format="csr")
        return type(self.csr)(stacked).asformat(self.format)

    def _between(self, seeds: RowIndices, partners: RowIndices, steps: Any) -> Any:
        """Line up the cells of each distinct pair of parents, once, and interpolate those."""
        pairs, pair_of = np.unique(seeds * len(self) + partners, return_inverse=True)
        first, second = self.csr[pairs // len(self)], self.csr[pairs % len(self)]
        union = _numbered(first, 1) + _numbered(second, 1j)
        ends = [
            sparse.csr_array(
                (
                    np.insert(parent.data, 0, 0)[places.astype(np.intp)],
                    union.indices,
                    union.indptr,
                ),
                shape=union.shape,
            )[pair_of]
            for parent, places in ((first, union.data.real), (second, union.data.imag))
        ]
        new = ends[0]
        if new.nnz:
            new.data = blend(new.data, ends[1].data, np.repeat(steps, np.diff(new.indptr)))
        return new

    def _donated(self, new: Any, plan: RowPlan) -> Any:
        positions = np.array(list(plan.donors))
        new.data[np.isin(new.indices, positions)] = 0
        cells = np.column_stack([self.column(j).values[rows] for j, rows in plan.donors.items()])
        rows, places = cells.nonzero()
        return new + sparse.csr_array((cells[rows, places], (rows, positions[places])), new.shape)


def _numbered(matrix: Any, unit: complex) -> Any:
    """The same pattern, with each cell's place in `matrix.data`, counted from 1, times `unit`."""
    places = np.arange(1, matrix.nnz + 1) * complex(unit)
    return sparse.csr_array((places, matrix.indices, matrix.indptr), shape=matrix.shape)
