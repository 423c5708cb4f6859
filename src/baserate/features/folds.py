"""Deal rows into folds: by class, by entity or by time. Arrays in, a fold number per row out."""

import heapq
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.features.inputs import as_dates, as_series

BinaryLabels = NDArray[np.bool_]
Numbers = NDArray[np.integer[Any]]

# As shares of the time that the table covers.
LONGEST_PAUSE = 0.05
LONGEST_BURST = 0.10
# Of the rows long after their entity's first positive: the share that is positive, and their share
# of all positives.
_STAYS_POSITIVE, _FEWEST_REPEATED = 0.8, 0.2


def entity_numbers(groups: Any, rows: int) -> Numbers:
    """Number the entities in order of appearance. A row without an entity is one of its own."""
    column = as_series(groups, rows, "groups").alias("entity")
    first = pl.col("row").first().over("entity")
    own = pl.when(pl.col("entity").is_null()).then("row").otherwise(first)
    first_rows = column.to_frame().with_row_index("row").select(own).to_series().to_numpy()
    return (np.cumsum(first_rows == np.arange(rows)) - 1)[first_rows]


@dataclass(frozen=True)
class TimeAxis:
    """The rows' times as numbers: microseconds if they were dates, in UTC if they had a zone."""

    ticks: NDArray[Any]
    dated: bool

    @classmethod
    def read(cls, times: Any, rows: int) -> "TimeAxis":
        column = as_series(times, rows, "times")
        if column.null_count():
            raise InputError(
                f"The time at position {column.is_null().arg_max()} is blank. "
                "Fill it in, or leave such rows out."
            )
        if column.dtype.is_numeric():
            if not column.is_finite().all():
                raise InputError("Some times are infinite. Leave those rows out.")
            return cls(column.cast(pl.Float64).to_numpy(), dated=False)
        dates = as_dates(column, "UTC")
        if dates.null_count():
            raise InputError(
                f"Times must be numbers, dates or ISO 8601 text, and one is "
                f"{column.filter(dates.is_null())[0]!r}. Convert them to dates first."
            )
        return cls(dates.dt.epoch("us").to_numpy(), dated=True)

    @property
    def span(self) -> float:
        return float(np.ptp(self.ticks))


def by_class(y: BinaryLabels, folds: int, rng: np.random.Generator) -> Numbers:
    """Give every fold the same share of each class."""
    order = np.concatenate([rng.permutation(np.flatnonzero(rows)) for rows in (y, ~y)])
    fold = np.empty(len(y), np.int32)
    fold[order] = np.arange(len(y), dtype=np.int32) % folds
    return fold


def by_entity(y: BinaryLabels, entity: Numbers, folds: int, rng: np.random.Generator) -> Numbers:
    """Keep each entity whole. Even out the positives first, and then the negatives."""
    size = np.bincount(entity)
    positives = np.bincount(entity[y], minlength=len(size))
    shuffled = rng.permutation(len(size))
    affected, clean = shuffled[positives[shuffled] > 0], shuffled[positives[shuffled] == 0]
    home = np.empty(len(size), np.int32)
    home[affected] = _pack(positives[affected], np.zeros(folds))
    placed = np.bincount(home[affected], (size - positives)[affected], minlength=folds)
    home[clean] = _pack(size[clean], placed)
    return home[entity]


def _pack(sizes: Numbers, loads: NDArray[Any], one_by_one: int = 2_000) -> Numbers:
    """Put the largest items on the lightest fold in turn, then pour in the many small ones."""
    order = np.argsort(-sizes, kind="stable")
    home = np.empty(len(sizes), np.int32)
    heap = sorted((float(load), fold) for fold, load in enumerate(loads))
    for item in order[:one_by_one].tolist():
        load, home[item] = heap[0]
        heapq.heapreplace(heap, (load + int(sizes[item]), heap[0][1]))
    small = np.sort(order[one_by_one:])
    if len(small):
        loads, folds = np.array(heap).T
        room = np.maximum((loads.sum() + sizes[small].sum()) / len(loads) - loads, 0)
        filled = np.cumsum(sizes[small]) - sizes[small] / 2
        edges = np.cumsum(room)[:-1] / room.sum() * sizes[small].sum()
        home[small] = folds[np.searchsorted(edges, filled)]
    return home


