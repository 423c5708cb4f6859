"""The rows, folds and objective that every candidate faces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import narwhals as nw
import numpy as np

from baserate.decisions import Objective
from baserate.features.encoding import Column, Features
from baserate.models.candidates.training import scaled
from baserate.models.measures import Measure
from baserate.models.splitters import Fold
from baserate.models.training_data import TrainingData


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

    data: TrainingData
    objective: Objective
    repeats: Sequence[Sequence[ExperimentFold]]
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
        features = Features.learn(self.data.X, known=self.known_columns, kinds={})
        features = features.standardised(self.data.X)
        encoded = replace(self.data, X=features.encode(self.data.X))
        step, matrix = scaled(encoded, features.level_counts)
        return matrix, len(step.marks)

    @cached_property
    def callers_frame(self) -> Any:
        """The columns in the kind of frame that the caller's estimators were written for."""
        if not self.pandas:
            return self.data.X
        columns = {column.name: column.to_numpy() for column in self.data.X}
        return nw.from_dict(columns, backend="pandas").to_native()

    def training_rows(self, trial: ExperimentFold, X: Any) -> TrainingData:
        """Take a fold's training rows of `X`, with the labels known at its cut."""
        return replace(replace(self.data, X=X).take(trial.fold.train), y=trial.labels)
