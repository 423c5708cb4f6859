"""The last step of a model with an exposure: from a rate to the chance of at least one event."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.errors import InputError

_SUREST = 1 - 1e-15


def log_hazard(chances: Floats) -> Floats:
    """Apply the complementary log-log link: the log of the events expected, given this chance."""
    return np.log(-np.log1p(-np.clip(chances, 1e-300, _SUREST)))


def checked_exposures(values: NDArray[Any], name: str) -> Floats:
    usable = (values >= 0) & (values < 1e29)
    if not usable.all():
        first = values[usable.argmin()]
        raise InputError(
            f"The exposure {name!r} must be a number from 0 up in every row, and one is "
            f"{'blank' if np.isnan(first) else f'{first:g}'}. Correct it, or leave the row out."
        )
    return np.asarray(values, float)


@dataclass(frozen=True)
class Exposure:
    """The column `name`, which stands unscaled at `position` in the matrix.

    As an `offset`, it gives the probability 1 − exp(−rate × exposure), where the log rate is
    `intercept` + `slope` × the log hazard of the calibrated score. Otherwise risk was clearly not
    proportional to it, and the member reads it like any other column, from `least` to `most`.
    Beyond that range of training, the rate at its nearer end goes on.

    In training, risk grew as the exposure to this `power`, with the standard error `power_error`.
    """

    name: str
    position: int
    offset: bool
    intercept: float
    slope: float
    power: float
    power_error: float
    least: float
    most: float

    def probabilities(self, calibrated: Floats, exposures: NDArray[Any]) -> Floats:
        sizes = checked_exposures(exposures, self.name)
        return -np.expm1(-self.rates(calibrated, sizes) * sizes)

    def rates(self, calibrated: Floats, exposures: NDArray[Any]) -> Floats:
        """Give the events expected for one unit."""
        if self.offset:
            return np.exp(np.minimum(self.intercept + self.slope * log_hazard(calibrated), 600))
        sizes = checked_exposures(exposures, self.name)
        return np.exp(log_hazard(calibrated)) / sizes.clip(self.least, self.most)

    @classmethod
    def from_state(cls, state: Mapping[str, Any], width: int) -> Self:
        made = cls(**state)
        numbers = [made.intercept, made.slope, made.power, made.power_error, made.most]
        is_placed = type(made.position) is int and 0 <= made.position < width
        if not (is_placed and np.isfinite(numbers).all() and 0 < made.least <= made.most):
            raise ValueError("its exposure is malformed")
        return made
