"""Time scales that follow the data, from clicks to yearly inspections."""

import math

import numpy as np

from baserate.features.history.kernels import Floats
from baserate.features.history.plan import DAY, HOUR, MINUTE, MOST_SCALES, SECOND

_CALENDAR = np.array(
    [
        *(SECOND * size for size in (0.001, 0.01, 0.1, 1, 10)),
        *(MINUTE * size for size in (1, 10)),
        *(HOUR * size for size in (1, 6)),
        *(DAY * size for size in (1, 3, 7, 14, 30, 90, 180)),
        *(365 * DAY * size for size in (1, 2, 5, 10, 20, 50)),
    ]
)
_PLAINEST = _CALENDAR[~np.isin(_CALENDAR, [6 * HOUR, 3 * DAY, 14 * DAY, 180 * DAY])]
_STEP = 8
"""About how many times longer each scale is than the one before."""


def choose_scales(gaps: Floats, span: float, dated: bool) -> tuple[float, ...]:
    """Run from a short gap between one key's rows to half of the `span`, in round lengths.

    A longer scale would still be filling up when training ends, and read differently afterwards.

    >>> choose_scales(np.ones(9), span=200, dated=False)
    (2.0, 20.0, 100.0)
    """
    gaps = gaps[gaps > 0]
    shortest = float(np.quantile(gaps, 0.25, method="lower")) if len(gaps) else span / 100
    if np.count_nonzero(gaps == shortest) > len(gaps) / 2:
        shortest *= 2  # At a steady pace, one step's scale would hold only the last row.
    ladder = _CALENDAR if dated else _round_numbers(shortest, span)
    top = max(1, int(np.searchsorted(ladder, span / 2 * 1.05, "right")) - 1)
    bottom = min(_nearest(ladder, shortest), top - 1)
    steps = math.log(ladder[top] / ladder[bottom], _STEP)
    wanted = np.geomspace(
        ladder[bottom], ladder[top], int(np.clip(round(steps) + 1, 3, MOST_SCALES))
    )
    rungs = _PLAINEST if dated else ladder
    rungs = rungs[(rungs > ladder[bottom]) & (rungs < ladder[top])]
    between = [rungs[_nearest(rungs, length)] for length in wanted[1:-1]] if len(rungs) else []
    return tuple(map(float, sorted({ladder[bottom], *between, ladder[top]})))


def _round_numbers(low: float, high: float) -> Floats:
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(max(low, high))) + 1)
    return np.array([float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5)])


def _nearest(ladder: Floats, length: float) -> int:
    return int(np.abs(np.log(ladder / length)).argmin())
