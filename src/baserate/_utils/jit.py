"""How kernels are compiled, and how arrays reach them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray


class _DiskCache(FunctionCache):
    """Numba's cache, which only saves time: if it cannot be read or written, the kernel runs."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load its whole compiler and SciPy's BLAS, which takes longer than a
        # small job. Compiled code needs only the runtime, and the symbols that hashing defines.
        import_module("numba.cpython.hashing")
        rtsys.initialize(target_context)
        try:
            return self._load_overload(sig, target_context)
        except (OSError, EOFError, UnpicklingError):
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except (OSError, EOFError, UnpicklingError):
            with suppress(OSError):
                self.flush()  # or the index would stay damaged, or name a file that is not there


def kernel(
    function: Callable[..., Any], borrows: Iterable[Callable[..., Any]] = (), **options: bool
) -> Any:
    """Compile on first use, release the GIL, and cache on disk if there is somewhere to write.

    `borrows` are the plain functions of other files that it compiles, which its cache must follow.
    """
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent)
    if sources := b"".join(Path(one.__code__.co_filename).read_bytes() for one in borrows):
        function.__qualname__ += sha256(sources).hexdigest()[:8]
    compiled = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    with suppress(RuntimeError):  # no folder can be written
        compiled._cache = _DiskCache(function)
    return compiled


def kernel_in_place(function: Callable[..., Any]) -> Any:
    """Compile a kernel that only fills the arrays that it is given. Other kernels can inline it.

    It counts no references, so it compiles in half the time and costs nothing to call.
    """
    return kernel(function, _nrt=False, forceinline=True)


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
