"""The table that `resample` gives: the rows that stay, and then the new ones, marked."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from os import PathLike

import narwhals as nw

from baserate.report.document import Report, Reported
from baserate.sampling import Sampler
from baserate.sampling.streaming import PARTNER, STEP
from baserate.tables import Rows, Table, role, table_format, write_table
from baserate.tables.table import is_marked

_TRACES = {"baserate_source": role.ROW, "baserate_partner": PARTNER, "baserate_step": STEP}
ADDED_COLUMNS = (role.SYNTHETIC, *_TRACES)


@dataclass(repr=False)
class ResampledTable(Reported, ABC):
    report: Report
    sampler: Sampler
    _input: Table
    _with_origin: bool

    def write(self, path: str | PathLike[str]) -> None:
        """Write CSV, gzip, Parquet or xlsx. Real rows stay as they were written."""
        rows = self._rows(typed=table_format(path) not in ("csv", "tsv"))
        write_table(rows, path, non_text_columns=self._input.non_text_columns)

    @abstractmethod
    def _parts(self, typed: bool) -> tuple[Rows, list[Rows]]:
        """The old rows and the new. These also have `PARTNER`, `STEP` and their seed's `ROW`."""

    def _rows(self, typed: bool) -> Rows:
        (old, new), marker = self._parts(typed), self._input.find(role.SYNTHETIC)
        was_made = nw.lit(False) if marker is None else is_marked(marker).fill_null(False)
        old = old.with_columns(**{PARTNER: nw.lit(None, nw.Int64), STEP: nw.lit(None, nw.Float64)})
        columns = [name for name in self._input.columns if name not in (marker, *ADDED_COLUMNS)]
        traces = [nw.col(ours).alias(name) for name, ours in _TRACES.items() if self._with_origin]
        return nw.concat(
            rows.select(*columns, made.cast(nw.Int8).alias(role.SYNTHETIC), *traces)
            for rows, made in [(old, was_made), *((rows, nw.lit(True)) for rows in new)]
        )
