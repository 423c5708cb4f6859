"""Text files. A regular one goes straight to Polars, and any other is first rewritten as one."""

import csv
import functools
import gzip
import io
import re
import shutil
import tempfile
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.header import ROWS_SEARCHED, UNNAMED, Header, find_header, usual_width
from baserate.tables.lines import blocks, count_regular_rows, is_utf8
from baserate.tables.source import LAST_ROWS, Source

Content = Path | bytes
Numbered = tuple[int, list[str]]

_SEPARATORS = "\t;|,"  # On a tie the earlier wins, because commas also stand inside numbers.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_END_BYTES = 2048
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)


@dataclass
class _Layout:
    separator: str
    names: list[str]
    first_line: int
    """Where the data may start, from 1."""
    notes: list[str]
    shifts: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of a row and its line, wherever a row does not follow on the next line."""

    def line(self, row: int) -> int:
        known = [(0, self.first_line), *self.shifts]
        start, line = known[bisect_right(known, row, key=lambda pair: pair[0]) - 1]
        return line + row - start


def open_delimited(
    path: Path, reading: Reading, wanted: Collection[str], in_memory: bool
) -> Source:
    content = _unpacked(path, in_memory)
    with _open(content) as file:
        encoding = reading.encoding or _encoding(islice(blocks(file), 1), path)
    layout = _find_layout(content, encoding, reading, wanted, path)
    skipped, height = layout.first_line - 1, None
    if encoding in ("utf-8", "utf-8-sig", "ascii") and not reading.skip_footer:
        opener, width = functools.partial(_open, content), len(layout.names)
        height = count_regular_rows(opener, skipped, layout.separator, width, pl.thread_pool_size())
    if not height:
        with _open(content) as file:
            encoding = reading.encoding or _encoding(blocks(file), path)
        rewrite = functools.partial(_rewrite, content, encoding, layout, reading, path)
        (content, height), skipped = _scratch(rewrite, in_memory), 0

    def scan(floats: Collection[str]) -> pl.LazyFrame:
        return pl.scan_csv(
            content,
            has_header=False,
            separator=layout.separator,
            skip_lines=skipped,
            schema={name: pl.Float64 if name in floats else pl.String for name in layout.names},
            glob=False,
        ).head(height)

    def place(row: int) -> str:
        return f"line {layout.line(row):,} of {path}"

    end = _last_rows(content, layout, height)
    return Source(str(path), scan, height, place, in_memory, end, layout.separator, layout.notes)


def _last_rows(content: Content, layout: _Layout, height: int) -> pl.DataFrame:
    """Read the end of a regular file without passing over the rest."""
    with _open(content) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - _END_BYTES * len(layout.names), 0))
        lines = file.read().decode(errors="replace").rstrip("\r\n").split("\n")
    rows = []
    with suppress(csv.Error):
        records = _records(lines[-min(height, LAST_ROWS) :], layout.separator, strict=False)
        rows = [row for _, row in records if len(row) == len(layout.names) and height]
    cells = [[cell.strip() or None for cell in row] for row in rows]
    return pl.DataFrame(cells, dict.fromkeys(layout.names, pl.String), orient="row")


def _open(content: Content) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


@functools.cache
def _scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """A private folder that goes when Python exits, since a query can outlive its table."""
    return tempfile.TemporaryDirectory(prefix="baserate-")


def _scratch(write: Callable[[IO[bytes]], int], in_memory: bool) -> tuple[Content, int]:
    if in_memory:
        count = write(buffer := io.BytesIO())
        return buffer.getvalue(), count
    with tempfile.NamedTemporaryFile(dir=_scratch_folder().name, delete=False) as file:
        return Path(file.name), write(file)


def _unpacked(path: Path, in_memory: bool) -> Content:
    """Unpack gzip once, and not again for each pass."""

    def unpack(target: IO[bytes]) -> int:
        with gzip.open(path) as packed:
            shutil.copyfileobj(packed, target)
        return target.tell()

    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    return _scratch(unpack, in_memory)[0] if is_packed else path


def _encoding(pieces: Iterable[bytes], path: Path) -> str:
    telling = next((block for block in pieces if not is_utf8(block)), None)
    if telling is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    whole_units = telling[: len(telling) // 2 * 2] if b"\0" in telling else telling
    if match := from_bytes(whole_units, cp_isolation=_ENCODINGS, threshold=1.0).best():
        return match.encoding
    raise _not_text(path, "UTF-8, UTF-16 or cp1252")


def _not_text(path: Path, encoding: str) -> InputError:
    return InputError(
        f"{path} is not {encoding} text. Name its encoding with --encoding, "
        "or save it as CSV, Parquet or xlsx."
    )


def _lines(content: Content, encoding: str, errors: str = "strict") -> Iterator[str]:
    with io.TextIOWrapper(_open(content), encoding, errors, newline="") as text:
        yield text.readline().removeprefix("\ufeff")
        yield from text


def _records(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Numbered]:
    """Each record with the line on which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line:,} ({error})") from None


