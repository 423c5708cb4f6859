"""Options that settle how a file is read."""

import codecs
import zoneinfo
from dataclasses import dataclass
from typing import Any

from baserate.options.base import one_of, option, switch, texts, whole_number
from baserate.options.data import Engine

_MARKS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}


def _encoding(value: Any) -> str:
    try:
        "".encode(str(value))
    except LookupError:
        raise ValueError("the name of a text encoding, such as latin-1 or shift-jis") from None
    return codecs.lookup(str(value)).name


def _separator(value: Any) -> str:
    mark = _MARKS.get(str(value).lower(), str(value))
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0':
        raise ValueError("one character, or tab or space")
    return mark


def _decimal(value: Any) -> str:
    if (mark := _MARKS.get(str(value).lower(), str(value))) not in (".", ","):
        raise ValueError("point or comma")
    return mark


def _time_zone(value: Any) -> str:
    try:
        return zoneinfo.ZoneInfo(str(value)).key
    except (KeyError, ValueError, OSError):
        raise ValueError("the name of a time zone, such as UTC or Europe/Berlin") from None


@dataclass(frozen=True, kw_only=True)
class Reading(Engine):
    """Reading the file"""

    encoding: str | None = option(
        "Text encoding, if not UTF-8, UTF-16 or cp1252.", "NAME", _encoding
    )
    separator: str | None = option(
        "Field separator, if not a comma, semicolon, tab or pipe.", "CHAR", _separator
    )
    no_header: bool = option(
        "The file has no header. Call its columns 0, 1, 2 and so on, or column_2 in a cost.",
        "",
        switch,
        False,
    )
    sheet: str | None = option("The workbook's sheet, by name or by number from 1.", "NAME")
    skip_footer: int | None = option(
        "Rows at the end to leave out, such as totals. 0 says that the last row is data.",
        "N",
        whole_number(0),
    )
    decimal: str | None = option("Decimal mark: point or comma.", "MARK", _decimal)
    date_order: str | None = option(
        "How to read 03/04/25: dmy, mdy or ymd.", "ORDER", one_of("dmy", "mdy", "ymd")
    )
    time_zone: str | None = option(
        "The clock that times are read and shown on. Default: their own, or else UTC.",
        "ZONE",
        _time_zone,
    )
    missing: tuple[str, ...] = option(
        "A value that means blank in any column, or COL=VALUE for one column. Repeats.",
        "VALUE",
        texts,
        (),
    )
    text: tuple[str, ...] = option("A column to read as text. Repeats.", "COL", texts, ())
