"""`monitor`: what has changed since a date, and why."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils import progress
from baserate.errors import InputError
from baserate.evidence.labels.label_join import open_labelled, parsed_once
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE, label_states
from baserate.evidence.provenance import provenance
from baserate.evidence.score_columns import FLAG, SCORE, with_answers
from baserate.monitoring.aggregates import AFTER, SOURCE, Aggregates
from baserate.monitoring.aggregation import Scope, aggregate
from baserate.monitoring.alarms import Alarm
from baserate.monitoring.result import Cause, MonitoringResult, analyse
from baserate.options.base import flag
from baserate.options.config import takes
from baserate.options.monitoring import MonitorOptions
from baserate.options.reading import Reading
from baserate.report.document import Report, Reported
from baserate.report.sections.monitor import monitor_report
from baserate.tables import Cases, refuse_synthetic, role
from baserate.tables.engines.operations import hstack
from baserate.workflow.challenge_models import as_model, unchecked_scoring

if TYPE_CHECKING:
    from baserate.workflow.model import Model

_ABOUT_LABELS = ("known_at", "reviewed", "review_probability")


@dataclass(repr=False)
class Monitoring(Reported):
    """What `monitor` found. It prints as a summary, and shows as a page in a notebook.

    Attributes:
        result: Every figure. The properties below are its main parts.
        notes: Remarks on how the table was read.
    """

    result: MonitoringResult
    cases: Cases
    source: Any
    options: MonitorOptions
    notes: list[str]

    @property
    def causes(self) -> list[str]:
        """The causes that the evidence shows: volume, mix, backfill, review_policy, incidence."""
        return self.result.causes

    @property
    def breakdown(self) -> dict[str, Cause]:
        """The verdict and the size of each of the five."""
        return self.result.breakdown

    @property
    def alarms(self) -> list[Alarm]:
        """What should stop a scheduled check. The list is empty when all is well."""
        return self.result.alarms

    @property
    def periods(self) -> pl.DataFrame:
        """A row for each period: its rows, positives and rates, and the model's figures."""
        return self.result.summaries.periods

    @property
    def slices(self) -> pl.DataFrame:
        """The same figures for each slice, before and after the date."""
        return self.result.summaries.slices

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        """The report, to print or to save as HTML or JSON."""
        run = provenance("monitor", self.source, self.cases.table, self.options)
        event = f"{self.cases.names[role.LABEL]} = {self.cases.positive}"
        return monitor_report(self.result, self.cases.table.name, event, self.notes, run)


@takes(MonitorOptions)
def monitor(table: Any, options: MonitorOptions) -> Monitoring:
    """Split the change in positives since a date into its causes, and raise any alarms.

    Rows before `since` are the baseline. `target`, `time` and `since` are required.

    Parameters:
        table: A path or a frame, with the rows from both sides of the date.

    Returns:
        The causes of the change, the alarms, the figures by period and slice, and the report.

    Examples:
        >>> from baserate.datasets import card_transactions
        >>> cards = card_transactions(40_000, traffic=2).table
        >>> monitor(cards, target="fraud", time="ts", since="2024-07-01").causes
        ['volume']
    """
    with progress.task("Monitoring", 2) as advance:
        cases, aggregates, inputs, notes = read_aggregates(table, options)
        advance(1)
        stated = inputs if options.model is not None else [cases.names.get(role.AMOUNT)]
        excuse = partial(_follows_outcome, aggregates, stated)
        found = analyse(aggregates, inputs, excuse, options.period, options.seed)
    return Monitoring(found, cases, table, options, notes + cases.table.notes)


