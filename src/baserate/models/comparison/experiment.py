"""The rows, folds and objective that every candidate faces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import narwhals as nw
import numpy as np
import polars as pl

from baserate.decisions import Objective
from baserate.features.encoding import Column, Features
from baserate.metrics import RowCosts
from baserate.models.candidates.training import Ingredients, scaled
from baserate.models.data import take_rows
from baserate.models.measures import Measure
from baserate.models.splitters import Fold


class ExperimentFold(Protocol):
    """A fold, with the labels of its training rows as they were known at its cut."""

    @property
    def fold(self) -> Fold: ...

    @property
    def labels(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Experiment:
    """Each of `repeats` is a list of trials whose test rows do not overlap.

    `warm_up` trials score the rows that no trial tests, so that they can help to choose cutoffs.
    `known_columns` gives the levels of categories where the rows are an uneven sample of a table.
    """

    frame: pl.DataFrame
    y: np.ndarray
    weights: np.ndarray
    objective: Objective
    repeats: Sequence[Sequence[ExperimentFold]]
    costs: RowCosts | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    seed: int = 0
    pandas: bool = False
    warm_up: Sequence[ExperimentFold] = ()
    known_columns: Mapping[str, Column] | None = None

    @property
    def measure(self) -> Measure:
        return Measure.of(self.objective)

    @cached_property
    def encoded(self) -> tuple[np.ndarray, int]:
        """The matrix, and how many of its columns are marks."""
        features = Features.learn(self.frame, known=self.known_columns)
        rows = self.y, self.groups, self.times
        step, matrix = scaled(features.encode(self.frame), features.level_counts, *rows)
        return matrix, len(step.marks)

    @cached_property
    def callers_frame(self) -> Any:
        """The columns in the kind of frame that the caller's estimators were written for."""
        if not self.pandas:
            return self.frame
        columns = {column.name: column.to_numpy() for column in self.frame}
        return nw.from_dict(columns, backend="pandas").to_native()

    def training_rows(self, trial: ExperimentFold, X: Any, marks: int) -> Ingredients:
        rows = trial.fold.train
        costs = self.costs and self.costs.take(rows)
        part = Ingredients.of(take_rows(X, rows), trial.labels, self.weights[rows], costs, marks)
        return part if self.weights.all() else part.take(np.arange(len(rows)))
