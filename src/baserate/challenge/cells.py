"""A case's cells as JSON, and back with their types."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

_TYPES: dict[str, Any] = {
    "boolean": pl.Boolean,
    "integer": pl.Int64,
    "number": pl.Float64,
    "text": pl.String,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
    "instant": pl.Datetime("us", "UTC"),
    "duration": pl.Duration("us"),
}
_AS_ISO = ("date", "datetime", "instant")


def encode(frame: pl.DataFrame) -> tuple[dict[str, str], list[str]]:
    """The type of each column, and one JSON object for each row. Nested columns are left out."""
    flat = [cells for cells in frame if not cells.dtype.is_nested() and cells.dtype != pl.Binary]
    types = {cells.name: _type_of(cells) for cells in flat}
    plain = pl.DataFrame([_plain(cells, types[cells.name]) for cells in flat])
    as_json = json.JSONEncoder(ensure_ascii=False).encode
    return types, [as_json(row) for row in plain.iter_rows(named=True)]


def decode(types: Mapping[str, str], rows: Sequence[str]) -> pl.DataFrame:
    records = json.loads(f"[{','.join(rows)}]")
    return pl.DataFrame(
        [_typed(name, [record[name] for record in records], kind) for name, kind in types.items()]
    )


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between the frames becomes text."""
    seen: dict[str, set[Any]] = {}
    for cells in (cells for frame in frames for cells in frame if cells.dtype != pl.Null):
        seen.setdefault(cells.name, set()).add(cells.dtype.is_numeric() or cells.dtype)
    mixed = {name for name, kinds in seen.items() if len(kinds) > 1}
    frames = [
        pl.DataFrame([_text(cells) if cells.name in mixed else cells for cells in frame])
        for frame in frames
    ]
    return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()


def _type_of(cells: pl.Series) -> str:
    dtype = cells.dtype
    if isinstance(dtype, pl.Datetime):
        return f"instant {dtype.time_zone}" if dtype.time_zone else "datetime"
    if dtype.is_integer():
        fits = cells.cast(pl.Int64, strict=False).null_count() == cells.null_count()
        return "integer" if fits else "text"
    if dtype.is_numeric():
        return "number"
    return {pl.Boolean: "boolean", pl.Date: "date", pl.Duration: "duration"}.get(
        dtype.base_type(), "text"
    )


def _plain(cells: pl.Series, written: str) -> pl.Series:
    kind = written.split()[0]
    typed = cells.cast(_TYPES[kind])
    if kind == "number":
        return typed.fill_nan(None)
    return _text(typed) if kind in _AS_ISO else typed.to_physical()


def _text(cells: pl.Series) -> pl.Series:
    return cells.dt.to_string("iso:strict") if cells.dtype.is_temporal() else cells.cast(pl.String)


def _typed(name: str, values: list[Any], written: str) -> pl.Series:
    kind, _, zone = written.partition(" ")
    if all(value is None for value in values):
        return pl.Series(name, values)
    if kind not in _AS_ISO:
        return pl.Series(name, values).cast(_TYPES[kind])
    moments = pl.Series(name, values).str.strptime(_TYPES[kind])
    return moments.dt.convert_time_zone(zone) if zone else moments
