"""SMOTE: new rows on the segments between neighbours of one class.

Chawla, Bowyer, Hall and Kegelmeyer (2002), "SMOTE: synthetic minority over-sampling technique".
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.neighbors import Index, Points
from baserate.sampling import checks
from baserate.sampling.base import OverSampler, Problem, Sampler, parameters, refuse_too_many
from baserate.sampling.plan import RowPlan, Rows, no_rows
from baserate.sampling.space import DistanceSampler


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
    found = Index(points.take(order), jobs=jobs).nearest(k).rows
    neighbours = np.empty_like(found)
    neighbours[order] = np.where(found >= 0, order[found], order[:, None])
    return neighbours


def interpolate(seeds: Rows, neighbours: Rows, shares: Rows, rng: np.random.Generator) -> RowPlan:
    """Plan `shares[i]` rows between `seeds[i]` and random rows among `neighbours[i]`."""
    which = np.repeat(np.arange(len(seeds)), shares)
    k = neighbours.shape[1]
    partners = neighbours.ravel()[which * k + rng.integers(k, size=len(which))]
    return RowPlan(no_rows(), seeds[which], partners, rng.random(len(which)))


def checked_neighbours(sampler: Sampler, problem: Problem, code: int, parameter: str) -> int:
    """Read a number of neighbours, and check that the class has that many other rows."""
    k = checks.neighbour_count(parameter, getattr(sampler, parameter))
    found = problem.classes.counts[code]
    if found <= k:
        fewer = f"Pass {parameter}={found - 1}, or use" if found > 1 else "Use"
        raise InputError(
            f"{type(sampler).__name__} needs {k + 1} rows of class "
            f"{problem.classes.labels[code]!r} for {parameter}={k}, and found {found}. "
            f"{fewer} RandomOverSampler."
        )
    return k


@parameters
class SMOTE(DistanceSampler, OverSampler):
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

    def _neighbourhoods(self, problem: Problem, code: int) -> tuple[Rows, Rows]:
        """The rows of a class, and the nearest rows of that class to each."""
        k = checked_neighbours(self, problem, code, "k_neighbors")
        rows = problem.classes.rows(code)
        points = self._points(problem, rows)
        return rows, rows[neighbours_among(points, k, problem.rng, self.n_jobs)]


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
        k = checked_neighbours(self, problem, classes.minority, "k_neighbors")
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
