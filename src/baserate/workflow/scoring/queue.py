"""A rule's flags and ranks, in memory or, for a table too large to hold, on its engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
from baserate.workflow.scoring.annotation import Annotator
from baserate.workflow.scoring.entity_queue import cap_entities, entity_lines
from baserate.workflow.scoring.pacing import PERIOD, PartialPeriods, periods_of, with_periods

PROBABILITY, FLAG, SAVING, RANK = "probability", "flag", "expected_saving", "rank"
_OURS = {name: role.PREFIX + name for name in (PROBABILITY, FLAG, SAVING, RANK)}
_PRIORITY, _UNCAPPED, _OVER = (role.PREFIX + name for name in ("priority", "uncapped", "over"))

OverCapacity = Callable[[pl.DataFrame], pl.Series]
"""`pacing.over_capacity`, given its state."""


def result_names(rule: Rule) -> list[str]:
    return [PROBABILITY, FLAG, *([SAVING] if rule.objective.costs else []), RANK]


@dataclass(frozen=True)
class Assessor:
    """Judge each row alone. This is all that an executor needs of a model."""

    probabilities: Callable[[pl.DataFrame], NDArray[np.float64]]
    rule: Rule
    annotator: Annotator
    blocked: pl.Series | None = None
    partial: PartialPeriods | None = None

    def assess(self, rows: pl.DataFrame) -> tuple[NDArray[np.float64], Assessment]:
        chances = self.probabilities(rows)
        assessed = self.rule.assess(
            chances, rows, first_row=rows[role.ROW][0] + 1 if len(rows) else 1
        )
        if self.partial and (capacity := self.rule.objective.capacity):
            is_whole = ~np.isin(periods_of(capacity, rows), self.partial.periods)
            passes = is_whole | self.partial.rule.assess(chances, rows).eligible
            assessed = replace(assessed, eligible=assessed.eligible & passes)
        if self.blocked is None:
            return chances, assessed
        return chances, assessed.without(rows[role.ENTITY].is_in(self.blocked.implode()).to_numpy())

    @property
    def uncapped(self) -> list[int]:
        """The periods left to the threshold alone, as a percentage of a few rows rounds to none."""
        capacity = self.rule.objective.capacity
        return self.partial.periods if self.partial and capacity and capacity.percent else []

    @property
    def types(self) -> dict[str, type[pl.DataType]]:
        objective = self.rule.objective
        types = {_OURS[PROBABILITY]: pl.Float64, _OURS[FLAG]: pl.Boolean, _PRIORITY: pl.Float64}
        types |= {_OURS[SAVING]: pl.Float64} if objective.costs else {}
        return types | ({PERIOD: pl.Int32} if objective.capacity else self.annotation_types)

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
            found[PERIOD] = periods_of(capacity, rows)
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


def _roles(columns: list[str]) -> list[str]:
    return [name for name in (role.ROW, role.TIME, role.ID, role.ENTITY) if name in columns]


def _column(rows: pl.DataFrame, name: str) -> NDArray[Any] | None:
    return rows[name].to_numpy() if name in rows.columns else None


def decide_in_memory(
    inputs: pl.DataFrame, assessor: Assessor, over: OverCapacity | None = None
) -> pl.DataFrame:
    """Give the `result_names` and the annotations for each of `inputs`."""
    with progress.task("Scoring"):
        chances, assessed = assessor.assess(inputs)
    entities = _column(inputs, role.ENTITY) if assessor.rule.objective.needs_entities else None
    decided = assessor.rule.cap(assessed, _column(inputs, role.TIME), entities=entities)
    flags, capacity = decided.flag, assessor.rule.objective.capacity
    if capacity and assessor.uncapped:
        flags = flags | assessed.eligible & np.isin(periods_of(capacity, inputs), assessor.uncapped)
    if capacity and over:
        ours = {_OURS[PROBABILITY]: chances, _OURS[FLAG]: flags, _OURS[RANK]: decided.rank}
        rows = inputs.select(_roles(inputs.columns)).hstack(pl.DataFrame(ours))
        flags = flags & ~np.isin(inputs[role.ROW], over(rows.filter(flags | capacity.percent)))
    found = {
        PROBABILITY: chances,
        FLAG: flags.astype(np.int64),
        SAVING: decided.expected_saving,
        RANK: decided.rank,
    }
    results = pl.DataFrame({name: found[name] for name in result_names(assessor.rule)})
    return results.hstack(assessor.annotator(inputs, chances, flags))


def decide(inputs: Rows, height: int, assessor: Assessor, over: OverCapacity | None = None) -> Rows:
    """Give the same with `role.ROW`, on the engine of a large table. The model runs once."""
    rule, capacity = assessor.rule, assessor.rule.objective.capacity
    entity = [role.ENTITY] if rule.objective.needs_entities else []
    with progress.task("Scoring", height) as advance, in_small_pieces():
        assessed = with_computed(inputs, inputs.columns, assessor, assessor.types, advance)
        rows = persist(assessed.select(role.ROW, *entity, *assessor.types))
    with progress.task("Ranking"):
        rows = with_rank(rows, _OURS[RANK], _PRIORITY, height)
        flag = nw.col(_OURS[FLAG])
        if assessor.uncapped:
            rows = rows.with_columns(
                (flag & nw.col(PERIOD).is_in(assessor.uncapped)).alias(_UNCAPPED)
            )
        if capacity and capacity.entities:
            rows = cap_entities(
                rows, capacity, height, flag=_OURS[FLAG], rank=_OURS[RANK], period=PERIOD
            )
        elif capacity:
            rows = _capped(rows, capacity, height)
        if assessor.uncapped:
            rows = rows.with_columns(flag | nw.col(_UNCAPPED))
    if capacity and over:
        ours = [_OURS[name] for name in (PROBABILITY, FLAG, RANK)]
        entered = hstack(inputs.select(_roles(inputs.columns)), rows.select(role.ROW, *ours))
        late = over(collect(entered if capacity.percent else entered.filter(flag))).to_frame()
        rows = with_local(rows, late.with_columns(pl.lit(True).alias(_OVER)), role.ROW, "left")
        rows = rows.with_columns(flag & nw.col(_OVER).is_null())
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
        inputs, period = with_periods(capacity, inputs), PERIOD
    keyed = hstack(decided, inputs.select(role.ROW, role.ENTITY, *filter(None, [period])))
    saving = SAVING if rule.objective.costs else None
    lines = entity_lines(keyed, flag=FLAG, rank=RANK, period=period, saving=saving)
    others = scored.drop(RANK, *filter(None, [saving]))
    return with_local(others, lines, role.ROW, "inner").sort(RANK)


def _capped(rows: Rows, capacity: Capacity, height: int) -> Rows:
    """Each period keeps its flags up to some rank. Ranks have no ties, so that is exact."""
    flag, rank = nw.col(_OURS[FLAG]), nw.col(_OURS[RANK])
    sizes = collect(rows.group_by(PERIOD).agg(nw.len()))
    rooms = sizes.with_columns(pl.Series(ROOM, list(map(capacity.allowed, sizes["len"]))))
    lasts = last_keys(rows.filter(flag), _OURS[RANK], PERIOD, rooms, height + 1)
    return with_local(rows, lasts, PERIOD, "left").with_columns(flag & (rank <= nw.col(LAST)))
