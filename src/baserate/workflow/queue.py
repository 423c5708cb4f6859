"""A rule's flags and ranks, in memory or, for a table too large to hold, on its engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.decisions import Capacity, Rule
from baserate.decisions.rule import Assessment
from baserate.tables import Rows, collect, role, with_local
from baserate.tables.engines.operations import (
    hstack,
    in_small_pieces,
    persist,
    with_computed,
    with_rank,
)
from baserate.tables.engines.selection import LAST, ROOM, last_keys
from baserate.workflow.annotation import Annotator
from baserate.workflow.entity_queue import cap_entities, entity_lines

PROBABILITY, FLAG, SAVING, RANK = "probability", "flag", "expected_saving", "rank"
_OURS = {name: role.PREFIX + name for name in (PROBABILITY, FLAG, SAVING, RANK)}
_PRIORITY, _PERIOD = role.PREFIX + "priority", role.PREFIX + "period"


def result_names(rule: Rule) -> list[str]:
    return [PROBABILITY, FLAG, *([SAVING] if rule.objective.costs else []), RANK]


@dataclass(frozen=True)
class Assessor:
    """Judge each row alone. This is all that an executor needs of a model."""

    probabilities: Callable[[pl.DataFrame], NDArray[np.float64]]
    rule: Rule
    annotator: Annotator
    blocked: pl.Series | None = None

    def assess(self, rows: pl.DataFrame) -> tuple[NDArray[np.float64], Assessment]:
        chances = self.probabilities(rows)
        assessed = self.rule.assess(
            chances, rows, first_row=rows[role.ROW][0] + 1 if len(rows) else 1
        )
        if self.blocked is None:
            return chances, assessed
        return chances, assessed.without(rows[role.ENTITY].is_in(self.blocked.implode()).to_numpy())

    @property
    def types(self) -> dict[str, type[pl.DataType]]:
        objective = self.rule.objective
        types = {_OURS[PROBABILITY]: pl.Float64, _OURS[FLAG]: pl.Boolean, _PRIORITY: pl.Float64}
        types |= {_OURS[SAVING]: pl.Float64} if objective.costs else {}
        return types | ({_PERIOD: pl.Int32} if objective.capacity else self.annotation_types)

    @property
    def annotation_types(self) -> dict[str, type[pl.DataType]]:
        return {role.PREFIX + name: kind for name, kind in self.annotator.types.items()}

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        chances, assessed = self.assess(rows)
        found: dict[str, Any] = {
            _OURS[PROBABILITY]: chances,
            _OURS[FLAG]: assessed.eligible,
            _PRIORITY: assessed.priority + 0.0,  # Minus zero would sort apart from zero.
            _OURS[SAVING]: assessed.expected_saving,
        }
        if capacity := self.rule.objective.capacity:
            found[_PERIOD] = _periods(capacity, rows)[_PERIOD].to_numpy()
        else:  # The flags are final, so the rows need not be read again.
            added = self.annotator(rows, chances, assessed.eligible)
            found |= dict(zip(self.annotation_types, added, strict=True))
        return pl.DataFrame({name: found[name] for name in self.types})

    def annotate(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Annotate rows that hold their probability and their final flag."""
        decided = rows[_OURS[PROBABILITY]].to_numpy(), rows[_OURS[FLAG]].to_numpy()
        return pl.DataFrame(self.annotator(rows, *decided)).select(
            pl.all().name.prefix(role.PREFIX)
        )


def _periods(capacity: Capacity, rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({_PERIOD: capacity.periods(_column(rows, role.TIME), rows.height)})


def _column(rows: pl.DataFrame, name: str) -> NDArray[Any] | None:
    return rows[name].to_numpy() if name in rows.columns else None


def decide_in_memory(inputs: pl.DataFrame, assessor: Assessor) -> pl.DataFrame:
    """Give the `result_names` and the annotations for each of `inputs`."""
    with progress.task("Scoring"):
        chances, assessed = assessor.assess(inputs)
    entities = _column(inputs, role.ENTITY) if assessor.rule.objective.needs_entities else None
    decided = assessor.rule.cap(assessed, _column(inputs, role.TIME), entities=entities)
    found = {
        PROBABILITY: chances,
        FLAG: decided.flag.astype(np.int64),
        SAVING: decided.expected_saving,
        RANK: decided.rank,
    }
    results = pl.DataFrame({name: found[name] for name in result_names(assessor.rule)})
    return results.hstack(assessor.annotator(inputs, chances, decided.flag))


def decide(inputs: Rows, height: int, assessor: Assessor) -> Rows:
    """Give the same with `role.ROW`, on the engine of a large table. The model runs once."""
    rule, capacity = assessor.rule, assessor.rule.objective.capacity
    entity = [role.ENTITY] if rule.objective.needs_entities else []
    with progress.task("Scoring", height) as advance, in_small_pieces():
        assessed = with_computed(inputs, inputs.columns, assessor, assessor.types, advance)
        rows = persist(assessed.select(role.ROW, *entity, *assessor.types))
    with progress.task("Ranking"):
        rows = with_rank(rows, _OURS[RANK], _PRIORITY, height)
        if capacity and capacity.entities:
            rows = cap_entities(
                rows, capacity, height, flag=_OURS[FLAG], rank=_OURS[RANK], period=_PERIOD
            )
        elif capacity:
            rows = _capped(rows, capacity, height)
    if capacity and (added := assessor.annotation_types):
        both = hstack(inputs.drop(entity), rows)
        read = [*inputs.columns, _OURS[PROBABILITY], _OURS[FLAG]]
        with in_small_pieces():
            both = with_computed(both, read, assessor.annotate, added)
            rows = persist(both.select(*rows.columns, *added))
    rows = rows.with_columns(nw.col(_OURS[FLAG]).cast(nw.Int64))
    names = [*result_names(rule), *assessor.annotator.types]
    return rows.select(role.ROW, **{name: nw.col(role.PREFIX + name) for name in names})


def by_entity(scored: Rows, decided: Rows, inputs: Rows, rule: Rule) -> Rows:
    """Keep of `scored` the top row of each flagged entity, in each period of the capacity."""
    capacity, period = rule.objective.capacity, None
    if capacity and capacity.needs_times:
        work, period = partial(_periods, capacity), _PERIOD
        inputs = with_computed(inputs, [role.TIME], work, {_PERIOD: pl.Int32})
    keyed = hstack(decided, inputs.select(role.ROW, role.ENTITY, *filter(None, [period])))
    saving = SAVING if rule.objective.costs else None
    lines = entity_lines(keyed, flag=FLAG, rank=RANK, period=period, saving=saving)
    others = scored.drop(RANK, *filter(None, [saving]))
    return with_local(others, lines, role.ROW, "inner").sort(RANK)


def _capped(rows: Rows, capacity: Capacity, height: int) -> Rows:
    """Each period keeps its flags up to some rank. Ranks have no ties, so that is exact."""
    flag, rank = nw.col(_OURS[FLAG]), nw.col(_OURS[RANK])
    sizes = collect(rows.group_by(_PERIOD).agg(nw.len()))
    rooms = sizes.with_columns(pl.Series(ROOM, list(map(capacity.allowed, sizes["len"]))))
    lasts = last_keys(rows.filter(flag), _OURS[RANK], _PERIOD, rooms, height + 1)
    return with_local(rows, lasts, _PERIOD, "left").with_columns(flag & (rank <= nw.col(LAST)))
