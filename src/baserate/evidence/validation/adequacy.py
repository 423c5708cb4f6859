"""Whether there are enough events for so many columns, by the criteria of Riley et al. (2020)."""

import math
from dataclasses import dataclass

from baserate.metrics.evaluation import Evaluation

_SHRINKAGE, _OPTIMISM, _MARGIN = 0.9, 0.05, 0.05
_ASSUMED_SHARE_OF_R2 = 0.15


@dataclass(frozen=True)
class Adequacy:
    """`events` counts independent ones. `r2` is Cox and Snell's, `assumed` if none is shown."""

    events: float
    parameters: int
    r2: float
    assumed: bool
    events_needed: int

    @property
    def enough(self) -> bool:
        return self.events >= self.events_needed


def rows_needed(parameters: int, rate: float, r2: float) -> int:
    """Count the rows that keep overfitting small and estimate the rate of the event well.

    >>> rows_needed(24, rate=0.174, r2=0.288)
    662
    """
    least_shrinkage = r2 / (r2 + _OPTIMISM * _most_r2(rate))
    by_shrinkage = [
        parameters / ((shrinkage - 1) * math.log1p(-r2 / shrinkage))
        for shrinkage in (_SHRINKAGE, least_shrinkage)
    ]
    return math.ceil(max(*by_shrinkage, (1.96 / _MARGIN) ** 2 * rate * (1 - rate)))


def adequacy(held_out: Evaluation, events: float, parameters: int) -> Adequacy:
    """Apply the criteria, with the share of the variation that `held_out` probabilities explain."""
    rate = held_out.prevalence.value
    r2 = -math.expm1(2 * (held_out.log_loss.value - _entropy(rate)))
    assumed = not (held_out.skill.shown and r2 > 0)
    r2 = _ASSUMED_SHARE_OF_R2 * _most_r2(rate) if assumed else r2
    return Adequacy(
        events, parameters, r2, assumed, math.ceil(rate * rows_needed(parameters, rate, r2))
    )


def _entropy(rate: float) -> float:
    return -rate * math.log(rate) - (1 - rate) * math.log1p(-rate)


def _most_r2(rate: float) -> float:
    return -math.expm1(-2 * _entropy(rate))
