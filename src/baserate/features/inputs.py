"""What estimators are given (frames, arrays, sparse matrices), as Polars frames and series."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import polars as pl
from narwhals import dependencies

from baserate.errors import InputError
from baserate.tables import to_polars

ISO_LAYOUTS = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d", "%Y-%m-%d %H:%M")
MOST_SPARSE_COLUMNS, MOST_SPARSE_CELLS = 2_000, 400_000_000
BLOCK_CELLS = 1 << 21


def is_frame(X: Any) -> bool:
    return isinstance(X, pl.DataFrame | pl.LazyFrame) or dependencies.is_into_dataframe(X)


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def row_count(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def as_frame(X: Any, wanted: Collection[str] | None = None) -> pl.DataFrame:
    """`X` as a Polars frame. The columns of an array are called 0, 1, 2 and so on.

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
    """Stretches of rows small enough to encode and score at once."""
    step = max(2_048, BLOCK_CELLS // max(columns, 64))
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def as_series(values: Any, rows: int, name: str) -> pl.Series:
    """One value for each row, with NaN as null. `name` is the parameter, for the message."""
    if isinstance(values, pl.Series):
        column = values
    elif hasattr(values, "to_frame"):
        column = to_polars(values.to_frame()).to_series()
    elif np.ndim(values) == 1:
        column = to_polars(np.asarray(values)[:, None]).to_series()
    else:
        raise InputError(f"{name} must hold one value for each row, and got {values!r:.60}.")
    if len(column) != rows:
        raise InputError(f"{name} holds {len(column):,} values for {rows:,} rows. Pass one a row.")
    return column.fill_nan(None) if column.dtype.is_float() else column


def as_dates(column: pl.Series, zone: str | None = None) -> pl.Series:
    """Dates or ISO 8601 text as the clock showed them, in `zone` if given. The rest is null."""
    if not isinstance(column.dtype, pl.Datetime | pl.Date):
        return column.to_frame().select(_parsed(pl.first(), zone)).to_series()
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime)
    if getattr(column.dtype, "time_zone", None) is None:
        return column
    return (column.dt.convert_time_zone(zone) if zone else column).dt.replace_time_zone(None)


def _parsed(cells: pl.Expr, zone: str | None) -> pl.Expr:
    text = cells.cast(pl.String).str.strip_chars().str.replace("T", " ", literal=True)
    local = text.str.replace(r"(:[\d.]+) ?(Z|[+-]\d\d(:?\d\d)?)$", "${1}")
    readings = [local.str.to_datetime(form, strict=False, time_unit="us") for form in ISO_LAYOUTS]
    if zone:
        instant = text.str.to_datetime(f"{ISO_LAYOUTS[0]}%#z", strict=False, time_unit="us")
        readings.insert(0, instant.dt.convert_time_zone(zone).dt.replace_time_zone(None))
    return pl.coalesce(readings)
