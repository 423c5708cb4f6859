"""A network with one hidden layer of rectified units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.models.features import Matrix
from baserate.models.members.base import Member, Scores, require_numbers
from baserate.neighbors.compiled import kernel, read_only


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
        arrays = matrix, self.weights, self.offsets, self.outputs
        return (
            _forward(*(read_only(np.ascontiguousarray(a, np.float32)) for a in arrays)) + self.bias
        )

    def check(self, width: int) -> None:
        require_numbers(self.offsets, None)
        require_numbers(self.weights, width, len(self.offsets))
        require_numbers(self.outputs, len(self.offsets))
        require_numbers(self.bias)


@kernel
def _forward(matrix: Any, weights: Any, offsets: Any, outputs: Any) -> Scores:
    """Unlike a BLAS product, this gives a row the same score whatever rows come with it."""
    total, hidden = np.zeros(len(matrix)), np.empty(len(offsets), np.float32)
    for i in range(len(matrix)):
        for unit in range(len(hidden)):
            hidden[unit] = offsets[unit]
        for j in range(matrix.shape[1]):
            cell = matrix[i, j]
            if cell != 0:
                for unit in range(len(hidden)):
                    hidden[unit] += cell * weights[j, unit]
        score = np.float32(0)
        for unit in range(len(hidden)):
            score += max(hidden[unit], np.float32(0)) * outputs[unit]
        total[i] = score
    return total
