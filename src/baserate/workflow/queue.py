"""A rule's decisions on a table too large to hold: the same flags and ranks, from the engine."""

from collections.abc import Callable
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.decisions import Capacity, Rule
from baserate.tables import Rows, collect, role, with_local
from baserate.tables.engines.operations import in_small_pieces, persist, with_computed, with_rank
from baserate.tables.engines.selection import LAST, ROOM, last_keys

PROBABILITY, FLAG, SAVING, RANK = "probability", "flag", "expected_saving", "rank"
_OURS = {name: role.PREFIX + name for name in (PROBABILITY, FLAG, SAVING, RANK)}
_PRIORITY, _PERIOD = role.PREFIX + "priority", role.PREFIX + "period"


def result_names(rule: Rule) -> list[str]:
    return [PROBABILITY, FLAG, *([SAVING, RANK] if rule.objective.costs else [])]


@dataclass(frozen=True)
class _Assessor:
    """All that an executor needs of a model."""

    probabilities: Callable[[pl.DataFrame], NDArray[np.float64]]
    rule: Rule

    @property
    def types(self) -> dict[str, type[pl.DataType]]:
        objective = self.rule.objective
        types = {_OURS[PROBABILITY]: pl.Float64, _OURS[FLAG]: pl.Boolean, _PRIORITY: pl.Float64}
        types |= {_OURS[SAVING]: pl.Float64} if objective.costs else {}
        return types | ({_PERIOD: pl.Int32} if objective.capacity else {})

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        chances = self.probabilities(rows)
        assessed = self.rule.assess(chances, rows, first_row=rows[role.ROW][0] + 1)
        found = {
            _OURS[PROBABILITY]: chances,
            _OURS[FLAG]: assessed.eligible,
            _PRIORITY: assessed.priority + 0.0,  # Minus zero would sort apart from zero.
            _OURS[SAVING]: assessed.expected_saving,
        }
        if capacity := self.rule.objective.capacity:
            times = rows[role.TIME].to_numpy() if role.TIME in rows.columns else None
            found[_PERIOD] = capacity.periods(times, rows.height)
        return pl.DataFrame({name: found[name] for name in self.types})


def decide(
    inputs: Rows,
    height: int,
    probabilities: Callable[[pl.DataFrame], NDArray[np.float64]],
    rule: Rule,
) -> Rows:
    """`role.ROW` and the `result_names` for each of `inputs`. The model runs once."""
    assessor, objective = _Assessor(probabilities, rule), rule.objective
    with progress.task("Scoring", height) as advance, in_small_pieces():
        assessed = with_computed(inputs, inputs.columns, assessor, assessor.types, advance)
        rows = persist(assessed.select(role.ROW, *assessor.types))
    with progress.task("Ranking"):
        if objective.costs or objective.capacity:
            rows = with_rank(rows, _OURS[RANK], _PRIORITY, height)
        if objective.capacity:
            rows = _capped(rows, objective.capacity, height)
    rows = rows.with_columns(nw.col(_OURS[FLAG]).cast(nw.Int64))
    return rows.select(role.ROW, **{name: nw.col(_OURS[name]) for name in result_names(rule)})


def _capped(rows: Rows, capacity: Capacity, height: int) -> Rows:
    """Each period keeps its flags up to some rank. Ranks have no ties, so that is exact."""
    flag, rank = nw.col(_OURS[FLAG]), nw.col(_OURS[RANK])
    sizes = collect(rows.group_by(_PERIOD).agg(nw.len()))
    rooms = sizes.with_columns(pl.Series(ROOM, list(map(capacity.allowed, sizes["len"]))))
    lasts = last_keys(rows.filter(flag), _OURS[RANK], _PERIOD, rooms, height + 1)
    return with_local(rows, lasts, _PERIOD, "left").with_columns(flag & (rank <= nw.col(LAST)))
