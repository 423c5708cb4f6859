"""The usable rows of a table as arrays: all of them, or the positives and some negatives."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils import progress
from baserate._utils.formatting import plural
from baserate.errors import InputError
from baserate.features.dependence import Dependence, SplitConstraints
from baserate.features.history.keys import has_own_clock
from baserate.features.leakage import refuse_costs_from_outcome
from baserate.metrics.counts import ScoreCounts
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import restating_factor
from baserate.tables import collect, role, with_uniform
from baserate.tables.engines.memory import require_room
from baserate.tables.engines.operations import in_small_pieces
from baserate.workflow.dataset import Dataset

DRAW = role.PREFIX + "draw"
SAMPLING_WEIGHT = role.PREFIX + "stands_for"
"""Float64, only where negatives were sampled: how many rows of the table a row stands for."""

MOST_ROWS, MOST_CELLS = 1_000_000, 50_000_000
"""Beyond either, negatives are sampled. The size alone decides, so that engines agree."""
FEWEST_NEGATIVES, MOST_NEGATIVES, EVEN_NEGATIVES = 150_000, 1_000_000, 60_000
_NEGATIVES_PER_POSITIVE = 10


@dataclass(frozen=True)
class Reduction:
    """How many negatives were `drawn`, and how many of those were `certain` to be.

    `typical` is an even sample of the table. `counts` are exact, for each column of scores.
    """

    drawn: int
    certain: int
    typical: pl.DataFrame
    counts: tuple[ScoreCounts, ...] = ()


@dataclass(frozen=True)
class Sample(Dataset):
    """`rows` has the user's columns and the role columns, in the order of the table."""

    rows: pl.DataFrame
    reduction: Reduction | None = None
    dependence: Dependence = field(default_factory=Dependence)

    def keeping(self, rows: NDArray[np.bool_]) -> Self:
        return replace(self, rows=self.rows.filter(rows))

    def with_negatives(self, negatives: pl.DataFrame, reduction: Reduction) -> Self:
        rows = pl.concat([self.rows.filter(self.y), negatives.select(self.rows.columns)])
        return replace(self, rows=rows.sort(role.ROW), reduction=reduction)

    @property
    def size(self) -> float:
        """The number of cases that the rows stand for."""
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @property
    def typical(self) -> pl.DataFrame:
        """Rows that describe the table without any weights."""
        return self.rows if self.reduction is None else self.reduction.typical

    @cached_property
    def y(self) -> NDArray[np.bool_]:
        return self.rows[role.LABEL].to_numpy()

    @cached_property
    def sampling_weight(self) -> NDArray[np.float64] | None:
        return self.column(SAMPLING_WEIGHT)

    @cached_property
    def weights(self) -> NDArray[np.float64] | None:
        """How many cases each row stands for, at the true prevalence."""
        return self._weights_by(self.case_weight)

    @property
    def case_weight(self) -> nw.Expr | None:
        """The same for any row of `usable`, which needs no allowance for sampling."""
        if self.prevalence is None:
            return self.given_weight
        restated = nw.when(nw.col(role.LABEL)).then(1.0).otherwise(self.restating_factor)
        return restated if self.given_weight is None else restated * self.given_weight

    @cached_property
    def restating_factor(self) -> float:
        if self.prevalence is None:
            return 1.0
        weights = self._weights_by(self.given_weight)
        negatives, positives = np.bincount(self.y, weights, 2).tolist()
        return restating_factor(positives, negatives, self.prevalence)

    def _weights_by(self, weight: nw.Expr | None) -> NDArray[np.float64] | None:
        if weight is None:
            return self.sampling_weight
        weights = nw.from_native(self.rows).select(weight=weight)["weight"].to_numpy()
        return weights if self.sampling_weight is None else weights * self.sampling_weight

    @property
    def negative_weight(self) -> float:
        """How many of the table's negatives each one here stands for, on average."""
        return self.negatives / int((~self.y).sum()) if self.reduction else 1.0

    def named(self, found: Dependence) -> Dependence:
        """Call the user's time by the user's name."""
        return replace(found, clock=self.names[role.TIME]) if found.clock == role.TIME else found

    @cached_property
    def time_is_age(self) -> bool:
        """Whether the named time counts each entity's own age, and so puts no two in order."""
        if self.history is not None:
            return self.history.fitted.plan.own_clock
        pair, rows = [role.ENTITY, role.TIME], self.rows
        if not (all(map(self.role_table.has, pair)) and rows[role.TIME].dtype.is_numeric()):
            return False
        if self.reduction is not None:  # A sample lacks most entities' first rows.
            rows = collect(self.usable.select(pair).head(FEWEST_NEGATIVES))
        return has_own_clock(rows, *pair)

    @property
    def split_rows(self) -> pl.DataFrame:
        """The rows, with only the roles that a split goes by."""
        return self.rows.drop(role.TIME) if self.time_is_age else self.rows

    @cached_property
    def layout(self) -> SplitConstraints:
        return self.dependence.arrange(self.split_rows)

    @property
    def groups(self) -> NDArray[Any] | None:
        """A number for each set of rows that are not independent of one another."""
        return self.layout.groups

    @property
    def times(self) -> NDArray[Any] | None:
        return self.layout.times

    @property
    def time_name(self) -> str | None:
        """The column behind `times`. None if there are none, or they are row numbers."""
        found = self.dependence.clock
        return found if self.time_is_age else self.names.get(role.TIME, found)

    @cached_property
    def costs(self) -> RowCosts | None:
        return self.objective.costs.resolve(self.rows) if self.objective.costs else None

    @cached_property
    def amounts(self) -> NDArray[np.float64] | None:
        """The money in each row: `--amount`, or else a cost of a miss that differs by row."""
        if role.AMOUNT in self.rows.columns:
            return self.rows[role.AMOUNT].fill_null(0).clip(0).to_numpy()
        return self.costs.miss if self.costs is not None and np.ndim(self.costs.miss) else None

    def column(self, name: str) -> NDArray[Any] | None:
        return self.rows[name].to_numpy() if name in self.rows.columns else None


