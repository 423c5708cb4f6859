"""`resample` for a table that stays on its engine. A sampler is exact there, or is refused."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.options.resample import ResampleOptions
from baserate.report.resample import Count
from baserate.sampling import Origin, Resampled, changes
from baserate.sampling.classes import Classes
from baserate.sampling.plan import RowPlan
from baserate.sampling.projection import MOST_POINTS, Changes
from baserate.sampling.streaming import over, under
from baserate.sampling.streaming.problem import CODE, StreamedProblem
from baserate.sampling.streaming.under import KEPT
from baserate.tables import Rows, Table, collect, collect_all, role, with_uniform
from baserate.tables.engines.operations import hstack, in_order, persist
from baserate.workflow.resample.inputs import (
    build_sampler,
    choose_features,
    class_names,
    reads_cells,
    typed_columns,
)
from baserate.workflow.resample.output import ResampledTable
from baserate.workflow.resample.summary import Summary

_REMOVERS: dict[str, Callable[[StreamedProblem], Rows]] = {
    "RandomUnderSampler": under.under_sample,
    "NearMiss": under.near_miss,
    "TomekLinks": under.tomek_links,
    "EditedNearestNeighbours": under.edit,
}
_ROWS_SCREENED, _CELLS_SCREENED = 50_000, 20_000_000
_MOST_CLASSES, _MOST_SLICES = 1_000, 100_000
_DRAW = role.PREFIX + "draw"


@dataclass(frozen=True)
class _Change:
    """`marks` says which rows are `KEPT`, and is None where the sampler only adds."""

    table: Table
    problem: StreamedProblem
    marks: Rows | None

    @property
    def interpolates(self) -> bool:
        return type(self.problem.sampler).__name__ == "SMOTE"

    def kept(self, cells: Rows) -> Rows:
        if self.marks is None:
            return cells.with_columns(nw.lit(True).alias(KEPT))
        return hstack(cells, self.marks)

    def added(self, cells: Rows) -> list[Rows]:
        """`cells` has `CODE`, and for SMOTE the features."""
        return [] if self.marks is not None else over.grow(self.problem, cells, self.interpolates)

    def with_cells(self, others: Rows) -> Rows:
        """`others` with `CODE`, and with the features as values if new rows lie between them."""
        ours = [*self.problem.features * self.interpolates, CODE]
        return hstack(others.drop(ours, strict=False), self.problem.rows.select(*ours, role.ROW))


@dataclass(repr=False)
class LargeResampling(ResampledTable):
    """The new `table`, as a Polars LazyFrame or a Spark DataFrame, and a `report` of the counts."""

    _change: _Change

    @property
    def table(self) -> Any:
        return self._rows(typed=True).to_native()

    def _parts(self, typed: bool) -> tuple[Rows, list[Rows]]:
        change, cells = self._change, self._input.as_written(typed)
        old = in_order(change.kept(change.with_cells(cells) if change.interpolates else cells))
        return old.filter(nw.col(KEPT)), change.added(change.with_cells(cells))


def resample_large(
    source: Any, table: Table, target: str, options: ResampleOptions
) -> LargeResampling:
    reads = reads_cells(build_sampler(options))
    size = min(_ROWS_SCREENED, _CELLS_SCREENED // len(table.columns))
    screened = _screened(table, size) if reads else collect(in_order(table.rows).head(size))
    sampler, features, carried = choose_features(table, screened, target, options)
    classes, codes = _classes(table, target, options.positive)
    own = typed_columns(table, features)
    rows = table.rows.select(*(n for n in features if n not in own), role.ROW, codes.alias(CODE))
    rows = hstack(rows, table.as_written().select(*own, role.ROW)) if own else rows
    kept = persist(rows if reads else table.rows.select(role.ROW, codes.alias(CODE)))
    problem = StreamedProblem(sampler, kept, table.height, features, classes)
    remove = _REMOVERS.get(type(sampler).__name__)
    change = _Change(table, problem, remove and persist(in_order(remove(problem))))
    counts = _class_counts(change)
    by = [table.column(name, "by") for name in options.by]
    summary = Summary(
        target=target,
        classes=dict(sorted(counts.items(), key=lambda pair: -pair[1].before)),
        slices={name: _slice_counts(change, name) for name in by},
        unlabelled=table.height - int(classes.counts.sum()),
        features=features,
        carried=carried,
        picture=lambda: _picture(change, kept if reads else rows, counts),
    )
    report = summary.report(source, table, sampler, options)
    return LargeResampling(report, sampler, table, options.origin, change)


def _screened(table: Table, size: int) -> pl.DataFrame:
    """Evenly spaced rows, and one more for each column that seems constant in them and is not."""
    spacing = table.height // size | 1
    rows = collect(in_order(table.rows.filter(nw.col(role.ROW) % spacing == 0)))
    others = []
    for cells in rows:
        if not cells.dtype.is_nested() and cells.dtype != pl.Object and cells.n_unique() == 1:
            cell = nw.col(cells.name)
            differs = ~cell.is_null() if cells[0] is None else (cell != cells[0]).fill_null(True)
            others.append(table.rows.filter(differs).head(1))
    return pl.concat([rows, *collect_all(others)]) if others and spacing > 1 else rows


def _classes(table: Table, target: str, positive: Any) -> tuple[Classes, nw.Expr]:
    values = table.rows.select(value=nw.col(target))
    counts = collect(values.group_by("value").agg(rows=nw.len()).head(_MOST_CLASSES + 1))
    if counts.height > _MOST_CLASSES:
        raise InputError(
            f"Column {target!r} holds over {_MOST_CLASSES:,} values, and so no classes."
        )
    sizes = dict(counts.sort("rows", "value").rows())
    names = class_names(sizes, target, positive)
    labels, codes = (
        sorted({name for name in names.values() if name is not None}),
        nw.lit(None, nw.Int64),
    )
    members = [[value for value in names if names[value] == label] for label in labels]
    for code, among in enumerate(members):
        codes = nw.when(nw.col(target).is_in(among)).then(nw.lit(code, nw.Int64)).otherwise(codes)
    totals = np.array([sum(map(sizes.__getitem__, among)) for among in members])
    return Classes(list(labels), np.empty(0, np.intp), totals), codes


def _class_counts(change: _Change) -> dict[str, Count]:
    problem, counts = change.problem, {}
    gone = change.kept(problem.rows.select(role.ROW, CODE)).filter(~nw.col(KEPT))
    removed = dict(collect(gone.group_by(CODE).agg(nw.len())).rows())
    added = problem.targets if change.marks is None else {}
    for code, (label, size) in enumerate(
        zip(problem.classes.labels, problem.classes.counts.tolist(), strict=True)
    ):
        lost, new = removed.get(code, 0), added.get(code, 0)
        if lost == size:
            raise InputError(
                f"This would remove all {size:,} rows of class {label!r}. Use a gentler method."
            )
        counts[label] = Count.of(size, lost, new)
    return counts


def _slice_counts(change: _Change, column: str) -> dict[str, Count]:
    key = role.PREFIX + "slice"
    cells = change.with_cells(change.table.rows.select(role.ROW, nw.col(column).alias(key)))
    lost = (~nw.col(KEPT)).cast(nw.Int64)
    old = change.kept(cells).select(
        key, before=nw.lit(1, nw.Int64), removed=lost, added=nw.lit(0, nw.Int64)
    )
    ones = {name: nw.lit(int(name == "added"), nw.Int64) for name in ("before", "removed", "added")}
    rows = nw.concat([old, *(new.select(key, **ones) for new in change.added(cells))])
    sums = collect(rows.group_by(key).agg(nw.col(*ones).sum()).head(_MOST_SLICES + 1))
    if sums.height > _MOST_SLICES:
        raise InputError(
            f"Column {column!r} makes over {_MOST_SLICES:,} slices. Drop it from --by."
        )
    sums = sums.with_columns(pl.col(key).cast(pl.String).fill_null("(blank)"))
    return {
        name: Count.of(*counts)
        for name, *counts in sums.sort("before", key, descending=[True, False]).rows()
    }


def _picture(change: _Change, cells: Rows, counts: dict[str, Count]) -> Changes:
    """Draw some rows of each class and fate, and lay them out as if they were the whole table."""
    problem, chance = change.problem, nw.lit(0.0)
    sizes: dict[tuple[str, str], int] = {}
    for code, (label, count) in enumerate(counts.items()):
        fates = {
            "kept": count.before - count.removed,
            "removed": count.removed,
            "added": count.added,
        }
        sizes |= {(label, fate): size for fate, size in fates.items()}
        kept, lost = (MOST_POINTS / max(fates[fate], 1) for fate in ("kept", "removed"))
        own = nw.when(nw.col(KEPT)).then(kept).otherwise(lost)
        chance = nw.when(nw.col(CODE) == code).then(own).otherwise(chance)
    drawn = with_uniform(change.kept(cells), _DRAW, 2**32).filter(nw.col(_DRAW) < chance)
    old = collect(in_order(drawn))
    new = [
        collect(rows.filter(nw.col(CODE) >= 0).head(MOST_POINTS)) for rows in change.added(cells)
    ]
    seeds = [old[CODE].index_of(code) for rows in new for code in rows[CODE]]
    plan = RowPlan(np.flatnonzero(old[KEPT]), np.array(seeds, np.intp))
    shown = problem.features or [role.ROW]
    after = pl.concat(
        [part.select(shown) for part in (old.filter(KEPT), *new)], how="vertical_relaxed"
    )
    labels = pl.Series(problem.classes.labels).gather(old[CODE])
    found = changes(old.select(shown), labels, Resampled(after, None, Origin.of(plan, old.height)))
    layers = [replace(layer, rows=sizes[layer.label, layer.fate]) for layer in found.layers]
    return replace(found, layers=sorted(layers, key=lambda layer: -counts[layer.label].before))
