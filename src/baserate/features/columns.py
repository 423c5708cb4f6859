"""One input column of a model: what it holds, and how its cells become numbers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.features.inputs import as_dates, as_numbers
from baserate.features.levels import LevelCodes, learn_levels
from baserate.features.scaling import Scale
from baserate.features.text.detection import is_free_text
from baserate.features.text.scoring import TextModel

KINDS = ("number", "category", "date", "text")
_EPOCH, _MICROSECOND, _DAY = datetime(1970, 1, 1), timedelta(microseconds=1), 86_400e6


def words_of(name: str) -> list[str]:
    """Split a column's name into words.

    >>> words_of("merchantID"), words_of("Created_at")
    (['merchant', 'id'], ['created', 'at'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def column_kind(column: pl.Series) -> str:
    """Say which of KINDS a typed column is."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime | pl.Date):
        return "date"
    if dtype.is_integer() and words_of(column.name)[-1:] == ["id"]:
        return "category"
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Duration, pl.Time):
        return "number"
    return "text" if is_free_text(column) else "category"


@dataclass(frozen=True)
class Column:
    """An input column. `levels` are a category's values, commonest first, and `scale` a number's.

    `zone` is a date's clock. `decimal` and `date_order` say how its training cells were written.
    `text` scores free text, if that showed any skill.
    """

    name: str
    kind: str
    levels: tuple[str, ...] = ()
    zone: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    scale: Scale = Scale()  # noqa: RUF009 (frozen)
    text: TextModel | None = None

    @classmethod
    def learn(cls, cells: pl.Series, written: Mapping[str, str] | None = None) -> Self:
        """Describe typed cells. `written` is their kind from `type_columns`, if they were text."""
        kind, style = column_kind(cells), (written or {}).get
        if kind == "category":
            return cls(cells.name, kind, learn_levels(cells))
        zone = getattr(cells.dtype, "time_zone", None) or style("time_zone")
        return cls(cells.name, kind, (), zone, style("decimal"), style("date_order"))

    def standardised(self, cells: pl.Series) -> Self:
        """Give a column of numbers the scale of these cells."""
        if self.kind != "number":
            return self
        return replace(self, scale=Scale.learn(as_numbers(cells, self.decimal)))

    def read(self, cells: pl.Series) -> NDArray[Any]:
        """Read numbers as they are, level codes, days since 1970, or 0 for text. A blank is NaN."""
        if self.kind == "text":
            return np.where((_as_text(cells).str.strip_chars() != "").fill_null(False), 0, np.nan)
        if self.kind == "category":
            return self._codes.of_column(cells)
        if self.kind == "number":
            return as_numbers(cells, self.decimal).cast(pl.Float64).to_numpy()
        moments = as_dates(cells, self.zone, self.date_order).to_numpy().astype("M8[us]")
        return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "us") / _DAY

    def encode(self, cells: pl.Series) -> NDArray[Any]:
        """Read the cells, with numbers on their scale and text as its score."""
        if self.kind == "text":
            return (
                self.text.scores(_as_text(cells).to_list()) if self.text else np.zeros(len(cells))
            )
        if self.kind == "number":
            return self.scale.apply(as_numbers(cells, self.decimal))
        return self.read(cells)

    def encode_value(self, value: object) -> float:
        """Encode one cell. The usual Python values need no call to Polars."""
        if self.kind == "text":
            if isinstance(value, str | None):
                return float(self.text.scores([value])[0]) if self.text else 0.0
        elif value is None:
            return np.nan
        elif self.kind == "number":
            if isinstance(value, int | float) and abs(value) < 1e300:
                return self.scale.apply_to(value)
        elif self.kind == "category":
            if isinstance(value, str | int | float):
                return self._codes.of_value(value)
        elif isinstance(value, str | date):
            with suppress(ValueError, LookupError):
                return self._days(value)
        if value != value:
            return self.encode_value(None)
        if isinstance(value, Mapping | list | tuple | set | bytes):
            raise InputError(f"{self.name!r} must be a single value, and is {value!r:.60}.")
        return float(self.encode(pl.Series(self.name, [value], strict=False))[0])

    def _days(self, value: str | date) -> float:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
        if moment.tzinfo is not None:
            local = moment.astimezone(ZoneInfo(self.zone)) if self.zone else moment
            moment = local.replace(tzinfo=None)
        return (moment - _EPOCH) / _MICROSECOND / _DAY

    @cached_property
    def _codes(self) -> LevelCodes:
        return LevelCodes(self.levels)

    def state(self) -> dict[str, Any]:
        scale = asdict(self.scale) | {"knots": list(self.scale.knots)}
        own = {name: vars(self)[name] for name in ("name", "kind", "zone", "decimal", "date_order")}
        return own | {
            "levels": list(self.levels),
            "scale": scale,
            "text": self.text and self.text.state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        scale = Scale.from_state(state["scale"]) if "scale" in state else Scale()
        text = TextModel.from_state(state["text"]) if state.get("text") else None
        column = cls(**{**state, "levels": tuple(state["levels"]), "scale": scale, "text": text})
        styles = (column.zone, column.decimal, column.date_order)
        texts = (column.name, *(style or "" for style in styles), *column.levels)
        if column.kind not in KINDS or not all(isinstance(one, str) for one in texts):
            raise InputError(f"The description of column {column.name!r} is damaged.")
        if column.zone:
            pl.Series([0]).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(column.zone)
        return column


def _as_text(cells: pl.Series) -> pl.Series:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
