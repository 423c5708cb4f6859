"""The three passes over a table that monitoring makes, on any engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE, LabelStates
from baserate.evidence.labels.timeline import Clock
from baserate.evidence.score_columns import SCORE
from baserate.evidence.slicing.cells import (
    check_slice_count,
    respelled,
    slice_keys,
    stray_spellings,
)
from baserate.evidence.tallies import ROWS
from baserate.monitoring.aggregates import AFTER, TICK, WINDOW, Aggregates
from baserate.monitoring.daily import daily_sums
from baserate.monitoring.slice_selection import choose_columns
from baserate.monitoring.strata import Strata
from baserate.monitoring.ticks import Ticks, describe_positives, lacks_open_cases, spans
from baserate.tables import Rows, collect, role, with_uniform
from baserate.tables.engines.operations import time_literal

SAMPLE_ROWS, SAMPLE_CELLS, MOST_EXAMPLES = 60_000, 3_000_000, 5_000
MOST_TICKS = 40_000
_DRAW, _EVEN, _EXAMPLE = (role.PREFIX + name for name in ("draw", "even", "example"))
_OF_SAMPLES = (
    role.ROW, role.TIME, role.KNOWN_AT, role.REVIEWED, role.REVIEW_PROBABILITY, AFTER, STATE, SCORE,
)  # fmt: skip


@dataclass(frozen=True)
class Scope:
    """Which rows and columns to watch. Further slices are chosen among the `inputs`.

    `blanks` says whether any label may be blank.
    """

    since: datetime | float
    baseline_from: datetime | float | None
    by: Sequence[str]
    inputs: Sequence[str]
    blanks: bool = True
    seed: int = 0


def gather(states: LabelStates, scope: Scope) -> Aggregates:
    """Reduce the rows, which may also hold `SCORE`, `FLAG` and `SOURCE`."""
    rows, windowed = _in_scope(states, scope), states.labelling.window is not None
    sides, clock, schema = _sides(rows, scope.since), Clock.of(rows), rows.collect_schema()
    sample, examples = _samples(rows, scope, sides)
    rate = sides["positives"][0] / sides[ROWS][0]
    by = choose_columns(scope.by, scope.inputs, sample, examples, rate)
    days, positives = daily_sums(rows, clock, by, sample, scope.blanks, windowed)
    if not all(days.group_by("after").agg(pl.col("volume").sum())["volume"]):
        raise InputError(
            "On one side of --since no row is exposed, or all have a weight or exposure of 0. "
            "Check those columns, or choose another date."
        )
    keys = slice_keys(rows, by)
    positive_keys = nw.from_native(positives).select(**keys).to_native()
    cells, cell_of_day, cell = _number_cells(days.select(list(keys)), days[ROWS], positive_keys)
    check_slice_count(cells.height, by)
    ticks = Ticks(clock, int(days["tick"].to_numpy().min()))
    days = days.with_columns(pl.col("tick") - ticks.origin, cell=cell_of_day)
    today = _today(ticks, sides["last"][1], states.as_of)
    return Aggregates(
        clock=clock,
        origin=ticks.origin,
        since=scope.since,
        start=ticks.tick_at(scope.since),
        today=today,
        spans=spans(sides, scope.since, ticks, sample),
        strata=Strata.of(by, cells),
        days=days.drop(list(keys)).sort("after", "cell", "tick"),
        positives=describe_positives(positives, cell, ticks, scope.since),
        sample=sample.with_columns(ticks.whole(pl.col(role.TIME)).alias(TICK)),
        examples=examples,
        has=frozenset([*schema.names(), *[WINDOW] * windowed]),
        lacks_open_cases=lacks_open_cases(sample, ticks, today),
    )


def _in_scope(states: LabelStates, scope: Scope) -> Rows:
    rows, moment = states.rows, nw.col(role.TIME)
    if states.as_of is not None:
        rows = rows.filter(moment <= time_literal(states.as_of))
    if scope.baseline_from is not None:
        rows = rows.filter(moment >= time_literal(scope.baseline_from))
    return rows.with_columns((moment >= time_literal(scope.since)).alias(AFTER))


def _today(ticks: Ticks, last: datetime | float, as_of: datetime | float | None) -> int:
    today = ticks.tick_at(last if as_of is None else as_of)
    if today > MOST_TICKS:
        raise InputError(
            f"The rows and their outcomes span {today:,} days, and the limit is {MOST_TICKS:,}. "
            "Cut stray dates off with --baseline-from or --as-of."
        )
    return today


def _sides(rows: Rows, since: datetime | float) -> pl.DataFrame:
    moment = nw.col(role.TIME)
    figures = {ROWS: nw.len(), "first": moment.min(), "last": moment.max()}
    figures["positives"] = nw.col(role.LABEL).fill_null(False).cast(nw.Int64).sum()
    sides = collect(rows.group_by(AFTER).agg(**figures)).sort(AFTER)
    if sides.height == 2:
        return sides
    if sides.is_empty():
        raise InputError("No row lies between --baseline-from and --as-of. Widen them.")
    if sides["first"][0] == sides["last"][0]:
        raise InputError(f"Every row has the time {sides['first'][0]}. Name another --time.")
    raise InputError(
        f"--since {since} leaves no rows {'before' if sides[AFTER][0] else 'after'} it. "
        f"Choose a time between {sides['first'][0]} and {sides['last'][0]}."
    )


def _samples(rows: Rows, scope: Scope, sides: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An even sample of each side of the date, and some of the positives before it."""
    size, draw = min(SAMPLE_ROWS, SAMPLE_CELLS / (2 * len(scope.inputs) + 1)), nw.col(_DRAW)
    before, after = (size / height for height in sides[ROWS])
    chance = nw.when(nw.col(AFTER)).then(nw.lit(after)).otherwise(nw.lit(before))
    earlier = (nw.col(STATE) == State.POSITIVE.value) & ~nw.col(AFTER)
    marks = {
        _EVEN: draw < chance,
        _EXAMPLE: earlier & (draw < min(size, MOST_EXAMPLES) / (sides["positives"][0] or 1)),
    }
    marked = with_uniform(rows, _DRAW, scope.seed).with_columns(**marks)
    wanted = {*scope.inputs, *scope.by, *_OF_SAMPLES, *marks}
    columns = [name for name in marked.collect_schema() if name in wanted]
    drawn = collect(marked.select(columns).filter(nw.col(_EVEN) | nw.col(_EXAMPLE))).sort(role.ROW)
    return drawn.filter(_EVEN), drawn.filter(_EXAMPLE)


def _number_cells(
    days: pl.DataFrame, rows: pl.Series, positives: pl.DataFrame
) -> tuple[pl.DataFrame, pl.Series | pl.Expr, pl.Series | pl.Expr]:
    """From the keys of the days and the positives: the distinct cells, and the cell of each."""
    if not days.width:
        return pl.DataFrame(), pl.lit(0, pl.Int64), pl.lit(0, pl.Int64)
    spellings = {key.name: stray_spellings(key, rows) for key in days}
    both = pl.concat([days, positives])
    both = pl.DataFrame([respelled(key, spellings[key.name]) for key in both])
    cells = both.unique().sort(both.columns)
    numbered = cells.with_columns(cell=pl.int_range(pl.len()))
    cell = both.join(numbered, both.columns, "left", nulls_equal=True, maintain_order="left")[
        "cell"
    ]
    return cells, cell[: days.height], cell[days.height :]
