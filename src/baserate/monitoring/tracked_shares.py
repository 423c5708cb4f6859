"""The shares that show a change in the alerts, the scores or an input, or a broken feed."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from baserate.evidence.score_columns import SCORE
from baserate.monitoring.aggregates import AFTER, TICK, Aggregates
from baserate.monitoring.drift import Drift, TrackedShare
from baserate.monitoring.sequential_test import DOWN, UP
from baserate.monitoring.slice_selection import FEWEST_VALUES, TimeCounters
from baserate.tables import role

# The factor by which a share must move to matter. With enough rows, any drift is significant.
ALERT_MARGIN, BLANK_MARGIN, NEW_LEVEL_MARGIN, LOST_LEVEL_MARGIN = 1.15, 1.5, 2.0, 10.0
ZERO_MARGIN, CONSTANT_MARGIN, FLIP_MARGIN, RECODED_MARGIN = 2.0, 3.0, 1.15, 3.0
SCORE_CUTS = {0.5: 1.15, 0.9: 1.25, 0.99: 1.4}
NUMBER_CUTS = {0.1: 2.0, 0.5: 1.3, 0.9: 2.0}
LEAST_SHARE, LEAST_UNIT = 0.01, 1.5
MOST_LEVELS = 200
RECODED_WITHIN = 14


def tracked_shares(
    aggregates: Aggregates, inputs: Sequence[str], entity: str | None = None
) -> list[TrackedShare]:
    """List all that can be followed in this table. The rows before the date set each standard."""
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
    if entity is not None:
        keys = aggregates.sample[entity]
        found += [*_blanks(sample, keys), *_variety(sample, keys), *_recoding(sample, keys)]
    return found


class _Sample:
    def __init__(self, aggregates: Aggregates) -> None:
        rows, self.start, self.ticks = aggregates.sample, aggregates.start, aggregates.today + 1
        self.tick, self.after = rows[TICK].to_numpy(), rows[AFTER].to_numpy()
        self.early = ~self.after & (self.tick < aggregates.start / 2)
        self.counters = TimeCounters(rows)
        self._place = self.after * self.ticks + self.tick
        self.rows = self.count(np.ones(len(self.tick), dtype=bool))
        # Each row is paired with another of its tick, whatever the order of the file.
        order = np.lexsort((rows[role.ROW].hash().to_numpy(), self._place))
        self.partner = np.arange(len(order))
        paired = np.diff(self._place[order]) == 0
        self.partner[order[1:][paired]] = order[:-1][paired]
        self.paired = self.partner != np.arange(len(order))

    def count(self, marks: np.ndarray) -> np.ndarray:
        return np.bincount(self._place[marks], minlength=2 * self.ticks).reshape(2, -1)

    def cuts(
        self, kind: str, column: str | None, values: np.ndarray, margins: dict[float, float]
    ) -> Iterator[TrackedShare]:
        """Follow the shares beyond some of the earlier quantiles."""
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
    yield from _blanks(sample, cells)
    if slices or cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        yield from _of_levels(sample, cells)
    elif cells.dtype.is_numeric():
        yield from _of_numbers(sample, cells)


def _blanks(sample: _Sample, cells: pl.Series) -> Iterator[TrackedShare]:
    if cells.has_nulls():
        blanks = sample.count(cells.is_null().to_numpy())
        yield TrackedShare(
            "missing", cells.name, "are blank", blanks, sample.rows, BLANK_MARGIN, LEAST_SHARE
        )


def _of_numbers(sample: _Sample, cells: pl.Series) -> Iterator[TrackedShare]:
    values = cells.cast(pl.Float64).to_numpy()
    # A change of unit leaves zeros as they are.
    sizes = np.where(values == 0, np.nan, values)
    if sample.counters.counts_time(sizes):
        return
    yield from sample.cuts("size", cells.name, sizes, NUMBER_CUTS)
    yield from _variety(sample, cells)
    if (flip := _flip(sample, cells)) is not None:
        yield flip
    elif (values == 0).any():
        zeros, rows = sample.count(values == 0), sample.count(np.isfinite(values))
        yield TrackedShare(
            "zeros", cells.name, "are 0", zeros, rows, ZERO_MARGIN, LEAST_SHARE, (UP,)
        )
    if cells.dtype.is_integer() and cells.n_unique() > MOST_LEVELS:
        yield from _recoding(sample, cells)


def _of_levels(sample: _Sample, cells: pl.Series) -> Iterator[TrackedShare]:
    words = cells.cast(pl.String)
    if words.filter(~sample.after).n_unique() > MOST_LEVELS:
        yield from (*_variety(sample, cells), *_recoding(sample, cells))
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
    yield from filter(None, (*_variety(sample, cells), _flip(sample, cells)))
    rows, new = sample.count(filled), np.flatnonzero(before[:-1] == 0)
    # Values seen once say how often an unseen one is to be expected (Good and Turing).
    unusual = filled & (before[code] == np.where(sample.after, 0, 1))
    measure = "have a new value"
    if len(new):
        measure += f" such as {levels[int(new[np.argmax(np.bincount(code)[new])])]!r}"
    hits = sample.count(unusual)
    yield TrackedShare(
        "new_levels", cells.name, measure, hits, rows, NEW_LEVEL_MARGIN, LEAST_SHARE, (UP,)
    )
    for level in np.flatnonzero(before >= 2 * LEAST_SHARE * before.sum()):
        hits = sample.count(code == level)
        measure = f"are {levels[int(level)]!r}"
        yield TrackedShare(
            "lost_levels", cells.name, measure, hits, rows, LOST_LEVEL_MARGIN, 0, (DOWN,)
        )


def _variety(sample: _Sample, cells: pl.Series) -> Iterator[TrackedShare]:
    """Follow how often two rows of one tick differ. A weekday never does, and so cannot stick."""
    values, filled = cells.hash().to_numpy(), cells.is_not_null().to_numpy()
    pairs = sample.paired & filled & filled[sample.partner]
    hits, rows = sample.count(pairs & (values != values[sample.partner])), sample.count(pairs)
    yield TrackedShare("constant", cells.name, "", hits, rows, CONSTANT_MARGIN, 0, (DOWN,))


def _flip(sample: _Sample, cells: pl.Series) -> TrackedShare | None:
    """Follow whether the rarer of two values becomes the common one. A smaller shift is mix."""
    if cells.head(100).n_unique() > 3:
        return None
    earlier = cells.filter(~sample.after).drop_nulls().rename("value").value_counts()
    if earlier.height != 2:
        return None
    rarer, count = earlier.sort("count", "value").row(0)
    margin = max(earlier["count"].sum() / (2 * count), FLIP_MARGIN)
    hits, rows = (
        sample.count(one.to_numpy()) for one in (cells.eq_missing(rarer), cells.is_not_null())
    )
    return TrackedShare("flipped", cells.name, f"are {rarer!r}", hits, rows, margin, 0, (UP,))


def _recoding(sample: _Sample, cells: pl.Series) -> Iterator[TrackedShare]:
    """Follow, from each start, the share of the next rows whose key was seen before that start.

    Keys come and go, but this share holds steady. Its lowest in the baseline is the standard.
    """
    filled = cells.is_not_null().to_numpy()
    frame = pl.DataFrame({"key": cells, "tick": sample.tick}).filter(filled)
    first = frame.select(pl.col("tick").min().over("key")).to_series().to_numpy()
    tick, within = sample.tick[filled], min(RECODED_WITHIN, max(sample.start // 4, 1))

    def by_start(earliest: np.ndarray) -> np.ndarray:
        opens, closes = (np.bincount(t, minlength=sample.ticks + 1) for t in (earliest, tick + 1))
        return (opens - closes).cumsum()[:-1]

    earliest = np.maximum(tick + 1 - within, 0)
    hits, rows = (np.array([by_start(t)] * 2) for t in (np.maximum(earliest, first + 1), earliest))
    tried = np.arange(sample.start // 2, sample.start - within + 1)
    if len(tried := tried[rows[0, tried] >= FEWEST_VALUES]):
        lowest = np.arange(sample.ticks) == tried[np.argmin(hits[0, tried] / rows[0, tried])]
        hits[0], rows[0] = hits[0] * lowest, rows[0] * lowest
        measure = "were seen before"
        yield TrackedShare(
            "recoded", cells.name, measure, hits, rows, RECODED_MARGIN, 0, (DOWN,), by_start=True
        )


def size_factor(aggregates: Aggregates, drift: Drift) -> float | None:
    """Find the one factor by which all quartiles moved, as after a change of unit."""
    size = pl.nth(0).cast(pl.Float64).abs()
    before, after = (
        cells.to_frame().select(size).filter(size > 0, size.is_finite()).to_numpy()
        for cells in _sides(aggregates, drift)
    )
    if not len(after):
        return None
    factors = np.quantile(after, [0.25, 0.5, 0.75]) / np.quantile(before, [0.25, 0.5, 0.75])
    logs = np.log(factors)
    return float(factors[1]) if abs(logs[1]) > max(2 * np.ptp(logs), math.log(LEAST_UNIT)) else None


def stuck_value(aggregates: Aggregates, drift: Drift) -> Drift:
    """Restate a loss of variety as the share of the value that has taken over."""
    before, after = (cells.drop_nulls() for cells in _sides(aggregates, drift))
    value = after.mode().sort()[0]
    shares = ((cells == value).sum() / len(cells) for cells in (before, after))
    written = f"{value:.12g}" if isinstance(value, float) else repr(value)
    return Drift(
        drift.kind,
        drift.column,
        f"are {written}",
        next(shares),
        next(shares),
        drift.start,
        drift.log_evidence,
    )


def _sides(aggregates: Aggregates, drift: Drift) -> tuple[pl.Series, pl.Series]:
    sample, cells = aggregates.sample, aggregates.sample[str(drift.column)]
    return cells.filter(~sample[AFTER]), cells.filter(sample[AFTER] & (sample[TICK] >= drift.start))
