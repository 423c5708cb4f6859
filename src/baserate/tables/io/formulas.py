"""Text that a spreadsheet would run as a formula: escaped in our CSV files, and read back."""

import re
from collections.abc import Collection

import polars as pl

from baserate.tables.io.frames import TEXT_COLUMNS
from baserate.tables.names import given_name
from baserate.tables.parsing import numbers

_FORMULA = r"[' ]*[=+\-@\t\r]"
ESCAPED = f"^'{_FORMULA}"
QUOTED = r"(?s)^'[=+\-@].*'$"
"""Text in single quotes, such as the label '-1'. It is safe as it is, and is no escape."""
_HARMLESS = rf"^[-+]+$|{numbers.pattern('.')}|{numbers.pattern(',')}"


def may_run(word: str) -> bool:
    """Say whether a spreadsheet might take the word for a formula. -999 is just a number."""
    return bool(re.match(_FORMULA, word.strip())) and not re.fullmatch(r"[-+][0-9.,]*", word)


def escaped(rows: pl.LazyFrame, non_text_columns: Collection[str]) -> pl.LazyFrame:
    """Put an apostrophe before each formula, and before text that looks escaped already."""
    text = (TEXT_COLUMNS - pl.selectors.by_name(non_text_columns, require_all=False)).cast(
        pl.String
    )
    suspect = pl.when(text.str.contains(f"^{_FORMULA}")).then(text)
    runs = ~suspect.str.strip_chars().str.contains(_HARMLESS) & ~suspect.str.contains(QUOTED)
    # The space keeps -5' from turning into quoted text. Reading drops it, as any stray space.
    safe = suspect.str.replace(r"(?s)^([=+\-@].*')$", " $1").str.replace("^", "'")
    return rows.with_columns(pl.when(runs).then(safe).otherwise(text)).rename(_escaped_name)


def _escaped_name(name: str) -> str:
    if not re.match(_FORMULA, name) or re.match(QUOTED, name):
        return given_name(name)
    return ("' " if name.endswith("'") else "'") + name


def unescaped(cell: pl.Expr) -> pl.Expr:
    suspect = pl.when(cell.str.starts_with("'")).then(cell)
    is_escaped = suspect.str.contains(ESCAPED) & ~suspect.str.contains(QUOTED)
    return pl.when(is_escaped).then(suspect.str.slice(1)).otherwise(cell)


def unescaped_name(name: str) -> str:
    return name[1:].strip() if re.match(ESCAPED, name) and not re.match(QUOTED, name) else name
