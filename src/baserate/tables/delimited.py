"""Text files. A regular one goes straight to Polars, and any other is first rewritten as one."""

import csv
import functools
import io
import operator
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import numerals
from baserate.tables.content import (
    Content,
    as_text,
    has_zeros,
    in_utf8,
    opened,
    start_of,
    unpacked,
    working_copy,
)
from baserate.tables.header import ROWS_SEARCHED, UNNAMED, Header, find_header, usual_width
from baserate.tables.kinds import EMPTY, NUMBER, Kind
from baserate.tables.lines import Sign, Survey, survey_rows
from baserate.tables.names import match_names
from baserate.tables.paths import for_polars
from baserate.tables.source import Source, rows_glanced
from baserate.threads import map_threads

Numbered = tuple[int, list[str]]

_SEPARATORS = "\t;|,"  # On a tie the earlier wins, because commas also stand inside numbers.
_HEAD_BYTES, _END_BYTES = 1 << 17, 1 << 16
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
_UNSAFE = {None: [Sign.PADDED, Sign.UNTIDY], ",": [Sign.POINT], ".": []}
"""By decimal mark: Polars drops leading zeros, and among decimal commas takes 1.234 for 1,234."""
_LIKE_ZLIB = (b"x^", b"x\xda")  # Polars would try to unpack a file that starts so.


@dataclass
class _Layout:
    separator: str
    names: list[str]
    first_line: int
    """Where the data may start, from 1."""
    notes: list[str]
    numbers: dict[str, str | None]
    """As in `Source`."""


@dataclass(frozen=True)
class _Text:
    """A file as Polars is told to read it."""

    content: Content
    layout: _Layout
    lines_above: int
    quoted: bool

    def scan(self, parsed: Collection[str]) -> pl.LazyFrame:
        content, layout = self.content, self.layout
        schema: dict[str, pl.DataType] = dict.fromkeys(layout.names, pl.String())
        schema |= {name: pl.Float64() if layout.numbers[name] else pl.Int64() for name in parsed}
        return pl.scan_csv(
            content if isinstance(content, bytes) else for_polars(content),
            has_header=False,
            separator=layout.separator,
            quote_char='"' if self.quoted else None,
            skip_lines=self.lines_above,
            schema=schema,
            decimal_comma=bool(parsed) and "," in layout.numbers.values(),
            glob=False,
        )


def open_delimited(
    path: Path, reading: Reading, wanted: Mapping[str, Kind], in_memory: bool
) -> Source:
    content = unpacked(path, in_memory)
    if reading.encoding in (None, "utf-8", "utf-8-sig") and not has_zeros(content):
        with suppress(UnicodeError):
            return _open_utf8(content, path, reading, wanted, in_memory)
    content = in_utf8(content, reading.encoding, path, in_memory)
    return _open_utf8(content, path, reading, wanted, in_memory)


def _open_utf8(
    content: Content, path: Path, reading: Reading, wanted: Mapping[str, Kind], in_memory: bool
) -> Source:
    layout = _find_layout(content, reading, wanted, path)
    start = start_of(content, _HEAD_BYTES)
    text, survey, loaded = _Text(content, layout, layout.first_line - 1, b'"' in start), None, None
    if not reading.skip_footer and not start.startswith(_LIKE_ZLIB):
        survey, loaded = _survey_and_load(text, in_memory)
    if not survey or not survey.height:
        survey, loaded = Survey(quoted=True), None
        rewrite = functools.partial(_rewrite, content, layout, survey, reading, path)
        text = _Text(working_copy(rewrite, in_memory), layout, 1, True)
    elif survey.quoted and not text.quoted:
        text, loaded = replace(text, quoted=True), None

    def parse(names: Collection[str]) -> pl.LazyFrame:
        nonlocal loaded
        ready, loaded = loaded, None  # The table outlives its raw cells.
        if ready is not None and len(names) == len(layout.numbers):
            return ready.lazy().head(survey.height)
        return text.scan(names).head(survey.height)

    def place(row: int) -> str:
        return f"line {layout.first_line + row + bisect_left(survey.breaks, row):,} of {path}"

    positions = {name: position for position, name in enumerate(layout.names)}
    return Source(
        str(path),
        text.scan(()).head(survey.height),
        survey.height,
        place,
        in_memory,
        last_rows=_last_rows(text.content, layout, survey.height),
        separator=layout.separator,
        notes=layout.notes,
        tidy={name for name in positions if survey.rules_out(Sign.UNTIDY, positions[name])},
        numbers={
            name: mark
            for name, mark in layout.numbers.items()
            if all(survey.rules_out(sign, positions[name]) for sign in _UNSAFE[mark])
        },
        parse=parse,
    )


