"""The classes in `y`, and the size that `sampling_strategy` asks of each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.sampling.containers import CellKind, Container
from baserate.sampling.containers.arithmetic import has_fractions
from baserate.sampling.plan import RowIndices

Strategy = str | float | Mapping[Any, int] | Iterable[Any] | Callable[[Any], Any]
Targets = dict[int, int]


@dataclass(frozen=True)
class Classes:
    """`labels` in sorted order, and for each row the position of its label among them."""

    labels: list[Any]
    codes: NDArray[np.intp]
    counts: NDArray[np.intp]

    @classmethod
    def of(cls, y: Container) -> "Classes":
        if not len(y):
            raise InputError("y is empty.")
        if y.width != 1:
            return cls._one_hot(y)
        column = y.column(0)
        values = column.values
        missing = np.isnan(values) if values.dtype.kind == "f" else np.zeros(0, bool)
        if column.missing is not None:
            missing = np.isnan(column.floats())
        if missing.any():
            raise InputError(
                f"y has {missing.sum():,} missing labels, the first in row {missing.argmax()}. "
                "Drop those rows, or give them a label."
            )
        if y.kinds[0] is CellKind.NUMBER and has_fractions(values):
            raise InputError("y holds fractions, as for regression. A sampler needs class labels.")
        codes = dense_codes(values)
        examples = np.empty(codes.max() + 1, np.intp)
        examples[codes] = np.arange(len(codes))
        return cls._sorted(y.cells(0, examples), codes)

    @classmethod
    def _one_hot(cls, y: Container) -> "Classes":
        marks = y.matrix(range(y.width))
        marks = marks if isinstance(marks, np.ndarray) else marks.toarray()
        if not (((marks == 0) | (marks == 1)).all() and (marks.sum(axis=1) == 1).all()):
            raise InputError("y must hold one label a row: one column, or one 1 among zeros.")
        labels, codes = np.unique(marks.argmax(axis=1), return_inverse=True)
        return cls._sorted(labels.tolist(), codes)

    @classmethod
    def _sorted(cls, labels: list[Any], codes: NDArray[np.intp]) -> "Classes":
        if len(labels) < 2:
            raise InputError(f"A sampler needs two classes or more, and y holds only {labels}.")
        try:
            order = sorted(range(len(labels)), key=labels.__getitem__)
        except TypeError:
            raise InputError(f"y mixes kinds of label: {labels[:5]}. Use one kind.") from None
        if order != list(range(len(labels))):
            codes = np.argsort(order)[codes]
        return cls([labels[code] for code in order], codes, np.bincount(codes))

    @property
    def minority(self) -> int:
        return int(self.counts.argmin())

    @property
    def majority(self) -> int:
        return int(self.counts.argmax())

    def take(self, rows: RowIndices) -> "Classes":
        """The classes of `rows`, among which none is lacking."""
        codes = self.codes[rows]
        return Classes(self.labels, codes, np.bincount(codes))

    def by_row(self) -> NDArray[Any]:
        """The label of each row, as one flat array."""
        return np.array(self.labels)[self.codes]

    def rows(self, code: int) -> RowIndices:
        return np.flatnonzero(self.codes == code)

    def code(self, label: Any, parameter: str = "sampling_strategy") -> int:
        if label not in self.labels:
            raise InputError(
                f"{parameter} names the class {label!r}, and y holds only {self.labels[:20]}."
            )
        return self.labels.index(label)


def dense_codes(values: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct values from 0. A narrow range of them needs no sort."""
    low, high = float(values.min()), float(values.max())
    narrow = abs(low) < 2**31 and high - low < 2**16
    if not narrow or has_fractions(values):
        return np.unique(values, return_inverse=True)[1]
    shifted = values.astype(np.intp)
    if low:
        shifted -= int(low)
    if high - low <= 1:
        return shifted
    return (np.cumsum(np.bincount(shifted) > 0) - 1)[shifted]


