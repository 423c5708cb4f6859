"""Check at memory speed whether a text file is regular enough to hand to Polars as it is.

Polars pads a short row without a word, and overlooks a long one when only some columns are read.
It also parses numbers more leniently than is safe, so the check says in which columns it may.
"""

import threading
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum
from io import SEEK_END, BufferedIOBase

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint64]
"""One bit for each byte of a block."""
Places = NDArray[np.intp]

_MOST_THREADS = 4  # More would only queue for the interpreter lock.
_BLOCK = 1 << 21
LONGEST_ROW = 1 << 24
_NO_BITS = np.zeros(0, np.uint64)


class Sign(Enum):
    """What a column's cells can be searched for."""

    SPACES = "stray spaces"
    ACCENTS = "more than ASCII"
    PADDED = "leading zeros"
    POINT = "a point"


@dataclass
class Survey:
    """What a pass over the rows of a text file found."""

    height: int = 0
    breaks: list[int] = field(default_factory=list)
    """For each line that starts no row, the last row that started above it."""
    signs: dict[Sign, set[int]] = field(default_factory=dict)
    """For each sign that was sought, the positions of the columns that may show it."""
    quoted: bool = False

    def rules_out(self, signs: Collection[Sign], position: int) -> bool:
        return all(sign in self.signs and position not in self.signs[sign] for sign in signs)

    def add(self, below: "Survey") -> None:
        self.breaks += [self.height + row for row in below.breaks]
        self.height += below.height
        self.quoted |= below.quoted
        for sign, positions in below.signs.items():
            self.signs.setdefault(sign, set()).update(positions)


