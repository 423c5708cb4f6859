"""64-bit hashes of cells that depend on what a cell means, not on how it was stored.

Model files and challenge sets hold these values, so they must never change.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from baserate.tables import TRUTH_WORDS

BLANK = np.uint64(0)


def key_text(keys: pl.Series) -> pl.Series:
    """One spelling for an id: spreadsheets turn 007 into 7, and pandas turns 7 into 7.0."""
    if keys.dtype.is_integer():
        return keys.cast(pl.String)
    if keys.dtype.is_float():
        keys = keys.fill_nan(None)
    words = _tidy(keys)
    # Finding that no id needs it is several times faster than replacing.
    if not (words.str.starts_with("0") | words.str.contains(".", literal=True)).any():
        return words
    return words.str.replace(r"^0*(\d+)(?:\.0*)?$", "${1}")


def hash_keys(keys: pl.Series) -> np.ndarray:
    """Hash ids or entities. A blank gives `BLANK`."""
    return _hash_text(key_text(keys))


def hash_rows(frame: pl.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Hash the cells of each row with their column names, whatever the order of the columns."""
    names = _hash_text(_tidy(pl.Series(columns, dtype=pl.String)))
    total = np.zeros(frame.height, dtype=np.uint64)
    for column, name in zip(columns, names, strict=True):
        total += _mix(hash_cells(frame[column]) ^ name)
    return total


def hash_details(frame: pl.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Hash what `hash_rows` rounds away: the further digits of numbers, and parts of a second."""
    names = _hash_text(_tidy(pl.Series(columns, dtype=pl.String)))
    total = np.zeros(frame.height, dtype=np.uint64)
    for column, name in zip(columns, names, strict=True):
        total += _mix(_hash_text(_digits(frame[column])) ^ name)
    return total


def hash_pairs(hashes: np.ndarray, whole_numbers: np.ndarray) -> np.ndarray:
    return _mix(_mix(hashes) ^ whole_numbers.astype(np.int64).view(np.uint64))


def _digits(cells: pl.Series) -> pl.Series:
    """Spell a number one way however it is stored. A spreadsheet keeps 15 digits of a fraction."""
    if cells.dtype in (pl.Datetime, pl.Duration):
        cells = cells.dt.cast_time_unit("us").to_physical() % 1_000_000
    elif cells.dtype.is_temporal() or cells.dtype.is_nested() or cells.dtype == pl.Binary:
        cells = pl.Series([None] * len(cells), dtype=pl.String)
    words = key_text(cells)
    numbers = words.cast(pl.Float64, strict=False).fill_nan(None)
    rounded = numbers.round_sig_figs(15).cast(pl.String).str.strip_suffix(".0")
    digits = words.zip_with(words.str.contains(r"^-?\d+$").fill_null(False), rounded)
    # 0 and 1 may be stored as words.
    return digits.set(numbers.is_in([0.0, 1.0]).fill_null(False), None)


def hash_cells(cells: pl.Series) -> np.ndarray:
    """Numbers agree to single precision, moments to the second, and text in any letter case."""
    if cells.dtype in (pl.Date, pl.Datetime):
        seconds = cells.dt.epoch("s") + 2**62
        return seconds.fill_null(0).to_numpy().astype(np.uint64)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return _hash_numbers(cells)
    if cells.dtype.is_temporal():
        return _hash_numbers(cells.cast(pl.Duration("us")).to_physical())
    words = cells.cast(pl.String).fill_null("")
    if words.head(1_000).n_unique() > 500:
        return _hash_words(words)
    levels = words.unique()
    return _hash_words(levels)[words.cast(pl.Enum(levels)).to_physical().to_numpy()]


def _hash_words(cells: pl.Series) -> np.ndarray:
    """Text that spells a number hashes as that number."""
    words = _tidy(cells)
    numbers = words.cast(pl.Float64, strict=False)
    if words.is_in(list(TRUTH_WORDS)).any():
        numbers = numbers.fill_null(words.replace_strict(TRUTH_WORDS, default=None).cast(float))
    return np.where(numbers.is_null().to_numpy(), _hash_text(words), _hash_numbers(numbers))


def _tidy(cells: pl.Series) -> pl.Series:
    words = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
    return words.set(words == "", None)


def _hash_numbers(numbers: pl.Series) -> np.ndarray:
    values = numbers.cast(pl.Float64).cast(pl.Float32).to_numpy() + np.float32(0)  # No minus zero.
    return np.where(np.isnan(values), BLANK, values.view(np.uint32) + np.uint64(1))


def _hash_text(words: pl.Series) -> np.ndarray:
    """Fold each string into its length, eight bytes at a time, for all strings at once."""
    left = words.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
    joined = words.str.join("").item().encode() + bytes(8)
    eights = np.ndarray(len(joined) - 7, dtype="<u8", buffer=joined, strides=(1,))
    hashes = left.astype(np.uint64)
    rows = np.flatnonzero(left)
    at, left = (np.cumsum(left) - left)[rows], left[rows]
    while len(rows):
        spare_bits = (64 - 8 * np.minimum(left, 8)).astype(np.uint64)
        hashes[rows] = _mix(_mix(hashes[rows]) ^ (eights[at] << spare_bits))
        more = left > 8
        rows, at, left = rows[more], at[more] + 8, left[more] - 8
    return hashes


def _mix(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64: each input bit moves every output bit."""
    values = values ^ (values >> 30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> 27
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> 31
    return values
