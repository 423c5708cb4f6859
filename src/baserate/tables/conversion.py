"""Give every column its type, by the same rules in memory and on a stream."""

from collections.abc import Callable, Collection, Iterable, Mapping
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
    tidy_text,
    type_of,
)
from baserate.tables.source import Source

_SAMPLE_ROWS = 1000
_ANY = Kind()


def convert(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    """Return the typed columns of `schema`, and what was found in each."""
    findings: dict[str, Finding] = {}
    written: dict[str, pl.Expr] = {}
    for name, dtype in schema.items():
        if finding := _known(name, dtype, expected.get(name, _ANY), reading):
            findings[name] = finding
        else:
            written[name] = as_text(pl.col(name), dtype)

    def scan(floats: Collection[str] = ()) -> pl.LazyFrame:
        cells = source.scan(floats).select(list(schema))
        texts = [text for name, text in written.items() if schema[name] != pl.String]
        return _without_words(cells.with_columns(texts) if texts else cells, reading.missing)

    cells = scan()
    if not source.height:
        findings |= {name: _without_cells(expected.get(name, _ANY)) for name in written}
    elif written:
        cells, guessed = _guess_and_confirm(scan, list(written), expected, source, reading)
        findings |= guessed
    if doubtful := [name for name in written if name not in findings]:
        findings |= _examine(cells, doubtful, findings, expected, source, reading)
    values = [pl.col(n) if (f := findings[n]).values is None else f.values.alias(n) for n in schema]
    typed = cells.with_columns(values).select(list(schema))
    return _without_numbers(typed, reading.missing), {name: findings[name] for name in schema}


def _known(name: str, dtype: pl.DataType, expected: Kind, reading: Reading) -> Finding | None:
    """The finding for a column whose cells need not be looked at."""
    found, wanted = type_of(dtype), expected.type
    if found == OTHER:
        if wanted in (EMPTY, OTHER) and not (dtype.is_nested() or dtype in (pl.Object, pl.Binary)):
            return Finding(Kind(OTHER))
        trouble = f"Column {name!r} holds {dtype}. Turn it into numbers, dates or text."
        return Finding(Kind(OTHER), trouble=trouble)
    if wanted == TEXT:
        return Finding(Kind(TEXT), tidy_text(as_text(pl.col(name), dtype)))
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
    scan: Callable[[Collection[str]], pl.LazyFrame],
    columns: list[str],
    expected: Mapping[str, Kind],
    source: Source,
    reading: Reading,
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    """Guess from the first rows. Where they mislead or are blank, guess again from later cells."""

    def guesses_from(samples: Iterable[pl.Series]) -> dict[str, Guess]:
        made = {
            cells.name: guess(cells, expected.get(cells.name, _ANY), reading) for cells in samples
        }
        return {name: each for name, each in made.items() if each}

    sample = collect(scan(()).select(columns).head(_SAMPLE_ROWS))
    guesses, confirmed = guesses_from(sample), None
    if source.separator and (floats := {name for name in guesses if guesses[name].is_float}):
        with suppress(
            InputError, pl.exceptions.ComputeError
        ):  # A cell further down is no plain number.
            confirmed = _confirm(scan(floats), guesses, source.in_memory)
    cells, found = confirmed or _confirm(scan(()), guesses, source.in_memory)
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
        cells, more = _confirm(cells, guesses_from(samples), source.in_memory)
        found |= more
    return cells, found


def _confirm(
    cells: pl.LazyFrame, guesses: Mapping[str, Guess], in_memory: bool
) -> tuple[pl.LazyFrame, dict[str, Finding]]:
    """Try the guesses on every cell. In memory, the values are kept and not parsed again."""
    schema = cells.collect_schema()
    parsed = [name for name in guesses if schema[name] != pl.String]
    found = {name: Finding(guesses[name].kind) for name in parsed}
    values = {name: each.values for name, each in guesses.items() if name not in found}
    if in_memory and guesses:
        kept = {role.PREFIX + "typed " + name: each for name, each in values.items()}
        cells = collect(cells.with_columns(**kept)).lazy()
        values, parsed = dict(zip(values, map(pl.col, kept), strict=True)), []
    checks = [guesses[n].misfits(pl.col(n), each).sum().alias(n) for n, each in values.items()]
    if checks or parsed:
        # Counting a parsed column makes Polars read it, and fail if it cannot.
        query = cells.select(pl.col(parsed).null_count(), *checks)
        misfits = (query.collect() if in_memory else collect(query)).row(0, named=True)
        found |= {n: Finding(guesses[n].kind, values[n]) for n in values if not misfits[n]}
    return cells, found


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
    typed = typed.with_columns(pl.selectors.float().fill_nan(None))
    if not missing:
        return typed
    blanks = pl.Series(list(missing)).cast(pl.Float64, strict=False).drop_nulls().to_list()
    number = pl.selectors.numeric().as_expr()
    return typed.with_columns(pl.when(~number.cast(pl.Float64).is_in(blanks)).then(number))
