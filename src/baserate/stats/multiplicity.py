"""Corrections for testing many things at once."""

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.validation import Floats, check_choice
from baserate.errors import InputError


def adjust_p_values(p_values: ArrayLike, method: str = "holm") -> Floats:
    """Adjust p-values for multiple testing.

    Parameters:
        p_values: One for each test. NaN marks a test that could not be made, and is not counted.
        method: "holm" or "bonferroni" control the family-wise error rate. "bh" (Benjamini-Hochberg)
            and "by" (Benjamini-Yekutieli) control the false discovery rate.

    Returns:
        The adjusted p-values, in the order and shape given.

    Examples:
        >>> adjust_p_values([0.01, 0.04, 0.03]).tolist()
        [0.03, 0.06, 0.06]
    """
    check_choice(method, ("holm", "bonferroni", "bh", "by"), "method")
    given = np.asarray(p_values, dtype=np.float64)
    if ((given < 0) | (given > 1)).any():
        raise InputError("p-values must lie between 0 and 1.")
    tests = int(np.count_nonzero(~np.isnan(given)))
    order = np.argsort(given, axis=None)[:tests]
    ascending, rank = given.flat[order], np.arange(1, tests + 1)
    if method == "bonferroni":
        adjusted = ascending * tests
    elif method == "holm":
        adjusted = np.maximum.accumulate(ascending * rank[::-1])
    else:
        dependence = (1 / rank).sum() if method == "by" else 1.0
        adjusted = np.minimum.accumulate((ascending * tests * dependence / rank)[::-1])[::-1]
    result = np.full(given.shape, np.nan)
    result.flat[order] = np.minimum(adjusted, 1)
    return result
