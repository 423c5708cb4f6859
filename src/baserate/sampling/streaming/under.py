"""Which rows of a large table an under-sampler or a cleaner keeps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.neighbors import Index
from baserate.sampling import checks
from baserate.sampling.base import StreamingMethod
from baserate.sampling.streaming import KEPT
from baserate.sampling.streaming.problem import CODE, Space, StreamedProblem, nearest
from baserate.sampling.under._enn_search import VoteRule
from baserate.sampling.under.near_miss import lowest, mean_distances
from baserate.tables import Rows, collect, role, with_local, with_uniform
from baserate.tables.engines.operations import persist, reduce_batches, with_computed, with_rank
from baserate.tables.engines.selection import LAST, ROOM, last_keys

MOST_DOUBTFUL, DOUBTFUL_IN_A_PASS = 5_000_000, 250_000
_KEY, _MERIT, _LISTED = (role.PREFIX + name for name in ("key", "merit", "listed"))
_DRAWS = 2**50


def under_sample(problem: StreamedProblem) -> Rows:
    """Each class keeps its rows with the smallest draws, which is a simple random sample."""
    drawn = with_uniform(problem.rows.select(role.ROW, CODE), _KEY, problem.sampler.random_state)
    keys = (nw.col(_KEY) * float(_DRAWS)).floor().cast(nw.Int64)
    # Draws more than ten standard deviations beyond the last one to be kept need no counting.
    counts = problem.classes.counts
    shares = [(size + 10 * size**0.5 + 100) / counts[code] for code, size in problem.cuts.items()]
    bound = int(_DRAWS * min(1, max(shares, default=1)))
    return _keeping_smallest(problem, drawn.with_columns(keys), bound)


def _keeping_smallest(problem: StreamedProblem, rows: Rows, bound: int) -> Rows:
    rooms = pl.DataFrame(list(problem.cuts.items()), {CODE: pl.Int64, ROOM: pl.Int64}, orient="row")
    rows = with_local(rows, last_keys(rows, _KEY, CODE, rooms, bound), CODE, "left")
    return rows.select(role.ROW, (nw.col(_KEY) <= nw.col(LAST)).fill_null(True).alias(KEPT))


def _with_listed(problem: StreamedProblem, listed: Any, kept: nw.Expr) -> Rows:
    marks = pl.DataFrame({role.ROW: np.unique(listed).astype(np.int64)}).with_columns(
        **{_LISTED: True}
    )
    rows = with_local(problem.rows.select(role.ROW, CODE), marks, role.ROW, "left")
    return rows.with_columns(nw.col(_LISTED).fill_null(False)).select(role.ROW, kept.alias(KEPT))


def _fetch_rows(problem: StreamedProblem, numbers: Any) -> pl.DataFrame:
    wanted = pl.DataFrame({role.ROW: np.unique(numbers).astype(np.int64)})
    return collect(with_local(problem.rows, wanted, role.ROW)).sort(role.ROW)


def _smaller_classes(problem: StreamedProblem) -> pl.DataFrame:
    classes = problem.classes
    return problem.fetch([c for c in range(len(classes.labels)) if c != classes.majority])


def tomek_links(problem: StreamedProblem) -> Rows:
    """Two searches: from the smaller classes, and back from the rows that were nearest."""
    space, starts = problem.space(), _smaller_classes(problem)
    local = Index(space.points(starts), jobs=problem.sampler.n_jobs).nearest(1)
    near, codes = nearest(problem, space, starts, 2, within=local.squared_distances[:, 0])
    gaps, second = near.squared_distances.T
    possible = (gaps < second) & (codes[:, 0] != starts[CODE].to_numpy())
    links = (
        starts.select(start=role.ROW, start_code=CODE)
        .with_columns(pl.Series(role.ROW, near.rows[:, 0], pl.Int64), gap=gaps)
        .filter(possible)
    )
    if links.height:
        links = links.join(_fetch_rows(problem, links[role.ROW]), role.ROW)
        back, _ = nearest(problem, space, links, 2, within=links["gap"].to_numpy())
        links = links.filter(back.rows[:, 1] < 0)
    targets = list(problem.targets)
    ends = [("start", "start_code"), (role.ROW, CODE)] if links.height else []
    removed = [row for end, code in ends for row in links.filter(pl.col(code).is_in(targets))[end]]
    return _with_listed(problem, removed, ~nw.col(_LISTED))


@dataclass(frozen=True, eq=False)
class _NearMiss:
    space: Space
    rare: pl.DataFrame
    k: int
    far: bool

    def distances(self, rows: pl.DataFrame) -> Any:
        points, count = self.space.points(self.rare, rows), self.rare.height
        asked = count + np.arange(rows.height)
        return mean_distances(points.take(np.arange(count)), self.k, points, asked, self.far, 1)

    def merits(self, rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({_MERIT: -self.distances(rows)})


def near_miss(problem: StreamedProblem) -> Rows:
    sampler, classes, space = problem.sampler, problem.classes, problem.space()
    k, version = sampler._rare_neighbours(classes), sampler.version
    measure = _NearMiss(space, problem.fetch([classes.minority]), k, version == 2)
    if version == 3:
        return _from_shortlists(problem, measure)
    with progress.task("Measuring distances", problem.height) as advance:
        rows = with_computed(
            problem.rows, space.columns, measure.merits, {_MERIT: pl.Float64}, advance
        )
        rows = persist(rows.select(role.ROW, CODE, _MERIT))
    return _keeping_smallest(
        problem, with_rank(rows, _KEY, _MERIT, problem.height), problem.height + 1
    )


def _from_shortlists(problem: StreamedProblem, measure: _NearMiss) -> Rows:
    k = checks.neighbour_count(
        "n_neighbors_ver3", problem.sampler.n_neighbors_ver3, counts_itself=False
    )
    cut, chosen = problem.cuts, []
    for code, size in cut.items():
        own = problem.rows.filter(nw.col(CODE) == code)
        found = nearest(problem, measure.space, measure.rare, k, among=own)[0].rows
        shortlist = _fetch_rows(problem, found[found >= 0])
        chosen += shortlist[role.ROW][lowest(-measure.distances(shortlist), size)].to_list()
    is_cut = nw.col(CODE).is_in(list(cut)).fill_null(False) if cut else nw.lit(False)
    return _with_listed(problem, chosen, nw.col(_LISTED) | ~is_cut)


@dataclass(frozen=True, eq=False)
class _Vouching:
    """Friends in a row's own batch that beat all foes settle its vote: more could only help."""

    space: Space
    foes: pl.DataFrame
    rule: VoteRule

    def doubts(self, rows: pl.DataFrame) -> pl.DataFrame:
        points, own = self.space.points(rows, self.foes), np.arange(rows.height)
        needed, foes = self.rule.friends_needed, np.arange(rows.height, len(points))
        foe = Index(points, foes, jobs=1).nearest(self.rule.k - needed + 1, rows=own)
        radius = foe.squared_distances[:, -1]
        friends = Index(points, own, jobs=1)
        friend = friends.nearest(needed, within=radius, enough=radius)
        return rows.select(role.ROW).filter(~(friend.squared_distances[:, -1] < radius))


