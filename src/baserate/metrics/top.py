"""The rows of highest priority that fit in a given room."""

import numpy as np

from baserate._utils.validation import Floats
from baserate.metrics.inputs import Flags

ROUNDING = 1 + 1e-12


def fill(priority: Floats, weight: Floats, room: float) -> tuple[Flags, Floats]:
    """The rows that fit whole, where the earlier row wins a tie, and the share of each that fits.

    Rows tied at the edge, or too heavy to fit whole, split the room that is left, so that figures
    counted from the shares do not depend on the order of the rows.
    """
    if weight.sum() <= room * ROUNDING:
        return np.ones(len(weight), bool), np.ones(len(weight))
    enough = int(min(len(priority), room / max(weight.min(), 1e-12) + 2))
    best = np.argpartition(priority, -enough)[-enough:]
    best = best[np.argsort(-priority[best])]
    overflow = int(np.searchsorted(np.cumsum(weight[best]), room * ROUNDING, side="right"))
    edge = priority[best[min(overflow, enough - 1)]]
    flag, tied = priority > edge, np.flatnonzero(priority == edge)
    share, left = flag.astype(np.float64), max(room - weight[flag].sum(), 0)
    share[tied] = min(left / (weight[tied].sum() or 1), 1)
    flag[tied] = np.cumsum(weight[tied]) <= left * ROUNDING
    return flag, share
