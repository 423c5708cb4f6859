"""What `resample` gives: the rows that stay, and then the new ones, marked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple, Protocol

import narwhals as nw

from baserate.report.document import Report, Reported
from baserate.sampling import Origin, Sampler
from baserate.sampling.projection import Changes, Count
from baserate.sampling.streaming import PARTNER, STEP
from baserate.tables import Rows, Table, collect, role, table_format, write_table
from baserate.tables.synthetic import is_marked

GROUP = role.PREFIX + "group"
_TRACES = {"baserate_source": role.ROW, "baserate_partner": PARTNER, "baserate_step": STEP}
ADDED_COLUMNS = (role.SYNTHETIC, *_TRACES)


class Parts(NamedTuple):
    """Rows of the input, and the rows that were added to it."""

    old: Rows
    new: Sequence[Rows]


class SamplerChange(Protocol):
    """What a sampler did to a table, in memory or on an engine."""

    @property
    def labels(self) -> Sequence[str]:
        """The classes, in the order of their codes."""

    @property
    def origin(self) -> Origin | None:
        """Where each output row came from, if that fits in memory."""

    def output(self, typed: bool) -> Parts:
        """Give the rows that stay, and new ones with `PARTNER`, `STEP` and their seed's `ROW`."""

    def grouped(self, column: str | None) -> Parts:
        """Give every row's value in `column`, or its class code, as `GROUP`; old rows `KEPT`."""

    def picture(self, classes: Mapping[str, Count]) -> Changes:
        """Lay out a sample of the rows that were kept, removed and added."""


@dataclass(repr=False)
class Resampling(Reported):
    """The result of `resample`.

    Attributes:
        report: The counts before and after, and a plot of what was removed and added.
        sampler: The sampler that ran, with the settings that the options gave it.
    """

    report: Report
    sampler: Sampler
    _input: Table
    _change: SamplerChange
    _with_origin: bool

    @property
    def origin(self) -> Origin | None:
        """Where each row of `table` came from. None for a table that stays on its engine."""
        return self._change.origin

    @cached_property
    def table(self) -> Any:
        """The new rows: a Polars DataFrame, or for a large input a LazyFrame or a Spark frame."""
        rows = self._rows(typed=True)
        return rows.to_native() if self.origin is None else collect(rows)

    def write(self, path: str | PathLike[str]) -> None:
        """Write the new table. Real rows stay as they were written.

        Parameters:
            path: A .csv, .gz, .parquet or .xlsx file.
        """
        rows = self._rows(typed=table_format(path) not in ("csv", "tsv"))
        write_table(rows, path, non_text_columns=self._input.non_text_columns)

    def _rows(self, typed: bool) -> Rows:
        (old, new), marker = self._change.output(typed), self._input.find(role.SYNTHETIC)
        was_made = nw.lit(False) if marker is None else is_marked(marker).fill_null(False)
        old = old.with_columns(**{PARTNER: nw.lit(None, nw.Int64), STEP: nw.lit(None, nw.Float64)})
        columns = [name for name in self._input.columns if name not in (marker, *ADDED_COLUMNS)]
        traces = [nw.col(ours).alias(name) for name, ours in _TRACES.items() if self._with_origin]
        return nw.concat(
            rows.select(*columns, made.cast(nw.Int8).alias(role.SYNTHETIC), *traces)
            for rows, made in [(old, was_made), *((rows, nw.lit(True)) for rows in new)]
        )
