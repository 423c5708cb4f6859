"""Groupings of rows that are close in their measurements, though equal in none."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.features.dependence.agreement import SOME_EVIDENCE, agreement_beyond
from baserate.features.dependence.columns import Ranked, RankedColumn
from baserate.features.dependence.groups import Codes, codes_of, one_of_each
from baserate.features.folds import BinaryLabels
from baserate.features.text.templates import components

_NEIGHBOURS = 6
_RING = 30, 60
"""The ranks of the neighbours that show what a smooth signal would give."""
_FEWEST_QUERIES, _MOST_QUERIES, _MOST_OF_A_CLASS = 20, 300, 15_000
_EQUAL, _FEW_EXPECTED = 1e-6, 0.15
_CLEAR_EXCESS, _CLEAR_CLUMPS = 3.0, 2.5
_CLOSE, _MOST_ROWS_FOR_CLUMPS = 0.025, 8_000
_WITHIN_RING = 0.6
_RADII = 1.0, 1.5, 2.2, 3.3, 5.0
_MOST_ROWS_IN_ONE, _MOST_POSITIVES_IN_ONE = 0.03, 0.25


class Chains(NamedTuple):
    """The rows that lie within `radius`. `is_evident` if their values alone show the clumps."""

    radius: float
    groups: Codes
    is_evident: bool


def near_copy_groups(cells: pl.DataFrame, radius: float) -> Codes:
    """Chain together the rows that lie within `radius` of each other, in quantiles."""
    columns = [RankedColumn(column, codes_of(column)) for column in cells]
    return _chained(*_nearest(_points(columns), radius), radius)


def find_radius(table: Ranked, columns: list[RankedColumn], held: Codes | None) -> Chains | None:
    """Find a radius within which labels agree, if rows lie too close, or positives do."""
    points, y = _points(columns), table.y
    distinct = one_of_each(held, np.zeros(len(y), np.intp))
    if distinct.sum() <= 2 * _RING[1] or not y[distinct].any():
        return None
    distances, is_event = _around_positives(points[distinct], y[distinct])
    if is_evident := _are_clumps(distances):
        usual = np.median(distances[:, 0])
    elif _attract_each_other(is_event):
        usual = np.median(distances[is_event[:, 0], 0])
    else:
        return None
    most = _WITHIN_RING * np.median(distances[:, _RING[0]])
    if not (radii := [float(factor * usual) for factor in _RADII if factor * usual < most]):
        return None
    options = list(_small_groups(points, y, radii))
    evidence = np.array([agreement_beyond(y, groups, held) for _, groups in options])
    # The evidence peaks while many copies are still apart, and joining too much costs little.
    enough = np.flatnonzero(evidence >= max(evidence.max(initial=0) / 2, SOME_EVIDENCE))
    if not len(enough):
        return None
    radius, groups = options[int(enough[-1])]
    return Chains(radius, groups, is_evident)


def clumped(columns: list[RankedColumn]) -> list[RankedColumn]:
    """Pick the columns in which rows form tight clumps. The others would only hide those.

    Rows that are next to each other in one such column are very close in another too often: more
    often than fairly close, which a mere correlation would not bring about.
    """
    step = 1 + len(columns[0].codes) // _MOST_ROWS_FOR_CLUMPS
    points = _points(columns)[::step]
    lags = np.unique(np.linspace(1, 1 + len(points) * _CLOSE / 2, 4).astype(int))

    def counts(ordered: Floats) -> tuple[Floats, Floats]:
        apart = np.vstack([np.abs(ordered[lag:] - ordered[:-lag]) for lag in lags])
        close = np.count_nonzero(apart < _CLOSE, axis=0)
        return close + 1.0, np.count_nonzero(apart < 4 * _CLOSE, axis=0) + 2.0

    points = np.random.default_rng(0).permutation(points)
    usual, z = np.divide(*counts(points)), np.zeros((len(columns), len(columns)))
    for j in range(len(columns)):
        close, around = counts(points[np.argsort(points[:, j], kind="stable")])
        z[j] = (close - usual * around) / np.sqrt(2 * around * usual * (1 - usual))
    np.fill_diagonal(z, 0)
    return [
        c
        for c, most in zip(columns, (z + z.T).max(axis=0) / 2, strict=True)
        if most > _CLEAR_CLUMPS
    ]


def _points(columns: list[RankedColumn]) -> Floats:
    return np.column_stack([column.quantiles for column in columns])


def _around_positives(points: Floats, y: BinaryLabels) -> tuple[Floats, BinaryLabels]:
    """Give the distances and the labels of the rows nearest to some positives, nearest first."""
    rng = np.random.default_rng(0)
    events, others = (rng.permutation(np.flatnonzero(side))[:_MOST_OF_A_CLASS] for side in (y, ~y))
    known = points[np.r_[events, others]] - 0.5
    queries, lengths = known[: min(len(events), _MOST_QUERIES)], np.square(known).sum(axis=1)
    squares = lengths - 2 * queries @ known.T + lengths[: len(queries), None]
    np.fill_diagonal(squares, np.inf)
    close = np.argpartition(squares, _RING[1], axis=1)[:, : _RING[1]]
    close = np.take_along_axis(close, np.take_along_axis(squares, close, 1).argsort(axis=1), 1)
    return np.sqrt(np.take_along_axis(squares, close, 1).clip(_EQUAL**2)), close < len(events)


def _attract_each_other(is_event: BinaryLabels) -> bool:
    """Tell whether a positive's nearest row is one more often than the rows further out are."""
    excess = is_event[:, 0] - is_event[:, _RING[0] :].mean(axis=1)
    return bool(excess.sum() > _CLEAR_EXCESS * np.sqrt(excess @ excess + 1))


def _are_clumps(distances: Floats) -> bool:
    """Tell whether the nearest row is far closer than the density further out would put it.

    That density expects about one row within the nearest one's distance. Equal rows do not count,
    as any coarse columns have them.
    """
    unequal = distances[distances[:, 0] > 2 * _EQUAL]
    if len(unequal) < max(len(distances) / 2, _FEWEST_QUERIES):
        return False
    nearest, inner, outer = unequal[:, [0, _RING[0] - 1, -1]].T
    dimension = np.log(_RING[1] / _RING[0]) / max(np.log(outer / inner).mean(), _EQUAL)
    return bool(_RING[0] * np.median(nearest / inner) ** dimension < _FEW_EXPECTED)


def _small_groups(
    points: Floats, y: BinaryLabels, radii: list[float]
) -> Iterator[tuple[float, Codes]]:
    nearest = _nearest(points, max(radii))
    for radius in radii:
        groups = _chained(*nearest, radius)
        rows, events = np.bincount(groups).max() / len(y), np.bincount(groups, y).max() / y.sum()
        if rows <= _MOST_ROWS_IN_ONE and events <= _MOST_POSITIVES_IN_ONE:
            yield radius, groups


def _nearest(points: Floats, reach: float) -> tuple[Codes, Floats]:
    """Find neighbours within `reach`. SciPy's tree stops at that distance, and compiles nothing."""
    from scipy.spatial import KDTree

    distances, rows = KDTree(points).query(
        points, _NEIGHBOURS + 1, distance_upper_bound=1.01 * reach
    )
    return np.asarray(rows), np.asarray(distances)


def _chained(neighbours: Codes, distances: Floats, radius: float) -> Codes:
    rows, ranks = np.nonzero(distances <= radius)
    return components(np.array([rows, neighbours[rows, ranks]]), len(neighbours))
