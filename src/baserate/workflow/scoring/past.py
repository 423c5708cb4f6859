"""What feeds history beside the table itself: earlier rows, and the labels that have arrived."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate._utils.formatting import listed
from baserate.errors import BaserateWarning, InputError
from baserate.options.data import Columns
from baserate.options.reading import Reading
from baserate.tables import (
    RoleTable,
    Rows,
    Table,
    collect,
    open_table,
    open_with_roles,
    role,
    with_local,
)
from baserate.tables.engines.operations import on_spark
from baserate.tables.kinds import TEXT
from baserate.tables.names import shown
from baserate.tables.target import label_key
from baserate.workflow.scoring.schema import Schema

_LISTED, _LISTED_AT = role.PREFIX + "listed", role.PREFIX + "listed_at"
_FEWEST_EVENTS_TO_MISS = 20


def open_past(source: object, schema: Schema, reading: Reading, beside: Rows) -> RoleTable:
    """Open the earlier rows, which must be on the same engine as the rows `beside` them."""
    past = schema.open(source, reading, (), (role.TIME, role.ID))
    if on_spark(past.rows) != on_spark(beside):
        raise InputError("--past and the table must both be on Spark, or neither. Pass them alike.")
    return past


def past_rows(
    past: RoleTable,
    columns: Collection[str],
    labels: "LabelReader | None",
    listed_events: pl.DataFrame | None,
    events_due: float | None,
) -> Rows:
    """Select `columns` under their training names, with the roles and any labels.

    `events_due` is how many events such a table should have, or None if it need have no labels.
    """
    table = past.table
    if missing := [repr(name) for name in columns if not table.find(name)]:
        raise InputError(
            f"History needs {listed(missing)}, and {table.name} has only {shown(table.columns)}. "
            "Add or rename them."
        )
    table.require(columns)
    named = {name: nw.col(table.column(name)) for name in columns}
    roles = labels.roles(table) if labels and labels.is_labelled(table) else {}
    rows = past.rows.select(*past.names, role.ROW, **named | roles)
    if listed_events is not None:
        rows = with_listed(rows, listed_events)
    if labels is not None and events_due is not None:
        labels.require_events(rows, table, events_due)
    return rows


@dataclass(frozen=True)
class LabelReader:
    """Find the events in a table. Any other label, or a blank, only says "none so far"."""

    schema: Schema
    known_at: str | None
    dated: bool

    @property
    def columns(self) -> list[str]:
        return [self.schema.target, *filter(None, [self.known_at])]

    def is_labelled(self, table: Table) -> bool:
        return all(map(table.find, self.columns))

    def roles(self, table: Table) -> dict[str, nw.Expr]:
        """Give the label roles as expressions over the columns of `table`."""
        target = nw.col(table.column(self.schema.target))
        values = collect(table.rows.select(target).unique()).to_series().drop_nulls()
        events = [value for value in values if label_key(value) == self.schema.event_key]
        label = target.is_in(events).fill_null(False) if events else nw.lit(False)
        return {role.LABEL: label, **self._dates(table)}

    def _dates(self, table: Table) -> dict[str, nw.Expr]:
        if self.known_at is None or not (column := table.find(self.known_at)):
            return {}
        table.require([column])
        return {
            role.KNOWN_AT: nw.col(column).cast(nw.Datetime("us") if self.dated else nw.Float64())
        }

    def events(self, source: object) -> pl.DataFrame:
        """Read a table of labels, or a bare list of events, as `role.ID` and any date."""
        schema = self.schema
        if schema.id is None:
            raise InputError(
                "--labels finds rows by their id, and the model was fitted without --id. Pass "
                "the rows again with their labels, as --past, or fit with --id."
            )
        kinds = {n: schema.kinds[n] for n in self.columns[1:] if n in schema.kinds}
        reading = Reading(time_zone=schema.time_zone)
        table = open_table(source, reading, kinds=kinds | {schema.id: TEXT}, allow_empty=True)
        roles = {role.LABEL: nw.lit(True), **self._dates(table)}
        # Other columns might say that a row is no event, so only a bare list may lack the target.
        if table.find(schema.target) or len(table.columns) > len(roles):
            roles = self.roles(table)
        rows = open_with_roles(table, Columns(id=schema.id)).rows.with_columns(**roles)
        events = collect(rows.filter(nw.col(role.LABEL)).select(role.ID, *[*roles][1:]))
        return events.drop_nulls(role.ID).group_by(role.ID).min()

    def require_events(self, past: Rows, table: Table, events_due: float) -> None:
        """Stop a model that relies on labels from taking their absence for a lack of events."""
        if role.LABEL not in past.collect_schema():
            raise InputError(
                f"The model learns from earlier events, and {table.name} lacks "
                f"{listed([repr(n) for n in self.columns if not table.find(n)])}. Add the labels "
                "that are known, or pass them with --labels."
            )
        first = past.filter(nw.col(role.LABEL)).select(role.ROW).head(1)
        if events_due >= _FEWEST_EVENTS_TO_MISS and collect(first).is_empty():
            warnings.warn(
                f"No row of {table.name} is an event, and the model relies on recent ones. "
                f"Check that {self.schema.target!r} marks them as {self.schema.positive!r}.",
                BaserateWarning,
                stacklevel=2,
            )


def with_listed(rows: Rows, events: pl.DataFrame) -> Rows:
    """Mark the rows whose ids are among `events`."""
    own = rows.collect_schema()
    marks = events.rename({role.KNOWN_AT: _LISTED_AT}, strict=False).with_columns(**{_LISTED: True})
    rows, label = with_local(rows, marks, role.ID, "left"), ~nw.col(_LISTED).is_null()
    roles = {role.LABEL: label | nw.col(role.LABEL) if role.LABEL in own else label}
    if role.KNOWN_AT in events.columns:
        roles[role.KNOWN_AT] = nw.coalesce(_LISTED_AT, *[role.KNOWN_AT] * (role.KNOWN_AT in own))
    return rows.with_columns(**roles).drop(_LISTED, _LISTED_AT, strict=False)
