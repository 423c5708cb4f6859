"""The pass over the rows behind the slices, and the names that slices go by."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.evidence.tallies import collect_sums, key_names, sum_by
from baserate.tables import Rows, collect

MOST_SLICES = 100_000
MOST_COLUMNS = 12
BLANK = "(blank)"
_GLANCE = 2 * MOST_SLICES


def slice_keys(rows: Rows, columns: Sequence[str]) -> dict[str, nw.Expr]:
    """The grouping expression for each column, under a name that cannot clash with a sum."""
    schema = rows.collect_schema()
    for column in columns:
        if schema[column].is_nested():
            raise InputError(f"Column {column!r} holds lists or records, so it cannot make slices.")
    keys = (nw.col(c).fill_nan(None) if schema[c].is_float() else nw.col(c) for c in columns)
    return dict(zip(key_names(len(columns)), keys, strict=True))


def collect_cells(rows: Rows, columns: Sequence[str], terms: dict[str, nw.Expr]) -> pl.DataFrame:
    """The sums of `terms` for each combination of the columns' values that occurs."""
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"Slices can use {MOST_COLUMNS} columns at most, and got {len(columns)}.")
    keys = slice_keys(rows, columns)
    if keys:
        # A key or an amount gives itself away in the first rows, before memory is spent on it.
        glance = collect(sum_by(rows.head(_GLANCE), keys, {}))
        check_slice_count(glance.height, columns)
    cells = collect_sums(sum_by(rows, keys, terms).head(MOST_SLICES + 1), keys)
    check_slice_count(cells.height, columns)
    return cells


def check_slice_count(count: int, columns: Sequence[str]) -> None:
    if count > MOST_SLICES:
        raise InputError(
            f"Slicing by {', '.join(map(repr, columns))} makes more than {MOST_SLICES:,} slices, "
            "which is the limit. Leave out a column with many values, or group its values first."
        )


def groupings(columns: Sequence[str], crossings: int) -> list[tuple[str, ...]]:
    """Each column alone, then their crossings."""
    return [chosen for size in range(1, crossings + 1) for chosen in combinations(columns, size)]


def as_text(key: pl.Series) -> pl.Series:
    """A column's values as they are shown, and as a critical slice spells them."""
    written = key.cast(pl.String)
    if key.dtype.is_float():
        written = written.str.strip_suffix(".0")
    elif key.dtype == pl.Datetime:
        written = written.str.replace(r"( 00:00:00)?\.0+$", "")
    return written.fill_null(BLANK)


def stray_spellings(key: pl.Series, rows: pl.Series) -> dict[str, str]:
    """Map values that differ from a commoner one only in letter case or spaces to that one."""
    if key.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return {}
    counted = pl.DataFrame({"value": key.cast(pl.String), "rows": rows}).group_by("value").sum()
    value = pl.col("value")
    usual = value.first().over(value.str.strip_chars().str.to_lowercase())
    ranked = counted.sort("rows", "value", descending=[True, False])
    return dict(ranked.select(value, usual=usual).filter(value != pl.col("usual")).rows())


def respelled(key: pl.Series, spellings: Mapping[str, str]) -> pl.Series:
    return key.cast(pl.String).replace(spellings) if spellings else key


def resolve_critical(
    wanted: Sequence[Mapping[str, str]], available: Sequence[str]
) -> list[dict[str, str]]:
    """Spell the columns of each critical slice as the table does."""
    spelled = {column.strip().casefold(): column for column in reversed(available)}
    for column in {column for one in wanted for column in one}:
        if column.casefold() not in spelled:
            raise InputError(f"--critical names the column {column!r}, which the table lacks.")
    return [
        {c if c in available else spelled[c.casefold()]: value for c, value in one.items()}
        for one in wanted
    ]


def spelled_as_found(value: str, found: pl.Series) -> str:
    """The value among `found` that a critical slice means, forgiving letter case and spaces."""
    levels = found.unique().sort()
    if (value := value or BLANK) in levels:
        return value
    close = levels.filter(levels.str.strip_chars().str.to_lowercase() == value.lower())
    return close[0] if len(close) else value
