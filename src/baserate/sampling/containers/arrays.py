"""NumPy arrays of any shape, and lists. Columns are the cells of a row, flattened."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.sampling.containers.arithmetic import blend, narrow
from baserate.sampling.containers.base import CellKind, Container, ContainerColumn, Mask
from baserate.sampling.plan import RowIndices, RowPlan

CELLS_IN_CACHE = 2**15
CELLS_PER_TASK = 2**19
CELLS_WORTH_COMPILING = 2**15


class Array(Container):
    """An array of numbers."""

    def __init__(self, array: NDArray[Any], listed: bool = False) -> None:
        self.data, self.listed, self.shape = array, listed, array.shape

    @cached_property
    def flat(self) -> NDArray[Any]:
        return self.data.reshape(len(self), self.width)

    @cached_property
    def kinds(self) -> list[CellKind]:
        return [CellKind.NUMBER] * self.width

    def column(self, position: int) -> ContainerColumn:
        return ContainerColumn(self.flat[:, position])

    def cells(self, position: int, rows: RowIndices) -> list[Any]:
        return self.flat[rows, position].tolist()

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        matrix = self.flat if rows is None else self.flat[rows]
        if list(columns) != list(range(self.width)):
            matrix = matrix.take(columns, axis=1)
        exact = np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64
        return np.ascontiguousarray(matrix, dtype=exact)

    def take(self, rows: RowIndices, synthetic: Mask | None = None) -> Any:
        return self._restore(self._copy(rows, len(rows), 1))

    def apply(self, plan: RowPlan, jobs: int | None = None) -> Any:
        return self.extend(plan, jobs)

    def extend(self, plan: RowPlan, jobs: int | None) -> Any:
        output = self._copy(plan.kept, len(plan), jobs)
        if len(plan.seeds):
            self._fill(output, plan, jobs)
        return self._restore(output)

    def _copy(self, rows: RowIndices, size: int, jobs: int | None) -> NDArray[Any]:
        flat = self.flat
        by_column = flat.flags.f_contiguous and not flat.flags.c_contiguous
        output = np.empty((size, self.width), flat.dtype, order="F" if by_column else "C")
        head = output[: len(rows)]

        def copy_column(j: int) -> None:
            flat[:, j].take(rows, out=head[:, j], mode="clip")

        def copy_rows(part: slice) -> None:
            if flat.flags.c_contiguous:  # `take` would first copy any other array whole
                flat.take(rows[part], axis=0, out=head[part], mode="clip")
            else:
                head[part] = flat[rows[part]]

        if by_column and head.size > CELLS_IN_CACHE:
            map_threads(copy_column, range(self.width), jobs if head.size > CELLS_PER_TASK else 1)
        else:
            _in_parts(copy_rows, head, CELLS_PER_TASK, jobs)
        return output

    def _fill(self, output: NDArray[Any], plan: RowPlan, jobs: int | None) -> None:
        new = output[len(plan.kept) :]
        if plan.values is not None:
            new[:] = narrow(plan.values.reshape(new.shape), new.dtype)
        elif plan.partners is not None and plan.steps is not None:
            self._interpolate(output, (plan.seeds, plan.partners, plan.steps), jobs)
        for position, donors in plan.donors.items():
            new[:, position] = self.flat[donors, position]

    def _interpolate(
        self, output: NDArray[Any], pairs: tuple[RowIndices, RowIndices, Any], jobs: int | None
    ) -> None:
        from baserate.sampling.containers.segments import can_fill, fill_between

        (seeds, partners, steps), flat = pairs, self.flat
        new = output[len(output) - len(seeds) :]

        def fill(part: slice) -> None:
            new[part] = blend(flat[seeds[part]], flat[partners[part]], steps[part, None])

        if new.size > CELLS_WORTH_COMPILING and can_fill(flat):
            fill_between(output, flat, pairs, jobs)
        else:
            _in_parts(fill, new, CELLS_IN_CACHE, jobs)

    def _restore(self, flat: NDArray[Any]) -> Any:
        array = flat.reshape(len(flat), *self.shape[1:])
        return array.tolist() if self.listed else array


def extended_blocks(
    columns: Sequence[NDArray[Any] | None], plan: RowPlan, jobs: int | None
) -> Iterator[tuple[list[int], NDArray[Any]]]:
    """Carry out `plan` on a frame's columns of plain numbers, in blocks of one dtype."""
    groups: dict[Any, list[int]] = {}
    for position, cells in enumerate(columns):
        if cells is not None:
            groups.setdefault(cells.dtype, []).append(position)
    for alike in groups.values():
        # A block is a copy, so a large table goes in quarters.
        step = max(-(-len(alike) // 4), CELLS_PER_TASK // (len(plan) + 1))
        for positions in (alike[start : start + step] for start in range(0, len(alike), step)):
            block = Array(np.array([columns[j] for j in positions]).T)
            yield positions, block.extend(plan.in_columns(positions), jobs)


def _in_parts(
    work: Callable[[slice], object], output: NDArray[Any], cells: int, jobs: int | None
) -> None:
    size = max(1, cells // max(1, output.shape[1]))
    parts = [slice(start, start + size) for start in range(0, len(output), size)]
    together = CELLS_PER_TASK // cells
    tasks = [parts[start : start + together] for start in range(0, len(parts), together)]
    map_threads(lambda task: [work(part) for part in task], tasks, jobs)


class ObjectArray(Array):
    """An array of text, dates or Python objects. A column that holds only numbers is numeric."""

    @cached_property
    def _columns(self) -> list[tuple[CellKind, ContainerColumn]]:
        return [read_cells(cells) for cells in self.flat.T]

    @cached_property
    def kinds(self) -> list[CellKind]:
        return [kind for kind, _ in self._columns]

    def column(self, position: int) -> ContainerColumn:
        return self._columns[position][1]

    def matrix(self, columns: Sequence[int], rows: RowIndices | None = None) -> Any:
        return Container.matrix(self, columns, rows)

    def _fill(self, output: NDArray[Any], plan: RowPlan, jobs: int | None) -> None:
        new = output[len(plan.kept) :]
        for position in range(self.width):
            cells = self.new_cells(position, plan)
            new[:, position] = self.flat[cells.donors, position]
            if cells.values is not None:
                new[cells.computed, position] = cells.values[cells.computed].astype(new.dtype)


def read_cells(cells: NDArray[Any]) -> tuple[CellKind, ContainerColumn]:
    """Decide what a column of text, dates or objects holds, and turn it into numbers."""
    if cells.dtype.kind in "mM":
        return CellKind.TIME, ContainerColumn(cells.astype(np.int64), np.isnat(cells))
    if cells.dtype.kind == "c":
        raise InputError("Complex numbers have no order. Pass their real and imaginary parts.")
    listed = cells.tolist()
    try:
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(listed))}
    except TypeError:
        raise InputError(
            "A column holds lists or other cells that cannot be compared. Leave it out."
        ) from None
    coded = np.fromiter(map(codes.__getitem__, listed), np.intp, len(listed))
    blank = np.array([_is_missing(cell) for cell in codes], bool)
    missing = blank[coded] if blank.any() else None
    levels = [False if absent else cell for cell, absent in zip(codes, blank, strict=True)]
    if not all(isinstance(cell, Real | np.bool_) for cell in levels):
        return CellKind.CATEGORY, ContainerColumn(coded, missing)
    types = set(map(type, cells if missing is None else cells[~missing]))
    numbers = np.array(levels, None if all(issubclass(t, Integral) for t in types) else float)
    if numbers.dtype == object:  # integers beyond 64 bits are names, not amounts
        return CellKind.CATEGORY, ContainerColumn(coded, missing)
    return CellKind.NUMBER, ContainerColumn(numbers[coded], missing)


def _is_missing(cell: Any) -> bool:
    same = cell == cell
    return cell is None or not (isinstance(same, bool | np.bool_) and same)
