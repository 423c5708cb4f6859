"""The record of one fit, and the report that is made from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from baserate._utils.formatting import plural
from baserate.evidence.provenance import Provenance
from baserate.evidence.validation.verdict import Findings
from baserate.models.candidates import Recipe
from baserate.models.inference.predictor import PlainPredictor
from baserate.options.commands import FitOptions
from baserate.report.blocks import Verdict
from baserate.report.document import Report
from baserate.report.render.json import plain
from baserate.report.sections import performance
from baserate.report.sections.backtest import backtest_section
from baserate.report.sections.dependence import dependence_figures, dependence_section
from baserate.report.sections.effects import effects_section
from baserate.report.sections.history import history_figures, history_sections
from baserate.report.sections.provenance import provenance_section
from baserate.report.sections.specification import (
    equation_section,
    methods_section,
    sample_size_section,
)
from baserate.report.sections.training import features_section, split_section
from baserate.report.sections.verdict import describe_verdict, verdict_section
from baserate.tables import role
from baserate.workflow.history import history_summary
from baserate.workflow.inspection import Inspection
from baserate.workflow.measurement import Measurement
from baserate.workflow.preparation import Prepared
from baserate.workflow.reports.measurement import (
    evidence_sections,
    label_figures,
    labels_section,
    subtitle,
)
from baserate.workflow.reports.methods import methods
from baserate.workflow.validation import Validation

if TYPE_CHECKING:
    from baserate.workflow.compare import Comparison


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
        prepared, measured, inspected = self.prepared, self.measured, self.inspection
        ranking, outcome, table = measured.ranking, self.measured.outcome, prepared.sample.table
        split, periods, ageing = (
            self.validation.split,
            self.validation.periods,
            self.validation.ageing,
        )
        dates = [column.name for column in self.predictor.features.columns if column.kind == "date"]
        held_back = [f"{plural(prepared.held_back, 'row')} of the challenge set stayed out."]
        notes = [note for note in table.notes if note not in table.parse_errors.values()]
        dependence = prepared.dependence, self.validation.levels, self.validation.set_apart
        history = history_summary(prepared.sample)
        sections = [
            verdict_section(self.verdict, ranking, outcome),
            labels_section(measured, held_back if self.options.challenge else []),
            split_section(split),
            *dependence_section(*dependence),
            *([backtest_section(periods, ageing, split.time)] if periods else []),
            *([performance.operating_section(outcome)] if outcome else []),
            performance.curves_section(ranking, outcome),
            *evidence_sections(measured),
            *history_sections(history),
            features_section(
                inspected.importance,
                dates,
                prepared.left_out,
                prepared.suspects,
                inspected.importance_by_fold,
            ),
            effects_section(inspected.effects),
            *(self.comparison.sections if self.comparison else []),
            *([equation_section(inspected.equation)] if inspected.equation else []),
            sample_size_section(
                inspected.adequacy, inspected.learning_curve, inspected.curve_has_trees
            ),
            methods_section(methods(prepared, split, inspected.recipe, measured.rule)),
            provenance_section(self.run, notes),
        ]
        figures = {
            "verdict": self.verdict.headline,
            **label_figures(measured),
            **performance.performance_figures(ranking, outcome),
            "split": split,
            "dependence": dependence_figures(*dependence),
            "periods": periods,
            "ageing": ageing,
            "history": history_figures(history),
            "features": inspected.importance,
            "features_by_fold": inspected.importance_by_fold,
            "effects": inspected.effects,
            "equation": inspected.equation,
            "sample_size": inspected.adequacy,
            "learning_curve": inspected.learning_curve,
            "left_out": prepared.left_out,
            "suspicious": prepared.suspects,
            "learner": self.learner,
            "comparison": self.comparison and self.comparison.figures,
            "challenge_rows": prepared.held_back,
            "run": self.run,
        }
        figures["rule"] = figures["rule"] or performance.rule_figures(measured.rule)
        title = f"Model of {prepared.sample.names[role.LABEL]}"
        return Report(
            title,
            f"{table.name}: {subtitle(measured)}. Learner: {self.learner}",
            sections,
            figures,
        )
