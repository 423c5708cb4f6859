"""Exact farthest neighbours, a block of pairs at a time."""

from typing import Any

import numpy as np

from baserate.neighbors.points import Floats, Points, Rows
from baserate.threads import map_threads

PAIRS_PER_BLOCK = 2**17
NEGLIGIBLE = 1e-8


def farthest(
    points: Points, k: int, queries: Points, rows: Rows, jobs: int | None = None
) -> Floats:
    """Squared distances from the `rows` of `queries` to their `k` farthest points, farthest first.

    Points that share no column with a query are left out, and infinity fills their places. Among
    sparse rows whose distances agree to eight digits, the first are taken.
    """
    queries = queries.like(points)
    plain = min(points.plain, queries.plain) == points.width
    centre = None if points.is_sparse else points.values[0]
    targets, lengths = _shifted(points.values, centre, points.weights)
    doubled = (-2 * targets).T.tocsr() if points.is_sparse else (-2 * targets).T

    def contenders(block: Rows) -> Any:
        """Matrix products rule out all but the pairs within rounding error of the k-th."""
        if not plain:
            return np.ones((len(block), len(points)), bool)
        near, own_lengths = _shifted(queries.values[block], centre, points.weights)
        rough = (near @ doubled).toarray() if points.is_sparse else near @ doubled
        rough += lengths
        error = (points.width + 16) * 2.0**-49 * (own_lengths + lengths.max())
        kth = np.partition(rough, -k, axis=1)[:, -k]
        chosen = rough >= (kth - error)[:, None]
        if points.is_sparse:  # unit rows with no column in common all tie, but for rounding
            level = chosen & (rough <= (kth + error)[:, None])
            level[error > NEGLIGIBLE * (kth + own_lengths)] = False
            chosen &= ~level | (level.cumsum(axis=1) <= k)
        return chosen

    def search(block: Rows) -> Floats:
        which, others = np.divmod(np.flatnonzero(contenders(block)), len(points))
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
        values = values.multiply(weights).tocsr()
        return values, values.power(2).sum(axis=1)
    values = np.subtract(values, centre, dtype=float)
    values *= weights
    return values, np.einsum("ij,ij->i", values, values)
