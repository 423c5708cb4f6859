"""Periods and slices in which labels stop arriving, as after a missed join."""

import math
from dataclasses import dataclass, replace
from datetime import date

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.late import LateLabels
from baserate.evidence.labels.states import MATURE, STATE, LabelStates
from baserate.evidence.labels.timeline import TICK, Clock, Timeline
from baserate.evidence.slicing.cells import as_text, respelled
from baserate.evidence.slicing.slices import Slices
from baserate.evidence.slicing.verdicts import ALPHA
from baserate.evidence.tallies import ROWS, sum_by
from baserate.stats import special
from baserate.tables import collect, role

MOST_LEFT = 0.1
"""Labels have stopped when no more than this share of those expected is there."""
_UNTIMED = -(2**40)
_MOST_CELLS = 1_000_000
# A stretch may hold this many ticks with a stray label.
_STRAYS = (0, 1, 3, 9, 27)
_BLOCKS = 20


@dataclass(frozen=True)
class Gap:
    """A stretch that lacks "positives", or any "labels". No dates means the whole slice."""

    lacks: str
    slice: str | None
    first: date | float | None
    last: date | float | None
    rows: int
    observed: int
    expected: float


@dataclass(frozen=True)
class _Stretch:
    first: int
    last: int
    rows: int
    observed: int
    expected: float


def label_gaps(
    states: LabelStates,
    line: Timeline | None,
    late: LateLabels | None,
    sliced: Slices,
    positives: pl.DataFrame,
) -> list[Gap]:
    """Search the whole table, then each value of each slicing column, at a joint 5% level."""
    whole = None if line is None else _series(line.ticks.with_columns(level=pl.lit("")), late)
    columns = {column: _series_by(states, sliced, column, line, late) for column in sliced.columns}
    lacking = {"positives": ("due", _burst(positives, sliced), max(sliced.design_effect, 1))}
    if states.counts[State.UNKNOWN.key]:
        lacking["labels"] = (ROWS, 1.0, 1.0)
    risk = ALPHA / len(lacking) / (2 if line and columns else 1)
    risk_in_slice = risk / max(sum(map(len, sliced.levels.values())), 1)
    clock, gaps = line.clock if line else Clock(), []
    for lacks, (chances, effect, dispersion) in lacking.items():
        search = _Search(lacks, chances, effect, dispersion, clock)
        everywhere = [] if whole is None else search.stretches(whole, risk)
        gaps += [search.gap(None, stretch) for stretch in everywhere]
        # A gap in the whole table is in every slice too, and is reported once.
        elsewhere = [~pl.col(TICK).is_between(one.first, one.last) for one in everywhere]
        # A slice has few bursts, and they may be far longer than the mean.
        own = (
            dict(sliced.table.select("slice", "design_effect").rows())
            if lacks == "positives"
            else {}
        )
        for column, table in columns.items():
            gaps += search.slices(column, table.filter(True, *elsewhere), risk_in_slice, own)
    return sorted(gaps, key=lambda gap: (gap.slice is not None, -gap.expected, gap.slice))


def _burst(positives: pl.DataFrame, sliced: Slices) -> float:
    """A gap is a time without bursts, so their mean size matters, and not their spread."""
    if sliced.bursts:
        return max((sliced.design_effect + 1) / 2, 1.0)  # As for geometric sizes.
    if role.ENTITY not in positives or positives.is_empty():
        return 1.0
    size = positives.height / positives[role.ENTITY].n_unique()
    return max(min(size, sliced.design_effect), 1.0)


def _series_by(
    states: LabelStates, sliced: Slices, column: str, line: Timeline | None, late: LateLabels | None
) -> pl.DataFrame:
    level = sliced.key(states.rows, column)
    keys = {"level": level, "state": nw.col(STATE), "mature": nw.col(MATURE)}
    if line is None or len(sliced.levels[column]) * line.ticks[TICK].n_unique() > _MOST_CELLS:
        counts, late = collect(sum_by(states.rows, keys, {})).with_columns(tick=_UNTIMED), None
    else:
        counts = collect(sum_by(states.rows, keys | {TICK: line.clock.tick()}, {}))
    names = as_text(respelled(counts["level"], sliced.spellings[column]))
    return _series(counts.with_columns(names, pl.col(TICK).cast(pl.Int64)), late)


def _series(counts: pl.DataFrame, late: LateLabels | None) -> pl.DataFrame:
    """For each level and tick: mature rows, their labels, positives, and the rows `due` one."""
    rows, state, mature = pl.col(ROWS).cast(pl.Float64), pl.col("state"), pl.col("mature")
    labelled = rows * (state < State.UNKNOWN)
    # With a delay curve, young rows count too, for the share of their labels that should be in.
    arrived = mature if late is None else pl.Series(late.arrived(counts[TICK].to_numpy()))
    terms = counts.select(
        "level",
        TICK,
        rows=rows * (mature & (state != State.UNEXPOSED)),
        labels=labelled * mature,
        positives=rows * (state == State.POSITIVE) * (mature | (late is not None)),
        due=labelled * arrived,
        seen=rows * (state != State.UNEXPOSED),
    )
    return terms.group_by("level", TICK).sum().sort("level", TICK)


