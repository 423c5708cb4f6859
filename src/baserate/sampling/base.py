"""What all samplers share. A sampler only has to turn a `SamplingProblem` into a `RowPlan`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform

import numpy as np

from baserate._utils.docstrings import documented
from baserate._utils.estimators import HasParameters
from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.classes import (
    Classes,
    Strategy,
    Targets,
    classes_to_clean,
    rows_to_add,
    rows_to_keep,
)
from baserate.sampling.containers import Cells, Container, wrap
from baserate.sampling.glossary import GLOSSARY
from baserate.sampling.origin import Origin
from baserate.sampling.plan import RowIndices, RowPlan

MOST_NEW_ROWS = 10**8
MOST_NEW_CELLS = 10**9

Declared = TypeVar("Declared")
StreamingMethod = Literal["draw", "repeat", "interpolate", "near-miss", "tomek", "enn"]


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters(cls: type[Declared]) -> type[Declared]:
    """Write the constructor that scikit-learn expects: keywords, stored as they are."""
    return dataclass(kw_only=True, eq=False, repr=False)(cls)


@dataclass(frozen=True)
class Resampled:
    """The result of a sampler's `resample`.

    Attributes:
        X: The new rows, in the kind of container that was given.
        y: Their labels.
        origin: Where each row came from.
        sample_weight: The weights of the new rows, if any were given.
        groups: Their groups, if any were given.
        times: Their times, if any were given.

    Examples:
        >>> from baserate.sampling import RandomOverSampler
        >>> RandomOverSampler().resample([[1], [2], [9]], [0, 0, 1], groups=["a", "b", "c"]).groups
        ['a', 'b', 'c', 'c']
    """

    X: Any
    y: Any
    origin: Origin
    sample_weight: Any = None
    groups: Any = None
    times: Any = None


@dataclass
class SamplingProblem:
    """The checked input of one call. `targets` holds the sampling strategy by class code."""

    X: Any  # a `Container`, though a cleaner may be shown mere `Cells`
    classes: Classes
    targets: Targets
    random_state: Any
    given: tuple[Any, Any]  # X and y as they were passed

    @cached_property
    def rng(self) -> np.random.Generator:
        return checks.generator(self.random_state)

    @property
    def every_row(self) -> RowIndices:
        return np.arange(len(self.X))

    def seeded(self, estimator: Any) -> Any:
        """Copy an estimator and seed it. Its own seeds stand only if the sampler has none."""
        copy = checks.copy_of(estimator)
        own = {
            name: seed for name, seed in copy.get_params().items() if name.endswith("random_state")
        }
        names = [name for name in own if own[name] is None or self.random_state is not None]
        return copy.set_params(**{name: int(self.rng.integers(2**31)) for name in names})

    def with_only(self, chosen: Sequence[RowIndices]) -> RowIndices:
        """The rows of untouched classes and the `chosen` rows, in the order of the input."""
        untouched = np.ones(len(self.classes.labels), bool)
        untouched[list(self.targets)] = False
        return np.sort(np.concatenate([np.flatnonzero(untouched[self.classes.codes]), *chosen]))

    def carry_out(self, plan: RowPlan, jobs: int | None) -> Resampled:
        rows, origin = self.X.apply(plan, jobs), Origin.of(plan, len(self.X))
        return Resampled(rows, origin.carry(self.given[1]), origin)


class Sampler(HasParameters, ABC):
    """Remove or add rows to change the balance of the classes. This is the base of every sampler.

    A sampler follows scikit-learn's conventions, so it can be cloned and tuned.

    Examples:
        >>> from baserate.sampling import RandomOverSampler
        >>> isinstance(RandomOverSampler(), Sampler)
        True
    """

    # imbalanced-learn's BalancedBaggingClassifier reads this from the sampler that it is given.
    _sampling_type = "bypass"
    _streams_as: ClassVar[StreamingMethod | None] = None
    _has_units: ClassVar[bool] = False  # whether `scale` bears on its distances

    @property
    def streaming_method(self) -> StreamingMethod | None:
        """How this sampler runs on a table that stays on its engine. None if it cannot."""
        return vars(type(self)).get("_streams_as")  # A variant does not inherit it.

    @property
    def reads_features(self) -> bool:
        """Whether the result depends on the values in `X`, and not only on the labels."""
        return False

    @documented(GLOSSARY)
    def fit(self, X: Any, y: Any) -> Self:
        """Check the input and work out `sampling_strategy_`, without resampling.

        Returns:
            The sampler.
        """
        self._problem(X, y)
        return self

    @documented(GLOSSARY)
    def fit_resample(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> tuple[Any, ...]:
        """Resample the rows. A new row takes the weight, group and time of its seed.

        A pandas result is numbered afresh from 0, as in imbalanced-learn. Only `RandomUnderSampler`
        keeps a frame's index. To keep it with any sampler, call `resample`.

        Returns:
            The new `X` and `y`, and then each of the other arguments that was given.
        """
        new = self.resample(X, y, sample_weight=sample_weight, groups=groups, times=times)
        followers = (new.sample_weight, new.groups, new.times)
        parts = new.X, new.y, *(values for values in followers if values is not None)
        return tuple(map(self._indexer(new), parts))

    @documented(GLOSSARY)
    def resample(
        self, X: Any, y: Any, *, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Resampled:
        """Resample the rows, and say where each came from. A pandas index follows its rows.

        Returns:
            The new `X`, `y`, `sample_weight`, `groups` and `times`, and their `origin`.
        """
        if self._is_overridden:
            from baserate.sampling.function import FunctionSampler  # a subclass of this one

            new = FunctionSampler(func=self.fit(X, y)._fit_resample).resample(X, y)
        else:
            new = self._resample(X, y)
        self.origin_ = new.origin
        followers = map(new.origin.carry, (sample_weight, groups, times))
        return Resampled(new.X, new.y, new.origin, *followers)

    @property
    def sample_indices_(self) -> RowIndices:
        """The input row behind each output row: the row itself, or a synthetic row's seed."""
        if not hasattr(self, "origin_"):
            raise AttributeError("There is no sample_indices_ yet. Call fit_resample first.")
        if not self.origin_.known:
            raise AttributeError("There is no sample_indices_: a function chose the rows.")
        return self.origin_.source

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name the output's columns, which are those of the input.

        Parameters:
            input_features: The input's names. By default those seen in `fit`, or x0, x1 and so on.

        Returns:
            An array of names.
        """
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self, "n_features_in_")
        seen = getattr(self, "feature_names_in_", None)
        if input_features is None:
            input_features = [f"x{j}" for j in range(self.n_features_in_)] if seen is None else seen
        names = np.array(input_features, dtype=object)
        if seen is not None and not np.array_equal(names, seen):
            raise InputError(f"input_features is not equal to feature_names_in_, {seen.tolist()}.")
        if len(names) != self.n_features_in_:
            raise InputError(
                f"input_features should have length equal to the {self.n_features_in_} columns "
                f"that were seen, and has {len(names)}."
            )
        return names

    @property
    def _keeps_index(self) -> bool:
        return False

    def _indexer(self, new: Resampled) -> Callable[[Any], Any]:
        """Choose how `fit_resample` labels the rows of each pandas result, so that all align."""
        index = new.X.index if self._keeps_index and hasattr(new.X, "iloc") else None

        def relabel(part: Any) -> Any:
            if not hasattr(part, "iloc"):
                return part
            part = part.copy(deep=False)
            part.index = range(len(part)) if index is None else index
            return part

        return relabel

    @property
    def _is_overridden(self) -> bool:
        return type(self)._fit_resample is not Sampler._fit_resample

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, ...]:
        """Resample arrays. A subclass written for imbalanced-learn overrides this, and calls it."""
        new = self._resample(X, y)
        return new.X, new.y

    @abstractmethod
    def _resample(self, X: Any, y: Any) -> Resampled: ...

    def _problem(self, X: Any, y: Any) -> SamplingProblem:
        rows, labels = wrap(X), wrap(y)
        if len(rows) != len(labels):
            raise InputError(f"X has {len(rows):,} rows and y has {len(labels):,}.")
        if not len(rows) or not rows.width:
            raise InputError(f"X is empty: its shape is {rows.shape}.")
        return self._posed(rows, Classes.of(labels), (X, y))

    def _posed(self, rows: Cells, classes: Classes, given: tuple[Any, Any]) -> SamplingProblem:
        if (jobs := getattr(self, "n_jobs", None)) is not None and not isinstance(jobs, Integral):
            raise InputError(f"n_jobs must be a whole number or None, and is {jobs!r}.")
        strategy = getattr(self, "sampling_strategy", "auto")
        targets = self._targets(self._called(strategy, classes), classes)
        self.sampling_strategy_ = {classes.labels[code]: size for code, size in targets.items()}
        self._note_columns(rows)
        return SamplingProblem(rows, classes, targets, getattr(self, "random_state", None), given)

    def _note_columns(self, X: Cells) -> None:
        self.n_features_in_ = X.width
        self.__dict__.pop("feature_names_in_", None)
        if X.names is not None and all(isinstance(name, str) for name in X.names):
            self.feature_names_in_ = np.array(X.names, dtype=object)

    def _called(self, strategy: Any, classes: Classes) -> Any:
        """A function gets the labels as a flat array. A pandas series of sizes is like a dict."""
        result = strategy(classes.by_row()) if callable(strategy) else strategy
        return dict(result.items()) if hasattr(result, "items") else result

    def _targets(self, strategy: Any, classes: Classes) -> Targets:
        return {}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        taken = InputTags(sparse=True, allow_nan=True, string=True)
        return Tags("sampler", TargetTags(required=True), input_tags=taken)


class Planner(Sampler):
    """A sampler that decides on a `RowPlan`, which the input's container then carries out."""

    def _resample(self, X: Any, y: Any) -> Resampled:
        problem = self._problem(X, y)
        return problem.carry_out(self._plan(problem), getattr(self, "n_jobs", None))

    @abstractmethod
    def _plan(self, problem: SamplingProblem) -> RowPlan: ...


