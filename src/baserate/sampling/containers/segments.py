"""`blend` for many rows, in one pass over the memory. This is most of SMOTE's time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import callee, kernel, kernel_in_place, read_only
from baserate._utils.threads import map_threads
from baserate.sampling.containers.arithmetic import LARGEST_EXACT_INTEGER
from baserate.sampling.plan import RowIndices

CELLS_PER_TASK = 2**18


def can_fill(cells: NDArray[Any]) -> bool:
    """The kernels take contiguous floats, and whole numbers that a float holds exactly."""
    if not (cells.flags.forc and cells.dtype.isnative):
        return False
    if cells.dtype.kind == "f":
        return cells.dtype in (np.float32, np.float64)
    return cells.itemsize < 8 or max(int(cells.max()), -int(cells.min())) <= LARGEST_EXACT_INTEGER


def fill_between(
    output: NDArray[Any],
    cells: NDArray[Any],
    pairs: tuple[RowIndices, RowIndices, Any],
    jobs: int | None,
) -> None:
    """Fill the last rows of `output`, which has the layout of `cells`: seeds, partners, steps."""
    (seeds, partners, steps), ends = pairs, (False, 0.0, 1.0)
    if cells.dtype.kind == "f":
        steps = steps.astype(cells.dtype, copy=False)
    elif cells.dtype.kind == "b":
        output, cells, ends = output.view(np.uint8), cells.view(np.uint8), (True, 0.0, 1.0)
    else:
        ends = (True, float(np.iinfo(cells.dtype).min), float(np.iinfo(cells.dtype).max))
    cells, size = read_only(cells), CELLS_PER_TASK // cells.shape[1] + 1

    def fill(start: int) -> None:
        part, first = slice(start, start + size), len(output) - len(seeds) + start
        chosen = (first, seeds[part], partners[part], steps[part], ends)
        if cells.flags.c_contiguous:
            _fill_rows(output, cells, *chosen)
        else:
            _fill_columns(output.T, cells.T, *chosen)

    map_threads(fill, range(0, len(seeds), size), jobs)


@callee
def _between(start: Any, end: Any, step: Any, ends: Any) -> Any:
    whole, least, most = ends
    between = start + step * (end - start)
    if whole:
        return min(max(np.rint(between), least), most)
    return between if np.isfinite(between) else end if step > 0.5 else start


@kernel
def _fill_rows(
    output: Any, cells: Any, first: int, seeds: Any, partners: Any, steps: Any, ends: Any
) -> None:
    real = steps.dtype.type
    for i in range(len(seeds)):
        new, start, end = output[first + i], cells[seeds[i]], cells[partners[i]]
        step = steps[i]
        for column in range(len(new)):
            new[column] = _between(real(start[column]), real(end[column]), step, ends)


@kernel
def _fill_columns(
    output: Any, cells: Any, first: int, seeds: Any, partners: Any, steps: Any, ends: Any
) -> None:
    real = steps.dtype.type
    for column in range(len(cells)):
        new, old = output[column, first:], cells[column]
        for i in range(len(seeds)):
            start, end = old[np.uintp(seeds[i])], old[np.uintp(partners[i])]
            new[i] = _between(real(start), real(end), steps[i], ends)


@kernel_in_place
def line_up(csr: Any, seeds: Any, partners: Any, starts: Any, columns: Any, ends: Any) -> None:
    """List the columns that either of two sparse parents has, and their two values.

    `ends` holds zeros. Its third line takes the writes that are not wanted.
    """
    (bounds, indices, cells), place = csr, np.uintp(0)
    for row in range(len(seeds)):
        left, left_end = np.uintp(bounds[seeds[row]]), np.uintp(bounds[seeds[row] + 1])
        right, right_end = np.uintp(bounds[partners[row]]), np.uintp(bounds[partners[row] + 1])
        while left < left_end and right < right_end:  # No branches: these are coin tosses.
            mine, theirs = indices[left], indices[right]
            columns[place] = min(mine, theirs)
            ends[np.uintp(2 * (mine > theirs)), place] = cells[left]
            ends[np.uintp(1 + (theirs > mine)), place] = cells[right]
            left, right = left + np.uintp(mine <= theirs), right + np.uintp(theirs <= mine)
            place += np.uintp(1)
        for side, first, last in ((0, left, left_end), (1, right, right_end)):
            for cell in range(first, last):
                columns[place], ends[side, place] = indices[cell], cells[cell]
                place += np.uintp(1)
        starts[row + 1] = place
