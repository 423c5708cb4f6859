"""A batch's part in a capacity: periods that it holds only in part, and room that is used up."""

from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.decisions import Capacity, Rule
from baserate.decisions.pacing import Pacing
from baserate.metrics.inputs import Codes
from baserate.tables import Rows, collect, role
from baserate.tables.engines.operations import with_computed

if TYPE_CHECKING:
    from baserate.features.history.plan import Plan

PERIOD = role.PREFIX + "period"
CHANCE, FLAGGED, PLACE = (role.PREFIX + name for name in ("probability", "flag", "rank"))


def periods_of(capacity: Capacity, rows: pl.DataFrame) -> Codes:
    times = rows[role.TIME].to_numpy() if role.TIME in rows.columns else None
    return capacity.periods(times, rows.height)


def with_periods(capacity: Capacity, rows: Rows) -> Rows:
    def work(part: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({PERIOD: periods_of(capacity, part)})

    return with_computed(rows, [role.TIME], work, {PERIOD: pl.Int32})


@dataclass(frozen=True)
class PartialPeriods:
    """The `periods` of a batch whose `rows` must pass the threshold of `rule`."""

    rule: Rule
    periods: list[int]
    rows: int

    @classmethod
    def find(
        cls, pacing: Pacing, capacity: Capacity, inputs: Rows | pl.DataFrame, height: int
    ) -> "PartialPeriods | None":
        periods: NDArray[np.integer]
        if not capacity.needs_times:
            periods, sizes = np.array([0]), np.array([height])
        elif isinstance(inputs, pl.DataFrame):
            periods, sizes = np.unique(periods_of(capacity, inputs), return_counts=True)
        else:
            dated = with_periods(capacity, inputs.select(role.ROW, role.TIME))
            periods, sizes = collect(dated.group_by(PERIOD).agg(nw.len())).sort(PERIOD).to_numpy().T
        partial = pacing.partial(sizes)
        rows = int(sizes[partial].sum())
        return cls(pacing.rule, periods[partial].tolist(), rows) if rows else None


def over_capacity(
    state: str, plan: "Plan | None", capacity: Capacity, rows: pl.DataFrame
) -> pl.Series:
    """Enter rows in a state's ledger, and give the `role.ROW` of each flag that has no room left.

    `rows` are the flagged ones or, under a percentage, all. They have their roles, `CHANCE`,
    `FLAGGED` and `PLACE`. Without an id, a row is known again only in the same batch.
    """
    from baserate.features.history.codes import hashed, key_codes
    from baserate.features.history.database import Database
    from baserate.features.history.records import ticks
    from baserate.serving.state import CapacityLedger

    rows = rows.sort(PLACE)
    times, unit = ticks(rows[role.TIME]), role.ENTITY if capacity.entities else role.ID
    batch = hashed(times, rows[CHANCE].to_numpy(writable=True)).sum()
    identity = hashed(np.arange(len(rows)) + batch)
    if unit in rows.columns:
        codes = key_codes(rows[unit])
        named = codes if capacity.entities else hashed(times, codes)
        # A row without an entity is given one that is named after its place in the table.
        unnamed = rows[unit].str.starts_with(role.PREFIX).fill_null(True)
        identity = np.where(unnamed.to_numpy(), identity, named)
    periods, flagged = periods_of(capacity, rows), rows[FLAGGED].arg_true().to_list()
    with closing(Database(state, plan)) as database, database.transaction():
        ledger = CapacityLedger(database, capacity)
        cases = list(zip(periods.tolist(), ledger.places(periods, identity), strict=True))
        for case in cases if capacity.percent else ():
            ledger.admit(*case, wanted=False)
        over = [at for at in flagged if not ledger.admit(*cases[at])]
        ledger.expire_some(2 * len(cases))
    return rows[role.ROW].gather(over)
