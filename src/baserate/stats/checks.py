"""Checks on the arguments of the statistical functions."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate.errors import InputError

Floats = NDArray[np.float64]


def check_open_share(value: Any, name: str) -> float:
    if not isinstance(value, int | float | np.number) or not 0 < value < 1:
        raise InputError(f"{name} must be a number between 0 and 1, and got {value!r}.")
    return float(value)


def tail_share(level: float) -> float:
    """The chance left on each side of a two-sided interval."""
    return (1 - check_open_share(level, "level")) / 2


def check_counts(values: ArrayLike, name: str) -> Floats:
    try:
        counts = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numeric, and got {values!r}.") from None
    usable = np.isfinite(counts) & (counts >= 0)
    if not usable.all():
        raise InputError(f"{name} must be finite and 0 or more, and got {counts[~usable][0]:g}.")
    return counts


def check_choice(value: Any, choices: Collection[Any], name: str) -> None:
    if value not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, and got {value!r}.")


def plain_count(count: Any) -> float:
    """A Python number, and an int when it is whole, so that counts print as counts."""
    return int(count) if float(count).is_integer() else float(count)
