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
    """Rows as points, with a weighted Euclidean distance.

    The squared distance adds up (weight × difference)² over the columns, in float64 and from left
    to right. Columns that either row lacks are skipped, and the sum is scaled up to the full width.
    Rows that share no column are infinitely far apart, and never neighbours.

    Attributes:
        values: The matrix, dense or CSR.
        weights: A weight for each column.
        categorical: The columns in which any difference counts as 1.
        plain: How many leading columns hold neither categories nor NaN.
        largest: The largest absolute value.

    Examples:
        >>> points = Points.of([[0.0, 0.0], [3.0, 4.0]])
        >>> points.squared_distances([0], points, [1]).tolist()
        [25.0]
    """

    values: Any
    weights: Floats
    categorical: NDArray[np.bool_]
    plain: int
    largest: float

    @classmethod
    def of(cls, values: Any, weights: Any = None, categorical: Any = None) -> "Points":
        """Make points of a matrix.

        Parameters:
            values: Numbers, dense or sparse. Categories are whole-number codes, and NaN is missing.
            weights: A weight for each column. By default, 1.
            categorical: A mask of the columns of categories.

        Returns:
            The points.
        """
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
        """The number of columns."""
        return self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        """Whether `values` is CSR."""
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
        """Change the weights.

        Parameters:
            weights: A weight for each column.

        Returns:
            Points that share these values.
        """
        return replace(self, weights=weights)

    def take(self, rows: RowIndices) -> "Points":
        """Copy some of the points.

        Parameters:
            rows: Their positions.

        Returns:
            Those points.
        """
        return replace(self, values=self.values[rows])

    def like(self, other: "Points") -> "Points":
        """Store these points as others are stored: dense or sparse.

        Parameters:
            other: The points to match.

        Returns:
            The same points.
        """
        if self.is_sparse == other.is_sparse:
            return self
        stored = self.values.toarray() if self.is_sparse else type(other.values)(self.values)
        return replace(self, values=stored)

    def squared_distances(
        self, rows: RowIndices, other: "Points", other_rows: RowIndices
    ) -> Floats:
        """Measure pairs of points.

        Parameters:
            rows: The position of each pair's first point, among these.
            other: The points that the second ones are among.
            other_rows: Their positions.

        Returns:
            The squared distance of each pair.
        """
        mine, theirs = self.arrays, other.like(self).arrays
        pairs = np.ascontiguousarray(rows, np.intp), np.ascontiguousarray(other_rows, np.intp)
        if self.is_sparse:
            return kernels.sparse_pairs(mine, theirs, *pairs, self.weights)
        plain = min(self.plain, other.plain)
        return kernels.dense_pairs(mine, theirs, *pairs, self.weights, self.caps, plain)

    def features(self) -> Any:
        """Make a matrix without gaps, and with about the same distances, for an estimator.

        Returns:
            A matrix in which blanks have their column's mean, and common categories are indicators.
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
