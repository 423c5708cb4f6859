"""Reduce a table to its aggregates, in three passes on any engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import narwhals as nw
import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import MATURE, STATE, LabelStates
from baserate.evidence.labels.timeline import Clock
from baserate.evidence.score_columns import FLAG, SCORE
from baserate.evidence.slicing.cells import (
    check_slice_count,
    respelled,
    slice_keys,
    stray_spellings,
)
from baserate.evidence.tallies import ROWS
from baserate.monitoring.aggregates import (
    AFTER,
    KNOWN_TICK,
    SOURCE,
    STAKE,
    TICK,
    WINDOW,
    Aggregates,
    Strata,
)
from baserate.monitoring.daily_sums import daily_sums
from baserate.monitoring.slice_selection import choose_columns
from baserate.tables import Rows, collect, role, with_uniform
from baserate.tables.engines.operations import time_literal

SAMPLE_ROWS, SAMPLE_CELLS, MOST_EXAMPLES = 60_000, 3_000_000, 5_000
MOST_TICKS = 40_000
NEGATIVES_IN_BLOCK = 500
_DRAW, _EVEN, _EXAMPLE, _KNOWN = (role.PREFIX + n for n in ("draw", "even", "example", "known"))
_OF_SAMPLES = (
    role.ROW, role.TIME, role.KNOWN_AT, role.REVIEWED, role.REVIEW_PROBABILITY, AFTER, STATE, SCORE,
)  # fmt: skip


@dataclass(frozen=True)
class Scope:
    """Which rows and columns to watch. Further slices are chosen among the `inputs`.

    `blanks` says whether any label may be blank. `keys` are further columns to keep in the sample.
    """

    since: datetime | float
    baseline_from: datetime | float | None
    by: Sequence[str]
    inputs: Sequence[str]
    blanks: bool = True
    seed: int = 0
    keys: Sequence[str] = ()


def aggregate(states: LabelStates, scope: Scope) -> Aggregates:
    """Reduce the rows, which may also hold `SCORE`, `FLAG` and `SOURCE`."""
    rows, windowed = _in_scope(states, scope), states.labelling.window is not None
    sides, clock, schema = (
        _sides(rows, scope.since, states.as_of),
        Clock.of(rows),
        rows.collect_schema(),
    )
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
    ticks = TickScale(clock, int(days["tick"].to_numpy().min()))
    days = days.with_columns(pl.col("tick") - ticks.origin, cell=cell_of_day)
    today = _today(ticks, sides["last"][1], states.as_of)
    clocks = {TICK: role.TIME, KNOWN_TICK: role.KNOWN_AT}
    on_clock = {name: ticks.whole(pl.col(one)) for name, one in clocks.items() if one in sample}
    sample, examples = (one.with_columns(**on_clock) for one in (sample, examples))
    positives = describe_positives(positives, cell, ticks, scope.since)
    known = sides["known"].drop_nulls().sort() if "known" in sides else pl.Series()
    return Aggregates(
        clock=clock,
        origin=ticks.origin,
        since=scope.since,
        start=ticks.tick_at(scope.since),
        today=today,
        spans=spans(sides, scope.since, ticks, sample),
        strata=Strata.of(by, cells),
        days=days.drop(list(keys)).sort("after", "cell", "tick"),
        positives=positives.with_columns(percentile=_percentiles(positives, sample)),
        sample=sample,
        examples=examples,
        has=frozenset([*schema.names(), *[WINDOW] * windowed]),
        lacks_open_with_roles=lacks_open_with_roles(sample, ticks, today),
        last_outcome=ticks.tick_at(known[-1]) if len(known) else 0,
        label_delay=ticks.length(states.labelling.delay),
    )


def _percentiles(positives: pl.DataFrame, sample: pl.DataFrame) -> pl.Series:
    """Rank each positive among the negatives of its time, so that a shift of all cancels."""
    if SCORE not in sample:
        return positives["score"]
    others = sample.filter(
        ~pl.col(STATE).is_in([State.POSITIVE, State.UNEXPOSED]), pl.col(SCORE).is_not_null()
    )
    scores, places = positives["score"].to_numpy(), np.full(positives.height, np.nan)
    for side in (False, True):
        tick, score = (
            others[name].filter(others[AFTER] == side).to_numpy() for name in (TICK, SCORE)
        )
        own = ((positives["after"] == side).to_numpy() & ~np.isnan(scores)) & bool(len(tick))
        # Blocks of whole ticks, of which the last takes what is left over.
        ends = np.unique(
            np.sort(tick)[NEGATIVES_IN_BLOCK - 1 : -NEGATIVES_IN_BLOCK : NEGATIVES_IN_BLOCK]
        )
        ends = ends[ends < tick.max(initial=0)]
        block, of_positive = (
            np.searchsorted(ends, one) for one in (tick, positives["tick"].to_numpy())
        )
        for number in np.unique(of_positive[own]):
            ranked, rows = np.sort(score[block == number]), own & (of_positive == number)
            below, upto = (
                np.searchsorted(ranked, scores[rows]),
                np.searchsorted(ranked, scores[rows], "right"),
            )
            places[rows] = (below + upto) / (2 * len(ranked))
    return pl.Series(places)


def _in_scope(states: LabelStates, scope: Scope) -> Rows:
    rows, moment = states.rows, nw.col(role.TIME)
    if states.as_of is not None:
        rows = rows.filter(moment <= time_literal(states.as_of))
    if scope.baseline_from is not None:
        rows = rows.filter(moment >= time_literal(scope.baseline_from))
    return rows.with_columns((moment >= time_literal(scope.since)).alias(AFTER))


def _today(ticks: "TickScale", last: datetime | float, as_of: datetime | float | None) -> int:
    today = ticks.tick_at(last if as_of is None else as_of)
    if today > MOST_TICKS:
        raise InputError(
            f"The rows and their outcomes span {today:,} days, and the limit is {MOST_TICKS:,}. "
            "Cut stray dates off with --baseline-from or --as-of."
        )
    return today


def _sides(rows: Rows, since: datetime | float, as_of: datetime | float | None) -> pl.DataFrame:
    moment = nw.col(role.TIME)
    figures = {ROWS: nw.len(), "first": moment.min(), "last": moment.max()}
    figures["positives"] = nw.col(role.LABEL).fill_null(False).cast(nw.Int64).sum()
    if as_of is not None and role.KNOWN_AT in rows.collect_schema():
        known = nw.col(role.KNOWN_AT)
        rows = rows.with_columns(nw.when(known <= time_literal(as_of)).then(known).alias(_KNOWN))
        figures["known"] = nw.col(_KNOWN).max()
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
    wanted = {*scope.inputs, *scope.by, *scope.keys, *_OF_SAMPLES, *marks}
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


_DAY = 86_400_000_000
_MOST_OPEN = 0.05


@dataclass(frozen=True)
class TickScale:
    """Where collected moments lie on the clock, counted from the first tick with rows."""

    clock: Clock
    origin: int

    def position(self, moments: pl.Expr) -> pl.Expr:
        if self.clock.dated:
            return (moments.dt.epoch("us") - self.origin * _DAY) / _DAY
        return (moments - self.clock.origin) / self.clock.step - self.origin

    def whole(self, moments: pl.Expr) -> pl.Expr:
        if self.clock.dated:
            return moments.dt.epoch("d").cast(pl.Int64) - self.origin
        return self.position(moments).floor().cast(pl.Int64)

    def at(self, moment: datetime | float) -> float:
        return pl.select(self.position(pl.lit(moment))).item()

    def length(self, span: timedelta | float | None) -> float | None:
        if isinstance(span, timedelta):
            return span / timedelta(1)
        return None if span is None else span / self.clock.step

    def tick_at(self, moment: datetime | float) -> int:
        return pl.select(self.whole(pl.lit(moment))).item()


def describe_positives(
    positives: pl.DataFrame, cell: pl.Series | pl.Expr, ticks: TickScale, since: datetime | float
) -> pl.DataFrame:
    def given(name: str, otherwise: float) -> pl.Expr:
        return pl.col(name).fill_null(otherwise) if name in positives else pl.lit(otherwise)

    happened = pl.col(role.TIME)
    known = pl.max_horizontal(happened, role.KNOWN_AT) if role.KNOWN_AT in positives else happened
    named = {"entity": role.ENTITY, "source": SOURCE}
    described = positives.select(
        **{name: column for name, column in named.items() if column in positives},
        time=ticks.position(happened),
        known=ticks.position(known),
        tick=ticks.whole(happened),
        delay=ticks.whole(known) - ticks.whole(happened),
        after=AFTER,
        cell=cell,
        arrived_after=known >= since,
        mature=MATURE,
        weight=given(role.WEIGHT, 1.0),
        reviewed=given(role.REVIEWED, False),
        review_probability=given(role.REVIEW_PROBABILITY, math.nan),
        score=given(SCORE, math.nan),
        flagged=given(FLAG, False),
        stake=given(STAKE, 0.0),
    )
    return described.sort("known", "time", maintain_order=True)


def lacks_open_with_roles(sample: pl.DataFrame, ticks: TickScale, today: int) -> bool:
    """Whether rows join the table only once they close, and many later ones cannot have yet."""
    if role.KNOWN_AT not in sample or sample[role.KNOWN_AT].has_nulls():
        return False
    began, closed = (
        sample.select(ticks.whole(pl.col(name))).to_series().to_numpy()
        for name in (role.TIME, role.KNOWN_AT)
    )
    after = sample[AFTER].to_numpy()
    if closed.max(initial=0) > today or after.all() or not after.any():
        return False
    usual = np.sort((closed - began)[~after])
    in_time = np.searchsorted(usual, today - began[after], "right") / len(usual)
    # Open cases may be there after all, stamped with the date of the extract.
    stamped = np.mean(closed[after] == closed.max())
    return bool(1 - in_time.mean() - stamped > _MOST_OPEN)


def spans(
    sides: pl.DataFrame, since: datetime | float, ticks: TickScale, sample: pl.DataFrame
) -> tuple[float, float]:
    """How long each side lasts. Rows dated by day, week or month stand for the whole of it."""
    first, boundary, last = map(ticks.at, (sides["first"][0], sides["first"][1], sides["last"][1]))
    moments = sample.select(ticks.position(pl.col(role.TIME)).unique().sort()).to_series()
    step = float(np.median(np.diff(moments)))
    if 2 * len(moments) > sample.height:
        boundary = ticks.at(since)
    return boundary - first, last - boundary + step