def negatives_wanted(dataset: Dataset) -> int:
    wanted = np.clip(_NEGATIVES_PER_POSITIVE * dataset.positives, FEWEST_NEGATIVES, MOST_NEGATIVES)
    return max(int(wanted), dataset.positives)


def first_sample(dataset: Dataset, seed: int, least: int) -> Sample:
    """Every row, with `least` of each class. Of a large table, the negatives are an even sample."""
    positives, negatives = dataset.positives, dataset.negatives
    _require_classes(dataset, positives, negatives, least)
    wanted, size = negatives_wanted(dataset), positives + negatives
    is_large = size > MOST_ROWS or size * len(dataset.usable.columns) > MOST_CELLS
    is_sampled = is_large and negatives > 2 * wanted
    require_room(
        dataset.usable,
        positives + (wanted if is_sampled else negatives),
        "Every positive, with as many negatives or more,",
        "Use a shorter period, fewer columns or a larger machine.",
    )
    with progress.task("Gathering the rows"):
        if is_sampled:
            sample = _even_sample(dataset, seed)
        else:
            sample = Sample(**vars(dataset), rows=collect(dataset.usable).sort(role.ROW))
    if columns := sample.cost_columns:
        refuse_costs_from_outcome(sample.rows.select(columns), sample.y, sample.sampling_weight)
    return sample


def _even_sample(dataset: Dataset, seed: int) -> Sample:
    # Enough that some fifty rows show where the part of the table that is kept whole begins.
    enough = 300 * dataset.negatives / negatives_wanted(dataset)
    share = np.clip(enough, EVEN_NEGATIVES, MOST_NEGATIVES).item() / dataset.negatives
    drawn = with_uniform(dataset.usable, DRAW, seed + 1)
    with in_small_pieces():
        rows = collect(drawn.filter(nw.col(role.LABEL) | (nw.col(DRAW) < share))).sort(role.ROW)
    count = rows.height - dataset.positives
    reduction = Reduction(count, 0, rows.filter(pl.col(DRAW) < share).drop(DRAW))
    sampling_weight = pl.when(role.LABEL).then(1.0).otherwise(dataset.negatives / count)
    rows = rows.drop(DRAW).with_columns(sampling_weight.alias(SAMPLING_WEIGHT))
    return Sample(**vars(dataset), rows=rows, reduction=reduction)


def require_both_classes(sample: Sample, least: int) -> None:
    _require_classes(sample, int(sample.y.sum()), int((~sample.y).sum()), least)


def _require_classes(dataset: Dataset, positives: int, negatives: int, least: int) -> None:
    target, size = dataset.names[role.LABEL], positives + negatives
    for name, rows in {"positive": positives, "negative": negatives}.items():
        if rows < least:
            dropped = sum(dataset.states.counts.values()) - size
            aside = f" (after setting aside {dropped:,} that cannot be used)" * bool(dropped)
            if name == "negative" and dataset.states.counts["unknown"]:
                aside += ". A blank target is unknown: where it means no, fill in 0"
            raise InputError(
                f"This needs at least {plural(least, name + ' row')} in {target!r}, and found "
                f"{rows} among {size:,}{aside}. Check --target and --positive, or add rows. "
                "`baserate audit` shows what a table like this can tell."
            )
