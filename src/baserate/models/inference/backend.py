"""When to leave NumPy for the compiled kernels, which take a while to load."""

from typing import Any

LOADING_SECONDS = 0.5  # to import Numba and read its cache
_spent = 0.0


def kernels_for(seconds: float) -> Any:
    """The module of kernels, or None while NumPy's work so far, with `seconds` more, costs less.

    So a small file is scored without Numba, and no process spends over twice the least it could.
    """
    global _spent
    _spent += seconds
    if _spent < LOADING_SECONDS:
        return None
    from baserate.models.inference import kernels

    return kernels
