"""Steps that prepare the feature matrix for a member."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.features.encoding import Matrix
from baserate.models.inference.base import (
    Scores,
    Transform,
    require,
    require_numbers,
    require_positions,
)
from baserate.models.inference.formulas import is_marked, level_place
from baserate.stats import special

Positions = NDArray[np.int64]
_DEVIATIONS = np.linspace(-3, 3, 25)  # where the knots stand on a normal curve


@dataclass(frozen=True, eq=False)
class LevelValues(Transform, kind="level_values"):
    """Gives each category in `columns` new `codes`, and adds a column of its levels' `values`.

    Each column's part of these tables ends with the entry for a blank.
    """

    columns: Positions
    sizes: Positions
    codes: Positions
    values: Scores

    def apply(self, matrix: Matrix, compiled: bool = True) -> Matrix:
        slots = self.slots(matrix)
        result = np.concatenate([matrix.T, self.values[slots].T], dtype=np.float32)
        result[self.columns] = self.codes[slots].T
        return result.T

    def slots(self, matrix: Matrix) -> Positions:
        """Where each cell of `columns` stands in `values`."""
        codes = level_place(matrix[:, self.columns], self.sizes).astype(np.int64)
        return codes + (self.sizes.cumsum() - self.sizes)

    def check(self, width: int) -> int:
        require_positions(self.columns, width, None)
        require_numbers(self.values, None)
        require_numbers(self.codes, len(self.values))
        require_positions(self.sizes - 1, len(self.values), len(self.columns))
        require(self.sizes.sum() == len(self.values), "its tables do not fit together")
        return width + len(self.columns)


@dataclass(frozen=True, eq=False)
class QuantileNormalizer(Transform, kind="normal_scores"):
    """A matrix without blanks or outliers, for members that measure distances or add up columns.

    Each of `columns` is mapped from its `knots` to `heights` by straight lines, and a blank to 0.
    Then come 0/1 columns: whether `marked[i]` holds the code `marks[i]`, where -1 means blank.
    """

    columns: Positions
    knots: Scores
    heights: Scores
    marked: Positions
    marks: Positions

    @classmethod
    def learn(
        cls,
        matrix: Matrix,
        level_counts: Any,
        most_levels: int = 50,
        fold: Any = None,
        *,
        straight: bool = False,
        scores: Container[int] = (),
    ) -> "QuantileNormalizer":
        """Map numbers to about a standard normal, and mark categories' commonest levels.

        Where events come in bursts, give each row's `fold`, which keeps every burst whole. With
        `straight`, a column that is near enough to normal is only centred and scaled, as are
        any `scores`, which are log-odds already.
        """
        rows = slice(None, None, max(1, len(matrix) // 20_000))
        sample = matrix[rows]
        columns, knots, heights, marks = [], [], [], []
        for j, cells in enumerate(sample.T):
            present = np.sort(cells[~np.isnan(cells)]).astype(float)
            if level_counts[j]:
                codes = np.unique(present)
                if fold is not None:
                    codes = _recurring(cells, level_counts[j] - 1, fold[rows])
                marks += [(j, code) for code in np.sort(codes[:most_levels])]
            elif len(present) and present[0] < present[-1]:
                columns.append(j)
                knots.append(_knots(present))
                heights.append(_heights(present, knots[-1]))
                if j in scores or (straight and _is_near_normal(present, knots[-1], heights[-1])):
                    heights[-1] = (knots[-1] - present.mean()) / present.std()
            if 0 < len(present) < len(cells):
                marks.append((j, -1))
        shape = (len(columns), len(_DEVIATIONS) + 2)
        marked, wanted = np.array(marks, np.int64).reshape(-1, 2).T.copy()
        tables = np.reshape(knots, shape), np.reshape(heights, shape)
        return cls(np.array(columns, np.int64), *tables, marked, wanted)

    def directions(self, given: Positions) -> Positions:
        """Carry the directions of the input's columns over to the output's. Each map only rises."""
        return np.r_[given[self.columns], np.zeros_like(self.marked)]

    def apply(self, matrix: Matrix, compiled: bool = True) -> Matrix:
        result = np.empty((len(self.columns) + len(self.marks), len(matrix)), np.float32)
        mapped, columns = result[: len(self.columns)], matrix.T[self.columns]
        if compiled:
            from baserate.models.inference import kernels

            kernels.interpolate(np.ascontiguousarray(columns, np.float32), *self.lines, mapped)
        else:
            for j, cells in enumerate(columns):
                mapped[j] = np.interp(cells, self.knots[j], self.heights[j])
            mapped[np.isnan(columns)] = 0
        cells, marks = matrix.T[self.marked], self.marks[:, None].astype(np.float32)
        result[len(mapped) :] = is_marked(cells, marks)
        return result.T

    @property
    def numpy_seconds(self) -> float:
        return 4e-8 * len(self.columns)

    @cached_property
    def lines(self) -> tuple[Scores, Scores, Scores]:
        """The knots, their heights, and the slope that leaves each."""
        knots, heights = (np.array(table, float, order="C") for table in (self.knots, self.heights))
        run, rise = (np.diff(table, append=table[:, -1:]) for table in (knots, heights))
        return knots, heights, np.divide(rise, run, out=np.zeros(knots.shape), where=run > 0)

    def check(self, width: int) -> int:
        require_positions(self.columns, width, None)
        require_numbers(self.knots, len(self.columns), None)
        require_numbers(self.heights, *self.knots.shape)
        require(self.knots.shape[1], "its tables do not fit together")
        require_positions(self.marked, width, None)
        require_numbers(self.marks, len(self.marked))
        return len(self.columns) + len(self.marked)


def beyond_fullest_fold(counts: NDArray[Any]) -> NDArray[Any]:
    """How common each level is by a measure that no one burst can raise. Rows are folds."""
    return counts.sum(axis=0) - counts.max(axis=0)


def _recurring(cells: NDArray[Any], levels: int, fold: NDArray[Any]) -> Positions:
    """The levels that several folds hold, commonest first.

    The code shared by levels seen once is not among them. A burst repeats its level, so lacking
    that code would foretell an event in training, and only there.
    """
    named, folds = cells < levels, fold.max() + 1
    slots = fold[named].astype(np.int64) * levels + cells[named].astype(np.int64)
    spread = beyond_fullest_fold(
        np.bincount(slots, minlength=folds * levels).reshape(folds, levels)
    )
    return np.argsort(-spread, kind="stable")[: np.count_nonzero(spread)]


def _knots(ordered: Scores) -> Scores:
    places = (special.ndtr(_DEVIATIONS) * len(ordered)).astype(int)
    return np.r_[ordered[0], ordered[places], ordered[-1]]


def _is_near_normal(ordered: Scores, knots: Scores, heights: Scores) -> bool:
    return bool(np.corrcoef(ordered, np.interp(ordered, knots, heights))[0, 1] >= 0.9)


def _heights(ordered: Scores, knots: Scores) -> Scores:
    """Tied values share the normal score of their middle rank."""
    rank = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    heights = special.ndtri(rank / (2 * len(ordered)))
    return heights - np.interp(ordered, knots, heights).mean()
