"""Bands for a slicing column of numbers, such as age."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import narwhals as nw
import numpy as np

from baserate._utils.validation import Floats
from baserate.features.columns import words_of
from baserate.tables import Rows, collect, role, with_uniform

MOST_VALUES = 20
"""A column with more distinct numbers than this is cut into bands."""
_CUTS, _SAMPLE = (0.2, 0.4, 0.6, 0.8), 50_000
_DRAW = role.PREFIX + "draw"


@dataclass(frozen=True)
class Bands:
    """Each band runs from one of the ascending `edges` up to, but not including, the next."""

    edges: tuple[float, ...]

    @property
    def names(self) -> list[str]:
        edges = [f"{edge:.15g}" for edge in self.edges]
        inner = [f"{low} to under {high}" for low, high in pairwise(edges)]
        return [f"under {edges[0]}", *inner, f"{edges[-1]} and over"]

    def name(self, column: str) -> nw.Expr:
        """Name each row's band, or give null for a blank."""
        value = nw.col(column).cast(nw.Float64).fill_nan(None)
        named: nw.Expr = nw.when(value < self.edges[0]).then(nw.lit(self.names[0]))
        for edge, name in zip(self.edges, self.names[1:], strict=True):
            named = nw.when(value >= edge).then(nw.lit(name)).otherwise(named)
        return named


def with_bands(rows: Rows, bands: Mapping[str, Bands]) -> Rows:
    named = {column: one.name(column) for column, one in bands.items()}
    return rows.with_columns(**named) if named else rows


def choose_bands(rows: Rows, columns: Sequence[str]) -> dict[str, Bands]:
    """Cut each measurement among `columns` into about five bands of equal size."""
    schema = rows.collect_schema()
    numeric = [c for c in columns if schema[c].is_numeric() and words_of(c)[-1:] != ["id"]]
    if not numeric:
        return {}
    if role.ROW in schema:
        height = collect(rows.select(nw.len())).item()
        rows = with_uniform(rows, _DRAW).filter(nw.col(_DRAW) < _SAMPLE / max(height, 1))
    sample = collect(rows.select(nw.col(*numeric).cast(nw.Float64)))
    values = {column.name: column.filter(column.is_finite()).to_numpy() for column in sample}
    return {c: Bands(_edges(v)) for c, v in values.items() if len(np.unique(v)) > MOST_VALUES}


def _edges(values: Floats) -> tuple[float, ...]:
    """Round each quintile as far as the distance to its neighbours allows."""
    cuts = np.unique(np.quantile(values, _CUTS, method="higher"))
    if cuts[0] == (least := values.min()):  # A common lowest value, such as 0, is a band.
        cuts = np.union1d(cuts[1:], values[values > least].min())
    gaps = np.diff(np.r_[least, cuts, values.max()])
    room = np.minimum(gaps[:-1], np.where(gaps[1:] > 0, gaps[1:], np.inf))
    edges = {
        round(cut, -math.floor(math.log10(gap / 2)))
        for cut, gap in zip(cuts.tolist(), room, strict=True)
    }
    return tuple(sorted(edge + 0.0 for edge in edges))
