"""Read cells from any table or array, and carry out a row plan in the same kind of container."""

from typing import Any

import numpy as np

from baserate.errors import InputError
from baserate.sampling.containers.arrays import Array, ObjectArray
from baserate.sampling.containers.base import CellKind, Cells, Container, ContainerColumn

__all__ = ["CellKind", "Cells", "Container", "ContainerColumn", "wrap"]


def wrap(data: Any) -> Container:
    """Choose the container for `data`, without importing a library that the caller has not."""
    if isinstance(data, np.ndarray | list | tuple | range):
        return _wrap_array(data)
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "scipy" in libraries:
        from baserate.sampling.containers.sparse import Sparse

        return Sparse(data)
    if "pandas" in libraries and hasattr(data, "iloc"):
        from baserate.sampling.containers.pandas_frames import PandasFrame

        return PandasFrame(data)
    if libraries & {"polars", "pyarrow"}:
        from baserate.sampling.containers.polars_frames import ArrowTable, PolarsFrame

        return PolarsFrame(data) if "polars" in libraries else ArrowTable(data)
    return _wrap_array(data)


def _wrap_array(data: Any) -> Container:
    if isinstance(data, np.ma.MaskedArray):
        raise InputError("Masked arrays would lose their mask. Pass X.filled(numpy.nan).")
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows have different lengths. Pass rows of one shape.") from None
    if array.ndim == 0:
        raise InputError(f"Expected an array or a data frame, and got {type(data).__name__}.")
    listed = isinstance(data, list | tuple)
    if listed and array.dtype.kind in "US":  # NumPy would turn the numbers among them into text
        array = np.array(data, dtype=object)
    return (Array if array.dtype.kind in "biuf" else ObjectArray)(array, listed)