def read_aggregates(
    table: Any, options: MonitorOptions
) -> tuple[Cases, Aggregates, list[str], list[str]]:
    """Open and reduce the table. Also return the input columns to watch, and any notes."""
    needed = {"target": options.target, "time": options.time, "since": options.since}
    for name, given in needed.items():
        if given is None:
            raise InputError(f"Monitoring needs --target, --time and --since. Pass {flag(name)}.")
    if options.model is not None and (options.score or options.flag or options.cutoff is not None):
        raise InputError("--model makes the scores and flags. Drop --score, --flag and --cutoff.")
    if options.cutoff is not None and options.score is None:
        raise InputError("--cutoff needs the scores. Name their column with --score.")
    model = None if options.model is None else as_model(options.model)
    kinds = {options.score: "number"} if options.score else {}
    cases, _ = open_labelled(table, options, kinds=kinds)
    refuse_synthetic(cases.table)
    since, first = cases.moment(options.since, "since"), None
    if options.baseline_from is not None:
        first = cases.moment(options.baseline_from, "baseline_from")
    inputs = _inputs(cases, options, model)
    _add_columns(cases, table, options, model)
    scope = Scope(since, first, cases.by, inputs, cases.blanks > 0, options.seed)
    aggregates = aggregate(label_states(parsed_once(cases), options), scope)
    return cases, aggregates, inputs, [*_unnamed_columns(cases), *_trained_on(aggregates, model)]


def _inputs(cases: Cases, options: MonitorOptions, model: "Model | None") -> list[str]:
    """The model's features or, without a model, every column that has no other part to play."""
    table = cases.table
    named = (options.score, options.flag, options.source, *_ABOUT_LABELS)
    taken = {*cases.ignore, *(table.find(name) for name in named if name)}
    taken |= {name for part, name in cases.names.items() if part != role.AMOUNT}
    used = table.columns if model is None else [table.find(name) for name in model.features]
    return [name for name in table.columns if name in used and name not in taken]


def _add_columns(cases: Cases, source: Any, options: MonitorOptions, model: "Model | None") -> None:
    if options.source:
        column = nw.col(cases.table.column(options.source, "source"))
        cases.rows = cases.rows.with_columns(column.alias(SOURCE))
    if options.score or options.flag:
        given = {SCORE: options.score, FLAG: options.flag or options.cutoff is not None}
        lacking = [name for name, named in given.items() if not named]
        cases.rows = with_answers(cases.table, cases.rows, options).drop(lacking)
    elif model is not None:
        reading = options.values_of(Reading)
        decided = unchecked_scoring(model, source, **reading | {"time_zone": None}).decided
        answers = {SCORE: nw.col("probability"), FLAG: nw.col("flag") == 1}
        cases.rows = hstack(cases.rows, decided.select(role.ROW, **answers))


def _follows_outcome(aggregates: Aggregates, stated: Sequence[str | None], alarm: Alarm) -> bool:
    """A column that records the outcome moves with the labels, and is no input.

    One that merely predicts it very well may be an input, so it still counts if it breaks.
    """
    if alarm.column is None or alarm.column in stated:
        return False
    from baserate.features.leakage import find_leaks

    negative = pl.col(STATE).is_in([State.CONFIRMED_NEGATIVE, State.PRESUMED_NEGATIVE])
    events = aggregates.examples.select(aggregates.examples[alarm.column])
    others = aggregates.sample.filter(negative, ~pl.col(AFTER))[alarm.column].to_frame()
    cells = pl.concat([events, others])
    leaks = find_leaks(cells, np.arange(cells.height) < events.height)
    return bool(leaks.outcomes or (leaks.suspects and alarm.kind in ("size", "lost_levels")))


def _unnamed_columns(cases: Cases) -> list[str]:
    notes = []
    for name in _ABOUT_LABELS:
        if not cases.has(role.PREFIX + name) and (column := cases.table.find(name)):
            notes.append(
                f"The column {column!r} was not used. Pass {flag(name)} {column} if it fits."
            )
    return notes


def _trained_on(aggregates: Aggregates, model: "Model | None") -> list[str]:
    if model is None or not model.fingerprints.find(aggregates.sample).counts["content"]:
        return []
    return [
        "The model was trained on some of these rows, where its precision and recall flatter it."
    ]
