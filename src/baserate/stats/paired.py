"""The interval of a difference, from the intervals of its two terms (Zou and Donner, 2008)."""

import math


def paired_margin(first: float, second: float, correlation: float) -> float:
    """The margin of first − second, given the first's margin one way and the second's the other."""
    correlation = min(max(correlation, -1.0), 1.0)
    return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))
