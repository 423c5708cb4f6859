"""The step of scoring that gives new rows their history, from `--past` or from a state."""

import warnings
from contextlib import closing
from dataclasses import dataclass

import polars as pl

from baserate._utils.formatting import plural
from baserate.errors import BaserateWarning, InputError
from baserate.features.history.codes import key_codes
from baserate.features.history.database import Database
from baserate.features.history.fitted import FittedHistory
from baserate.features.history.records import ticks
from baserate.features.history.state import HistoryState
from baserate.options.commands import ScoreOptions
from baserate.tables import Rows, Table, collect, role, with_local
from baserate.tables.engines.operations import on_spark
from baserate.workflow.scoring.past import LabelReader, open_past, past_rows, with_listed
from baserate.workflow.scoring.schema import Schema


@dataclass(frozen=True)
class HistoryReplay:
    """Add the history features, and keep beside them the roles and the model's `columns`."""

    schema: Schema
    history: FittedHistory
    columns: list[str]

    def replay(self, rows: Rows, table: Table, options: ScoreOptions) -> Rows:
        plan = self.history.plan
        if options.past is None and options.state is None and not options.allow_gap:
            raise InputError(
                f"The model learns from the earlier rows of each {plan.keys[0].column}, and its "
                "file holds none. Pass them with --past FILE (score can also keep them from run to "
                "run, with --state FILE). If these rows have no past, pass --allow-gap."
            )
        if options.state is not None and on_spark(rows):
            raise InputError("A state is a file on one machine. On Spark, pass --past instead.")
        labels = LabelReader(self.schema, plan.known_at, plan.dated) if plan.uses_labels else None
        if labels is None and options.labels is not None:
            raise InputError(
                "The model's history uses no label. Drop --labels, or fit it with --label-delay "
                "or --known-at."
            )
        roles = labels.roles(table) if labels and labels.is_labelled(table) else {}
        named = [
            name for name in (role.TIME, role.ID, role.ENTITY) if name in rows.collect_schema()
        ]
        rows = rows.select(*self.columns, *named, role.ROW, **roles)
        listed = None if labels is None or options.labels is None else labels.events(options.labels)
        if listed is not None:
            rows = with_listed(rows, listed)
        past, height = None, table.height
        if options.past is not None:
            earlier = open_past(options.past, self.schema, options, rows)
            # A state may hold the labels already, and warns by itself when they stop.
            due = None if options.state else earlier.table.height * self.history.cadence.event_rate
            past = past_rows(earlier, plan.columns, labels, listed, due)
            height += earlier.table.height
        if options.state is None:
            return self.history.replay(rows, past, height, options.allow_gap)
        with closing(Database(options.state, plan)) as database, database.transaction():
            state = HistoryState(database, self.history)
            if listed is not None:
                dates = listed.get_column(role.KNOWN_AT, default=pl.Series([None] * len(listed)))
                held = state.add_events(key_codes(listed[role.ID]), ticks(dates))
                _note_unmatched(listed.filter(~held), [rows, *([] if past is None else [past])])
            return state.replay(rows, past, height, options.allow_gap)


def _note_unmatched(events: pl.DataFrame, tables: list[Rows]) -> None:
    ids = events.select(role.ID)
    for rows in tables:
        found = collect(with_local(rows.select(role.ID), ids, role.ID))
        ids = ids.join(found, role.ID, "anti")
    if ids.height:
        warnings.warn(
            f"The state holds no row for {plural(ids.height, 'label')}, such as that of id "
            f"{ids[role.ID].min()!r}. Their rows have expired, or have not come yet.",
            BaserateWarning,
            stacklevel=2,
        )
