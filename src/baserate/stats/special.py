"""SciPy's special functions, loaded on first use.

Scoring a small file needs none of them, and takes less time than importing them does.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def expit(log_odds: ArrayLike) -> NDArray[np.float64]:
    """The probability at these log odds.

    >>> expit([-800, 0, 800]).round(9).tolist()
    [0.0, 0.5, 1.0]
    """
    return 1 / (1 + np.exp(np.minimum(np.multiply(log_odds, np.float64(-1)), 709)))


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    from scipy import special

    globals()[name] = function = getattr(special, name)
    return function
