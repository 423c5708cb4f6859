"""Text files. Polars parses them, and Python's `csv` goes through any that Polars cannot take."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.io.decoding import (
    Content,
    blocks,
    in_utf8,
    opened,
    refuse_other_formats,
    text_stream,
    unpacked,
    working_copy,
)
from baserate.tables.io.formulas import unescaped, unescaped_name
from baserate.tables.io.header import ROWS_SEARCHED, UNNAMED, Header, find_header, usual_width
from baserate.tables.io.paths import for_polars, readable
from baserate.tables.io.source import Ending, Source, ending_length

Record = tuple[int, list[str]]
"""The line on which a row starts, from 1, and its fields."""

LONGEST_LINE = 1 << 24
_SEPARATORS = "\t;|,"  # On a tie the earlier wins, because commas also stand inside numbers.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
_SPACED_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # As R writes one.
_HEAD_BYTES, _FEWEST_LINES = 1 << 17, 12
_LIKE_ZLIB = (b"x^", b"x\xda")  # Polars would try to unpack a file that starts so.


@dataclass(frozen=True)
class _TextFile:
    """A file in UTF-8, and what its first lines showed."""

    content: Content
    path: str
    separator: str
    names: list[str]
    first_line: int
    """Where the data may start."""

    def records(self) -> Iterator[Record]:
        with text_stream(opened(self.content), "utf-8-sig") as lines:
            for line, fields in _records(lines, self.separator, strict=True):
                if line >= self.first_line and "".join(fields).strip():
                    yield line, fields

    def place(self, row: int, one_line_each: bool) -> str:
        line = self.first_line + row
        if not one_line_each:
            with suppress(csv.Error, OSError):
                line, _ = next(islice(self.records(), row, None), (line, []))
        return f"line {line:,} of {self.path}"


def open_csv(file: Path, reading: Reading, wanted: Collection[str], in_memory: bool) -> Source:
    path = readable(file)
    refuse_other_formats(content := unpacked(file, in_memory), path)
    content = in_utf8(content, reading.encoding, path, in_memory)
    try:
        text, notes, repeats = _find_layout(content, reading, wanted, path)
        source = None if reading.skip_footer else _parse(text, in_memory)
        source = source or _parse_copy(text, reading.skip_footer or 0, in_memory)
    except UnicodeError:
        with text_stream(opened(content), "latin-1") as lines:
            line = next(n for n, raw in enumerate(lines, 1) if not _is_utf8(raw.encode("latin-1")))
        raise InputError(
            f"Line {line:,} of {path} is not UTF-8 text. Correct it, name the file's encoding "
            "with --encoding, or save it as CSV, Parquet or xlsx."
        ) from None
    with opened(content) as saved:
        if any(b"'" in block for block in blocks(saved)):
            cells = unescaped(pl.all())
            source.cells = source.cells.select(cells)
            source.loaded = None if source.loaded is None else source.loaded.select(cells)
    return replace(source, notes=notes, repeats=repeats)


def _is_utf8(line: bytes) -> bool:
    return line.decode(errors="ignore").encode() == line


def _find_layout(
    content: Content, reading: Reading, wanted: Collection[str], path: str
) -> tuple[_TextFile, list[str], dict[str, str]]:
    """Find the header and the separator that splits it. Return `Source`'s notes and repeats too."""
    lines = _first_lines(content, path)
    if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = "\n"
    used = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    used = [" "] if _SPACED_HEADER.fullmatch(lines[0]) else used
    readings = []
    for separator in reading.separator or (declared[1] if declared else used or ","):
        head: list[Record] = []
        with suppress(csv.Error):  # The full pass names the line.
            head.extend(_records(lines, separator, strict=False))
        rows = [fields for _, fields in head]
        if header := find_header(rows, wanted, reading.no_header):
            readings.append((_fit(header, rows), separator, header, head))
    if not readings:
        raise InputError(f"{path} is empty. Export it again.")
    _, separator, header, head = max(readings, key=lambda each: each[0])
    starts = [line for line, _ in head] + [len(lines) + 1]
    line, first = starts[header.index], header.index + (not reading.no_header)
    cells = [unescaped_name(cell) for cell in header.cells]
    has_row_names = not reading.no_header and _lacks_row_names(cells, head[first:], lines)
    header = replace(header, cells=[""] * has_row_names + cells)
    names, repeats = header.names(reading.no_header, f"Line {line} of {path}")
    titled = any("".join(fields).strip() for _, fields in head[: header.index])
    notes = [f"The table starts on line {line} of {path}. The lines above are left out."] * titled
    notes += [f"The first field of each row of {path} is read as a row name."] * has_row_names
    return _TextFile(content, path, separator, names, starts[first]), notes, repeats


