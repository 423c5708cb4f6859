"""From a large table, every positive and the negatives that matter most for training and testing.

A pilot model sets each negative's chance of being drawn, and a drawn row stands for the inverse of
its chance (Horvitz and Thompson, 1952). The draw is independent of the pilot, so a poor pilot makes
figures less precise, and never biased.
"""

from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.decisions import Costs
from baserate.features.encoding import Column, Features
from baserate.models.pilot import Pilot
from baserate.tables import collect, role, with_uniform
from baserate.tables.engines.operations import in_small_pieces, with_computed
from baserate.workflow.subsampling.uniform import (
    DRAW,
    SAMPLING_WEIGHT,
    Reduction,
    Sample,
    negatives_wanted,
)

_CHANCE = role.PREFIX + "chance"
_PILOT_POSITIVES = 20_000
_FEW_LEVELS, _CELLS_FOR_LEVELS = 100, 3_000_000


@dataclass(frozen=True, eq=False)
class _Design:
    """Three equal parts: the rows of highest need, others by their need, and others evenly.

    Reviewed rows are few and carry the review-weighted figures, so they have a floor of their own.
    """

    pilot: Pilot
    costs: Costs | None
    usual_stake: float = 1.0
    edge: float = np.inf
    slope: float = 0.0
    floor: float = 0.0
    reviewed_floor: float = 0.0

    def stake(self, rows: pl.DataFrame) -> NDArray[np.float64] | float:
        """What catching a row is worth, in flags."""
        if self.costs is None or not self.costs.columns:
            return 1.0
        costs = self.costs.resolve(rows)
        fee = costs.false_alarm + costs.review
        return costs.miss / np.where(fee > 0, fee, 1)

    def need(self, rows: pl.DataFrame) -> NDArray[np.float64]:
        """High at the top of the ranking by probability, and of that by expected saving."""
        need = self.pilot.probabilities(rows) * (1 + self.stake(rows) / self.usual_stake)
        return need * rows[role.WEIGHT].to_numpy() if role.WEIGHT in rows.columns else need

    def chances(self, rows: pl.DataFrame) -> pl.DataFrame:
        need, floor = self.need(rows), np.full(rows.height, self.floor)
        if role.REVIEWED in rows.columns:
            floor[rows[role.REVIEWED].to_numpy()] = self.reviewed_floor
        chance = np.where(need > self.edge, 1, np.minimum(floor + self.slope * need, 1))
        return pl.DataFrame({_CHANCE: chance})


def table_columns(even: Sample, features: list[str], seed: int) -> list[Column]:
    """The features, with categories whose levels come from rows that no label had a say in.

    Among all positives and few negatives, a level that is seen twice would point to a positive.
    """
    columns = {name: Column.learn(even.rows[name]) for name in features}
    many = [
        name
        for name, column in columns.items()
        if column.kind == "category" and even.rows[name].n_unique() > _FEW_LEVELS
    ]
    if many:
        share = _CELLS_FOR_LEVELS / len(many) / (even.positives + even.negatives)
        drawn = with_uniform(even.usable, DRAW, seed + 1).filter(nw.col(DRAW) < share)
        columns |= {cells.name: Column.learn(cells) for cells in collect(drawn.select(many))}
    return list(columns.values())


def training_sample(even: Sample, columns: list[Column], seed: int) -> Sample:
    """`even` holds the positives and an even sample of the negatives, from which to plan."""
    features = Features(tuple(columns))
    design = _plan(even, features, seed)
    roles = [name for name in (role.WEIGHT, role.REVIEWED) if even.role_table.has(name)]
    inputs = list(dict.fromkeys([*features.names, *even.cost_columns, *roles]))
    with progress.task("Sampling the negatives", even.negatives) as advance, in_small_pieces():
        negatives = even.usable.filter(~nw.col(role.LABEL))
        negatives = with_computed(negatives, inputs, design.chances, {_CHANCE: pl.Float64}, advance)
        negatives = with_uniform(negatives, DRAW, seed + 2).filter(nw.col(DRAW) < nw.col(_CHANCE))
        drawn = collect(negatives.drop(DRAW)).sort(role.ROW)
    chance = drawn[_CHANCE].to_numpy()
    certain = int(np.count_nonzero(chance == 1))
    sampling_weight = np.where(chance == 1, 0, 1 / chance)
    sampling_weight *= (even.negatives - certain) / (
        sampling_weight.sum() or 1
    )  # The total is known.
    drawn = drawn.drop(_CHANCE).with_columns(
        pl.Series(SAMPLING_WEIGHT, sampling_weight + (chance == 1))
    )
    return even.with_negatives(drawn, Reduction(drawn.height, certain, even.typical))


def _plan(even: Sample, features: Features, seed: int) -> _Design:
    """Half of the negatives train the pilot, and the others show how it scores new rows."""
    events, others = np.flatnonzero(even.y), np.flatnonzero(~even.y)
    every = 1 + len(events) // _PILOT_POSITIVES
    taught = np.r_[events[::every], others[::2]]
    assert even.weights is not None
    weights = (even.weights * np.where(even.y, every, 2))[taught]
    pilot = Pilot.fit(
        features, even.rows.select(features.names)[taught], even.y[taught], weights, seed
    )
    unseen, design = even.rows[others[1::2]], _Design(pilot, even.objective.costs)
    design = replace(design, usual_stake=float(np.mean(design.stake(unseen))) or 1.0)
    need, part = design.need(unseen), negatives_wanted(even) / 3
    floor = part / even.negatives
    edge = float(np.quantile(need, 1 - floor, method="higher"))
    reviewed = even.states.usable_counts["confirmed_negative"]
    return replace(
        design,
        edge=edge,
        slope=floor / (float(np.mean(need * (need <= edge))) or 1),
        floor=floor,
        reviewed_floor=max(floor, part / max(reviewed, 1)),
    )
