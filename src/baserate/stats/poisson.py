"""Rates: events per unit of exposure."""

import math

import numpy as np
from numpy.typing import ArrayLike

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


def rate_limits(
    events: ArrayLike, exposure: ArrayLike, level: float = 0.95
) -> tuple[Floats, Floats]:
    """The lower and upper limits of `rate`, for arrays."""
    count, total, tail = (
        check_counts(events, "events"),
        _check_exposure(exposure),
        tail_share(level),
    )
    low = np.where(count == 0, 0.0, special.gammaincinv(count, tail))
    return low / total, special.gammaincinv(count + 1, 1 - tail) / total


def rate(events: float, exposure: float, level: float = 0.95) -> Estimate:
    """Events per unit of exposure, with the exact Poisson interval.

    >>> print(rate(3, 1250.5))
    0.002399 (0.0004947 to 0.007011)
    """
    low, high = rate_limits(events, exposure, level)
    if low.ndim:
        raise InputError("rate() takes one count and one exposure. For arrays, use rate_limits().")
    count, total = plain_count(events), plain_count(exposure)
    return Estimate(count / total, float(low), float(high), _METHOD, level, count, total)


def rate_ratio(
    events: float, exposure: float, base_events: float, base_exposure: float, level: float = 0.95
) -> Estimate:
    """One rate divided by a base rate, with the exact conditional interval.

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
