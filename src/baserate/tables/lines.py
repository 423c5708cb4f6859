"""Check at memory speed whether a text file is regular enough to hand to Polars as it is.

Polars pads a short row without a word, and overlooks a long one when only some columns are read.
"""

from dataclasses import dataclass, field
from io import BufferedIOBase

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
"""One bit for each byte of a block."""
Places = NDArray[np.intp]

_BLOCK = 1 << 20
_LONGEST_ROW = 1 << 24


@dataclass
class Survey:
    """What a pass over the rows of a text file found."""

    height: int = 0
    breaks: list[int] = field(default_factory=list)
    """For each line that starts no row, the last row that started above it."""
    pointed: set[int] = field(default_factory=set)
    """The positions of the columns that hold a point, if that was asked."""


def survey_rows(
    file: BufferedIOBase, separator: str, width: int, find_points: bool = False
) -> Survey | None:
    """None unless every row from here on has `width` fields, and none is blank.

    Raises UnicodeError if the text is not UTF-8.
    """
    found, block = Survey(), _Block()
    while block.refill(file):
        if not (fields := _fields(block, separator)):
            return None
        if not block.text.isascii():
            block.text.decode()
        splits, newlines, inner = fields
        ends = _places(newlines)
        due = np.arange(width - 1, len(ends) * width, width)
        if (_count_before(splits, ends) != due).any() or _has_blank(block, ends, separator, width):
            return None
        if len(inner):
            found.breaks += (found.height + np.searchsorted(ends, inner)).tolist()
        if find_points and "." in block:
            columns = _count_before(splits, _places(block.bits("."))) % width
            found.pointed.update(np.flatnonzero(np.bincount(columns)).tolist())
        found.height += len(ends)
    return found


class _Block:
    """Whole rows of a file. Its memory is reused, as fresh pages cost more than the check does."""

    def __init__(self) -> None:
        self.text, self._marks = bytearray(_BLOCK), np.empty(0, bool)
        self.quotes: Bits | None = None

    def __contains__(self, character: str) -> bool:
        return ord(character) in self.text

    def refill(self, file: BufferedIOBase) -> bool:
        """Read on to a line end outside quotes. Blank lines that close the file are left out."""
        text = self.text
        del text[_BLOCK:]
        del text[file.readinto(text) :]
        self._add_line(file)
        self.quotes = self.bits('"') if '"' in self else None
        if self.quotes is not None and np.bitwise_count(self.quotes).sum() % 2:
            while (line := self._add_line(file)) and line.count(b'"') % 2 == 0:
                pass
            self.quotes = self.bits('"')
        return bool(text)

    def _add_line(self, file: BufferedIOBase) -> bytes:
        line = file.readline(max(_LONGEST_ROW - len(self.text), 0))
        self.text += line
        if not line.endswith(b"\n"):
            self.text[:] = (rows := self.text.rstrip(b"\r\n")) and rows + b"\n"
        return line

    def bits(self, character: str) -> Bits:
        length = len(self.text)
        if len(self._marks) < length + 64:
            self._marks = np.empty(2 * length + 64, bool)
        marks = self._marks[: length // 64 * 64 + 64]
        np.equal(np.frombuffer(self.text, np.uint8), ord(character), out=marks[:length])
        marks[length:] = False
        return np.packbits(marks, bitorder="little").view("<u8")


def _fields(block: _Block, separator: str) -> tuple[Bits, Bits, Places] | None:
    """Where fields end, where rows end, and where lines end within quotes.

    None if a line ends in a bare return, or a quote stands inside a field or stays open.
    """
    newlines = block.bits("\n")
    edges = splits = newlines | block.bits(separator)
    if "\r" in block:
        edges = splits | (returns := block.bits("\r"))
        if (_one_later(returns) & ~newlines).any():
            return None
    if (quotes := block.quotes) is None:
        return splits, newlines, np.empty(0, np.intp)
    inside, plain = _odd_so_far(quotes), ~(quotes | edges)
    outside = ~inside
    opens_late = quotes & inside & _one_later(plain)
    closes_early = _one_later(quotes & outside) & plain
    if inside[-1] >> 63 or (opens_late | closes_early).any():
        return None
    return splits & outside, newlines & outside, _places(newlines & inside)


def _has_blank(block: _Block, ends: Places, separator: str, width: int) -> bool:
    starts = np.concatenate(([0], ends[:-1] + 1))
    short = np.flatnonzero(ends - starts <= 4 * width)
    codes, filler = np.frombuffer(block.text, np.uint8), f'{separator}" \t\r\n'.encode()
    is_filler = np.zeros(256, bool)
    is_filler[list(filler)] = True
    for step in range(3):  # The first bytes rule out nearly every row.
        short = short[is_filler[codes[np.minimum(starts[short] + step, ends[short])]]]
    return not all(block.text[starts[row] : ends[row]].strip(filler) for row in short)


def _odd_so_far(bits: Bits) -> Bits:
    """A running exclusive or: first within each word, then carried across them."""
    odd = bits.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= odd << shift
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd


def _one_later(bits: Bits) -> Bits:
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def _places(bits: Bits) -> Places:
    """Where bits are set. That is quick to say if no word holds two."""
    words = np.flatnonzero(bits != 0)
    filled = bits[words]
    if not (filled & (filled - 1)).any():
        return 64 * words + np.bitwise_count(filled - 1)
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool))


def _count_before(bits: Bits, places: Places) -> Places:
    """How many bits are set before each of the places."""
    words = places >> 6
    so_far = np.bitwise_count(bits).cumsum(dtype=np.intp)[words]
    return so_far - np.bitwise_count(bits[words] >> (places & 63).astype(np.uint64))
