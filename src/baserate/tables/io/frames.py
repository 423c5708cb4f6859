"""Frames of any library as Polars frames, without pyarrow."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals import dependencies

from baserate.errors import InputError
from baserate.tables.names import checked_names, is_pattern

_FEW_ROWS = 100


def to_polars(frame: Any) -> pl.DataFrame:
    """Convert a pandas, Polars, Arrow or narwhals frame, a dict of columns or a 2-D array.

    Column names become text, and an array's columns are called 0, 1, 2 and so on.
    """
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        frame = frame.to_native()
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        return (
            with_plain_names(frame.lazy()).collect()
            if any(map(is_pattern, frame.columns))
            else frame
        )
    if dependencies.is_pandas_dataframe(frame):
        return _from_pandas_frame(frame)
    if isinstance(frame, np.ndarray) and frame.ndim == 2:
        return _from_matrix(list(map(str, range(frame.shape[1]))), frame)
    if dependencies.is_pyarrow_table(frame):
        frame = frame.rename_columns(checked_names(frame.column_names))
    elif isinstance(frame, Mapping):
        frame = dict(zip(checked_names(list(frame)), frame.values(), strict=True))
    elif not hasattr(frame, "__arrow_c_stream__") or hasattr(frame, "dtype"):
        raise InputError(
            f"A table is a path or a pandas, Polars or Arrow frame, and got {type(frame).__name__}."
        )
    try:
        return pl.DataFrame(frame, strict=False)
    except (pl.exceptions.PolarsError, TypeError) as error:
        raise InputError(f"Cannot make a table of these columns: {error}") from None


def with_plain_names(rows: pl.LazyFrame) -> pl.LazyFrame:
    names = rows.collect_schema().names()
    if not any(map(is_pattern, names)):
        return rows
    return rows.rename(dict(zip(names, checked_names(names), strict=True)))


def _from_pandas_frame(frame: Any) -> pl.DataFrame:
    names = checked_names(labels := frame.columns.tolist())
    ready: dict[int, pl.Series] = {}
    if len(frame) <= _FEW_ROWS:  # Asking pandas for a column costs more than copying these cells.
        dtypes = frame.dtypes.tolist()
        if dtypes and _is_plain(dtypes[0]) and all(dtype is dtypes[0] for dtype in dtypes):
            return _from_matrix(names, frame.to_numpy())
        ready = _numbers_and_words(frame.to_numpy(object), names, dtypes)
    return pl.DataFrame(
        [ready[i] if i in ready else _from_pandas(names[i], frame[n]) for i, n in enumerate(labels)]
    )


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _numbers_and_words(
    cells: np.ndarray, names: list[str], dtypes: list[Any]
) -> dict[int, pl.Series]:
    """The columns, by position, that can be made from Python's own objects."""
    ready, alike = {}, defaultdict(list)
    for i, dtype in enumerate(dtypes):
        if _is_plain(dtype):
            alike[dtype].append(i)
        elif (dtype.categories.dtype if dtype.name == "category" else dtype).type is str:
            words = [cell if isinstance(cell, str) else None for cell in cells[:, i]]
            ready[i] = pl.Series(
                names[i], words, pl.String if dtype.type is str else pl.Categorical
            )
    for dtype, positions in alike.items():
        block = _from_matrix([names[i] for i in positions], cells[:, positions].astype(dtype))
        ready.update(zip(positions, block.get_columns(), strict=True))
    return ready


def _from_matrix(names: list[str], values: np.ndarray) -> pl.DataFrame:
    """Each series has a fixed cost, so a flat matrix goes in by rows."""
    if values.dtype.char in "fdilq" and 0 < 2 * len(values) < len(names) - 50:
        rows = [_from_array(str(i), row) for i, row in enumerate(values)]
        return pl.DataFrame(rows).transpose(column_names=names)
    return pl.DataFrame(list(map(_from_array, names, values.T)))


def _from_pandas(name: str, column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(name, column.values)
    if dtype.name == "category":
        levels = _from_pandas(name, dtype.categories.to_series()).cast(pl.String)
        codes = pl.Series(column.array.codes).cast(pl.Int64)
        return levels.gather(codes.set(codes < 0, None)).cast(pl.Categorical)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(name, column.array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        instants = _from_array(name, column.dt.tz_convert(None).to_numpy())
        zone = getattr(dtype.tz, "key", "UTC")
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    blank = column.isna().to_numpy()
    if hasattr(dtype, "numpy_dtype"):
        filled = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return pl.Series(name, filled).set(pl.Series(blank), None)
    cells = column.to_numpy(object, copy=True)
    cells[blank] = None
    return _from_objects(name, cells.tolist())


def _from_array(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind == "O":
        return _from_objects(name, [None if value != value else value for value in values])
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] not in ("D", "us", "ns"):
        values = values.astype(f"{values.dtype.kind}8[us]")
    return pl.Series(name, values, nan_to_null=True)


def _from_objects(name: str, values: list[Any]) -> pl.Series:
    """Cells of mixed or unknown types become text, which is then read like text in a file."""
    if len(set(map(type, values)) - {type(None)}) == 1:
        try:
            if (column := pl.Series(name, values)).dtype != pl.Object:
                return column
        except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
            pass
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
