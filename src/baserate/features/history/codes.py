"""Keys as 64-bit codes that are the same in every run, and codes as slots."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.jit import callee, kernel
from baserate.features.history.kernels import BLANK, Floats, Integers
from baserate.tables.kinds import as_text


def key_codes(column: pl.Series) -> Integers:
    """Give each value its code, whatever the column's type."""
    if column.dtype.is_integer() and 0 <= (column.min() or 0) <= (column.max() or 0) < 10**18:  # type: ignore[operator]
        return column.cast(pl.Int64).fill_null(BLANK).to_numpy(writable=True)
    text = column.to_frame().select(as_text(pl.first(), column.dtype).fill_null("")).to_series()
    joined = np.frombuffer(text.str.join().cast(pl.Binary).item(), np.uint8)
    return text_codes(joined, text.str.len_bytes().cast(pl.Int64).to_numpy(writable=True))


def code_of(value: object) -> int:
    """Give one Python value the code that it has in a column."""
    if value is None:
        return BLANK
    if type(value) is int and 0 <= value < 10**18:
        return value
    text = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
    return _text_code(text.encode())


@kernel
def _text_code(text: bytes) -> int:
    lengths = np.empty(1, np.int64)
    lengths[0] = len(text)
    return text_codes(np.frombuffer(text, np.uint8), lengths)[0]


def hashed(*columns: Integers | Floats) -> Integers:
    """Hash each row of these columns to 52 bits, which a float holds exactly."""
    hashes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        mix_into(hashes, np.ascontiguousarray(column).view(np.int64))
    return hashes & (2**52 - 1)


@kernel
def find_slots(table: Integers, used: int, codes: Integers, slots: Integers) -> int:
    """Number the distinct codes as they come, in a hash table of (code, slot) with room for all.

    Returns how many slots are then in use.
    """
    mask = len(table) - 1
    for i, code in enumerate(codes):
        if code == BLANK:
            slots[i] = BLANK
            continue
        at = mixed(code) & mask
        while table[at, 0] != code and table[at, 0] != BLANK:
            at = (at + 1) & mask
        if table[at, 0] == BLANK:
            table[at, 0], table[at, 1] = code, used
            used += 1
        slots[i] = table[at, 1]
    return used


@callee
def mixed(word: int) -> int:
    """Scramble 64 bits as SplitMix64 does. States store the results, so this must never change."""
    bits = np.uint64(word) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@kernel
def mix_into(hashes: Integers, words: Integers) -> None:
    for i, word in enumerate(words):
        hashes[i] = mixed(mixed(hashes[i]) ^ word)


@kernel
def text_codes(text: NDArray[np.uint8], lengths: Integers) -> Integers:
    """Code each piece of UTF-8: a plain whole number as itself, and other text as a hash below -1.

    So a key is the same whether a file holds it as a number or as text.
    """
    codes, start = np.empty(len(lengths), np.int64), 0
    for i, length in enumerate(lengths):
        plain = 0 < length <= 18 and (length == 1 or text[start] != ord("0"))
        whole, word, hashed = 0, 0, length
        for at in range(length):
            byte: int = np.int64(text[start + at])  # type: ignore[assignment]
            plain &= ord("0") <= byte <= ord("9")
            whole = 10 * whole + byte - ord("0") if plain else 0
            word = word << 8 | byte
            if at % 8 == 7 or at == length - 1:
                hashed, word = mixed(mixed(hashed) ^ word), 0
        codes[i] = whole if plain else -2 - (hashed & (2**62 - 1)) if length else BLANK
        start += length
    return codes
