"""SMOTE for categories: a new row takes the commonest category among its seed's neighbours.

Chawla, Bowyer, Hall and Kegelmeyer (2002), section 6.
"""

from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.neighbors import Points
from baserate.sampling import checks
from baserate.sampling.base import SamplingProblem, parameters
from baserate.sampling.classes import Classes, dense_codes
from baserate.sampling.containers import CellKind, ContainerColumn
from baserate.sampling.distance import place
from baserate.sampling.glossary import described
from baserate.sampling.over.smote import SMOTE
from baserate.sampling.plan import RowIndices, RowPlan, no_rows


def elect(
    column: ContainerColumn, voters: RowIndices, shares: RowIndices, rng: np.random.Generator
) -> RowIndices:
    """For each of `shares[i]` new rows, one of `voters[i]` that has their commonest category.

    Ties are drawn afresh for each new row. Missing cells do not vote.
    """
    cells = column.values[voters]
    present = cells == cells if column.missing is None else ~column.missing[voters]
    support = np.zeros(voters.shape, np.intp)
    for vote, counts_too in zip(cells.T, present.T, strict=True):
        support += (cells == vote[:, None]) & counts_too[:, None] & present
    winning = support == support.max(axis=1, keepdims=True)
    counts = winning.sum(axis=1)
    draws = (rng.random(shares.sum()) * np.repeat(counts, shares)).astype(np.intp)
    return voters[winning][np.repeat(np.cumsum(counts) - counts, shares) + draws]


def class_profiles(column: ContainerColumn, classes: Classes, rows: Any) -> NDArray[np.float64]:
    """For each of `rows`, the share of each class among all rows with its category."""
    levels = dense_codes(column.values if column.missing is None else column.floats())
    width = len(classes.labels)
    counts = np.bincount(levels * width + classes.codes, minlength=(levels.max() + 1) * width)
    table = counts.reshape(-1, width)[levels[rows]]
    shares = table / table.sum(axis=1, keepdims=True)
    return shares[:, :1] if width == 2 else shares


@described
@parameters
class SMOTENC(SMOTE):
    """Apply SMOTE to numbers and categories together.

    A new row takes the commonest category among its seed's neighbours. In distances, a mismatch
    counts as much as the median standard deviation of the class's numeric columns.

    Parameters:
        categorical_features: The columns of categories, by name, position or mask. Columns of text
            or of a category type always count, so "auto" adds no others.

    Attributes:
        categorical_features_: The positions of the columns of categories.
        continuous_features_: The positions of the others.
        median_std_: For each class that gained rows, the distance that a mismatch counts as.
        n_features_: The same as `n_features_in_`.

    Examples:
        >>> X, y = [[1.0, 3], [2.0, 3], [3.0, 5], [8.0, 7], [9.0, 7]], [0, 0, 0, 1, 1]
        >>> SMOTENC([1], k_neighbors=1).fit_resample(X, y)[0][-1][1]
        7.0
    """

    categorical_features: Any = field(kw_only=False)
    categorical_encoder: Any = None

    def _problem(self, X: Any, y: Any) -> SamplingProblem:
        problem, named = super()._problem(X, y), self.categorical_features
        automatic = isinstance(named, str) and named == "auto"
        listed = [] if automatic else checks.positions("categorical_features", named, problem.X)
        categorical = np.array([kind is CellKind.CATEGORY for kind in problem.X.kinds])
        categorical[listed] = True
        self.categorical_features_ = np.flatnonzero(categorical)
        self.continuous_features_ = np.flatnonzero(~categorical)
        self.n_features_ = self.n_features_in_
        self.median_std_: dict[Any, float] = {}
        return problem

    def _points(self, problem: SamplingProblem, rows: RowIndices | None = None) -> Points:
        categories = self.categorical_features_.tolist()
        points = place(problem.X, self._columns(problem.X), self.scale, rows, categories)
        if rows is not None and points.categorical.any():
            label = problem.classes.labels[problem.classes.codes[rows[0]]]
            self.median_std_[label] = float(points.weights[points.categorical][0])
        return points

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        seeds, rng = self._equal_seeds(problem, code, size), problem.rng
        donors = {
            position: elect(problem.X.column(position), seeds.neighbours, seeds.shares, rng)
            for position in self.categorical_features_.tolist()
        }
        return replace(seeds.interpolate(rng), donors=donors)


@described
@parameters
class SMOTEN(SMOTE):
    """Apply SMOTE to rows that hold only categories.

    A new row takes, in each column, the commonest category among its seed and the seed's
    neighbours. Two categories are close if the classes are spread alike over them, which is the
    value difference metric.

    Parameters:
        scale: Unused: categories have no units.

    Examples:
        >>> X, y = [["web"], ["web"], ["shop"], ["phone"], ["phone"]], [0, 0, 0, 1, 1]
        >>> SMOTEN(k_neighbors=1).fit_resample(X, y)[0][-1]
        ['phone']
    """

    _has_units = False

    categorical_encoder: Any = field(default=None, kw_only=False)

    def _points(self, problem: SamplingProblem, rows: RowIndices | None = None) -> Points:
        columns = map(problem.X.column, self._columns(problem.X))
        return Points.of(np.hstack([class_profiles(c, problem.classes, rows) for c in columns]))

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        rows, neighbours, shares = self._equal_seeds(problem, code, size)
        X, voters = problem.X, np.column_stack([rows, neighbours])
        donors = {j: elect(X.column(j), voters, shares, problem.rng) for j in range(X.width)}
        return RowPlan(no_rows(), np.repeat(rows, shares), donors=donors)
