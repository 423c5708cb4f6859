"""How numbers read in reports and messages."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from baserate.stats.estimate import Estimate

Format = Callable[[float], str]
UNDEFINED = "undefined"


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant figures, with thousands marks.

    >>> number(12345.6), number(0.012345), number(5.0)
    ('12,346', '0.0123', '5')
    """
    if math.isnan(value):
        return UNDEFINED
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value == 0:
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}".replace("-", "−")
    places = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    written = f"{value:,.{places}f}".replace("-", "−")
    return written.rstrip("0").rstrip(".") if places else written


def resolving(values: Iterable[float], digits: int = 3) -> Format:
    """`number`, with more digits where values far from zero differ only in their last ones.

    >>> [*map(resolving(readings := [2388.06, 2388.31]), readings)]
    ['2,388.06', '2,388.31']
    """
    if finite := [value for value in values if math.isfinite(value)]:
        size, spread = max(map(abs, finite)), max(finite) - min(finite)
        if 0 < spread < size:
            digits = max(digits, math.floor(math.log10(size)) - math.floor(math.log10(spread)) + 2)
    return partial(number, digits=min(digits, 15))


def count(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{round(value):,}".replace("-", "−")


def percent(value: float) -> str:
    """Never rounds to 0% or 100% a share that is neither.

    >>> percent(0.3059), percent(0.00173), percent(0.99996)
    ('30.6%', '0.17%', '99.996%')
    """
    if math.isnan(value):
        return UNDEFINED
    if 0.99 < value < 1:
        return f"{100 * value:.{min(8, math.ceil(-math.log10(100 * (1 - value))))}f}%"
    return number(100 * value, 3 if abs(value) >= 0.1 else 2) + "%"


def decimal(value: float) -> str:
    """Three decimal places, for areas and other scores on a unit scale."""
    if not math.isfinite(value) or 0 < abs(value) < 0.01:
        return number(value, 2)
    return f"{value:.{4 if 0.999 < value < 1 else 3}f}".replace("-", "−")


def signed(form: Format) -> Format:
    """`form` with a plus sign on gains, for differences."""
    return lambda value: ("+" if value > 0 else "") + form(value)


def interval(estimate: "Estimate", form: Format = percent) -> str:
    if math.isnan(estimate.low) or math.isnan(estimate.high):
        return "no interval"
    if estimate.low == estimate.high:
        return "exact"
    return f"{form(estimate.low)} to {form(estimate.high)}"


def plural(how_many: float, noun: str, many: str = "") -> str:
    return f"{count(how_many)} {noun if how_many == 1 else many or noun + 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, cut short after `most` names."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def moment(value: date | float) -> str:
    """A point in time, without the clock when it is midnight."""
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    return value.isoformat() if isinstance(value, date) else f"{value:.10g}"
