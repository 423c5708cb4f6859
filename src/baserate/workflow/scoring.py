"""`score`: a model's probabilities and flags for new rows."""

import warnings
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate import progress
from baserate.errors import BaserateWarning, InputError
from baserate.options.columns import Columns
from baserate.options.fit import ScoreOptions
from baserate.options.reading import Reading
from baserate.report.blocks import Facts, Section, Text
from baserate.report.document import Report
from baserate.report.formats import count, listed, number, plural
from baserate.tables import Cases, collect, open_cases, role, write_table
from baserate.tables.names import shown
from baserate.tables.paths import table_format
from baserate.workflow.input_checks import check_columns

if TYPE_CHECKING:
    from baserate.workflow.model import Model


@dataclass(frozen=True, kw_only=True)
class _NewRows(Columns, Reading):
    pass


@dataclass(frozen=True)
class Scoring:
    """A table that is open for a model. `inputs` has its columns under their training names."""

    model: "Model"
    source: Any
    cases: Cases
    inputs: pl.DataFrame
    jobs: int | None

    @cached_property
    def results(self) -> pl.DataFrame:
        """The columns that scoring adds."""
        inputs = self.inputs
        with progress.task("Scoring"):
            chances = self.model.probabilities(inputs, self.jobs)
        times = inputs[role.TIME].to_numpy() if role.TIME in inputs.columns else None
        decisions = self.model.rule.apply(chances, inputs, times=times)
        added = {"probability": chances, "flag": decisions.flag.astype(np.int64)}
        if decisions.expected_saving is not None:
            added |= {"expected_saving": decisions.expected_saving, "rank": decisions.rank}
        return pl.DataFrame(added)

    def frame(self) -> Any:
        """The input with the results, in the kind of frame that it came in."""
        given = nw.from_native(self.source, eager_only=True, pass_through=True)
        if not isinstance(given, nw.DataFrame):
            return collect(self._rows(typed=True))
        backend = nw.get_native_namespace(given)
        added = [nw.new_series(c.name, c.to_numpy(), backend=backend) for c in self.results]
        if (index := nw.maybe_get_index(given)) is not None:
            for column in added:
                column.to_native().index = index
        return given.rename(self._make_room(given.columns)).with_columns(added).to_native()

    def write(self, path: str | PathLike[str]) -> None:
        """Write the input's cells as they were given, with the results."""
        write_table(self._rows(typed=table_format(Path(path)) in ("parquet", "xlsx")), path)

    def _rows(self, typed: bool) -> pl.LazyFrame:
        table = self.cases.table
        rows = table.as_written(typed).drop(role.ROW).rename(self._make_room(table.columns))
        return pl.concat([rows.to_native(), self.results.lazy()], how="horizontal")

    def _make_room(self, columns: list[str]) -> dict[str, str]:
        """New names for the user's columns that are called like ours."""
        taken = {str(name).casefold() for name in columns}
        renamed = {}
        for name in (n for n in columns if str(n).casefold() in self.results.columns):
            renamed[name] = f"{name}_input"
            while renamed[name].casefold() in taken:
                renamed[name] += "_input"
            message = f"The table's own column {name!r} is kept as {renamed[name]!r}."
            warnings.warn(message, BaserateWarning, stacklevel=4)
        return renamed

    @property
    def report(self) -> Report:
        results, table = self.results, self.cases.table
        flagged = results.filter(pl.col("flag") == 1)
        figures: dict[str, Any] = {
            "rows": results.height,
            "flagged": flagged.height,
            "expected_positives": results["probability"].sum(),
            "expected_caught": flagged["probability"].sum(),
        }
        if "expected_saving" in results.columns:
            figures["expected_saving"] = flagged["expected_saving"].sum()
        names = "Flagged", "Events expected", "Expected among the flags", "Expected saving"
        values = [count(flagged.height), *map(number, [*figures.values()][2:])]
        blocks = [
            Text(self.model.rule.describe(), brief=True),
            Facts(list(zip(names, values, strict=False)), brief=True),
        ]
        figures |= {"rule": self.model.rule.describe(), "notes": table.notes}
        sections = [Section("Queue", blocks)]
        return Report(f"Scores for {table.name}", plural(results.height, "row"), sections, figures)


def open_scoring(model: "Model", source: Any, options: ScoreOptions) -> Scoring:
    schema, needed = model.schema, list(model.profiles)
    reading = {option.name: getattr(options, option.name) for option in fields(Reading)}
    reading["time_zone"] = schema.time_zone
    reading["missing"] = (*schema.missing, *options.missing)
    if options.time_zone not in (None, schema.time_zone):
        raise InputError(
            f"The model reads times in {schema.time_zone or 'UTC'}, as its hours and days depend "
            "on that. Drop --time-zone, or fit again with it."
        )
    time = schema.time if model.rule.objective.needs_times else None
    cases = open_cases(source, _NewRows(time=time, **reading), needed=needed, kinds=schema.kinds)
    table = cases.table
    found = {name: table.find(name) for name in needed}
    if missing := [repr(name) for name, column in found.items() if column is None]:
        raise InputError(
            f"The model needs {listed(missing)}, and {table.name} has only {shown(table.columns)}. "
            + (
                "Pass --no-header if it has no header."
                if needed[0].isdigit()
                else "Add or rename them."
            )
        )
    chosen = [nw.col(str(column)).alias(name) for name, column in found.items()]
    inputs = collect(cases.rows.select(*chosen, *cases.names))
    accepted = {table.column(name, "accept_change") for name in options.accept_change}
    accepted = {name for name, column in found.items() if column in accepted}
    check_columns(model.checked_columns, model.profiles, inputs, accepted)
    return Scoring(model, source, cases, inputs, options.jobs)
