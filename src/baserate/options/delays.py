"""Read a length of time that an option gives."""

import re
from datetime import timedelta

from baserate.errors import InputError

LONGEST_YEARS = 100
# A delay is a fixed length, so a month and a year take their longest: no label is used early.
_DELAY_UNITS = {
    "s|sec|seconds?": timedelta(seconds=1),
    "min|minutes?": timedelta(minutes=1),
    "h|hours?": timedelta(hours=1),
    "d|days?": timedelta(1),
    "w|weeks?": timedelta(7),
    "m|mo|months?": timedelta(31),
    "y|years?": timedelta(366),
}


def parse_delay(written: str, dated: bool) -> timedelta | float:
    """Read a label delay: a duration where the times are dates, and otherwise a plain number.

    >>> parse_delay("36h", dated=True), parse_delay("5", dated=False)
    (datetime.timedelta(days=1, seconds=43200), 5.0)
    """
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) ?([a-z]*)", written.strip().casefold()):
        size, unit = float(match[1]), match[2]
        if not unit and not (dated and size):
            return timedelta() if dated else size
        for spellings, length in _DELAY_UNITS.items():
            if dated and re.fullmatch(spellings, unit):
                if size > timedelta(366 * LONGEST_YEARS) / length:
                    raise InputError(f"--label-delay can be {LONGEST_YEARS} years at most.")
                return size * length
    wanted = (
        "a length of time with its unit, such as 30min, 12h, 7d or 3m (months)"
        if dated
        else "a plain number in the unit of --time, which holds numbers"
    )
    raise InputError(f"--label-delay must be {wanted}, and got {written!r}.")
