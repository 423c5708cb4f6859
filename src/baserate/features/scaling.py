"""Standardise numbers in 64 bits, so that the 32-bit matrix merges nothing that differs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from baserate._utils.validation import Floats

_SAMPLE_ROWS, _MOST_KNOTS = 20_000, 1_000
_EXACT = 2**52  # From here on, 64-bit floats merge neighbouring integers.
_ROUNDING = 1e-12  # Values that differ by a smaller share are one value, computed in two ways.


@dataclass(frozen=True)
class Scale:
    """Map a number to (number − `origin`) / `unit`, and then to its rank among any `knots`.

    The origin is a column's median and the unit its typical distance from that, so shifting or
    rescaling the column changes nothing. Knots are needed only for close values that lie far from
    the median, such as dates written as 20180129 beside a filler of 0.

    >>> codes = pl.Series([10**18 + 1, 10**18 + 2, 10**18 + 4])
    >>> Scale.learn(codes).apply(codes).tolist()
    [-0.5, 0.0, 1.0]
    """

    origin: float = 0.0
    unit: float = 1.0
    knots: tuple[float, ...] = ()

    @classmethod
    def learn(cls, numbers: pl.Series) -> Self:
        sample = _finite(numbers.gather_every(1 + len(numbers) // _SAMPLE_ROWS))
        if sample.min() == sample.max():  # The few other values may lie between the sampled rows.
            sample = _finite(numbers)
        if sample.is_empty():
            return cls()
        ordered = sample.sort()
        shifted = cls(ordered[len(ordered) // 2])
        distances = np.abs(shifted.apply(ordered))
        distances = np.sort(distances[(distances > 0) & np.isfinite(distances)])
        if not len(distances):
            return shifted
        scale = replace(shifted, unit=float(distances[len(distances) // 2]))
        return replace(scale, knots=scale._knots(scale.apply(ordered)))

    @property
    def is_plain(self) -> bool:
        """Whether a subtraction and a division of floats are all that it takes."""
        return not self.knots and abs(self.origin) < _EXACT

    def apply(self, numbers: pl.Series) -> Floats:
        if _is_whole(numbers) and isinstance(self.origin, int) and abs(self.origin) >= _EXACT:
            origin = pl.Series([self.origin], dtype=pl.Int128)
            shifted = (numbers.cast(pl.Int128) - origin).cast(pl.Float64).to_numpy()
        else:
            shifted = numbers.cast(pl.Float64).to_numpy() - float(self.origin)
        with np.errstate(over="ignore"):
            return self._ranked(shifted / self.unit)

    def apply_to(self, number: float) -> float:
        scaled = (number - self.origin) / self.unit
        return float(self._ranked(scaled)) if self.knots else scaled

    def _ranked(self, scaled: Any) -> Any:
        return np.interp(scaled, *self._ranks) if self.knots else scaled

    @cached_property
    def _ranks(self) -> tuple[Floats, Floats]:
        return np.array(self.knots), np.arange(len(self.knots), dtype=float)

    def _knots(self, scaled: Floats) -> tuple[float, ...]:
        """Choose knots if 32 bits would merge repeated values, or more than a few others."""
        values, counts = np.unique(scaled[np.isfinite(scaled)], return_counts=True)
        gaps, size = np.diff(values), np.abs(values[1:] + self.origin / self.unit) + 1
        is_real = (gaps > _ROUNDING * size) | (gaps * self.unit >= 0.5)
        is_lost = gaps < np.finfo(np.float32).eps * np.abs(values[1:])
        merged = np.minimum(counts[1:], counts[:-1])[is_real & is_lost]
        if merged.sum() < 0.02 * len(scaled) and merged.max(initial=0) < 5:
            return ()
        places = np.linspace(0, len(values) - 1, min(len(values), _MOST_KNOTS))
        return tuple(values[places.round().astype(int)].tolist())

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        scale = cls(state["origin"], state["unit"], tuple(map(float, state["knots"])))
        numbers = np.array([scale.origin + 0.0, scale.unit + 0.0, *scale.knots])
        if not (np.isfinite(numbers).all() and scale.unit > 0):
            raise ValueError("a column's scale is malformed")
        return scale


def _is_whole(numbers: pl.Series) -> bool:
    dtype = numbers.dtype
    return dtype.is_integer() or (isinstance(dtype, pl.Decimal) and not dtype.scale)


def _finite(numbers: pl.Series) -> pl.Series:
    if _is_whole(numbers):
        return (numbers if numbers.dtype.is_integer() else numbers.cast(pl.Int128)).drop_nulls()
    floats = numbers.cast(pl.Float64).to_numpy()
    return pl.Series(floats[np.isfinite(floats)])
