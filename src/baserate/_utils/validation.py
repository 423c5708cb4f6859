"""Checks on arguments and stored states, which fail with a message that names the cause."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral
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


def check_whole(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least} up, and got {value!r}.")
    return int(value)


def check_choice(value: object, choices: Collection[object], name: str) -> None:
    if isinstance(value, np.ndarray) or value not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, and got {value!r}.")


def plain_count(count: Any) -> float:
    """A Python number, and an int when it is whole, so that counts print as counts."""
    return int(count) if float(count).is_integer() else float(count)


@contextmanager
def restoring(what: str) -> Iterator[None]:
    """Report a state of the wrong shape as damaged."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"The stored {what} is damaged ({error}). Fit the model again.") from None
