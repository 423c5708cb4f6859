"""The rows, or the entities, of highest priority that fit in a given room."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from baserate._utils.validation import Floats
from baserate.metrics.inputs import Codes, Flags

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


@dataclass(frozen=True)
class EntityPeriods:
    """The rows of each entity in each period, as one case with the priority of its top row.

    `case` numbers the case of each row. `top` gives each case's top row, in ascending order, so
    that the earlier row still wins a tie.
    """

    case: Codes
    top: Codes

    @classmethod
    def of(cls, entities: Codes, periods: Codes, priority: Floats) -> Self:
        keys = periods * (entities.max(initial=0) + 1) + entities
        distinct, case = np.unique(keys, return_inverse=True)
        best, top = np.full(len(distinct), -np.inf), np.full(len(distinct), len(case))
        np.maximum.at(best, case, priority)
        leading = np.flatnonzero(priority == best[case])
        np.minimum.at(top, case[leading], leading)
        ordered, place = np.unique(top, return_inverse=True)
        return cls(place[case], ordered)

    def weights(self, row_weights: Floats | None) -> Floats:
        """Weigh each case as its lightest row: one row that is surely sampled brings its entity."""
        if row_weights is None:
            return np.ones(len(self.top))
        lightest = np.full(len(self.top), np.inf)
        np.minimum.at(lightest, self.case, row_weights)
        return lightest
