"""Place the rows of any container in a space where distances make sense."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import check_choice
from baserate.errors import InputError
from baserate.neighbors import Points
from baserate.sampling import checks
from baserate.sampling.base import Sampler, SamplingProblem, StreamingMethod, parameters
from baserate.sampling.classes import Classes
from baserate.sampling.containers import CellKind, Container
from baserate.sampling.plan import RowIndices

SCALES = (None, "standard", "range", "robust")
LARGEST_VALUE = 1e150  # its square is still a float


@parameters
class DistanceSampler(Sampler):
    """A sampler that measures distances between rows."""

    _has_units = True

    scale: str | None = None
    distance_columns: Any = None
    n_jobs: int | None = None

    @property
    def streaming_method(self) -> StreamingMethod | None:
        """How this sampler streams. Quartiles need every row, so a robust scale does not."""
        return None if self.scale == "robust" else super().streaming_method

    @property
    def reads_features(self) -> bool:
        """Whether the values in `X` are read, as they are for distances."""
        return True

    def _step(self, given: Any, *also: str) -> Any:
        """A copy of an inner sampler. Where it keeps a default, it takes this one's setting."""
        step = checks.copy_of(given)
        for name in ("scale", "distance_columns", "n_jobs", "random_state", *also):
            value = getattr(step, name, ())
            if hasattr(self, name) and (
                value is None or (isinstance(value, str) and value == "auto")
            ):
                setattr(step, name, getattr(self, name))
        return step

    def _columns(self, X: Container) -> Sequence[int]:
        if self.distance_columns is None:
            return range(X.width)
        columns = checks.positions("distance_columns", self.distance_columns, X)
        if not columns:
            raise InputError("distance_columns is empty. Name a column, or pass None for all.")
        return columns

    def _voters(self, classes: Classes, parameter: str, counts_itself: bool = True) -> int:
        """Read a number of neighbours, and check that there are so many other rows."""
        k = checks.neighbour_count(parameter, getattr(self, parameter), counts_itself)
        self._require_rows(classes, None, parameter, k, needed=k + 1)
        return k

    def _class_neighbours(self, classes: Classes, code: int, parameter: str) -> int:
        """Read a number of neighbours, and check that the class has so many other rows."""
        k = checks.neighbour_count(parameter, getattr(self, parameter))
        self._require_rows(classes, code, parameter, k, needed=k + 1)
        return k

    def _require_rows(
        self, classes: Classes, code: int | None, parameter: str, k: int, needed: int
    ) -> None:
        """Refuse `k` neighbours if the class, or with None the table, has too few rows."""
        found = int(classes.counts.sum() if code is None else classes.counts[code])
        if found >= needed:
            return
        where = "" if code is None else f" of class {classes.labels[code]!r}"
        cause = f"needs {needed} rows{where} for {parameter}={k}, and found {found}."
        most = k - (needed - found)
        option = "--param m_neighbors=" if parameter == "m_neighbors" else "--neighbors "

        def advice(setting: str, alternative: str) -> str:
            if not most:
                return f"Use {alternative}."
            is_over_sampler = code is not None and needed > k
            return f"Pass {setting}{most}" + (
                f", or use {alternative}." if is_over_sampler else "."
            )

        raise checks.SamplerError(
            f"{type(self).__name__} {cause}",
            advice(f"{parameter}=", "RandomOverSampler"),
            advice(option, "--method random-over"),
        )

    def _points(self, problem: SamplingProblem, rows: RowIndices | None = None) -> Points:
        return place(problem.X, self._columns(problem.X), self.scale, rows)


