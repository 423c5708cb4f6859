"""The rows, folds and objective that every candidate faces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, Protocol

import narwhals as nw
import numpy as np

from baserate.decisions import Objective
from baserate.features.encoding import Column, Features
from baserate.models.candidates.training import scaled
from baserate.models.measures import Measure
from baserate.models.preprocessing import fit_features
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
    _matrices: dict[int | None, tuple[np.ndarray, int]] = field(default_factory=dict, init=False)
    _lock: Lock = field(default_factory=Lock, init=False)

    @property
    def measure(self) -> Measure:
        return Measure.of(self.objective)

    def encoded(self, trial: ExperimentFold) -> tuple[np.ndarray, int]:
        """Get every row's matrix for a fold, and how many of its columns are marks.

        The folds share one, unless there is text, whose scores are learned from labels.
        """
        has_text = any(column.kind == "text" for column in self._features.columns)
        key = id(trial) if has_text else None
        with self._lock:
            if key not in self._matrices:
                self._matrices[key] = self._encode(trial if has_text else None)
            return self._matrices[key]

    def _encode(self, trial: ExperimentFold | None) -> tuple[np.ndarray, int]:
        rows = self.data if trial is None else self.training_rows(trial, self.data.X)
        features, trained = fit_features(self._features, rows, self.seed)
        matrix = trained.X
        if trial is not None:
            matrix = features.encode(self.data.X)
            matrix[trial.fold.train] = trained.X
        texts = features.positions("text").values()
        step, matrix = scaled(replace(self.data, X=matrix), features.level_counts, texts)
        return matrix, len(step.marks)

    @cached_property
    def _features(self) -> Features:
        return Features.learn(self.data.X, known=self.known_columns, kinds={})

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
