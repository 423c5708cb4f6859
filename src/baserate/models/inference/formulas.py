"""The arithmetic between the members. NumPy runs it on arrays, and `row_kernel` on one row."""

from typing import Any

import numpy as np


def floored_log_odds(chance: Any, floor: float) -> Any:
    share = np.minimum(np.maximum(chance, 0.0), 1.0)
    return np.log((share + floor) / (1 - share + floor))


def pooled_log_odds(folds: Any, base: float) -> Any:
    """Average the probabilities of `folds`, whose scores are log-odds above `base`."""
    events = others = 0.0
    for score in folds:
        odds = np.exp(np.minimum(np.maximum(score + base, -300.0), 300.0))
        against = 1 / (1 + odds)
        events, others = events + odds * against, others + against
    return np.log(events / others) - base


def level_place(code: Any, size: Any) -> Any:
    """Find a code among a column's `size` entries, the last of which is for a blank."""
    return np.maximum(np.fmin(code, size - 1), 0)


def is_marked(cell: Any, mark: Any) -> Any:
    """Say whether the cell holds the code `mark`, where -1 means blank."""
    return (cell == mark) & (mark >= 0) | np.isnan(cell) & (mark < 0)
