"""What estimators are given (frames, arrays, sparse matrices), as Polars frames and series."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from narwhals import dependencies

from baserate.errors import InputError
from baserate.metrics import inputs
from baserate.tables import TypedFrame, to_polars, type_columns

MOST_SPARSE_COLUMNS, MOST_SPARSE_CELLS = 2_000, 400_000_000
BLOCK_CELLS = 1 << 21
_OFFSET = r"(:[\d.]+) ?(Z|[+-]\d\d(:?\d\d)?)\s*$"


def is_frame(X: Any) -> bool:
    return isinstance(X, pl.DataFrame | pl.LazyFrame) or dependencies.is_into_dataframe(X)


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def as_frame(X: Any, wanted: Collection[str] | None = None) -> pl.DataFrame:
    """Convert to a Polars frame. The columns of an array are called 0, 1, 2 and so on.

    Of a sparse matrix only the `wanted` columns are made dense, or else the fullest that fit.
    """
    if is_sparse(X):
        return _from_sparse(X.tocsc(), wanted)
    frame = to_polars(X if is_frame(X) else np.asarray(X))
    return frame.cast({pl.Null: pl.Float64}) if pl.Null in set(map(type, frame.dtypes)) else frame


def _from_sparse(X: Any, wanted: Collection[str] | None) -> pl.DataFrame:
    if wanted is None:
        room = np.clip(MOST_SPARSE_CELLS // X.shape[0], 20, MOST_SPARSE_COLUMNS)
        fullest = np.argsort(-np.diff(X.indptr), kind="stable")[:room]
        kept = sorted(fullest.tolist())
    else:
        kept = [int(name) for name in wanted] or [0]
    dense = X[:, kept].astype(np.float32).toarray(order="F")
    return pl.DataFrame([pl.Series(str(i), cells) for i, cells in zip(kept, dense.T, strict=True)])


def blocks(rows: int, columns: int) -> Iterator[slice]:
    """Cut the rows into stretches small enough to encode and score at once."""
    step = max(2_048, BLOCK_CELLS // max(columns, 64))
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def as_series(values: Any, rows: int, name: str) -> pl.Series:
    """Read one value a row, with NaN as null. `name` is the parameter, for the message."""
    if isinstance(values, pl.Series):
        column = values
    elif hasattr(values, "to_frame"):
        column = to_polars(values.to_frame()).to_series()
    else:
        column = to_polars(inputs.as_column(values, name)[:, None]).to_series()
    inputs.check_length(column, name, rows)
    return column.fill_nan(None) if column.dtype.is_float() else column


def as_dates(column: pl.Series, zone: str | None = None, order: str | None = None) -> pl.Series:
    """Read dates or their text as the clock showed them, or as it did in `zone` if given."""
    if not isinstance(column.dtype, pl.Datetime | pl.Date):
        text = column.cast(pl.String)
        if zone is None:
            text = text.str.replace(_OFFSET, "${1}")
        return _parsed(text, {"type": "date", "time_zone": zone, "date_order": order})
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime)
    if getattr(column.dtype, "time_zone", None) is None:
        return column
    return (column.dt.convert_time_zone(zone) if zone else column).dt.replace_time_zone(None)


def as_numbers(column: pl.Series, decimal: str | None = None) -> pl.Series:
    """Read numbers or their text. A duration counts seconds, and a time of day hours."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype == pl.Time:
        return column.to_physical() / 3_600e9
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column
    text = column.cast(pl.String)
    try:
        return _parsed(text, {"type": "number", "decimal": decimal})
    except InputError as error:
        try:
            return _parsed(text, {"type": "boolean"})
        except InputError:
            raise error from None


def _parsed(text: pl.Series, kind: Mapping[str, str | None]) -> pl.Series:
    name, stated = text.name or "values", {key: word for key, word in kind.items() if word}
    typed = type_columns(text.to_frame(name), {name: stated})
    if typed.parse_errors:
        raise InputError(typed.parse_errors[name])
    return typed.frame.to_series()


def type_text_columns(frame: pl.DataFrame) -> TypedFrame:
    """Read the columns that are held as text, as the commands do, and leave the others alone."""
    typed = type_columns(frame.select(pl.selectors.by_dtype(pl.String)))
    return typed._replace(frame=frame.with_columns(*typed.frame))
