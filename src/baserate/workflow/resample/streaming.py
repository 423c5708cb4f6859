"""`resample` for a table that stays on its engine. A sampler is exact there, or is refused."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.options.resample import ResampleOptions
from baserate.sampling import Origin, Resampled
from baserate.sampling.classes import Classes
from baserate.sampling.plan import RowPlan
from baserate.sampling.projection import MOST_POINTS, Changes, Count, changes
from baserate.sampling.streaming import KEPT, over, under
from baserate.sampling.streaming.problem import CODE, StreamedProblem
from baserate.tables import Rows, Table, collect, collect_all, role, with_uniform
from baserate.tables.engines.operations import hstack, in_order, persist
from baserate.workflow.resample.inputs import (
    Setup,
    build_sampler,
    choose_setup,
    class_names,
    typed_columns,
)
from baserate.workflow.resample.result import GROUP, Parts

_ROWS_SCREENED, _CELLS_SCREENED = 50_000, 20_000_000
_MOST_CLASSES = 1_000
_DRAW = role.PREFIX + "draw"


def resample_streamed(
    table: Table, target: str, options: ResampleOptions
) -> tuple[Setup, "StreamedChange"]:
    """Decide which rows go, or how new ones are made, in a few passes over the table."""
    reads = build_sampler(options).reads_features
    size = min(_ROWS_SCREENED, _CELLS_SCREENED // len(table.columns))
    screened = _screened(table, size) if reads else collect(in_order(table.rows).head(size))
    sampler, features, *_ = setup = choose_setup(table, screened, target, options)
    own = typed_columns(table, features)
    rows = table.rows.select(*(n for n in features if n not in own), role.ROW, target)
    rows = hstack(rows, table.as_written().select(*own, role.ROW)) if own else rows
    read = persist(rows if reads else table.rows.select(role.ROW, target))
    classes, codes = _classes(read, target, options.positive)
    rows, read = (part.with_columns(codes.alias(CODE)).drop(target) for part in (rows, read))
    problem = StreamedProblem(sampler, read, table.height, features, classes)
    remove = under.REMOVERS.get(sampler.streaming_method)
    marks = None if remove is None else persist(in_order(remove(problem)))
    makers = over.makers(problem) if remove is None else []
    return setup, StreamedChange(table, problem, read if reads else rows, marks, makers)


@dataclass(frozen=True)
class StreamedChange:
    """`features` also has `CODE`. `marks` says which rows are `KEPT`, and is None if all are."""

    table: Table
    problem: StreamedProblem
    features: Rows
    marks: Rows | None
    makers: list[over.RowMaker]
    origin: None = None

    @property
    def labels(self) -> list[str]:
        return self.problem.classes.labels

    def output(self, typed: bool) -> Parts:
        cells = self.table.as_written(typed)
        old = self._marked(self._with_values(cells) if self.problem.interpolates else cells)
        return Parts(in_order(old).filter(nw.col(KEPT)), self._added(self._with_values(cells)))

    def grouped(self, column: str | None) -> Parts:
        rows = self.problem.rows
        if column is None:
            old = self._marked(rows.select(role.ROW, nw.col(CODE).alias(GROUP)))
            return Parts(old, [maker.codes(rows, GROUP) for maker in self.makers])
        cells = self.table.rows.select(role.ROW, column)
        value = nw.col(column).cast(cells.collect_schema()[column]).alias(GROUP)
        new = [part.select(value) for part in self._added(self._with_values(cells))]
        return Parts(self._marked(cells.rename({column: GROUP})), new)

    def picture(self, classes: Mapping[str, Count]) -> Changes:
        """Draw some rows of each class and fate, and lay them out as the whole table."""
        problem, cells, chance = self.problem, self.features, nw.lit(0.0)
        sizes: dict[tuple[str, str], int] = {}
        for code, label in enumerate(self.labels):
            count = classes[label]
            fates = {
                "kept": count.before - count.removed,
                "removed": count.removed,
                "added": count.added,
            }
            sizes |= {(label, fate): size for fate, size in fates.items()}
            kept, lost = (MOST_POINTS / max(fates[fate], 1) for fate in ("kept", "removed"))
            own = nw.when(nw.col(KEPT)).then(kept).otherwise(lost)
            chance = nw.when(nw.col(CODE) == code).then(own).otherwise(chance)
        drawn = with_uniform(self._marked(cells), _DRAW, 2**32).filter(nw.col(_DRAW) < chance)
        old = collect(in_order(drawn))
        new = [
            collect(rows.filter(nw.col(CODE) >= 0).head(MOST_POINTS)) for rows in self._added(cells)
        ]
        seeds = [old[CODE].index_of(code) for rows in new for code in rows[CODE]]
        plan = RowPlan(np.flatnonzero(old[KEPT]), np.array(seeds, np.intp))
        shown = problem.features or [role.ROW]
        after = pl.concat(
            [part.select(shown) for part in (old.filter(KEPT), *new)], how="vertical_relaxed"
        )
        labels = pl.Series(problem.classes.labels).gather(old[CODE])
        found = changes(
            old.select(shown), labels, Resampled(after, None, Origin.of(plan, old.height))
        )
        layers = [replace(layer, rows=sizes[layer.label, layer.fate]) for layer in found.layers]
        return replace(found, layers=sorted(layers, key=lambda layer: -classes[layer.label].before))

    def _marked(self, cells: Rows) -> Rows:
        if self.marks is None:
            return cells.with_columns(nw.lit(True).alias(KEPT))
        return hstack(cells, self.marks)

    def _added(self, cells: Rows) -> list[Rows]:
        """Make the new rows. `cells` has `CODE`, and for SMOTE the features."""
        return [maker.rows(self.problem, cells) for maker in self.makers]

    def _with_values(self, others: Rows) -> Rows:
        """Add `CODE`, and the features as values if new rows lie between them."""
        ours = [*self.problem.features * self.problem.interpolates, CODE]
        return hstack(others.drop(ours, strict=False), self.problem.rows.select(*ours, role.ROW))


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


def _classes(rows: Rows, target: str, positive: Any) -> tuple[Classes, nw.Expr]:
    values = rows.select(value=nw.col(target))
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
