"""Tell keys from measurements and categories, by their values alone."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

FEWEST_REPEATS = 10
FEWEST_TEXT_KEYS, FEWEST_NUMBER_KEYS, FEWEST_DOUBTFUL_KEYS = 50, 100, 20
"""With fewer distinct values, text is a category, and evenly spread numbers may be ages."""


@dataclass(frozen=True)
class CandidateColumns:
    """The columns that history could use, each list with the most distinct values first.

    Attributes:
        keys: Columns that name things: text with many values, or whole numbers issued as codes.
        doubtful: Other repeating whole numbers. Only the labels can show that one is a key.
        categories: Text or codes with few values.
    """

    keys: list[str]
    doubtful: list[str]
    categories: list[str]


def find_candidates(rows: pl.DataFrame, columns: list[str]) -> CandidateColumns:
    """Sort `columns` by what their values show. `rows` are in order of time.

    >>> rng = np.random.default_rng(0)
    >>> rows = pl.DataFrame({"a": rng.integers(500, size=9_000), "b": rng.poisson(900, 9_000)})
    >>> find_candidates(rows, ["a", "b"])
    CandidateColumns(keys=['a'], doubtful=['b'], categories=[])
    """
    found = CandidateColumns([], [], [])
    levels = {name: rows[name].drop_nulls().n_unique() for name in columns if _is_exact(rows[name])}
    for name in sorted(levels, key=lambda name: (-levels[name], name)):
        cells, count = rows[name].drop_nulls(), levels[name]
        if count < 2 or len(cells) - count < FEWEST_REPEATS:
            continue
        if not cells.dtype.is_numeric():
            (found.keys if count >= FEWEST_TEXT_KEYS else found.categories).append(name)
        elif cells.is_sorted() or cells.is_sorted(descending=True):
            continue  # A day or a batch, which never comes back.
        elif count >= FEWEST_NUMBER_KEYS and _are_codes(cells):
            found.keys.append(name)
        elif count >= FEWEST_DOUBTFUL_KEYS:
            found.doubtful.append(name)
        elif count > 2 and _are_codes(cells):
            found.categories.append(name)
    return found


def _is_exact(cells: pl.Series) -> bool:
    """Whether equal cells mean the same thing, as with text and whole numbers."""
    if cells.dtype.is_float():
        return bool(((cells == cells.round()) & cells.is_finite()).all())
    return cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Categorical, pl.Enum)


def _are_codes(cells: pl.Series) -> bool:
    """Whether the numbers were issued rather than measured.

    A measurement piles up around its usual value, and equals another about as often as it is one
    step away. Codes fill their range evenly, or repeat more often than their neighbours explain.
    """
    counted = cells.cast(pl.Float64).alias("value").value_counts().sort("value")
    values, counts = counted["value"].to_numpy(), counted["count"].to_numpy().astype(np.float64)
    if len(values) < 3:
        return False
    counts[counts.argmax()] = np.partition(counts, -2)[-2]  # a filler, or a measurement's zero
    is_even = _is_uniform(values, np.ones(len(values)))
    if is_even and _is_uniform(values, counts):
        return True
    steps = np.diff(values)
    equal, next_door = counts @ (counts - 1), (counts[1:] * counts[:-1])[steps == steps.min()].sum()
    # Prices repeat too, but they thin out as they grow, and differ in their number of digits.
    return bool(equal > 1.2 * next_door and (is_even or 10 * values[0] > values[-1] >= 1e5))


def _is_uniform(values: NDArray[np.float64], weights: NDArray[np.float64]) -> bool:
    place = (values - values[0]) / (values[-1] - values[0])
    share = (np.cumsum(weights) - weights / 2) / weights.sum()
    return bool(np.abs(place - share).max() < 0.05 + 1 / np.sqrt(len(values)) / 2)


def varies_within(rows: pl.DataFrame, key: str, column: str) -> bool:
    """Whether `column` changes between the rows of one key, unlike a card's country of issue."""
    pairs = rows.select(key, column).drop_nulls()
    keys = pairs[key].n_unique()
    return pairs.n_unique() - keys > 0.01 * (pairs.height - keys)


def has_own_clock(rows: pl.DataFrame, key: str, time: str) -> bool:
    """Whether numeric times count each key's own age: all start alike, and they end apart."""
    if not rows[time].dtype.is_numeric():
        return False
    moment = pl.col(time)
    by_key = rows.drop_nulls(key).group_by(key)
    lives = by_key.agg(first=moment.min(), last=moment.max(), ties=pl.len() - moment.n_unique())
    first, last = pl.col("first"), pl.col("last")
    signs = (first == first.min()).mean() >= 0.9, (last == last.max()).mean() < 0.5
    return bool(lives.select(pl.all_horizontal(*signs, (pl.col("ties") > 0).mean() < 0.1)).item())
