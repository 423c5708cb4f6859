"""The settings of the card simulator."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from baserate.errors import InputError

DAY = 86_400
COUNTRIES = {"US": 0.45, "GB": 0.2, "DE": 0.15, "FR": 0.1, "ES": 0.07, "NO": 0.03}
CHANNELS = {"chip": 0.4, "contactless": 0.32, "online": 0.2, "atm": 0.08}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """How events happen, how they come to be labelled, and what changes on `change_day`.

    Attributes:
        rate: True share of rows that are fraud, before any change.
        burst: Mean number of fraudulent rows in one episode on one customer.
        start: The first day.
        days: How many days the rows span.
        missing: Share of blank cells in `distance_km` and `device_age_days`.
        alert_rate: Share of rows that the rule sends to review.
        audit_rate: Chance that any other row is reviewed.
        report_rate: Share of episodes that the customer ever reports.
        delay: Median days until that report.
        longest_delay: Most days until that report.
        wait: Days between the last row and the date on which the labels were read.
        fully_labelled: Every label is true and known at once.
        habits: Customers have usual amounts and terminals, and some terminals are compromised
            for weeks, so that a key's history shows fraud. Adds the column `terminal`.
        change_day: Day on which the changes below begin. Default: half way.
        traffic: Factor on the rows per day.
        mix: Factor on the odds that a row is online, the riskiest channel.
        review: Factor on `alert_rate`: the review policy.
        rise: Factor on the true rate.
        rise_in: The country or channel that `rise` is confined to. FR holds a tenth of the events.
        pace: How many times sooner customers report the episodes that begin from then on.
        late_batch: Share of the unreported episodes so far that are labelled on a single day,
            half way between the change and the end.

    Examples:
        >>> Scenario(days=10).moment(Scenario(days=10).change)
        datetime.datetime(2024, 1, 6, 0, 0)
    """

    rate: float = 0.009
    burst: float = 2.5
    start: str = "2024-01-01"
    days: int = 364
    missing: float = 0.05
    alert_rate: float = 0.015
    audit_rate: float = 0.01
    report_rate: float = 0.65
    delay: float = 14
    longest_delay: float = 60
    wait: float = 0
    fully_labelled: bool = False
    habits: bool = False
    change_day: int | None = None
    traffic: float = 1
    mix: float = 1
    review: float = 1
    rise: float = 1
    rise_in: str | None = None
    pace: float = 1
    late_batch: float = 0

    def __post_init__(self) -> None:
        for name in ("rate", "missing", "alert_rate", "audit_rate", "report_rate", "late_batch"):
            self._require(name, 0 <= getattr(self, name) <= 1, "between 0 and 1")
        for name in ("days", "delay", "longest_delay", "traffic", "mix", "pace"):
            self._require(name, getattr(self, name) > 0, "above 0")
        for name in ("wait", "review", "rise"):
            self._require(name, getattr(self, name) >= 0, "0 or more")
        self._require("burst", self.burst >= 1, "1 or more")
        self._require("change_day", 0 <= self.change <= self.end, f"from 0 to {self.days}")
        slices = [*COUNTRIES, *CHANNELS]
        self._require("rise_in", self.rise_in in (None, *slices), "one of " + ", ".join(slices))

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise InputError(f"{name} must be {wanted}, and got {getattr(self, name)!r}.")

    @property
    def end(self) -> int:
        """The end of the last day, in seconds from the start."""
        return self.days * DAY

    @property
    def change(self) -> int:
        """When the changes begin, in seconds from the start."""
        return (self.days // 2 if self.change_day is None else self.change_day) * DAY

    @property
    def read_at(self) -> int:
        """When the labels are read, in seconds from the start."""
        return self.end + round(self.wait * DAY) - 1

    def moment(self, seconds: int) -> datetime:
        """Turn the simulator's time into a date and time.

        Parameters:
            seconds: The seconds from the start.

        Returns:
            That moment.
        """
        return datetime.fromisoformat(self.start) + timedelta(seconds=seconds)
