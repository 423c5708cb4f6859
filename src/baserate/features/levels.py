"""The levels of a category, and their codes. A rare level is kept only as a digest."""

import re
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.tables import TRUTH_WORDS

MOST_LEVELS = 50_000
FEWEST_READABLE_ROWS, LEAST_READABLE_SHARE = 20, 0.01
SHORT = 256  # rows, below which a call to Polars costs more than a loop
_DIGEST = "H:"  # No level begins so, as levels have no capitals.
_NUMBER = re.compile(r"-?\d{1,15}(\.\d*)?")  # With more digits, different codes would be one float.


def level_key(value: object) -> str | None:
    """Give a level one spelling, whatever its letter case and spacing. None for a blank."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or value != value:
        return None
    return " ".join(str(value).split()).casefold() or None


def is_rare(count: float, rows: float) -> bool:
    """Say whether so few rows share a level that its text could point to a person."""
    return count < max(FEWEST_READABLE_ROWS, LEAST_READABLE_SHARE * rows)


def is_readable(level: str) -> bool:
    """Say whether a stored level is its own text, and not a digest."""
    return not level.startswith(_DIGEST)


def learn_levels(column: pl.Series) -> tuple[str, ...]:
    """List the levels that a column repeats, commonest first."""
    counts: Counter[Any] = Counter()
    for value, count in column.alias("value").value_counts().iter_rows():
        counts[level_key(value)] += count
    del counts[None]
    # A value seen once teaches nothing about itself, and something about unseen values.
    repeated = sorted((-count, key) for key, count in counts.items() if count > 1)
    keys = [key for _, key in repeated[:MOST_LEVELS]]
    return tuple(
        _digest(number or key) if is_rare(counts[key], len(column)) else key
        for key, number in zip(keys, _sole_numbers(keys), strict=True)
    )


class LevelCodes:
    """Look up the position of a value among stored levels. Other values get the next code."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._unseen = len(levels)
        self._by_text = {level: code for code, level in enumerate(levels)}
        self._by_number = {one: code for code, one in enumerate(_sole_numbers(levels)) if one}
        self._has_digests = not all(map(is_readable, levels))

    def of_value(self, value: object) -> float:
        if (key := level_key(value)) is None:
            return np.nan
        if (code := self._by_text.get(key)) is not None:
            return code
        number = _as_number(key)
        if self._has_digests:
            for text in (key, number) if number else (key,):
                if (code := self._by_text.get(_digest(text))) is not None:
                    return code
        return self._by_number.get(number or "", self._unseen)

    def of_column(self, column: pl.Series) -> NDArray[np.floating[Any]]:
        if len(column) <= SHORT:
            return np.array([*map(self.of_value, column.to_list())], float)
        values = column.drop_nulls().unique()
        if values.is_empty():
            return np.full(len(column), np.nan)
        codes = pl.Series([*map(self.of_value, values.to_list())], dtype=pl.Float32)
        return column.replace_strict(values, codes, default=None).to_numpy()


def _sole_numbers(keys: Sequence[str]) -> list[str | None]:
    """Find each level's number, where no other level has the same.

    A spreadsheet saves "007" as 7 and "yes" as TRUE, and those should still match.
    """
    numbers = [*map(_as_number, keys)]
    counts = Counter(numbers)
    return [number if counts[number] == 1 else None for number in numbers]


def _as_number(key: str) -> str | None:
    """Spell the number that a level stands for, with a capital that sets it apart from levels."""
    if key in TRUTH_WORDS or _NUMBER.fullmatch(key):
        return f"N{float(TRUTH_WORDS.get(key, key)) + 0.0!r}"
    return None


def _digest(text: str) -> str:
    return _DIGEST + blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
