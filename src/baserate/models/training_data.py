"""The rows that a model learns from, with all that is known about each."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.features.inputs import is_frame
from baserate.metrics.row_costs import RowCosts

Positions = NDArray[np.integer[Any]]
RowValues = NDArray[Any] | pl.Series


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Hold features and labels together with each row's weight, entity, time and costs.

    Attributes:
        X: The features: a frame, an array or a sparse matrix.
        y: The labels. Unless `classes` says otherwise, True is the event and False the rest.
        weights: How many cases each row stands for. None means one each.
        groups: Each row's entity. Its rows are kept on one side of every split.
        times: Each row's time, as dates or numbers.
        costs: What each outcome costs on each row.
        classes: The possible labels, sorted.
        taken: Where these rows stood before the last `take`.
    """

    X: Any
    y: NDArray[Any]
    weights: Floats | None = None
    groups: RowValues | None = None
    times: RowValues | None = None
    costs: RowCosts | None = None
    _: KW_ONLY
    classes: NDArray[Any] = field(default_factory=lambda: np.array([False, True]))
    taken: Positions | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Positions | NDArray[np.bool_]) -> Self:
        """Select rows, by their positions or by a mask."""
        kept = np.flatnonzero(rows) if rows.dtype.kind == "b" else np.asarray(rows, np.intp)
        return replace(
            self,
            X=take_rows(self.X, kept),
            y=self.y[kept],
            weights=None if self.weights is None else self.weights[kept],
            groups=None if self.groups is None else self.groups[kept],
            times=None if self.times is None else self.times[kept],
            costs=None if self.costs is None else self.costs.take(kept),
            taken=kept,
        )

    def reweighted(self, factors: Floats) -> Self:
        """Multiply the rows' weights, and keep their sum, so that a penalty keeps its strength."""
        weights = factors * self.weights_or_ones
        return replace(self, weights=weights * (self.totals.sum() / weights.sum()))

    @cached_property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def codes(self) -> NDArray[np.intp]:
        """Each row's class, as a position in `classes`."""
        if len(self.classes) == 2:
            return (self.y == self.classes[1]).astype(np.intp)
        return np.searchsorted(self.classes, self.y)

    @cached_property
    def totals(self) -> Floats:
        """The number of cases in each class."""
        return np.bincount(self.codes, self.weights, len(self.classes)).astype(float)


def take_rows(X: Any, rows: Positions) -> Any:
    """Select rows of a frame, an array or a sparse matrix, and keep its type."""
    return nw.from_native(X, eager_only=True)[rows].to_native() if is_frame(X) else X[rows]
