"""The models of several folds in one set of tables, as runs of trees or units.

Scoring them together costs no more than scoring their sum. `runs` holds each fold's length, and is
None for a single model.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baserate.models.inference.base import require, require_positions

Runs = NDArray[np.int64] | None
_MOST_RUNS = 64


def bounds_of(runs: Runs, count: int) -> NDArray[np.int64]:
    """Where each run begins, and where the last one ends."""
    return np.cumsum([0, *([count] if runs is None else runs)], dtype=np.int64)


def sum_runs(terms: NDArray[Any], bounds: NDArray[np.int64]) -> NDArray[Any]:
    """Add up each run's lines in order, as the kernels do, and as `sum` does not for one row."""
    return np.array([terms[first:last].cumsum(axis=0)[-1] for first, last in pairwise(bounds)])


def check_runs(runs: Runs, count: int) -> None:
    lengths = np.array([count]) if runs is None else runs
    require_positions(lengths - 1, count, None)
    require(lengths.sum() == count and len(lengths) <= _MOST_RUNS, "its tables do not fit together")