def survey_rows(
    file: BufferedIOBase, separator: str, width: int, sought: Collection[Sign] = (), jobs: int = 1
) -> Survey | None:
    """None unless every row from here on has `width` fields, and none is blank.

    Raises UnicodeError if the text is not UTF-8.
    """
    parts: dict[int, Survey | None] = {}
    reading, start = threading.Lock(), file.tell()
    end = file.seek(0, SEEK_END)
    file.seek(start)

    def work() -> None:
        block = _Block(separator, width)
        try:
            while True:
                with reading:
                    offset = file.tell()
                    if not block.refill(file, min(_BLOCK, max(end - offset, 0))):
                        return
                parts[offset] = part = block.survey(sought)
                if part is None:
                    return
        finally:
            with reading:  # However one thread ends, the others need not go on.
                file.seek(end)

    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        helpers = [
            pool.submit(work) for _ in range(min(jobs - 1, _MOST_THREADS - 1, end // _BLOCK))
        ]
        work()  # Here too, so that Ctrl-C is heard.
    for helper in helpers:
        helper.result()
    whole = Survey()
    for offset in sorted(parts):
        if (part := parts[offset]) is None:
            return None
        whole.add(part)
    return whole


class _Block:
    """Whole rows of a file. Its memory is reused, as fresh pages cost more than the check does."""

    quotes: Bits
    splits: Bits
    """Where fields end."""
    edges: Bits
    """The splits, the returns before them, and the quotes."""
    inner: Bits
    """Where lines end within quotes."""
    ends: Places
    """Where rows end."""

    def __init__(self, separator: str, width: int) -> None:
        self.separator, self.width = separator, width
        self.text, self._marks = bytearray(), np.empty(0, bool)

    def refill(self, file: BufferedIOBase, size: int) -> bool:
        """Read on to a line end outside quotes. Blank lines that close the file are left out."""
        self.text[size:] = bytes(max(size - len(self.text), 0))
        del self.text[file.readinto(self.text) :]
        self._add_line(file)
        self.quotes = self._bits('"')
        if np.bitwise_count(self.quotes).sum() % 2:
            while (line := self._add_line(file)) and line.count(b'"') % 2 == 0:
                pass
            self.quotes = self._bits('"')
        return bool(self.text)

    def survey(self, sought: Collection[Sign]) -> Survey | None:
        if not self._find_fields():
            return None
        due = np.arange(self.width - 1, len(self.ends) * self.width, self.width)
        if (_count_before(self.splits, self.ends) != due).any() or self._has_blank_row():
            return None
        if not (is_ascii := self.text.isascii()):
            self.text.decode()
        firsts = _one_later(self.edges) if sought else _NO_BITS
        signs = {
            sign: set()
            if sign == Sign.ACCENTS and is_ascii
            else self._columns_of(self._showing(sign, firsts))
            for sign in sought
        }
        breaks = self.ends.searchsorted(_places(self.inner)).tolist()
        return Survey(len(self.ends), breaks, signs, b'"' in self.text)

    def _find_fields(self) -> bool:
        """False if a line ends in a bare return, or a quote stands inside a field or stays open."""
        newlines, quotes = self._bits("\n"), self.quotes
        self.splits, self.inner = newlines | self._bits(self.separator), _NO_BITS
        self.edges = self.splits
        if b"\r" in self.text:
            self.edges = self.splits | (returns := self._bits("\r"))
            if (_one_later(returns) & ~newlines).any():
                return False
        if quotes.any():
            inside = _odd_so_far(quotes)
            outside, bare = ~inside, ~(inside | quotes | self.edges)
            if inside[-1] >> 63 or (_one_later(bare) & quotes | _one_later(quotes) & bare).any():
                return False
            self.splits, self.edges = self.splits & outside, self.edges & outside | quotes
            self.inner, newlines = newlines & inside, newlines & outside
        self.ends = _places(newlines)
        return True

    def _showing(self, sign: Sign, firsts: Bits) -> Bits:
        """`firsts` are the bytes at which a cell may start."""
        if sign == Sign.ACCENTS:
            return self._bits("\x80", np.greater_equal)
        if sign == Sign.POINT:
            return self._bits(".")
        if sign == Sign.PADDED:
            seconds = _one_later(self._bits("0") & firsts)
            return seconds & self._bits("0", np.greater_equal) & ~self.edges
        spaces = self._bits(" ", np.less_equal) & ~self.edges
        padding = firsts & spaces | _one_later(spaces) & self.edges
        # A pair of quotes may be an empty cell, which tidying turns into a blank.
        return padding | _one_later(self.quotes) & self.quotes if b'"' in self.text else padding

    def _columns_of(self, bits: Bits) -> set[int]:
        """The columns in which bits are set, or all if there are too many to look up."""
        if not bits.any():
            return set()
        if np.bitwise_count(bits).sum() > max(len(self.text) // 8, 1000):
            return set(range(self.width))
        columns = _count_before(self.splits, _places(bits)) % self.width
        return set(np.flatnonzero(np.bincount(columns)).tolist())

    def _has_blank_row(self) -> bool:
        filler = f'{self.separator}" \t\r\n'.encode()
        starts, codes = np.append(0, self.ends[:-1] + 1), np.frombuffer(self.text, np.uint8)
        rows = np.flatnonzero(self.ends - starts <= 4 * self.width)
        for step in range(3):  # The first bytes rule out nearly every row.
            if len(rows):
                firsts = codes[np.minimum(starts[rows] + step, self.ends[rows])]
                rows = rows[(firsts <= ord('"')) | (firsts == ord(self.separator))]
        return not all(self.text[starts[row] : self.ends[row]].strip(filler) for row in rows)

    def _add_line(self, file: BufferedIOBase) -> bytes:
        line = file.readline(max(LONGEST_ROW - len(self.text), 0))
        self.text += line
        if not line.endswith(b"\n"):
            self.text[:] = (rows := self.text.rstrip(b"\r\n")) and rows + b"\n"
        return line

    def _bits(self, character: str, compare: np.ufunc = np.equal) -> Bits:
        length, words = len(self.text), len(self.text) // 64 + 1
        if compare is np.equal and ord(character) not in self.text:
            return np.zeros(words, np.uint64)
        if len(self._marks) < 64 * words:
            self._marks = np.empty(128 * words, bool)
        marks = self._marks[: 64 * words]
        compare(np.frombuffer(self.text, np.uint8), ord(character), out=marks[:length])
        marks[length:] = False
        return np.packbits(marks, bitorder="little").view("<u8")


def _odd_so_far(bits: Bits) -> Bits:
    """A running exclusive or: first within each word, then carried across them."""
    odd, moved = bits.copy(), np.empty_like(bits)
    for shift in (1, 2, 4, 8, 16, 32):
        odd ^= np.left_shift(odd, shift, out=moved)
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd


def _one_later(bits: Bits) -> Bits:
    moved = bits << np.uint64(1)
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
