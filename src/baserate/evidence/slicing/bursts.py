"""The unit of evidence in a table that names no entity, as a column on the engine."""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate.features.dependence import Finding, find_dependence
from baserate.tables import Rows, collect, role, with_hash, with_uniform

COPIES, ORDER = "identical rows", "row order"
_MOST_POSITIVES, _MOST_NEGATIVES = 60_000, 20_000
_DRAW = role.PREFIX + "draw"


@dataclass(frozen=True)
class Bursts:
    """What the search found. The rows of `fillers` hold values that are too common to be a unit."""

    source: str
    finding: Finding
    clock: str
    fillers: pl.DataFrame

    def as_entity(self, rows: Rows) -> Rows:
        if self.finding.width is not None:
            ticks = nw.col(self.clock)
            if isinstance(rows.collect_schema()[self.clock], nw.Date | nw.Datetime):
                ticks = ticks.cast(nw.Datetime).dt.timestamp("us")
            block = (ticks.cast(nw.Float64) / self.finding.width).floor()
            return rows.with_columns(block.alias(role.ENTITY))
        rows = with_hash(rows, role.ENTITY, self.finding.columns)
        if self.fillers.is_empty():
            return rows
        matches = (
            nw.all_horizontal(*(_equals(*cell) for cell in cells.items()), ignore_nulls=False)
            for cells in self.fillers.iter_rows(named=True)
        )
        is_filler = nw.any_horizontal(*matches, ignore_nulls=True)
        unit = (
            nw.when(is_filler).then(nw.col(role.ROW).cast(nw.Int64)).otherwise(nw.col(role.ENTITY))
        )
        return rows.with_columns(unit.alias(role.ENTITY))


def find_bursts(usable: Rows, by: Sequence[str], rows: int, positives: int) -> Bursts | None:
    """Search a sample of the `usable` rows. None if they look independent."""
    schema, label = usable.collect_schema(), nw.col(role.LABEL)
    if not 0 < positives < rows or role.ROW not in schema:
        return None
    columns = [n for n, t in schema.items() if not (n.startswith(role.PREFIX) or t.is_nested())]
    shares = min(_MOST_POSITIVES / positives, 1.0), min(_MOST_NEGATIVES / (rows - positives), 1.0)
    share = nw.when(label).then(nw.lit(shares[0])).otherwise(nw.lit(shares[1]))
    drawn = with_uniform(usable, _DRAW).filter(nw.col(_DRAW) < share)
    sample = collect(drawn.select(*columns, role.ROW, role.LABEL)).sort(role.ROW)
    found = find_dependence(sample, columns, lasting=by, negative_weight=shares[0] / shares[1])
    # The engine cannot chain groupings together, so the one with the most pairs stands for all.
    if (finding := found.widest(sample)) is None:
        return None
    source, fillers = found.clock or ORDER, pl.DataFrame()
    if finding.width is None:
        fillers = finding.fillers(sample)
        is_key = finding.kind == "key" and not sample[finding.columns[0]].dtype.is_float()
        source = finding.columns[0] if is_key else COPIES
    return Bursts(source, finding, found.clock or role.ROW, fillers)


def _equals(name: str, value: object) -> nw.Expr:
    return nw.col(name).is_null() if value is None else nw.col(name) == value
