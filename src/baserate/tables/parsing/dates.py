"""Dates as people write them: 2025-04-03, 3/4/25, 3 Apr 2025, April 3rd, 2025 4:05 PM +02:00."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import polars as pl

ORDERS = ("dmy", "mdy", "ymd")

_NAMES = "january february march april may june july august september october november december"
MONTHS = {
    spelling: number
    for number, name in enumerate(_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4], str(number), f"{number:02}")
}
_DAY = r"(?:st|nd|rd|th)?"
PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|[a-z]{{3,9}}){_DAY}(?P<mark>[-/. ]) ?"
    rf"(?P<b>[0-9]{{1,2}}|[a-z]{{3,9}}){_DAY}[-/., ] ?(?P<c>[0-9]{{4}}|[0-9]{{1,2}})"
    r"(?:[t ,]+(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?\s?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<ahead>[0-9]{2}):?(?P<extra>[0-9]{2})?)?)?$"
)
LAST_SHORT_YEAR = 68  # As in POSIX: 68 is 2068, and 69 is 1969.
_TOO_EARLY, _TOO_LATE = date(1000, 1, 1), date(2001 + LAST_SHORT_YEAR, 1, 1)
SHORT_FORMS = {
    "%Y%m%d": r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$",
    "%Y-%m": r"^[0-9]{4}-[0-9]{2}$",
}
"""Dates only where a time is expected, and at least half of the cells are written so."""
OFFSET = r"(?i):[0-9.,]+\s?(?:[ap]m)? ?(z|utc|gmt|(?:utc|gmt)? ?[-+][0-9]{2}:?(?:[0-9]{2})?)$"
"""The end of a time that has an offset, which is the one group."""
SHORT_YEAR = r"^([0-9]{2})[/. ][0-9]{1,2}[/. ]([0-9]{2})(?:[^0-9]|$)"
DURATIONS = (
    r"^(?P<days>-?[0-9]+) days?(?:,? \+?(?P<hours>[0-9]+):(?P<minutes>[0-9]{2}):"
    r"(?P<seconds>[0-9]{2}(?:\.[0-9]+)?))?$",
    r"^(?P<sign>-)?P(?:(?P<days>[0-9]+)D)?(?:T(?:(?P<hours>[0-9]+)H)?(?:(?P<minutes>[0-9]+)M)?"
    r"(?:(?P<seconds>[0-9]+(?:\.[0-9]+)?)S)?)?$",
)
"""As pandas writes them, and as ISO 8601 does."""
_ZONES_BY_MINUTES = {
    -570: "Pacific/Marquesas", -210: "America/St_Johns", -150: "America/St_Johns",
    210: "Asia/Tehran", 270: "Asia/Kabul", 330: "Asia/Kolkata", 345: "Asia/Kathmandu",
    390: "Asia/Yangon", 525: "Australia/Eucla", 570: "Australia/Darwin",
    630: "Australia/Adelaide", 765: "Pacific/Chatham", 825: "Pacific/Chatham",
}  # fmt: skip


def zone_at(offset: timedelta | str) -> str:
    """Name a time zone for a fixed offset such as +05:30, since Polars takes only names."""
    if isinstance(offset, str):
        digits = re.sub("[^-+0-9]", "", offset) or "+00"
        offset = timedelta(hours=int(digits[:3]), minutes=int(digits[0] + (digits[3:] or "0")))
    hours, minutes = divmod(offset // timedelta(minutes=1), 60)
    if minutes or not hours or not -12 <= hours <= 14:
        return _ZONES_BY_MINUTES.get(60 * hours + minutes, "UTC")
    return f"Etc/GMT{-hours:+}"


def duration(cell: pl.Expr, pattern: str) -> pl.Expr:
    """Read cells that fit one of `DURATIONS`. Others give null."""
    sizes = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
    micros = [
        (pl.field(unit).cast(pl.Float64) * (size * 1e6)).round() for unit, size in sizes.items()
    ]
    total: pl.Expr = pl.when(pl.coalesce(micros).is_not_null()).then(pl.sum_horizontal(micros))
    if "<sign>" in pattern:
        total = total * pl.when(pl.field("sign") == "-").then(-1).otherwise(1)
    parts = cell.str.extract_groups(pattern).struct.with_fields(total=total)
    return parts.struct["total"].cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def with_parts(cell: pl.Expr, **figures: pl.Expr) -> pl.Expr:
    """Split each stripped cell once, and compute `figures`, made by the functions below."""
    parts = cell.str.to_lowercase().str.extract_groups(PATTERN)
    return parts.struct.with_fields(**figures)


def of(cell: pl.Expr, figure: pl.Expr) -> pl.Expr:
    return with_parts(cell, figure=figure).struct["figure"]


def short(cell: pl.Expr, form: str) -> pl.Expr:
    """Null unless the cell has one of `SHORT_FORMS`. The format alone would take 2025111."""
    return pl.when(cell.str.contains(SHORT_FORMS[form])).then(cell.str.to_date(form, strict=False))


def has_time() -> pl.Expr:
    return pl.field("hour").is_not_null()


def has_offset() -> pl.Expr:
    return pl.field("zone").is_not_null() | pl.field("sign").is_not_null()


def may_start_with_year() -> pl.Expr:
    """Whether a short year could come first, as in 25-04-03. Nobody writes that with slashes."""
    is_short = pl.field("c").str.len_bytes() < 4
    return (pl.field("mark") == "-") & (pl.field("b") < "a") & is_short


def day(order: str) -> pl.Expr:
    """The date. `order` matters only where neither a long year nor a month's name decides."""
    a, b, c = (pl.field(name) for name in "abc")
    year_first = (a.str.len_bytes() == 4) & (a < "a")
    if order == "ymd":
        year_first |= (c.str.len_bytes() < 4) & (a < "a")
    month_first = ~year_first & ((a >= "a") | ((b < "a") & pl.lit(order == "mdy")))
    written_year = pl.when(year_first).then(a).otherwise(c)
    year = written_year.cast(pl.Int32, strict=False)
    century = pl.when(year <= LAST_SHORT_YEAR).then(2000).otherwise(1900)
    digits = written_year.str.len_bytes()
    year = pl.when(digits == 4).then(year).when(digits == 2).then(year + century)
    month = pl.when(month_first).then(a).otherwise(b)
    number = month.replace_strict(MONTHS, default=None, return_dtype=pl.Int32)
    of_month = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    return pl.concat_str(year, number, of_month, separator="-").str.to_date(
        "%Y-%m-%d", strict=False
    )


