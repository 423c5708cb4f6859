"""Frames of any library as Polars frames, without pyarrow."""

import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeGuard

import narwhals as nw
import numpy as np
import polars as pl
from narwhals import dependencies

from baserate.errors import InputError
from baserate.tables.names import checked_names, is_pattern
from baserate.tables.parsing.dates import zone_at

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

TEXT_COLUMNS = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
_SHORT, _MANY = 2_000, 20


def to_polars(frame: Any) -> pl.DataFrame:
    """Convert a frame of any library to a Polars frame.

    Parameters:
        frame: A pandas, Polars, Arrow or narwhals frame, a dict of columns or a 2-D array.

    Returns:
        The same cells. Column names become text, and an array's are 0, 1, 2 and so on.

    Examples:
        >>> to_polars(np.eye(2)).columns
        ['0', '1']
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
        return pl.DataFrame([_from_array(str(i), cells) for i, cells in enumerate(frame.T)])
    if dependencies.is_pyarrow_table(frame):
        return pl.DataFrame(
            list(map(_from_arrow, checked_names(frame.column_names), frame.columns))
        )
    if isinstance(frame, Mapping):
        columns = zip(checked_names(list(frame)), frame.values(), strict=True)
        frame = {n: _from_objects(n, c) if _starts_zoned(c) else c for n, c in columns}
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


def _from_pandas_frame(frame: "pd.DataFrame") -> pl.DataFrame:
    names, ready = checked_names(frame.columns.tolist()), _number_blocks(frame)
    rest = frame.take([i for i in range(len(names)) if i not in ready], axis=1) if ready else frame
    columns = (cells for _, cells in rest.items())
    return pl.DataFrame(
        [
            ready[i].rename(name) if i in ready else _from_pandas(name, next(columns))
            for i, name in enumerate(names)
        ]
    )


def _number_blocks(frame: "pd.DataFrame") -> dict[int, pl.Series]:
    """Convert a short frame's numbers a type at a time: each column has a fixed cost otherwise."""
    alike, ready, height = defaultdict(list), dict[int, pl.Series](), len(frame)
    is_short_and_wide = height <= _SHORT and frame.shape[1] >= _MANY
    for position, dtype in enumerate(frame.dtypes.tolist() if is_short_and_wide else ()):
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            alike[dtype].append(position)
    for positions in (some for some in alike.values() if len(some) >= _MANY):
        cells = _from_array("", frame.take(positions, axis=1).to_numpy().ravel(order="F"))
        ready |= {position: cells.slice(n * height, height) for n, position in enumerate(positions)}
    return ready


def _from_pandas(name: str, column: "pd.Series[Any]") -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_array(name, column.values)
    if dtype.name == "category":
        levels = _from_pandas(name, dtype.categories.to_series()).cast(pl.String)
        codes = pl.Series(column.array.codes).cast(pl.Int64)
        return levels.gather(codes.set(codes < 0, None)).cast(pl.Categorical)
    if getattr(dtype, "storage", None) == "pyarrow":
        return _from_arrow(name, column.array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        instants = _from_array(name, column.dt.tz_convert(None).to_numpy())
        zone = (
            _zone_name(column.dropna().iloc[0])
            if column.count()
            else getattr(dtype.tz, "key", "UTC")
        )
        return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    blank = column.isna().to_numpy()
    if hasattr(dtype, "numpy_dtype"):
        filled = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return pl.Series(name, filled).set(pl.Series(blank), None)
    cells = column.to_numpy(object, copy=True)
    cells[blank] = None
    return _from_objects(name, cells.tolist())


def _from_arrow(name: str, cells: "pa.ChunkedArray[Any]") -> pl.Series:
    """Avoid the types on which Polars panics."""
    import pyarrow as pa

    if pa.types.is_decimal256(cells.type):
        cells = cells.cast(pa.string())
    elif pa.types.is_timestamp(cells.type) and (cells.type.tz or "").startswith(("+", "-")):
        cells = cells.cast(pa.timestamp(cells.type.unit, zone_at(cells.type.tz)))
    return pl.Series(name, cells)


def _starts_zoned(cells: object) -> TypeGuard[list[Any]]:
    first = next((c for c in cells if c is not None), None) if isinstance(cells, list) else None
    return isinstance(first, datetime) and first.tzinfo is not None


def _zone_name(moment: datetime) -> str:
    """Name the zone of a time from zoneinfo, pytz or dateutil, or else keep its offset."""
    named = re.search(r"[A-Z]\w+(/[A-Z][\w+-]+)+", repr(moment.tzinfo))
    return named[0] if named else zone_at(moment.utcoffset() or timedelta())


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
                first = next(value for value in values if value is not None)
                return (
                    column.dt.convert_time_zone(_zone_name(first))
                    if _starts_zoned([first])
                    else column
                )
        except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
            pass
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
