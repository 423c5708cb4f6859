"""One way of writing a date, learned from a cell. Polars reads a fixed format far faster."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Self

import polars as pl

from baserate.tables.parsing import dates

_TOO_EARLY, _TOO_LATE = date(1000, 1, 1), date(2001 + dates.LAST_SHORT_YEAR, 1, 1)


@dataclass(frozen=True)
class DateForm:
    parts: re.Match[str]

    @classmethod
    def of(cls, cell: str) -> Self | None:
        parts = re.match(dates.PATTERN, cell, re.IGNORECASE)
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
        if any(part.isalpha() and part.lower() not in dates.MONTHS for part in (a, b)):
            return []
        if a.isalpha() or len(a) == 4:
            return ["mdy" if a.isalpha() else "ymd"]
        if len(c) == 1 or (len(c) == 2 and (asked == "ymd" or (mark == "-" and b.isdigit()))):
            return []
        return ["dmy"] if b.isalpha() else [o for o in ("dmy", "mdy") if asked in (None, o)]

    def read(self, cell: pl.Expr, order: str, zone: str | None) -> pl.Expr:
        """The values, on the clocks of `zone`. Null where a cell is written otherwise."""
        form = self._format(order)
        if self.parts["hour"] is None:
            values = cell.str.to_date(form, strict=False)
        else:
            values = cell.str.to_datetime(form, time_unit="us", strict=False, cache=False)
        if self.has_offset:
            instants = values if self.parts["sign"] else values.dt.replace_time_zone("UTC")
            values = dates.on_clock(instants, zone or "UTC")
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
