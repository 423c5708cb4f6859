"""SMOTE: new rows on the segments between neighbours of one class.

Chawla, Bowyer, Hall and Kegelmeyer (2002), "SMOTE: synthetic minority over-sampling technique".
"""

import warnings
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baserate.errors import BaserateWarning, InputError
from baserate.neighbors import Index, Points
from baserate.sampling import checks
from baserate.sampling.base import (
    OverSampler,
    Planner,
    SamplingProblem,
    parameters,
    refuse_too_many,
)
from baserate.sampling.distance import DistanceSampler
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowIndices, RowPlan, no_rows

TIE_POOL = 60


def share_out(total: int, weights: NDArray[Any], rng: np.random.Generator) -> RowIndices:
    """Split `total` in proportion to `weights`. Each share is rounded up or down, without bias."""
    order = rng.permutation(len(weights))
    running = np.cumsum(weights[order], dtype=float)
    edges = np.minimum(running / running[-1] * total + rng.random(), total).astype(np.intp)
    shares = np.empty(len(weights), np.intp)
    shares[order] = np.diff(edges, prepend=0)
    return shares


def neighbours_among(
    points: Points, k: int, rng: np.random.Generator, jobs: int | None, asked: Any = slice(None)
) -> RowIndices:
    """The `k` nearest other points of each point that is `asked` for, with ties broken at random.

    A point that shares no column with enough others stands in for the neighbours it lacks.
    """
    order = rng.permutation(len(points))
    rows = np.argsort(order)[asked]
    index = Index(points.take(order), None, np.zeros_like(order), jobs, len(rows))
    near = index.nearest(k, rows=rows)
    found = near.rows
    crowded = np.flatnonzero(near.tied[:, 0] > k)
    if len(crowded):  # or the first few of a large tie would be everyone's neighbours
        pool = index.nearest(min(k + TIE_POOL, len(points) - 1), rows=rows[crowded])
        drawn = np.lexsort((rng.random(pool.rows.shape), pool.squared_distances))[:, :k]
        found[crowded] = np.take_along_axis(pool.rows, drawn, axis=1)
    return order[np.where(found >= 0, found, rows[:, None])]


class Seeds(NamedTuple):
    """Each of `rows` seeds its share of the new rows, and has a line of `neighbours`."""

    rows: RowIndices
    neighbours: RowIndices
    shares: RowIndices

    @classmethod
    def among(
        cls,
        rows: RowIndices,
        points: Points,
        k: int,
        shares: RowIndices,
        rng: Any,
        jobs: int | None,
    ) -> "Seeds":
        """Those of `rows`, which lie at `points`, that have a share."""
        seeding = shares > 0
        neighbours = neighbours_among(points, k, rng, jobs, seeding)
        return cls(rows[seeding], rows[neighbours], shares[seeding])

    def interpolate(self, rng: np.random.Generator) -> RowPlan:
        """Plan each new row between its seed and a random neighbour."""
        k, seeds = self.neighbours.shape[1], np.repeat(self.rows, self.shares)
        lines = np.repeat(k * np.arange(len(self.rows)), self.shares)
        partners = self.neighbours.ravel()[lines + rng.integers(k, size=len(seeds))]
        return RowPlan(no_rows(), seeds, partners, rng.random(len(seeds)))


@parameters
class Interpolator(DistanceSampler, OverSampler):
    """What SMOTE and its variants share. They differ in how often each row seeds."""

    def _seeds(self, problem: SamplingProblem, code: int, k: int, shares: RowIndices) -> Seeds:
        """`shares` has a number for each row of the class."""
        rows = problem.classes.rows(code)
        return Seeds.among(rows, self._points(problem, rows), k, shares, problem.rng, self.n_jobs)

    def _shares(
        self, problem: SamplingProblem, code: int, size: int, weights: Any, wanted: str
    ) -> RowIndices:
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


@described
@parameters
class SMOTE(Interpolator):
    """Add rows between each row of a smaller class and its nearest neighbours in that class.

    Every row is the seed of equally many new rows. Integers and dates are rounded to the nearest.
    Categories, and cells that a parent lacks, come from the nearer parent.

    Examples:
        >>> X, y = [[0.0], [1.0], [2.0], [3.0], [10.0], [12.0]], [0, 0, 0, 0, 1, 1]
        >>> X_new, y_new = SMOTE(k_neighbors=1, random_state=0).fit_resample(X, y)
        >>> y_new[6:], [10 <= x <= 12 for (x,) in X_new[6:]]
        ([1, 1], [True, True])
    """

    _streams_as = "interpolate"

    k_neighbors: Any = 5

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        return self._equal_seeds(problem, code, size).interpolate(problem.rng)

    def _equal_seeds(self, problem: SamplingProblem, code: int, size: int) -> Seeds:
        k = self._class_neighbours(problem.classes, code, "k_neighbors")
        shares = share_out(size, np.ones(problem.classes.counts[code]), problem.rng)
        return self._seeds(problem, code, k, shares)


def _percent(rows: int, name: str, percent: Any) -> int:
    return round(rows * Fraction(checks.amount(name, percent)) / 100)  # which cannot overflow


@described
@parameters
class ChawlaSMOTE(DistanceSampler, Planner):
    """Over-sample the smallest class and under-sample the others, as the SMOTE paper does.

    Parameters:
        percent_over: New rows for every 100 rows of the smallest class.
        percent_under: Rows kept of each other class for every 100 new rows. None keeps them all.

    Examples:
        >>> X, y = [[x] for x in range(110)], [0] * 100 + [1] * 10
        >>> y_new = ChawlaSMOTE(random_state=0).fit_resample(X, y)[1]
        >>> y_new.count(0), y_new.count(1)
        (40, 30)
    """

    percent_over: float = 200
    percent_under: float | None = 200
    k_neighbors: Any = 5
    random_state: Any = None

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        classes, rng = problem.classes, problem.rng
        k = self._class_neighbours(problem.classes, classes.minority, "k_neighbors")
        rare = classes.rows(classes.minority)
        size = _percent(len(rare), "percent_over", self.percent_over)
        refuse_too_many(size, problem.X)
        shares, points = share_out(size, np.ones(len(rare)), rng), self._points(problem, rare)
        new = Seeds.among(rare, points, k, shares, rng, self.n_jobs).interpolate(rng)
        if self.percent_under is None:
            return replace(new, kept=problem.every_row)
        keep = _percent(size, "percent_under", self.percent_under)
        if not keep:
            raise InputError(
                "ChawlaSMOTE would keep no row of the larger classes. Raise percent_over or "
                "percent_under, or pass percent_under=None."
            )
        others = [classes.rows(c) for c in range(len(classes.labels)) if c != classes.minority]
        draws = [rng.choice(rows, min(keep, len(rows)), replace=False) for rows in others]
        return replace(new, kept=np.sort(np.concatenate([rare, *draws])))
