"""The rows of a table that may be trained on and measured, while they are still on the engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import narwhals as nw

from baserate._utils import progress
from baserate.decisions import Objective
from baserate.errors import InputError
from baserate.evidence.labels.label_join import LabelJoin, open_labelled
from baserate.evidence.labels.states import LabelStates, label_states
from baserate.evidence.review.weighting import case_weight, review_weight
from baserate.evidence.tallies import ROWS, sum_by
from baserate.options.commands import DatasetOptions
from baserate.options.labels import Slicing
from baserate.tables import RoleTable, Rows, Table, collect, refuse_synthetic, role

if TYPE_CHECKING:
    from baserate.features.history.fitted import FittedHistory
    from baserate.features.history.summary import HistorySummary


@dataclass(frozen=True)
class TrainedHistory:
    """How a dataset's history was made, and what there is to report about it."""

    fitted: "FittedHistory"
    summary: "HistorySummary"


@dataclass(frozen=True)
class Dataset:
    """`usable` holds the mature, exposed and labelled rows, which the two counts describe."""

    role_table: RoleTable
    states: LabelStates
    join: LabelJoin | None
    objective: Objective
    prevalence: float | None
    review_weight: nw.Expr | None
    usable: Rows
    positives: int
    negatives: int
    history: TrainedHistory | None = field(default=None, kw_only=True)

    @property
    def derived(self) -> list[str]:
        """The history features, which the rows have and the table lacks."""
        return self.history.fitted.plan.names if self.history else []

    @property
    def replaced(self) -> dict[str, str]:
        """The keys that their history stands in for, each with that reason."""
        if self.history is None:
            return {}
        summary, why = self.history.summary, "a key, whose history is used in its place"
        return {key.column: why for key in summary.plan.keys if key.column not in summary.raw_keys}

    @property
    def table(self) -> Table:
        return self.role_table.table

    @property
    def names(self) -> dict[str, str]:
        """The user's column for each role."""
        return self.role_table.names

    @property
    def cost_columns(self) -> list[str]:
        return [self.table.column(name, "miss_cost") for name in self.objective.columns]

    @property
    def reviewed_only(self) -> bool:
        return self.review_weight is not None

    @property
    def given_weight(self) -> nw.Expr | None:
        """How many cases each row stands for, by its weight and its chance of review."""
        return case_weight(self.states, self.review_weight)


def open_dataset(
    table: Any, options: DatasetOptions, *, scores: Sequence[str] | None = None
) -> Dataset:
    """Find and check the usable rows, and any columns of `scores`."""
    objective = Objective.from_options(options)
    _check_options(options, objective)
    numeric = [*(scores or ()), *objective.columns]
    critical = options.critical_columns() if isinstance(options, Slicing) else []
    reading = {"kinds": dict.fromkeys(numeric, "number"), "only_named": scores is not None}
    role_table, join = open_labelled(table, options, needed=[*numeric, *critical], **reading)
    refuse_synthetic(role_table.table)
    named = [role_table.table.column(name, "score") for name in scores or ()]
    with progress.task("Checking the labels"):
        states = label_states(role_table, options)
        states.require_usable()
        usable, weight = states.usable, review_weight(states)
        if weight is not None:
            usable = usable.filter(weight > 0)
        sizes = _checked_sizes(usable, role_table, objective, named)
    return Dataset(role_table, states, join, objective, options.prevalence, weight, usable, *sizes)


def _check_options(options: DatasetOptions, objective: Objective) -> None:
    if options.target is None:
        raise InputError("Name the column that holds the outcome with --target.")
    if objective.needs_entities and options.entity is None:
        raise InputError(
            f"A capacity of {objective.capacity} needs the entity of each row. Name that column "
            "with --entity."
        )
    if objective.needs_times and options.time is None:
        raise InputError(
            f"A capacity of {objective.capacity} needs the date of each row. Name that column "
            "with --time, or cap the whole file, as in --capacity 500."
        )


def _checked_sizes(
    usable: Rows, role_table: RoleTable, objective: Objective, scores: list[str]
) -> tuple[int, int]:
    """Count the positives and the negatives, and check every cost and score in the same pass."""
    table, label = role_table.table, nw.col(role.LABEL)
    faults = _faults(role_table, objective, scores)
    terms = {f"fault_{number}": rows for number, rows in enumerate(faults.values())}
    miss = objective.costs and objective.costs.miss
    if isinstance(miss, str):
        terms["loss"] = nw.col(miss := table.column(miss)).cast(nw.Float64).abs()
    sums = collect(sum_by(usable, {"label": label}, terms)).fill_null(0)
    events, others = (sums.filter(label=side).sum().row(0, named=True) for side in (True, False))
    if events.get("loss") and others[ROWS] and not others["loss"]:
        # A loss that is filled in afterwards would tell the rule which rows to flag.
        raise InputError(
            f"The miss cost {miss!r} is zero or blank for every negative, so it is known "
            "only after the outcome. Name what is at stake beforehand, or give one number, such "
            f"as its mean for positives: --miss-cost {events['loss'] / events[ROWS]:.6g}."
        )
    for ((problem, way_out), rows), name in zip(faults.items(), terms, strict=False):
        if count := sums[name].sum():
            first = table.place(collect(usable.filter(rows).select(nw.col(role.ROW).min())).item())
            raise InputError(f"{problem} on {first} ({count:,} in all). {way_out}")
    return events[ROWS], others[ROWS]


def _faults(
    role_table: RoleTable, objective: Objective, scores: list[str]
) -> dict[tuple[str, str], nw.Expr]:
    """The rows at fault, under what is wrong with them and the way out."""
    faults = {}
    for given in objective.columns:
        cost = nw.col(name := role_table.table.column(given)).cast(nw.Float64)
        way_out = "Give every row a cost of 0 or more, or use one number for all rows."
        faults[f"The cost {name!r} is blank or infinite", way_out] = (
            cost.is_null() | ~cost.is_finite()
        )
        if objective.costs and given in (objective.costs.false_alarm, objective.costs.review):
            faults[f"The cost {name!r} is negative", way_out] = cost < 0
    for name in scores:
        way_out = (
            "Leaving such rows out would hide their misses: give them the lowest score, or "
            "remove them."
        )
        faults[f"The score {name!r} is blank", way_out] = nw.col(name).is_null()
        infinite = ~nw.col(name).cast(nw.Float64).is_finite()
        faults[f"The score {name!r} is infinite", "Clip it to a finite number."] = infinite
    return faults
