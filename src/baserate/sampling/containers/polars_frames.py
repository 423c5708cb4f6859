"""Polars frames and series, and Arrow tables and arrays, which Polars reads without a copy."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.sampling.containers.base import Column, Container, Kind, Mask
from baserate.sampling.plan import RowPlan, Rows

NANOSECONDS_A_DAY = 86_400 * 10**9


class PolarsFrame(Container):
    def __init__(self, data: Any) -> None:
        if not isinstance(data, pl.DataFrame | pl.Series):
            raise InputError("A sampler needs its rows in memory. Call .collect() on the frame.")
        self.data, self.shape = data, data.shape
        self.names = data.columns if isinstance(data, pl.DataFrame) else None

    @cached_property
    def _series(self) -> list[pl.Series]:
        return self.data.get_columns() if isinstance(self.data, pl.DataFrame) else [self.data]

    @cached_property
    def kinds(self) -> list[Kind]:
        return [_kind(cells.dtype) for cells in self._series]

    def column(self, position: int) -> Column:
        cells = self._series[position]
        missing = cells.is_null().to_numpy() if cells.has_nulls() else None
        if self.kinds[position] is Kind.CATEGORY:
            cells = _codes(cells)
        elif cells.dtype.is_decimal():
            cells = cells.cast(pl.Float64)
        cells = cells.to_physical()
        filled = cells if missing is None else cells.fill_null(strategy="zero")
        return Column(filled.to_numpy(), missing)

    def cells(self, position: int, rows: Rows) -> list[Any]:
        return self._series[position].gather(rows).to_list()

    def take(self, rows: Rows, synthetic: Mask | None = None) -> Any:
        return self.data[rows]

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        new = [self._new_series(j, plan) for j in range(self.width)]
        tail: Any = new[0] if self.names is None else pl.DataFrame(new)
        return pl.concat([self.data[plan.kept], tail], rechunk=False)

    def as_array(self) -> Any:
        return (
            self._series[0].to_numpy()
            if self.names is None
            else pl.DataFrame(self._series).to_numpy()
        )

    def rebuild(self, array: Any) -> Any:
        columns = self._rebuilt(array)
        return columns[0] if self.names is None else pl.DataFrame(columns)

    def _rebuilt(self, array: Any) -> list[pl.Series]:
        columns = np.reshape(array, (len(array), self.width)).T
        return [
            pl.Series(
                old.name,
                cells.tolist() if cells.dtype == object else cells,
                nan_to_null=old.has_nulls(),
                strict=False,
            ).cast(old.dtype)
            for old, cells in zip(self._series, columns, strict=True)
        ]

    def _new_series(self, position: int, plan: RowPlan) -> pl.Series:
        old, new = self._series[position], self.new_cells(position, plan)
        if new.values is None or new.computed is None:
            return old.gather(new.donors)
        values = pl.Series(old.name, new.values)
        if old.dtype == pl.Time:
            values %= NANOSECONDS_A_DAY
        if values.dtype != old.dtype:
            values = values.cast(old.dtype)
        if new.computed.all():
            return values
        return values.zip_with(pl.Series(new.computed), old.gather(new.donors))


class ArrowTable(PolarsFrame):
    def __init__(self, data: Any) -> None:
        self.data = data
        self.names = getattr(data, "column_names", None)
        self.shape = (len(data),) if self.names is None else data.shape

    @cached_property
    def _series(self) -> list[pl.Series]:
        arrays = [self.data] if self.names is None else self.data.columns
        return [pl.Series(cells).rename(str(position)) for position, cells in enumerate(arrays)]

    def take(self, rows: Rows, synthetic: Mask | None = None) -> Any:
        return self.data.take(rows)

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        return self._assembled([self._extended(j, plan) for j in range(self.width)])

    def rebuild(self, array: Any) -> Any:
        return self._assembled([cells.to_arrow() for cells in self._rebuilt(array)])

    def _assembled(self, columns: list[Any]) -> Any:
        if self.names is None:
            return columns[0]
        return type(self.data).from_arrays(columns, schema=self.data.schema)

    def _extended(self, position: int, plan: RowPlan) -> Any:
        import pyarrow as pa

        old = self.data if self.names is None else self.data.column(position)
        old = old.combine_chunks() if isinstance(old, pa.ChunkedArray) else old
        if self.kinds[position] is Kind.CATEGORY or pa.types.is_dictionary(old.type):
            return old.take(np.concatenate([plan.kept, plan.donors.get(position, plan.nearer)]))
        new = self._new_series(position, plan).to_arrow().cast(old.type, safe=False)
        return pa.concat_arrays([old.take(plan.kept), new])


def _kind(dtype: pl.DataType) -> Kind:
    if dtype.is_temporal():
        return Kind.TIME
    numeric = dtype.is_numeric() and dtype not in (pl.Int128, pl.UInt128)
    return Kind.NUMBER if numeric or dtype == pl.Boolean else Kind.CATEGORY


def _codes(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Object:
        raise InputError(f"Cells of column {cells.name!r} cannot be compared. Drop it.")
    if cells.dtype == pl.Null:
        return cells.cast(pl.UInt32)
    if cells.dtype == pl.String:
        return cells.cast(pl.Enum(cells.drop_nulls().unique().sort()))
    return cells if cells.dtype in (pl.Categorical, pl.Enum) else cells.rank("dense")
