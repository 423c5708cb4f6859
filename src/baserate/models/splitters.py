"""Cross-validation for rare events. Each splitter works as `cv=` in scikit-learn."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import polars as pl
from sklearn.model_selection import BaseCrossValidator

from baserate._utils.docstrings import documented
from baserate.errors import InputError
from baserate.features import folds
from baserate.features.folds import BinaryLabels, EntityRuns, Numbers, TimeAxis
from baserate.features.inputs import as_frame
from baserate.tables import binary_labels

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_GLOSSARY = {
    "X": "The rows. They are read only if `times` names one of their columns.",
    "y": "The labels.",
    "n_splits": "The most folds to make. There are fewer if the positives cannot fill them.",
    "n_repeats": "How many times to deal the rows afresh.",
    "min_positives": "The fewest positives that a fold should hold.",
    "random_state": "The same seed gives the same folds.",
}


@dataclass(frozen=True)
class Fold:
    """Hold the positions of the rows to train on and to test on.

    Attributes:
        train: The rows to train on.
        test: The rows to test on.
        cut: In a forward split, when testing starts, in UTC if the times had a zone. A backtest
            should train only on the labels that were known by then.
        gap: How long before `cut` training stops.
        set_apart: How many rows of the period are not tested, because their entity is already
            positive in training.
        new_entities: Whether a forward fold tests only entities that it did not train on. It may
            then have trained on those that another fold tests.

    Examples:
        >>> fold = ForwardSplit(1).folds([0, 1, 0, 0, 1, 0])[0]
        >>> fold.train.tolist(), fold.test.tolist(), fold.cut
        ([0, 1, 2], [3, 4, 5], 2.5)
    """

    train: Numbers
    test: Numbers
    cut: datetime | float | None = None
    gap: timedelta | float | None = None
    set_apart: int = 0
    new_entities: bool = False


class Splitter(BaseCrossValidator):
    """A splitter whose folds depend on where the positives are."""

    n_splits: int
    positive: Any

    @documented(_GLOSSARY)
    def folds(self, y: Any, groups: Any = None, X: Any = None) -> list[Fold]:
        """Make the folds for these labels.

        Returns:
            The folds, which are fewer than `n_splits` if positives are few.
        """
        if not isinstance(self.n_splits, Integral) or self.n_splits < self._fewest_splits:
            raise InputError(
                f"n_splits must be {self._fewest_splits} or more, and is {self.n_splits!r}."
            )
        if y is None:
            raise InputError(f"{type(self).__name__} places the positives, so pass it y.")
        events, positive = binary_labels(y, self.positive)
        for count, kind in ((events.sum(), f"class {positive!r}"), ((~events).sum(), "others")):
            if count < 2:
                raise InputError(
                    f"A split needs 2 rows of {kind}, one to train on and one to test on, and "
                    f"found {count}. Gather more, or check which value is the event."
                )
        return self._folds(events, groups, X)

    @documented(_GLOSSARY)
    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Numbers, Numbers]]:
        """Make the folds in the form that scikit-learn takes.

        Returns:
            For each fold, the positions of its training rows and of its test rows.
        """
        return ((fold.train, fold.test) for fold in self.folds(y, groups, X))

    @documented(_GLOSSARY)
    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds.

        Returns:
            The number of folds for these labels, or the most there can be if `y` is not given.
        """
        if y is None:
            return self.n_splits * getattr(self, "n_repeats", 1)
        return len(self.folds(y, groups, X))

    _fewest_splits = 2

    @abstractmethod
    def _folds(self, y: BinaryLabels, groups: Any, X: Any) -> list[Fold]: ...


