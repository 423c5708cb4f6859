"""One row's values, read as `score` reads the cells of a table."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from baserate._utils.fork import is_forked
from baserate.errors import InputError
from baserate.features.schema_checks import refuse_bare_dates
from baserate.options.reading import Reading
from baserate.tables import collect
from baserate.tables.kinds import BOOLEAN, DATE, NUMBER, TEXT
from baserate.tables.names import match_names
from baserate.tables.parsing.numbers import MISSING
from baserate.tables.target import BOOLEANS, NO, YES, label_key

if TYPE_CHECKING:
    from baserate.workflow.scoring.pipeline import FittedPipeline

Value = float | str | datetime | None
Values = dict[str, Value]
Reader = Callable[[object], Value]

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,30})?")
_ISO_DATE = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}")
_ISO_TIME = re.compile(
    _ISO_DATE.pattern
    + r"[T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?(Z|[-+][0-9]{2}:[0-9]{2})?"
)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_REMEMBERED, _LONGEST_CELL = 4_096, 200
_WANTED = {NUMBER: "a number", DATE: "a date", BOOLEAN: "true or false", TEXT: "text"}


class FieldError(InputError):
    """A row lacks `field`, or holds a value in it that cannot be used."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Label(NamedTuple):
    id: Value
    is_event: bool
    known_at: Value


def ticks_of(time: Value, name: str) -> float:
    """Give one time as `ticks` gives a column of them."""
    if isinstance(time, datetime):
        return (time - _EPOCH) / _MICROSECOND
    if isinstance(time, int | float) and math.isfinite(time):
        return time + 0.0
    raise FieldError(f"{name!r} needs a time in every row.", name)


