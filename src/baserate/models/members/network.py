"""A network with one hidden layer of rectified units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.models.features import Matrix
from baserate.models.members.base import Member, Scores, require, require_numbers
from baserate.models.members.pace import kernels_for


@dataclass(frozen=True, eq=False)
class Network(Member, kind="network"):
    """max(0, row · `weights` + `offsets`) · `outputs` + `bias`, for rows without blanks."""

    weights: NDArray[np.float32]
    offsets: NDArray[np.float32]
    outputs: NDArray[np.float32]
    bias: float

    @classmethod
    def mean(cls, networks: Sequence["Network"]) -> "Network":
        """The average of several networks is one wider network."""
        return cls(
            np.hstack([network.weights for network in networks]),
            np.hstack([network.offsets for network in networks]),
            np.hstack([network.outputs / len(networks) for network in networks], dtype=np.float32),
            float(np.mean([network.bias for network in networks])),
        )

    def scores(self, matrix: Matrix) -> Scores:
        """Unlike a BLAS product, this gives a row the same score whatever rows come with it."""
        used, inputs, weights, offsets, outputs = self._by_unit
        columns = np.ascontiguousarray(matrix.T[used], np.float32)
        if kernels := kernels_for(inputs.shape[1] * (4e-6 + 1e-9 * len(matrix) * len(inputs))):
            total = kernels.run_network(columns, inputs, weights, offsets, outputs)
        else:
            hidden = np.repeat(offsets[:, None], len(matrix), axis=1)
            for read, weight in zip(inputs.T, weights.T, strict=True):
                hidden += columns[read] * weight[:, None]
            total = (np.maximum(hidden, 0) * outputs[:, None]).cumsum(axis=0)[-1]
        return total.astype(float) + self.bias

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
        return used, inputs, weights, *np.array([self.offsets, self.outputs], np.float32)

    def check(self, width: int) -> None:
        require_numbers(self.offsets, None)
        require(len(self.offsets), "its tables do not fit together")
        require_numbers(self.weights, width, len(self.offsets))
        require_numbers(self.outputs, len(self.offsets))
        require_numbers(self.bias)
