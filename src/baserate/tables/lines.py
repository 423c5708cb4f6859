"""Check at memory speed whether a text file is regular enough to hand to Polars as it is.

Polars pads a short row without a word, and overlooks a long one when only some columns are read.
"""

from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1 << 18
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


def count_regular_rows(pieces: Iterable[bytes], separator: str, width: int) -> int | None:
    """The number of rows, if each is one line of UTF-8 with `width` fields, and none is blank."""
    rows, ended = 0, False
    for block in pieces:
        if ended or not is_utf8(block):
            return None
        if ended := block[-4:].rstrip(b"\r\n") != block[-4:].removesuffix(b"\n").removesuffix(
            b"\r"
        ):
            block = block.rstrip(b"\r\n")  # Blank lines may close the file.
        lines = _regular_lines(block if block.endswith(b"\n") else block + b"\n", separator, width)
        if lines is None:
            return None
        rows += lines
    return rows


def _regular_lines(block: bytes, separator: str, width: int) -> int | None:
    codes = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(codes == _NEWLINE)
    starts = np.concatenate(([0], ends[:-1] + 1))
    if b"\r" in block and np.count_nonzero(codes == _RETURN) != np.sum(codes[ends - 1] == _RETURN):
        return None
    splits = codes == ord(separator)
    if b'"' in block and not _unmark_quoted(codes, splits, ends):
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


def _unmark_quoted(
    codes: NDArray[np.uint8], splits: NDArray[np.bool_], ends: NDArray[np.intp]
) -> bool:
    """Clear the separators inside quotes. False if a quote is stray or stays open past a line."""
    is_quote = codes == _QUOTE
    inside = _odd_so_far(is_quote)
    is_plain = ~(splits | is_quote | (codes == _NEWLINE) | (codes == _RETURN))
    opens_late = (is_quote & inside)[1:] & is_plain[:-1]
    closes_early = (is_quote & ~inside)[:-1] & is_plain[1:]
    splits &= ~inside
    return not (inside[ends].any() or opens_late.any() or closes_early.any())


def _odd_so_far(marks: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """A running exclusive or, done on 64 marks at a time."""
    packed = np.packbits(marks, bitorder="little").tobytes()
    words = np.frombuffer(packed + bytes(-len(packed) % 8), "<u8").copy()
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return np.unpackbits(words.view(np.uint8), count=len(marks), bitorder="little").view(np.bool_)