class _ShuffledSplitter(Splitter):
    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_repeats: int = 1,
        min_positives: int = 2,
        positive: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.min_positives = min_positives
        self.positive = positive
        self.random_state = random_state

    def _count(self, y: BinaryLabels, *limits: int) -> int:
        for name in ("n_repeats", "min_positives"):
            if getattr(self, name) < 1:
                raise InputError(f"{name} must be 1 or more, and is {getattr(self, name)!r}.")
        return max(2, min(self.n_splits, int(y.sum()) // self.min_positives, *limits))

    def _repeat(
        self, deal: Callable[[int, np.random.Generator], Numbers], count: int
    ) -> list[Fold]:
        rng = np.random.default_rng(self.random_state)
        return [
            Fold(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold))
            for numbers in (deal(count, rng) for _ in range(self.n_repeats))
            for fold in range(count)
        ]


@documented(_GLOSSARY)
class PositiveSplit(_ShuffledSplitter):
    """Make stratified folds, and only as many as hold `min_positives` each.

    Examples:
        >>> y = [1] * 6 + [0] * 94
        >>> [sum(y[i] for i in test) for _, test in PositiveSplit(5).split(None, y)]
        [2, 2, 2]
    """

    def _folds(self, y: BinaryLabels, groups: Any, X: Any) -> list[Fold]:
        count = self._count(y, int((~y).sum()))
        return self._repeat(lambda count, rng: folds.by_class(y, count, rng), count)


@documented(_GLOSSARY)
class EntitySplit(_ShuffledSplitter):
    """Make folds that keep each entity in `groups` on one side, and share the positives evenly.

    Examples:
        >>> y, customer = [1, 1, 0, 0, 1, 0, 1, 0], ["a", "a", "a", "b", "c", "c", "d", "e"]
        >>> [sum(y[i] for i in test) for _, test in EntitySplit(2).split(None, y, customer)]
        [2, 2]
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def _folds(self, y: BinaryLabels, groups: Any, X: Any) -> list[Fold]:
        if groups is None:
            raise InputError("EntitySplit needs each row's entity. Pass groups=.")
        entity = folds.entity_numbers(groups, len(y))
        affected = len(np.unique(entity[y]))
        if affected < 2:
            raise InputError(
                f"All {y.sum():,} positives belong to one entity, so none is left to test on when "
                "it is trained on. Gather positives from other entities, or split without them."
            )
        count = self._count(y, affected)
        return self._repeat(lambda count, rng: folds.by_entity(y, entity, count, rng), count)


@documented(_GLOSSARY)
class ForwardSplit(Splitter):
    """Train on the past, and test on what follows. Rows with equal times stay together.

    With `groups`, a test period leaves out the rows that only continue a burst of their entity's
    positives from training. If entities stay positive once they turn, it leaves out all that have
    turned. If each entity has one label throughout, it tests only on new entities.

    Parameters:
        n_splits: The most test periods. They hold about equal numbers of positives.
        times: Each row's time, or the name of a column of X. By default the rows are in order.
        gap: How long before each period training stops: a `timedelta`, or a number if the times
            are numbers. By default none, or with `groups` the length of a long burst.
        warm_up: The share of the positives, from the start, that is only trained on.
        new_entities: Test only on entities that were not trained on, whatever the labels. Each
            period then holds out a third of the entities that it shares with the past.

    Examples:
        >>> y = [0, 1, 0, 1, 0, 0, 1, 0, 1, 0]
        >>> [(f.train.tolist(), f.test.tolist()) for f in ForwardSplit(2, gap=1).folds(y)]
        [([0, 1, 2, 3], [5, 6]), ([0, 1, 2, 3, 4, 5], [7, 8, 9])]
    """

    __metadata_request__split: ClassVar = {"groups": True}
    _fewest_splits = 1

    def __init__(
        self,
        n_splits: int = 3,
        *,
        times: Any = None,
        gap: Any = None,
        warm_up: float = 0.4,
        new_entities: bool = False,
        positive: Any = None,
    ) -> None:
        self.n_splits = n_splits
        self.times = times
        self.gap = gap
        self.warm_up = warm_up
        self.new_entities = new_entities
        self.positive = positive

    def _folds(self, y: BinaryLabels, groups: Any, X: Any) -> list[Fold]:
        if not 0 < self.warm_up < 1:
            raise InputError(f"warm_up is a share between 0 and 1, and is {self.warm_up!r}.")
        clock = TimeAxis.read(self._times(X, len(y)), len(y))
        shares = np.linspace(self.warm_up, 1, self.n_splits, endpoint=False)
        cuts = folds.time_cuts(clock.ticks[y], shares).tolist()
        if not cuts:
            raise InputError(
                f"All {y.sum():,} positives share one time, so none can be tested after another "
                "is trained on. Use a finer time, or split without it."
            )
        entities = None if groups is None else _Entities(y, groups, clock, self.new_entities)
        gap = self._gap(clock, entities.usual_burst if entities else 0.0)
        made = []
        for turn, (cut, end) in enumerate(zip(cuts, [*cuts[1:], np.inf], strict=True)):
            past, period = clock.ticks < cut - gap, (clock.ticks >= cut) & (clock.ticks < end)
            fold = Fold(np.flatnonzero(past), np.flatnonzero(period), cut, gap)
            fold = entities.separate(fold, turn) if entities else fold
            if clock.dated:
                fold = replace(fold, cut=_EPOCH + cut * _MICROSECOND, gap=gap * _MICROSECOND)
            if _is_usable(fold, y):
                made.append(fold)
        if not made:
            raise InputError(
                "No cut in time leaves both classes to train on before the gap, and a positive to "
                "test on after it. Use a longer period or a shorter gap, or split without time."
            )
        return made

    def _times(self, X: Any, rows: int) -> Any:
        if not isinstance(self.times, str):
            return np.arange(rows) if self.times is None else self.times
        frame = pl.DataFrame() if X is None else as_frame(X)
        if self.times not in frame.columns:
            raise InputError(f"X has no column {self.times!r}. Its columns are {frame.columns}.")
        return frame[self.times]

    def _gap(self, clock: TimeAxis, default: float) -> float:
        if self.gap is None:
            return default
        is_duration = isinstance(self.gap, timedelta | np.timedelta64)
        if clock.dated and is_duration:
            gap = float(np.timedelta64(self.gap) / np.timedelta64(1, "us"))
        elif not clock.dated and not is_duration and (isinstance(self.gap, Real)):
            gap = float(self.gap)
        else:
            kind = "dates, so gap must be a timedelta" if clock.dated else "numbers, as gap must be"
            raise InputError(f"The times are {kind}. It is {self.gap!r}.")
        if not gap >= 0:
            raise InputError(f"gap cannot be negative, and is {self.gap!r}.")
        return gap


class _Entities:
    """Keeps a forward fold from being tested on what it knows about an entity already.

    Only the test rows depend on the training labels. Were training rows dropped for what their
    entity does later, the model would be tested against its own encodings.
    """

    def __init__(self, y: BinaryLabels, groups: Any, clock: TimeAxis, new_only: bool) -> None:
        self.y, self.ticks, self.entity = y, clock.ticks, folds.entity_numbers(groups, len(y))
        panel = folds.panel_label(y, self.entity, clock)
        lengths = EntityRuns.find(np.flatnonzero(y), self.entity, clock).lengths
        lengths = np.minimum(lengths if len(lengths) else [0], folds.LONGEST_PAUSE * clock.span)
        self.usual_burst = 0.0 if panel else float(np.quantile(lengths, 0.9, method="lower"))
        self.reach = np.inf if panel else float(lengths.max())
        self.third = _thirds(y, self.entity) if new_only or panel == "constant" else None

    def separate(self, fold: Fold, turn: int) -> Fold:
        train, test, entity = fold.train, fold.test, self.entity
        if self.third is not None:
            return _holding_out(fold, entity, self.third == turn % 3)
        events = train[self.y[train]]
        latest = np.full(entity.max() + 1, np.nan)
        np.fmax.at(latest, entity[events], self.ticks[events])
        known = self.ticks[test] - latest[entity[test]] <= self.reach
        return replace(fold, test=test[~known], set_apart=int(known.sum()))


def without_shared(made: list[Fold], y: BinaryLabels, entity: Numbers) -> list[Fold]:
    """Keep a second grouping, which cuts across the folds, from being on both sides of any."""
    third = _thirds(y, entity)
    parted = (_holding_out(fold, entity, third == turn % 3) for turn, fold in enumerate(made))
    if usable := [fold for fold in parted if _is_usable(fold, y)]:
        return usable
    raise InputError(
        "No fold keeps every kind of group whole and still has positives on each side."
    )


def _thirds(y: BinaryLabels, entity: Numbers) -> Numbers:
    return folds.by_entity(y, entity, 3, np.random.default_rng(0))


def _holding_out(fold: Fold, entity: Numbers, held_out: BinaryLabels) -> Fold:
    """Test an entity that is on both sides if it is `held_out`, and otherwise train on it."""
    train, test = fold.train, fold.test
    if not (shared := np.isin(entity[test], entity[train])).any():
        return fold
    train = train[~(held_out[train] & np.isin(entity[train], entity[test]))]
    return replace(fold, train=train, test=test[held_out[test] | ~shared], new_entities=True)


def _is_usable(fold: Fold, y: BinaryLabels) -> bool:
    return bool(0 < y[fold.train].sum() < len(fold.train) and y[fold.test].any())


@documented(_GLOSSARY)
def choose_splitter(
    *, times: Any = None, groups: Any = None, n_splits: int = 3, n_repeats: int = 1, seed: Any = 0
) -> Splitter:
    """Split forward if there are times, by entity if there are groups, and otherwise by class.

    Pass the same `groups` when splitting. A forward split has no randomness, so is not repeated.

    Returns:
        A `ForwardSplit`, an `EntitySplit` or a `PositiveSplit`.

    Examples:
        >>> type(choose_splitter(groups=["a", "a", "b"])).__name__
        'EntitySplit'
    """
    if times is not None:
        return ForwardSplit(n_splits, times=times)
    kind = PositiveSplit if groups is None else EntitySplit
    return kind(n_splits, n_repeats=n_repeats, random_state=seed)
