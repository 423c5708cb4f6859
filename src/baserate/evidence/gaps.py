"""Periods and slices in which labels stop arriving, as after a missed join."""

from dataclasses import dataclass
from datetime import date

import narwhals as nw
import numpy as np
import polars as pl
from scipy import special

from baserate.evidence.labelling import State
from baserate.evidence.late import LateLabels
from baserate.evidence.slice_cells import as_text, slice_keys
from baserate.evidence.states import MATURE, STATE, LabelStates
from baserate.evidence.tallies import ROWS, sum_by
from baserate.evidence.timeline import TICK, Timeline
from baserate.evidence.verdicts import ALPHA
from baserate.stats.checks import Floats
from baserate.tables import collect

MOST_LEFT = 0.1
"""Labels have stopped when no more than this share of those expected is there."""
_MOST_CELLS = 1_000_000
# A stretch may hold this many ticks with a stray label.
_STRAYS = (0, 1, 3, 9, 27)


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
    start: int
    stop: int
    observed: float
    expected: float
    p_value: float


def label_gaps(
    states: LabelStates,
    line: Timeline | None,
    late: LateLabels | None,
    levels: dict[str, int],
    design_effect: float,
) -> list[Gap]:
    """Search the whole table, and each of the `levels` of each column, at a joint 5% level."""
    tables: dict[str | None, pl.DataFrame] = {}
    if line is not None:
        tables[None] = _series(line.ticks.with_columns(level=pl.lit("")), late)
    for column, count in levels.items():
        timed = line is not None and count * line.ticks[TICK].n_unique() <= _MOST_CELLS
        counts = _counts_by(states, column, line if timed else None)
        tables[column] = _series(counts, late if timed else None)
    lacking = {"positives": ("due", design_effect)}
    if states.counts[State.UNKNOWN.key]:
        lacking["labels"] = (ROWS, 1.0)
    # Half of the risk goes to the whole table, and half to all the slices together.
    shares = {False: len(tables) > 1 or line is None, True: line is not None}
    risk = ALPHA / len(lacking) / max(sum(shares.values()), 1)
    gaps: list[Gap] = []
    for lacks, (chances, effect) in lacking.items():
        cleared: list[tuple[int, int]] = []
        for column, table in tables.items():
            for first, last in cleared:
                table = table.filter(~pl.col(TICK).is_between(first, last))
            level = risk if column is None else risk / sum(levels.values())
            for name, ticks, *found in _search(table, lacks, chances, effect, level, bool(column)):
                dates = [line.clock.moment(t) for t in ticks] if line and ticks else [None, None]
                gaps.append(Gap(lacks, column and f"{column}={name}", *dates, *found))
                if column is None:
                    cleared.append(ticks)
    return sorted(gaps, key=lambda gap: (gap.slice is not None, -gap.expected))


def _counts_by(states: LabelStates, column: str, line: Timeline | None) -> pl.DataFrame:
    (level,) = slice_keys(states.rows, [column]).values()
    keys = {"level": level, "state": nw.col(STATE), "mature": nw.col(MATURE)}
    counts = collect(sum_by(states.rows, keys | ({TICK: line.clock.tick()} if line else {}), {}))
    tick = pl.col(TICK) if line else pl.lit(-(2**40))
    return counts.with_columns(as_text(counts["level"]), tick.cast(pl.Int64).alias(TICK))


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


def _search(
    table: pl.DataFrame, lacks: str, chances: str, effect: float, level: float, sliced: bool
) -> list[tuple]:
    """Each gap as its level, first and last tick, rows, observed and expected labels."""
    table = table.filter((pl.col(chances) > 0) | (pl.col(lacks) > 0))
    events, exposure, ticks, rows = (table[n].to_numpy() for n in (lacks, chances, TICK, "seen"))
    runs = table["level"].rle().struct.unnest()
    stops, found = np.cumsum(runs["len"].to_numpy(), dtype=np.int64), []
    totals = events.sum(), exposure.sum()
    for name, start, stop in zip(runs["value"], stops - runs["len"].to_numpy(), stops, strict=True):
        own = slice(start, stop)
        if sliced and (whole := _silent_slice(events[own], exposure[own], totals, effect, level)):
            found.append((name, None, int(rows[own].sum()), int(events[own].sum()), whole))
            continue
        open_to = exposure[own].copy()
        own_events = events[own].copy()
        while (gap := _emptiest(own_events, open_to, effect, level / (1 + sliced))) is not None:
            span = slice(gap.start, gap.stop)
            ends = int(ticks[own][gap.start]), int(ticks[own][gap.stop - 1])
            found.append((name, ends, int(rows[own][span].sum()), int(gap.observed), gap.expected))
            open_to[span] = own_events[span] = 0
    return found


def _silent_slice(
    events: Floats, exposure: Floats, totals: tuple[float, float], effect: float, level: float
) -> float | None:
    """The labels expected at the other rows' rate, if the slice has none and that is too few."""
    share = exposure.sum() / totals[1]
    if events.any() or share >= 1 or (1 - share) ** (totals[0] / effect) > level / 2:
        return None
    return float(totals[0] * share / (1 - share))


def _emptiest(events: Floats, exposure: Floats, effect: float, level: float) -> _Stretch | None:
    """The stretch between labels that chance explains least, if it is significant at `level`.

    Given their number, labels fall in proportion to exposure, so the share of the exposure
    between one label and a later one has a Beta distribution.
    """
    total = events.sum()
    if total / effect < -np.log(level):
        return None
    marks = np.concatenate([[-1], np.flatnonzero(events), [len(events)]])
    starts = np.concatenate([marks[: -1 - strays] + 1 for strays in _STRAYS])
    stops = np.concatenate([marks[1 + strays :] for strays in _STRAYS])
    labels, chances = (np.append(0, np.cumsum(sums)) for sums in (events, exposure))
    observed, share = (
        labels[stops] - labels[starts],
        (chances[stops] - chances[starts]) / chances[-1],
    )
    expected = (total - observed) * share / np.maximum(1 - share, 1e-12)
    tries = len(starts)
    keep = np.flatnonzero((observed <= MOST_LEFT * expected) & (expected > -effect * np.log(level)))
    if not len(keep):
        return None
    inside, outside = observed[keep] / effect + 1, (total - observed[keep]) / effect
    # Among the significant ones, the largest shortfall that holds the fewest strays fits best.
    p_values = special.betaincc(inside, outside, share[keep]) * tries
    fit = special.xlogy(observed[keep], observed[keep] / (total * share[keep])) + special.xlogy(
        total - observed[keep], (1 - observed[keep] / total) / np.maximum(1 - share[keep], 1e-12)
    )
    if not (p_values <= level).any():
        return None
    chosen = int(np.where(p_values <= level, fit, -np.inf).argmax())
    best = keep[chosen]
    return _Stretch(starts[best], stops[best], observed[best], expected[best], p_values[chosen])
