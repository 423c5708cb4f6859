"""`score`: a model's probabilities and flags for new rows."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from baserate._utils.formatting import count, listed, number, plural
from baserate.errors import BaserateWarning, InputError
from baserate.options.commands import ScoreOptions
from baserate.report.blocks import Facts, Section, Text
from baserate.report.document import Report
from baserate.tables import RoleTable, Rows, collect, role, write_table
from baserate.tables.engines.memory import require_room
from baserate.tables.engines.operations import hstack, in_order, numbered, on_spark
from baserate.tables.io.paths import table_format
from baserate.tables.names import shown
from baserate.workflow.scoring.annotation import Annotator
from baserate.workflow.scoring.entity_queue import FLAGGED_ROWS, read_blocked
from baserate.workflow.scoring.pacing import PartialPeriods, over_capacity
from baserate.workflow.scoring.pipeline import FittedPipeline, chances_of
from baserate.workflow.scoring.queue import (
    FLAG,
    PROBABILITY,
    RANK,
    SAVING,
    Assessor,
    OverCapacity,
    by_entity,
    decide,
    decide_in_memory,
    result_names,
)


@dataclass(frozen=True)
class Scoring:
    """A table that is open for a model. `named` has its columns under their training names."""

    model: FittedPipeline
    source: Any
    role_table: RoleTable
    named: Rows
    options: ScoreOptions
    blocked: pl.Series | None

    @cached_property
    def inputs(self) -> pl.DataFrame:
        return collect(in_order(self.named))

    @cached_property
    def results(self) -> pl.DataFrame:
        """The columns that scoring adds."""
        if not self.role_table.table.in_memory:
            return collect(in_order(self.decided).drop(role.ROW))
        return decide_in_memory(self.inputs, self._assessor(self.options.jobs), self._over_capacity)

    def _assessor(self, jobs: int | None) -> Assessor:
        # A cluster gets this pickled, and so nothing of the training rows.
        annotator = replace(Annotator.of(self.model, self.options), jobs=jobs)
        probabilities = partial(chances_of, self.model.predictor, self.model.label_frequency, jobs)
        return Assessor(probabilities, self.model.rule, annotator, self.blocked, self._partial)

    @cached_property
    def _partial(self) -> PartialPeriods | None:
        table, pacing, capacity = (
            self.role_table.table,
            self.model.pacing,
            self.model.rule.objective.capacity,
        )
        if pacing is None or capacity is None:
            return None
        rows = self.inputs if table.in_memory else self.named
        return PartialPeriods.find(pacing, capacity, rows, table.height)

    @property
    def _over_capacity(self) -> OverCapacity | None:
        state, history, capacity = (
            self.options.state,
            self.model.history,
            self.model.rule.objective.capacity,
        )
        if not (state and capacity and capacity.needs_times):
            return None
        return partial(over_capacity, state, history.plan if history else None, capacity)

    def contributions(self) -> pl.DataFrame:
        """Split each row's log-odds among the model's columns and the `base`."""
        return self.model.explainer.table(self.inputs, self.options.jobs)

    @cached_property
    def decided(self) -> Rows:
        """The same with `role.ROW`, on the engine of the table."""
        table = self.role_table.table
        if table.in_memory:
            return nw.from_native(numbered(self.results.lazy()))
        return decide(self.named, table.height, self._assessor(jobs=1), self._over_capacity)

    def frame(self) -> Any:
        """The input with the results, in the kind of frame that it came in."""
        given = nw.from_native(self.source, pass_through=True)
        if isinstance(given, nw.DataFrame) and self.options.by_entity:
            lines = collect(self._grouped(self.decided))
            return self._beside(given[lines[role.ROW].to_numpy()], lines.drop(role.ROW))
        if not isinstance(given, nw.DataFrame):
            rows = self._rows(typed=True)
            if isinstance(given, nw.LazyFrame) or on_spark(rows):
                return rows.to_native()
            way_out = "Pass a LazyFrame, or use model.scoring(table).write(path)."
            require_room(rows, self.role_table.table.height, "The scored table", way_out)
            return collect(rows)
        return self._beside(given, self.results)

    def _beside(self, given: nw.DataFrame[Any], results: pl.DataFrame) -> Any:
        is_polars = given.implementation.is_polars()  # It would take blank text as objects.
        arrays = {column.name: column if is_polars else column.to_numpy() for column in results}
        added = nw.from_dict(arrays, backend=given.implementation)
        if (index := nw.maybe_get_index(given)) is not None:
            added.to_native().index = index
        if renamed := self._make_room(given.columns):
            given = given.rename(renamed)
        return nw.concat([given, added], how="horizontal").to_native()

    def write(self, path: str | PathLike[str]) -> None:
        """Write the input's cells as they were given, with the results."""
        rows = self._rows(typed=table_format(Path(path)) in ("parquet", "xlsx"))
        write_table(rows, path, non_text_columns=self.role_table.table.non_text_columns)

    def _rows(self, typed: bool) -> Rows:
        table = self.role_table.table
        rows = table.as_written(typed).rename(self._make_room(table.columns))
        scored = hstack(rows, self.decided)
        return (self._grouped(scored) if self.options.by_entity else in_order(scored)).drop(
            role.ROW
        )

    def _grouped(self, scored: Rows) -> Rows:
        return by_entity(scored, self.decided, self.named, self.model.rule)

    def _make_room(self, columns: list[str]) -> dict[str, str]:
        """New names for the user's columns that are called like ours."""
        renamed, ours = (
            {},
            [*_added_names(self.model, self.options), *[FLAGGED_ROWS] * self.options.by_entity],
        )
        for name in (n for n in columns if str(n).casefold() in ours):
            renamed[name] = _moved_name(name, columns)
            message = f"The table's own column {name!r} is kept as {renamed[name]!r}."
            warnings.warn(message, BaserateWarning, stacklevel=4)
        return renamed

    @property
    def report(self) -> Report:
        table, figures = self.role_table.table, self._totals()
        names = "Flagged", "Events expected", "Expected among the flags", "Expected saving"
        values = [count(figures["flagged"]), *map(number, [*figures.values()][2:])]
        blocks = [
            Text(self.model.rule.describe(), brief=True),
            Facts(list(zip(names, values, strict=False)), brief=True),
        ]
        paced = self._partial.rows if self._partial else 0
        if paced and self.model.pacing:
            few = (
                f"For {plural(paced, 'row')}, the table holds too little of the period to rank it."
            )
            blocks.append(Text(f"{few} {self.model.pacing.describe()}", brief=True))
        figures |= {"rule": self.model.rule.describe(), "paced_rows": paced, "notes": table.notes}
        sections = [Section("Queue", blocks)]
        return Report(f"Scores for {table.name}", plural(table.height, "row"), sections, figures)

    def _totals(self) -> dict[str, Any]:
        flag, chance = nw.col(FLAG), nw.col(PROBABILITY)
        terms = {"flagged": flag, "expected_positives": chance, "expected_caught": flag * chance}
        if self.model.rule.objective.costs:
            terms[SAVING] = flag * nw.col(SAVING)
        sums = collect(self.decided.select(**{name: term.sum() for name, term in terms.items()}))
        return {"rows": self.role_table.table.height, **sums.row(0, named=True)}


