"""The counts of `resample`, and its report."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import narwhals as nw
import polars as pl

from baserate._utils import formatting
from baserate.errors import InputError
from baserate.evidence.provenance import Provenance
from baserate.report.document import Report
from baserate.report.resample import columns_section, result_section
from baserate.report.sections.provenance import provenance_section
from baserate.sampling.base import Cleaner
from baserate.sampling.projection import Changes, Count
from baserate.sampling.streaming import KEPT
from baserate.tables import Rows, Table, collect, role
from baserate.workflow.resample.inputs import Setup, scales
from baserate.workflow.resample.result import GROUP, Parts, SamplerChange

MOST_STREAMED_SLICES = 100_000
_BLANK = "(blank)"


@dataclass(frozen=True)
class Summary:
    """`classes` and each column's `slices` have the largest first."""

    table: Table
    target: str
    setup: Setup
    classes: dict[str, Count]
    slices: dict[str, dict[str, Count]]
    picture: Callable[[], Changes]

    @classmethod
    def of(
        cls, table: Table, target: str, setup: Setup, change: SamplerChange, by: list[str]
    ) -> Self:
        """Count the rows of each class, and of each slice of the columns in `by`."""
        by_code = _counts(change.grouped(None), target, most=None)
        by_code.pop(_BLANK, None)
        classes = _largest_first({change.labels[int(code)]: n for code, n in by_code.items()})
        for label, count in classes.items():
            if not count.after and isinstance(setup.sampler, Cleaner):
                raise InputError(
                    f"This would remove all {count.before:,} rows of class {label!r}. "
                    "Use a gentler method."
                )
        most = MOST_STREAMED_SLICES if change.origin is None else None
        slices = {name: _largest_first(_counts(change.grouped(name), name, most)) for name in by}
        return cls(table, target, setup, classes, slices, partial(change.picture, classes))

    @property
    def unlabelled(self) -> int:
        return self.table.height - sum(count.before for count in self.classes.values())

    def report(self, methods: Sequence[str], run: Provenance) -> Report:
        """Present the counts, how they came about, and the `run` that made them."""
        table, (sampler, features, carried, _) = self.table, self.setup
        sections = [
            result_section(self.target, self.classes, self.slices, self.picture, self._remarks()),
            columns_section(" ".join(repr(sampler).split()), features, carried),
            provenance_section(run, table.notes),
        ]
        figures = {
            "method": list(methods),
            "rows": table.height,
            "rows_after": self.unlabelled + sum(count.after for count in self.classes.values()),
            "unlabelled": self.unlabelled,
            "classes": self.classes,
            "slices": self.slices,
            "scale": min(filter(None, scales(sampler)), default=None),
            "features": features,
            "carried": carried,
            "provenance": run,
        }
        return Report(
            "Resampling", f"{table.name}, by {', then '.join(methods)}", sections, figures
        )

    def _remarks(self) -> list[str]:
        remarks = []
        if self.unlabelled:
            blanks = formatting.plural(self.unlabelled, "row")
            remarks.append(f"{blanks} without a label passed through unchanged.")
        if any(count.added for count in self.classes.values()):
            remarks.append(
                f"New rows and repeats have 1 in {role.SYNTHETIC}. They would flatter any test, so "
                "fit and evaluate refuse them. To resample inside each fold, use fit --remedy."
            )
        elif any(count.removed for count in self.classes.values()):
            remarks.append(
                "Train on these rows, and measure on untouched ones: the classes here no longer "
                "have their true shares."
            )
        if self.setup.chose_scale:
            remarks.append(
                "The numbers differ widely in spread, so distances count each column in standard "
                "deviations. To count them as they are, pass --scale none."
            )
        return remarks


def _counts(parts: Parts, column: str, most: int | None) -> dict[str, Count]:
    """Count the rows of each group, which goes by its value as text."""

    def tally(rows: Rows) -> list[tuple[str, bool, int]]:
        sizes = rows.group_by(GROUP, KEPT).agg(nw.len())
        found = collect(sizes if most is None else sizes.head(2 * most + 1))
        if most is not None and found[GROUP].n_unique() > most:
            raise InputError(f"Column {column!r} makes over {most:,} slices. Drop it from --by.")
        return found.with_columns(pl.col(GROUP).cast(pl.String).fill_null(_BLANK)).rows()

    before, removed, added = Counter[str](), Counter[str](), Counter[str]()
    for group, kept, size in tally(parts.old):
        before[group] += size
        removed[group] += 0 if kept else size
    for rows in parts.new:
        for group, _, size in tally(rows.with_columns(nw.lit(True).alias(KEPT))):
            added[group] += size
    return {
        name: Count(
            before[name], removed[name], added[name], before[name] - removed[name] + added[name]
        )
        for name in before | added
    }


def _largest_first(counts: dict[str, Count]) -> dict[str, Count]:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1].before, pair[0])))
