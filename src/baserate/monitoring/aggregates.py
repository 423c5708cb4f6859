"""All that monitoring keeps of a table: sums by day and stratum, the positives, and a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from baserate.evidence.labels.timeline import Clock
from baserate.evidence.score_columns import FLAG, SCORE
from baserate.evidence.slicing.cells import as_text
from baserate.monitoring.sequential_test import RISES_IN_SLICE, Contrast, log_mean
from baserate.stats.totals import usual_size
from baserate.tables import role

AFTER, TICK, SOURCE, WINDOW = (role.PREFIX + n for n in ("after", "tick", "source", "window"))
KNOWN_TICK = role.PREFIX + "known_tick"
STAKE, FEE = role.PREFIX + "stake", role.PREFIX + "fee"
"""Flagging a row costs its fee, and saves its stake if it is a positive."""
LONGEST_PAUSE = 30
CHANCE_MERGES = 0.05
CROSSED_WEIGHT = 0.15
MOST_CROSSED = 5_000
WRONG_SLICE = 0.05
_FACTORS = np.geomspace(1 / 32, 32, 61)


@dataclass(frozen=True, eq=False)
class Grouping:
    """One column, or a pair: the name of each slice, and the slice of each cell."""

    names: list[str]
    of_cell: np.ndarray
    weight: float

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_cell, by_cell, len(self.names))


@dataclass(frozen=True, eq=False)
class Strata:
    """A cell is one combination of the values of `columns`."""

    columns: tuple[str, ...]
    cells: int
    singles: list[Grouping]
    crossed: list[Grouping]

    @classmethod
    def of(cls, columns: Sequence[str], cells: pl.DataFrame) -> Self:
        named = [
            f"{column}=" + as_text(values) for column, values in zip(columns, cells, strict=False)
        ]
        pairs = [first + ", " + second for first, second in combinations(named, 2)]
        pairs = [names for names in pairs if names.n_unique() <= MOST_CROSSED]
        share = CROSSED_WEIGHT * bool(pairs)
        singles = [_grouping(names, (1 - share) / len(named)) for names in named]
        crossed = [_grouping(names, share / len(pairs)) for names in pairs]
        return cls(tuple(columns), max(cells.height, 1), singles, crossed)

    def by_cell(self, cell: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, self.cells)

    def log_evidence(self, contrast: Contrast, cell: np.ndarray, direction: int) -> float:
        """The log e-value for a change in some slice. Each slice pays for there being many."""
        if not self.singles:
            return contrast.log_evidence(direction)
        ratios = self.in_slices(contrast.log_ratios(RISES_IN_SLICE**direction), cell)
        return float(log_mean(log_mean(ratios), self.weights))

    def locate(
        self, contrast: Contrast, cell: np.ndarray, direction: int, lead: int = 2
    ) -> str | None:
        """The slice that moved over `lead` times as far in `direction` as the rest, if any."""
        if not self.singles:
            return None
        ratios = contrast.log_ratios(_FACTORS)
        inside, whole = self.in_slices(ratios, cell), ratios.sum(axis=1, keepdims=True)
        outside = whole - inside
        own, rest = (direction * np.log(_FACTORS[one.argmax(axis=0)]) for one in (inside, outside))
        # A small slice can move furthest while the change sits in all the others.
        moved = (own > 0) & (own > lead * rest) & (inside.max(axis=0) > outside.max(axis=0))
        contrasted = inside.max(axis=0) + outside.max(axis=0) - whole.max()
        # The best-fitting factor overstates the evidence, by about this much.
        support = np.where(moved, contrasted - 1.5 + np.log(self.weights), -np.inf)
        if support.max() < np.log(1 / WRONG_SLICE) - 1.5:
            return None
        return self.names[int(support.argmax())]

    @property
    def _all(self) -> list[Grouping]:
        return [*self.singles, *self.crossed]

    @cached_property
    def names(self) -> list[str]:
        return [name for one in self._all for name in one.names]

    def cells_in(self, name: str) -> np.ndarray:
        grouping = next(one for one in self._all if name in one.names)
        return grouping.of_cell == grouping.names.index(name)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each slice's share of the stake."""
        return np.concatenate([np.full(len(g.names), g.weight / len(g.names)) for g in self._all])

    def in_slices(self, rows: np.ndarray, cell: np.ndarray) -> np.ndarray:
        """Add up each of the `rows` by slice."""
        in_cells = [self.by_cell(cell, row) for row in rows]
        return np.array([np.concatenate([g.sums(row) for g in self._all]) for row in in_cells])


