"""Samplers that pick rows at random. They accept rows of any shape and content."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from baserate._utils.threads import map_threads
from baserate._utils.validation import check_choice
from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.base import (
    OverSampler,
    Planner,
    SamplingProblem,
    StreamingMethod,
    parameters,
    refuse_too_many,
)
from baserate.sampling.classes import Classes, Strategy, Targets, rows_to_keep
from baserate.sampling.containers import CellKind
from baserate.sampling.glossary import described
from baserate.sampling.plan import RowPlan, no_rows

CELLS_PER_DRAW = 2**16


@described
@parameters
class RandomUnderSampler(Planner):
    """Keep a random part of the larger classes. Rows may have any shape and content.

    Parameters:
        replacement: Whether a row can be drawn again, as in a bootstrap.

    Examples:
        >>> RandomUnderSampler().fit_resample([[1], [2], [3], [4], [5]], [0, 0, 0, 1, 1])[1]
        [0, 0, 1, 1]
    """

    _sampling_type = "under-sampling"
    _streams_as = "draw"

    sampling_strategy: Strategy = "auto"
    random_state: Any = None
    replacement: bool = False

    @property
    def streaming_method(self) -> StreamingMethod | None:
        """How this sampler streams. A draw with replacement does not."""
        return None if self.replacement else super().streaming_method

    @property
    def _keeps_index(self) -> bool:
        return True

    def _targets(self, strategy: Any, classes: Classes) -> Targets:
        check_choice(self.replacement, (False, True), "replacement")
        return rows_to_keep(strategy, classes, self.replacement)

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        refuse_too_many(sum(problem.targets.values()) - len(problem.X), problem.X)
        draws = [
            problem.rng.choice(problem.classes.rows(code), size, self.replacement, shuffle=False)
            for code, size in problem.targets.items()
        ]
        return RowPlan(problem.with_only(draws))


@described
@parameters
class RandomOverSampler(OverSampler):
    """Repeat random rows of the smaller classes. Rows may have any shape and content.

    Parameters:
        shrinkage: A number, or one for each class. Numbers and dates then get normal noise of that
            many times Silverman's bandwidth: the smoothed bootstrap of Menardi and Torelli (2014).

    Attributes:
        shrinkage_: The shrinkage of each class, or None.

    Examples:
        >>> RandomOverSampler().fit_resample([[1], [2], [3], [9]], [0, 0, 0, 1])[0]
        [[1], [2], [3], [9], [9], [9]]
    """

    _streams_as = "repeat"

    shrinkage: float | Mapping[Any, float] | None = None
    n_jobs: int | None = None

    @property
    def streaming_method(self) -> StreamingMethod | None:
        """How this sampler streams. The smoothed bootstrap does not."""
        return None if self.shrinkage else super().streaming_method

    @property
    def reads_features(self) -> bool:
        """Whether the values in `X` are read, as they are to add noise."""
        return bool(self.shrinkage)

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        labels = problem.classes.labels
        shrinkages = {labels[code]: self._shrinkage(problem, code) for code in problem.targets}
        self.shrinkage_ = None if self.shrinkage is None else shrinkages
        parts = [self._grow(problem, code, size) for code, size in problem.targets.items() if size]
        copies = np.concatenate([problem.every_row, *(part.kept for part in parts)])
        return RowPlan.join(copies, [part for part in parts if len(part.seeds)])

    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        """Plain copies are real rows, and so are `kept` once more."""
        rows, shrinkage = problem.classes.rows(code), self._shrinkage(problem, code)
        picks = problem.rng.integers(len(rows), size=size)
        if not shrinkage:
            return RowPlan(rows[picks])
        values = _smoothed(problem, rows, picks, shrinkage, self.n_jobs)
        return RowPlan(no_rows(), rows[picks], values=values)

    def _shrinkage(self, problem: SamplingProblem, code: int) -> float:
        if not isinstance(self.shrinkage, Mapping):
            return 0.0 if self.shrinkage is None else checks.amount("shrinkage", self.shrinkage)
        label = problem.classes.labels[code]
        if label not in self.shrinkage:
            raise InputError(f"shrinkage has no number for class {label!r}. Give it one, or 0.")
        return checks.amount("shrinkage", self.shrinkage[label])


def _smoothed(
    problem: SamplingProblem, rows: Any, picks: Any, shrinkage: float, jobs: int | None
) -> Any:
    """Sparse rows get noise in their stored cells only, so that they stay sparse."""
    X = problem.X
    width = sum(kind is not CellKind.CATEGORY for kind in X.kinds)
    if not width:
        raise InputError("shrinkage adds noise to numbers, and X has none. Leave it out.")
    bandwidth = shrinkage * (4 / ((width + 2) * len(rows))) ** (1 / (width + 4))
    matrix = X.matrix(range(X.width), rows)
    if not isinstance(matrix, np.ndarray):
        variance = matrix.power(2).mean(axis=0) - matrix.mean(axis=0) ** 2
        values = matrix[picks]
        spread = bandwidth * np.sqrt(variance.clip(0))[values.indices]
        values.data += spread * problem.rng.standard_normal(values.nnz)
        return values
    spread = _deviations(matrix)
    values, size = np.empty((len(picks), X.width), matrix.dtype), CELLS_PER_DRAW // X.width + 1
    starts = range(0, len(picks), size)
    seeds = problem.rng.integers(2**63, size=len(starts))

    def draw(start: int) -> None:
        part = values[start : start + size]
        np.random.default_rng(seeds[start // size]).standard_normal(out=part, dtype=part.dtype)
        part *= bandwidth * spread
        part += matrix.take(picks[start : start + size], axis=0)

    map_threads(draw, starts, jobs)
    return values


def _deviations(matrix: Any) -> Any:
    if np.isfinite(matrix).all():
        return matrix.std(axis=0, dtype=float)
    return np.ma.masked_invalid(matrix).std(axis=0, dtype=float).filled(0)
