"""Polars frames and series, and Arrow tables and arrays, which Polars reads without a copy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.sampling.containers.arithmetic import has_fractions
from baserate.sampling.containers.arrays import extended_blocks
from baserate.sampling.containers.base import CellKind, Container, ContainerColumn, Mask
from baserate.sampling.plan import RowIndices, RowPlan, no_rows

NANOSECONDS_A_DAY = 86_400 * 10**9
_PLAIN = {
    pl.Boolean, pl.Float32, pl.Float64, pl.Int8, pl.Int16, pl.Int32, pl.Int64,
    pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64,
}  # fmt: skip


class PolarsFrame(Container):
    def __init__(self, data: Any) -> None:
        if not isinstance(data, pl.DataFrame | pl.Series):
            raise InputError("A sampler needs its rows in memory. Call .collect() on the frame.")
        self.data: Any = data
        self.shape = data.shape
        self.names = data.columns if isinstance(data, pl.DataFrame) else None

    @cached_property
    def _series(self) -> list[pl.Series]:
        return self.data.get_columns() if isinstance(self.data, pl.DataFrame) else [self.data]

    @cached_property
    def _dtypes(self) -> list[pl.DataType]:
        is_frame = isinstance(self.data, pl.DataFrame)
        return self.data.dtypes if is_frame else [cells.dtype for cells in self._series]

    @cached_property
    def _plain(self) -> list[Any]:
        """The cells of each column of NumPy numbers without nulls, and None for the others."""
        return [
            cells.to_numpy() if type(dtype) in _PLAIN and not cells.has_nulls() else None
            for cells, dtype in zip(self._series, self._dtypes, strict=True)
        ]

    @cached_property
    def kinds(self) -> list[CellKind]:
        return list(map(_kind, self._dtypes))

    @cached_property
    def _numbers(self) -> NDArray[np.float64] | None:
        if any(cells is None for cells in self._plain):
            return None
        return np.array(self._plain, float).T.copy()

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        if rows is None or CellKind.CATEGORY not in self.kinds:
            return super().matrix(columns, rows)
        # Coding a whole column of text would take longer than all the rest.
        return PolarsFrame(pl.DataFrame(self._series)[rows]).matrix(columns)

    def column(self, position: int) -> ContainerColumn:
        if (plain := self._plain[position]) is not None:
            return ContainerColumn(plain)
        cells = self._series[position]
        missing = cells.is_null().to_numpy() if cells.has_nulls() else None
        if self.kinds[position] is CellKind.CATEGORY:
            cells = _codes(cells)
        elif cells.dtype.is_decimal():
            cells = cells.cast(pl.Float64)
        cells = cells.to_physical()
        filled = cells if missing is None else cells.fill_null(strategy="zero")
        return ContainerColumn(filled.to_numpy(), missing)

    def cells(self, position: int, rows: RowIndices) -> list[Any]:
        return self._series[position][rows].to_list()

    def take(self, rows: RowIndices, synthetic: Mask | None = None) -> Any:
        return self.data[rows]

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        new = {j: self._new_series(j, plan) for j, c in enumerate(self._plain) if c is None}
        names = self.names or [self.data.name]
        for positions, block in extended_blocks(self._plain, replace(plan, kept=no_rows()), jobs):
            new |= zip(positions, _series_of(block, [names[j] for j in positions]), strict=True)
        tail: Any = new[0] if self.names is None else pl.DataFrame([new[j] for j in sorted(new)])
        whole = np.array_equal(plan.kept, np.arange(len(self)))
        head = self.data if whole else self.data[plan.kept]
        return head.clone().append(tail) if self.names is None else head.vstack(tail)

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
            ).cast(pl.Float64 if _is_whole(old.dtype) and has_fractions(cells) else old.dtype)
            for old, cells in zip(self._series, columns, strict=True)
        ]

    def _new_series(self, position: int, plan: RowPlan) -> pl.Series:
        old, new = self._series[position], self.new_cells(position, plan)
        if new.values is None or new.computed is None:
            return old[new.donors]
        values = pl.Series(old.name, new.values)
        if old.dtype == pl.Time:
            values %= NANOSECONDS_A_DAY
        if values.dtype != old.dtype:
            values = values.cast(old.dtype)
        if new.computed.all():
            return values
        return values.zip_with(pl.Series(new.computed), old[new.donors])


class ArrowTable(PolarsFrame):
    def __init__(self, data: Any) -> None:
        self.data = data
        self.names = getattr(data, "column_names", None)
        self.shape = (len(data),) if self.names is None else data.shape

    @cached_property
    def _series(self) -> list[pl.Series]:
        arrays = [self.data] if self.names is None else self.data.columns
        return [pl.Series(cells).rename(str(position)) for position, cells in enumerate(arrays)]

    def take(self, rows: RowIndices, synthetic: Mask | None = None) -> Any:
        return self.data.take(rows)

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        return self._assembled([self._extended(j, plan) for j in range(self.width)])

    def rebuild(self, array: Any) -> Any:
        rebuilt = self._rebuilt(array)
        columns = [cells.to_arrow() for cells in rebuilt]
        if self.names is None or [c.dtype for c in rebuilt] == [c.dtype for c in self._series]:
            return self._assembled(columns)
        return type(self.data).from_arrays(columns, self.names)

    def _assembled(self, columns: list[Any]) -> Any:
        if self.names is None:
            return columns[0]
        return type(self.data).from_arrays(columns, schema=self.data.schema)

    def _extended(self, position: int, plan: RowPlan) -> Any:
        import pyarrow as pa

        old = self.data if self.names is None else self.data.column(position)
        old = old.combine_chunks() if isinstance(old, pa.ChunkedArray) else old
        if self.kinds[position] is CellKind.CATEGORY or pa.types.is_dictionary(old.type):
            return old.take(np.concatenate([plan.kept, plan.donors.get(position, plan.nearer)]))
        new = self._new_series(position, plan).to_arrow().cast(old.type, safe=False)
        return pa.concat_arrays([old.take(plan.kept), new])


def _series_of(block: NDArray[Any], names: list[str]) -> list[pl.Series]:
    """Making a series costs as much as copying a thousand cells, so short ones are made at once."""
    if len(block) < 1000 and len(names) > 50:
        return (
            pl.Series(np.ascontiguousarray(block))
            .arr.to_struct(names)
            .struct.unnest()
            .get_columns()
        )
    return [pl.Series(name, cells) for name, cells in zip(names, block.T, strict=True)]


def _is_whole(dtype: pl.DataType) -> bool:
    return dtype.is_integer() or dtype == pl.Boolean


def _kind(dtype: pl.DataType) -> CellKind:
    if type(dtype) in _PLAIN:
        return CellKind.NUMBER
    if dtype.is_temporal():
        return CellKind.TIME
    numeric = dtype.is_numeric() and dtype not in (pl.Int128, pl.UInt128)
    return CellKind.NUMBER if numeric else CellKind.CATEGORY


def _codes(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Object:
        raise InputError(f"Cells of column {cells.name!r} cannot be compared. Drop it.")
    if cells.dtype == pl.Null:
        return cells.cast(pl.UInt32)
    if cells.dtype == pl.String:
        return cells.cast(pl.Enum(cells.drop_nulls().unique().sort()))
    return cells if cells.dtype in (pl.Categorical, pl.Enum) else cells.rank("dense")