class RowReader:
    """Type the values of `columns`. Any that is not plain is read as a table of one cell."""

    def __init__(
        self, model: "FittedPipeline", columns: Collection[str], optional: Collection[str]
    ) -> None:
        schema, self._profiles = model.schema, model.profiles
        self._schema, self._zone = schema, ZoneInfo(schema.time_zone) if schema.time_zone else None
        self._as_cell = lru_cache(_REMEMBERED, typed=True)(self._read_as_cell)
        self._by_name = {name: self._reader(name) for name in {*schema.kinds, *columns}}
        self._readers = [(name, self._by_name[name]) for name in columns]
        self._optional = [name for name in optional if name not in columns]
        self.any_time: Value = _EPOCH if schema.is_dated else 0.0

    def __call__(self, row: Mapping[str, object]) -> Values:
        try:
            values = {name: read(row[name]) for name, read in self._readers}
        except (LookupError, TypeError):
            values = self._matched(row)
        for name in self._optional:
            values[name] = self._by_name[name](row.get(name))
        return values

    def _matched(self, row: Mapping[str, object]) -> Values:
        """Find the fields as a table's columns are found, whatever their letter case."""
        if not isinstance(row, Mapping):
            raise FieldError("A row must map each field's name to its value.")
        given = {str(name): value for name, value in row.items()}
        found = match_names([name for name, _ in self._readers], list(given))
        for name, _ in self._readers:
            if name not in found:
                raise FieldError(f"The row lacks {name!r}. Pass it, as None if it is blank.", name)
        return {name: read(given[found[name]]) for name, read in self._readers}

    def label(self, id: object, label: object, known_at: object) -> Label:
        if (name := self._schema.id) is None:
            raise InputError("A label finds its row by the id. Fit the model with --id.")
        if (key := self._by_name[name](id)) is None:
            raise FieldError("A label needs the id of its row.", "id")
        return Label(key, self._is_event(label), self._arrival(known_at))

    def _is_event(self, label: object) -> bool:
        if isinstance(label, bool | np.bool_):
            return bool(label)
        key = label_key(label) if isinstance(label, str | int | float | np.generic) else None
        event = self._schema.event_key or ""
        # A word among numbers, or a number among words, is neither class.
        if key is None or bool(_PLAIN_NUMBER.fullmatch(key)) != bool(
            _PLAIN_NUMBER.fullmatch(event)
        ):
            if key in (YES, NO):
                return key == YES
            raise FieldError("A label must be true, false or a value of the target.", "label")
        return key == event

    def _arrival(self, value: object) -> Value:
        """Read when a label became known, on the clock of the rows. A bare date will do."""
        if value is None:
            return None
        if not self._schema.is_dated:
            if isinstance(value, int | float) and abs(value) < 1e300:
                return value
            raise FieldError("known_at must be a number, as the rows' times are.", "known_at")
        if isinstance(value, date | str | np.datetime64):
            with suppress(ValueError, OverflowError):
                return self._on_clock(datetime.fromisoformat(str(value)))
        raise FieldError("known_at must be a time such as 2026-05-01T12:00.", "known_at")

    def _on_clock(self, time: datetime) -> datetime:
        if time.tzinfo is None:
            return time
        return (time.astimezone(self._zone) if self._zone else time).replace(tzinfo=None)

    def _reader(self, name: str) -> Reader:
        kind = self._schema.kinds.get(name, {})
        has_point = kind.get("decimal") != ","

        def other(value: object) -> Value:
            if isinstance(value, np.datetime64 | np.timedelta64):
                value = value.astype(f"{value.dtype.kind}8[us]")
            if isinstance(value, np.generic):
                return read(value.item())
            if isinstance(value, Decimal) and kind.get("type") == NUMBER:
                return read(math.nan if value.is_nan() else float(value))
            if isinstance(value, Collection) and not isinstance(value, str):
                raise FieldError(f"{name!r} must be a single value.", name)
            # NaN and NaT differ from themselves, and pandas' NA cannot say.
            if value is None or (value == value) is not True:
                return None
            if isinstance(value, datetime) and type(value) is not datetime:  # from pandas
                return read(datetime.combine(value.date(), value.timetz()))
            if isinstance(value, str):
                if type(value) is not str:  # such as a member of a StrEnum
                    return read(str.__str__(value))
                if (value := value.strip()).lower() in MISSING:
                    return None
            is_long = isinstance(value, str) and len(value) > _LONGEST_CELL
            if is_long or _is_huge(value) or not isinstance(value, Hashable):
                raise self._misfit(name, value)
            return self._as_cell(name, value)

        def number(value: object) -> Value:
            if type(value) is float:
                return value if value == value else None
            if type(value) is int and -(2**63) <= value < 2**63:
                return value
            if type(value) is str and has_point and _PLAIN_NUMBER.fullmatch(value):
                return float(value) if "." in value else int(value)
            return other(value)

        def text(value: object) -> Value:
            if type(value) is str:
                tidy = value.strip()
                return (tidy if tidy.isascii() else _composed(tidy, name)) or None
            if type(value) is int and not _is_huge(value):
                return str(value)
            if type(value) is bool or (type(value) is float and 1e-4 < abs(value) < 1e15):
                return str(value).lower().removesuffix(".0")
            return "0" if type(value) is float and not value else other(value)

        def truth(value: object) -> Value:
            if type(value) is str and value.lower() in BOOLEANS:
                return BOOLEANS[value.lower()]
            return value if type(value) is bool else other(value)

        def moment(value: object) -> Value:
            try:
                if type(value) is str and _ISO_TIME.fullmatch(value):
                    value = datetime.fromisoformat(value)
                elif type(value) is str and _ISO_DATE.fullmatch(value):
                    value = date.fromisoformat(value)
                if type(value) is datetime:
                    return self._on_clock(value)
            except (ValueError, OverflowError):
                return other(str(value))
            return self._midnight(name, value) if type(value) is date else other(value)

        readers = {NUMBER: number, TEXT: text, BOOLEAN: truth, DATE: moment}
        read = readers.get(kind.get("type", ""), other)
        if not (markers := self._markers(name, kind.get("type"))):
            return read

        def unless_marked(value: object) -> Value:
            if isinstance(value, str) and value.strip().lower() in markers:
                return None
            found = read(value)
            return (
                None if (found.lower() if isinstance(found, str) else found) in markers else found
            )

        return unless_marked

    def _markers(self, name: str, kind: str | None) -> set[Value]:
        """List what `--missing` blanks in this column, as words and as typed values."""
        markers: set[Value] = set()
        for given in self._schema.missing:
            column, mark, own = given.partition("=")
            word = own if mark and match_names([column], [name]) else given
            markers.add(word.strip().lower())
            with suppress(ValueError):
                if kind == NUMBER:
                    markers.add(float(word))
                elif kind == DATE:
                    markers.add(datetime.fromisoformat(word).replace(tzinfo=None))
        return markers

    def _read_as_cell(self, name: str, value: object) -> Value:
        if is_forked():
            way_out = " A forked worker reads only plain values, as Polars would hang in it."
            raise self._misfit(name, value, way_out)
        try:
            role_table = self._schema.open(pl.DataFrame({name: [value]}), Reading(), [name], ())
            cell = collect(role_table.rows.select(name)).item()
        except (InputError, pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
            raise self._misfit(name, value) from None
        return self._midnight(name, cell) if type(cell) is date else cell

    def _misfit(self, name: str, value: object, way_out: str = "") -> FieldError:
        wanted = _WANTED.get(self._schema.kinds.get(name, {}).get("type", ""), "a time")
        shown = "too large" if _is_huge(value) else f"{value!r:.60}"
        return FieldError(
            f"{name!r} must be {wanted}, as in training, and is {shown}.{way_out}", name
        )

    def _midnight(self, name: str, day: date) -> datetime:
        try:
            if name in self._profiles:
                refuse_bare_dates(name, self._profiles[name])
        except InputError:
            raise self._misfit(name, str(day), " The model uses the time of day.") from None
        return datetime(day.year, day.month, day.day)


def _is_huge(value: object) -> bool:
    return isinstance(value, int) and value.bit_length() > 127


def _composed(text: str, name: str) -> str:
    try:
        text.encode()
    except UnicodeError:
        raise FieldError(f"{name!r} is not valid Unicode.", name) from None
    return unicodedata.normalize("NFC", text)
