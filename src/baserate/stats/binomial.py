"""Proportions: k events in n independent cases."""

import math

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import (
    Floats,
    check_choice,
    check_counts,
    check_open_share,
    plain_count,
    tail_share,
)
from baserate.errors import InputError
from baserate.stats import special
from baserate.stats.estimate import Estimate


def _clopper_pearson(k: Floats, n: Floats, tail: float) -> tuple[Floats, Floats]:
    return special.betaincinv(k, n - k + 1, tail), special.betaincinv(k + 1, n - k, 1 - tail)


def _jeffreys(k: Floats, n: Floats, tail: float) -> tuple[Floats, Floats]:
    shape = k + 0.5, n - k + 0.5
    return special.betaincinv(*shape, tail), special.betaincinv(*shape, 1 - tail)


def _wilson(k: Floats, n: Floats, tail: float) -> tuple[Floats, Floats]:
    z = -special.ndtri(tail)
    centre = k + z**2 / 2
    half = z * np.sqrt(k * (n - k) / np.where(n > 0, n, 1) + z**2 / 4)
    return (centre - half) / (n + z**2), (centre + half) / (n + z**2)


_METHODS = {"clopper-pearson": _clopper_pearson, "wilson": _wilson, "jeffreys": _jeffreys}


@documented()
def proportion_limits(
    k: ArrayLike, n: ArrayLike, method: str = "clopper-pearson", level: float = 0.95
) -> tuple[Floats, Floats]:
    """Compute the confidence limits of many proportions at once.

    Parameters:
        k: The number of events in each group.
        n: The number of independent cases in each group.
        method: "clopper-pearson" (exact), "wilson" or "jeffreys".

    Returns:
        The lower limits and the upper limits. A group with no cases gets 0 and 1.

    Examples:
        >>> low, high = proportion_limits([0, 5], [10, 10])
        >>> high.round(3).tolist()
        [0.308, 0.813]
    """
    check_choice(method, _METHODS, "method")
    events, cases = np.broadcast_arrays(check_counts(k, "k"), check_counts(n, "n"))
    if (excess := events > cases).any():
        raise InputError(
            f"There cannot be {events[excess][0]:g} events in {cases[excess][0]:g} cases. "
            "For events per unit of exposure, use rate()."
        )
    low, high = _METHODS[method](events, cases, tail_share(level))
    return np.where(events == 0, 0.0, low), np.where(events == cases, 1.0, high)


@documented()
def proportion(
    k: float, n: float, method: str = "clopper-pearson", level: float = 0.95
) -> Estimate:
    """Estimate a proportion with its confidence interval.

    Parameters:
        k: The number of events.
        n: The number of independent cases.
        method: "clopper-pearson" (exact), "wilson" or "jeffreys".

    Returns:
        The share k / n, which is undefined if there are no cases.

    Examples:
        >>> print(proportion(0, 10))
        0 (0 to 0.3085)
    """
    low, high = proportion_limits(k, n, method, level)
    if low.ndim:
        raise InputError("proportion() takes one k and one n. For arrays, use proportion_limits().")
    if n == 0:
        return Estimate.undefined("no cases", 0, 0)
    count, total = plain_count(k), plain_count(n)
    return Estimate(count / total, float(low), float(high), method, level, count, total)


@documented()
def zero_event_bound(n: float, level: float = 0.95) -> float:
    """Compute the exact one-sided upper limit of a proportion, when no event was seen.

    Parameters:
        n: The number of independent cases.

    Returns:
        The highest proportion that the cases leave plausible.

    Examples:
        >>> round(zero_event_bound(200), 5), rule_of_three(200)
        (0.01487, 0.015)
    """
    risk = 1 - check_open_share(level, "level")
    return -math.expm1(math.log(risk) / n) if check_counts(n, "n") else 1.0


def rule_of_three(n: float) -> float:
    """Approximate the 95% `zero_event_bound` by 3 / n.

    Parameters:
        n: The number of independent cases, none of them an event.

    Returns:
        The approximate upper limit, and never more than 1.

    Examples:
        >>> rule_of_three(300)
        0.01
    """
    return 3 / max(float(check_counts(n, "n")), 3)


@documented()
def cases_needed(rate: float, level: float = 0.95, events: int = 0) -> int:
    """Find the sample size that shows a proportion to be below a limit.

    Parameters:
        rate: The limit.
        events: The most events that the sample may hold.

    Returns:
        The number of independent cases.

    Examples:
        >>> cases_needed(0.01), cases_needed(0.01, events=1)
        (299, 473)
    """
    rate, level = check_open_share(rate, "rate"), check_open_share(level, "level")
    allowed = int(check_counts(events, "events"))
    clean = special.btdtrib(allowed + 1, level, rate)
    return allowed + max(1, math.ceil(clean * (1 - 1e-14)))
