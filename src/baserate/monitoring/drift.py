"""Changes that need no labels: in the alerts, the scores and the input columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from baserate.evidence.score_columns import SCORE
from baserate.monitoring.aggregates import AFTER, TICK, Aggregates
from baserate.monitoring.sequential_test import (
    DOWN,
    RISES,
    UP,
    Contrast,
    decaying_weights,
    dispersion,
    log_mean,
    share_of,
)
from baserate.monitoring.slice_selection import FEWEST_VALUES, TimeCounters

ALPHA = 0.01
# The factor by which a share must move to matter. With enough rows, any drift is significant.
ALERT_MARGIN, BLANK_MARGIN, NEW_LEVEL_MARGIN, LOST_LEVEL_MARGIN = 1.15, 1.5, 2.0, 10.0
SCORE_CUTS = {0.5: 1.15, 0.9: 1.25, 0.99: 1.4}
NUMBER_CUTS = {0.1: 2.0, 0.5: 1.3, 0.9: 2.0}
LEAST_SHARE, LEAST_UNIT = 0.01, 1.5
MOST_LEVELS = 200


@dataclass(frozen=True, eq=False)
class TrackedShare:
    """A share to follow: its `hits` and `rows` for each tick, before (row 0) and after (row 1).

    `least` is a further share that a move must exceed.
    """

    kind: str
    column: str | None
    measure: str
    hits: np.ndarray
    rows: np.ndarray
    margin: float
    least: float = 0.0
    directions: tuple[int, ...] = (UP, DOWN)

    @cached_property
    def spread(self) -> float:
        end = np.flatnonzero(self.rows[0]).max(initial=0) + 1
        return dispersion(self.hits[0, :end], self.rows[0, :end])


@dataclass(frozen=True)
class Drift:
    """The share of rows that `measure` describes, before the date and from the tick `start`."""

    kind: str
    column: str | None
    measure: str
    before: float
    after: float
    start: int
    log_evidence: float


def tracked_shares(aggregates: Aggregates, inputs: Sequence[str]) -> list[TrackedShare]:
    """All that can be followed in this table. Each standard is set by the rows before the date."""
    sample, sums, found = _Sample(aggregates), aggregates.sums, []
    if "alerts" in sums:
        sides = ~sums["after"], sums["after"]
        hits, rows = (
            np.array([aggregates.by_tick(sums[name] * side) for side in sides])
            for name in ("alerts", "rows")
        )
        found.append(TrackedShare("alert_rate", None, "are flagged", hits, rows, ALERT_MARGIN))
    if SCORE in aggregates.has:
        found += sample.cuts("scores", None, aggregates.sample[SCORE].to_numpy(), SCORE_CUTS)
    for name in inputs:
        found += _of_column(sample, aggregates.sample[name], name in aggregates.strata.columns)
    return found


def drifts(watched: Sequence[TrackedShare], start: int, today: int) -> list[Drift]:
    """The strongest change of each kind in each column, of those shown."""
    least_log = math.log(max(sum(len(tracked.directions) for tracked in watched), 1) / ALPHA)
    found = (
        _test(tracked, way, start, today, least_log)
        for tracked in watched
        for way in tracked.directions
    )
    shown = [one for one in found if one and one.log_evidence >= least_log]
    ranked = sorted(shown, key=lambda one: one.log_evidence)
    return list({(one.kind, one.column): one for one in ranked}.values())[::-1]


def _test(
    tracked: TrackedShare, direction: int, start: int, today: int, least_log: float
) -> Drift | None:
    """Try each later tick as the beginning, since a broken feed seldom dates from `--since`."""
    base, base_rows = tracked.hits[0].sum(), tracked.rows[0].sum()
    hits, rows = (
        one[1, start : today + 1][::-1].cumsum()[::-1] for one in (tracked.hits, tracked.rows)
    )
    if not (base_rows and rows.any()):
        return None
    after = hits + tracked.least * rows * (direction == DOWN)
    before = np.full(len(rows), base + tracked.least * base_rows * (direction == UP))
    share = share_of(rows, np.full(len(rows), base_rows))
    contrast = Contrast(after, before, share).beyond(tracked.margin**direction)
    if not contrast.may_show(direction, least_log):
        return None
    logs = log_mean(contrast.log_ratios(RISES**direction) / tracked.spread)
    stakes = (decaying_weights(np.arange(len(rows)), 60) + (np.arange(len(rows)) == 0)) / 2
    best = int(np.argmax(np.where(rows > 0, logs + np.log(stakes), -np.inf)))
    shares = float(base / base_rows), float(hits[best] / rows[best])
    evidence = float(log_mean(logs, stakes))
    return Drift(tracked.kind, tracked.column, tracked.measure, *shares, start + best, evidence)


class _Sample:
    def __init__(self, aggregates: Aggregates) -> None:
        self._places = 2 * (aggregates.today + 1)
        self.tick, self.after = (
            aggregates.sample[TICK].to_numpy(),
            aggregates.sample[AFTER].to_numpy(),
        )
        self.early = ~self.after & (self.tick < aggregates.start / 2)
        self.counters = TimeCounters(aggregates.sample)
        self._place = self.after * (aggregates.today + 1) + self.tick
        self.rows = self.count(np.ones(len(self.tick), dtype=bool))

    def count(self, marks: np.ndarray) -> np.ndarray:
        return np.bincount(self._place[marks], minlength=self._places).reshape(2, -1)

    def cuts(
        self, kind: str, column: str | None, values: np.ndarray, margins: dict[float, float]
    ) -> Iterator[TrackedShare]:
        """The shares beyond some of the earlier quantiles."""
        present = np.isfinite(values)
        earlier = np.sort(values[present & ~self.after])
        rows = self.count(present)
        for share, margin in margins.items() if len(earlier) >= FEWEST_VALUES else ():
            cut = earlier[int(share * len(earlier))]
            side, beyond = ("below", values < cut) if share < 0.5 else ("above", values > cut)
            least = LEAST_SHARE * (column is not None)
            hits = self.count(beyond & present)
            written = f"{float(f'{cut:.4g}'):,.12g}"
            yield TrackedShare(kind, column, f"are {side} {written}", hits, rows, margin, least)


def _of_column(sample: _Sample, cells: pl.Series, slices: bool) -> Iterator[TrackedShare]:
    """Numbers in a column that `slices` the table are codes, and a shift among them is mix."""
    if cells.has_nulls():
        blanks = sample.count(cells.is_null().to_numpy())
        yield TrackedShare(
            "missing", cells.name, "are blank", blanks, sample.rows, BLANK_MARGIN, LEAST_SHARE
        )
    if slices or cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        yield from _of_levels(sample, cells)
    elif cells.dtype.is_numeric():
        # A change of unit leaves zeros as they are.
        values = cells.cast(pl.Float64).replace(0, None).to_numpy()
        if not sample.counters.counts_time(values):
            yield from sample.cuts("size", cells.name, values, NUMBER_CUTS)


def _of_levels(sample: _Sample, cells: pl.Series) -> Iterator[TrackedShare]:
    words = cells.cast(pl.String)
    if words.filter(~sample.after).n_unique() > MOST_LEVELS:
        return
    levels = words.drop_nulls().unique().sort()
    code = words.cast(pl.Enum(levels)).to_physical().fill_null(len(levels)).to_numpy()
    filled = code < len(levels)
    before, early = (
        np.bincount(code, part, len(levels) + 1) for part in (~sample.after, sample.early)
    )
    before[-1] = 0
    if not before.any() or (early.any() and before[early == 0].sum() > 0.2 * before.sum()):
        return  # Its values turn over with time, as months and releases do.
    rows, new = sample.count(filled), np.flatnonzero(before[:-1] == 0)
    # Values seen once say how often an unseen one is to be expected (Good and Turing).
    unusual = filled & (before[code] == np.where(sample.after, 0, 1))
    example = (
        f" such as {levels[int(new[np.argmax(np.bincount(code)[new])])]!r}" if len(new) else ""
    )
    hits = sample.count(unusual)
    yield TrackedShare(
        "new_levels",
        cells.name,
        f"have a new value{example}",
        hits,
        rows,
        NEW_LEVEL_MARGIN,
        LEAST_SHARE,
        (UP,),
    )
    for level in np.flatnonzero(before >= 2 * LEAST_SHARE * before.sum()):
        hits = sample.count(code == level)
        measure = f"are {levels[int(level)]!r}"
        yield TrackedShare(
            "lost_levels", cells.name, measure, hits, rows, LOST_LEVEL_MARGIN, 0, (DOWN,)
        )


def size_factor(aggregates: Aggregates, drift: Drift) -> float | None:
    """The one factor by which all quartiles moved, as after a change of unit, if there is one."""
    sample, size = aggregates.sample, pl.nth(0).cast(pl.Float64).abs()
    sides = (~sample[AFTER], sample[AFTER] & (sample[TICK] >= drift.start))
    sizes = (sample[str(drift.column)].filter(side).to_frame() for side in sides)
    before, after = (
        one.select(size).filter(size > 0, size.is_finite()).to_numpy() for one in sizes
    )
    if not len(after):
        return None
    factors = np.quantile(after, [0.25, 0.5, 0.75]) / np.quantile(before, [0.25, 0.5, 0.75])
    logs = np.log(factors)
    return float(factors[1]) if abs(logs[1]) > max(2 * np.ptp(logs), math.log(LEAST_UNIT)) else None
