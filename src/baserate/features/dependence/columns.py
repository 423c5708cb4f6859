"""The rows that the search reads: every column as ranks, and in an order that no name decides."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.features.dependence.groups import ALONE, Codes, codes_by_column, sizes_of
from baserate.features.folds import BinaryLabels

MANY_VALUES = 20


@dataclass(frozen=True, eq=False)
class RankedColumn:
    values: pl.Series
    codes: Codes

    @property
    def name(self) -> str:
        return self.values.name

    @cached_property
    def kind(self) -> Literal["text", "whole", "fraction", "date"]:
        dtype = self.values.dtype
        if isinstance(dtype, pl.Date | pl.Datetime):
            return "date"
        if dtype.is_float() or dtype.is_decimal():
            numbers = self.values.cast(pl.Float64).to_numpy()
            return "whole" if np.array_equal(numbers, numbers.round(), True) else "fraction"
        return "whole" if dtype.is_integer() or dtype.is_temporal() else "text"

    @cached_property
    def sizes(self) -> Codes:
        return sizes_of(self.codes)

    @property
    def levels(self) -> int:
        return len(self.sizes)

    @property
    def is_measurement(self) -> bool:
        """Whether it is a number with enough values for some to be close and others far apart."""
        return self.kind != "text" and self.levels >= MANY_VALUES

    @cached_property
    def match_chance(self) -> float:
        """The chance that two rows have the same value."""
        sizes, rows = np.bincount(self.codes - ALONE), len(self.codes)
        return float(sizes @ (sizes - 1) / (rows * (rows - 1)))

    @cached_property
    def quantiles(self) -> Floats:
        """Each row's place among the values, from 0 to 1. A blank is in the middle."""
        middles = (np.cumsum(self.sizes) - self.sizes / 2) / max(self.sizes.sum(), 1)
        return np.r_[middles, 0.5][self.codes]


@dataclass(frozen=True, eq=False)
class Ranked:
    """Rows in the order of the file. Each negative stands for `negative_weight` of the table's."""

    rows: pl.DataFrame
    columns: list[RankedColumn]
    y: BinaryLabels
    negative_weight: float

    @classmethod
    def of(cls, rows: pl.DataFrame, names: Collection[str], y: BinaryLabels, weight: float) -> Self:
        plain = pl.DataFrame([rows[name] for name in names if not _holds_objects(rows[name])])
        ranked = map(RankedColumn, plain, codes_by_column(plain))
        varying = [column for column in ranked if column.levels and np.ptp(column.codes)]
        by_content = sorted(varying, key=lambda c: (-c.levels, c.kind, c.codes[:200].tolist()))
        return cls(rows, by_content, y, weight)

    def __len__(self) -> int:
        return len(self.y)


def _holds_objects(column: pl.Series) -> bool:
    return column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Null)
