"""Give every column its type, by the same rules in memory and on a stream."""

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables.io.source import Source
from baserate.tables.kinds import (
    BOOLEAN,
    DATE,
    EMPTY,
    NUMBER,
    OTHER,
    TEXT,
    TIME,
    InferredType,
    Kind,
    as_text,
    is_tidy,
    tidy_text,
    type_of,
)
from baserate.tables.parsing import dates
from baserate.tables.parsing.confirming import guess_and_confirm
from baserate.tables.parsing.type_inference import decide

_ANY = Kind()
_BLANK_TYPES = {NUMBER: pl.Float64(), DATE: pl.Datetime("us"), BOOLEAN: pl.Boolean()}


def convert(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
) -> tuple[pl.LazyFrame, dict[str, InferredType]]:
    """Return the typed columns of `schema`, and what was found in each."""
    numbers = {
        n: InferredType(Kind(NUMBER, mark)) for n, mark in source.numbers.items() if n in schema
    }
    if numbers:
        with suppress(InputError, pl.exceptions.ComputeError):  # Some cell is no plain number.
            return _convert(source, schema, expected, reading, numbers)
    return _convert(source, schema, expected, reading, {})


def _convert(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
    numbers: dict[str, InferredType],
) -> tuple[pl.LazyFrame, dict[str, InferredType]]:
    cells = source.parsed(numbers)
    if not source.in_memory:
        cells = cells.select(list(schema))
    elif source.separator:
        cells = source.run(cells).lazy()
    findings, written, (tidy, blank) = dict(numbers), {}, _tidy_and_blank(cells, source)
    for name in (name for name in schema if name not in numbers):
        kind = expected.get(name, _ANY)
        if finding := _known(name, schema[name], kind, reading, name in tidy):
            findings[name] = finding
        elif not source.height or (name in blank and kind.type in _BLANK_TYPES):
            findings[name] = _without_cells(kind)
        else:
            written[name] = kind
    texts = [as_text(pl.col(name), schema[name]) for name in written if schema[name] != pl.String]
    cells = _without_words(cells.with_columns(texts) if texts else cells, reading.missing)
    if (unchecked := () if source.in_memory else numbers) or written:
        cells, fits = guess_and_confirm(cells, written, unchecked, source, reading)
        findings |= decide(cells, written, fits, findings.values(), source, reading)
    findings = {name: findings[name] for name in schema}
    return _without_numbers(_applied(cells, findings, source), reading.missing), findings


def _tidy_and_blank(cells: pl.LazyFrame, source: Source) -> tuple[set[str], set[str]]:
    """Columns that need no work. Of a few rows, Python sees that before Polars has planned it."""
    if not source.is_tiny:
        return source.tidy, set()
    columns = source.run(cells).get_columns()
    return (
        {c.name for c in columns if c.dtype == pl.String and all(map(is_tidy, c.to_list()))},
        {c.name for c in columns if c.null_count() == source.height},
    )


def _applied(
    cells: pl.LazyFrame, findings: Mapping[str, InferredType], source: Source
) -> pl.LazyFrame:
    """The values, with NaN as null. In memory, a column costs nothing unless it changes."""
    if changed := [f.values.alias(n) for n, f in findings.items() if f.values is not None]:
        cells = cells.with_columns(changed)
    if not source.in_memory:
        return cells.with_columns(pl.selectors.float().fill_nan(None))
    columns = source.run(cells).get_columns()[: len(findings)]
    return pl.DataFrame([c.fill_nan(None) if _may_hold_nan(c) else c for c in columns]).lazy()


def _may_hold_nan(column: pl.Series) -> bool:
    return column.dtype.is_float() and math.isnan(column.sum())


def _known(
    name: str, dtype: pl.DataType, expected: Kind, reading: Reading, tidy: bool
) -> InferredType | None:
    """The finding for a column whose cells need not be looked at."""
    found, wanted = type_of(dtype), expected.type
    if found == OTHER:
        if wanted in (EMPTY, OTHER) and not (dtype.is_nested() or dtype in (pl.Object, pl.Binary)):
            return InferredType(Kind(OTHER))
        parse_errors = f"Column {name!r} holds {dtype}. Turn it into numbers, dates or text."
        return InferredType(Kind(OTHER), parse_errors=parse_errors)
    if wanted == TEXT:
        return InferredType(Kind(TEXT), None if tidy else tidy_text(as_text(pl.col(name), dtype)))
    agrees = wanted in (EMPTY, OTHER, found) or (
        wanted == TIME and (found == DATE or dtype.is_float())
    )
    if dtype == pl.String or not agrees:
        return None
    if found == DATE:
        zone = reading.time_zone or expected.time_zone
        aware = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
        values = dates.on_clock(pl.col(name), zone := zone or "UTC") if aware else None
        return InferredType(Kind(DATE, time_zone=zone), values)
    if found == EMPTY or dtype.is_decimal():
        return InferredType(Kind(found), pl.col(name).cast(pl.Float64))
    return InferredType(Kind(found))


def _without_cells(expected: Kind) -> InferredType:
    """With no cells to look at, a column is what it was expected to be."""
    kind = replace(expected, type=DATE) if expected.type == TIME else expected
    return InferredType(kind, pl.lit(None, _BLANK_TYPES.get(kind.type, pl.String())))


def _without_words(cells: pl.LazyFrame, missing: Collection[str]) -> pl.LazyFrame:
    if not missing:
        return cells
    text = (pl.selectors.string(include_categorical=True) | pl.selectors.enum()).as_expr()
    spelling = text.cast(pl.String).str.strip_chars().str.to_lowercase()
    is_blank = spelling.is_in([word.strip().lower() for word in missing])
    return cells.with_columns(pl.when(~is_blank).then(text))


def _without_numbers(typed: pl.LazyFrame, missing: Collection[str]) -> pl.LazyFrame:
    if not missing:
        return typed
    blanks = pl.Series(list(missing)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    number = pl.selectors.numeric().as_expr()
    return typed.with_columns(pl.when(~number.cast(pl.Float64).is_in(blanks)).then(number))
