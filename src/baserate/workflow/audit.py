"""`audit`: what a table's labels can and cannot show, before any model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from baserate._utils import progress
from baserate._utils.formatting import plural
from baserate.errors import InputError
from baserate.evidence.labels import rarity
from baserate.evidence.labels.gaps import Gap, label_gaps
from baserate.evidence.labels.integrity import IntegrityFinding, check_rows, rows_to_look_at
from baserate.evidence.labels.label_join import LabelJoin, open_labelled, parsed_once
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.late import LateLabels, late_labels
from baserate.evidence.labels.rarity import rates_by_unit
from baserate.evidence.labels.states import LabelStates, label_states
from baserate.evidence.labels.stray_dates import credible_span
from baserate.evidence.labels.timeline import Timeline, timeline
from baserate.evidence.review.propensity import Propensities, propensities
from baserate.evidence.review.sample import ReviewSample, design_review, review_by_score
from baserate.evidence.review.weighting import ReviewWeighted, review_weighted, weighted_for_review
from baserate.evidence.slicing.bands import with_bands
from baserate.evidence.slicing.sample_size import collection_plan
from baserate.evidence.slicing.slices import Slices, slices
from baserate.evidence.tallies import ROWS
from baserate.options.commands import AuditOptions
from baserate.options.config import takes
from baserate.report.blocks import Bullets, Section
from baserate.report.document import Report, Reported
from baserate.report.sections import audit as sections
from baserate.report.sections.integrity import integrity_figures, integrity_section
from baserate.report.sections.labels import state_figures, states_section
from baserate.report.sections.late import late_figures, late_section
from baserate.report.sections.review import propensity_section, review_section
from baserate.report.sections.slices import slice_figures, slices_section
from baserate.stats import Estimate
from baserate.tables import RoleTable, refuse_synthetic, role


@dataclass(repr=False)
class Audit(Reported):
    """The findings of an audit. Lists of rows are drawn only when they are asked for."""

    role_table: RoleTable
    options: AuditOptions
    labels: LabelStates
    join: LabelJoin | None
    rates: dict[str, Estimate]
    slices: Slices
    timeline: Timeline | None
    late: LateLabels | None
    review: ReviewWeighted | None
    review_by_score: pl.DataFrame | None
    propensities: Propensities | None
    findings: list[IntegrityFinding]
    gaps: list[Gap]
    rarity: dict[str, rarity.Rarity]
    plan: pl.DataFrame
    sample: ReviewSample

    @property
    def states(self) -> dict[str, int]:
        """The number of rows in each label state."""
        return self.labels.counts

    def review_sample(self) -> pl.DataFrame:
        """Unverified rows to review, with `review_probability` and `review_stratum`."""
        return self.sample.draw(self.role_table.table)

    def problem_rows(self) -> Any:
        """A lazy frame of the rows that failed a check: `row` (from 1), `id` and `check`."""
        return rows_to_look_at(self.role_table, self.findings).to_native()

    def row_states(self) -> Any:
        """A lazy frame of every row's `state`, the date it `matures_on`, and if it is `usable`."""
        return self.labels.listing().to_native()

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        periods = self.timeline.periods(self.slices.design_effect) if self.timeline else None
        rows, positives = sum(self.states.values()), self.states[State.POSITIVE.key]
        subtitle = (
            f"{plural(rows, 'row')}, {plural(positives, 'positive')} "
            f"({self.role_table.names[role.LABEL]} = {self.role_table.positive})"
        )
        figures = {"rows": rows, "positives": positives, **self._figures(periods)}
        return Report(
            f"Audit of {self.role_table.table.name}", subtitle, self._sections(periods), figures
        )

    def _sections(self, periods: pl.DataFrame | None) -> list[Section]:
        period = self.timeline.period if self.timeline else ""
        searched = self.timeline is not None or bool(self.slices.columns)
        closed_only = any(found.check == "closed_only" and found.rows for found in self.findings)
        notes = self.role_table.table.notes
        reviews = self.labels.labelling.has_reviews or "review_size" in self.options.given()
        parts = [
            sections.rates_section(
                self.rates, self.role_table.names, self.review, self.labels, self.slices
            ),
            sections.rarity_section(self.rarity, self.labels),
            states_section(self.labels, periods, period, self.late.filling if self.late else []),
            integrity_section(self.findings, self.gaps, self.join, searched),
            self.late and late_section(self.late, period, closed_only),
            self.review and review_section(self.review, periods, self.review_by_score),
            self.propensities and propensity_section(self.propensities),
            slices_section(self.slices, note_bursts=False) if self.slices.table.height else None,
            sections.plan_section(self.plan, self.sample.strata if reviews else None, self.slices),
            Section("Notes on the file", [Bullets(notes, brief=True)]) if notes else None,
        ]
        return [part for part in parts if isinstance(part, Section)]

    def _figures(self, periods: pl.DataFrame | None) -> dict[str, Any]:
        return {
            "positive": self.role_table.positive,
            **state_figures(self.labels),
            "rates": self.rates,
            "rarity": sections.rarity_figures(self.rarity, self.labels),
            "integrity": integrity_figures(self.findings, self.gaps),
            "join": self.join,
            "periods": periods,
            "late_labels": self.late and late_figures(self.late),
            "review": self.review,
            "review_by_score": self.review_by_score,
            "propensities": self.propensities,
            **slice_figures(self.slices),
            "collection_plan": self.plan,
            "review_sample": self.sample.strata.select(
                "stratum", "rows", "sampled", "review_probability"
            ),
            "notes": self.role_table.table.notes,
            "options": {
                name: value for name, value in self.options.given().items() if name != "labels"
            },
        }


