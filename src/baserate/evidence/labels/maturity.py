"""How long an event may take to be reported."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta

import narwhals as nw

from baserate.errors import InputError
from baserate.options.delays import LONGEST_YEARS

# Between these, a window fits in the calendar on both sides.
_EARLIEST, _LATEST = date(200, 1, 1), date(9800, 1, 1)
_PRESETS = {"reg-e": "60d", "uk-psr": "13m"}
_UNITS = {"d": (1, 0), "w": (7, 0), "m": (0, 1), "y": (0, 12)}
_WRITTEN = re.compile(r"(\d{1,9}) ?(d|days?|w|weeks?|m|mo|months?|y|years?)")


def midnight(moment: nw.Expr) -> nw.Expr:
    """The start of the day. Truncating would bring in the time zone of a Spark session."""
    return moment.dt.date().cast(nw.Datetime("us"))


@dataclass(frozen=True)
class Window:
    """State how long an event may take to be reported. The window's last day is still open.

    Attributes:
        days: The length in days.
        months: The length in calendar months.
        preset: "reg-e" or "uk-psr", if the length came from one.
        from_statement: Whether the window counts from the statement, and not from the row.

    Examples:
        >>> Window.parse("uk-psr").matures_on(date(2023, 1, 31))
        datetime.date(2024, 3, 1)
    """

    days: int = 0
    months: int = 0
    preset: str | None = None

    @classmethod
    def parse(cls, written: str) -> "Window":
        """Read a window as `--maturity` takes it.

        Parameters:
            written: Text such as "90d", "13m", "reg-e" or "uk-psr".

        Returns:
            The window.
        """
        word = written.strip().casefold()
        match = _WRITTEN.fullmatch(_PRESETS.get(word, word))
        if match is None:
            raise InputError(
                "--maturity must be days (90d), calendar months (13m), reg-e or uk-psr, "
                f"and got {written!r}."
            )
        days, months = (int(match[1]) * size for size in _UNITS[match[2][0]])
        if days / 366 + months / 12 > LONGEST_YEARS:
            raise InputError(f"--maturity can be {LONGEST_YEARS} years at most, and got {written}.")
        return cls(days, months, word if word in _PRESETS else None)

    @property
    def from_statement(self) -> bool:
        return self.preset == "reg-e"

    @property
    def shortest_days(self) -> int:
        """The fewest days that the window spans, over the starts of a leap cycle."""
        starts = [date(2021 + month // 12, month % 12 + 1, 1) for month in range(48)]
        starts += [start - timedelta(1) for start in starts]
        return min((self.matures_on(start) - start).days - 1 for start in starts)

    def matures_on(self, start: date) -> date:
        """Find the day on which a row is first mature. Months are added in one step and clamped.

        Parameters:
            start: The day from which the window counts.

        Returns:
            The day after the window's last day.
        """
        year, month = divmod(start.year * 12 + start.month - 1 + self.months, 12)
        day = min(start.day, calendar.monthrange(year, month + 1)[1])
        return date(year, month + 1, day) + timedelta(self.days + 1)

    def maturity(self, start: nw.Expr) -> nw.Expr:
        """Apply `matures_on` to a column.

        Parameters:
            start: An expression for the times from which the window counts.

        Returns:
            An expression for the midnight at which each row is mature.
        """
        day = midnight(start)
        if self.months:
            day = day.dt.offset_by(f"{self.months}mo")
        return day.dt.offset_by(f"{self.days + 1}d")

    def first_open_start(self, as_of: date) -> date:
        """Find the earliest start whose window is still open.

        Subtracting months does not undo adding them, so this searches.

        Parameters:
            as_of: The date of the data.

        Returns:
            The first day whose rows are not mature.
        """
        as_of = min(max(as_of, _EARLIEST), _LATEST)
        start = as_of - timedelta(self.days + 31 * self.months + 1)
        while self.matures_on(start) <= as_of:
            start += timedelta(1)
        return start

    def __str__(self) -> str:
        size, unit = (self.months, "calendar month") if self.months else (self.days, "day")
        length = f"{size} {unit}{'s' * (size != 1)}"
        if self.from_statement:
            length += " from the statement"
        return f"{length} ({self.preset})" if self.preset else length
