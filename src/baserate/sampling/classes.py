"""The classes in `y`, and which rows belong to each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.sampling.containers import CellKind, Container
from baserate.sampling.containers.arithmetic import has_fractions
from baserate.sampling.plan import RowIndices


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
