"""`evaluate` for score columns of a table, whose labels are checked as for `fit`."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.options.evaluate import EvaluateOptions
from baserate.report.document import Report
from baserate.report.performance import Outcome
from baserate.report.provenance import Provenance, provenance_section
from baserate.tables import role
from baserate.workflow.evaluated import Evaluated
from baserate.workflow.measuring import Measurement
from baserate.workflow.provenance import provenance
from baserate.workflow.sample import Sample, open_sample, require_both_classes


class EvaluatedTable(Evaluated):
    def __init__(self, measured: Measurement, against: Any, names: list[str], run: Provenance):
        super().__init__(measured.ranking, against, (names[0], names[-1]))
        self.measured, self._run = measured, run

    @property
    def outcome(self) -> Outcome | None:
        return self.measured.outcome

    def likely_positives(self, most: int = 1_000) -> pl.DataFrame:
        """With `label_frequency`: the unlabelled rows most likely to be events."""
        return self.measured.likely_positives(most)

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        measured, table = self.measured, self.measured.sample.cases.table
        return self._report(
            f"{table.name}: {measured.subtitle()}",
            [measured.labels_section([])],
            [*measured.evidence_sections(), provenance_section(self._run, table.notes)],
            measured.label_figures() | {"run": self._run},
        )


def evaluate_table(table: Any, options: EvaluateOptions) -> EvaluatedTable:
    if not 1 <= len(options.score) <= 2:
        raise InputError("Name the column of scores with --score. A second --score compares two.")
    sample = open_sample(table, options, numbers=options.score)
    require_both_classes(sample, 1)
    names = [sample.cases.table.column(name, "score") for name in options.score]
    if len(set(names)) < len(names):
        raise InputError(f"--score names {names[0]!r} twice. Name two different columns, or one.")
    first, *second = (_scores(sample, name) for name in names)
    measured = Measurement(sample, np.arange(len(first)), first, options, cross_validated=False)
    run = provenance("evaluate", table, sample.cases.table, options)
    return EvaluatedTable(measured, second[0] if second else None, names, run)


def _scores(sample: Sample, name: str) -> NDArray[np.float64]:
    if name == sample.cases.names[role.LABEL]:
        raise InputError(f"Column {name!r} cannot be both --target and --score.")
    scores = sample.rows[name].cast(pl.Float64)
    if blank := scores.null_count():
        first = sample.cases.table.place(sample.rows[role.ROW].filter(scores.is_null())[0])
        raise InputError(
            f"The score {name!r} is blank on {first} ({blank:,} in all). Leaving such rows out "
            "would hide their misses: give them the lowest score, or remove them."
        )
    return scores.to_numpy()
