"""Labels that come in a table of their own, joined by id."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import polars as pl

from baserate.errors import InputError
from baserate.options.commands import AuditOptions, DatasetOptions
from baserate.options.data import Columns
from baserate.options.labels import Labels
from baserate.options.monitoring import MonitorOptions
from baserate.options.reading import Reading
from baserate.tables import Cases, Rows, collect, open_cases, open_table, role, with_local
from baserate.tables.engines.operations import persist
from baserate.tables.kinds import LABEL, NUMBER, TEXT, TIME

# The options whose columns the labels file may hold, and what each must contain.
_CARRIED = {"target": LABEL, "known_at": TIME, "reviewed": LABEL, "review_probability": NUMBER}
_LISTED = role.PREFIX + "listed"
LabelledTable = AuditOptions | DatasetOptions | MonitorOptions


@dataclass(frozen=True, kw_only=True)
class _LabelFile(Columns, Labels, Reading):
    """How the second table is read. Its layout need not be that of the first."""


@dataclass(frozen=True)
class LabelJoin:
    """How the `lines` of the labels file met the rows, and what an `unlisted` row is taken as."""

    lines: int
    keys: int
    duplicate_keys: int
    conflicting_keys: int
    unmatched_keys: int
    unmatched_positives: int
    unlisted_rows: int
    unlisted: str


def open_labelled(
    source: object, options: LabelledTable, *, needed: Collection[str] = (), **reading: Any
) -> tuple[Cases, LabelJoin | None]:
    """`open_cases`, with the labels from `options.labels` if that is given."""
    if options.labels is None:
        return open_cases(source, options, needed=needed, **reading), None
    if options.id is None or options.target is None:
        raise InputError("--labels joins a target by a key. Name them with --target and --id.")
    second, carried = _open_second(options)
    cases = open_cases(source, replace(options, target=None, **carried), needed=needed, **reading)
    if second.time_zone and cases.time_zone not in (None, second.time_zone):
        second, _ = _open_second(replace(options, time_zone=cases.time_zone))
    lines = collect(second.rows.select(*second.names))
    if role.LABEL not in lines or (second.positive is None and not second.blanks):
        # A bare list of ids, or one with a single word such as "chargeback", lists the events.
        lines, second.positive = lines.with_columns(pl.lit(True).alias(role.LABEL)), "listed"
    labels = _one_line_each(lines)
    unlisted = options.unlisted or ("negative" if lines[role.LABEL].all() else "unknown")
    join = _count(cases, lines, labels, unlisted)
    joined = replace(
        cases,
        rows=_joined(cases, labels, unlisted),
        names={role.LABEL: options.target} | second.names | cases.names,
        positive=second.positive,
        positives=int(labels[role.LABEL].sum()) - join.unmatched_positives,
        blanks=join.unlisted_rows * (unlisted == "unknown"),
    )
    return joined, join


def parsed_once(cases: Cases) -> Cases:
    """For a command of many passes: store a large text file's rows, to parse them only once."""
    if cases.table.in_memory or not cases.table.is_text:
        return cases
    return replace(cases, rows=persist(cases.rows))


def _open_second(options: LabelledTable) -> tuple[Cases, dict[str, Any]]:
    """The labels file, and the options that it answers, which the first table then need not."""
    given = options.given()
    named = {name: given[name] for name in _CARRIED if given.get(name)}
    kinds = {column: _CARRIED[name] for name, column in named.items()} | {given["id"]: TEXT}
    clock: dict[str, Any] = {"time_zone": options.time_zone, "date_order": options.date_order}
    table = open_table(options.labels, Reading(**clock), kinds=kinds)
    held = {name: column for name, column in named.items() if table.find(column)}
    if "target" not in held and len(table.columns) > len(held) + 1:
        # Its other columns might say that a row is negative, so it cannot pass as a list of events.
        table.column(given["target"], "target")
    second = open_cases(
        table, _LabelFile(id=options.id, positive=options.positive, **held, **clock)
    )
    return second, {name: None for name in held if name != "target"}


def _one_line_each(lines: pl.DataFrame) -> pl.DataFrame:
    """An event outranks a line that says there was none, and the earliest date wins."""
    order = {role.LABEL: True} | ({role.KNOWN_AT: False} if role.KNOWN_AT in lines else {})
    ranked = lines.sort(
        list(order), descending=list(order.values()), nulls_last=True, maintain_order=True
    )
    return ranked.unique(role.ID, keep="first", maintain_order=True)


def _count(cases: Cases, lines: pl.DataFrame, labels: pl.DataFrame, unlisted: str) -> LabelJoin:
    listed = with_local(cases.rows.select(role.ID), labels[[role.ID]], role.ID)
    matched = collect(listed.group_by(role.ID).agg(nw.len()))
    if matched.is_empty():
        first = collect(cases.rows.select(role.ID).head(1)).item()
        raise InputError(
            f"No id in the labels file matches a row. It has ids such as {labels[role.ID][0]!r}, "
            f"and {cases.table.name} has {first!r}. Write them alike, or name another --id."
        )
    unmatched = labels.join(matched, role.ID, "anti")
    keys = lines.group_by(role.ID).agg(
        pl.len(), outcomes=pl.col(role.LABEL).drop_nulls().n_unique()
    )
    return LabelJoin(
        lines=lines.height,
        keys=labels.height,
        duplicate_keys=int((keys["len"] > 1).sum()),
        conflicting_keys=int((keys["outcomes"] > 1).sum()),
        unmatched_keys=unmatched.height,
        unmatched_positives=int(unmatched[role.LABEL].sum()),
        unlisted_rows=cases.table.height - int(matched["len"].sum()),
        unlisted=unlisted,
    )


def _joined(cases: Cases, labels: pl.DataFrame, unlisted: str) -> Rows:
    rows = with_local(cases.rows, labels.with_columns(pl.lit(True).alias(_LISTED)), role.ID, "left")
    if unlisted == "negative":
        label = nw.when(nw.col(_LISTED)).then(nw.col(role.LABEL)).otherwise(False)
        rows = rows.with_columns(label.alias(role.LABEL))
    if role.REVIEWED in labels:
        rows = rows.with_columns(nw.col(role.REVIEWED).fill_null(False))
    return rows.drop(_LISTED)