@takes(AuditOptions)
def audit(table: Any, options: AuditOptions) -> Audit:
    """Count the label states, find what makes the event rare, and plan what to collect.

    Returns:
        The findings. They print as a summary, and have `report`, `states`, `rates`, `slices`,
        `review_sample()`, `problem_rows()` and `row_states()`.

    Examples:
        >>> from baserate.datasets import card_transactions
        >>> cards = card_transactions(5_000).table
        >>> found = audit(cards, target="fraud", time="ts", known_at="known_at", maturity="60d")
        >>> sum(found.states.values()), found.rarity["outcome"].shown
        (5000, True)
    """
    needed = [*options.critical_columns(), *filter(None, [options.score])]
    role_table, join = open_labelled(table, options, needed=needed)
    refuse_synthetic(role_table.table)
    score, role_table = _score_column(role_table, options), parsed_once(role_table)
    with progress.task("Auditing", 4) as advance:
        unweighted = label_states(role_table, options)
        review, states = review_weighted(unweighted.rows), weighted_for_review(unweighted)
        sliced = slices(states.rows.drop(_apart(role_table, options)), role_table.by, options)
        advance(1)
        line, positives = timeline(states), states.positives()
        if line and line.ticks[ROWS].sum() < sum(states.counts.values()):
            credible_span(role_table)  # For its note on the rows that the timeline leaves out.
        rates = rates_by_unit(states, sliced, positives)
        late = late_labels(states, line, positives, options.seed)
        advance(1)
        gaps = label_gaps(states, line, late, sliced, positives)
        findings = check_rows(role_table, states)
        banded = replace(states, rows=with_bands(states.rows, sliced.bands))
        advance(1)
        return Audit(
            role_table=role_table,
            options=options,
            labels=states,
            join=join,
            rates=rates,
            slices=sliced,
            timeline=line,
            late=late,
            review=review,
            review_by_score=review_by_score(states, score) if score and review else None,
            propensities=propensities(banded, role_table.by, options.population),
            findings=findings,
            gaps=gaps,
            rarity={
                "outcome": rarity.outcome_rarity(rates["rows"], review),
                "exposure": rarity.exposure_rarity(states),
                "measurement": rarity.measurement_rarity(states, review, late, gaps),
                "slice": rarity.slice_rarity(sliced),
                "definition": rarity.definition_rarity(rates),
            },
            plan=collection_plan(sliced, sum(states.usable_counts.values())),
            sample=design_review(states, sliced, score, options.review_size, options.seed),
        )


def _apart(role_table: RoleTable, options: AuditOptions) -> list[str]:
    """The columns that say nothing of which rows belong together."""
    slicing = {*role_table.by, *map(role_table.table.find, options.critical_columns())}
    return [name for name in {*role_table.ignore, role_table.names.get(role.ID)} - slicing if name]


def _score_column(role_table: RoleTable, options: AuditOptions) -> str | None:
    if options.score is None:
        return None
    column = role_table.table.column(options.score, "score")
    if not role_table.rows.collect_schema()[column].is_numeric():
        raise InputError(f"--score must name a column of numbers, and {column!r} is not one.")
    return column
