"""`resample`: run a sampler on a table, and mark the rows that it makes."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from baserate import progress
from baserate.errors import BaserateWarning, InputError
from baserate.options.base import takes
from baserate.options.resample import ResampleOptions
from baserate.report import formats
from baserate.report.document import Report, Reported
from baserate.report.provenance import provenance_section
from baserate.report.resample import Count, columns_section, result_section
from baserate.sampling import Origin, Resampled, Sampler, changes
from baserate.tables import Table, collect, open_table, role, table_format, write_table
from baserate.workflow.provenance import provenance
from baserate.workflow.resampling_inputs import (
    ADDED_COLUMNS,
    PARTNER,
    SOURCE,
    STEP,
    build_sampler,
    carried_columns,
    class_labels,
)

MOST_CELLS = 10**9
DOMINANT_SHARE = 0.9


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
def resample(table: Any, options: ResampleOptions) -> Resampling:
    """Resample a file or frame. New rows and repeats have 1 in `baserate_synthetic`.

    Rows without a label pass through. Dates, and columns that are no features, such as the id,
    entity and weight, are copied from a new row's seed.

    >>> rows = {"amount": [1.5, 2.5, 2.5, 4.5, 9.5], "fraud": [0, 0, 0, 0, 1]}
    >>> resample(rows, target="fraud", method="random-over", ratio=0.5).table.rows()[-2:]
    [(9.5, 1, 0), (9.5, 1, 1)]
    """
    build_sampler(options)  # a wrong name or setting is refused before a long read
    opened, target = _open(table, options)
    rows = collect(opened.rows)
    labels = class_labels(rows[target], options.positive)
    carried = carried_columns(opened, rows, target, options)
    # Sorted, so that the order of the columns in the file changes nothing.
    names = sorted(set(opened.columns) - {target, *carried}, key=lambda n: (n.casefold(), n))
    features = _features(opened, rows, names)
    wanted = [opened.column(name) for name in options.distance_column]
    sampler = build_sampler(options, wanted or None)
    if _reads_cells(sampler):
        opened.require(names)
        _check_features(features, carried, options)
    known = labels.is_not_null()
    X, y = features.filter(known), labels.filter(known)
    new = _run(sampler, X, y)
    origin, computed = _with_unlabelled(new, features, known.to_numpy())

    classes = _counts(labels, origin)
    by = [opened.column(name, "by") for name in options.by]
    slices = {name: _counts(rows[name].cast(pl.String).fill_null("(blank)"), origin) for name in by}
    run = provenance("resample", table, opened, options)
    sections = [
        result_section(
            target, classes, slices, lambda: changes(X, y, new), _remarks(classes, labels, origin)
        ),
        columns_section(" ".join(repr(sampler).split()), features.columns, carried),
        provenance_section(run, opened.notes),
    ]
    figures = {
        "method": list(options.method),
        "rows": opened.height,
        "rows_after": len(origin.source),
        "unlabelled": labels.null_count(),
        "classes": classes,
        "slices": slices,
        "features": features.columns,
        "carried": carried,
        "provenance": run,
    }
    subtitle = f"{opened.name}, by {', then '.join(options.method)}"
    report = Report("Resampling", subtitle, sections, figures)
    return Resampling(report, sampler, origin, opened, computed, options.origin)


def _open(source: Any, options: ResampleOptions) -> tuple[Table, str]:
    if options.target is None:
        raise InputError("Name the column of classes with --target.")
    keys = [name for name in (options.id, options.entity) if name is not None]
    table = open_table(source, options, text=keys, kinds={options.target: "empty"})
    if table.height * len(table.columns) > MOST_CELLS:
        raise InputError(
            f"{table.name} has {table.height:,} rows of {len(table.columns)} columns, and this "
            f"sampler holds at most {MOST_CELLS:,} cells in memory. Resample a part of it."
        )
    return table, table.column(options.target, "target")


def _features(table: Table, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Numbers and dates that came typed keep their own dtype and time zone."""
    written = table.as_written().select(*names, role.ROW)
    kinds = written.collect_schema()
    native = [name for name in names if kinds[name].is_numeric() or kinds[name].is_temporal()]
    features = rows.select(names or role.ROW)
    return features.with_columns(collect(written.select(native))) if native else features


def _reads_cells(sampler: Sampler) -> bool:
    steps = getattr(sampler, "samplers", [sampler])
    return any(hasattr(step, "scale") or getattr(step, "shrinkage", None) for step in steps)


def _check_features(
    features: pl.DataFrame, carried: dict[str, str], options: ResampleOptions
) -> None:
    if role.ROW in features.columns:
        reasons = "".join(f" {name!r} is {why}." for name, why in list(carried.items())[:5])
        raise InputError(
            f"No column is left to measure distances on.{reasons} Name one with --distance-column."
        )
    numbers = features.select(pl.selectors.numeric().cast(pl.Float64).fill_nan(None).var())
    if options.scale is None and not options.distance_column and numbers.width > 2:
        variances = np.array(numbers.fill_null(0).row(0))
        if variances.max() > DOMINANT_SHARE * variances.sum():
            warnings.warn(
                f"Column {numbers.columns[variances.argmax()]!r} varies far more than the others, "
                "so it decides most distances. To count all columns alike, pass --scale standard.",
                BaserateWarning,
                stacklevel=4,
            )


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


def _remarks(classes: dict[str, Count], labels: pl.Series, origin: Origin) -> list[str]:
    remarks = []
    if blanks := labels.null_count():
        remarks.append(f"{formats.plural(blanks, 'row')} without a label passed through unchanged.")
    if any(count.added for count in classes.values()):
        remarks.append(
            f"New rows and repeats have 1 in {role.SYNTHETIC}. They would flatter any test, so "
            "fit and evaluate refuse them. To resample inside each fold, use fit --remedy."
        )
    elif len(origin.removed):
        remarks.append(
            "Train on these rows, and measure on untouched ones: the classes here no longer have "
            "their true shares."
        )
    return remarks
