"""The rows of a table that may be trained on and measured, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.decisions import Objective
from baserate.errors import InputError
from baserate.evidence.second_file import Join, open_labelled
from baserate.evidence.states import LabelStates, label_states
from baserate.metrics.row_costs import RowCosts
from baserate.metrics.scored import restated_weights
from baserate.options.labels import Slicing
from baserate.tables import Cases, collect, refuse_synthetic, role

GROUP = role.PREFIX + "group"


@dataclass(frozen=True)
class Sample:
    """Mature, exposed and labelled rows. `rows` has the user's columns and the role columns."""

    cases: Cases
    states: LabelStates
    join: Join | None
    objective: Objective
    prevalence: float | None
    reviewed_only: bool
    rows: pl.DataFrame

    def keeping(self, rows: NDArray[np.bool_]) -> Self:
        return replace(self, rows=self.rows.filter(rows))

    @cached_property
    def y(self) -> NDArray[np.bool_]:
        return self.rows[role.LABEL].to_numpy()

    @cached_property
    def weights(self) -> NDArray[np.float64] | None:
        """How many cases each row stands for, at the true prevalence."""
        given = self.column(role.WEIGHT)
        if self.reviewed_only:
            chances = self.rows[role.REVIEW_PROBABILITY].fill_null(1).replace(0, 1).to_numpy()
            given = (1 if given is None else given) / chances
        return (
            given if self.prevalence is None else restated_weights(self.y, self.prevalence, given)
        )

    @cached_property
    def groups(self) -> NDArray[Any] | None:
        """A number for each set of rows that are not independent of one another."""
        for name in (role.ENTITY, GROUP):
            if name in self.rows.columns:
                return self.rows[name].rank("dense").to_numpy() - 1
        return None

    @cached_property
    def times(self) -> NDArray[Any] | None:
        return self.column(role.TIME)

    @cached_property
    def cost_columns(self) -> list[str]:
        return [self.cases.table.column(name, "miss_cost") for name in self.objective.columns]

    @cached_property
    def costs(self) -> RowCosts | None:
        return self.objective.costs and self.objective.costs.resolve(self.rows)

    @cached_property
    def amounts(self) -> NDArray[np.float64] | None:
        """The money in each row: `--amount`, or else a cost of a miss that differs by row."""
        if role.AMOUNT in self.rows.columns:
            return self.rows[role.AMOUNT].fill_null(0).clip(0).to_numpy()
        return self.costs.miss if self.costs is not None and np.ndim(self.costs.miss) else None

    def column(self, name: str) -> NDArray[Any] | None:
        return self.rows[name].to_numpy() if name in self.rows.columns else None


def take(values: Any, rows: Any) -> Any:
    """Some rows of an array or of costs, where there may be none at all."""
    if isinstance(values, RowCosts):
        return values.take(rows)
    return None if values is None else values[rows]


def open_sample(table: Any, options: Any, *, numbers: Sequence[str] | None = None) -> Sample:
    """Read the usable rows: with all of their columns, or with only those named in `numbers`.

    `options` has the Columns, Decision, Labels, SecondFile and Reading groups.
    """
    objective = Objective.from_options(options)
    _check_options(options, objective)
    numeric = [*(numbers or ()), *objective.columns]
    critical = options.critical_columns() if isinstance(options, Slicing) else []
    cases, join = open_labelled(
        table, options, needed=[*numeric, *critical], kinds=dict.fromkeys(numeric, "number")
    )
    refuse_synthetic(cases.table)
    kept = {cases.table.column(name) for name in numeric}
    states = label_states(cases, options)
    states.require_usable()
    unused = [] if numbers is None else [name for name in cases.table.columns if name not in kept]
    rows = collect(states.usable.drop(unused))
    reviewed_only = _only_reviews_are_labelled(rows, states)
    if reviewed_only and role.REVIEWED in rows.columns:
        rows = rows.filter(role.REVIEWED)
    sample = Sample(cases, states, join, objective, options.prevalence, reviewed_only, rows)
    _check_costs(sample)
    return sample


def _check_options(options: Any, objective: Objective) -> None:
    if options.target is None:
        raise InputError("Name the column that holds the outcome with --target.")
    if objective.needs_times and options.time is None:
        raise InputError(
            f"A capacity of {objective.capacity} needs the date of each row. Name that column "
            "with --time, or cap the whole file, as in --capacity 500."
        )
    if options.prevalence and getattr(options, "label_frequency", None):
        raise InputError("--prevalence and --label-frequency both set the true rate. Keep one.")


def _only_reviews_are_labelled(rows: pl.DataFrame, states: LabelStates) -> bool:
    """Where unreviewed rows are blank, the labelled ones are a sample with known chances."""
    if role.REVIEW_PROBABILITY not in rows.columns or not states.counts["unknown"]:
        return False
    return role.REVIEWED not in rows.columns or (rows[role.REVIEWED] | rows[role.LABEL]).all()


def require_both_classes(sample: Sample, least: int) -> None:
    target, positives = sample.cases.names[role.LABEL], int(sample.y.sum())
    found = {"positive": positives, "negative": len(sample.y) - positives}
    for name, rows in found.items():
        if rows < least:
            dropped = sum(sample.states.counts.values()) - len(sample.y)
            aside = f" (after setting aside {dropped:,} that cannot be used)" * bool(dropped)
            raise InputError(
                f"This needs at least {least} {name} rows in {target!r}, and found {rows} among "
                f"{len(sample.y):,}{aside}. Check --target and --positive, or add rows. "
                "`baserate audit` shows what a table like this can tell."
            )


def _check_costs(sample: Sample) -> None:
    costs, table = sample.objective.costs, sample.cases.table
    if costs is not None and isinstance(costs.miss, str):
        _refuse_loss_from_outcome(sample.rows[table.column(costs.miss)], sample.y)
    for name in sample.cost_columns:
        if (faulty := ~sample.rows[name].is_finite().fill_null(False)).any():
            raise InputError(
                f"The cost {name!r} is blank or infinite on "
                f"{table.place(sample.rows[role.ROW].filter(faulty)[0])} ({faulty.sum():,} in "
                "all). Give every row a cost, or use one number for all rows."
            )


def _refuse_loss_from_outcome(losses: pl.Series, y: NDArray[np.bool_]) -> None:
    """A loss that is filled in afterwards would tell the rule which rows to flag."""
    if losses.filter(y).abs().sum() and not y.all() and not losses.filter(~y).abs().sum():
        raise InputError(
            f"The miss cost {losses.name!r} is zero or blank for every negative, so it is known "
            "only after the outcome. Name what is at stake beforehand, or give one number, such "
            f"as its mean for positives: --miss-cost {np.nanmean(losses.filter(y).to_numpy()):.6g}."
        )
