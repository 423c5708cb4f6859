"""What a column holds, and how its cells become values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.parsing.dates import ORDERS

NUMBER, DATE, BOOLEAN, TEXT, EMPTY, OTHER = "number", "date", "boolean", "text", "empty", "other"
TIME = "time"
"""Only ever expected, never found: dates or numbers, where 20250403 and 2025-04 are dates."""
LABEL = "label"
"""Only ever expected: a target or a flag, whose classes a filler such as 0 must not blank."""

_TYPES: dict[object, str] = {pl.Boolean: BOOLEAN, pl.Null: EMPTY, pl.Date: DATE, pl.Datetime: DATE}
_TYPES |= dict.fromkeys((pl.String, pl.Categorical, pl.Enum), TEXT)
_ALLOWED = {
    "type": (NUMBER, DATE, BOOLEAN, TEXT, EMPTY, OTHER, TIME, LABEL),
    "decimal": (None, ".", ","),
    "date_order": (None, *ORDERS),
}


@dataclass(frozen=True)
class Kind:
    """A column's type, and whatever its cells showed about the way that they were written."""

    type: str = EMPTY
    decimal: str | None = None
    date_order: str | None = None
    time_zone: str | None = None

    def state(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @classmethod
    def from_state(cls, state: Mapping[str, str] | str) -> Self:
        """Take what `state` gave, or just the name of a type."""
        given = {"type": state} if isinstance(state, str) else state
        if not (
            isinstance(given, Mapping)
            and "type" in given
            and all(_is_allowed(name, value) for name, value in given.items())
        ):
            raise InputError(f"{state!r} describes no kind of column.")
        return cls(**given)


@dataclass(frozen=True)
class InferredType:
    """The verdict on one column. `values` is None if the cells can stay as they are."""

    kind: Kind
    values: pl.Expr | None = None
    error: str | None = None
    note: str | None = None


def _is_allowed(field: str, value: str | None) -> bool:
    if field != "time_zone":
        return value in _ALLOWED.get(field, ())
    try:
        return value is None or Reading(time_zone=value).time_zone == value
    except InputError:
        return False


def type_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return NUMBER
    return _TYPES.get(dtype.base_type(), OTHER)


def may_be_long(dtype: pl.DataType) -> bool:
    """Say whether whole numbers of this type may exceed Int64, as account numbers do."""
    is_whole_decimal = isinstance(dtype, pl.Decimal) and not dtype.scale
    return is_whole_decimal or dtype in (pl.UInt64, pl.Int128, pl.UInt128)


def tidy_text(cell: pl.Expr) -> pl.Expr:
    """Text without stray spaces, with accents in one Unicode form, and null where empty."""
    stripped = cell.str.strip_chars()
    # Normalising is slow, and ASCII never needs it.
    accented = pl.when(cell.str.len_bytes() != cell.str.len_chars()).then(stripped)
    return pl.when(stripped != "").then(pl.coalesce(accented.str.normalize("NFC"), stripped))


def as_text(cell: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Any column as text. 7.0 gives 7, because one blank turns pandas' integers into floats."""
    if dtype.is_float():
        return cell.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cell if dtype == pl.String else cell.cast(pl.String)
