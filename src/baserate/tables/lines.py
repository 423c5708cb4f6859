"""Check at memory speed whether a text file is regular enough to hand to Polars as it is.

Polars pads a short row without a word, and overlooks a long one when only some columns are read.
"""

import io
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import IO

import numpy as np
from numpy.typing import NDArray

from baserate.threads import map_threads

Bits = NDArray[np.uint64]
"""One bit for each byte of a block."""

_MOST_THREADS = 4  # More would only queue for the interpreter lock.
_BLOCK = 1 << 19
_LONGEST_LINE = 1 << 24
_QUOTE, _NEWLINE, _RETURN = b'"\n\r'


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Pieces of the file that end where a line does."""
    while block := file.read(_BLOCK):
        yield block + file.readline(_LONGEST_LINE)


def is_utf8(block: bytes) -> bool:
    """UTF-16 without a byte-order mark would pass as ASCII, but for its zero bytes."""
    if b"\0" in block and block.count(b"\0") > len(block) // 8:
        return False
    try:
        return block.isascii() or bool(block.decode())
    except UnicodeDecodeError:
        return False


def count_regular_rows(
    opener: Callable[[], IO[bytes]], lines_above: int, separator: str, width: int, jobs: int
) -> int | None:
    """The number of rows, if each is one line of UTF-8 with `width` fields, and none is blank."""
    with opener() as file:
        above = b"".join(file.readline(_LONGEST_LINE) for _ in range(lines_above))
        if b"\r" in above.replace(b"\r\n", b""):
            return None
        spans = list(pairwise(_block_edges(file)))

    def count(share: int) -> int | None:
        rows = 0
        with opener() as file:
            for start, stop in spans[share::shares]:
                file.seek(start)
                if (lines := _regular_lines(file.read(stop - start), separator, width)) is None:
                    return None
                rows += lines
        return rows

    shares = min(jobs, _MOST_THREADS, len(spans) // 8 + 1)
    counts = map_threads(count, range(shares), shares)
    return None if None in counts else sum(filter(None, counts))


def _block_edges(file: IO[bytes]) -> list[int]:
    """Offsets between lines, from here to the end. Blank lines that close the file are left out."""
    edges = [file.tell()]
    tail = file.seek(max(file.seek(0, io.SEEK_END) - 1024, edges[0]))
    end = tail + len(file.read().rstrip(b"\r\n"))
    while edges[-1] < end:
        file.seek(edges[-1] + _BLOCK)
        file.readline(_LONGEST_LINE)
        edges.append(min(file.tell(), end))
    return edges


def _regular_lines(block: bytes, separator: str, width: int) -> int | None:
    if not is_utf8(block):
        return None
    block = block if block.endswith(b"\n") else block + b"\n"
    codes = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(codes == _NEWLINE)
    starts = np.concatenate(([0], ends[:-1] + 1))
    if b"\r" in block and np.count_nonzero(codes == _RETURN) != np.sum(codes[ends - 1] == _RETURN):
        return None
    splits = codes == ord(separator)
    if b'"' in block and not _unmark_quoted(codes, splits):
        return None
    # Bytes add up fastest. They wrap at 256, which the total then rules out.
    per_line = np.add.reduceat(splits.view(np.uint8), starts, dtype=np.uint8)
    if (per_line != (width - 1) % 256).any() or np.count_nonzero(splits) != len(ends) * (width - 1):
        return None
    filler = f'{separator}" \t\r\n'.encode()
    short = np.flatnonzero(ends - starts <= 4 * width)
    firsts = codes[starts[short]]
    doubtful = short[(firsts <= _QUOTE) | (firsts == ord(separator))]
    if not all(block[starts[line] : ends[line]].strip(filler) for line in doubtful):
        return None
    return len(ends)


def _unmark_quoted(codes: NDArray[np.uint8], splits: NDArray[np.bool_]) -> bool:
    """Clear the separators inside quotes. False if a quote is stray or stays open past a line."""
    quotes, newlines, separators = _bits(codes == _QUOTE), _bits(codes == _NEWLINE), _bits(splits)
    plain = ~(quotes | newlines | separators | _bits(codes == _RETURN))
    inside = _odd_so_far(quotes)
    opens_late = quotes & inside & _one_later(plain)
    closes_early = _one_later(quotes & ~inside) & plain
    if (quoted := separators & inside).any():
        splits ^= np.unpackbits(quoted.view(np.uint8), count=len(codes), bitorder="little") == 1
    return not (inside & newlines | opens_late | closes_early).any()


def _bits(marks: NDArray[np.bool_]) -> Bits:
    packed = np.packbits(marks, bitorder="little").tobytes()
    return np.frombuffer(packed + bytes(-len(packed) % 8), "<u8")


def _one_later(bits: Bits) -> Bits:
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> 63
    return moved


def _odd_so_far(bits: Bits) -> Bits:
    """A running exclusive or: first within each word, then carried across them."""
    for shift in map(np.uint64, (1, 2, 4, 8, 16, 32)):
        bits = bits ^ (bits << shift)
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> 63)
    return bits
