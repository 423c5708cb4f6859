"""SMOTE for categories: a new row takes the commonest category among its seed's neighbours.

Chawla, Bowyer, Hall and Kegelmeyer (2002), section 6.
"""

from dataclasses import field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.neighbors import Points
from baserate.sampling import checks
from baserate.sampling.base import Problem, parameters
from baserate.sampling.classes import Classes, dense_codes
from baserate.sampling.containers import Column, Kind
from baserate.sampling.plan import RowPlan, Rows, no_rows
from baserate.sampling.smote import SMOTE, interpolate, neighbours_among, share_out
from baserate.sampling.space import place


def elect(column: Column, voters: Rows, shares: Rows, rng: np.random.Generator) -> Rows:
    """For each of `shares[i]` new rows, one of `voters[i]` that has their commonest category.

    Ties are drawn afresh for each new row. Missing cells do not vote.
    """
    cells = column.values[voters]
    present = cells == cells if column.missing is None else ~column.missing[voters]
    support = ((cells[:, :, None] == cells[:, None, :]) & present[:, None, :]).sum(axis=2) * present
    winning = support == support.max(axis=1, keepdims=True)
    counts = winning.sum(axis=1)
    draws = (rng.random(shares.sum()) * np.repeat(counts, shares)).astype(np.intp)
    return voters[winning][np.repeat(np.cumsum(counts) - counts, shares) + draws]


def class_profiles(column: Column, classes: Classes, rows: Rows) -> NDArray[np.float64]:
    """For each of `rows`, the share of each class among all rows with its category."""
    levels = dense_codes(column.values if column.missing is None else column.floats())
    width = len(classes.labels)
    counts = np.bincount(levels * width + classes.codes, minlength=(levels.max() + 1) * width)
    table = counts.reshape(-1, width)[levels[rows]]
    shares = table / table.sum(axis=1, keepdims=True)
    return shares[:, :1] if width == 2 else shares


@parameters
class SMOTENC(SMOTE):
    """SMOTE for numbers and categories together.

    `categorical_features` lists columns by name, position or mask. Columns of text or categories
    always count as such, so "auto" adds no others. A mismatch is as far as the median standard
    deviation of the class's numeric columns. Nothing is encoded: `categorical_encoder` is unused.
    """

    categorical_features: Any = field(kw_only=False)
    categorical_encoder: Any = None

    def _problem(self, X: Any, y: Any) -> Problem:
        problem, named = super()._problem(X, y), self.categorical_features
        automatic = isinstance(named, str) and named == "auto"
        listed = [] if automatic else checks.positions("categorical_features", named, problem.X)
        categorical = np.array([kind is Kind.CATEGORY for kind in problem.X.kinds])
        categorical[listed] = True
        self.categorical_features_ = np.flatnonzero(categorical)
        self.continuous_features_ = np.flatnonzero(~categorical)
        return problem

    def _points(self, problem: Problem, rows: Rows | None = None) -> Points:
        categories = self.categorical_features_.tolist()
        return place(problem.X, self._columns(problem.X), self.scale, rows, categories)

    def _grow(self, problem: Problem, code: int, size: int) -> RowPlan:
        rows, neighbours = self._neighbourhoods(problem, code)
        shares = share_out(size, np.ones(len(rows)), problem.rng)
        donors = {
            position: elect(problem.X.column(position), neighbours, shares, problem.rng)
            for position in self.categorical_features_.tolist()
        }
        return replace(interpolate(rows, neighbours, shares, problem.rng), donors=donors)


@parameters
class SMOTEN(SMOTE):
    """SMOTE for rows that hold only categories. The seed votes along with its neighbours.

    Two categories are close if the classes are spread alike over them (the value difference
    metric), so `scale` has no effect. Nothing is encoded: `categorical_encoder` is unused.
    """

    categorical_encoder: Any = field(default=None, kw_only=False)

    def _grow(self, problem: Problem, code: int, size: int) -> RowPlan:
        X, rng = problem.X, problem.rng
        k, rows = self._class_neighbours(problem, code, "k_neighbors"), problem.classes.rows(code)
        columns = [X.column(position) for position in range(X.width)]
        profiles = [class_profiles(columns[j], problem.classes, rows) for j in self._columns(X)]
        neighbours = neighbours_among(Points.of(np.hstack(profiles)), k, rng, self.n_jobs)
        voters = np.column_stack([rows, rows[neighbours]])
        shares = share_out(size, np.ones(len(rows)), rng)
        donors = {j: elect(column, voters, shares, rng) for j, column in enumerate(columns)}
        return RowPlan(no_rows(), np.repeat(rows, shares), donors=donors)
