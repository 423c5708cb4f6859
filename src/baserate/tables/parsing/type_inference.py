"""Give every column its type, by the same rules in memory and on a stream.

A column's first cells suggest a cast. If that reads every cell, the column is typed. Only a
column for which it fails goes to the census.
"""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from baserate.options.reading import Reading
from baserate.tables import role
from baserate.tables.engines.operations import collect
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
    may_be_long,
    tidy_text,
    type_of,
)
from baserate.tables.parsing import dates, numbers
from baserate.tables.parsing.census import Census, Conventions, Diagnosis, agreed, take_census
from baserate.tables.target import BOOLEANS

Missing = Mapping[str, Collection[str]]
"""The values that mean blank, for each column that has any."""

SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 50_000
_MISFIT, _OVERFLOW, _BLANKS = "misfit ", "overflow ", frozenset(numbers.MISSING)
_BLANK_TYPES = {NUMBER: pl.Float64(), DATE: pl.Datetime("us"), BOOLEAN: pl.Boolean()}
_VALUE = "|".join([*map(numbers.pattern, ".,"), numbers.WITH_UNIT, f"(?i:{dates.PATTERN})"])
_UNTIDY = r"^(?:[\x00-9]|$)|[\x00- ]$|[^\x00-\x7f]"


@dataclass(frozen=True)
class _Cast:
    """One way to read a column. It fails on a cell that it leaves null, and on a `misfit`."""

    kind: Kind
    values: pl.Expr
    misfit: pl.Expr | None = None
    note: str | None = None


