"""Text files. A regular one goes straight to Polars, and any other is first rewritten as one."""

import csv
import io
from bisect import bisect_left
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from baserate.options.reading import Reading
from baserate.tables.io.csv_layout import CsvLayout, find_layout, records_of
from baserate.tables.io.csv_lines import LONGEST_ROW, Sign, Survey, survey_rows
from baserate.tables.io.csv_rewrite import rewrite
from baserate.tables.io.decoding import (
    Content,
    has_zeros,
    in_utf8,
    opened,
    start_of,
    unpacked,
    working_copy,
)
from baserate.tables.io.paths import for_polars, readable
from baserate.tables.io.source import Source, rows_glanced
from baserate.tables.kinds import Kind

_GLANCE_BYTES = 1 << 16
_UNTIDY = [Sign.SPACES, Sign.ACCENTS]
_UNSAFE = {None: [Sign.PADDED, Sign.SPACES], ",": [Sign.POINT], ".": []}
"""By decimal mark: Polars drops leading zeros, and among decimal commas takes 1.234 for 1,234."""
_LIKE_ZLIB = (b"x^", b"x\xda")  # Polars would try to unpack a file that starts so.


def open_delimited(
    file: Path, reading: Reading, wanted: Mapping[str, Kind], in_memory: bool
) -> Source:
    content, path = unpacked(file, in_memory), readable(file)
    if reading.encoding in (None, "utf-8", "utf-8-sig") and not has_zeros(content):
        with suppress(UnicodeError):
            return _open_utf8(content, path, reading, wanted, in_memory)
    content = in_utf8(content, reading.encoding, path, in_memory)
    return _open_utf8(content, path, reading, wanted, in_memory)


def _open_utf8(
    content: Content, path: str, reading: Reading, wanted: Mapping[str, Kind], in_memory: bool
) -> Source:
    layout = find_layout(content, reading, wanted, path)
    text = _Text(content, layout, layout.first_line - 1, dict(layout.numbers))
    if reading.skip_footer or not text.check(load=in_memory):
        found = Survey(quoted=True)
        write = partial(rewrite, content, layout, found, reading.skip_footer or 0, path)
        text = _Text(working_copy(write, in_memory), layout, 1, dict(layout.numbers), found)
    survey, positions = text.survey, {name: at for at, name in enumerate(layout.names)}

    def place(row: int) -> str:
        return f"line {layout.first_line + row + bisect_left(survey.breaks, row):,} of {path}"

    return Source(
        path,
        text.scan(()).head(survey.height),
        survey.height,
        place,
        in_memory,
        last_rows=text.last_rows(),
        separator=layout.separator,
        notes=layout.notes,
        repeats=layout.repeats,
        tidy={name for name in positions if survey.rules_out(_UNTIDY, positions[name])},
        numbers={
            n: m for n, m in text.numbers.items() if survey.rules_out(_UNSAFE[m], positions[n])
        },
        parse=text.parse,
    )


@dataclass
class _Text:
    """A file as Polars reads it."""

    content: Content
    layout: CsvLayout
    lines_above: int
    numbers: dict[str, str | None]
    survey: Survey = field(default_factory=Survey)
    _loaded: pl.DataFrame | None = None

    def check(self, load: bool) -> bool:
        """Whether the file is regular. Most are, so Polars may `load` it in the meantime."""
        start, jobs = start_of(self.content, _GLANCE_BYTES), pl.thread_pool_size()
        if start.startswith(_LIKE_ZLIB):
            return False
        self.survey = expected = Survey(quoted=b'"' in start)
        # Polars panics on a number that is just an opening quote, as where a file is cut short.
        load &= jobs > 1 and not self._end().endswith((self.layout.separator + '"', '\n"'))
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(self._load) if load else None
            found = self._survey(jobs // 2 if loading else jobs)
        if found is None or not found.height:
            return False
        self.survey = found
        if loading and expected.quoted >= found.quoted:
            self._loaded = loading.result()
            self.numbers = {} if self._loaded is None else self.numbers
        return True

    def parse(self, numbers: Collection[str]) -> pl.LazyFrame:
        loaded, self._loaded = self._loaded, None  # The table outlives its raw cells.
        if loaded is None or len(numbers) < len(self.numbers):
            return self.scan(numbers).head(self.survey.height)
        return loaded.lazy().head(self.survey.height)

    def scan(self, numbers: Collection[str]) -> pl.LazyFrame:
        schema: dict[str, pl.DataType] = dict.fromkeys(self.layout.names, pl.String())
        schema |= {name: pl.Float64() if self.numbers[name] else pl.Int64() for name in numbers}
        return pl.scan_csv(
            self.content if isinstance(self.content, bytes) else for_polars(self.content),
            has_header=False,
            separator=self.layout.separator,
            quote_char='"' if self.survey.quoted else None,
            skip_lines=self.lines_above,
            schema=schema,
            decimal_comma=any(self.numbers[name] == "," for name in numbers),
            glob=False,
        )

    def last_rows(self) -> list[tuple[Any, ...]]:
        width, rows = len(self.layout.names), []
        lines = self._end().split("\n")
        last = lines[::-1][: min(self.survey.height, rows_glanced(width))][::-1]
        with suppress(csv.Error):
            rows = [row for _, row in records_of(last, self.layout.separator, strict=False)]
        return [tuple(cell.strip() or None for cell in row) for row in rows if len(row) == width]

    def _end(self) -> str:
        with opened(self.content) as file:
            size = file.seek(0, io.SEEK_END)
            file.seek(max(size - _GLANCE_BYTES - 256 * len(self.layout.names), 0))
            return file.read().decode(errors="replace").rstrip("\r\n")

    def _load(self) -> pl.DataFrame | None:
        with suppress(pl.exceptions.PolarsError):
            return self.scan(self.numbers).collect()
        return None

    def _survey(self, jobs: int) -> Survey | None:
        width = len(self.layout.names)
        sought = {sign for mark in self.numbers.values() for sign in _UNSAFE[mark]}
        sought.update(_UNTIDY if len(self.numbers) < width else ())
        with opened(self.content) as file:
            titles = b"".join(file.readline(LONGEST_ROW) for _ in range(self.lines_above))
            if b"\r" in titles.replace(b"\r\n", b""):
                return None
            return survey_rows(file, self.layout.separator, width, sought, jobs)
