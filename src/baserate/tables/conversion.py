"""Give every column its type, by the same rules in memory and on a stream."""

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import dates, role
from baserate.tables.census import take_census
from baserate.tables.engine import collect
from baserate.tables.guessing import Guess, guess
from baserate.tables.judging import Habits, Judge, only
from baserate.tables.kinds import (
    BOOLEAN,
    DATE,
    EMPTY,
    NUMBER,
    OTHER,
    TEXT,
    TIME,
    Finding,
    Kind,
    as_text,
    is_tidy,
    tidy_text,
    type_of,
)
from baserate.tables.source import Source

_SAMPLE_ROWS, _FEW_ROWS = 1000, 200
_ANY = Kind()


def convert(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    """Return the typed columns of `schema`, and what was found in each."""
    numbers = {n: Finding(Kind(NUMBER, mark)) for n, mark in source.numbers.items() if n in schema}
    if numbers:
        with suppress(InputError, pl.exceptions.ComputeError):  # Some cell is no plain number.
            return _convert(source, schema, expected, reading, numbers)
    return _convert(source, schema, expected, reading, {})


def _convert(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
    numbers: dict[str, Finding],
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    cells = source.parsed(numbers)
    if not source.in_memory:
        cells = cells.select(list(schema))
    elif source.separator:
        cells = _run(cells, source).lazy()
    tidy = _tidy_columns(cells, source)
    findings = numbers | {
        name: finding
        for name, dtype in schema.items()
        if name not in numbers
        and (finding := _known(name, dtype, expected.get(name, _ANY), reading, name in tidy))
    }
    written = [name for name in schema if name not in findings]
    texts = [as_text(pl.col(name), schema[name]) for name in written if schema[name] != pl.String]
    cells = _without_words(cells.with_columns(texts) if texts else cells, reading.missing)
    if not source.height:
        findings |= {name: _without_cells(expected.get(name, _ANY)) for name in written}
    elif written or (numbers and not source.in_memory):
        cells, guessed = _guess_and_confirm(cells, written, numbers, expected, source, reading)
        findings |= guessed
    if doubtful := [name for name in written if name not in findings]:
        findings |= _examine(cells, doubtful, findings, expected, source, reading)
    findings = {name: findings[name] for name in schema}
    return _without_numbers(_applied(cells, findings, source), reading.missing), findings


def _run(query: pl.LazyFrame, source: Source) -> pl.DataFrame:
    """Starting the streaming engine takes longer than a small query does."""
    return query.collect(engine="in-memory") if source.height < _FEW_ROWS else collect(query)


def _tidy_columns(cells: pl.LazyFrame, source: Source) -> set[str]:
    """Of a few rows, Python sees that text needs no tidying before Polars has planned it."""
    if not source.in_memory or source.height > _FEW_ROWS:
        return source.tidy
    return {
        column.name
        for column in _run(cells, source).get_columns()
        if column.dtype == pl.String and all(map(is_tidy, column.to_list()))
    }


def _applied(cells: pl.LazyFrame, findings: Mapping[str, Finding], source: Source) -> pl.LazyFrame:
    """The values, with NaN as null. In memory, a column costs nothing unless it changes."""
    if changed := [f.values.alias(n) for n, f in findings.items() if f.values is not None]:
        cells = cells.with_columns(changed)
    if not source.in_memory:
        return cells.with_columns(pl.selectors.float().fill_nan(None))
    columns = _run(cells, source).get_columns()[: len(findings)]
    return pl.DataFrame([c.fill_nan(None) if _may_hold_nan(c) else c for c in columns]).lazy()


def _may_hold_nan(column: pl.Series) -> bool:
    return column.dtype.is_float() and math.isnan(column.sum())


def _known(
    name: str, dtype: pl.DataType, expected: Kind, reading: Reading, tidy: bool
) -> Finding | None:
    """The finding for a column whose cells need not be looked at."""
    found, wanted = type_of(dtype), expected.type
    if found == OTHER:
        if wanted in (EMPTY, OTHER) and not (dtype.is_nested() or dtype in (pl.Object, pl.Binary)):
            return Finding(Kind(OTHER))
        trouble = f"Column {name!r} holds {dtype}. Turn it into numbers, dates or text."
        return Finding(Kind(OTHER), trouble=trouble)
    if wanted == TEXT:
        return Finding(Kind(TEXT), None if tidy else tidy_text(as_text(pl.col(name), dtype)))
    agrees = wanted in (EMPTY, OTHER, found) or (
        wanted == TIME and (found == DATE or dtype.is_float())
    )
    if dtype == pl.String or not agrees:
        return None
    if found == DATE:
        zone = reading.time_zone or expected.time_zone
        aware = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
        values = dates.on_clock(pl.col(name), zone := zone or "UTC") if aware else None
        return Finding(Kind(DATE, time_zone=zone), values)
    if found == EMPTY or dtype.is_decimal():
        return Finding(Kind(found), pl.col(name).cast(pl.Float64))
    return Finding(Kind(found))


def _without_cells(expected: Kind) -> Finding:
    """With no rows to look at, a column is what it was expected to be."""
    kind = replace(expected, type=DATE) if expected.type == TIME else expected
    dtypes = {NUMBER: pl.Float64(), DATE: pl.Datetime("us"), BOOLEAN: pl.Boolean()}
    return Finding(kind, pl.lit(None, dtypes.get(kind.type, pl.String())))


def _guess_and_confirm(
    cells: pl.LazyFrame,
    columns: list[str],
    numbers: Collection[str],
    expected: Mapping[str, Kind],
    source: Source,
    reading: Reading,
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    """Guess from the first rows. Where they mislead or are blank, guess again from later cells."""

    def guesses_from(samples: Iterable[pl.Series]) -> dict[str, Guess]:
        made = {
            each.name: guess(each, expected.get(each.name, _ANY), reading, each.name in source.tidy)
            for each in samples
        }
        return {name: each for name, each in made.items() if each}

    sample = _run(cells.select(columns).head(_SAMPLE_ROWS), source)
    guesses = guesses_from(sample)
    cells, found = _confirm(cells, guesses, source, () if source.in_memory else numbers)
    unread = {name: pl.lit(True) for name in columns if not sample[name].count()}
    unread |= {n: g.misfits(pl.col(n), g.values) for n, g in guesses.items() if n not in found}
    if unread and source.height > _SAMPLE_ROWS:
        later = [
            pl.col(n).filter(is_unread).drop_nulls().head(_SAMPLE_ROWS).implode()
            for n, is_unread in unread.items()
        ]
        samples = (
            pl.concat([each[0].alias(each.name), sample[each.name]])
            for each in collect(cells.select(later))
        )
        cells, more = _confirm(cells, guesses_from(samples), source)
        found |= more
    return cells, found


def _confirm(
    cells: pl.LazyFrame, guesses: Mapping[str, Guess], source: Source, numbers: Collection[str] = ()
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    """Try the guesses on every cell. In memory, the values are kept and not parsed again."""
    if not guesses and not numbers:
        return cells, {}
    values = {name: each.values for name, each in guesses.items()}
    if source.in_memory:
        kept = {role.PREFIX + "typed " + name: each for name, each in values.items()}
        cells = _run(cells.with_columns(**kept), source).lazy()
        values = dict(zip(values, map(pl.col, kept), strict=True))
    checks = [guesses[n].misfits(pl.col(n), each).any().alias(n) for n, each in values.items()]
    # Counting a column of numbers makes Polars parse it, and fail if it cannot.
    misfits = _run(cells.select(pl.col(list(numbers)).null_count(), *checks), source).row(
        0, named=True
    )
    return cells, {n: Finding(guesses[n].kind, values[n]) for n in values if not misfits[n]}


def _examine(
    cells: pl.LazyFrame,
    columns: list[str],
    others: Mapping[str, Finding],
    expected: Mapping[str, Kind],
    source: Source,
    reading: Reading,
) -> dict[str, Finding]:
    censuses = take_census(cells, columns)
    known = [finding.kind for finding in others.values()]
    habits = Habits(
        only([kind.decimal for kind in known] + [c.proven_mark() for c in censuses.values()]),
        only([kind.date_order for kind in known] + [c.proven_order() for c in censuses.values()]),
    )
    return {
        name: Judge(
            name, census, expected.get(name, _ANY), habits, cells, source, reading
        ).finding()
        for name, census in censuses.items()
    }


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
