"""The exact nearest rows of a whole table: each batch is searched, and the findings are merged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.neighbors import Index, Neighbours
from baserate.sampling.streaming.problem import CODE, Space, StreamedProblem
from baserate.tables import Rows, role
from baserate.tables.engines.operations import reduce_batches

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