def rows_to_add(strategy: Any, classes: Classes) -> Targets:
    """For over-sampling. A ratio raises every class to that share of the largest."""
    counts, largest = classes.counts.tolist(), int(classes.counts.max())
    if isinstance(strategy, Mapping):
        wanted = _stated_sizes(strategy, classes)
        for code, size in wanted.items():
            if size < counts[code]:
                raise _out_of_reach(classes, code, size, "Over-sampling only adds rows")
        return {code: size - counts[code] for code, size in wanted.items()}
    if isinstance(strategy, Real):
        largest, strategy = _whole(largest * _ratio(strategy)), "auto"
    chosen = _named(strategy, classes, auto="not majority", refused="majority")
    return {code: max(0, largest - counts[code]) for code in chosen}


def rows_to_keep(strategy: Any, classes: Classes, replacement: bool = False) -> Targets:
    """For under-sampling. A ratio cuts every class until the smallest is that share of it."""
    counts, smallest = classes.counts.tolist(), int(classes.counts.min())
    if isinstance(strategy, Mapping):
        wanted = _stated_sizes(strategy, classes)
        for code, size in wanted.items():
            if size > counts[code] and not replacement:
                raise _out_of_reach(classes, code, size, "Under-sampling only removes rows")
        if len(wanted) == len(counts) and not any(wanted.values()):
            raise InputError("sampling_strategy keeps no row of any class. Ask for some.")
        return wanted
    if isinstance(strategy, Real):
        smallest, strategy = _whole(min(smallest / _ratio(strategy), max(counts))), "auto"
    chosen = _named(strategy, classes, auto="not minority", refused="minority")
    return {code: min(smallest, counts[code]) for code in chosen}


def classes_to_clean(strategy: Any, classes: Classes) -> Targets:
    """For cleaning, where the data decide how many rows go. Gives each class's present size."""
    if isinstance(strategy, Mapping | Real):
        raise InputError(
            "A cleaning sampler cannot aim for a ratio or a count. As sampling_strategy, pass a "
            "list of classes, 'auto', 'majority', 'not minority', 'not majority' or 'all'."
        )
    chosen = _named(strategy, classes, auto="not minority", refused="")
    return {code: int(classes.counts[code]) for code in chosen}


def _named(strategy: Any, classes: Classes, auto: str, refused: str) -> list[int]:
    if isinstance(strategy, Iterable) and not isinstance(strategy, str):
        return sorted({classes.code(label) for label in strategy})
    every = range(len(classes.labels))
    choices = {
        "minority": [classes.minority],
        "majority": [classes.majority],
        "not minority": [code for code in every if code != classes.minority],
        "not majority": [code for code in every if code != classes.majority],
        "all": list(every),
    }
    choices = {"auto": choices[auto]} | choices
    choices.pop(refused, None)
    if strategy not in choices:
        raise InputError(
            f"sampling_strategy cannot be {strategy!r} for this sampler. "
            f"The names it takes are {', '.join(map(repr, choices))}."
        )
    return choices[strategy]


def _stated_sizes(strategy: Mapping[Any, Any], classes: Classes) -> Targets:
    for label, size in strategy.items():
        if not isinstance(size, Real) or size % 1 or size < 0:
            raise InputError(
                f"sampling_strategy must give a whole number of rows for class {label!r}, "
                f"and gives {size!r}."
            )
    return dict(sorted((classes.code(label), int(size)) for label, size in strategy.items()))


def _ratio(strategy: Any) -> float:
    if isinstance(strategy, bool) or not 0 < strategy <= 1:
        raise InputError(
            f"As a ratio of the smaller class to the larger, sampling_strategy must be above 0 "
            f"and up to 1, and is {strategy!r}. For other sizes, pass a dict of class: rows."
        )
    return float(strategy)


def _whole(rows: float) -> int:
    """Round down, but not for the last bit of a float: 0.29 of 100 is 29."""
    return int(rows * (1 + 1e-12))


def _out_of_reach(classes: Classes, code: int, size: int, reason: str) -> InputError:
    return InputError(
        f"{reason}, but sampling_strategy asks for {size:,} of class {classes.labels[code]!r}, "
        f"which has {classes.counts[code]:,}."
    )