def place(
    X: Container,
    columns: Sequence[int],
    scale: str | None = None,
    rows: RowIndices | None = None,
    categories: Sequence[int] = (),
) -> Points:
    """Make points of `rows`, or of all rows. The columns in `categories` hold codes.

    Categories and dates have no unit. A mismatch, and one standard deviation of a date, count as
    much as the median standard deviation of the numeric columns.
    """
    check_choice(scale, SCALES, "scale")
    kinds = X.kinds if len(columns) == X.width else [X.kinds[j] for j in columns]
    categorical, timed = np.zeros(len(columns), bool), np.zeros(len(columns), bool)
    if categories or kinds.count(CellKind.NUMBER) < len(kinds):
        categorical = np.isin(columns, categories) | [kind is CellKind.CATEGORY for kind in kinds]
        timed = ~categorical & [kind is CellKind.TIME for kind in kinds]
    values = X.matrix(columns, rows)
    if categories:
        values = _recoded(values, np.flatnonzero(np.isin(columns, categories)))
    points = Points.of(values, categorical=categorical)
    _refuse_infinities(points, X, columns)
    spread = None
    if scale is not None and rows is not None and isinstance(values, np.ndarray):
        spread = np.zeros(len(columns))  # of the whole table, which need not become a matrix
        for at in np.flatnonzero(~categorical & ~timed).tolist():
            spread[at] = _spread(X.column(columns[at]).floats(), scale)
    elif scale is not None:
        spread = spreads(values if rows is None else X.matrix(columns), scale)
    deviations = spreads(points.values, "standard") if categorical.any() or timed.any() else None
    return points.weighted(column_weights(spread, deviations, categorical, timed))


def column_weights(
    spread: Any, deviations: Any, categorical: NDArray[np.bool_], timed: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """From each column's `spread`, if it is to be scaled, and its standard deviation."""
    weights = np.ones(len(timed)) if spread is None else _inverse(spread)
    if categorical.any() or timed.any():
        typical = (deviations * weights)[~categorical & ~timed & (deviations > 0)]
        unit = float(np.median(typical)) if len(typical) else 1.0
        weights[categorical] = unit
        weights[timed] = unit * _inverse(deviations[timed])
    return weights


def _recoded(values: Any, positions: RowIndices) -> NDArray[np.float64]:
    """Any number may name a category, and `Points` wants whole ones."""
    values = np.array(values if isinstance(values, np.ndarray) else values.toarray(), float)
    for position in positions:
        codes = np.unique(values[:, position], return_inverse=True)[1]
        values[:, position] = np.where(np.isnan(values[:, position]), np.nan, codes)
    return values


def spreads(values: Any, scale: str) -> NDArray[np.float64]:
    """The spread of each column. Sums run in sorted order, so that row order cannot matter."""
    if not isinstance(values, np.ndarray):
        return _sparse_spreads(values, scale)
    return np.array([_spread(column, scale) for column in values.T], float)


def _spread(column: NDArray[Any], scale: str) -> float:
    cells = column.astype(float)
    cells.sort()
    cells = cells[cells.searchsorted(-np.inf, "right") : cells.searchsorted(np.inf)]
    if not len(cells) or cells[0] == cells[-1]:
        return 0.0
    cells -= cells[len(cells) // 2]
    if scale == "range":
        return cells[-1] - cells[0]
    between_quartiles = np.ptp(np.quantile(cells, [0.25, 0.75])) if scale == "robust" else 0
    return between_quartiles or cells.std()


def _sparse_spreads(values: Any, scale: str) -> NDArray[np.float64]:
    """Most quartiles of sparse columns are 0, so "robust" uses the standard deviation too."""
    if np.isnan(values.data).any():
        return spreads(values.toarray(), scale)
    if scale == "range":
        return (values.max(axis=0) - values.min(axis=0)).toarray().ravel()
    order = np.argsort(values.data)
    cells, columns, (rows, width) = values.data[order], values.indices[order], values.shape
    means = np.bincount(columns, cells, width) / rows
    squares = np.bincount(columns, (cells - means[columns]) ** 2, width)
    return np.sqrt((squares + (rows - np.bincount(columns, minlength=width)) * means**2) / rows)


def _inverse(spread: NDArray[np.float64]) -> NDArray[np.float64]:
    return 1 / np.where(spread > 0, spread, 1)


def _refuse_infinities(points: Points, X: Container, columns: Sequence[int]) -> None:
    if points.largest <= LARGEST_VALUE:
        return
    position = columns[int((abs(points.values) > np.float64(LARGEST_VALUE)).sum(axis=0).argmax())]
    raise checks.SamplerError(
        f"Column {X.names[position] if X.names else position!r} holds an infinite or enormous "
        "value, so distances are undefined. Replace it with a missing value, or",
        "leave the column out of distance_columns.",
        "name the column in --ignore.",
    )
