"""`resample`: run a sampler on a table, and mark the rows that it makes."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from baserate import progress
from baserate.errors import InputError
from baserate.options.base import takes
from baserate.options.resample import ResampleOptions
from baserate.report.document import Report, Reported
from baserate.report.resample import Count
from baserate.sampling import Origin, Resampled, Sampler, changes
from baserate.tables import Table, collect, open_table, role, table_format, write_table
from baserate.tables.engine import on_spark
from baserate.workflow.resampling_inputs import (
    ADDED_COLUMNS,
    PARTNER,
    SOURCE,
    STEP,
    build_sampler,
    choose_features,
    class_labels,
    typed_columns,
)
from baserate.workflow.resampling_large import (
    METHODS,
    LargeResampling,
    resample_large,
    runs_on_engine,
)
from baserate.workflow.resampling_report import Summary

MOST_CELLS, STREAMED_CELLS = 10**9, 50_000_000
"""The most that a sampler may hold, and the size from which it streams if it can."""


@dataclass(repr=False)
class Resampling(Reported):
    """The new `table`, the `origin` of each of its rows, and a `report` of the counts."""

    report: Report
    sampler: Sampler
    origin: Origin
    _input: Table
    _computed: pl.DataFrame
    _with_origin: bool

    @cached_property
    def table(self) -> pl.DataFrame:
        return self._rows(typed=True)

    def write(self, path: str | PathLike[str]) -> None:
        """Write CSV, gzip, Parquet or xlsx. Real rows stay as they were written."""
        write_table(self._rows(typed=table_format(path) not in ("csv", "tsv")), path)

    def _rows(self, typed: bool) -> pl.DataFrame:
        origin, given = self.origin, collect(self._input.as_written(typed))
        rows = given.drop(role.ROW, *ADDED_COLUMNS[1:], strict=False)[origin.source]
        made = pl.Series(origin.synthetic | origin.repeated)
        if (marker := self._input.find(role.SYNTHETIC)) is not None:
            marks = rows.drop_in_place(marker).cast(pl.String).str.to_lowercase()
            made |= marks.is_in(["1", "1.0", "true"]).fill_null(False)
        added = [self._merged(given[new.name], new) for new in self._computed]
        added.append(made.cast(pl.Int8).alias(role.SYNTHETIC))
        if self._with_origin:
            partner = pl.Series(PARTNER, origin.partner).replace(-1, None)
            step = pl.Series(STEP, origin.step, nan_to_null=True)
            added += [pl.Series(SOURCE, origin.source), partner, step]
        return rows.with_columns(added)

    def _merged(self, given: pl.Series, new: pl.Series) -> pl.Series:
        """One column: the real cells as `given`, and the new ones written in the same way."""
        if given.dtype == new.dtype and given.dtype != pl.String:
            return new
        read = collect(self._input.rows.select(new.name)).to_series()
        if not new.dtype.is_numeric():
            first = read.arg_unique()
            cells = new.replace_strict(read[first], given[first], default=None)
        elif given.dtype == pl.String and given.cast(new.dtype, strict=False).equals(read):
            cells = new.cast(pl.String)
        else:  # "1.234,50 €" beside 17.25 could not be read back, so all become plain numbers
            return new
        return cells.zip_with(pl.Series(self.origin.synthetic), given[self.origin.source])


@takes(ResampleOptions)
def resample(table: Any, options: ResampleOptions) -> Resampling | LargeResampling:
    """Resample a file or frame. New rows and repeats have 1 in `baserate_synthetic`.

    Rows without a label pass through. Dates, and columns that are no features, such as the id,
    entity and weight, are copied from a new row's seed. A very large table stays on its engine.

    >>> rows = {"amount": [1.5, 2.5, 2.5, 4.5, 9.5], "fraud": [0, 0, 0, 0, 1]}
    >>> resample(rows, target="fraud", method="random-over", ratio=0.5).table.rows()[-2:]
    [(9.5, 1, 0), (9.5, 1, 1)]
    """
    streams = runs_on_engine(build_sampler(options))  # A wrong name is refused before a long read.
    opened, target = _open(table, options)
    if _stays_on_engine(opened, streams):
        return resample_large(table, opened, target, options)
    rows = collect(opened.rows)
    labels = class_labels(rows[target], options.positive)
    sampler, names, carried = choose_features(opened, rows, target, options)
    features = _features(opened, rows, names)
    known = labels.is_not_null()
    X, y = features.filter(known), labels.filter(known)
    new = _run(sampler, X, y)
    origin, computed = _with_unlabelled(new, features, known.to_numpy())

    classes = _counts(labels, origin)
    by = [opened.column(name, "by") for name in options.by]
    slices = {name: _counts(rows[name].cast(pl.String).fill_null("(blank)"), origin) for name in by}
    summary = Summary(
        target, classes, slices, labels.null_count(), names, carried, lambda: changes(X, y, new)
    )
    report = summary.report(table, opened, sampler, options)
    return Resampling(report, sampler, origin, opened, computed, options.origin)


def _open(source: Any, options: ResampleOptions) -> tuple[Table, str]:
    if options.target is None:
        raise InputError("Name the column of classes with --target.")
    keys = [name for name in (options.id, options.entity) if name is not None]
    table = open_table(source, options, text=keys, kinds={options.target: "empty"})
    return table, table.column(options.target, "target")


def _stays_on_engine(table: Table, streams: bool) -> bool:
    cells, is_remote = table.height * len(table.columns), on_spark(table.rows)
    if not streams and (is_remote or cells > MOST_CELLS):
        size = f"{table.height:,} rows of {len(table.columns)} columns"
        raise InputError(
            f"This sampler needs every row in memory, at most {MOST_CELLS:,} cells, and "
            f"{table.name} {'is on Spark' if is_remote else f'has {size}'}. These are exact on "
            f"such a table, one at a time: {METHODS}."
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
        if "distance_columns" in str(error):
            raise InputError(f"{error} Here, that is --ignore.") from None
        if "=" in str(error):
            raise InputError(f"{error} Set a parameter with --param NAME=VALUE.") from None
        raise


def _with_unlabelled(
    new: Resampled, features: pl.DataFrame, known: Any
) -> tuple[Origin, pl.DataFrame]:
    """Put the rows without a label back in their places. Also give the columns with new values."""
    inner, labelled, blank = new.origin, np.flatnonzero(known), np.flatnonzero(~known)
    source = np.append(labelled[inner.source], blank)
    partner = np.append(
        np.where(inner.partner < 0, -1, labelled[inner.partner]), -np.ones_like(blank)
    )
    step = np.append(inner.step, np.full(len(blank), np.nan))
    synthetic = np.append(inner.synthetic, np.zeros(len(blank), bool))
    made = np.append(inner.synthetic | inner.repeated, np.zeros(len(blank), bool))
    order = np.argsort(np.where(made, len(known), source), kind="stable")
    origin = Origin(len(known), source[order], partner[order], step[order], synthetic[order])
    if not synthetic.any():
        return origin, pl.DataFrame()
    cells = pl.concat([new.X, features[blank]]).drop(pl.selectors.temporal())
    return origin, cells.drop(role.ROW, strict=False)[order]


def _counts(groups: pl.Series, origin: Origin) -> dict[str, Count]:
    """The largest group first. Rows with a null group are left out."""
    removed = np.zeros(len(groups), bool)
    removed[origin.removed] = True
    made = origin.source[origin.synthetic | origin.repeated]
    added = np.bincount(made, minlength=len(groups))
    frame = pl.DataFrame({"group": groups, "removed": removed, "added": added}).drop_nulls()
    sums = frame.group_by("group").agg(pl.len(), pl.all().sum())
    return {
        group: Count(before, gone, new, before - gone + new)
        for group, before, gone, new in sums.sort("len", "group", descending=[True, False]).rows()
    }
