"""Turn results into the plain values that JSON can hold."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from baserate.stats.estimate import Estimate


def plain(value: Any) -> Any:
    """Dataclasses become objects, tables lists of objects, and NaN and infinities None."""
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return plain(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, np.generic):
        return plain(value.item())
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if is_dataclass(value):
        members = {member.name: getattr(value, member.name) for member in fields(value)}
        if isinstance(value, Estimate):
            members = {name: item for name, item in members.items() if item not in (None, "")}
        return plain(members)
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, pl.DataFrame):
        return _records(value)
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    return str(value)


def _records(table: pl.DataFrame) -> list[dict[str, Any]]:
    """Column by column, as a table may hold thousands of slices."""
    names, rows = table.columns, zip(*map(_cells, table), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def _cells(column: pl.Series) -> list[Any]:
    if column.dtype.is_float():
        return column.set(~column.is_finite().fill_null(True), None).to_list()
    is_plain = column.dtype.is_integer() or column.dtype in (pl.Boolean, pl.String)
    return column.to_list() if is_plain else plain(column.to_list())
