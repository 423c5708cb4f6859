"""All that monitoring keeps of a table: sums by day and cell, the positives, and a sample."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import numpy as np
import polars as pl

from baserate.evidence.labels.timeline import Clock
from baserate.monitoring.strata import Strata
from baserate.stats.totals import usual_size
from baserate.tables import role

AFTER, TICK, SOURCE, WINDOW = (role.PREFIX + n for n in ("after", "tick", "source", "window"))
LONGEST_PAUSE = 30
CHANCE_MERGES = 0.05


@dataclass(frozen=True, eq=False)
class Events:
    """The known positives, in the order in which they became known.

    `episode` joins the positives of one burst on one entity.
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
    """Ticks count from `origin` on the `clock`. `start` is the tick of `since`.

    `days` has a row for each side, cell and tick, in that order. `spans` holds the ticks before and
    after the date. `has` names what the table gave: role columns, a window, scores and flags.
    `sample` is drawn evenly from each side, and `examples` from the positives.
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
    lacks_open_cases: bool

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
