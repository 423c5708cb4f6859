"""How kernels are compiled, and how arrays reach them."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numpy.typing import NDArray


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache on disk if there is somewhere to write."""
    try:
        return njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:
        return njit(function, nogil=True, error_model="numpy")


def callee(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It is cached with them."""
    return njit(
        function,
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles again for read-only arrays, so inputs that may be are always made so."""
    view = array.view()
    view.flags.writeable = False
    return view
