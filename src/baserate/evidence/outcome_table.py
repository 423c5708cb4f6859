"""The rows by outcome (a paper's Table 1), with no cell small enough to point to a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.evidence.slicing.cells import as_text, respelled, stray_spellings
from baserate.features.columns import Column
from baserate.features.levels import is_rare

SMALLEST_CELL = 10
MOST_COLUMNS, _MOST_LEVELS, _FEW_VALUES = 40, 8, 5
Quartiles = tuple[float | date, ...]


@dataclass(frozen=True)
class ColumnSummary:
    """One column among the rows of one outcome. None marks what is withheld.

    A category has a count for each of its levels, and other columns have `quartiles`.
    """

    blank: int | None
    counts: list[int | None]
    quartiles: Quartiles | None


@dataclass(frozen=True)
class ColumnByOutcome:
    """A level of None stands for all those that are too rare, or too many, to name."""

    name: str
    levels: list[str | None]
    events: ColumnSummary
    others: ColumnSummary


@dataclass(frozen=True)
class OutcomeTable:
    """`unlisted` counts the columns beyond the most that are described."""

    events: int
    others: int
    columns: list[ColumnByOutcome]
    unlisted: int


def rows_by_outcome(
    rows: pl.DataFrame,
    y: NDArray[np.bool_],
    columns: Sequence[Column],
    copies: Floats | None = None,
) -> OutcomeTable:
    """Describe the first of `columns`. In a sample, each row stands for `copies` of the table's."""
    weights = np.ones(len(y)) if copies is None else copies
    described = [_describe(rows[one.name], one.kind, y, weights) for one in columns[:MOST_COLUMNS]]
    sizes = round(weights[y].sum()), round(weights[~y].sum())
    return OutcomeTable(*sizes, described, len(columns) - len(described))


def _describe(
    cells: pl.Series, kind: str, y: NDArray[np.bool_], weights: Floats
) -> ColumnByOutcome:
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    blank, dated = cells.is_null().to_numpy(), cells.dtype in (pl.Date, pl.Datetime)
    levels: list[str | None] = []
    values, codes = None, np.zeros(len(y), np.intp)
    if dated or (kind == "number" and cells.dtype.is_numeric() and cells.n_unique() > _FEW_VALUES):
        values = (cells.cast(pl.Date).to_physical() if dated else cells).cast(pl.Float64).to_numpy()
    else:
        levels, codes = _levels(cells)
    codes = np.where(blank, 0, codes + 1)

    def summary(side: NDArray[np.bool_]) -> ColumnSummary:
        size = max(len(levels), 1) + 1
        seen, counts = (np.bincount(codes[side], w, size) for w in (None, weights[side]))
        shown = [None if out else round(n) for n, out in zip(counts, withheld(seen), strict=True)]
        quartiles = None
        if values is not None and seen[1] >= SMALLEST_CELL:
            quartiles = _quartiles(values[side & ~blank], weights[side & ~blank], dated)
        return ColumnSummary(shown[0], shown[1 : len(levels) + 1], quartiles)

    return ColumnByOutcome(cells.name, levels, summary(y), summary(~y))


def _levels(cells: pl.Series) -> tuple[list[str | None], NDArray[np.intp]]:
    """Name the common levels, and number each row's level. The rest share the last number."""
    counted = cells.drop_nulls().alias("level").value_counts()
    cells = respelled(cells, stray_spellings(counted["level"], counted["count"]))
    counted = cells.drop_nulls().alias("level").value_counts()
    top = counted.sort("count", "level", descending=[True, False]).head(_MOST_LEVELS)
    named = top.filter(
        pl.Series([not is_rare(n, len(cells)) for n in top["count"]], dtype=pl.Boolean)
    )
    keys = named["level"].sort() if cells.dtype.is_numeric() else named["level"]
    codes = cells.replace_strict(keys, range(len(keys)), default=len(keys), return_dtype=pl.Int64)
    return [*as_text(keys), *[None] * (len(keys) < counted.height)], codes.to_numpy()


def withheld(counts: NDArray[np.number]) -> NDArray[np.bool_]:
    """Mark the small cells, and enough others that no total gives a small one away."""
    hidden = (counts > 0) & (counts < SMALLEST_CELL)
    if hidden.any() and (hidden.sum() == 1 or counts[hidden].sum() < SMALLEST_CELL):
        larger = np.flatnonzero(counts >= SMALLEST_CELL)
        hidden[larger[counts[larger].argmin()] if len(larger) else slice(None)] = True
    return hidden


def _quartiles(values: Floats, weights: Floats, dated: bool) -> Quartiles:
    shares = [0.25, 0.5, 0.75]
    if np.ptp(weights):
        found = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    else:
        found = np.quantile(values, shares)
    return tuple(date(1970, 1, 1) + timedelta(int(v)) if dated else v for v in found.tolist())