def time_of_day() -> pl.Expr:
    """The time since midnight, or null if no clock shows it."""
    hour, minute, second = (_whole(name) for name in ("hour", "minute", "second"))
    half = pl.field("half")
    hours = (
        pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "pm"))
    )
    micro = pl.field("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    seconds = (hours * 60 + minute) * 60 + second
    possible = (minute < 60) & (second <= 60) & (seconds <= 86_400)
    return pl.when(possible).then(seconds * 1_000_000 + micro).cast(pl.Duration("us"))


def moment(order: str, zone: str | None) -> pl.Expr:
    """Give the time on the clocks of `zone`, or as written if that is None or it has no offset."""
    shown = day(order).cast(pl.Datetime("us")) + time_of_day()
    if zone is None:
        return shown
    sign = pl.when(pl.field("sign") == "-").then(-1).otherwise(1)
    offset = pl.duration(minutes=sign * (60 * _whole("ahead") + _whole("extra")))
    instant = (shown - offset).dt.replace_time_zone("UTC")
    return pl.when(has_offset()).then(on_clock(instant, zone)).otherwise(shown)


def on_clock(instant: pl.Expr, zone: str) -> pl.Expr:
    return instant.dt.convert_time_zone(zone).dt.replace_time_zone(None)


def _whole(name: str) -> pl.Expr:
    return pl.field(name).cast(pl.Int64).fill_null(0)


@dataclass(frozen=True)
class DateFormat:
    """One way of writing a date, learned from a cell. Polars reads a fixed format far faster."""

    parts: re.Match[str]

    @classmethod
    def of(cls, cell: str) -> Self | None:
        parts = re.match(PATTERN, cell, re.IGNORECASE)
        return cls(parts) if parts and parts.start("a") == 0 else None

    @property
    def has_offset(self) -> bool:
        return bool(self.parts["zone"] or self.parts["sign"])

    @property
    def needs_order(self) -> bool:
        """Whether neither a long year in front nor a month's name shows the order."""
        a, b = self.parts.group("a", "b")
        return len(a) <= 2 and b.isdigit()

    def orders(self, asked: str | None) -> list[str]:
        """The orders to try. None where a short year may come first, which takes a closer look."""
        a, b, c, mark = self.parts.group("a", "b", "c", "mark")
        if any(part.isalpha() and part.lower() not in MONTHS for part in (a, b)):
            return []
        if a.isalpha() or len(a) == 4:
            return ["mdy" if a.isalpha() else "ymd"]
        if len(c) == 1 or (len(c) == 2 and (asked == "ymd" or (mark == "-" and b.isdigit()))):
            return []
        return ["dmy"] if b.isalpha() else [o for o in ("dmy", "mdy") if asked in (None, o)]

    def read(self, cell: pl.Expr, order: str, zone: str | None) -> pl.Expr:
        """Read the cells on the clocks of `zone`, or as written. Null where one is unlike this."""
        form = self._format(order)
        if zone is None and self.parts["sign"]:
            cell, form = (
                cell.str.replace(r"[-+][0-9]{2}:?([0-9]{2})?$", ""),
                form.removesuffix("%#z"),
            )
        if self.parts["hour"] is None:
            values = cell.str.to_date(form, strict=False)
        else:
            values = cell.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if self.has_offset and zone:
            instants = values if self.parts["sign"] else values.dt.replace_time_zone("UTC")
            values = on_clock(instants, zone)
        # The format alone would take 03-04-25 for a day in the year 3, and 69 for 2069.
        if "%y" in form:
            return values.clip(upper_bound=_TOO_LATE).replace(_TOO_LATE, None)
        return values.clip(_TOO_EARLY).replace(_TOO_EARLY, None)

    def _format(self, order: str) -> str:
        """The cell, with a directive in the place of each part."""
        parts = self.parts
        directives = {n: _directive(parts[n], unit) for n, unit in zip("abc", order, strict=True)}
        directives |= {"hour": "%I" if parts["half"] else "%H", "minute": "%M", "second": "%S"}
        digits = len(parts["fraction"] or "")  # A fixed number of them parses several times faster.
        directives |= {"fraction": f"%{digits}f" if digits in (3, 6, 9) else "%f", "half": "%p"}
        form = parts.string[: parts.start("sign")] + "%#z" if parts["sign"] else parts.string
        for name, directive in reversed(directives.items()):
            if parts[name]:
                form = form[: parts.start(name)] + directive + form[parts.end(name) :]
        return re.sub(r"[.,]%(\d?f)", r"%.\1", form)


def _directive(part: str, unit: str) -> str:
    if part.isalpha():
        return "%b" if len(part) == 3 else "%B"
    return "%Y" if unit == "y" and len(part) == 4 else "%" + unit
