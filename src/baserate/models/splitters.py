"""Cross-validation for rare events. Each splitter works as `cv=` in scikit-learn."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator

from baserate.errors import InputError
from baserate.features import folds
from baserate.features.folds import BinaryLabels, EntityBursts, Numbers, TimeAxis
from baserate.features.inputs import as_frame
from baserate.tables import binary_labels

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class Fold:
    """Row positions to train on and to test on.

    In a forward split, testing starts at `cut`, and training stops `gap` before it. A backtest
    should train only on the labels that were known at `cut`, which is in UTC if times had a zone.
    """

    train: Numbers
    test: Numbers
    cut: datetime | float | None = None
    gap: timedelta | float | None = None


class Splitter(BaseCrossValidator):
    """A splitter whose folds depend on where the positives are."""

    n_splits: int
    positive: Any

    def folds(self, y: Any, groups: Any = None, X: Any = None) -> list[Fold]:
        """The folds for these labels. There are fewer than `n_splits` if positives are few."""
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

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Numbers, Numbers]]:
        return ((fold.train, fold.test) for fold in self.folds(y, groups, X))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds for these labels, or the most there can be if `y` is not given."""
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

    def _repeat(self, deal: Any, count: int) -> list[Fold]:
        rng = np.random.default_rng(self.random_state)
        return [
            Fold(np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold))
            for numbers in (deal(count, rng) for _ in range(self.n_repeats))
            for fold in range(count)
        ]


class PositiveSplit(_ShuffledSplitter):
    """Stratified folds, optionally repeated, and only as many as hold `min_positives` each.

    >>> y = [1] * 6 + [0] * 94
    >>> [sum(y[i] for i in test) for _, test in PositiveSplit(5).split(None, y)]
    [2, 2, 2]
    """

    def _folds(self, y: BinaryLabels, groups: Any, X: Any) -> list[Fold]:
        count = self._count(y, int((~y).sum()))
        return self._repeat(lambda count, rng: folds.by_class(y, count, rng), count)


class EntitySplit(_ShuffledSplitter):
    """Folds that keep each entity in `groups` on one side, and share the positives evenly.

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


class ForwardSplit(Splitter):
    """Train on the past and test on what follows. Rows with equal times stay together.

    The first `warm_up` share of the positives is only trained on. The rest are tested in
    `n_splits` blocks of about equal numbers of positives. `times` is one value a row or a column
    of X; without it the rows are taken to be in order.

    Training stops `gap` before each block: a `timedelta`, or a number if times are numbers. With
    `groups` the default gap is the length of a long burst of one entity's positives, and a burst
    that still reaches the block is left out of training.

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
        positive: Any = None,
    ) -> None:
        self.n_splits = n_splits
        self.times = times
        self.gap = gap
        self.warm_up = warm_up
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
        bursts = None if groups is None else _short_bursts(y, groups, clock)
        gap = self._gap(clock, bursts)
        made = []
        for cut, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
            past = clock.ticks < cut - gap
            if bursts is not None:
                past[bursts.rows[bursts.ends >= cut]] = False
            if 0 < np.count_nonzero(y & past) < np.count_nonzero(past):
                block = (clock.ticks >= cut) & (clock.ticks < end)
                when = (_EPOCH + cut * _MICROSECOND, gap * _MICROSECOND) if clock.dated else ()
                made.append(Fold(np.flatnonzero(past), np.flatnonzero(block), *when or (cut, gap)))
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

    def _gap(self, clock: TimeAxis, bursts: EntityBursts | None) -> float:
        if self.gap is None:
            lengths = bursts.lengths if bursts is not None and len(bursts.rows) else [0]
            usual = np.quantile(lengths, 0.9, method="lower")
            return float(min(usual, folds.LONGEST_PAUSE * clock.span))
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


def _short_bursts(y: BinaryLabels, groups: Any, clock: TimeAxis) -> EntityBursts:
    """An entity whose positives never let up has a high rate, not a burst: time decides there."""
    entity = folds.entity_numbers(groups, len(y))
    bursts = EntityBursts.find(y, entity, clock.ticks, folds.LONGEST_PAUSE * clock.span)
    short: NDArray[np.bool_] = bursts.lengths <= folds.LONGEST_BURST * clock.span
    return EntityBursts(bursts.rows[short], bursts.begins[short], bursts.ends[short])


def choose_splitter(
    *, times: Any = None, groups: Any = None, n_splits: int = 3, n_repeats: int = 1, seed: Any = 0
) -> Splitter:
    """Split forward if there are times, by entity if there are groups, and otherwise by class.

    Pass the same `groups` when splitting. A forward split has no randomness, so is not repeated.
    """
    if times is not None:
        return ForwardSplit(n_splits, times=times)
    kind = PositiveSplit if groups is None else EntitySplit
    return kind(n_splits, n_repeats=n_repeats, random_state=seed)
