"""Checks shared by everything that is restored from a stored state."""

from collections.abc import Iterator
from contextlib import contextmanager

from baserate.errors import InputError


@contextmanager
def restoring(what: str) -> Iterator[None]:
    """Report a state of the wrong shape as damaged."""
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"The stored {what} is damaged ({error}). Fit the model again.") from None
