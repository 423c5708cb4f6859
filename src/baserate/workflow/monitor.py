"""`monitor`: what has changed since a date, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
import polars as pl

from baserate._utils import progress
from baserate.decisions import Costs
from baserate.errors import InputError
from baserate.evidence.labels.label_join import open_labelled, parsed_once
from baserate.evidence.labels.labelling import State
from baserate.evidence.labels.states import STATE, LabelStates, label_states
from baserate.evidence.labels.stray_dates import credible_span
from baserate.evidence.provenance import provenance
from baserate.evidence.score_columns import FLAG, SCORE, with_answers
from baserate.monitoring.aggregates import AFTER, FEE, SOURCE, STAKE, Aggregates
from baserate.monitoring.aggregation import Scope, aggregate
from baserate.monitoring.alarms import Alarm
from baserate.monitoring.drift import Drift, TrackedShare
from baserate.monitoring.performance.outcomes import TrainedModel
from baserate.monitoring.performance.verdict import Performance
from baserate.monitoring.result import Cause, MonitoringResult, analyse
from baserate.monitoring.tracked_shares import tracked_shares
from baserate.options.base import flag
from baserate.options.config import takes
from baserate.options.monitoring import MonitorOptions
from baserate.options.reading import Reading
from baserate.report.document import Report, Reported
from baserate.report.sections.monitor import monitor_report
from baserate.tables import RoleTable, refuse_synthetic, role
from baserate.tables.engines.operations import hstack, time_literal
from baserate.workflow.challenge_models import as_model, unchecked_scoring
from baserate.workflow.monitored_model import recognised_by, training_of, with_model_roles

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
    role_table: RoleTable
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
    def performance(self) -> Performance | None:
        """Whether the model has got worse, and what would mend it. None without scores or flags."""
        return self.result.performance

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
        run = provenance("monitor", self.source, self.role_table.table, self.options)
        event = f"{self.role_table.names[role.LABEL]} = {self.role_table.positive}"
        return monitor_report(self.result, self.role_table.table.name, event, self.notes, run)


@takes(MonitorOptions)
def monitor(table: Any, options: MonitorOptions) -> Monitoring:
    """Check a model and its data since a date, and explain any change in the positives.

    Rows before `since` are the baseline. `target` and `time` are required too, unless the `model`
    has them.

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
        opened = read_aggregates(table, options)
        advance(1)
        role_table, aggregates = opened.role_table, opened.aggregates
        stated = opened.inputs if options.model is not None else [role_table.names.get(role.AMOUNT)]
        excuse = partial(_follows_outcome, aggregates, [*stated, role_table.names.get(role.ENTITY)])
        found = analyse(
            aggregates, opened.tracked, opened.training, excuse, options.period, options.seed
        )
    return Monitoring(found, role_table, table, options, opened.notes + role_table.table.notes)


@dataclass(frozen=True)
class AggregatedTable:
    """An opened table, its aggregates, the columns to watch, and what a model file adds."""

    role_table: RoleTable
    aggregates: Aggregates
    inputs: list[str]
    training: TrainedModel
    notes: list[str]

    @property
    def tracked(self) -> list[TrackedShare]:
        return tracked_shares(self.aggregates, self.inputs, self.role_table.names.get(role.ENTITY))


def read_aggregates(table: Any, options: MonitorOptions) -> AggregatedTable:
    """Open the table, score it if there is a model, and reduce it."""
    model = None if options.model is None else as_model(options.model)
    options = with_model_roles(options, model) if model else options
    needed = {"target": options.target, "time": options.time, "since": options.since}
    for name, given in needed.items():
        if given is None:
            raise InputError(f"Monitoring needs --target, --time and --since. Pass {flag(name)}.")
    if options.model is not None and (options.score or options.flag or options.cutoff is not None):
        raise InputError("--model makes the scores and flags. Drop --score, --flag and --cutoff.")
    if options.cutoff is not None and options.score is None:
        raise InputError("--cutoff needs the scores. Name their column with --score.")
    if options.past is not None and not (model and model.history):
        raise InputError(
            "--past feeds a --model that was fitted with --history. For a longer baseline, add the "
            "earlier rows to the table."
        )
    costs = _costs(options, model)
    numbers = [*filter(None, [options.score]), *(costs.columns if costs else ())]
    role_table, _ = open_labelled(table, options, kinds=dict.fromkeys(numbers, "number"))
    refuse_synthetic(role_table.table)
    since, first = role_table.moment(options.since, "since"), None
    if options.baseline_from is not None:
        first = role_table.moment(options.baseline_from, "baseline_from")
    inputs, notes = _inputs(role_table, options, model), _unnamed_columns(role_table, model)
    _add_columns(role_table, table, options, model)
    if costs:
        role_table.rows = role_table.rows.with_columns(**_stakes(role_table, costs))
    keys = [role_table.names.get(role.ENTITY), *map(role_table.table.find, recognised_by(model))]
    scope = Scope(
        since,
        first,
        role_table.by,
        inputs,
        role_table.blanks > 0,
        options.seed,
        [*filter(None, keys)],
    )
    aggregates = aggregate(_without_strays(parsed_once(role_table), options, since), scope)
    training = TrainedModel() if model is None else training_of(model, aggregates, notes)
    return AggregatedTable(role_table, aggregates, inputs, training, notes)


