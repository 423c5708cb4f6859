"""`monitor`: what has changed since a date, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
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
from baserate.monitoring.alarms import Alarm
from baserate.monitoring.queries import Scope, gather
from baserate.monitoring.result import Cause, MonitoringResult, account
from baserate.options.base import flag
from baserate.options.config import takes
from baserate.options.monitoring import MonitorOptions
from baserate.options.reading import Reading
from baserate.report.document import Report, Reported
from baserate.report.sections.monitor import monitor_report
from baserate.tables import Cases, refuse_synthetic, role
from baserate.tables.engines.operations import hstack
from baserate.workflow.challenge_models import unchecked_scoring

if TYPE_CHECKING:
    from baserate.workflow.model import Model

_ABOUT_LABELS = ("known_at", "reviewed", "review_probability")


@dataclass(repr=False)
class Monitoring(Reported):
    """What changed. `account` has every figure, and the other members are its main parts."""

    account: MonitoringResult
    cases: Cases
    source: Any
    options: MonitorOptions
    notes: list[str]

    @property
    def causes(self) -> list[str]:
        """Those that the evidence shows, out of volume, mix, backfill, review_policy, incidence."""
        return self.account.causes

    @property
    def breakdown(self) -> dict[str, Cause]:
        """The verdict and the size of each of the five."""
        return self.account.breakdown

    @property
    def alarms(self) -> list[Alarm]:
        return self.account.alarms

    @property
    def periods(self) -> pl.DataFrame:
        return self.account.summaries.periods

    @property
    def slices(self) -> pl.DataFrame:
        return self.account.summaries.slices

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        run = provenance("monitor", self.source, self.cases.table, self.options)
        event = f"{self.cases.names[role.LABEL]} = {self.cases.positive}"
        return monitor_report(self.account, self.cases.table.name, event, self.notes, run)


@takes(MonitorOptions)
def monitor(table: Any, options: MonitorOptions) -> Monitoring:
    """Split the change in positives since a date into its causes, and raise any alarms.

    >>> from baserate.datasets import card_transactions
    >>> cards = card_transactions(40_000, traffic=2).table
    >>> monitor(cards, target="fraud", time="ts", since="2024-07-01").causes
    ['volume']
    """
    with progress.task("Monitoring", 2) as advance:
        cases, history, inputs, notes = read_history(table, options)
        advance(1)
        stated = inputs if options.model is not None else [cases.names.get(role.AMOUNT)]
        excuse = partial(_follows_outcome, history, stated)
        found = account(history, inputs, excuse, options.period, options.seed)
    return Monitoring(found, cases, table, options, notes + cases.table.notes)


def read_history(
    table: Any, options: MonitorOptions
) -> tuple[Cases, Aggregates, list[str], list[str]]:
    """The opened table, its reduction, the input columns to watch, and notes for the reader."""
    for name in ("target", "time", "since"):
        if getattr(options, name) is None:
            raise InputError(f"Monitoring needs --target, --time and --since. Pass {flag(name)}.")
    if options.model is not None and (options.score or options.flag or options.cutoff is not None):
        raise InputError("--model makes the scores and flags. Drop --score, --flag and --cutoff.")
    if options.cutoff is not None and options.score is None:
        raise InputError("--cutoff needs the scores. Name their column with --score.")
    model = _load(options.model)
    kinds = {options.score: "number"} if options.score else {}
    cases, _ = open_labelled(table, options, kinds=kinds)
    refuse_synthetic(cases.table)
    since, first = cases.moment(options.since, "since"), None
    if options.baseline_from is not None:
        first = cases.moment(options.baseline_from, "baseline_from")
    inputs = _inputs(cases, options, model)
    _add_columns(cases, table, options, model)
    scope = Scope(since, first, cases.by, inputs, cases.blanks > 0, options.seed)
    history = gather(label_states(parsed_once(cases), options), scope)
    return cases, history, inputs, [*_unnamed_columns(cases), *_trained_on(history, model)]


def _load(model: Any) -> "Model | None":
    if model is None or hasattr(model, "fingerprints"):
        return model
    from baserate.workflow.model import load

    return load(model)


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
        reading = {one.name: getattr(options, one.name) for one in fields(Reading)}
        decided = unchecked_scoring(model, source, **reading | {"time_zone": None}).decided
        answers = {SCORE: nw.col("probability"), FLAG: nw.col("flag") == 1}
        cases.rows = hstack(cases.rows, decided.select(role.ROW, **answers))


def _follows_outcome(history: Aggregates, stated: Sequence[str | None], alarm: Alarm) -> bool:
    """A column that records the outcome moves with the labels, and is no input.

    One that merely predicts it very well may be an input, so it still counts if it breaks.
    """
    if alarm.column is None or alarm.column in stated:
        return False
    from baserate.features.leakage import find_leaks

    negative = pl.col(STATE).is_in([State.CONFIRMED_NEGATIVE, State.PRESUMED_NEGATIVE])
    events = history.examples.select(history.examples[alarm.column])
    others = history.sample.filter(negative, ~pl.col(AFTER))[alarm.column].to_frame()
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


def _trained_on(history: Aggregates, model: "Model | None") -> list[str]:
    if model is None or not model.fingerprints.find(history.sample).counts["content"]:
        return []
    return [
        "The model was trained on some of these rows, where its precision and recall flatter it."
    ]
