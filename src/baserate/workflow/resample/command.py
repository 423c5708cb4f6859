"""`resample`: run a sampler on a table, and mark the rows that it makes."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.options.config import takes
from baserate.options.resample import ResampleOptions
from baserate.report.resample import Count
from baserate.sampling import Origin, Resampled, RowPlan, Sampler, changes
from baserate.sampling.streaming import PARTNER, STEP
from baserate.tables import Rows, Table, collect, open_table, role
from baserate.tables.engines.operations import on_spark
from baserate.workflow.resample.inputs import (
    build_sampler,
    choose_features,
    class_labels,
    typed_columns,
)
from baserate.workflow.resample.output import ResampledTable
from baserate.workflow.resample.summary import Summary

if TYPE_CHECKING:
    from baserate.workflow.resample.streaming import LargeResampling

_STREAMED = (
    "RandomUnderSampler", "RandomOverSampler", "SMOTE", "NearMiss", "TomekLinks",
    "EditedNearestNeighbours",
)  # fmt: skip
_WORDING = {
    r"Pass [kn]_neighbors=": "Pass --neighbors ",
    r"Pass (\w+=)": r"Pass --param \1",
    "RandomOverSampler": "--method random-over",
    "RandomUnderSampler": "--method random-under",
    "leave the column out of distance_columns": "name the column in --ignore",
}
MOST_CELLS, STREAMED_CELLS = 10**9, 50_000_000
"""The most that a sampler may hold, and the size from which it streams if it can."""


@dataclass(repr=False)
class Resampling(ResampledTable):
    """The new `table`, the `origin` of each of its rows, and a `report` of the counts."""

    origin: Origin
    _computed: pl.DataFrame  # the columns in which new rows have cells of their own

    @cached_property
    def table(self) -> pl.DataFrame:
        return collect(self._rows(typed=True))

    def _parts(self, typed: bool) -> tuple[Rows, list[Rows]]:
        origin, given = self.origin, collect(self._input.as_written(typed))
        made = origin.synthetic | origin.repeated
        seeds, is_synthetic = origin.source[made], pl.Series(origin.synthetic[made])
        columns = []
        for computed in self._computed:
            written, cells = self._written_alike(given[computed.name], computed)
            if not is_synthetic.all():
                cells = cells.cast(written.dtype).zip_with(is_synthetic, written[seeds])
            given = given.with_columns(written)
            columns.append(cells)
        new = given.drop(pl.selectors.by_name(self._computed.columns))[seeds].with_columns(
            *columns,
            pl.Series(PARTNER, origin.partner[made]).replace(-1, None),
            pl.Series(STEP, origin.step[made], nan_to_null=True),
        )
        stays = np.zeros(given.height, bool)
        stays[origin.source[~made]] = True
        parts = given.filter(stays).lazy(), new.lazy().cast(given.schema)
        return nw.from_native(parts[0]), [nw.from_native(parts[1])]

    def _written_alike(self, given: pl.Series, new: pl.Series) -> tuple[pl.Series, pl.Series]:
        """A column's real cells, and new ones that a cast will write in the same way."""
        if given.dtype == new.dtype and given.dtype != pl.String:
            return given, new
        read = collect(self._input.rows.select(new.name)).to_series()
        if not new.dtype.is_numeric():
            first = read.arg_unique()
            return given, new.replace_strict(read[first], given[first], default=None)
        if given.dtype == pl.String and given.cast(new.dtype, strict=False).equals(read):
            return given, new
        return read, new  # "1.234,50 €" beside 17.25 could not be read back: all become plain


@takes(ResampleOptions)
def resample(table: Any, options: ResampleOptions) -> "Resampling | LargeResampling":
    """Resample a file or frame. New rows and repeats have 1 in `baserate_synthetic`.

    Rows without a label pass through. Dates, and columns that are no features, such as the id,
    entity and weight, are copied from a new row's seed. A very large table stays on its engine.

    >>> rows = {"amount": [1.5, 2.5, 2.5, 4.5, 9.5], "fraud": [0, 0, 0, 0, 1]}
    >>> resample(rows, target="fraud", method="random-over", ratio=0.5).table.rows()[-2:]
    [(9.5, 1, 0), (9.5, 1, 1)]
    """
    streams = _runs_on_engine(build_sampler(options))  # A wrong name is refused before a long read.
    opened, target = _open(table, options)
    if _stays_on_engine(opened, streams):
        from baserate.workflow.resample.streaming import resample_large

        return resample_large(table, opened, target, options)
    rows = collect(opened.rows)
    labels = class_labels(rows[target], options.positive)
    sampler, names, carried = choose_features(opened, rows, target, options)
    features = _features(opened, rows, names)
    known = labels.is_not_null()
    X, y = features.filter(known), labels.filter(known)
    new = _run(sampler, X, y)
    origin, computed = _with_unlabelled(new, known.to_numpy())

    classes = _counts(labels, origin)
    by = [opened.column(name, "by") for name in options.by]
    slices = {name: _slice_counts(rows[name], origin, computed) for name in by}
    summary = Summary(
        target, classes, slices, labels.null_count(), names, carried, lambda: changes(X, y, new)
    )
    report = summary.report(table, opened, sampler, options)
    return Resampling(report, sampler, opened, options.origin, origin, computed)


