"""`evaluate` for a table's scores or for model files, with labels checked as for `fit`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.decisions.rule_evaluation import RuleEvaluation
from baserate.errors import InputError
from baserate.evidence.provenance import Provenance, provenance
from baserate.features.dependence import Dependence, find_dependence
from baserate.metrics.row_costs import RowCosts
from baserate.options.monitoring import EvaluateTableOptions
from baserate.report.document import Report
from baserate.report.sections.dependence import dependence_figures, interval_section
from baserate.report.sections.provenance import provenance_section
from baserate.tables import role
from baserate.workflow.challenge_models import as_model
from baserate.workflow.dataset import open_dataset
from baserate.workflow.evaluate.model_files import (
    SavedRuleMeasurement,
    asks_for_a_rule,
    flag_column,
    score_column,
    with_model_defaults,
    with_model_scores,
)
from baserate.workflow.evaluate.result import Evaluated
from baserate.workflow.measurement import Measurement
from baserate.workflow.reports.measurement import (
    evidence_sections,
    label_figures,
    labels_section,
    subtitle,
)
from baserate.workflow.subsampling.stratified import score_sample
from baserate.workflow.subsampling.uniform import Sample, first_sample


class EvaluatedTable(Evaluated):
    """`models` holds the measurement of each model, by name. `measured` is that of the first."""

    def __init__(self, models: dict[str, Measurement], notes: list[str], run: Provenance) -> None:
        names, (measured, *others) = list(models), models.values()
        against = others[0].scores if others else None
        super().__init__(measured.ranking, against, (names[0], names[-1]), measured.sample.times)
        self._notes = notes
        self._second = self._second and measured.for_table(self._second, score=1)
        self.measured, self._measurements, self._run = measured, list(models.values()), run

    @property
    def _costs(self) -> RowCosts | None:
        return self.measured.costs

    @property
    def _entities(self) -> NDArray[np.uint32] | None:
        return self.measured.entities

    def _evaluated_rule(self, number: int) -> RuleEvaluation | None:
        return self._measurements[number].rule_evaluation

    def _flags(self, number: int) -> NDArray[np.bool_]:
        measured = self._measurements[number]
        return (
            measured.flags if isinstance(measured, SavedRuleMeasurement) else super()._flags(number)
        )

    @property
    def _keys(self) -> pl.DataFrame:
        rows = self.measured.sample.rows
        return rows.select(row=pl.col(role.ROW) + 1, **({"id": role.ID} if role.ID in rows else {}))

    def likely_positives(self, most: int = 1_000) -> pl.DataFrame:
        """With `label_frequency`: the unlabelled rows most likely to be events."""
        return self.measured.likely_positives(most)

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        measured, table = self.measured, self.measured.sample.table
        found = measured.sample.dependence
        return self._report(
            f"{table.name}: {subtitle(measured)}",
            [labels_section(measured, self._notes), *interval_section(found)],
            [*self._named(evidence_sections(measured)), provenance_section(self._run, table.notes)],
            label_figures(measured)
            | {"dependence": dependence_figures(found), "notes": self._notes, "run": self._run},
            measured.sample.names.get(role.TIME),
        )


def evaluate_table(
    table: Any, options: EvaluateTableOptions, given: Sequence[object] = ()
) -> EvaluatedTable:
    """Measure the score columns, then the model files. `given` holds the models, if not by path."""
    if not 1 <= len(options.score) + len(options.model) <= 2:
        raise InputError(
            "Name the column of scores with --score, or a model file with --model. A second of "
            "either compares two."
        )
    models = dict(zip(options.model, map(as_model, given or options.model), strict=True))
    own_rules = not asks_for_a_rule(options)
    options = with_model_defaults(options, models) if models else options
    dataset = open_dataset(table, options, scores=options.score)
    role_table = dataset.role_table
    columns = [role_table.table.column(name, "score") for name in options.score]
    if len(set(names := [*columns, *options.model])) < len(names):
        option = "--model" if models else "--score"
        raise InputError(f"{option} names {names[0]!r} twice. Name two different ones, or one.")
    if role_table.names[role.LABEL] in columns:
        raise InputError(
            f"Column {role_table.names[role.LABEL]!r} cannot be both --target and --score."
        )
    notes: list[str] = []
    if models:
        dataset = with_model_scores(dataset, table, models, options, notes)
    sample = first_sample(dataset, options.seed, 1)
    found = Dependence() if options.independent else _find_units(sample, columns)
    columns += map(score_column, range(len(models)))
    if sample.reduction is not None:
        sample = score_sample(_narrowed(sample, columns, found), columns, options.seed)
    sample, measured = replace(sample, dependence=found), dict[str, Measurement]()
    for number, (name, column) in enumerate(zip(names, columns, strict=True)):
        scores, own = sample.rows[column].cast(pl.Float64).to_numpy(), _counting(sample, number)
        common = own, np.arange(len(scores)), scores, options, False
        if own_rules and name in models:
            flags = sample.rows[flag_column(number - len(options.score))].to_numpy()
            measured[name] = SavedRuleMeasurement(*common, saved=models[name].rule, flags=flags)
        else:
            measured[name] = Measurement(*common)
    return EvaluatedTable(measured, notes, provenance("evaluate", table, role_table.table, options))


def _counting(sample: Sample, number: int) -> Sample:
    """Give the second model of a large table its own exact counts."""
    if number == 0 or sample.reduction is None:
        return sample
    return replace(sample, reduction=replace(sample.reduction, counts=sample.reduction.counts[1:]))


def _find_units(sample: Sample, scores: list[str]) -> Dependence:
    """Look for the unit of the intervals in the columns that play no role."""
    taken = {*sample.names.values(), *sample.table.parse_errors, *sample.role_table.ignore}
    columns = set(sample.table.columns).intersection(sample.rows.columns) - taken
    found = find_dependence(
        sample.split_rows,
        columns.union(scores),
        lasting=sample.role_table.by,
        not_clocks=scores,
        negative_weight=sample.negative_weight,
    )
    return sample.named(found)


def _narrowed(sample: Sample, scores: list[str], found: Dependence) -> Sample:
    """Drop the columns that nothing reads, so that further passes over a large table are quick."""
    used = {*scores, *sample.cost_columns, *found.columns}
    unused = [name for name in sample.table.columns if name in sample.rows and name not in used]
    return replace(sample, usable=sample.usable.drop(unused), rows=sample.rows.drop(unused))
