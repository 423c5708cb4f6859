"""How long events take to be reported.

Kaplan-Meier for rows still waiting, its reverse-time form for delays too long to have been seen,
and a self-consistency iteration for delays too short to be on file.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from baserate._utils.validation import Floats
from baserate.stats import proportion_limits

Whole = NDArray[np.int64]
Z = NormalDist().inv_cdf(0.975)
# The curve ends where fewer events than this are old enough to show the delay.
_FEWEST_AT_RISK = 10
_ROUNDS = 2_000


@dataclass(frozen=True)
class DelayCurve:
    """Hold the distribution of the reporting delay, in whole days.

    Attributes:
        reported: The share of events reported within 0, 1, 2, ... days, out of those reported
            within `longest`.
        log_variance: The variance of the logarithm of each share.
        naive: The same shares, not corrected for reports that are still to come.
        events: The number of events behind the curve.
        span: The longest delay that the data could have shown.
        longest: The last day of the curve.

    Examples:
        >>> delay_curve(delays=[0, 1, 2, 1], ages=[9, 9, 9, 9]).days_to(0.75)
        1
    """

    reported: Floats
    log_variance: Floats
    naive: Floats
    events: int
    span: int

    @property
    def longest(self) -> int:
        return len(self.reported) - 1

    @property
    def levelled(self) -> bool:
        """Whether reports die out well before the data run out, so that the curve is whole."""
        return self.days_to(0.95) <= 0.6 * self.span

    def share(self, age: ArrayLike) -> Floats:
        """Read the curve at some ages.

        Parameters:
            age: The days since the event.

        Returns:
            The share of events that has been reported by each age.
        """
        days = np.asarray(age, np.int64)
        return np.where(days < 0, 0.0, self.reported[np.clip(days, 0, self.longest)])

    def days_to(self, share: float) -> int:
        """Find the shortest window that catches a share of the events.

        Parameters:
            share: The share to catch.

        Returns:
            The length of the window in days.
        """
        return int(np.searchsorted(self.reported, share - 1e-12))

    def limits(self, design_effect: float = 1.0) -> tuple[Floats, Floats]:
        """Compute pointwise 95% confidence limits.

        Parameters:
            design_effect: How many events act as one, where they come in bursts.

        Returns:
            The lower limits and the upper limits.
        """
        share, variance = self.reported, self.log_variance * design_effect
        most = self.events / design_effect
        with np.errstate(divide="ignore", invalid="ignore"):
            size = np.fmin((1 - share) / (share * variance), most)
        return proportion_limits(share * size, size)


def delay_curve(delays: ArrayLike, ages: ArrayLike, shortest: ArrayLike = 0) -> DelayCurve:
    """Estimate the distribution of the reporting delay, corrected for truncation.

    An event is on file only if its delay lies between its `shortest` and its age.

    Parameters:
        delays: The days from each reported event to its report.
        ages: The days from each of them to the date of the data.
        shortest: The shortest delay that could be on file, where the records began later.

    Returns:
        The curve.

    Examples:
        >>> delay_curve(delays=[0, 1, 0, 0], ages=[1, 1, 0, 0]).reported
        array([0.5, 1. ])
    """
    delay, age = np.asarray(delays, np.int64), np.asarray(ages, np.int64)
    floor = np.broadcast_to(np.maximum(np.asarray(shortest, np.int64), 0), delay.shape)
    longest = _longest_delay(delay, age)
    span, within = int(age.max()), delay <= longest
    delay, age, floor = delay[within], np.minimum(age[within], longest), floor[within]
    arrived, at_risk = _risk_sets(delay, age)
    # Going back from the longest delay, each step keeps those who had arrived before it.
    leaving = np.divide(arrived, at_risk, out=np.zeros(longest + 1), where=at_risk > 0)
    reported = np.append(np.cumprod(1 - leaving[:0:-1])[::-1], 1.0)
    if floor.any():
        reported = _with_late_start(arrived, age, floor, reported)
    terms = leaving / np.maximum(at_risk - arrived, 1)
    log_variance = np.append(np.cumsum(terms[:0:-1])[::-1], 0.0)
    return DelayCurve(reported, log_variance, np.cumsum(arrived) / len(delay), len(delay), span)


def _risk_sets(delay: Whole, age: Whole) -> tuple[Whole, Whole]:
    """For each delay: the events with it, and those old enough to show it that have no longer."""
    arrived = np.bincount(delay)
    too_young = np.bincount(np.minimum(age + 1, len(arrived)), minlength=len(arrived) + 1)
    return arrived, np.cumsum(arrived - too_young[:-1])


def _longest_delay(delay: Whole, age: Whole) -> int:
    """One old event with a long delay would otherwise set the height of the whole curve."""
    arrived, at_risk = _risk_sets(delay, age)
    enough = at_risk >= min(_FEWEST_AT_RISK, at_risk.max() / 2)
    peak = int(at_risk.argmax())
    broken = np.flatnonzero((arrived > 0) & (~enough | (arrived == at_risk)))
    end = broken[broken > peak].min(initial=len(arrived))
    return int(np.flatnonzero(arrived[:end])[-1])


def _with_late_start(arrived: Whole, age: Whole, floor: Whole, start: Floats) -> Floats:
    """Iterate to the curve that explains the counts when quick reports are missing too."""
    size = len(arrived)
    spans, events = np.unique(floor * size + age, return_counts=True)
    first, last = np.divmod(spans, size)
    below = np.append(0, 0.999 * start + 0.001 * np.cumsum(arrived) / arrived.sum())
    for _ in range(_ROUNDS):
        whole = events / np.maximum(below[last + 1] - below[first], 1e-12)
        change = np.bincount(first, whole, size + 1) - np.bincount(last + 1, whole, size + 1)
        mass = np.cumsum(arrived / np.maximum(np.cumsum(change)[:-1], 1e-12))
        previous, below = below, np.append(0, mass / mass[-1])
        if np.abs(below - previous).max() < 1e-10:
            break
    return below[1:]


@dataclass(frozen=True)
class Survival:
    """The share of rows still unreported after each of `days`, with Greenwood log-log limits."""

    days: Floats
    at_risk: Floats
    events: Floats
    unreported: Floats
    low: Floats
    high: Floats


def kaplan_meier(
    days: ArrayLike, reported: ArrayLike, rows: ArrayLike = 1, design_effect: float = 1.0
) -> Survival:
    """Estimate the share of rows that are still unreported over time (Kaplan-Meier).

    At a tie, reports come before the end of follow-up.

    Parameters:
        days: The days until each row's report, or its age if it has had none.
        reported: Whether each row was reported.
        rows: How many rows each entry stands for.
        design_effect: How many events act as one, where they come in bursts.

    Returns:
        For each of the `days` with a report, the rows `at_risk`, the `events` and the share
        `unreported`, with its limits `low` and `high`.

    Examples:
        >>> kaplan_meier([1, 2, 3, 4], [True, False, True, False]).unreported.tolist()
        [0.75, 0.375]
    """
    times, position = np.unique(np.asarray(days, float), return_inverse=True)
    weight = np.broadcast_to(np.asarray(rows, float), position.shape)
    events: Any = np.bincount(position, weight * np.asarray(reported, bool), len(times))
    at_risk: Any = np.cumsum(np.bincount(position, weight, len(times))[::-1])[::-1]
    times, at_risk, events = times[events > 0], at_risk[events > 0], events[events > 0]
    unreported = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = design_effect * np.cumsum(events / (at_risk * (at_risk - events)))
        power = np.exp(Z * np.sqrt(variance) / -np.log(unreported))
    return Survival(
        times, at_risk, events, unreported, unreported**power, unreported ** (1 / power)
    )
