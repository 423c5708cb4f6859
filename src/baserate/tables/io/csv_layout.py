"""What the first lines of a text file show: its separator, its header and its bare numbers."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.io.csv_lines import LONGEST_ROW
from baserate.tables.io.decoding import Content, as_text, opened
from baserate.tables.io.header import ROWS_SEARCHED, Header, find_header, usual_width
from baserate.tables.kinds import EMPTY, NUMBER, Kind
from baserate.tables.names import match_names
from baserate.tables.parsing import numbers

Numbered = tuple[int, list[str]]

_SEPARATORS = "\t;|,"  # On a tie the earlier wins, because commas also stand inside numbers.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
_HEAD_BYTES, _FEWEST_LINES = 1 << 17, 12


@dataclass(frozen=True)
class CsvLayout:
    """`notes`, `repeats` and `numbers` are as in `Source`."""

    separator: str
    names: list[str]
    first_line: int
    """Where the data may start, from 1."""
    notes: list[str]
    repeats: dict[str, str]
    numbers: dict[str, str | None]


def find_layout(
    content: Content, reading: Reading, wanted: Mapping[str, Kind], path: str
) -> CsvLayout:
    """The header is the first line that holds the wanted names, and its separator splits it."""
    lines = _first_lines(content, path)
    if declared := _SEPARATOR_LINE.fullmatch(lines[0]):
        lines[0] = "\n"
    used = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    readings = []
    for separator in reading.separator or (declared[1] if declared else used or ","):
        head: list[Numbered] = []
        with suppress(csv.Error):  # The full pass names the line.
            head.extend(records_of(lines, separator, strict=False))
        records = [record for _, record in head]
        if header := find_header(records, wanted, reading.no_header):
            readings.append((_fit(header, records), separator, header, head))
    if not readings:
        raise InputError(f"{path} is empty. Export it again.")
    _, separator, header, head = max(readings, key=lambda each: each[0])
    starts = [line for line, _ in head] + [len(lines) + 1]
    line, first = starts[header.index], header.index + (not reading.no_header)
    names, repeats = header.names(reading.no_header, f"Line {line} of {path}")
    titled = any("".join(record).strip() for _, record in head[: header.index])
    notes = [f"The table starts on line {line} of {path}. The lines above are left out."] * titled
    rows = (record for _, record in head[first:] if len(record) == len(names))
    columns = dict(zip(names, zip(*rows, strict=True), strict=False))
    # A value of --missing with a decimal comma is matched as text.
    marks = (reading.decimal or ".,").strip("," * (separator == "," or bool(reading.missing)))
    return CsvLayout(
        separator, names, starts[first], notes, repeats, _numbers(columns, wanted, marks)
    )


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
    whole: dict[str, str | None] = {n: None for n in free if numbers.are_whole(columns[n])}
    for mark in marks:
        if reals := [name for name in free if numbers.are_reals(columns[name], mark)]:
            return whole | dict.fromkeys(reals, mark)
    return whole


def records_of(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Numbered]:
    """Each record with the line on which it starts."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(f"line {line:,} ({error})") from None


def _first_lines(content: Content, path: str) -> list[str]:
    """Long lines are no titles, so a few of them are enough."""
    lines: list[str] = []
    with as_text(opened(content), "utf-8-sig") as text:
        room = _HEAD_BYTES
        while room >= 0 and len(lines) < ROWS_SEARCHED and (line := text.readline(LONGEST_ROW)):
            lines.append(line)
            room -= min(len(line), _HEAD_BYTES // _FEWEST_LINES)
            if len(line) == LONGEST_ROW:
                raise InputError(
                    f"Line {len(lines)} of {path} is longer than {LONGEST_ROW >> 20} MiB. "
                    "Check that the file is a table."
                )
    return lines or [""]
