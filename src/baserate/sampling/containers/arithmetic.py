"""Arithmetic on cells that keeps their dtype."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST_EXACT_INTEGER = 2**52


def has_fractions(values: NDArray[Any]) -> bool:
    """Would a cast to whole numbers lose anything? NaN is no fraction."""
    if values.dtype == object:
        values = np.array([cell for cell in values if isinstance(cell, float)])
    return values.dtype.kind == "f" and bool((values > np.floor(values)).any())


def narrow(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest values that `dtype` can hold."""
    if values.dtype == dtype or dtype.kind == "f":
        return values.astype(dtype, copy=False)
    if dtype.kind == "b":
        return values > 0.5
    limits = np.iinfo(dtype)
    top = float(limits.max) if dtype.itemsize < 8 else np.nextafter(float(limits.max), 0)
    whole = np.rint(values, dtype=float)
    whole[np.isnan(whole)] = 0
    return np.clip(whole, float(limits.min), top, out=whole).astype(dtype)


def blend(start: NDArray[Any], end: NDArray[Any], steps: NDArray[np.float64]) -> NDArray[Any]:
    """Go a share `steps` of the way from `start` to `end`. Beside a NaN, take the nearer end."""
    if start.dtype.kind == "f":
        with np.errstate(invalid="ignore", over="ignore"):
            between = end - start
            between *= steps.astype(start.dtype, copy=False)
            between += start
        if (finite := np.isfinite(between)).all():
            return between
        return np.where(finite, between, np.where(steps > 0.5, end, start))
    first, last = start.astype(float), end.astype(float)
    if start.itemsize == 8 and max(np.abs(first).max(), np.abs(last).max()) > LARGEST_EXACT_INTEGER:
        return _blend_large(start, end, steps)
    return narrow(first + steps * (last - first), start.dtype)


def _blend_large(
    start: NDArray[Any], end: NDArray[Any], steps: NDArray[np.float64]
) -> NDArray[Any]:
    """Floats cannot hold these integers, so only the move is a float. Unsigned sums wrap back."""
    first, last = start.astype(np.uint64), end.astype(np.uint64)
    limits = np.iinfo(start.dtype)
    least, most = np.array([limits.min, limits.max], start.dtype).astype(np.uint64)
    gap = np.where(end > start, last - first, first - last)
    upward = (end > start) == (steps >= 0)
    room = np.where(steps >= 0, gap, np.where(upward, most - first, first - least))
    move = np.minimum(narrow(np.abs(steps) * gap, gap.dtype), room)
    return np.where(upward, first + move, first - move).astype(start.dtype)