def _survey_and_load(text: _Text, in_memory: bool) -> list[Any]:
    """Most files are regular, so Polars starts on one that fits in memory while it is checked."""
    layout, jobs = text.layout, pl.thread_pool_size()
    sought = {sign for mark in layout.numbers.values() for sign in _UNSAFE[mark]}
    if len(layout.numbers) < len(layout.names):
        sought.add(Sign.UNTIDY)

    def survey(threads: int = max(jobs // 2, 1)) -> Survey | None:
        with opened(text.content) as file:
            titles = b"".join(file.readline(16 * _HEAD_BYTES) for _ in range(text.lines_above))
            if b"\r" in titles.replace(b"\r\n", b""):
                return None
            return survey_rows(file, layout.separator, len(layout.names), sought, threads)

    def load() -> pl.DataFrame | None:
        with suppress(pl.exceptions.PolarsError):
            return text.scan(layout.numbers).collect()
        layout.numbers = {}
        return None

    return map_threads(operator.call, [survey, load], jobs) if in_memory else [survey(jobs), None]


def _last_rows(content: Content, layout: _Layout, height: int) -> list[tuple[Any, ...]]:
    """Read the end of a regular file without passing over the rest."""
    width, rows = len(layout.names), []
    with opened(content) as file:
        file.seek(max(file.seek(0, io.SEEK_END) - _END_BYTES - 256 * width, 0))
        lines = file.read().decode(errors="replace").rstrip("\r\n").split("\n")
    with suppress(csv.Error):
        last = lines[-min(height, rows_glanced(width)) :]
        rows = [row for _, row in _records(last, layout.separator, strict=False) if height]
    return [tuple(cell.strip() or None for cell in row) for row in rows if len(row) == width]


def _lines(content: Content) -> Iterator[str]:
    with as_text(opened(content), "utf-8-sig") as text:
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


def _first_lines(content: Content) -> list[str]:
    """Long lines are no titles, so a few of them are enough."""
    lines, size = [], 0
    for line in islice(_lines(content), ROWS_SEARCHED):
        lines.append(line)
        if (size := size + min(len(line), _HEAD_BYTES // 12)) > _HEAD_BYTES:
            break
    return lines or [""]


def _find_layout(
    content: Content, reading: Reading, wanted: Mapping[str, Kind], path: Path
) -> _Layout:
    """The header is the first line that holds the wanted names, and its separator splits it."""
    lines = _first_lines(content)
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
    line, first = starts[header.index], header.index + (not reading.no_header)
    names = header.names(reading.no_header, f"Line {line} of {path}")
    titled = any("".join(record).strip() for _, record in head[: header.index])
    notes = [f"The table starts on line {line} of {path}. The lines above are left out."] * titled
    rows = (record for _, record in head[first:] if len(record) == len(names))
    columns = dict(zip(names, zip(*rows, strict=True), strict=False))
    # A value of --missing with a decimal comma is matched as text.
    marks = (reading.decimal or ".,").strip("," * (separator == "," or bool(reading.missing)))
    return _Layout(separator, names, starts[first], notes, _numbers(columns, wanted, marks))


def _fit(header: Header, records: list[list[str]]) -> tuple[int, bool, int]:
    rows = [record for record in records[header.index :] if any(record)]
    width = usual_width(rows)
    return header.matches, width > 1, sum(len(row) == width for row in rows)


def _numbers(
    columns: Mapping[str, Sequence[str]], wanted: Mapping[str, Kind], marks: str
) -> dict[str, str | None]:
    """The columns that start with bare numbers. Polars takes one decimal mark for a file."""
    expected = {column: wanted[name].type for name, column in match_names(wanted, columns).items()}
    free = [name for name in columns if expected.get(name, EMPTY) in (EMPTY, NUMBER)]
    whole: dict[str, str | None] = {n: None for n in free if numerals.are_whole(columns[n])}
    for mark in marks:
        if reals := [name for name in free if numerals.are_reals(columns[name], mark)]:
            return whole | dict.fromkeys(reals, mark)
    return whole


def _rewrite(
    content: Content, layout: _Layout, found: Survey, reading: Reading, path: Path, copy: IO[bytes]
) -> None:
    """Write a blank line and then the data rows in regular form, and fill in `found`."""
    text = as_text(copy)
    text.write("\n")
    writer = csv.writer(text, delimiter=layout.separator)
    records = _records(_lines(content), layout.separator, strict=True)
    rows = (row for row in records if row[0] >= layout.first_line and "".join(row[1]).strip())
    height, expected_line = 0, layout.first_line
    try:
        for line, record in _without_last(rows, reading.skip_footer or 0):
            if len(record) != len(layout.names):
                record = _fitted(record, layout.names, f"Line {line:,} of {path}")
            if line != expected_line:
                found.breaks += [height - 1] * (line - expected_line)
            writer.writerow(record)
            height, expected_line = height + 1, line + 1
    except csv.Error as error:
        raise InputError(
            f"{path} has a misplaced or unclosed quote on {error}. Correct it, or export it again."
        ) from None
    finally:
        text.detach()
    found.height = height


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
