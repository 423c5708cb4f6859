"""Exact nearest neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from baserate._utils.threads import map_threads, thread_count
from baserate.errors import InputError
from baserate.neighbors.kernels import BATCH, NOBODY, Search
from baserate.neighbors.points import Floats, Points, RowIndices
from baserate.neighbors.postings import Postings
from baserate.neighbors.tree import Tree

MOST_NEIGHBOURS = 5 * 10**8
CELLS_WORTH_THREADS = 2 * 10**7


@dataclass(frozen=True)
class Neighbours:
    """A line for each query, nearest first, and the lower row first among equals.

    Where too few were found, the row is -1 and the distance infinite. `tied` counts, by label,
    the further rows that are exactly as far as the last one.
    """

    squared_distances: Floats
    rows: RowIndices
    tied: RowIndices

    @property
    def at_edge(self) -> Any:
        """Which of `rows` are as far as the last."""
        return (self.rows >= 0) & (self.squared_distances == self.squared_distances[:, -1:])

    def votes(self, labels: RowIndices) -> Floats:
        """See `Index.votes`. `labels` are those of the index."""
        at_edge = self.at_edge
        cells = labels[self.rows] + self.tied.shape[1] * np.arange(len(self.rows))[:, None]
        closer, edge = (
            np.bincount(cells[chosen], minlength=self.tied.size).reshape(self.tied.shape)
            for chosen in ((self.rows >= 0) & ~at_edge, at_edge)
        )
        places, sharing = edge.sum(axis=1, keepdims=True), edge + self.tied
        among = np.maximum(sharing.sum(axis=1, keepdims=True), 1)
        return (closer * among + places * sharing) / among


class Index:
    """An index of `points`, or of the given `rows` of them. `labels` are codes from 0.

    If only a few `searches` will be made, saying so saves sorting the rows. No result changes.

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
        """The row of `distinct` that stands for each of `rows`."""
        return self._store.leaders(rows)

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
        """The `k` nearest indexed rows to the `rows` of `queries`.

        Without `queries`, `rows` are rows of the index's own points, by default the indexed ones,
        and a row is never its own neighbour. Only rows `within` that squared distance count. Rows
        closer than `enough` are all as good: any `k` of them end the search, and their distances
        are only sure to be below it.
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
            map_threads(run, *self._batches(len(rows)))
        else:
            distances[:], found[:] = np.inf, -1
        return Neighbours(distances, found, tied)

    def glance(self, k: int) -> tuple[Floats, Any]:
        """For each of `distinct`, a squared radius and `k` other rows within it, at little cost.

        They are near, but need not be the nearest. Where none were found, the radius is infinite.
        """
        radii, found = (
            np.full(len(self.distinct), np.inf),
            np.full((len(self.distinct), k), -1, np.int32),
        )
        self._store.glance(radii, found, self.threads)
        return radii, found

    def votes(
        self, k: int, queries: Points | None = None, rows: RowIndices | None = None
    ) -> Floats:
        """For each query, the votes of its `k` nearest rows for each label.

        Rows that tie for the last places share the votes that are left, so that neither the order
        of the rows nor the names of the labels matter.
        """
        return self.nearest(k, queries, rows).votes(self.labels)

    def _batches(self, count: int) -> tuple[list[slice], int]:
        work = count * (len(self.distinct) + 256) * min(self.points.width + 8, 512)
        threads = self.threads if work > CELLS_WORTH_THREADS else 1
        # Each thread's scratch memory grows with its batch, and is to stay small beside the rows.
        most = min(BATCH, max(BATCH // 4, len(self.points) // (32 * threads)))
        batches = -(-count // (most * threads)) * threads
        size = -(-count // max(1, batches))
        return [slice(start, start + size) for start in range(0, count, max(1, size))], threads


def _whole(numbers: Any) -> RowIndices:
    """In the one form that the kernels are compiled for, and copied only if need be."""
    return np.require(numbers, np.intp, ["C", "W"])


def _ascending(rows: RowIndices) -> RowIndices:
    rows = _whole(rows)
    return rows if (rows[1:] > rows[:-1]).all() else np.unique(rows)