def time_cuts(
    event_times: NDArray[Any], shares: NDArray[np.float64], slack: float = 0
) -> NDArray[Any]:
    """Times with about these shares of the events before them, and an event in every block.

    A cut may miss its share by `slack` more, to fall in a longer lull rather than in a burst.
    Fewer cuts come back if the events fall at too few distinct times.
    """
    moments, counts = np.unique(event_times, return_counts=True)
    if len(moments) < 2:
        return moments[:0]
    before = np.cumsum(counts)[:-1] / len(event_times)
    misses = (np.abs(before - share) for share in shares)
    gaps = np.unique([(np.diff(moments) * (m <= m.min() + slack)).argmax() for m in misses])
    early, late = moments[gaps], moments[gaps + 1]
    half = (late - early) / 2
    middle = late - half.astype(moments.dtype)
    return np.where(middle > early, middle, late)


@dataclass(frozen=True)
class EntityRuns:
    """For each of `rows`, when the run of its entity's rows begins and ends."""

    rows: Numbers
    begins: NDArray[Any]
    ends: NDArray[Any]

    @classmethod
    def find(cls, rows: Numbers, entity: Numbers, clock: TimeAxis) -> "EntityRuns":
        """Find the short runs among `rows`. One that never lets up is a high rate, not a burst."""
        rows = rows[np.lexsort((clock.ticks[rows], entity[rows]))]
        times = clock.ticks[rows]
        breaks = (np.diff(entity[rows]) != 0) | (np.diff(times) > LONGEST_PAUSE * clock.span)
        run = np.cumsum(np.r_[False, breaks])
        begins, ends = times[np.r_[True, breaks]][run], times[np.r_[breaks, True]][run]
        short = ends - begins <= LONGEST_BURST * clock.span
        return cls(rows[short], begins[short], ends[short])

    @property
    def lengths(self) -> NDArray[Any]:
        return self.ends - self.begins


def panel_label(
    y: BinaryLabels, entity: Numbers, clock: TimeAxis
) -> Literal["constant", "absorbing"] | None:
    """Tell whether entities stay positive for good: from their first row, or once they turn."""
    first_row, first_event = np.full((2, entity.max() + 1), np.inf)
    ticks = (clock.ticks - clock.ticks.min()).astype(float)
    np.minimum.at(first_row, entity, ticks)
    np.minimum.at(first_event, entity[y], ticks[y])
    long_after = ticks > first_event[entity] + LONGEST_PAUSE * clock.span
    repeated = np.count_nonzero(y & long_after)
    if repeated < max(_STAYS_POSITIVE * long_after.sum(), _FEWEST_REPEATED * y.sum()):
        return None
    from_the_start = (first_event == first_row)[np.isfinite(first_event)]
    return "constant" if from_the_start.mean() >= 0.5 else "absorbing"


def partition(
    y: BinaryLabels, folds: int, *, groups: Any = None, times: Any = None, seed: Any = 0
) -> Numbers:
    """Number each row's fold, such that no fold learns from a near copy of another's positives.

    With `times` the folds are stretches of time. With only `groups`, or with a panel label, each
    entity stays whole. There are fewer folds if the positives cannot fill them. Positives that all
    share one entity and one time cannot be kept apart, and are dealt out row by row.
    """
    rng = np.random.default_rng(seed)
    entity = None if groups is None else entity_numbers(groups, len(y))
    clock = None if times is None else TimeAxis.read(times, len(y))
    affected = 0 if entity is None else len(np.unique(entity[y]))
    fold: Numbers
    if clock is not None and not (entity is not None and panel_label(y, entity, clock)):
        ticks = clock.ticks if entity is None else _with_runs_joined(entity, clock)
        cuts = time_cuts(ticks[y], np.arange(1, folds) / folds, slack=0.2 / folds)
        fold = np.searchsorted(cuts, ticks, "right")
        if _can_learn(y, fold):
            return fold
    if entity is not None and affected > 1:
        fold = by_entity(y, entity, min(folds, affected), rng)
        if _can_learn(y, fold):
            return fold
    return by_class(y, max(2, min(folds, int(y.sum()), int((~y).sum()))), rng)


def _with_runs_joined(entity: Numbers, clock: TimeAxis) -> NDArray[Any]:
    """Move each short run of an entity's rows to the time of its first.

    The labels have no say. If only positives were joined, no other fold would hold a positive of
    a positive's entity, and a target encoding would read the label from that.
    """
    runs, ticks = EntityRuns.find(np.arange(len(entity)), entity, clock), clock.ticks.copy()
    ticks[runs.rows] = runs.begins
    return ticks


def _can_learn(y: BinaryLabels, fold: Numbers) -> bool:
    """Whether both classes remain whichever fold is held out."""
    return all(np.count_nonzero(np.bincount(fold[rows])) > 1 for rows in (y, ~y))
