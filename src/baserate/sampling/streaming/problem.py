"""A table on an engine, as a sampler sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.neighbors import Points
from baserate.sampling.classes import Classes
from baserate.sampling.containers import CellKind, wrap
from baserate.sampling.distance import column_weights, place, spreads
from baserate.sampling.strategy import Targets
from baserate.tables import Rows, collect, role
from baserate.tables.engines.memory import require_room
from baserate.tables.engines.operations import reduce_batches

CODE = role.PREFIX + "class"
"""Int64: the position of a row's label among the classes, and null for a blank."""

_MOMENTS = {"column": pl.Int64} | dict.fromkeys(
    ("rows", "mean", "squares", "low", "high"), pl.Float64
)


@dataclass(frozen=True, eq=False)
class Space:
    """The columns that count toward distance, with the weights that the whole table gives them."""

    columns: list[str]
    weights: NDArray[np.float64]

    def points(self, *frames: pl.DataFrame) -> Points:
        """The frames' rows, one after another, so that their categories share codes."""
        first, *others = (frame.select(pl.selectors.by_name(self.columns)) for frame in frames)
        cells = wrap(pl.concat([first, *(other.cast(first.schema) for other in others)]))
        return place(cells, range(cells.width)).weighted(self.weights)


@dataclass(frozen=True, eq=False)
class StreamedProblem:
    """`rows` holds `role.ROW`, `CODE` and, if the sampler reads them, the `features`.

    `classes` has counts and no codes.
    """

    sampler: Any
    rows: Rows
    height: int
    features: list[str]
    classes: Classes

    @cached_property
    def targets(self) -> Targets:
        return self.sampler._targets(self.sampler.sampling_strategy, self.classes)

    @property
    def cuts(self) -> Targets:
        """Of an under-sampler's `targets`, those that lose rows."""
        return {c: size for c, size in self.targets.items() if size < self.classes.counts[c]}

    @property
    def labelled(self) -> Rows:
        return self.rows.filter(~nw.col(CODE).is_null())

    def fetch(self, codes: Sequence[int], rows: Rows | None = None) -> pl.DataFrame:
        """The rows of some of the smaller classes."""
        chosen = (self.rows if rows is None else rows).filter(nw.col(CODE).is_in(list(codes)))
        count = int(self.classes.counts[list(codes)].sum())
        require_room(chosen, count, "Every class but the largest", "Use random-under first.")
        return collect(chosen).sort(role.ROW)

    def space(self, among: pl.DataFrame | None = None) -> Space:
        """Categories and dates take their unit from the rows `among` which to search, or all."""
        names, scale = list(self.sampler.distance_columns or self.features), self.sampler.scale
        kinds = np.array(wrap(collect(self.rows.select(names).head(0))).kinds)
        categorical, timed = kinds == CellKind.CATEGORY, kinds == CellKind.TIME
        if scale is None and not (categorical | timed).any():
            return Space(names, np.ones(len(names)))
        whole = _spreads(self.labelled.select(names)) if scale or among is None else {}
        if among is None:
            deviations = whole["standard"]
        else:
            deviations = spreads(wrap(among.select(names)).matrix(range(len(names))), "standard")
        return Space(names, column_weights(whole.get(scale), deviations, categorical, timed))


def _spreads(rows: Rows) -> dict[str, NDArray[np.float64]]:
    found = reduce_batches(rows, _moments, _pooled, _MOMENTS).sort("column").fill_null(0)
    spans = (found["high"] - found["low"]).to_numpy()
    deviations = (found["squares"] / found["rows"].clip(1)).sqrt().to_numpy()
    return {"standard": np.where(spans > 0, deviations, 0), "range": spans}


def _moments(batch: pl.DataFrame) -> pl.DataFrame:
    found = []
    for position, column in enumerate(wrap(batch).matrix(range(batch.width)).T):
        if len(cells := column[np.isfinite(column)]):
            squares = len(cells) * cells.var()
            found.append((position, len(cells), cells.mean(), squares, cells.min(), cells.max()))
        else:
            found.append((position, 0, None, None, None, None))
    return pl.DataFrame(found, _MOMENTS, orient="row")


def _pooled(parts: pl.DataFrame) -> pl.DataFrame:
    rows, mean = pl.col("rows"), pl.col("mean")
    overall = ((rows * mean).sum() / rows.sum()).fill_nan(None)
    squares = (pl.col("squares") + rows * (mean - overall) ** 2).sum()
    return parts.group_by("column").agg(
        rows.sum(), overall.alias("mean"), squares, pl.min("low"), pl.max("high")
    )
