"""Many L2 logistic regressions on the same sparse rows at once, by dual coordinate ascent.

The models lie side by side in memory, so one read of a feature serves them all.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from baserate._utils.jit import callee, kernel
from baserate.features.text.kernels import WORD_LENGTH

MODELS = 16
_BIAS = np.float32(0.5)  # the value of a constant feature, which has the last coefficient
_SQUARED_LENGTH = 1 + WORD_LENGTH**2 + _BIAS**2  # of a row


@kernel
def ascend(
    columns: Any,
    values: Any,
    starts: Any,
    width: int,
    signs: Any,
    costs: Any,
    offset: float,
    order: Any,
) -> tuple[Any, Any, Any]:
    """Fit each model by one step for each row in `order` (Shalev-Shwartz and Zhang 2013).

    `costs[row, model]` is the row's weight against the penalty, and 0 if the model must not see
    it. Returns the coefficients, the intercepts, and every model's score for every row.
    """
    coefficients = np.zeros((width + 1, MODELS), np.float32)
    duals, scores = np.zeros(costs.shape, np.float32), np.empty(costs.shape, np.float32)
    steps = np.empty((1, MODELS), np.float32)
    for row in order:
        _score(columns, values, starts, coefficients, scores, row)
        for k in range(MODELS):
            error = 1 / (1 + np.exp(signs[row] * (scores[row, k] + offset)))
            dual, cost = duals[row, k], costs[row, k]
            # The steepest slope between the two never lets a step overshoot.
            middle = min(max(0.5, min(error, dual)), max(error, dual))
            change = (error - dual) / (1 + cost * _SQUARED_LENGTH * middle * (1 - middle))
            duals[row, k], steps[0, k] = dual + change, change * cost * signs[row]
        for i in range(starts[row], starts[row + 1]):
            _add_line(coefficients, columns[i], values[i], steps, 0)
        _add_line(coefficients, width, _BIAS, steps, 0)
    for row in range(len(signs)):
        _score(columns, values, starts, coefficients, scores, row)
    return coefficients[:width], _BIAS * coefficients[width], scores


@callee
def _score(
    columns: Any, values: Any, starts: Any, coefficients: Any, scores: Any, row: int
) -> None:
    scores[row] = 0
    _add_line(scores, row, _BIAS, coefficients, len(coefficients) - 1)
    for i in range(starts[row], starts[row + 1]):
        _add_line(scores, row, values[i], coefficients, columns[i])


@intrinsic
def _add_line(_: Any, target: Any, i: Any, factor: Any, source: Any, j: Any) -> Any:
    """Do `target[i] += factor * source[j]` as one vector, which Numba does not for so few."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        floats = ir.VectorType(ir.FloatType(), MODELS)

        def line(array: int, index: int) -> Any:
            cells = context.make_array(signature.args[array])(context, builder, arguments[array])
            return builder.gep(builder.bitcast(cells.data, floats.as_pointer()), [arguments[index]])

        first = builder.insert_element(floats(None), arguments[2], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), MODELS)(None))
        term = builder.fmul(factors, builder.load(line(3, 4), align=4))
        builder.store(builder.fadd(builder.load(line(0, 1), align=4), term), line(0, 1), align=4)

    return types.void(target, types.intp, types.float32, source, types.intp), generate
