"""`resample` for a table that fits in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.options.resample import ResampleOptions
from baserate.sampling import Origin, Resampled, RowPlan
from baserate.sampling.projection import Changes, Count, changes
from baserate.sampling.streaming import KEPT, PARTNER, STEP
from baserate.tables import Table, collect, role
from baserate.workflow.resample.inputs import Setup, choose_setup, class_labels, typed_columns
from baserate.workflow.resample.result import GROUP, Parts


def resample_in_memory(
    table: Table, target: str, options: ResampleOptions
) -> tuple[Setup, "InMemoryChange"]:
    """Load the table and run the sampler on its labelled rows."""
    rows = collect(table.rows)
    classes = class_labels(rows[target], options.positive)
    setup, known = choose_setup(table, rows, target, options), classes.is_not_null()
    X, y = _features(table, rows, setup.features).filter(known), classes.filter(known)
    with progress.task("Resampling"):
        new = setup.sampler.resample(X, y)
    origin, computed = _with_unlabelled(new, known.to_numpy())
    return setup, InMemoryChange(table, classes, origin, computed, (X, y, new))


@dataclass(frozen=True)
class InMemoryChange:
    """`computed` has the new rows' cells, in the columns where they differ from their seeds'."""

    table: Table
    classes: pl.Series
    origin: Origin
    computed: pl.DataFrame
    run: tuple[pl.DataFrame, pl.Series, Resampled]

    @property
    def labels(self) -> list[str]:
        return self.classes.dtype.categories.to_list()  # type: ignore[attr-defined]

    @cached_property
    def _made(self) -> NDArray[np.bool_]:
        return self.origin.synthetic | self.origin.repeated

    @cached_property
    def _stays(self) -> NDArray[np.bool_]:
        stays = np.zeros(len(self.classes), bool)
        stays[self.origin.source[~self._made]] = True
        return stays

    def output(self, typed: bool) -> Parts:
        origin, made, given = self.origin, self._made, collect(self.table.as_written(typed))
        seeds, is_synthetic = origin.source[made], pl.Series(origin.synthetic[made])
        columns = []
        for computed in self.computed:
            written, cells = self._written_alike(given[computed.name], computed)
            if not is_synthetic.all():
                cells = cells.cast(written.dtype).zip_with(is_synthetic, written[seeds])
            given = given.with_columns(written)
            columns.append(cells)
        new = given.drop(pl.selectors.by_name(self.computed.columns))[seeds].with_columns(
            *columns,
            pl.Series(PARTNER, origin.partner[made]).replace(-1, None),
            pl.Series(STEP, origin.step[made], nan_to_null=True),
        )
        return _parts(given.filter(self._stays), new.cast(given.schema))

    def grouped(self, column: str | None) -> Parts:
        if column is None:
            old, new = self.classes.to_physical(), None
        else:
            old, new = self._read(column), self.computed.get_column(column, default=None)
        new = old[self.origin.source[self._made]] if new is None else new.cast(old.dtype)
        return _parts(pl.DataFrame({GROUP: old, KEPT: self._stays}), new.to_frame(GROUP))

    def picture(self, classes: Mapping[str, Count]) -> Changes:
        return changes(*self.run)

    def _read(self, column: str) -> pl.Series:
        return collect(self.table.rows.select(column)).to_series()

    def _written_alike(self, given: pl.Series, new: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Give a column's real cells, and new ones that a cast will write in the same way."""
        if given.dtype == new.dtype and given.dtype != pl.String:
            return given, new
        read = self._read(new.name)
        if not new.dtype.is_numeric():
            first = read.arg_unique()
            return given, new.replace_strict(read[first], given[first], default=None)
        if given.dtype == pl.String and given.cast(new.dtype, strict=False).equals(read):
            return given, new
        return read, new  # "1.234,50 €" beside 17.25 could not be read back: all become plain


def _parts(old: pl.DataFrame, new: pl.DataFrame) -> Parts:
    return Parts(nw.from_native(old.lazy()), [nw.from_native(new.lazy())])


def _features(table: Table, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Numbers and dates that came typed keep their own dtype and time zone."""
    written, native = table.as_written(), typed_columns(table, names)
    features = rows.select(names or role.ROW)
    return features.with_columns(collect(written.select(native))) if native else features


def _with_unlabelled(new: Resampled, known: NDArray[np.bool_]) -> tuple[Origin, pl.DataFrame]:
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
