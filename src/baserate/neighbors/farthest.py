"""Exact farthest neighbours, a block of pairs at a time."""

from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads
from baserate.neighbors.points import Floats, Points, RowIndices

PAIRS_PER_BLOCK = 2**17
NEGLIGIBLE = 1e-8


@documented()
def farthest(
    points: Points, k: int, queries: Points, rows: RowIndices, jobs: int | None = None
) -> Floats:
    """Measure the squared distances from each query to its farthest points.

    Points that share no column with a query are left out, and infinity fills their places. Between
    sparse rows, at least eight digits are right.

    Parameters:
        points: The points to search among.
        k: How many to find.
        queries: The points to search from.
        rows: The positions of those among `queries`.

    Returns:
        A line for each query, farthest first.

    Examples:
        >>> farthest(Points.of([[0.0], [5.0]]), 1, Points.of([[1.0]]), np.array([0])).tolist()
        [[16.0]]
    """
    queries = queries.like(points)
    plain = min(points.plain, queries.plain) == points.width
    centre = None if points.is_sparse else points.values[0]
    targets, lengths = _shifted(points.values, centre, points.weights)
    doubled = (-2 * targets).T.tocsr() if points.is_sparse else (-2 * targets).T

    def search(block: RowIndices) -> Floats:
        """Matrix products rule out all but the pairs within rounding error of the k-th."""
        if not plain:
            return among(block, np.ones((len(block), len(points)), bool))
        near, own_lengths = _shifted(queries.values[block], centre, points.weights)
        rough = (near @ doubled).toarray() if points.is_sparse else near @ doubled
        rough += lengths
        error = (points.width + 16) * 2.0**-49 * (own_lengths + lengths.max())
        top = np.sort(np.partition(rough, -k, axis=1)[:, -k:], axis=1)[:, ::-1]
        if points.is_sparse and (error < NEGLIGIBLE * (top[:, -1] + own_lengths)).all():
            return top + own_lengths[:, None]  # most pairs of unit rows tie, so none is ruled out
        return among(block, rough >= (top[:, -1] - error)[:, None])

    def among(block: RowIndices, contenders: Any) -> Floats:
        which, others = np.divmod(np.flatnonzero(contenders), len(points))
        exact = queries.squared_distances(block[which], points, others)
        counts = np.bincount(which, minlength=len(block))
        table = np.full((len(block), counts.max()), np.inf)
        table[np.arange(counts.max()) < counts[:, None]] = np.where(exact < np.inf, -exact, exact)
        return np.abs(np.sort(table, axis=1)[:, :k])

    size = max(1, PAIRS_PER_BLOCK // len(points))
    blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
    uses_blas_threads = plain and not points.is_sparse
    return np.concatenate(
        [np.empty((0, k)), *map_threads(search, blocks, 1 if uses_blas_threads else jobs)]
    )


def _shifted(values: Any, centre: Any, weights: Floats) -> tuple[Any, Floats]:
    if centre is None:
        values = values.copy()
        values.data *= weights[values.indices]
        return values, values.power(2).sum(axis=1)
    values = np.subtract(values, centre, dtype=float)
    values *= weights
    return values, np.einsum("ij,ij->i", values, values)
