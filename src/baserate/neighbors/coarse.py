"""Points rounded to 7 bits a column, which rule most leaves out at a quarter of the cost.

Values are clipped to 63 steps either way, which only brings points closer, and rounded, which moves
each by a measured error. So the distance in steps, less both errors, is a true lower bound.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baserate._utils.jit import callee, kernel_in_place
from baserate.neighbors.lanes import LANES, aligned

MOST_STEPS = 63
USUAL_SQUARE = 20_000  # of a distance in steps: sums have 16 bits, and should seldom wrap around
WIDTHS = range(12, 200)  # in fewer columns boxes rule more out, and in more the errors add up


class Coarse(NamedTuple):
    """Leaves and queries as `scan_bytes` takes them. `errors` bounds each query's with any row."""

    leaves: Any
    queries: Any
    errors: Any
    steps_per_unit: float

    @classmethod
    def unused(cls) -> "Coarse":
        return cls(np.empty((0, 1, LANES), np.int16), np.empty((0, 1), np.int16), np.empty(0), 0.0)


class CoarseLeaves:
    def __init__(self, leaves: NDArray[np.float32]) -> None:
        count, width, _ = leaves.shape
        spreads = leaves[:: count // 256 + 1, :, :: LANES // 8].std(axis=(0, 2), dtype=float)
        step = max(4 * spreads.max() / MOST_STEPS, np.sqrt(2 * spreads @ spreads / USUAL_SQUARE))
        self.steps_per_unit = np.float32(1 / np.clip(step, 1e-30, 1e30))
        self.leaves = aligned((count, (width + 3) // 2, LANES), np.int16)
        errors = np.zeros((count, LANES), np.float32)
        _round_leaves(leaves, self.steps_per_unit, self.leaves, errors)
        self.error = float(np.sqrt(errors.max())) + 0.01  # and the rounding of floats on the way

    def against(self, near: NDArray[np.float32]) -> Coarse:
        queries, errors = np.zeros((len(near), self.leaves.shape[1]), np.int16), np.empty(len(near))
        _round_queries(near, self.steps_per_unit, queries, queries.view(np.uint8), errors)
        return Coarse(self.leaves, queries, errors + self.error, float(self.steps_per_unit))


@callee
def _rounded(value: Any) -> tuple[Any, Any]:
    """Give the nearest step, and the square of the way to it."""
    most = np.float32(MOST_STEPS)
    value = most if value > most else value
    value = -most if value < -most else value
    nearest = np.rint(value)
    return np.int32(nearest), (value - nearest) * (value - nearest)


@kernel_in_place
def _round_leaves(leaves: Any, scale: Any, coarse: Any, errors: Any) -> None:
    """|x - q|² is |x|² + 128 Σx, plus (q + 64) · -2x, plus |q|². A leaf holds what is x's."""
    for leaf in range(len(leaves)):
        coarse[leaf] = 0
        for column in range(leaves.shape[1]):
            cells, pair, shift = leaves[leaf, column], coarse[leaf, 1 + column // 2], column % 2 * 8
            sums, squares = coarse[leaf, 0], errors[leaf]
            for lane in range(len(cells)):
                step, square = _rounded(cells[lane] * scale)
                pair[lane] |= (-2 * step & 255) << shift
                sums[lane] += step * (step + 128)
                squares[lane] += square


@kernel_in_place
def _round_queries(near: Any, scale: Any, coarse: Any, as_bytes: Any, errors: Any) -> None:
    for q in range(len(near)):
        cells, steps, length, squares = near[q], as_bytes[q, 2:], 0, np.int64(0)
        for column in range(len(cells)):
            step, square = _rounded(cells[column] * scale)
            steps[column] = step + 64
            length += step * step
            squares += np.int32(square * np.float32(1024))  # whole numbers add up in any order
        coarse[q, 0], errors[q] = length, np.sqrt((squares + len(cells)) / 1024)
