"""Copy an irregular text file into regular form, or say which line stands in the way."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import IO

from baserate.errors import InputError
from baserate.tables.io.csv_layout import CsvLayout, Numbered, records_of
from baserate.tables.io.csv_lines import Survey
from baserate.tables.io.decoding import Content, as_text, opened
from baserate.tables.io.header import UNNAMED


def rewrite(
    content: Content, layout: CsvLayout, found: Survey, footer: int, path: str, copy: IO[bytes]
) -> None:
    """Write a blank line and then the data rows in regular form, and fill in `found`."""
    lines, text = as_text(opened(content), "utf-8-sig"), as_text(copy)
    text.write("\n")
    writer = csv.writer(text, delimiter=layout.separator)
    records = records_of(lines, layout.separator, strict=True)
    rows = (row for row in records if row[0] >= layout.first_line and "".join(row[1]).strip())
    height, expected_line = 0, layout.first_line
    try:
        for line, record in _without_last(rows, footer):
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
        lines.close()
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
