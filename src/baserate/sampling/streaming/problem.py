"""A table on an engine, as a sampler sees it: its classes, distances and nearest rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.neighbors import Index, Neighbours, Points
from baserate.sampling.classes import Classes, Targets
from baserate.sampling.containers import CellKind, wrap
from baserate.sampling.distance import column_weights, place, spreads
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
    def interpolates(self) -> bool:
        return self.sampler.streaming_method == "interpolate"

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
    table, found = wrap(batch), list[tuple[Any, ...]]()
    for position, kind in enumerate(table.kinds):
        is_measured = kind is not CellKind.CATEGORY
        cells = np.asarray(table.column(position).floats() if is_measured else [], float)
        if not (finite := np.isfinite(cells)).all():
            cells = cells[finite]
        if count := len(cells):
            gaps = cells - (mean := cells.mean())
            squares = np.einsum("i,i", gaps, gaps)
            found.append((position, count, mean, squares, cells.min(), cells.max()))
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


# Rows that only tie with the last neighbour have no number, and are counted together.
_FINDS = {"query": pl.Int64, "distance": pl.Float64} | dict.fromkeys(
    ("row", "code", "count"), pl.Int64
)


@dataclass(frozen=True, eq=False)
class _Search:
    space: Space
    queries: pl.DataFrame
    k: int
    within: Any
    jobs: int | None

    def in_batch(self, batch: pl.DataFrame) -> pl.DataFrame:
        batch = batch.sort(role.ROW)
        numbers, asked = batch[role.ROW].to_numpy(), self.queries[role.ROW].to_numpy()
        codes = np.r_[batch[CODE].to_numpy(), self.queries[CODE].to_numpy()]
        index = Index(
            self.space.points(batch, self.queries), np.arange(len(batch)), codes, self.jobs
        )
        # A query that is in the batch asks as that row, and so is not its own neighbour.
        own = np.searchsorted(numbers, asked).clip(max=len(batch) - 1)
        rows = np.where(numbers[own] == asked, own, len(batch) + np.arange(len(asked)))
        near = index.nearest(self.k, rows=rows, within=self.within)
        query, turn = np.nonzero(near.rows >= 0)
        found, distances = near.rows[query, turn], near.squared_distances
        listed = query, distances[query, turn], numbers[found], codes[found], np.ones(len(query))
        query, code = np.nonzero(near.tied * (near.rows[:, -1:] >= 0))
        tied = query, distances[query, -1], None, code, near.tied[query, code]
        parts = (pl.DataFrame(dict(zip(_FINDS, part, strict=True))) for part in (listed, tied))
        return pl.concat(part.cast(_FINDS) for part in parts)  # type: ignore[arg-type]

    def merge(self, finds: pl.DataFrame) -> pl.DataFrame:
        ordered = finds.sort("query", "distance", "row", nulls_last=True)
        is_listed = pl.int_range(pl.len()).over("query") < self.k
        edge = pl.when(is_listed).then("distance").max().over("query")
        near = ordered.with_columns(pl.when(is_listed).then("row")).filter(
            pl.col("distance") <= edge
        )
        return near.group_by("query", "distance", "row", "code").sum()


def nearest(
    problem: StreamedProblem,
    space: Space,
    queries: pl.DataFrame,
    k: int,
    *,
    among: Rows | None = None,
    within: Any = np.inf,
) -> tuple[Neighbours, NDArray[np.intp]]:
    """What `Index.nearest` would give for `queries`, by `role.ROW`, and those rows' classes."""
    columns = [*space.columns, role.ROW, CODE]
    search = _Search(space, queries.select(columns), k, within, problem.sampler.n_jobs)
    rows = (problem.labelled if among is None else among).select(columns)
    with progress.task("Searching for neighbours", problem.height) as advance:
        finds = reduce_batches(rows, search.in_batch, search.merge, _FINDS, advance)
    listed = finds.drop_nulls("row").sort("query", "distance", "row")
    places = tuple(listed.select("query", pl.int_range(pl.len()).over("query")).to_numpy().T)
    distances, (found, codes) = (
        np.full((len(queries), k), np.inf),
        np.full((2, len(queries), k), -1),
    )
    distances[places], found[places], codes[places] = listed["distance", "row", "code"]
    tied = np.zeros((len(queries), len(problem.classes.labels)), np.intp)
    query, code, count = (
        finds.filter(pl.col("row").is_null())["query", "code", "count"].to_numpy().T
    )
    tied[query, code] = count
    return Neighbours(distances, found, tied), codes
