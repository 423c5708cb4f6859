"""The rows that an over-sampler adds to a large table, made on its engine from the rare rows."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.sampling import checks
from baserate.sampling.containers import wrap
from baserate.sampling.over.smote import neighbours_among
from baserate.sampling.plan import RowIndices as Positions
from baserate.sampling.plan import RowPlan, no_rows
from baserate.sampling.streaming import PARTNER, STEP
from baserate.sampling.streaming.problem import StreamedProblem
from baserate.tables import Rows, role, with_uniform
from baserate.tables.engines.operations import in_order, with_computed

_PICK, _ALONG, _NEW = (role.PREFIX + name for name in ("pick", "along", "new "))


@dataclass(frozen=True, eq=False)
class _Maker:
    """New row number i follows from i and its two draws alone, so any batch can make it."""

    parents: pl.DataFrame
    features: list[str]
    turns: Positions
    neighbours: Positions | None

    def rows(self, batch: pl.DataFrame) -> pl.DataFrame:
        pick, parents = batch[_PICK].to_numpy(), self.parents
        if self.neighbours is None:
            made = parents[(pick * parents.height).astype(np.intp)]
            made = made.with_columns(
                pl.lit(None, pl.Int64).alias(PARTNER), pl.lit(None, pl.Float64).alias(STEP)
            )
        else:
            seeds = self.turns[batch[role.ROW].to_numpy() % parents.height]
            partners = self.neighbours[seeds, (pick * self.neighbours.shape[1]).astype(np.intp)]
            plan = RowPlan(no_rows(), seeds, partners, batch[_ALONG].to_numpy())
            between = wrap(parents.select(pl.selectors.by_name(self.features))).apply(plan, 1)
            origin = parents[role.ROW][partners].alias(PARTNER), batch[_ALONG].alias(STEP)
            made = parents[seeds].with_columns(*between.drop(pl.selectors.temporal()), *origin)
        return made.select(pl.all().name.prefix(_NEW))


def grow(problem: StreamedProblem, cells: Rows, interpolate: bool) -> list[Rows]:
    """New rows with the columns of `cells`, `PARTNER` and `STEP`. `role.ROW` names the seed."""
    parts = []
    for code, size in problem.targets.items():
        if size > problem.height:
            raise InputError(f"A class of this table can gain at most {problem.height:,} rows.")
        if size:
            seed = problem.sampler.random_state + 2 * code
            parents, rng = problem.fetch([code], cells), np.random.default_rng(seed)
            neighbours = _neighbours(problem, parents, rng) if interpolate else None
            maker = _Maker(parents, problem.features, rng.permutation(len(parents)), neighbours)
            parts.append(_made(problem.rows, size, maker, seed))
    return parts


def _neighbours(
    problem: StreamedProblem, parents: pl.DataFrame, rng: np.random.Generator
) -> Positions:
    k = checks.neighbour_count("k_neighbors", problem.sampler.k_neighbors)
    if parents.height <= k:
        raise InputError(
            f"SMOTE needs {k + 1} rows of each class that it adds to, and found {parents.height}. "
            "Pass fewer --neighbors, or use random-over."
        )
    return neighbours_among(problem.space(parents).points(parents), k, rng, problem.sampler.n_jobs)


def _made(rows: Rows, size: int, maker: _Maker, seed: int) -> Rows:
    counted = in_order(rows.select(role.ROW).filter(nw.col(role.ROW) < size))
    drawn = with_uniform(with_uniform(counted, _PICK, seed), _ALONG, seed + 1)
    types = maker.rows(pl.DataFrame({role.ROW: [0], _PICK: [0.0], _ALONG: [0.0]})).schema
    made = with_computed(drawn, drawn.columns, maker.rows, dict(types))
    return made.select(nw.col(name).alias(name.removeprefix(_NEW)) for name in types)