def infer_types(
    source: Source,
    schema: Mapping[str, pl.DataType],
    expected: Mapping[str, Kind],
    reading: Reading,
    missing: Missing,
) -> tuple[pl.LazyFrame, dict[str, InferredType]]:
    """Return the typed columns of `schema`, with NaN as null, and what was found in each."""
    cells = source.at_hand.select(pl.selectors.by_name(schema))
    sample = collect(cells.head(min(SAMPLE_ROWS, 50 + _SAMPLE_CELLS // len(schema))))
    clock = _clock(cells, sample, expected, reading)
    types: dict[str, InferredType] = {}
    written: dict[str, Kind] = {}
    for name, dtype in schema.items():
        kind = expected.get(name, Kind())
        if found := _from_dtype(name, dtype, kind, clock):
            types[name] = found
        elif source.height:
            written[name] = kind
        else:
            kind = replace(kind, type=DATE) if kind.type == TIME else kind
            types[name] = InferredType(kind, pl.lit(None, _BLANK_TYPES.get(kind.type, pl.String())))
    if written:
        texts = [
            _without_words(as_text(pl.col(n), schema[n]), missing.get(n)).alias(n) for n in written
        ]
        cells, sample = cells.with_columns(texts), sample.select(texts)
        casts = {
            c.name: _suggest(c, written[c.name], _for(written[c.name], reading), clock)
            for c in sample
        }
        cells, fitting = _try_casts(cells, casts, source.in_memory)
        types |= _settle(cells, sample, written, fitting, source, reading, clock)
    types = {name: types[name] for name in schema}
    changed = (found.values.alias(n) for n, found in types.items() if found.values is not None)
    typed = cells.with_columns(changed).select(pl.selectors.by_name(schema))
    if source.in_memory:
        columns = typed.collect(engine="in-memory").get_columns()
        typed = pl.DataFrame([c.fill_nan(None) if _may_hold_nan(c) else c for c in columns]).lazy()
    else:
        typed = typed.with_columns(pl.selectors.float().fill_nan(None))
    if missing:
        dtypes = typed.collect_schema()
        typed = typed.with_columns(
            _without(n, dtypes[n], missing[n]) for n in schema if n in missing
        )
    return typed, types


def _clock(
    cells: pl.LazyFrame, sample: pl.DataFrame, expected: Mapping[str, Kind], reading: Reading
) -> str | None:
    """Choose the zone to which times with an offset are converted.

    It is the one asked for, or that of the table that this one follows, or its times' own. None
    keeps them as their clocks showed them, after a table whose times had no zone.
    """
    if zone := reading.time_zone or agreed(kind.time_zone for kind in expected.values()):
        return zone
    if any(kind.type == DATE for kind in expected.values()):
        return None
    others = sorted(sample.drop(pl.selectors.numeric()).columns)
    timed = [name for name, kind in expected.items() if kind.type == TIME and name in others]
    for column in (sample[name] for name in (*timed, *others)):
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            return column.dtype.time_zone
        first = (
            next(filter(None, column.head(50).to_list()), "") if column.dtype == pl.String else ""
        )
        if (written := dates.DateFormat.of(first)) and written.has_offset:
            if not written.parts["sign"]:
                break
            offsets = pl.col(column.name).str.extract(dates.OFFSET).drop_nulls().unique()
            return agreed(map(dates.zone_at, collect(cells.select(offsets)).to_series())) or "UTC"
    return "UTC"


def _for(expected: Kind, reading: Reading) -> Reading:
    """Keep a short year in front where earlier files had it there: no cell can show that."""
    if expected.date_order == "ymd" and reading.date_order is None:
        return replace(reading, date_order="ymd")
    return reading


def _may_hold_nan(column: pl.Series) -> bool:
    return column.dtype.is_float() and math.isnan(column.sum())


def _from_dtype(
    name: str, dtype: pl.DataType, expected: Kind, clock: str | None
) -> InferredType | None:
    """Type a column whose cells need not be looked at."""
    found, wanted = type_of(dtype), expected.type
    if found == OTHER:
        if wanted in (EMPTY, OTHER) and dtype in (pl.Duration, pl.Time):
            return InferredType(Kind(OTHER))
        error = f"Column {name!r} holds {dtype}. Turn it into numbers, dates or text."
        return InferredType(Kind(OTHER), error=error)
    if wanted == TEXT:
        return InferredType(Kind(TEXT), tidy_text(as_text(pl.col(name), dtype)))
    agrees = wanted in (EMPTY, OTHER, found) or (
        wanted == TIME and (found == DATE or dtype.is_float())
    )
    if dtype == pl.String or may_be_long(dtype) or not agrees:
        return None
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        values = dates.on_clock(pl.col(name), clock or dtype.time_zone)
        return InferredType(Kind(DATE, time_zone=clock), values)
    if found == EMPTY or dtype.is_decimal():
        return InferredType(Kind(found), pl.col(name).cast(pl.Float64))
    return InferredType(Kind(found, time_zone=expected.time_zone))


def _try_casts(
    cells: pl.LazyFrame, suggested: Mapping[str, list[_Cast]], in_memory: bool
) -> tuple[pl.LazyFrame, dict[str, list[InferredType]]]:
    """Find, in one pass, the casts that read every cell. In memory, their values are kept."""
    casts = {
        f"{role.PREFIX}cast {number} {name}": (name, cast)
        for name in suggested
        for number, cast in enumerate(suggested[name])
    }
    if not casts:
        return cells, {}
    tried = cells.with_columns(cast.values.alias(key) for key, (_, cast) in casts.items())
    tried = collect(tried).lazy() if in_memory else tried
    misfits = {
        _MISFIT + key: c.misfit.any() for key, (_, c) in casts.items() if c.misfit is not None
    }
    counted = pl.selectors.by_name(*casts, *{name for name, _ in casts.values()}).null_count()
    reals = pl.selectors.by_name(casts) & pl.selectors.float()  # 1e999 would pass as infinity.
    overflows = reals.is_infinite().any().name.prefix(_OVERFLOW)
    found = _run(tried.select(counted, overflows, **misfits), in_memory).row(0, named=True)
    # Most cells that a cast leaves null only stand for a blank, as NA does.
    if lost := {
        _MISFIT + key: numbers.filled(pl.col(name).filter(pl.col(key).is_null())).count()
        for key, (name, _) in casts.items()
        if found[key] > found[name] and not found.get(_MISFIT + key)
    }:
        found |= _run(tried.select(**lost), in_memory).row(0, named=True)
    fitting: dict[str, list[InferredType]] = {}
    for key, (name, cast) in casts.items():
        if not (found.get(_MISFIT + key) or found.get(_OVERFLOW + key)):
            values = pl.col(key) if in_memory else cast.values
            fitting.setdefault(name, []).append(InferredType(cast.kind, values, note=cast.note))
    return tried if in_memory else cells, fitting


def _run(query: pl.LazyFrame, in_memory: bool) -> pl.DataFrame:
    return query.collect(engine="in-memory") if in_memory else collect(query)


def _settle(
    cells: pl.LazyFrame,
    sample: pl.DataFrame,
    expected: Mapping[str, Kind],
    fitting: Mapping[str, list[InferredType]],
    source: Source,
    reading: Reading,
    clock: str | None,
) -> dict[str, InferredType]:
    """Take the one cast that fits a column, or the one in the file's own style, or a census."""
    types = {name: found[0] for name, found in fitting.items() if len(found) == 1}
    censuses = take_census(cells, [name for name in expected if name not in fitting])
    known = [found.kind for found in types.values()]
    conventions = Conventions(
        agreed([kind.decimal for kind in known] + [c.proven_mark() for c in censuses.values()]),
        agreed([kind.date_order for kind in known] + [c.proven_order() for c in censuses.values()]),
        clock,
    )
    for name in fitting.keys() - types:
        order = conventions.date_order or expected[name].date_order
        for found in fitting[name]:
            if found.kind.date_order == order:
                types[name] = found
    censuses |= take_census(cells, [name for name in fitting if name not in types])
    for name, kind in expected.items():
        diagnosis = Diagnosis(
            name,
            censuses.get(name, Census()),
            kind,
            conventions,
            cells,
            source,
            _for(kind, reading),
        )
        found = types[name] = types.get(name) or diagnosis.inferred_type()
        is_open = found.kind.date_order in ("dmy", "mdy") and not (
            reading.date_order or kind.date_order
        )
        if is_open and sample[name].str.contains(dates.SHORT_YEAR).any():
            types[name] = diagnosis.doubt_year_first(found)
    return types


def _suggest(sample: pl.Series, expected: Kind, reading: Reading, clock: str | None) -> list[_Cast]:
    """Suggest no cast unless the cells are plain and alike, and two if dates fit either order."""
    cell, wanted = pl.col(sample.name), expected.type
    filled = [text for text in sample.to_list() if text and text.strip().lower() not in _BLANKS]
    if not filled:
        return []
    for form, pattern in dates.SHORT_FORMS.items() if wanted in (TIME, DATE) else ():
        if 2 * sample.str.contains(pattern).sum() >= len(filled):
            return [_Cast(Kind(DATE), dates.short(cell, form))]
    if wanted in (EMPTY, TIME, DATE) and (written := dates.DateFormat.of(filled[0])):
        return _date_casts(pl.Series(sample.name, filled), written, reading, clock)
    if wanted in (EMPTY, TIME, NUMBER) and (
        cast := _number_cast(sample.name, filled, wanted, reading)
    ):
        return [cast]
    if wanted in (EMPTY, BOOLEAN) and filled[0].strip().lower() in BOOLEANS:
        return [
            _Cast(Kind(BOOLEAN), cell.str.to_lowercase().replace_strict(BOOLEANS, default=None))
        ]
    for pattern in dates.DURATIONS if wanted in (EMPTY, OTHER) else ():
        if re.match(pattern, filled[0]) and (
            wanted == OTHER or re.search("[:T].*[0-9]|days", filled[0])
        ):
            return [_Cast(Kind(OTHER), dates.duration(cell, pattern))]
    if wanted == OTHER and re.match("[0-9]{2}:[0-9]{2}:", filled[0]):
        return [_Cast(Kind(OTHER), cell.str.to_time("%H:%M:%S%.f", strict=False))]
    has_digits = re.search("[0-9]", "".join(filled))
    if wanted != EMPTY or (has_digits and sample.str.strip_chars().str.contains(_VALUE).any()):
        return []
    if sample.str.contains(_UNTIDY).any():
        return [_Cast(Kind(TEXT), tidy_text(cell), cell.cast(pl.Float64, strict=False).is_finite())]
    # Cheaper than `_UNTIDY`, and with the same meaning.
    accented = cell.str.len_bytes() != cell.str.len_chars()
    return [_Cast(Kind(TEXT), cell, (cell < ":") | (cell.str.tail(1) <= " ") | accented)]


def _number_cast(name: str, sample: list[str], wanted: str, reading: Reading) -> _Cast | None:
    cell, lines = pl.col(name), "\n".join(sample)
    if re.fullmatch(r"[-+0-9\n]+", lines):
        if wanted == EMPTY and re.search(r"(?m)^0[0-9]", lines):
            return _Cast(
                Kind(TEXT), cell, ~cell.str.contains("^[0-9]+$"), numbers.note_on_codes(name)
            )
        is_padded = cell.is_between(pl.lit("00"), pl.lit("0:")) if wanted == EMPTY else None
        return _Cast(Kind(NUMBER), cell.cast(pl.Int64, strict=False), is_padded)
    for mark in reading.decimal or ".,":
        if re.fullmatch(rf"[-+0-9eE\n{mark}]+", lines) and numbers.proves_mark(sample, mark):
            if mark == ".":
                return _Cast(Kind(NUMBER, mark), cell.cast(pl.Float64, strict=False))
            values = cell.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            # A point may set off thousands here.
            return _Cast(Kind(NUMBER, mark), values, cell.cast(pl.Binary).bin.contains(b"."))
    return None


def _date_casts(
    sample: pl.Series, written: dates.DateFormat, reading: Reading, clock: str | None
) -> list[_Cast]:
    """Read dates that are all written like the first, in each order that reads the sample."""
    zone = clock if written.has_offset else None
    casts = [
        _Cast(
            Kind(DATE, None, order if written.needs_order else None, zone),
            written.read(pl.col(sample.name), order, zone),
        )
        for order in written.orders(reading.date_order)
    ]
    return [cast for cast in casts if not sample.to_frame().select(cast.values.has_nulls()).item()]


def _without_words(text: pl.Expr, missing: Collection[str] | None) -> pl.Expr:
    if not missing:
        return text
    spelling = text.cast(pl.String).str.strip_chars().str.to_lowercase()
    return pl.when(~spelling.is_in([word.strip().lower() for word in missing])).then(text)


def _without(name: str, dtype: pl.DataType, missing: Collection[str]) -> pl.Expr:
    """Blank the values of a typed column, however they were spelled."""
    cell = pl.col(name)
    if dtype.is_numeric():
        blanks = pl.Series(list(missing)).cast(pl.Float64, strict=False).drop_nulls().to_list()
        return pl.when(~cell.cast(pl.Float64).is_in(blanks)).then(cell)
    for word in missing if type_of(dtype) == DATE else ():
        with suppress(ValueError):
            cell = pl.when(cell != datetime.fromisoformat(word).replace(tzinfo=None)).then(cell)
    return _without_words(cell, missing) if type_of(dtype) == TEXT else cell