def edit(problem: StreamedProblem) -> Rows:
    """Edited nearest neighbours. The rows that their batch leaves in doubt search the table."""
    sampler, classes, space = problem.sampler, problem.classes, problem.space()
    rule, smaller = sampler._rule(classes), _smaller_classes(problem)
    removed = _outvoted(
        problem, space, rule, smaller.filter(pl.col(CODE).is_in(list(problem.targets)))
    )
    if classes.majority in problem.targets:
        largest = problem.rows.filter(nw.col(CODE) == classes.majority)
        doubts, found = _Vouching(space, smaller, rule).doubts, {role.ROW: pl.Int64}
        with progress.task("Settling the clear votes", int(classes.counts.max())) as advance:
            doubtful = reduce_batches(largest, doubts, _not_too_many, found, advance)
        for some in doubtful.iter_slices(DOUBTFUL_IN_A_PASS):
            removed += _outvoted(problem, space, rule, _fetch_rows(problem, some[role.ROW]))
    return _with_listed(problem, removed, ~nw.col(_LISTED))


def _not_too_many(doubtful: pl.DataFrame) -> pl.DataFrame:
    if doubtful.height > MOST_DOUBTFUL:
        raise InputError(
            f"For exact editing, more than {MOST_DOUBTFUL:,} rows would each have to search the "
            "whole table, which is the limit. Use tomek, or run random-under first."
        )
    return doubtful


def _outvoted(
    problem: StreamedProblem, space: Space, rule: VoteRule, queries: pl.DataFrame
) -> list[int]:
    if queries.is_empty():
        return []
    near, codes = nearest(problem, space, queries, rule.k)
    votes = replace(near, rows=codes).votes(np.arange(len(problem.classes.labels)))
    return queries[role.ROW].filter(rule.loses(votes, queries[CODE].to_numpy())).to_list()


REMOVERS: dict[StreamingMethod | None, Callable[[StreamedProblem], Rows]] = {
    "draw": under_sample,
    "near-miss": near_miss,
    "tomek": tomek_links,
    "enn": edit,
}
"""Each gives `role.ROW` and `KEPT` for every row."""
