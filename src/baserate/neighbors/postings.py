"""An inverted index for sparse rows: for each column, the rows that have a value in it."""

from typing import Any

import numpy as np

from baserate.neighbors.kernels import Search, search_postings
from baserate.neighbors.points import Floats, Points, RowIndices


class Postings:
    def __init__(self, points: Points, rows: RowIndices) -> None:
        self.points, self.distinct = points, rows
        by_column = points.values[rows].tocsc()
        starts, slots = by_column.indptr.astype(np.intp), by_column.indices.astype(np.uint32)
        cells = by_column.data * np.repeat(points.weights, np.diff(starts))
        lengths = np.bincount(slots, cells * cells, len(rows)).astype(float)
        self.layout = (starts, slots, cells, lengths, rows)

    def leaders(self, rows: RowIndices) -> RowIndices:
        return rows

    def glance(self, radii: Floats, found: Any, threads: int) -> None:
        """Sparse rows are not arranged by closeness, so a glance finds nothing."""

    def search(self, queries: Points, search: Search) -> None:
        points = self.points
        search_postings(self.layout, points.arrays, queries.arrays, points.weights, search)
