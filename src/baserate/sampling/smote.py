"""SMOTE: new rows on the segments between neighbours of one class.

Chawla, Bowyer, Hall and Kegelmeyer (2002), "SMOTE: synthetic minority over-sampling technique".
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import BaserateWarning, InputError
from baserate.neighbors import Index, Points
from baserate.sampling import checks
from baserate.sampling.base import OverSampler, Problem, parameters, refuse_too_many
from baserate.sampling.plan import RowPlan, Rows, no_rows
from baserate.sampling.space import DistanceSampler

TIE_POOL = 60


def share_out(total: int, weights: NDArray[Any], rng: np.random.Generator) -> Rows:
    """Split `total` in proportion to `weights`. Each share is rounded up or down, without bias."""
    order = rng.permutation(len(weights))
    running = np.cumsum(weights[order], dtype=float)
    edges = np.minimum(running / running[-1] * total + rng.random(), total).astype(np.intp)
    shares = np.empty(len(weights), np.intp)
    shares[order] = np.diff(edges, prepend=0)
    return shares


def neighbours_among(points: Points, k: int, rng: np.random.Generator, jobs: int | None) -> Rows:
    """The `k` nearest other points of each point, with ties broken at random.

    A point that shares no column with enough others stands in for the neighbours it lacks.
    """
    order = rng.permutation(len(points))
    index = Index(points.take(order), labels=np.zeros_like(order), jobs=jobs)
    near = index.nearest(k)
    found = near.rows
    crowded = np.flatnonzero(near.tied[:, 0] > k)
    if len(crowded):  # or the first few of a large tie would be everyone's neighbours
        pool = index.nearest(min(k + TIE_POOL, len(points) - 1), rows=crowded)
        drawn = np.lexsort((rng.random(pool.rows.shape), pool.squared_distances))[:, :k]
        found[crowded] = np.take_along_axis(pool.rows, drawn, axis=1)
    neighbours = np.empty_like(found)
    neighbours[order] = np.where(found >= 0, order[found], order[:, None])
    return neighbours


def interpolate(seeds: Rows, neighbours: Rows, shares: Rows, rng: np.random.Generator) -> RowPlan:
    """Plan `shares[i]` rows between `seeds[i]` and random rows among `neighbours[i]`."""
    which = np.repeat(np.arange(len(seeds)), shares)
    k = neighbours.shape[1]
    partners = neighbours.ravel()[which * k + rng.integers(k, size=len(which))]
    return RowPlan(no_rows(), seeds[which], partners, rng.random(len(which)))


@parameters
class Interpolator(DistanceSampler, OverSampler):
    """What SMOTE and its variants share. They differ in how often each row seeds."""

    def _neighbourhoods(
        self, problem: Problem, code: int, parameter: str = "k_neighbors"
    ) -> tuple[Rows, Rows]:
        """The rows of a class, and the nearest rows of that class to each."""
        k = self._class_neighbours(problem, code, parameter)
        rows = problem.classes.rows(code)
        points = self._points(problem, rows)
        return rows, rows[neighbours_among(points, k, problem.rng, self.n_jobs)]

    def _shares(self, problem: Problem, code: int, size: int, weights: Any, wanted: str) -> Rows:
        """Share out `size` by `weights`, or equally if no row is what the method `wanted`."""
        if not weights.any():
            warnings.warn(
                f"{type(self).__name__} found no {wanted} in class "
                f"{problem.classes.labels[code]!r}, so all its rows seed, as in plain SMOTE.",
                BaserateWarning,
                stacklevel=2,
            )
            weights = np.ones(len(weights))
        return share_out(size, weights, problem.rng)


@parameters
class SMOTE(Interpolator):
    """Add rows between each row of a smaller class and its `k_neighbors` nearest in that class.

    Every row seeds equally often. Integers and dates are rounded to the nearest. Categories, and
    cells that a parent lacks, come from the nearer parent.

    >>> X = np.array([[0.0], [1], [2], [3], [10], [12]])
    >>> smote = SMOTE(k_neighbors=1, random_state=0)
    >>> X_new, y_new = smote.fit_resample(X, [0, 0, 0, 0, 1, 1])
    >>> bool(((10 <= X_new[6:]) & (X_new[6:] <= 12)).all()), smote.origin_.source.tolist()
    (True, [0, 1, 2, 3, 4, 5, 4, 5])
    """

    k_neighbors: Any = 5

    def _grow(self, problem: Problem, code: int, size: int) -> RowPlan:
        rows, neighbours = self._neighbourhoods(problem, code)
        shares = share_out(size, np.ones(len(rows)), problem.rng)
        return interpolate(rows, neighbours, shares, problem.rng)


@parameters
class ChawlaSMOTE(DistanceSampler):
    """The procedure of the SMOTE paper: over-sample the smallest class, under-sample the others.

    `percent_over=200` makes two new rows for each row of the smallest class. `percent_under=200`
    then keeps two rows of each other class for every new row, or all that there are. None keeps
    them all.

    >>> X, y = np.arange(110.0)[:, None], np.repeat([0, 1], [100, 10])
    >>> np.bincount(ChawlaSMOTE(random_state=0).fit_resample(X, y)[1]).tolist()
    [40, 30]
    """

    percent_over: float = 200
    percent_under: float | None = 200
    k_neighbors: Any = 5
    random_state: Any = None

    def _plan(self, problem: Problem) -> RowPlan:
        classes, rng = problem.classes, problem.rng
        k = self._class_neighbours(problem, classes.minority, "k_neighbors")
        rare = classes.rows(classes.minority)
        size = round(len(rare) * checks.amount("percent_over", self.percent_over) / 100)
        refuse_too_many(size, problem.X)
        neighbours = rare[neighbours_among(self._points(problem, rare), k, rng, self.n_jobs)]
        new = interpolate(rare, neighbours, share_out(size, np.ones(len(rare)), rng), rng)
        if self.percent_under is None:
            return replace(new, kept=problem.every_row)
        keep = round(size * checks.amount("percent_under", self.percent_under) / 100)
        if not keep:
            raise InputError(
                "ChawlaSMOTE would keep no row of the larger classes. Raise percent_over or "
                "percent_under, or pass percent_under=None."
            )
        others = [classes.rows(c) for c in range(len(classes.labels)) if c != classes.minority]
        draws = [rng.choice(rows, min(keep, len(rows)), replace=False) for rows in others]
        return replace(new, kept=np.sort(np.concatenate([rare, *draws])))
