"""The bytes of a text file: unpacked, in UTF-8, and in a working copy if they had to change."""

import bz2
import codecs
import functools
import gzip
import io
import lzma
import math
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from baserate.errors import InputError

Content = Path | bytes

_GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
_OTHER_FORMATS = {
    "an ARFF file": rb"(?i)(?:\s|%.*\n)*@relation\s",
    "a JSON file": rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:',
    "an HTML or XML file": rb"(?i)\s*<(?:\?xml|!doctype|html|table)[\s>]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0|\xff{4}",
    "a packed Parquet file": rb"PAR1\x15",
    "an encrypted Parquet file": rb"PARE[^\t-~]",
    "a packed workbook": ZIP,
    "an ORC file": rb"ORC[\s\S]{0,40}\0",
    "an Avro file": rb"Obj\x01",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb"(?s).{8}DUCK.\0",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05]",
    "an R data file": rb"RD[XA][23]\n|X\n\0\0",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}",
    "a Stata file": rb"<stata_dta>",
    "a PDF file": rb"%PDF-",
    "a Zstandard, 7z, RAR or tar archive": rb"(?s)\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar",
}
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
    """Unpack an archive once, and not again for each pass."""
    start = signature(path)
    if (unpack := next((f for mark, f in _PACKERS.items() if re.match(mark, start)), None)) is None:
        return path
    with unpack(path) as packed:
        return working_copy(functools.partial(shutil.copyfileobj, packed), in_memory)


def unpacked_size(path: Path) -> int:
    """Estimate the size of a file's text."""
    size, start = path.stat().st_size, signature(path)
    if start.startswith(ZIP) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    if start.startswith(_GZIP):
        with path.open("rb") as packed:
            packed.seek(max(size - 4, 0))  # The size stored there wraps at 4 GiB.
            return max(3 * size, int.from_bytes(packed.read(), "little"))
    return size * (10 if any(re.match(mark, start) for mark in _PACKERS) else 1)


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        # macOS adds records of its own to an archive.
        names = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
        if len(names) != 1:
            raise InputError(
                f"{path} is a zip archive of {len(names)} files, and baserate reads one. Unpack "
                "it, and name the file or the folder."
            )
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # A password, or a method that Python lacks.
            raise InputError(f"Cannot open the zip archive {path} ({error}). Unpack it.") from None


_PACKERS: dict[bytes, Callable[[Path], IO[bytes] | io.BufferedIOBase]] = {
    _GZIP: gzip.open,
    ZIP: _open_zip,
    b"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
UNPACKING_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError)


def refuse_other_formats(content: Content, path: str) -> None:
    """Name a format that is not read, so that a sound file is never called damaged."""
    with opened(content) as file:
        start = file.read(_BLOCK // 4).removeprefix(codecs.BOM_UTF8)
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InputError(
                f"{path} is {name}, which baserate does not read. Save it as CSV, Parquet or xlsx, "
                "or load it in Python and pass the frame."
            )


def signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(file.read, _BLOCK), b"")


def in_utf8(content: Content, encoding: str | None, path: str, in_memory: bool) -> Content:
    """Recode the text if it is not UTF-8 already."""
    asked, encoding = encoding, encoding or _encoding_of(_excerpt(content))
    if encoding in ("utf_8", "utf-8", "utf-8-sig") or (
        not asked and encoding == "cp1252" and _is_mostly_utf8(content)
    ):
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
    """Take the first match that could be a table.

    The library ranks its matches by how much each looks like prose, which a table does not.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(excerpt, 1, 64, math.inf, _ENCODINGS, preemptive_behaviour=False)
    tables = [match.encoding for match in matches if _is_tabular(str(match)[:4096])]
    return min(tables, key=_ENCODINGS.index, default="utf_8")


def _is_tabular(text: str) -> bool:
    return any(mark in text for mark in "\r\n,;\t|") and 8 * text.count("\0") <= len(text)


def _is_mostly_utf8(content: Content) -> bool:
    """Tell UTF-8 with a damaged character from cp1252, as which all its accents would be wrong."""
    lead = 0
    with text_stream(opened(content)) as text:
        text.reconfigure(errors="replace")
        while piece := text.read(_BLOCK):
            lead += len(piece) - len(piece.encode("ascii", "ignore")) - 2 * piece.count("\ufffd")
    return lead >= 0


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
