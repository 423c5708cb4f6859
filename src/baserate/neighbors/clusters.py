"""k-means on `Points`, so with missing values, categories and sparse rows too."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.jit import read_only
from baserate._utils.threads import thread_count
from baserate.neighbors.index import Index
from baserate.neighbors.kernels import dense_means
from baserate.neighbors.lanes import LANES
from baserate.neighbors.points import Floats, Points, RowIndices
from baserate.neighbors.tree import Tree

SEEDING_ROUNDS = 16
TRIALS_PER_CENTRE = 6
MOST_ITERATIONS = 100
LEAST_GAIN = 1e-3
CELLS_WORTH_AN_INDEX = 300_000
MOST_DENSE_CELLS = 2**20
CENTRES_WORTH_AN_INDEX = 64  # for each column

Closest = Callable[[Points, Any], tuple[RowIndices, Floats]]


@dataclass(frozen=True)
class Clusters:
    """Centres, and the points that belong to each.

    Attributes:
        centres: The centres.
        labels: For each point, the position of its nearest centre.
        squared_distances: Its squared distance to that centre.

    Examples:
        >>> Clusters.around(Points.of([[0.0], [9.0]]), Points.of([[1.0], [7.0]])).labels.tolist()
        [0, 1]
    """

    centres: Points
    labels: RowIndices
    squared_distances: Floats

    @classmethod
    @documented()
    def around(cls, centres: Points, points: Points, jobs: int | None = None) -> "Clusters":
        """Give each point to its nearest centre.

        Parameters:
            centres: The centres.
            points: The points.

        Returns:
            The clusters.
        """
        return cls.of(centres, *_closest(points, jobs, centres, np.inf))

    @classmethod
    def of(cls, centres: Points, labels: RowIndices, gaps: Floats) -> "Clusters":
        """Record each point's nearest centre. One that shares no column with any joins the first.

        Parameters:
            centres: The centres.
            labels: Each point's nearest centre.
            gaps: The squared distance to it.

        Returns:
            The clusters.
        """
        return cls(centres, labels * (gaps < np.inf), np.where(gaps < np.inf, gaps, 0))

    @property
    def inertia(self) -> float:
        """The sum of the squared distances."""
        return self.squared_distances.sum()


def _closest(
    points: Points, jobs: int | None, centres: Points, within: Any
) -> tuple[RowIndices, Floats]:
    """The nearest centre to each point. A squared distance that is not `within` may be inf."""
    if len(points) * len(centres) * (points.width + 8) <= CELLS_WORTH_AN_INDEX:
        rows, others = np.indices((len(points), len(centres))).reshape(2, -1)
        table = points.squared_distances(rows, centres, others).reshape(len(points), -1)
    elif points.is_sparse and len(centres) * (points.width + len(points)) <= MOST_DENSE_CELLS:
        table = _by_products(centres.like(points), points)
    else:
        near = Index(centres.like(points), jobs=jobs).nearest(1, points, within=within)
        return near.rows[:, 0], near.squared_distances[:, 0]
    labels = table.argmin(axis=1)
    return labels, table[np.arange(len(points)), labels]


def _roughly(points: Points, jobs: int | None) -> Closest:
    """`_closest` in float32, which lays the points out once for all the iterations."""
    rows, threads = np.arange(len(points)), thread_count(jobs)
    tree, places = Tree(points, rows, rows[:0], threads, searches=0), np.empty_like(rows)
    places[tree.distinct] = rows[: len(tree.distinct)]
    places = places[tree.leaders(rows)]

    def closest(centres: Points, within: Any) -> tuple[RowIndices, Floats]:
        if len(centres) > CENTRES_WORTH_AN_INDEX * points.width:
            return _closest(points, jobs, centres, within)
        labels, gaps = tree.roughly_closest(centres, threads)
        return labels[places], gaps[places]

    return closest


def _by_products(centres: Points, points: Points) -> Floats:
    """The centres of sparse rows are nearly dense, and so slow to compare cell by cell."""
    cells, squares = points.values, points.weights**2
    dense = centres.values.T.toarray(order="C")
    lengths = squares @ dense**2
    dense *= -2 * squares[:, None]
    own = type(cells)((cells.data**2, cells.indices, cells.indptr), cells.shape) @ squares
    return np.maximum(cells @ dense + lengths + own[:, None], 0)


@documented()
def k_means(points: Points, k: int, rng: np.random.Generator, jobs: int | None = None) -> Clusters:
    """Cluster points by Lloyd's iterations, until one gains less than 0.1% of the inertia.

    Between two centres that are as near to five digits, a row may take either.

    Parameters:
        points: The points.
        k: The number of clusters.
        rng: The generator for the greedy k-means++ start.

    Returns:
        The clusters.

    Examples:
        >>> points = Points.of([[0.0], [2.0], [10.0], [12.0]])
        >>> float(k_means(points, 2, np.random.default_rng(0)).inertia)
        4.0
    """
    if not points.is_sparse:
        rough = _lloyd(points, k, rng, _roughly(points, jobs))
        gaps = points.squared_distances(np.arange(len(points)), rough.centres, rough.labels)
        if abs(gaps.sum() - rough.inertia) <= LEAST_GAIN * rough.inertia < np.inf:
            return replace(rough, squared_distances=gaps)  # float32 was fine enough
    return _lloyd(points, k, rng, partial(_closest, points, jobs))


def _lloyd(points: Points, k: int, rng: np.random.Generator, closest: Closest) -> Clusters:
    centres, inertia = points.take(_seeds(points, k, rng, closest)), np.inf
    for _ in range(MOST_ITERATIONS):
        clusters = Clusters.of(centres, *closest(centres, np.inf))
        if clusters.inertia >= inertia * (1 - LEAST_GAIN):
            break
        centres, inertia = _centres(points, clusters), clusters.inertia
    return clusters


def cluster_means(values: Any, labels: RowIndices, k: int) -> Any:
    """Average each column in each cluster, over the cells that are present.

    Parameters:
        values: A dense or sparse matrix.
        labels: Each row's cluster, from 0.
        k: The number of clusters.

    Returns:
        A row for each cluster.

    Examples:
        >>> cluster_means(np.array([[1.0], [3.0], [9.0]]), np.array([0, 0, 1]), 2).tolist()
        [[2.0], [9.0]]
    """
    if isinstance(values, np.ndarray):
        return dense_means(read_only(values), labels, k)
    from scipy import sparse

    shares, starts = 1 / np.bincount(labels, minlength=k)[labels], np.arange(len(labels) + 1)
    members = sparse.csc_array((shares, labels, starts), shape=(k, len(labels)))
    return (members.tocsr() @ values).sorted_indices()


def _seeds(points: Points, k: int, rng: np.random.Generator, closest: Closest) -> RowIndices:
    """Greedy k-means++ in rounds: draw rows by squared distance, keep those that gain most."""
    seeds = newest = rng.integers(len(points), size=1)
    gaps = np.full(len(points), np.inf)
    most = max(4, min(k // 8, LANES // TRIALS_PER_CENTRE), k // SEEDING_ROUNDS)
    while len(seeds) < k:
        gaps = np.minimum(gaps, closest(points.take(newest), gaps)[1])
        gaps[newest] = 0
        chances = np.cumsum(np.where(gaps < np.inf, gaps, 0))
        if not chances[-1]:  # every row is a centre already
            return np.concatenate([seeds, np.full(k - len(seeds), seeds[0])])
        size = min(k - len(seeds), 2 * len(seeds), most)
        draws = rng.random(size * TRIALS_PER_CENTRE) * chances[-1]
        trials = np.unique(np.searchsorted(chances, draws, side="right"))
        labels, closer = closest(points.take(trials), gaps)
        won = np.flatnonzero((closer < gaps) & (gaps < np.inf))
        gains = np.bincount(labels[won], gaps[won] - closer[won], len(trials))
        newest = trials[np.argsort(-gains, kind="stable")[:size]]
        seeds = np.concatenate([seeds, newest])
    return seeds


def _centres(points: Points, clusters: Clusters) -> Points:
    """Means of numbers and modes of categories. An empty cluster moves to a far row."""
    k, labels = len(clusters.centres), clusters.labels
    empty = np.flatnonzero(np.bincount(labels, minlength=k) == 0)
    if len(empty):
        labels = labels.copy()
        labels[np.argsort(-clusters.squared_distances, kind="stable")[: len(empty)]] = empty
    means = cluster_means(points.values, labels, k)
    for position in np.flatnonzero(points.categorical):
        means[:, position] = _modes(points.values[:, position], labels, k)
    return replace(points, values=means)


def _modes(codes: Floats, labels: RowIndices, k: int) -> Floats:
    present = ~np.isnan(codes)
    levels, numbered = np.unique(codes[present], return_inverse=True)
    pairs = numbered * k + labels[present]
    cells, earliest, counts = np.unique(pairs, return_index=True, return_counts=True)
    commonest_first = cells[np.lexsort((earliest, -counts))]
    clusters, first = np.unique(commonest_first % k, return_index=True)
    modes = np.full(k, np.nan)
    modes[clusters] = levels[commonest_first[first] // k]
    return modes
