"""Numbers as people write them: 1,234.50 or 1.234,50 or (€ 12) or 7.5%."""

import re
from collections.abc import Iterable

import polars as pl

MISSING = [
    *["", "?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "nan", "nat", "null", "none", "\\n"],
    *["<na>", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!"],
]
"""What stands for a blank among numbers or dates, in lower case. In text, NA is Namibia."""

CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN"
    r"|ZAR|SGD|HKD|kr\.?|zł)"
)
WITH_UNIT = r"^[-+]?[0-9]+(?:[.,][0-9]+ ?| )[\p{L}°/]{1,6}$"
CODE = (
    r"^(?:[A-Za-z]{1,3}[-_]?[0-9][0-9A-Za-z.]*|[0-9]+[A-JLN-Z]|[0-9]+[A-Za-z]+[0-9][0-9A-Za-z]*"
    r"|[0-9]+(?:\.[0-9]+){2,}(?:-[0-9A-Za-z.]+)?|[<>≤≥]=? ?[0-9]+|[0-9]+ ?\+|[0-9]+ ?- ?[0-9]+)$"
)
"""What stands among codes that look like numbers: V45, 85123A, 9.3.1, 4+ or 5-9."""
LIKE_EXPONENT = r"^(?:[0-9]{4,}[eE][0-9]+|[0-9]+[eE][0-9]{3,})$"
"""Nobody writes a number so, and a hexadecimal code can look like it."""
_UNSURE = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
"""A thousand and something, or one and a bit."""


def proves_mark(cells: Iterable[str], mark: str) -> bool:
    """Whether some of these numbers has the mark where it cannot set off thousands."""
    return any(mark in cell and not _UNSURE.fullmatch(cell) for cell in cells)


def note_on_codes(column: str) -> str:
    reason = "a number would lose its leading zeros or its last digits"
    return f"Column {column!r} is read as text, because {reason}."


def pattern(decimal: str) -> str:
    """A whole cell that is a number with this decimal mark."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group} \u00a0\u202f'’][0-9]{{3}})+"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    digits = rf"(?:(?:[0-9]+|{grouped}{lakhs})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    sign, before, after = "[-+−]?", rf"(?:{CURRENCY}\s?)?", rf"(?:\s?(?:{CURRENCY}|%))?"
    amount = f"{before}{digits}{after}"
    infinity = rf"{sign}(?i:inf|infinity)"
    return rf"^(?:{sign}{amount}|{before}{sign}{digits}|\({amount}\)|{amount}-|{infinity})$"


def parse(cell: pl.Expr, decimal: str, whole: bool) -> pl.Expr:
    """Read cells that all fit `pattern(decimal)`, or are null."""
    bare = cell.str.replace_all(rf"{CURRENCY}|[^0-9A-Za-z{decimal}+\-]", "").str.strip_chars("+-")
    digits = bare.str.replace(",", ".", literal=True)
    size = digits.cast(pl.Int64 if whole else pl.Float64, strict=False)
    value = size * pl.when(cell.str.contains(r"^[^0-9]*[-−(]|-\s*$")).then(-1).otherwise(1)
    percent = pl.when(cell.str.contains("%", literal=True)).then(100).otherwise(1)
    return value if whole else value / percent


def filled(cell: pl.Expr) -> pl.Expr:
    """The stripped cell, or null where it stands for a blank."""
    stripped = cell.str.strip_chars()
    return pl.when(~stripped.str.to_lowercase().is_in(MISSING)).then(stripped)