def _without_strays(
    role_table: RoleTable, options: MonitorOptions, since: datetime | float
) -> LabelStates:
    """Leave out rows with a mistyped time, and read the labels as of the last credible date."""
    span, time = credible_span(role_table), nw.col(role.TIME)
    # A few rows that are all there is on one side of the date are meant.
    if span and span.strays and span.first < since <= span.last:  # type: ignore[operator]
        inside = (time >= time_literal(span.first)) & (time <= time_literal(span.last))
        role_table = replace(role_table, rows=role_table.rows.filter(inside))
    if span and options.as_of is None and role_table.has(role.KNOWN_AT):
        known = credible_span(role_table, role.KNOWN_AT)
        if known and known.strays and (last := max(span.last, known.last)) >= since:  # type: ignore[operator, type-var]
            options = replace(
                options, as_of=str(last.date() if isinstance(last, datetime) else last)
            )
    return label_states(role_table, options)


def _costs(options: MonitorOptions, model: "Model | None") -> Costs | None:
    """Take the costs that are given, else those of the model's rule, else the amounts alone."""
    given = options.miss_cost, options.false_alarm_cost, options.review_cost
    flags = model is not None or options.flag or options.cutoff is not None
    if given != (None, None, None):
        return Costs(options.miss_cost or options.amount, *given[1:]) if flags else None
    own = model.rule.objective.costs if model else None
    return own or (Costs(options.amount) if options.amount and flags else None)


def _stakes(role_table: RoleTable, costs: Costs) -> dict[str, nw.Expr]:
    """Charge every flag as a false alarm, and refund that with each catch: fees need no label."""

    def cost(given: float | str | None, option: str) -> nw.Expr:
        if not isinstance(given, str):
            return nw.lit(float(given or 0))
        role_table.table.require([column := role_table.table.column(given, option)])
        cells = nw.col(column).cast(nw.Float64)
        return nw.when(cells.is_finite() & (cells > 0)).then(cells).otherwise(0.0)

    false_alarm = cost(costs.false_alarm, "false_alarm_cost")
    return {
        STAKE: cost(costs.miss, "miss_cost") + false_alarm,
        FEE: cost(costs.review, "review_cost") + false_alarm,
    }


def _inputs(role_table: RoleTable, options: MonitorOptions, model: "Model | None") -> list[str]:
    """List the model's inputs or, without a model, every column that has no other part to play."""
    table = role_table.table
    named = (options.score, options.flag, options.source, *_ABOUT_LABELS)
    taken = {*role_table.ignore, *(table.find(name) for name in named if name)}
    taken |= {name for part, name in role_table.names.items() if part != role.AMOUNT}
    used = table.columns if model is None else [table.find(name) for name in model.columns]
    return [name for name in table.columns if name in used and name not in taken]


def _add_columns(
    role_table: RoleTable, source: Any, options: MonitorOptions, model: "Model | None"
) -> None:
    if options.source:
        column = nw.col(role_table.table.column(options.source, "source"))
        role_table.rows = role_table.rows.with_columns(column.alias(SOURCE))
    if options.score or options.flag:
        given = {SCORE: options.score, FLAG: options.flag or options.cutoff is not None}
        lacking = [name for name, named in given.items() if not named]
        role_table.rows = with_answers(role_table.table, role_table.rows, options).drop(lacking)
    elif model is not None:
        reading = options.values_of(Reading)
        decided = unchecked_scoring(model, source, options, **reading | {"time_zone": None}).decided
        answers = {SCORE: nw.col("probability"), FLAG: nw.col("flag") == 1}
        role_table.rows = hstack(role_table.rows, decided.select(role.ROW, **answers))


def _follows_outcome(aggregates: Aggregates, stated: Sequence[str | None], change: Drift) -> bool:
    """A column that records the outcome moves with the labels, and is no input.

    One that merely predicts it very well may be an input, so it still counts if it breaks.
    """
    if change.column is None or change.column in stated:
        return False
    from baserate.features.leakage import find_leaks

    negative = pl.col(STATE).is_in([State.CONFIRMED_NEGATIVE, State.PRESUMED_NEGATIVE])
    events = aggregates.examples.select(aggregates.examples[change.column])
    others = aggregates.sample.filter(negative, ~pl.col(AFTER))[change.column].to_frame()
    cells = pl.concat([events, others])
    leaks = find_leaks(cells, np.arange(cells.height) < events.height)
    return bool(
        leaks.outcomes
        or leaks.one_sided
        or (leaks.suspects and change.kind in ("size", "lost_levels", "zeros"))
    )


def _unnamed_columns(role_table: RoleTable, model: "Model | None") -> list[str]:
    notes, usual = [], {name: name for name in _ABOUT_LABELS}
    if model and model.schema.entity:
        usual["entity"] = model.schema.entity
    for name, called in usual.items():
        if not role_table.has(role.PREFIX + name) and (column := role_table.table.find(called)):
            notes.append(
                f"The column {column!r} was not used. Pass {flag(name)} {column} if it fits."
            )
    return notes