def _lacks_row_names(names: list[str], records: list[Record], lines: list[str]) -> bool:
    """Recognise R's header, which has no name for the row names that start each row.

    A stray separator in every row looks the same, but leaves a key under the first name.
    """
    rows = [fields for _, fields in records[:-1] or records if any(fields)]
    if {len(row) for row in rows} != {len(names) + 1} or not any(row[-1].strip() for row in rows):
        return False
    firsts, seconds = {row[0] for row in rows}, {row[1] for row in rows}
    is_key = re.search(r"(?i:(\b|_)(id|key|no|nr|index|row))$|I[dD]$", names[0])
    is_quoted = lines[records[0][0] - 1].startswith('"')
    if len(firsts) < len(rows) or (is_key and len(seconds) < len(rows)):
        return False
    return is_quoted or all(map(str.isdigit, firsts))


def _first_lines(content: Content, path: str) -> list[str]:
    """Read the lines that may hold the header. Long lines are no titles, so a few are enough."""
    lines: list[str] = []
    with text_stream(opened(content), "utf-8-sig") as text:
        room = _HEAD_BYTES
        while room >= 0 and len(lines) < ROWS_SEARCHED and (line := text.readline(LONGEST_LINE)):
            lines.append(line)
            room -= min(len(line), _HEAD_BYTES // _FEWEST_LINES)
            if len(line) == LONGEST_LINE:
                raise InputError(
                    f"Line {len(lines)} of {path} is longer than {LONGEST_LINE >> 20} MiB. "
                    "Check that the file is a table."
                )
    return lines or [""]


def _fit(header: Header, records: list[list[str]]) -> tuple[int, bool, int]:
    rows = [fields for fields in records[header.index :] if any(fields)]
    width = usual_width(rows)
    return header.matches, width > 1, sum(len(row) == width for row in rows)


def _records(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for fields in reader:
            yield line, fields
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line:,} ({error})") from None


def _scan(content: Content, text: _TextFile, lines_above: int) -> pl.LazyFrame:
    return pl.scan_csv(
        content if isinstance(content, bytes) else for_polars(content),
        has_header=False,
        separator=text.separator,
        skip_lines=lines_above,
        schema=dict.fromkeys(text.names, pl.String()),
        glob=False,
    )


def _parse(text: _TextFile, in_memory: bool) -> Source | None:
    """Have Polars parse the file as it is. Return None if it fails, or cannot be trusted.

    Polars refuses a long row, but pads a short or blank one. Only padding leaves the file with
    fewer separators than its cells account for.
    """
    if (counts := _count_marks(text)) is None:
        return None
    separators, lines, empty_at_end = counts
    cells = _scan(text.content, text, text.first_line - 1)
    try:
        loaded = cells.collect(engine="streaming") if in_memory else None
        parsed = cells if loaded is None else loaded.lazy()
        # A row whose cells are all empty or start with a space may be blank.
        is_blank = pl.all_horizontal((pl.all() < "!").fill_null(True))
        counted = parsed.select(rows=pl.len(), blank=is_blank.sum())
        rows, blank = counted.collect(engine="streaming").row(0)
        height = rows - empty_at_end
        if inside := separators - height * (len(text.names) - 1):
            quoted = pl.all().str.count_matches(text.separator, literal=True).cast(pl.Int64).sum()
            inside -= sum(parsed.select(quoted).collect(engine="streaming").row(0))
    except pl.exceptions.PolarsError:
        return None
    if inside or blank != empty_at_end or height <= 0:
        return None
    loaded = None if loaded is None else loaded.head(height)
    return _source(text, text.content, cells.head(height), height, loaded, lines == rows)


def _count_marks(text: _TextFile) -> tuple[int, int, int] | None:
    """Count the separators, the lines and the closing empty lines below the header.

    Return None for what Polars misreads: bare returns as line ends, and spaces before a quote.
    """
    separators, lines, end = 0, 0, b""
    with opened(text.content) as file:
        above = b"".join(file.readline(LONGEST_LINE) for _ in range(text.first_line - 1))
        for block in blocks(file):
            start = b"" if end else above + block[:4096]
            if start.startswith(_LIKE_ZLIB) or re.search(rb"\r[^\n]", start):
                return None
            codes, end = np.frombuffer(block, np.uint8), end[-1024:] + block[-1024:]
            spaced = b'"' in block and ((codes[:-1] == ord(" ")) & (codes[1:] == ord('"'))).any()
            if spaced and re.search(f'[\n{re.escape(text.separator)}] +"'.encode(), b"\n" + block):
                return None
            separators += int(np.count_nonzero(codes == ord(text.separator)))
            lines += int(np.count_nonzero(codes == ord("\n")))
    closing = end[len(end.rstrip(b"\r\n")) :].count(b"\n")
    return separators, lines + (not closing), max(closing - 1, 0)


def _parse_copy(text: _TextFile, footer: int, in_memory: bool) -> Source:
    """Name the line at fault. If there is none, give Polars a copy that it can take."""
    height = 0

    def write(copy: IO[bytes]) -> None:
        nonlocal height
        stream, records = text_stream(copy), text.records()
        stream.write("\n")
        writer, held = csv.writer(stream, delimiter=text.separator), deque(islice(records, footer))
        for record in records:
            held.append(record)
            writer.writerow(_fitted(*held.popleft(), text))
            height += 1
        stream.detach()

    try:
        content = working_copy(write, in_memory)
    except csv.Error as error:
        raise InputError(
            f"{text.path} has a misplaced or unclosed quote on {error}. Correct it, or export it "
            "again."
        ) from None
    cells = (
        _scan(content, text, 1)
        if height
        else pl.LazyFrame(schema=dict.fromkeys(text.names, pl.String))
    )
    return _source(text, content, cells, height, cells.collect() if in_memory else None, False)


def _fitted(line: int, fields: list[str], text: _TextFile) -> list[str]:
    """Forgive a trailing separator in the header or in the row, and nothing else."""
    width, surplus = len(text.names), len(fields) - len(text.names)
    if surplus >= 0 and not "".join(fields[width:]).strip():
        return fields[:width]
    if surplus < 0 and all(name.startswith(UNNAMED) for name in text.names[len(fields) :]):
        return fields + [""] * -surplus
    advice = (
        "Put quotes around a value that holds the separator, or name another with --separator."
        if surplus > 0
        else "The file may be cut short. Complete the line, or drop a footer with --skip-footer."
    )
    raise InputError(
        f"Line {line:,} of {text.path} should have {width} fields, and has {len(fields)}. {advice}"
    )


def _source(
    text: _TextFile,
    content: Content,
    cells: pl.LazyFrame,
    height: int,
    loaded: pl.DataFrame | None,
    one_line_each: bool,
) -> Source:
    width, rows = len(text.names), []
    with opened(content) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - (1 << 16) - 256 * width, 0))
        lines = file.read().decode(errors="replace").rstrip("\r\n").split("\n")
    with suppress(csv.Error):
        last = lines[::-1][: min(height, ending_length(width))][::-1]
        rows = [fields for _, fields in _records(last, text.separator, strict=False)]
    ending = [[cell.strip() or None for cell in row] for row in rows if len(row) == width]
    place = partial(text.place, one_line_each=one_line_each)
    endings = [Ending(0, height, ending)]
    return Source(
        text.path, cells, height, place, loaded is not None, text.separator, endings, loaded=loaded
    )
