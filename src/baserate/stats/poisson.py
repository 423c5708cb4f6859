"""Rates: events per unit of exposure."""

import math

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import Floats, check_counts, plain_count, tail_share
from baserate.errors import InputError
from baserate.stats import special
from baserate.stats.binomial import proportion_limits
from baserate.stats.estimate import Estimate

_METHOD = "exact poisson"


def _check_exposure(exposure: ArrayLike) -> Floats:
    checked = check_counts(exposure, "exposure")
    if (checked == 0).any():
        raise InputError("A rate needs an exposure above 0. Leave out what had no exposure.")
    return checked


@documented()
def rate_limits(
    events: ArrayLike, exposure: ArrayLike, level: float = 0.95
) -> tuple[Floats, Floats]:
    """Compute the exact Poisson confidence limits of many rates at once.

    Parameters:
        events: The number of events in each group.
        exposure: The time or volume at risk in each group.

    Returns:
        The lower limits and the upper limits, in events per unit of exposure.

    Examples:
        >>> low, high = rate_limits([0, 3], [100, 100])
        >>> high.round(4).tolist()
        [0.0369, 0.0877]
    """
    count, total, tail = (
        check_counts(events, "events"),
        _check_exposure(exposure),
        tail_share(level),
    )
    low = np.where(count == 0, 0.0, special.gammaincinv(count, tail))
    return low / total, special.gammaincinv(count + 1, 1 - tail) / total


@documented()
def rate(events: float, exposure: float, level: float = 0.95) -> Estimate:
    """Estimate a rate with its exact Poisson interval.

    Parameters:
        events: The number of events.
        exposure: The time or volume at risk.

    Returns:
        The events per unit of exposure.

    Examples:
        >>> print(rate(3, 1250.5))
        0.002399 (0.0004947 to 0.007011)
    """
    low, high = rate_limits(events, exposure, level)
    if low.ndim:
        raise InputError("rate() takes one count and one exposure. For arrays, use rate_limits().")
    count, total = plain_count(events), plain_count(exposure)
    return Estimate(count / total, float(low), float(high), _METHOD, level, count, total)


@documented()
def rate_ratio(
    events: float, exposure: float, base_events: float, base_exposure: float, level: float = 0.95
) -> Estimate:
    """Estimate the ratio of two rates with its exact conditional interval.

    Parameters:
        events: The number of events in the first group.
        exposure: The time or volume at risk in the first group.
        base_events: The number of events in the group that it is compared with.
        base_exposure: The time or volume at risk in that group.

    Returns:
        The first rate divided by the base rate, which is undefined if neither group has an event.

    Examples:
        >>> print(rate_ratio(11, 800, 23, 3011))
        1.8 (0.7922 to 3.844)
    """
    scale = float(_check_exposure(base_exposure) / _check_exposure(exposure))
    both = float(check_counts([events, base_events], "events").sum())
    if both == 0:
        return Estimate.undefined("no events in either group")
    shares = events / both, *map(float, proportion_limits(events, both, level=level))
    value, low, high = (scale * q / (1 - q) if q < 1 else math.inf for q in shares)
    return Estimate(value, low, high, _METHOD, level)
