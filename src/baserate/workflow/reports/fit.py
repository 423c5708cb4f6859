"""The record of one fit, and the report that is made from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from baserate._utils.formatting import plural
from baserate.evidence.provenance import Provenance
from baserate.evidence.validation.verdict import Findings
from baserate.metrics.net_benefit import analyse_decisions
from baserate.models.candidates import Recipe
from baserate.models.inference.predictor import PlainPredictor
from baserate.options.commands import FitOptions
from baserate.report.blocks import Section, Verdict
from baserate.report.document import Report
from baserate.report.render.json import plain
from baserate.report.sections import performance
from baserate.report.sections.backtest import backtest_section
from baserate.report.sections.decision_curve import decision_curve_section
from baserate.report.sections.dependence import dependence_figures, dependence_section
from baserate.report.sections.effects import effects_section
from baserate.report.sections.exposure import exposure_section
from baserate.report.sections.history import history_figures, history_sections
from baserate.report.sections.outcome_table import outcome_section
from baserate.report.sections.pacing import pacing_sections
from baserate.report.sections.provenance import provenance_section
from baserate.report.sections.specification import (
    equation_section,
    methods_section,
    sample_size_section,
)
from baserate.report.sections.training import features_section, split_section
from baserate.report.sections.verdict import describe_verdict, verdict_section
from baserate.tables import role
from baserate.workflow.measurement import Measurement
from baserate.workflow.reports.measurement import (
    evidence_sections,
    label_figures,
    labels_section,
    subtitle,
)
from baserate.workflow.reports.methods import methods
from baserate.workflow.training.exposure import measure_exposure
from baserate.workflow.training.history import history_summary
from baserate.workflow.training.inspection import Inspection
from baserate.workflow.training.preparation import Prepared, dependence_notes
from baserate.workflow.training.validation import Validation

if TYPE_CHECKING:
    from baserate.workflow.compare import Comparison

Part = tuple[Sequence[Section | None], Mapping[str, Any]]
"""Sections of the page, and the same results under their keys in the JSON."""


@dataclass(frozen=True)
class FitRecord:
    validation: Validation
    predictor: PlainPredictor
    comparison: "Comparison | None"
    run: Provenance
    options: FitOptions

    @property
    def prepared(self) -> Prepared:
        return self.validation.prepared

    @property
    def measured(self) -> Measurement:
        return self.validation.headline

    @property
    def learner(self) -> str:
        return self.inspection.recipe.name

    @cached_property
    def verdict(self) -> Verdict:
        tested = self.validation
        findings = Findings(
            self.measured.ranking,
            self.measured.outcome,
            self.prepared.decisive,
            tested.periods,
            tested.ageing,
            tested.trials[0].hindsight,
        )
        return describe_verdict(findings, tested.split.time)

    @cached_property
    def inspection(self) -> Inspection:
        recipe = Recipe.of(self.options.learner, self.options.remedy)
        return Inspection(self.validation, self.predictor, recipe, self.options)

    def main_figures(self) -> dict[str, Any]:
        """What the model file keeps."""
        states = self.prepared.sample.states.counts
        return plain(
            {
                "rows": sum(states.values()),
                "positives": states["positive"],
                "verdict": self.verdict.headline,
                "metrics": performance.metric_figures(self.measured.ranking),
                "operating_point": self.measured.outcome and self.measured.outcome.point,
                "ageing": self.validation.ageing,
                "left_out": self.prepared.left_out,
                "run": self.run,
            }
        )

    @cached_property
    def report(self) -> Report:
        sample = self.prepared.sample
        parts = [*self._test_parts(), *self._model_parts()]
        return Report(
            f"Model of {sample.names[role.LABEL]}",
            f"{sample.table.name}: {subtitle(self.measured)}. Learner: {self.learner}",
            [section for sections, _ in parts for section in sections if section],
            {key: value for _, figures in parts for key, value in figures.items()},
        )

    def _test_parts(self) -> Iterator[Part]:
        """How the model was tested, and how it did."""
        validation, measured, held_back = self.validation, self.measured, self.prepared.held_back
        ranking, outcome = measured.ranking, measured.outcome
        yield [verdict_section(self.verdict, ranking, outcome)], {"verdict": self.verdict.headline}
        remarks = [f"{plural(held_back, 'row')} of the challenge set stayed out."]
        labels = labels_section(measured, remarks if self.options.challenge else [])
        sample = self.prepared.sample
        notes = [*sample.table.notes, *dependence_notes(self.prepared.dependence, sample)]
        yield [labels], label_figures(measured) | {"notes": notes, "challenge_rows": held_back}
        yield [split_section(validation.split)], {"split": validation.split}
        dependence = self.prepared.dependence, validation.levels, validation.set_apart
        yield dependence_section(*dependence), {"dependence": dependence_figures(*dependence)}
        periods, ageing = validation.periods, validation.ageing
        over_time = backtest_section(periods, ageing, validation.split.time) if periods else None
        yield [over_time], {"periods": periods, "ageing": ageing}
        figures = performance.performance_figures(ranking, outcome)
        figures["rule"] = figures["rule"] or performance.rule_figures(measured.rule)
        operating = performance.operating_section(outcome) if outcome else None
        yield [operating, performance.curves_section(ranking, outcome)], figures
        curve = analyse_decisions(ranking)
        yield [decision_curve_section(curve) if curve else None], {"decision_curve": curve}
        yield pacing_sections(measured.pacing[1]), {"pacing": measured.pacing[1]}
        yield evidence_sections(measured), {}
        exposure = measure_exposure(measured, self.predictor)
        yield [exposure_section(exposure) if exposure else None], {"exposure": exposure}

    def _model_parts(self) -> Iterator[Part]:
        """What the saved model learned, and from what."""
        prepared, seen, comparison = self.prepared, self.inspection, self.comparison
        history = history_summary(prepared.sample)
        yield history_sections(history), {"history": history_figures(history)}
        dates = [column.name for column in self.predictor.features.columns if column.kind == "date"]
        doubts = prepared.left_out, prepared.suspects
        features = features_section(seen.importance, dates, *doubts, seen.importance_by_fold)
        yield [features], {"features": seen.importance, "features_by_fold": seen.importance_by_fold}
        yield [], {"left_out": prepared.left_out, "suspicious": prepared.suspects}
        yield [effects_section(seen.effects)], {"effects": seen.effects}
        compared = comparison and comparison.figures
        yield (
            comparison.sections if comparison else [],
            {"learner": self.learner, "comparison": compared},
        )
        equation = seen.equation
        yield [equation_section(equation) if equation else None], {"equation": equation}
        yield [outcome_section(seen.rows_by_outcome)], {"rows_by_outcome": seen.rows_by_outcome}
        size = sample_size_section(seen.adequacy, seen.learning_curve, seen.curve_has_trees)
        yield [size], {"sample_size": seen.adequacy, "learning_curve": seen.learning_curve}
        stated = methods(
            prepared, self.validation.split, self.predictor, self.options, self.measured.rule
        )
        table = prepared.sample.table
        notes = [note for note in table.notes if note not in table.parse_errors.values()]
        yield [methods_section(stated), provenance_section(self.run, notes)], {"run": self.run}
