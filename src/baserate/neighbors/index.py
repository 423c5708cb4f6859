"""Exact nearest neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.threads import map_threads, thread_count
from baserate.errors import InputError
from baserate.neighbors.kernels import NOBODY, Search, search_postings
from baserate.neighbors.points import Floats, Points, RowIndices
from baserate.neighbors.tree import Tree
from baserate.neighbors.tree_search import BATCH

_QUERIES = {
    "k": "The number of neighbours.",
    "queries": "Other points. By default the index's own, and no row is its own neighbour.",
    "rows": "The positions of the queries. By default all `queries`, or the indexed rows.",
}
MOST_NEIGHBOURS = 5 * 10**8
CELLS_WORTH_THREADS = 2 * 10**7


@dataclass(frozen=True)
class Neighbours:
    """The nearest rows of each query: nearest first, and the lower row first among equals.

    Attributes:
        squared_distances: A line for each query. Where too few rows were found, infinite.
        rows: Their positions. Where too few were found, -1.
        tied: By label, the number of further rows that are exactly as far as the last one.

    Examples:
        >>> Index(Points.of([[0.0], [1.0], [3.0]])).nearest(1).squared_distances.tolist()
        [[1.0], [1.0], [4.0]]
    """

    squared_distances: Floats
    rows: RowIndices
    tied: RowIndices

    @property
    def at_edge(self) -> Any:
        """Which of `rows` are as far as the last."""
        return (self.rows >= 0) & (self.squared_distances == self.squared_distances[:, -1:])

    def votes(self, labels: RowIndices) -> Floats:
        """Count the votes of the neighbours, as `Index.votes` does.

        Parameters:
            labels: The labels of the index.

        Returns:
            A line for each query, and a column for each label.
        """
        at_edge = self.at_edge
        cells = labels[self.rows] + self.tied.shape[1] * np.arange(len(self.rows))[:, None]
        closer, edge = (
            np.bincount(cells[chosen], minlength=self.tied.size).reshape(self.tied.shape)
            for chosen in ((self.rows >= 0) & ~at_edge, at_edge)
        )
        places, sharing = edge.sum(axis=1, keepdims=True), edge + self.tied
        among = np.maximum(sharing.sum(axis=1, keepdims=True), 1)
        return (closer * among + places * sharing) / among


@documented()
class Index:
    """Find exact nearest neighbours among points.

    Parameters:
        points: The points.
        rows: The positions of those to search among. By default, all.
        labels: A code from 0 for each point, to count votes and ties by.
        searches: How many queries will be made. A few save sorting the rows. No result changes.

    Attributes:
        rows: The positions of the indexed points, in ascending order.

    Examples:
        >>> index = Index(Points.of([[0.0], [1.0], [3.0], [7.0]]))
        >>> index.nearest(1).rows.ravel().tolist()
        [1, 0, 1, 2]
        >>> index.nearest(2, Points.of([[6.0]])).squared_distances.tolist()
        [[1.0, 9.0]]
    """

    def __init__(
        self,
        points: Points,
        rows: RowIndices | None = None,
        labels: RowIndices | None = None,
        jobs: int | None = None,
        searches: float = np.inf,
    ) -> None:
        self.points, self.threads = points, thread_count(jobs)
        self.rows = np.arange(len(points)) if rows is None else _ascending(rows)
        self.labels = np.empty(0, np.intp) if labels is None else _whole(labels)
        self.classes = int(self.labels.max(initial=-1)) + 1
        self._store = (
            Postings(points, self.rows)
            if points.is_sparse
            else Tree(points, self.rows, self.labels, self.threads, searches)
        )

    @property
    def distinct(self) -> RowIndices:
        """One row for each set of identical rows, with close rows together: the fastest queries."""
        return self._store.distinct

    def leaders(self, rows: RowIndices) -> RowIndices:
        """Find the row of `distinct` that stands for each of some rows.

        Parameters:
            rows: Positions of indexed points.

        Returns:
            The first identical row with the same label, for each.
        """
        return self._store.leaders(rows)

    @documented(_QUERIES)
    def nearest(
        self,
        k: int,
        queries: Points | None = None,
        rows: RowIndices | None = None,
        *,
        within: Any = np.inf,
        enough: Any = 0.0,
        count_ties: bool = True,
    ) -> Neighbours:
        """Find the nearest indexed rows to each query.

        Parameters:
            within: Only rows within this squared distance count. One number, or one for each query.
            enough: Rows closer than this squared distance are all as good: any `k` of them end the
                search, and their distances are only sure to be below it.
            count_ties: Whether to count the rows that are as far as the last.

        Returns:
            The neighbours and their squared distances.
        """
        source = self.points if queries is None else queries.like(self.points)
        if source.width != self.points.width:
            raise InputError(f"The queries have {source.width} columns, not {self.points.width}.")
        if rows is None:
            rows = self.rows if queries is None else np.arange(len(queries))
        rows = _whole(rows)
        if len(rows) * k > MOST_NEIGHBOURS:
            raise InputError(
                f"{k:,} neighbours for each of {len(rows):,} rows are over the limit of "
                f"{MOST_NEIGHBOURS:,} in all. Ask for fewer neighbours."
            )
        distances, found = np.empty((len(rows), k)), np.full((len(rows), k), NOBODY)
        distances.T[:] = within
        stops = np.full(len(rows), np.minimum(enough, within), float)
        tied = np.zeros((len(rows), self.classes * count_ties), np.intp)

        def run(part: slice) -> None:
            state = (distances[part], found[part], tied[part])
            search = Search(rows[part], queries is None, stops[part], self.labels, *state)
            self._store.search(source, search)
            if (absent := found[part] == NOBODY).any():
                distances[part][absent], found[part][absent] = np.inf, -1

        if len(self.rows):
            self._store.expect(len(rows))
            map_threads(run, *self._batches(len(rows)))
        else:
            distances[:], found[:] = np.inf, -1
        return Neighbours(distances, found, tied)

    @documented(_QUERIES)
    def glance(self, k: int) -> tuple[Floats, Any]:
        """Find near rows, which need not be the nearest, for each of `distinct` at little cost.

        Returns:
            A squared radius, infinite where too few were found, and `k` other rows within it.
        """
        radii, found = (
            np.full(len(self.distinct), np.inf),
            np.full((len(self.distinct), k), -1, np.int32),
        )
        self._store.glance(radii, found, self.threads)
        return radii, found

    @documented(_QUERIES)
    def votes(
        self, k: int, queries: Points | None = None, rows: RowIndices | None = None
    ) -> Floats:
        """Count the votes of each query's nearest rows for each label.

        Rows that tie for the last places share the votes that are left, so that neither the order
        of the rows nor the names of the labels matter.

        Returns:
            A line for each query, and a column for each label.
        """
        return self.nearest(k, queries, rows).votes(self.labels)

    def _batches(self, count: int) -> tuple[list[slice], int]:
        work = count * (len(self.distinct) + 256) * min(self.points.width + 8, 512)
        threads = self.threads if work > CELLS_WORTH_THREADS else 1
        # Each thread's scratch memory grows with its batch, and is to stay small beside the rows.
        most = min(BATCH, max(BATCH // 4, len(self.points) // (8 * threads)))
        batches = -(-count // (most * threads)) * threads
        size = -(-count // max(1, batches))
        return [slice(start, start + size) for start in range(0, count, max(1, size))], threads


def _whole(numbers: Any) -> RowIndices:
    """In the one form that the kernels are compiled for, and copied only if need be."""
    return np.require(numbers, np.intp, ["C", "W"])


def _ascending(rows: RowIndices) -> RowIndices:
    rows = _whole(rows)
    return rows if (rows[1:] > rows[:-1]).all() else np.unique(rows)


class Postings:
    """An inverted index for sparse rows: for each column, the rows that have a value in it."""

    def __init__(self, points: Points, rows: RowIndices) -> None:
        self.points, self.distinct = points, rows
        by_column = points.values[rows].tocsc()
        starts, slots = by_column.indptr.astype(np.intp), by_column.indices.astype(np.uint32)
        cells = by_column.data * np.repeat(points.weights, np.diff(starts))
        lengths = np.bincount(slots, cells * cells, len(rows)).astype(float)
        self.layout = (starts, slots, cells, lengths, rows)

    def leaders(self, rows: RowIndices) -> RowIndices:
        return rows

    def expect(self, count: int) -> None:
        """Nothing here depends on the number of queries."""

    def glance(self, radii: Floats, found: Any, threads: int) -> None:
        """Sparse rows are not arranged by closeness, so a glance finds nothing."""

    def search(self, queries: Points, search: Search) -> None:
        points = self.points
        search_postings(self.layout, points.arrays, queries.arrays, points.weights, search)
