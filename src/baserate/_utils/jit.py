"""How kernels are compiled, and how arrays reach them."""

import re
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numpy.typing import NDArray


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache on disk if there is somewhere to write."""
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent)
    try:
        return njit(function, nogil=True, cache=True, error_model="numpy")
    except RuntimeError:
        return njit(function, nogil=True, error_model="numpy")


@cache
def _fingerprint(folder: Path) -> str:
    """Numba's cache watches only a kernel's own file. It goes by the kernel's name, though, so
    this in the name makes it follow the callees and constants of the compiled files beside it."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    compiled = filter(re.compile(rb"\n@(kernel|callee|intrinsic)").search, sources)
    return sha256(b"".join(compiled)).hexdigest()[:8]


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
