"""The bytes of a text file: unpacked, in UTF-8, and in a working copy if they had to change."""

import functools
import gzip
import io
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from baserate.errors import InputError

Content = Path | bytes

GZIP = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_BLOCK = 1 << 18


def opened(content: Content) -> io.BytesIO | io.BufferedReader:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def text_stream(file: IO[bytes], encoding: str = "utf-8") -> io.TextIOWrapper:
    return io.TextIOWrapper(file, encoding, newline="")


def working_copy(write: Callable[[IO[bytes]], object], in_memory: bool) -> Content:
    if in_memory:
        write(buffer := io.BytesIO())
        return buffer.getvalue()
    try:
        with tempfile.NamedTemporaryFile(dir=_scratch_folder().name, delete=False) as file:
            write(file)
    except gzip.BadGzipFile:
        raise
    except OSError as error:
        raise no_room(error) from None
    return Path(file.name)


def no_room(error: OSError) -> InputError:
    return InputError(
        f"Cannot keep a working copy in {tempfile.gettempdir()}: {error.strerror or error}. "
        "Make room there, or name another folder in TMPDIR."
    )


@functools.cache
def _scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """A private folder that goes when Python exits, since a query can outlive its table."""
    return tempfile.TemporaryDirectory(prefix="baserate-")


def unpacked(path: Path, in_memory: bool) -> Content:
    """Unpack gzip once, and not again for each pass."""
    if signature(path)[:2] != GZIP:
        return path
    with gzip.open(path) as packed:
        return working_copy(functools.partial(shutil.copyfileobj, packed), in_memory)


def signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(file.read, _BLOCK), b"")


def in_utf8(content: Content, encoding: str | None, path: str, in_memory: bool) -> Content:
    """Recode the text if it is not UTF-8 already."""
    encoding = encoding or _encoding_of(_excerpt(content))
    if encoding in ("utf_8", "utf-8", "utf-8-sig"):
        return content

    def write(copy: IO[bytes]) -> None:
        with text_stream(opened(content), encoding) as text:
            while piece := text.read(_BLOCK):
                copy.write(piece.encode())

    try:
        return working_copy(write, in_memory)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding} text. Name its encoding with --encoding, or save it as "
            "CSV, Parquet or xlsx."
        ) from None


def _encoding_of(excerpt: bytes) -> str:
    """Take the first match that has separators or line ends, and is not full of zero bytes.

    The library ranks its matches by how much each looks like prose, which a table does not.
    """
    from charset_normalizer import CharsetMatch, from_bytes

    def rank(match: CharsetMatch) -> tuple[int, int]:
        text = str(match)[:4096]
        marks = any(mark in text for mark in "\r\n,;\t|") - (8 * text.count("\0") > len(text))
        return -marks, _ENCODINGS.index(match.encoding)

    matches = from_bytes(excerpt, 1, 64, math.inf, _ENCODINGS, preemptive_behaviour=False)
    return min(matches, key=rank).encoding if matches else "utf_8"


def _excerpt(content: Content) -> bytes:
    """Take whole lines from where a file is first more than ASCII, as it may not fit in memory."""
    with opened(content) as file:
        if file.seek(0, io.SEEK_END) > 2 * _BLOCK:
            file.seek(0)
            starts = (n * _BLOCK for n, block in enumerate(blocks(file)) if not block.isascii())
            file.seek(next(starts, 0))
            lines = file.read(_BLOCK) + file.readline(_BLOCK)
            return lines + bytes(len(lines) % 2)  # In UTF-16 a line end has two bytes.
        file.seek(0)
        return file.read()
