"""NearMiss: keep the rows of the larger classes by their distance to the minority.

Mani and Zhang (2003), "kNN approach to unbalanced data distributions".
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import check_choice
from baserate.errors import BaserateWarning
from baserate.neighbors import Index, Points, farthest
from baserate.sampling import checks
from baserate.sampling.base import SamplingProblem, UnderSampler, parameters
from baserate.sampling.classes import Classes
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices, RowPlan

PROBE_EVERY = 32
ROWS_WORTH_PROBES = 1000


def mean_distances(
    rare: Points,
    k: int,
    points: Points,
    rows: RowIndices,
    far: bool = False,
    jobs: int | None = None,
) -> NDArray[np.float64]:
    """The mean distance from the `rows` of `points` to the k nearest, or farthest, of `rare`."""
    if far:
        squares = farthest(rare, k, points, rows, jobs)
    else:
        squares = Index(rare, jobs=jobs).nearest(k, points, rows).squared_distances
    return sum(np.sqrt(squares.T), np.zeros(len(rows))) / k


def lowest(scores: NDArray[np.float64], size: int) -> RowIndices:
    """The places of the `size` lowest scores. Among equals, the earlier wins."""
    if not 0 < size < len(scores):
        return np.arange(min(size, len(scores)))
    contenders = np.flatnonzero(scores <= np.partition(scores, size - 1)[size - 1])
    return contenders[np.argsort(scores[contenders], kind="stable")[:size]]


def near_enough(
    rare: Points, k: int, points: Points, rows: RowIndices, size: int, jobs: int | None
) -> RowIndices:
    """The `size` of `rows` with the least mean distance to their k nearest of `rare`.

    A few rows suggest the cut. A row with no rare row inside it cannot make it, and is not scored.
    """
    if len(rows) > max(ROWS_WORTH_PROBES, 8 * size):
        probes = np.sort(mean_distances(rare, k, points, rows[::PROBE_EVERY], jobs=jobs))
        expected = size / PROBE_EVERY
        cut = probes[int(expected + 3 * np.sqrt(expected))]
        radius = cut**2 * (1 + 1e-9)
        near = Index(rare, jobs=jobs).nearest(1, points, rows, within=radius, enough=radius)
        likely = rows[near.rows[:, 0] >= 0]
        scores = mean_distances(rare, k, points, likely, jobs=jobs)
        if (scores <= cut).sum() >= size and cut < np.inf:
            return likely[lowest(scores, size)]
    return rows[lowest(mean_distances(rare, k, points, rows, jobs=jobs), size)]


@described
@parameters
class NearMiss(DistanceSampler, UnderSampler):
    """Keep the rows of the larger classes by their mean distance to rows of the minority.

    Parameters:
        version: 1 keeps the rows closest to their nearest minority rows, and 2 those closest to
            their farthest. 3 shortlists the rows nearest to each minority row, and keeps those of
            them that are farthest from their nearest minority rows.
        n_neighbors: How many minority rows the mean distance is taken over.
        n_neighbors_ver3: In version 3, how many rows each minority row puts on the shortlist.

    Examples:
        >>> X, y = [[0], [1], [2], [9], [3], [8]], [1, 1, 0, 0, 0, 0]
        >>> NearMiss(n_neighbors=1).fit_resample(X, y)[0]
        [[0], [1], [2], [3]]
    """

    _streams_as = "near-miss"

    version: int = 1
    n_neighbors: Any = 3
    n_neighbors_ver3: Any = 3

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        classes, points = problem.classes, self._points(problem)
        k, rare = self._rare_neighbours(classes), points.take(classes.rows(classes.minority))
        chosen = []
        for code, size in problem.targets.items():
            rows = classes.rows(code)
            if size < len(rows) and self.version == 3:
                rows = self._shortlist(problem, code, points, rare)
            if size < len(rows) and self.version == 1:
                rows = near_enough(rare, k, points, rows, size, self.n_jobs)
            elif size < len(rows):
                scores = mean_distances(rare, k, points, rows, self.version == 2, self.n_jobs)
                rows = rows[lowest(-scores if self.version == 3 else scores, size)]
            chosen.append(rows)
        return RowPlan(problem.with_only(chosen))

    def _rare_neighbours(self, classes: Classes) -> int:
        """Check the settings, and that the minority has `n_neighbors` rows."""
        check_choice(self.version, (1, 2, 3), "version")
        k = checks.neighbour_count("n_neighbors", self.n_neighbors, counts_itself=False)
        self._require_rows(classes, classes.minority, "n_neighbors", k, needed=k)
        return k

    def _shortlist(
        self, problem: SamplingProblem, code: int, points: Points, rare: Points
    ) -> RowIndices:
        k = checks.neighbour_count("n_neighbors_ver3", self.n_neighbors_ver3, counts_itself=False)
        rows = problem.classes.rows(code)
        found = (
            Index(points, rows, None, self.n_jobs, len(rare)).nearest(min(k, len(rows)), rare).rows
        )
        shortlist = np.unique(found[found >= 0])
        if len(shortlist) < problem.targets[code]:
            warnings.warn(
                f"NearMiss-3 shortlists only {len(shortlist):,} rows of class "
                f"{problem.classes.labels[code]!r}, of the {problem.targets[code]:,} asked for. "
                "Raise n_neighbors_ver3 for more.",
                BaserateWarning,
                stacklevel=2,
            )
        return shortlist
