"""`evaluate` for score columns of a table, whose labels are checked as for `fit`."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from baserate.decisions.rule_evaluation import RuleOutcome
from baserate.errors import InputError
from baserate.evidence.provenance import Provenance, provenance
from baserate.features.dependence import Dependence, find_dependence
from baserate.options.commands import EvaluateOptions
from baserate.report.document import Report
from baserate.report.sections.dependence import dependence_figures, interval_section
from baserate.report.sections.provenance import provenance_section
from baserate.tables import role
from baserate.workflow.dataset import open_dataset
from baserate.workflow.evaluation_result import Evaluated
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
    def __init__(self, measured: Measurement, against: Any, names: list[str], run: Provenance):
        super().__init__(measured.ranking, against, (names[0], names[-1]), measured.sample.times)
        self._second = self._second and measured.for_table(self._second, score=1)
        self.measured, self._run = measured, run

    @property
    def outcome(self) -> RuleOutcome | None:
        return self.measured.outcome

    def likely_positives(self, most: int = 1_000) -> pl.DataFrame:
        """With `label_frequency`: the unlabelled rows most likely to be events."""
        return self.measured.likely_positives(most)

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        measured, table = self.measured, self.measured.sample.table
        found = measured.sample.dependence
        return self._report(
            f"{table.name}: {subtitle(measured)}",
            [labels_section(measured, []), *interval_section(found)],
            [*evidence_sections(measured), provenance_section(self._run, table.notes)],
            label_figures(measured) | {"dependence": dependence_figures(found), "run": self._run},
            measured.sample.names.get(role.TIME),
        )


def evaluate_table(table: Any, options: EvaluateOptions) -> EvaluatedTable:
    if not 1 <= len(options.score) <= 2:
        raise InputError("Name the column of scores with --score. A second --score compares two.")
    dataset = open_dataset(table, options, scores=options.score)
    cases = dataset.cases
    names = [cases.table.column(name, "score") for name in options.score]
    if len(set(names)) < len(names):
        raise InputError(f"--score names {names[0]!r} twice. Name two different columns, or one.")
    if cases.names[role.LABEL] in names:
        raise InputError(f"Column {cases.names[role.LABEL]!r} cannot be both --target and --score.")
    sample = first_sample(dataset, options.seed, 1)
    found = Dependence() if options.independent else _find_units(sample, names)
    if sample.reduction is not None:
        sample = score_sample(_narrowed(sample, names, found), names, options.seed)
    sample = replace(sample, dependence=found)
    first, *second = (sample.rows[name].cast(pl.Float64).to_numpy() for name in names)
    measured = Measurement(sample, np.arange(len(first)), first, options, cross_validated=False)
    run = provenance("evaluate", table, cases.table, options)
    return EvaluatedTable(measured, second[0] if second else None, names, run)


def _find_units(sample: Sample, scores: list[str]) -> Dependence:
    """Look for the unit of the intervals in the columns that play no role."""
    taken = {*sample.names.values(), *sample.table.parse_errors, *sample.cases.ignore}
    columns = set(sample.table.columns).intersection(sample.rows.columns) - taken
    found = find_dependence(
        sample.rows,
        columns.union(scores),
        lasting=sample.cases.by,
        not_clocks=scores,
        negative_weight=sample.negative_weight,
    )
    return sample.named(found)


def _narrowed(sample: Sample, scores: list[str], found: Dependence) -> Sample:
    """Drop the columns that nothing reads, so that further passes over a large table are quick."""
    used = {*scores, *sample.cost_columns, *found.columns}
    unused = [name for name in sample.table.columns if name in sample.rows and name not in used]
    return replace(sample, usable=sample.usable.drop(unused), rows=sample.rows.drop(unused))
