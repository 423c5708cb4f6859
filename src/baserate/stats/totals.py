"""Totals that a few large units dominate, such as the money lost to missed events."""

import math

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, tail_share
from baserate.stats import special
from baserate.stats.estimate import Estimate


def usual_size(sizes: Floats) -> float:
    """The mean size of a unit, where larger units count for more."""
    total = float(sizes.sum())
    return float(np.square(sizes).sum()) / total if total > 0 else 0.0


def next_record(sizes: Floats) -> float:
    """How large an unseen unit could be: as far above the largest as that is above the mean."""
    seen = sizes[sizes > 0]
    return float(2 * seen.max() - seen.mean()) if seen.size else 0.0


def _skewed_quantile(second: float, third: float, chance: float) -> float:
    """A quantile of the centred gamma distribution with these second and third cumulants."""
    if abs(third) <= 1e-4 * second**1.5:
        return math.sqrt(second) * float(special.ndtri(chance))
    scale = third / (2 * second)
    shape = second / scale**2
    return scale * (float(special.gammaincinv(shape, chance if scale > 0 else 1 - chance)) - shape)


@documented()
def clustered_total(
    values: ArrayLike,
    sizes: ArrayLike | None = None,
    level: float = 0.95,
    unseen: tuple[float, float] | None = None,
) -> Estimate:
    """Estimate a total over independent units, with an interval that allows for skew.

    The interval is for the expected total over as many cases. Each limit allows for one more unit
    than was seen. For rare events of equal value, this is the exact Poisson interval.

    Parameters:
        values: One value for each independent unit, such as the money lost on each card.
        sizes: The number of cases in each unit. By default, one.
        unseen: How far one more unit could move the total down, and up. By default, as far beyond
            the largest value on that side as the largest is beyond the mean.

    Returns:
        The sum of the values.

    Examples:
        >>> print(clustered_total([0] * 97 + [40, 250, 90]))
        380 (80.82 to 1,910)
    """
    value = np.asarray(values, dtype=np.float64)
    if not value.size:
        return Estimate.undefined("no cases")
    total, tail = float(value.sum()), tail_share(level)
    size = np.ones_like(value) if sizes is None else np.asarray(sizes, dtype=np.float64)
    residual = value - size * (total / size.sum())
    squares = residual * residual
    second, third = float(squares.sum()), 2 * float((squares * residual).sum())
    down, up = unseen or (next_record(-value), next_record(value))
    low, high = (
        total + pad + _skewed_quantile(second + pad**2, third + 2 * pad**3, chance)
        for pad, chance in ((-down, tail), (up, 1 - tail))
    )
    return Estimate(total, min(low, total), max(high, total), "padded gamma", level)