def _find_layout(
    content: Content, encoding: str, reading: Reading, wanted: Collection[str], path: Path
) -> _Layout:
    """The header is the first line that holds the wanted names, and its separator splits it."""
    lines = list(islice(_lines(content, encoding, "replace"), ROWS_SEARCHED))
    if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = "\n"
    used = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    readings = []
    for separator in reading.separator or (declared[1] if declared else used or ","):
        head: list[Numbered] = []
        with suppress(csv.Error):  # The full pass names the line.
            head.extend(_records(lines, separator, strict=False))
        records = [record for _, record in head]
        if header := find_header(records, wanted, reading.no_header):
            readings.append((_fit(header, records), separator, header, head))
    if not readings:
        raise InputError(f"{path} is empty. Export it again.")
    _, separator, header, head = max(readings, key=lambda each: each[0])
    starts = [line for line, _ in head] + [len(lines) + 1]
    line = starts[header.index]
    names = header.names(reading.no_header, f"Line {line} of {path}")
    titled = any("".join(record).strip() for _, record in head[: header.index])
    notes = [f"The table starts on line {line} of {path}. The lines above are left out."] * titled
    return _Layout(separator, names, starts[header.index + (not reading.no_header)], notes)


def _fit(header: Header, records: list[list[str]]) -> tuple[int, bool, int]:
    rows = [record for record in records[header.index :] if any(record)]
    width = usual_width(rows)
    return header.matches, width > 1, sum(len(row) == width for row in rows)


def _rewrite(
    content: Content, encoding: str, layout: _Layout, reading: Reading, path: Path, copy: IO[bytes]
) -> int:
    """Write the data rows as regular UTF-8, note their lines in `layout`, and count them."""
    text = io.TextIOWrapper(copy, "utf-8", newline="")
    writer = csv.writer(text, delimiter=layout.separator)
    records = _records(_lines(content, encoding), layout.separator, strict=True)
    rows = (row for row in records if row[0] >= layout.first_line and "".join(row[1]).strip())
    height, expected_line = 0, layout.first_line
    try:
        for line, record in _without_last(rows, reading.skip_footer or 0):
            if len(record) != len(layout.names):
                record = _fitted(record, layout.names, f"Line {line:,} of {path}")
            if line != expected_line:
                layout.shifts.append((height, line))
            writer.writerow(record)
            height, expected_line = height + 1, line + 1
    except UnicodeError:
        raise _not_text(path, encoding) from None
    except csv.Error as error:
        raise InputError(
            f"{path} has a misplaced or unclosed quote on {error}. Correct it, or export it again."
        ) from None
    finally:
        text.detach()
    return height


def _without_last(rows: Iterator[Numbered], count: int) -> Iterator[Numbered]:
    held = deque(islice(rows, count))
    for row in rows:
        held.append(row)
        yield held.popleft()


def _fitted(record: list[str], names: list[str], where: str) -> list[str]:
    """Forgive a trailing separator in the header or in the row, and nothing else."""
    surplus = len(record) - len(names)
    if surplus > 0 and not "".join(record[len(names) :]).strip():
        return record[: len(names)]
    if surplus < 0 and all(name.startswith(UNNAMED) for name in names[len(record) :]):
        return record + [""] * -surplus
    advice = (
        "Put quotes around a value that holds the separator, or name another with --separator."
        if surplus > 0
        else "The file may be cut short. Complete the line, or drop a footer with --skip-footer."
    )
    raise InputError(f"{where} should have {len(names)} fields, and has {len(record)}. {advice}")