def _grouping(names: pl.Series, weight: float) -> Grouping:
    return Grouping(names.unique().sort().to_list(), names.rank("dense").to_numpy() - 1, weight)


@dataclass(frozen=True, eq=False)
class Events:
    """The known positives, in the order in which they became known.

    `episode` joins the positives of one burst on one entity. `percentile` is the share of the
    negatives of its time that a positive outscores.
    """

    time: np.ndarray
    tick: np.ndarray
    after: np.ndarray
    cell: np.ndarray
    delay: np.ndarray
    weight: np.ndarray
    episode: np.ndarray
    arrived_after: np.ndarray
    mature: np.ndarray
    reviewed: np.ndarray
    review_probability: np.ndarray
    score: np.ndarray
    percentile: np.ndarray
    flagged: np.ndarray
    stake: np.ndarray

    def __len__(self) -> int:
        return len(self.tick)

    def burst(self, weight: np.ndarray) -> float:
        """The usual weight of the episode that a positive lies in: how many of them act as one."""
        return usual_size(np.bincount(self.episode, weight).astype(float))

    def firsts(self, keep: np.ndarray, key: np.ndarray | None = None) -> np.ndarray:
        """Mark the first kept event of each episode, or of each `key`."""
        kept, marks = np.flatnonzero(keep), np.zeros(len(self), dtype=bool)
        groups = self.episode if key is None else key
        marks[kept[np.unique(groups[kept], return_index=True)[1]]] = True
        return marks


@dataclass(frozen=True, eq=False)
class Aggregates:
    """TickScale count from `origin` on the `clock`. `start` is the tick of `since`.

    `days` has a row for each side, cell and tick, in that order. `spans` holds the ticks before and
    after the date. `has` names what the table gave: role columns, a window, scores and flags.
    `sample` is drawn evenly from each side, and `examples` from the positives.
    `last_outcome` is the latest tick on which any label arrived, and `label_delay` is in ticks.
    """

    clock: Clock
    origin: int
    since: datetime | float
    start: int
    today: int
    spans: tuple[float, float]
    strata: Strata
    days: pl.DataFrame
    positives: pl.DataFrame
    sample: pl.DataFrame
    examples: pl.DataFrame
    has: frozenset[str]
    lacks_open_with_roles: bool
    last_outcome: int
    label_delay: float | None

    @property
    def scored(self) -> bool:
        return SCORE in self.has or FLAG in self.has

    @property
    def knows_delays(self) -> bool:
        """Whether any option says how late labels are."""
        return bool({role.KNOWN_AT, WINDOW} & self.has) or self.label_delay is not None

    @cached_property
    def least_review_probability(self) -> float:
        if role.REVIEW_PROBABILITY not in self.has:
            return 0.0
        return float(self.sample[role.REVIEW_PROBABILITY].fill_null(0).to_numpy().min())

    @cached_property
    def sums(self) -> dict[str, np.ndarray]:
        return {column.name: column.to_numpy() for column in self.days}

    @cached_property
    def events(self) -> Events:
        columns = self.positives.with_columns(episode=_episodes(self.positives, sum(self.spans)))
        return Events(*(columns[name].to_numpy() for name in Events.__annotations__))

    def moment(self, tick: int) -> date | float:
        return self.clock.moment(self.origin + tick)

    def by_tick(self, values: np.ndarray) -> np.ndarray:
        """Add up one value for each row of `days`."""
        return np.bincount(self.sums["tick"], values, self.today + 1)

    def baseline(self, tick: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Add up values for each tick before the date."""
        return np.bincount(tick, values, self.start)[: self.start]

    def sides(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add up one value for each row of `days` by cell: after the date, then before it."""
        cell, after = self.sums["cell"], self.sums["after"]
        return self.strata.by_cell(cell, values * after), self.strata.by_cell(cell, values * ~after)


def _episodes(positives: pl.DataFrame, span: float) -> pl.Series:
    """A pause ends an episode. It is short enough that unrelated events seldom join by chance."""
    if "entity" not in positives or positives.is_empty():
        return pl.int_range(positives.height, eager=True)
    usual_gap = span * positives["entity"].n_unique() / positives.height
    pause = min(LONGEST_PAUSE, CHANCE_MERGES * usual_gap)
    ordered = positives.select("entity", "time").with_row_index().sort("entity", "time")
    begins = (pl.col("entity") != pl.col("entity").shift()) | (pl.col("time").diff() > pause)
    numbered = ordered.select("index", episode=begins.fill_null(True).cum_sum().cast(pl.Int64) - 1)
    return numbered.sort("index")["episode"]
