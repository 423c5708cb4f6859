"""A figure together with its interval."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Estimate:
    """Hold a figure with its confidence interval and the counts behind it.

    Attributes:
        value: The figure, or NaN if it is undefined.
        low: The lower confidence limit.
        high: The upper confidence limit.
        method: The name of the interval.
        level: The confidence level.
        count: For a rate, the number of events.
        total: For a rate, the number of cases or the units of exposure.
        reason: Why the figure is undefined, if it is.
        defined: Whether there is a value.

    Examples:
        >>> print(Estimate(0.25, 0.1, 0.45))
        0.25 (0.1 to 0.45)
    """

    value: float
    low: float
    high: float
    method: str = ""
    level: float = 0.95
    count: float | None = None
    total: float | None = None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str, count: float | None = None, total: float | None = None) -> Self:
        """Make an estimate that has no value, and says why.

        Parameters:
            reason: Why there is no value, such as "no positives".
            count: The number of events, if known.
            total: The number of cases, if known.

        Returns:
            An estimate whose value and limits are NaN.
        """
        return cls(math.nan, math.nan, math.nan, count=count, total=total, reason=reason)

    @property
    def defined(self) -> bool:
        return not math.isnan(self.value)

    def __eq__(self, other: object) -> bool:
        """Two undefined figures can be equal, which a dataclass denies from Python 3.13 on."""
        return isinstance(other, Estimate) and vars(self) == vars(other)

    def __float__(self) -> float:
        return float(self.value)

    def __str__(self) -> str:
        if not self.defined:
            return f"undefined ({self.reason})"
        return f"{_brief(self.value)} ({_brief(self.low)} to {_brief(self.high)})"


def _brief(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"


def paired_margin(first: float, second: float, correlation: float) -> float:
    """Give the margin of a difference, from the opposite margins of its two terms.

    Zou and Donner (2008).
    """
    correlation = min(max(correlation, -1.0), 1.0)
    return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))