def _open(source: Any, options: ResampleOptions) -> tuple[Table, str]:
    if options.target is None:
        raise InputError("Name the column of classes with --target.")
    keys = [name for name in (options.id, options.entity) if name is not None]
    table = open_table(source, options, text=keys, kinds={options.target: "empty"})
    return table, table.column(options.target, "target")


def _runs_on_engine(sampler: Sampler) -> bool:
    settings = vars(sampler)
    variant = settings.get("replacement") or settings.get("shrinkage")
    return type(sampler).__name__ in _STREAMED and not variant and settings.get("scale") != "robust"


def _stays_on_engine(table: Table, streams: bool) -> bool:
    cells, is_remote = table.height * len(table.columns), on_spark(table.rows)
    if not streams and (is_remote or cells > MOST_CELLS):
        size = f"{table.height:,} rows of {len(table.columns)} columns"
        raise InputError(
            f"This sampler needs every row in memory, at most {MOST_CELLS:,} cells, and "
            f"{table.name} {'is on Spark' if is_remote else f'has {size}'}. These are exact on "
            "such a table, one at a time and without --scale robust: random-under, random-over, "
            "smote, near-miss (1 to 3), tomek, enn and enn-vote."
        )
    return is_remote or (streams and not table.in_memory and cells > STREAMED_CELLS)


def _features(table: Table, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Numbers and dates that came typed keep their own dtype and time zone."""
    written, native = table.as_written(), typed_columns(table, names)
    features = rows.select(names or role.ROW)
    return features.with_columns(collect(written.select(native))) if native else features


def _run(sampler: Sampler, X: pl.DataFrame, y: pl.Series) -> Resampled:
    try:
        with progress.task("Resampling"):
            return sampler.resample(X, y)
    except InputError as error:
        message = str(error)
        for in_python, here in _WORDING.items():
            message = re.sub(in_python, here, message)
        raise InputError(message) from None


def _with_unlabelled(new: Resampled, known: Any) -> tuple[Origin, pl.DataFrame]:
    """Put the rows without a label back in their places, and the rows that were made last.

    Also give the cells of those, in the columns that have new values.
    """
    inner, labelled = new.origin, np.flatnonzero(known)
    made = inner.synthetic | inner.repeated
    stays = ~known
    stays[labelled[inner.source[~made]]] = True
    partners = np.where(inner.partner[made] < 0, -1, labelled[inner.partner[made]])
    plan = RowPlan(np.flatnonzero(stays), labelled[inner.source[made]], partners, inner.step[made])
    origin = Origin.of(plan, len(known))
    origin.synthetic[len(plan.kept) :] = inner.synthetic[made]
    if not inner.synthetic.any():
        return origin, pl.DataFrame()
    return origin, new.X.drop(pl.selectors.temporal()).drop(role.ROW, strict=False).filter(made)


def _slice_counts(column: pl.Series, origin: Origin, computed: pl.DataFrame) -> dict[str, Count]:
    """A new row counts under its own value, which need not be its seed's."""
    old, new = column, computed.get_column(column.name, default=None)
    new = None if new is None else new.cast(old.dtype).cast(pl.String).fill_null("(blank)")
    return _counts(old.cast(pl.String).fill_null("(blank)"), origin, new)


def _counts(groups: pl.Series, origin: Origin, new: pl.Series | None = None) -> dict[str, Count]:
    """The largest group first. Rows with a null group are left out."""
    if new is None:
        new = groups[origin.source[origin.synthetic | origin.repeated]]
    before, gone, added = (
        Counter(dict(part.drop_nulls().rename("group").value_counts().rows()))
        for part in (groups, groups[origin.removed], new)
    )
    return {
        group: Count.of(before[group], gone[group], added[group])
        for group in sorted(before | added, key=lambda group: (-before[group], group))
    }
