"""pandas frames and series. This module loads only when one is passed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.sampling.containers.arithmetic import has_fractions
from baserate.sampling.containers.arrays import Array, extended_blocks, read_cells
from baserate.sampling.containers.base import CellKind, Container, ContainerColumn, Mask
from baserate.sampling.plan import RowIndices, RowPlan


class PandasFrame(Container):
    def __init__(self, data: Any) -> None:
        self.data, self.shape = data, data.shape
        self.names = data.columns.tolist() if data.ndim == 2 else None

    @cached_property
    def _series(self) -> list[Any]:
        return [self.data] if self.names is None else [cells for _, cells in self.data.items()]

    @cached_property
    def _plain(self) -> list[Any]:
        """The cells of each column of NumPy numbers, and None for the other columns."""
        return [cells.to_numpy() if _is_plain(cells.dtype) else None for cells in self._series]

    @cached_property
    def _dtypes(self) -> set[Any]:
        return set() if self.names is None else set(self.data.dtypes.tolist())

    @cached_property
    def _all_plain(self) -> bool:
        return bool(self._dtypes) and all(map(_is_plain, self._dtypes))

    @cached_property
    def _numbers(self) -> NDArray[np.float64] | None:
        return np.ascontiguousarray(self.data.to_numpy(float)) if self._all_plain else None

    @cached_property
    def _uniform(self) -> Array | None:
        """The frame as one array, if all its columns have one NumPy dtype."""
        return Array(self.data.to_numpy()) if self._all_plain and len(self._dtypes) == 1 else None

    @cached_property
    def kinds(self) -> list[CellKind]:
        if self._all_plain:
            return [CellKind.NUMBER] * self.width
        pairs = zip(self._plain, self._series, strict=True)
        return [_kind(cells) if plain is None else CellKind.NUMBER for plain, cells in pairs]

    def column(self, position: int) -> ContainerColumn:
        if (plain := self._plain[position]) is not None:
            return ContainerColumn(plain)
        cells = self._series[position]
        if self.kinds[position] is CellKind.CATEGORY:
            return _coded(cells)
        missing = cells.isna().to_numpy()
        if cells.dtype == object:
            return read_cells(cells.to_numpy())[1]
        if self.kinds[position] is CellKind.TIME:
            on_arrow = isinstance(cells.dtype, pd.ArrowDtype)
            times = cells.array.__arrow_array__() if on_arrow else cells
            return ContainerColumn(np.asarray(times, _clock(cells)).view(np.int64), missing)
        storage = getattr(cells.dtype, "numpy_dtype", None) or cells.dtype.subtype
        return ContainerColumn(cells.to_numpy(storage, na_value=storage.type(0)), missing)

    def cells(self, position: int, rows: RowIndices) -> list[Any]:
        return self._series[position].iloc[rows].tolist()

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        if self._uniform:
            return self._uniform.matrix(columns, rows)
        return super().matrix(columns, rows)

    def take(self, rows: RowIndices, synthetic: Mask | None = None) -> Any:
        taken = self.data.take(rows)
        if synthetic is not None and synthetic.any():
            taken.index = self._index(rows, synthetic)
        return taken

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        index = self._index(plan.source, np.arange(len(plan)) >= len(plan.kept))
        if self._uniform:
            frame = pd.DataFrame(self._uniform.extend(plan, jobs), index, copy=False)
        else:
            blocks = extended_blocks(self._plain, plan, jobs)
            parts = [pd.DataFrame(block, columns=at, copy=False) for at, block in blocks]
            parts += [self._extended(j, plan) for j, c in enumerate(self._plain) if c is None]
            frame = pd.concat(parts, axis=1).sort_index(axis=1).set_axis(index)
        if self.names is None:
            return frame[0].rename(self.data.name)
        frame.columns, frame.attrs = self.data.columns, self.data.attrs
        return frame

    def rebuild(self, array: Any) -> Any:
        columns = np.reshape(array, (len(array), self.width)).T
        rebuilt = [
            pd.Series(cells, name=old.name, dtype=cells.dtype).astype(
                cells.dtype if old.dtype.kind in "biu" and has_fractions(cells) else old.dtype
            )
            for old, cells in zip(self._series, columns, strict=True)
        ]
        if self.names is None:
            return rebuilt[0]
        return pd.concat(rebuilt, axis=1).set_axis(self.data.columns, axis=1)

    def _extended(self, position: int, plan: RowPlan) -> Any:
        old, new = self._series[position], self.new_cells(position, plan)
        rows = np.concatenate([plan.kept, new.donors])
        sparse = isinstance(old.dtype, pd.SparseDtype)
        cells = old.to_numpy()[rows] if sparse else old.array.take(rows)
        if new.values is not None and new.computed is not None:
            values = new.values[new.computed]
            if self.kinds[position] is CellKind.TIME:
                values = _times(values.view(_clock(old)), old)
            cells[len(plan.kept) + np.flatnonzero(new.computed)] = values
        return pd.Series(cells, dtype=old.dtype, name=position, copy=False)

    def _index(self, source: RowIndices, synthetic: Mask) -> Any:
        """Synthetic rows continue an integer index. In any other, they have their seed's label."""
        index = self.data.index
        if _is_plain(index.dtype) and index.dtype.kind in "iu":
            labels = index.to_numpy(np.int64 if index.dtype.itemsize < 8 else None)[source]
            labels[synthetic] = np.arange(synthetic.sum(), dtype=labels.dtype) + index.max() + 1
            return pd.Index(labels, name=index.name)
        return index.take(source)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _kind(cells: Any) -> CellKind:
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        return read_cells(cells.to_numpy())[0]
    if cells.dtype.kind in "mM":
        return CellKind.TIME
    return CellKind.NUMBER if cells.dtype.kind in "biuf" else CellKind.CATEGORY


def _coded(cells: Any) -> ContainerColumn:
    try:
        codes = cells.factorize()[0]
    except (TypeError, NotImplementedError):
        raise InputError(f"Cells of column {cells.name!r} cannot be compared. Drop it.") from None
    return ContainerColumn(codes, codes < 0)


def _clock(cells: Any) -> np.dtype[Any]:
    """The NumPy dtype of a column of times. Zoned times are counted in UTC."""
    unit = getattr(getattr(cells.dtype, "pyarrow_dtype", cells.array), "unit", "D")
    return np.dtype(f"{cells.dtype.kind}8[{unit}]")


def _times(values: Any, like: Any) -> Any:
    times = pd.Series(values)
    if getattr(getattr(like.dtype, "pyarrow_dtype", like.dtype), "tz", None):
        times = times.dt.tz_localize("UTC")
    return times.astype(like.dtype).array
