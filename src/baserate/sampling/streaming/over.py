"""The rows that an over-sampler adds to a large table, made on its engine from the rare rows."""

from dataclasses import dataclass
from functools import partial

import narwhals as nw
import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.sampling.containers import wrap
from baserate.sampling.over.smote import neighbours_among
from baserate.sampling.plan import RowIndices, RowPlan, no_rows
from baserate.sampling.streaming import PARTNER, STEP
from baserate.sampling.streaming.problem import StreamedProblem
from baserate.tables import Rows, role, with_uniform
from baserate.tables.engines.operations import in_order, with_computed

_PICK, _ALONG, _NEW = (role.PREFIX + name for name in ("pick", "along", "new "))


@dataclass(frozen=True, eq=False)
class RowMaker:
    """The new rows of one class. Row i follows from i and two draws, so any batch can make it.

    `turns` is the order in which the class's rows seed. Without `neighbours`, they are repeated.
    """

    code: int
    size: int
    seed: int
    features: list[str]
    turns: RowIndices
    neighbours: RowIndices | None

    def codes(self, rows: Rows, name: str) -> Rows:
        """Give the class code of each new row, without making the rows."""
        coded = self._numbered(rows).with_columns(nw.lit(self.code, nw.Int64).alias(name))
        return coded.select(name)

    def rows(self, problem: StreamedProblem, cells: Rows) -> Rows:
        """Make rows with the columns of `cells`, `PARTNER` and `STEP`. `role.ROW` is the seed."""
        make = partial(self._batch, problem.fetch([self.code], cells))
        drawn = with_uniform(in_order(self._numbered(problem.rows)), _PICK, self.seed)
        drawn = with_uniform(drawn, _ALONG, self.seed + 1)
        types = make(pl.DataFrame({role.ROW: [0], _PICK: [0.0], _ALONG: [0.0]})).schema
        made = with_computed(drawn, drawn.columns, make, dict(types))
        return made.select(nw.col(name).alias(name.removeprefix(_NEW)) for name in types)

    def _numbered(self, rows: Rows) -> Rows:
        return rows.select(role.ROW).filter(nw.col(role.ROW) < self.size)

    def _batch(self, parents: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
        pick = batch[_PICK].to_numpy()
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


def makers(problem: StreamedProblem) -> list[RowMaker]:
    """Plan the new rows of each class that gains some."""
    if max(problem.targets.values(), default=0) > problem.height:
        raise InputError(f"A class of this table can gain at most {problem.height:,} rows.")
    return [_maker(problem, code, size) for code, size in problem.targets.items() if size]


def _maker(problem: StreamedProblem, code: int, size: int) -> RowMaker:
    sampler, neighbours = problem.sampler, None
    rng = np.random.default_rng(seed := sampler.random_state + 2 * code)
    if problem.interpolates:
        k = sampler._class_neighbours(problem.classes, code, "k_neighbors")
        parents = problem.fetch([code])
        neighbours = neighbours_among(
            problem.space(parents).points(parents), k, rng, sampler.n_jobs
        )
    turns = rng.permutation(int(problem.classes.counts[code]))
    return RowMaker(code, size, seed, problem.features, turns, neighbours)
