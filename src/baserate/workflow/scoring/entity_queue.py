"""A queue by entity: the cap on entities, those that are blocked, and one line for each."""

import narwhals as nw
import polars as pl

from baserate.decisions import Capacity
from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import Rows, collect, open_table, role, with_local
from baserate.tables.engines.operations import persist
from baserate.tables.engines.selection import LAST, ROOM, last_keys
from baserate.tables.role_checks import role_values

FLAGGED_ROWS = "flagged_rows"
_BEST, _KEPT = role.PREFIX + "best", role.PREFIX + "kept"


def cap_entities(
    rows: Rows, capacity: Capacity, height: int, *, flag: str, rank: str, period: str
) -> Rows:
    """Keep the flags of each period's top entities, as `Capacity.cap` does in memory.

    `rows` has `role.ENTITY`, a Boolean `flag`, and a `rank` from 1 to `height` with no ties.
    """
    keys = [period, role.ENTITY]
    ranked = rows.with_columns(nw.when(nw.col(flag)).then(nw.col(rank)).alias(_BEST))
    cases = persist(ranked.group_by(keys).agg(nw.col(_BEST).min()))
    sizes = collect(cases.group_by(period).agg(nw.len()))
    rooms = sizes.with_columns(pl.Series(ROOM, list(map(capacity.allowed, sizes["len"]))))
    cases = cases.filter(~nw.col(_BEST).is_null())
    lasts = last_keys(cases, _BEST, period, rooms, height + 1)
    kept = with_local(cases, lasts, period, "left").filter(nw.col(_BEST) <= nw.col(LAST))
    marked = collect(kept.select(keys)).with_columns(pl.lit(True).alias(_KEPT))
    capped = nw.col(flag) & nw.col(_KEPT).fill_null(False)
    return with_local(rows, marked, keys, "left").with_columns(capped).drop(_KEPT)


def read_blocked(source: object, entity: str | None) -> pl.Series:
    """Read a table of entities, from the column that is named as in training."""
    if entity is None:
        raise InputError("--blocked lists entities, and the model has none. Fit it with --entity.")
    table = open_table(source, Reading(), text=[entity], allow_empty=True)
    column = table.column(entity, "blocked")
    keys = table.rows.select(role_values(table, {role.ENTITY: column})[role.ENTITY].alias(entity))
    return collect(keys).to_series().drop_nulls().unique()


def entity_lines(
    rows: Rows, *, flag: str, rank: str, period: str | None = None, saving: str | None = None
) -> pl.DataFrame:
    """Give one line for each flagged entity, or for each period in which it is flagged.

    A line has the `role.ROW` of the entity's top flagged row, its `FLAGGED_ROWS`, the sum of their
    `saving`, and a new `rank` from 1. Join it to the rows to show that row.
    """
    flagged = rows.filter(nw.col(flag).cast(nw.Boolean))
    sums = [nw.col(rank).min(), nw.len().cast(nw.Int64).alias(FLAGGED_ROWS)]
    sums += [nw.col(saving).sum()] if saving else []
    lines = collect(flagged.group_by(role.ENTITY, *filter(None, [period])).agg(*sums))
    tops = collect(with_local(flagged.select(role.ROW, rank), lines[[rank]], rank))
    lines = tops.join(lines, rank).drop(role.ENTITY, *filter(None, [period])).sort(rank)
    return lines.with_columns(pl.int_range(1, pl.len() + 1).alias(rank))
