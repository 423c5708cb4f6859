"""A network with one hidden layer of rectified units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.features.encoding import Matrix
from baserate.models.inference.base import Member, Scores, require_numbers
from baserate.models.inference.stacking import Runs, bounds_of, check_runs, sum_runs


@dataclass(frozen=True, eq=False)
class Network(Member, kind="network"):
    """max(0, row · `weights` + `offsets`) · `outputs` + `bias`, for rows without blanks."""

    weights: NDArray[np.float32]
    offsets: NDArray[np.float32]
    outputs: NDArray[np.float32]
    bias: float
    runs: Runs = None

    @classmethod
    def side_by_side(cls, networks: Sequence["Network"]) -> "Network":
        """A line of scores for each network. Its bias becomes a unit that is always on."""
        return cls(
            np.hstack([np.pad(one.weights, ((0, 0), (0, 1))) for one in networks]),
            np.hstack([np.append(one.offsets, 1) for one in networks], dtype=np.float32),
            np.hstack([np.append(one.outputs, one.bias) for one in networks], dtype=np.float32),
            0.0,
            np.array([len(one.offsets) + 1 for one in networks], np.int64),
        )

    def scores(self, matrix: Matrix, compiled: bool = True) -> Scores:
        """Unlike a BLAS product, this gives a row the same score whatever rows come with it."""
        used, bounds, inputs, weights, offsets, outputs = self._by_unit
        columns = np.ascontiguousarray(matrix.T[used], np.float32)
        if compiled:
            from baserate.models.inference import kernels

            sums = kernels.run_network(columns, bounds, inputs, weights, offsets, outputs)
        else:
            hidden = np.repeat(offsets[:, None], len(matrix), axis=1)
            for read, weight in zip(inputs.T, weights.T, strict=True):
                hidden += columns[read] * weight[:, None]
            sums = sum_runs(np.maximum(hidden, 0) * outputs[:, None], bounds)
        return (sums[0] if self.runs is None else sums).astype(float) + self.bias

    @property
    def numpy_seconds(self) -> float:
        return 1e-9 * np.count_nonzero(self.weights)

    @cached_property
    def _by_unit(self) -> tuple[NDArray[Any], ...]:
        """The columns in use, and for each unit those that it reads, padded to whole fours."""
        used = np.flatnonzero(self.weights.any(axis=1))
        dense = self.weights[used].T.astype(np.float32)
        unit, column = np.nonzero(dense)
        place = np.arange(len(unit)) - np.searchsorted(unit, unit)
        shape = len(dense), (place.max(initial=-1) + 4) // 4 * 4
        inputs, weights = np.zeros(shape, np.uint32), np.zeros(shape, np.float32)
        inputs[unit, place], weights[unit, place] = column, dense[unit, column]
        bounds = bounds_of(self.runs, len(dense))
        return used, bounds, inputs, weights, *np.array([self.offsets, self.outputs], np.float32)

    def check(self, width: int) -> None:
        require_numbers(self.offsets, None)
        check_runs(self.runs, len(self.offsets))
        require_numbers(self.weights, width, len(self.offsets))
        require_numbers(self.outputs, len(self.offsets))
        require_numbers(self.bias)
