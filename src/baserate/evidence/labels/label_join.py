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
from baserate.tables import RoleTable, Rows, collect, open_table, open_with_roles, role, with_local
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
) -> tuple[RoleTable, LabelJoin | None]:
    """`open_with_roles`, with the labels from `options.labels` if that is given."""
    if options.labels is None:
        return open_with_roles(source, options, needed=needed, **reading), None
    if options.id is None or options.target is None:
        raise InputError("--labels joins a target by a key. Name them with --target and --id.")
    second, carried = _open_second(options)
    role_table = open_with_roles(
        source, replace(options, target=None, **carried), needed=needed, **reading
    )
    if second.time_zone and role_table.time_zone not in (None, second.time_zone):
        second, _ = _open_second(replace(options, time_zone=role_table.time_zone))
    lines = collect(second.rows.select(*second.names))
    if role.LABEL not in lines or (second.positive is None and not second.blanks):
        # A bare list of ids, or one with a single word such as "chargeback", lists the events.
        lines, second.positive = lines.with_columns(pl.lit(True).alias(role.LABEL)), "listed"
    labels = _one_line_each(lines)
    unlisted = options.unlisted or ("negative" if lines[role.LABEL].all() else "unknown")
    join = _count(role_table, lines, labels, unlisted)
    joined = replace(
        role_table,
        rows=_joined(role_table, labels, unlisted),
        names={role.LABEL: options.target} | second.names | role_table.names,
        positive=second.positive,
        positives=int(labels[role.LABEL].sum()) - join.unmatched_positives,
        blanks=join.unlisted_rows * (unlisted == "unknown"),
    )
    return joined, join


def parsed_once(role_table: RoleTable) -> RoleTable:
    """For a command of many passes: store a large text file's rows, to parse them only once."""
    if role_table.table.in_memory or not role_table.table.is_text:
        return role_table
    return replace(role_table, rows=persist(role_table.rows))


def _open_second(options: LabelledTable) -> tuple[RoleTable, dict[str, Any]]:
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
    second = open_with_roles(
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


def _count(
    role_table: RoleTable, lines: pl.DataFrame, labels: pl.DataFrame, unlisted: str
) -> LabelJoin:
    listed = with_local(role_table.rows.select(role.ID), labels[[role.ID]], role.ID)
    matched = collect(listed.group_by(role.ID).agg(nw.len()))
    if matched.is_empty():
        first = collect(role_table.rows.select(role.ID).head(1)).item()
        raise InputError(
            f"No id in the labels file matches a row. It has ids such as {labels[role.ID][0]!r}, "
            f"and {role_table.table.name} has {first!r}. Write them alike, or name another --id."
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
        unlisted_rows=role_table.table.height - int(matched["len"].sum()),
        unlisted=unlisted,
    )


def _joined(role_table: RoleTable, labels: pl.DataFrame, unlisted: str) -> Rows:
    rows = with_local(
        role_table.rows, labels.with_columns(pl.lit(True).alias(_LISTED)), role.ID, "left"
    )
    if unlisted == "negative":
        label = nw.when(nw.col(_LISTED)).then(nw.col(role.LABEL)).otherwise(False)
        rows = rows.with_columns(label.alias(role.LABEL))
    if role.REVIEWED in labels:
        rows = rows.with_columns(nw.col(role.REVIEWED).fill_null(False))
    return rows.drop(_LISTED)
