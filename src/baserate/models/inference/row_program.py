"""A predictor as four flat tables, which one kernel call runs on a row.

Scoring one row part by part would take a hundred calls to NumPy, at a microsecond each.
"""

from dataclasses import fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate.decisions.calibration import LINKS
from baserate.features.encoding import Matrix
from baserate.models.inference import base, row_kernel
from baserate.models.inference.network import Network
from baserate.models.inference.predictor import PlainPredictor
from baserate.models.inference.stacking import bounds_of
from baserate.models.inference.transforms import LevelValues, QuantileNormalizer
from baserate.models.inference.trees import Trees

Arrays = tuple[ArrayLike, ...]
_HEADER = 9


class RowProgram(PlainPredictor):
    """The same predictor, for one row or a few. Its probabilities agree up to rounding."""

    @classmethod
    def of(cls, predictor: PlainPredictor) -> Self:
        return cls(**{field.name: getattr(predictor, field.name) for field in fields(predictor)})

    @cached_property
    def _tables(self) -> tuple[NDArray[Any], ...]:
        return _Writer(self).tables

    def probability(self, row: Matrix) -> float:
        if self.exposure is None:
            return row_kernel.run(row, *self._tables)
        return self.from_matrix(row).item()

    def _calibrated(self, matrix: Matrix) -> base.Scores:
        rows = np.array(matrix, np.float32, order="C")[:, None]
        return np.array([row_kernel.run(row, *self._tables) for row in rows])


class _Table:
    def __init__(self, dtype: type[np.generic]) -> None:
        self.dtype, self.size = dtype, 0
        self.parts: list[NDArray[Any]] = [np.empty(0, dtype)]

    def add(self, *parts: ArrayLike) -> int:
        """Append these, and return where they start."""
        start = self.size
        for part in parts:
            self.parts.append(np.ravel(part).astype(self.dtype))
            self.size += len(self.parts[-1])
        return start


class _Writer:
    """Lay out the steps. A member leaves its score in a `slot`, and may use the slots above."""

    def __init__(self, predictor: PlainPredictor) -> None:
        self.steps: list[list[int]] = []
        self.cells, self.largest = predictor.features.width, 0
        self._tables = [_Table(np.int64), _Table(np.float64), _Table(np.float32), _Table(np.uint32)]
        (whole, real, *_), curve = self._tables, predictor.calibration
        whole.add(np.zeros(_HEADER))
        self.member(predictor.member, 0, 0, self.cells)
        link, slopes = curve.link, curve.slope_changes
        line = real.add(link.centre, link.scale, curve.log_odds[0], curve.knots[:-1], slopes)
        slots, lanes = np.max(self.steps, axis=0)[1:3]
        sizes = self.cells, slots + 1, lanes, self.largest, len(self.steps)
        whole.parts[1][:] = *sizes, LINKS.index(link.name), len(slopes), line, whole.add(self.steps)
        self.tables = tuple(np.concatenate(table.parts) for table in self._tables)

    def step(
        self,
        code: int,
        slot: int = 0,
        lanes: int = 1,
        source: int = 0,
        target: int = 0,
        size: int = 0,
        *,
        whole: Arrays = (),
        real: Arrays = (),
        single: Arrays = (),
        index: Arrays = (),
    ) -> int:
        """Add a step, and return its lanes."""
        filled = zip(self._tables, (whole, real, single, index), strict=True)
        starts = [table.add(*arrays) for table, arrays in filled]
        self.steps.append([code, slot, lanes, source, target, size, *starts])
        return lanes

    def room(self, cells: int) -> int:
        self.cells += cells
        return self.cells - cells

    def member(self, part: base.Member, slot: int, source: int, width: int) -> int:
        """Add the steps of a member that reads `width` cells from `source`. Return its lanes."""
        match part:
            case Trees():
                return self.trees(part, slot, source)
            case Network():
                return self.network(part, slot, source, width)
            case base.Linear():
                real = part.bias, part.coefficients
                return self.step(row_kernel.LINEAR, slot, source=source, size=width, real=real)
            case base.Blend():
                return self.blend(part, slot, source, width)
            case base.Transformed():
                return self.member(part.member, slot, *self.transform(part.step, source, width))
            case base.LogOdds():
                lanes = self.member(part.member, slot, source, width)
                return self.step(row_kernel.LOG_ODDS, slot, lanes, real=(part.floor,))
            case base.Chance():
                lanes = self.member(part.member, slot, source, width)
                return self.step(row_kernel.CHANCE, slot, lanes)
            case base.Pooled():
                lanes = self.member(part.member, slot, source, width)
                return self.step(row_kernel.POOL, slot, size=lanes, real=(part.base,))
        raise TypeError(f"A part of the kind {part.kind!r} has no layout for one row.")

    def blend(self, part: base.Blend, slot: int, source: int, width: int) -> int:
        own, lanes = [len(self.steps)], 1
        self.step(row_kernel.CONSTANT, slot, real=(part.bias,))
        for weight, member in zip(part.weights, part.members, strict=True):
            size = self.member(member, slot + 1, source, width)
            own.append(len(self.steps))
            lanes = max(lanes, self.step(row_kernel.ADD, slot, size=size, real=(weight,)), size)
        for number in own:
            self.steps[number][2] = lanes
        return lanes

    def trees(self, part: Trees, slot: int, source: int) -> int:
        laid, bounds = part.traversal, bounds_of(part.runs, len(part.roots))
        self.largest = max(self.largest, len(part.roots))
        nodes = np.column_stack([2 * part.children, laid.lane, laid.threshold.view(np.uint32)])
        return self.step(
            row_kernel.TREES,
            slot,
            len(bounds) - 1,
            source,
            self.room(len(laid.read)),
            whole=(bounds, len(laid.read), laid.read),
            real=(laid.value,),
            single=(laid.blanks,),
            index=(2 * part.roots, np.zeros(-len(part.roots) % 4), nodes),
        )

    def network(self, part: Network, slot: int, source: int, width: int) -> int:
        bounds = bounds_of(part.runs, len(part.offsets))
        self.largest = max(self.largest, len(part.offsets))
        return self.step(
            row_kernel.NETWORK,
            slot,
            len(bounds) - 1,
            source,
            size=width,
            whole=(bounds,),
            real=(part.bias,),
            single=(part.offsets, part.outputs, part.weights),
        )

    def transform(self, part: base.Transform, source: int, width: int) -> tuple[int, int]:
        """Add a step that makes new cells, and return where they start and their number."""
        target = self.room(made := part.check(width))
        whole: Arrays
        real: Arrays
        if isinstance(part, LevelValues):
            code, size, firsts = row_kernel.LEVELS, width, part.sizes.cumsum() - part.sizes
            whole = len(part.columns), np.column_stack([part.columns, firsts, part.sizes])
            real = (np.column_stack([part.codes, part.values]),)
        elif isinstance(part, QuantileNormalizer):
            code, size = row_kernel.NORMALISE, part.knots.shape[1]
            whole = len(part.columns), len(part.marks), part.columns, part.marked
            real = np.hstack(part.lines), part.marks
        else:
            raise TypeError(f"A part of the kind {part.kind!r} has no layout for one row.")
        self.step(code, source=source, target=target, size=size, whole=whole, real=real)
        return target, made