@dataclass(frozen=True)
class _Search:
    """Looks for too little of the column `lacks`, which should follow the column `chances`.

    Labels come `effect` at a time, and bursts alone give counts their `usual_dispersion`.
    """

    lacks: str
    chances: str
    effect: float
    usual_dispersion: float
    clock: Clock

    def gap(self, name: str | None, found: _Stretch) -> Gap:
        first, last = map(self.clock.moment, (found.first, found.last))
        return Gap(self.lacks, name, first, last, found.rows, found.observed, found.expected)

    def slices(
        self, column: str, table: pl.DataFrame, risk: float, effects: dict[str, float]
    ) -> list[Gap]:
        """Half of the risk goes to slices with no labels at all, and half to stretches."""
        sums = table.group_by("level", maintain_order=True).agg(
            pl.col(self.lacks, self.chances, "seen").sum()
        )
        total, share = (
            float(sums[self.lacks].sum()),
            pl.col(self.chances) / pl.col(self.chances).sum(),
        )
        unlikely = (1 - share) ** (total / self.effect) <= risk / 2
        silent = sums.with_columns(expected=total * share / (1 - share)).filter(
            pl.col(self.lacks) == 0, unlikely, share < 1
        )
        gaps = [
            Gap(self.lacks, f"{column}={level}", None, None, int(rows), 0, expected)
            for level, rows, expected in silent.select("level", "seen", "expected").rows()
        ]
        busy = sums.filter(pl.col(self.lacks) > -self.effect * math.log(risk / 2))
        timed = table.filter(pl.col(TICK) != _UNTIMED).join(
            busy, "level", "semi", maintain_order="left"
        )
        for (level,), series in timed.group_by("level"):
            name = f"{column}={level}"
            search = replace(self, effect=max(self.effect, effects.get(name, 1)))
            gaps += [self.gap(name, one) for one in search.stretches(series, risk / 2)]
        return gaps

    def stretches(self, series: pl.DataFrame, risk: float) -> list[_Stretch]:
        """The gaps in one series, each found with the clearer ones taken out."""
        events, chances, ticks, rows = (
            series[name].to_numpy() for name in (self.lacks, self.chances, TICK, "seen")
        )
        left, found = np.flatnonzero((chances > 0) | (events > 0)), []
        while best := _emptiest(events[left], chances[left], self.effect, risk):
            inside, expected = left[best[0]], best[1]
            rest = np.delete(left, best[0])
            # A rate that swings widely at other times can dip this low by itself.
            swing = _dispersion(events[rest], chances[rest]) / self.usual_dispersion
            if swing > 1 and not _emptiest(events[left], chances[left], self.effect * swing, risk):
                break
            counts = int(rows[inside].sum()), int(events[inside].sum())
            found.append(_Stretch(int(ticks[inside[0]]), int(ticks[inside[-1]]), *counts, expected))
            left = rest
        return found


def _dispersion(events: Floats, chances: Floats) -> float:
    """How far the counts in equal blocks of time vary, as a multiple of pure chance."""
    blocks = np.minimum(np.cumsum(chances) / (chances.sum() or 1) * _BLOCKS, _BLOCKS - 1).astype(
        int
    )
    seen, due = (np.bincount(blocks, sums) for sums in (events, chances))
    seen, due = seen[due > 0], due[due > 0] * events.sum() / (chances.sum() or 1)
    return float(np.mean((seen - due) ** 2 / due)) if len(due) else 1.0


def _emptiest(
    events: Floats, chances: Floats, effect: float, risk: float
) -> tuple[slice, float] | None:
    """The significant stretch that best fits a gap, and the labels expected in it.

    Given their number, labels fall in proportion to their chances, so the share of those between
    one label and a later one has a Beta distribution.
    """
    total, fewest = events.sum(), -effect * math.log(risk)
    if total < fewest or not chances.any():
        return None
    marks = np.concatenate([[-1], np.flatnonzero(events), [len(events)]])
    starts = np.concatenate([marks[: -1 - strays] + 1 for strays in _STRAYS])
    stops = np.concatenate([marks[1 + strays :] for strays in _STRAYS])
    labels, passed = (np.append(0, np.cumsum(sums)) for sums in (events, chances / chances.sum()))
    seen, share = (
        labels[stops] - labels[starts],
        np.minimum(passed[stops] - passed[starts], 1 - 1e-12),
    )
    expected = (total - seen) * share / (1 - share)
    kept = np.flatnonzero((seen <= MOST_LEFT * expected) & (expected > fewest))
    p_values = special.betaincc(seen[kept] / effect + 1, (total - seen[kept]) / effect, share[kept])
    kept = kept[p_values * len(starts) <= risk]
    if not len(kept):
        return None
    part, due = seen[kept] / total, share[kept]
    best = kept[(special.rel_entr(part, due) + special.rel_entr(1 - part, 1 - due)).argmax()]
    return slice(starts[best], stops[best]), float(expected[best])