def open_scoring(model: FittedPipeline, source: Any, options: ScoreOptions) -> Scoring:
    """Read a table as the model's training table was, and run the fitted steps on it."""
    schema, needed, has_history = model.schema, model.columns, model.history is not None
    for name in [] if has_history else options.given().keys() & {"past", "labels"}:
        raise InputError(f"The model was fitted without --history, so it has no use for --{name}.")
    if options.state is not None and not (has_history or model.rule.objective.needs_times):
        raise InputError(
            "The model was fitted without --history or a capacity for each period, so it has no "
            "use for --state."
        )
    ours = _added_names(model, options)
    moved = {name: _moved_name(name, needed) for name in needed if name.casefold() in ours}
    kinds = schema.kinds | {new: schema.kinds[name] for name, new in moved.items()}
    blocked = None if options.blocked is None else read_blocked(options.blocked, schema.entity)
    role_table = replace(schema, kinds=kinds).open(source, options, needed, _roles(model, options))
    table = role_table.table
    found = {name: table.find(name) for name in needed}
    was_scored = all(table.find(name) for name in result_names(model.rule) if name != RANK)
    if was_scored:
        found |= {name: column for name, new in moved.items() if (column := table.find(new))}
        table.require(
            new for name, new in moved.items() if name.casefold() in result_names(model.rule)
        )
    if missing := [repr(name) for name, column in found.items() if column is None]:
        raise InputError(
            f"The model needs {listed(missing)}, and {table.name} has only {shown(table.columns)}. "
            + (
                "Pass --no-header if it has no header."
                if needed[0].isdigit()
                else "Add or rename them."
            )
        )
    aliases = [nw.col(str(column)).alias(name) for name, column in found.items() if column != name]
    rows = role_table.rows.with_columns(aliases) if aliases else role_table.rows
    for step in model.steps:
        rows = step.replay(rows, table, options)
    rows = rows.select(*dict.fromkeys([*found, *model.features]), *role_table.names, role.ROW)
    model = replace(model, predictor=model.predictor.for_rows(table.height))
    return Scoring(model, source, role_table, rows, options, blocked)


def _added_names(model: FittedPipeline, options: ScoreOptions) -> list[str]:
    return [*result_names(model.rule), *Annotator.of(model, options).types]


def _roles(model: FittedPipeline, options: ScoreOptions) -> list[str]:
    """List the roles that this run has a use for. A table need not have the others."""
    objective, has_history = model.rule.objective, model.history is not None
    if options.by_entity and model.schema.entity is None:
        raise InputError(
            "--by-entity groups by entity, and the model has none. Fit it with --entity."
        )
    uses = {
        role.TIME: has_history or objective.needs_times,
        role.ID: has_history or options.state is not None,
        role.ENTITY: objective.needs_entities or options.by_entity or options.blocked is not None,
    }
    return [name for name, used in uses.items() if used]


def _moved_name(name: str, taken: Collection[str]) -> str:
    """Where scoring puts a column of the user's that is called like one of its own."""
    folded, name = {str(other).casefold() for other in taken}, f"{name}_input"
    while name.casefold() in folded:
        name += "_input"
    return name
