"""The bytes of a text file: unpacked, in UTF-8, and in a working copy if they had to change."""

import functools
import gzip
import io
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from baserate.errors import InputError

Content = Path | bytes

GZIP = b"\x1f\x8b"
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_BLOCK = 1 << 19


def opened(content: Content) -> io.BytesIO | io.BufferedReader:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def start_of(content: Content, size: int) -> bytes:
    with opened(content) as file:
        return file.read(size)


def as_text(file: IO[bytes], encoding: str = "utf-8") -> io.TextIOWrapper:
    return io.TextIOWrapper(file, encoding, newline="")


def working_copy(write: Callable[[IO[bytes]], Any], in_memory: bool) -> Content:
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
    if start_of(path, 2) != GZIP:
        return path
    with gzip.open(path) as packed:
        return working_copy(functools.partial(shutil.copyfileobj, packed), in_memory)


def has_zeros(content: Content) -> bool:
    """UTF-16 without a byte-order mark would pass as UTF-8, but for its zero bytes."""
    start = start_of(content, 4096)
    return start.count(b"\0") > len(start) // 8


def in_utf8(content: Content, encoding: str | None, path: str, in_memory: bool) -> Content:
    def write(copy: IO[bytes]) -> None:
        with as_text(opened(content), encoding or _detected(content)) as text:
            while piece := text.read(_BLOCK):
                copy.write(piece.encode())

    try:
        return working_copy(write, in_memory)
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8, UTF-16 or cp1252'} text. Name its encoding with "
            "--encoding, or save it as CSV, Parquet or xlsx."
        ) from None


def _detected(content: Content) -> str:
    """Judge by the first block that is more than ASCII."""
    from charset_normalizer import from_bytes

    with opened(content) as file:
        blocks = iter(functools.partial(file.read, _BLOCK), b"")
        telling = next((block for block in blocks if b"\0" in block or not block.isascii()), b"")
    match = from_bytes(telling, cp_isolation=_ENCODINGS, threshold=1.0).best()
    return match.encoding if match else "utf-8"
