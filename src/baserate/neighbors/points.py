"""Rows as points, and the distance between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import read_only
from baserate.neighbors import kernels

RowIndices = NDArray[np.intp]
Floats = NDArray[np.float64]

FLOAT32_WORTH_KEEPING = 2**20  # cells; below this, a copy is cheaper than compiling again
MOST_LEVELS = 32


@dataclass(frozen=True)
class Points:
    """A matrix, dense or CSR, with a weight for each column.

    The squared distance between two rows adds up (weight × difference)² over the columns, in
    float64 and from left to right. In a `categorical` column, any difference counts as 1. Columns
    that either row lacks are skipped, and the sum is scaled up to the full width. Rows that share
    no column are infinitely far apart, and never neighbours.
    """

    values: Any
    weights: Floats
    categorical: NDArray[np.bool_]
    plain: int  # so many leading columns hold neither categories nor NaN
    largest: float

    @classmethod
    def of(cls, values: Any, weights: Any = None, categorical: Any = None) -> "Points":
        """Points for a matrix of numbers. Categories are whole-number codes; NaN is missing."""
        width = np.shape(values)[1]
        special = np.zeros(width, bool) if categorical is None else np.asarray(categorical, bool)
        values = _storage(values, bool(special.any()))
        cells = values if isinstance(values, np.ndarray) else values.data
        largest = max(float(cells.max(initial=0)), -float(cells.min(initial=0)))
        irregular = special
        if np.isnan(largest):
            largest = max(np.nanmax(cells, initial=0), -np.nanmin(cells, initial=0))
            irregular = special | np.isnan(cells).any(axis=0)
        plain = int(irregular.argmax()) if irregular.any() else width
        weights = np.ones(width) if weights is None else np.array(weights, float)
        return cls(values, weights, special, plain, float(largest))

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def caps(self) -> Floats:
        """The most that each column can add to a squared distance."""
        return np.where(self.categorical, self.weights * self.weights, np.inf)

    @cached_property
    def arrays(self) -> Any:
        """The values in the form that the kernels take."""
        if not self.is_sparse:
            return read_only(self.values)
        starts, columns = self.values.indptr.astype(np.intp), self.values.indices.astype(np.intp)
        return read_only(starts), read_only(columns), read_only(self.values.data)

    def weighted(self, weights: Floats) -> "Points":
        return replace(self, weights=weights)

    def take(self, rows: RowIndices) -> "Points":
        return replace(self, values=self.values[rows])

    def like(self, other: "Points") -> "Points":
        """These points, stored as `other` is: dense or sparse."""
        if self.is_sparse == other.is_sparse:
            return self
        stored = self.values.toarray() if self.is_sparse else type(other.values)(self.values)
        return replace(self, values=stored)

    def squared_distances(
        self, rows: RowIndices, other: "Points", other_rows: RowIndices
    ) -> Floats:
        """Between `rows[i]` of these points and `other_rows[i]` of the others, for each i."""
        mine, theirs = self.arrays, other.like(self).arrays
        pairs = np.ascontiguousarray(rows, np.intp), np.ascontiguousarray(other_rows, np.intp)
        if self.is_sparse:
            return kernels.sparse_pairs(mine, theirs, *pairs, self.weights)
        plain = min(self.plain, other.plain)
        return kernels.dense_pairs(mine, theirs, *pairs, self.weights, self.caps, plain)

    def features(self) -> Any:
        """A matrix without gaps for a scikit-learn estimator, with about the same distances.

        Missing numbers take their column's mean. The commonest categories become indicators.
        """
        if self.is_sparse:
            return self.values.multiply(self.weights).tocsr()
        if self.plain == self.width:
            return self.values if (self.weights == 1).all() else self.values * self.weights
        numbers = np.ma.masked_invalid(self.values[:, ~self.categorical])
        centred = (numbers - numbers.mean(axis=0)).filled(0) if numbers.size else numbers.data
        blocks = [centred * self.weights[~self.categorical]]
        for position in np.flatnonzero(self.categorical):
            codes = self.values[:, position]
            levels, counts = np.unique(codes, return_counts=True)
            commonest = levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
            blocks.append((codes[:, None] == commonest) * (self.weights[position] / np.sqrt(2)))
        return np.hstack(blocks)


def _storage(values: Any, has_categories: bool) -> Any:
    if hasattr(values, "tocsr"):
        from scipy import sparse

        mostly_zeros = 4 * values.nnz < np.prod(values.shape, dtype=float)
        values = sparse.csr_array(values, dtype=float)
        if mostly_zeros and not has_categories and not np.isnan(values.data).any():
            return values if values.has_canonical_format else sparse.csr_array(values.tocoo())
        values = values.toarray()
    values = np.asarray(values)
    narrow = values.dtype == np.float32 and values.size > FLOAT32_WORTH_KEEPING
    return np.ascontiguousarray(values, np.float32 if narrow else np.float64)