@parameters
class OverSampler(Planner):
    """Keeps every row, and adds new ones to each class in turn."""

    _sampling_type = "over-sampling"

    sampling_strategy: Strategy = "auto"
    random_state: Any = None

    def _targets(self, strategy: Any, classes: Classes) -> Targets:
        return rows_to_add(strategy, classes)

    def _problem(self, X: Any, y: Any) -> SamplingProblem:
        problem = super()._problem(X, y)
        refuse_too_many(sum(problem.targets.values()), problem.X)
        return problem

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        parts = [self._grow(problem, code, size) for code, size in problem.targets.items() if size]
        return RowPlan.join(problem.every_row, parts)

    @abstractmethod
    def _grow(self, problem: SamplingProblem, code: int, size: int) -> RowPlan:
        """Plan `size` new rows of one class."""


@parameters
class UnderSampler(Planner):
    """Cuts classes down to the sizes that `sampling_strategy` gives."""

    _sampling_type = "under-sampling"

    sampling_strategy: Strategy = "auto"

    def _targets(self, strategy: Any, classes: Classes) -> Targets:
        return rows_to_keep(strategy, classes)


@parameters
class Cleaner(Planner):
    """Removes the rows that a rule picks, and never a whole class."""

    _sampling_type = "clean-sampling"

    sampling_strategy: Strategy = "auto"

    def _called(self, strategy: Any, classes: Classes) -> Any:
        result = super()._called(strategy, classes)
        return list(result) if callable(strategy) and isinstance(result, Mapping) else result

    def _targets(self, strategy: Any, classes: Classes) -> Targets:
        return classes_to_clean(strategy, classes)

    def _plan(self, problem: SamplingProblem) -> RowPlan:
        kept = np.ones(len(problem.X), bool)
        removed = self._removed(problem)
        kept[removed] = False
        classes = problem.classes
        lost = np.bincount(classes.codes[~kept], minlength=len(classes.labels))
        for code in np.flatnonzero(lost == classes.counts):
            raise InputError(
                f"{type(self).__name__} would remove all {classes.counts[code]:,} rows of class "
                f"{classes.labels[code]!r}: none of them lies among its own kind. Use a gentler "
                "rule, or leave that class out of sampling_strategy."
            )
        return RowPlan(np.flatnonzero(kept))

    @abstractmethod
    def _removed(self, problem: SamplingProblem) -> RowIndices: ...


def refuse_too_many(rows: int, X: Container) -> None:
    if rows > MOST_NEW_ROWS or rows * X.cells_per_row > MOST_NEW_CELLS:
        raise InputError(
            f"This would create {rows:,} rows of {X.width:,} columns. The limit is "
            f"{MOST_NEW_ROWS:,} rows and {MOST_NEW_CELLS:,} cells. Ask for fewer rows, or "
            "under-sample first."
        )
