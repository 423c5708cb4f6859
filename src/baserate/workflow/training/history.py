"""History in `fit` and `compare`: planned on the training table, and added to all its rows."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import narwhals as nw

from baserate._utils import progress
from baserate._utils.formatting import listed
from baserate.errors import BaserateWarning, InputError
from baserate.evidence.labels.states import USABLE
from baserate.features.history.plan import in_ticks
from baserate.features.history.summary import HistorySummary
from baserate.options.commands import PreparationOptions
from baserate.options.history import AUTO
from baserate.tables import RoleTable, Rows, role
from baserate.workflow.dataset import Dataset, TrainedHistory
from baserate.workflow.scoring.past import LabelReader, open_past, past_rows
from baserate.workflow.scoring.schema import Schema
from baserate.workflow.training.columns import reasons_by_role

if TYPE_CHECKING:
    from baserate.features.history.planning import Request

_ROWS_FOR_ADVICE = 100_000


def with_history(
    dataset: Dataset, options: PreparationOptions, monotone: Collection[str] = ()
) -> Dataset:
    """Add the features that `--history` asks for. They need every row, so sample afterwards.

    None is made from a `monotone` column, since the risk could then move against it.
    """
    if not options.history:
        if options.past is not None:
            raise InputError("--past feeds history. Pass --history auto with it, or drop it.")
        return dataset
    if not dataset.role_table.has(role.TIME):
        raise InputError("--history needs to know which rows came first. Name that with --time.")
    from baserate.features.history.fitted import FittedHistory
    from baserate.features.history.planning import HistoryPlanner, sample_for_planning

    table, rows = dataset.table, dataset.states.rows
    kept = [table.column(name, "keep") for name in options.keep]
    request = _request(dataset, options.history, kept)
    spared = {table.find(name) for name in monotone} - set(request.keys)
    request = replace(request, columns=[name for name in request.columns if name not in spared])
    past, past_height = None, 0
    if options.past is not None:
        request, past, past_height = _with_past(dataset, request, options)
    height = table.height + past_height
    with progress.task("Choosing the history"):
        source = _for_planning(rows, request, past)
        planner = HistoryPlanner(sample_for_planning(source, height, request), height, request)
        plan, raw_keys = planner.plan, [*planner.winning_keys(), *kept]
        keys = [key.column for key in plan.keys]
        found = [name for name in keys if name not in request.keys]
        raw_keys = [name for name in keys if name in raw_keys]
        summary = HistorySummary(plan, True, found, raw_keys, past_height, planner.gain())
    fitted, rows = FittedHistory.learn(plan, rows, past, height, options.allow_gap)
    states = replace(dataset.states, rows=rows)
    usable = states.usable
    if dataset.review_weight is not None:
        usable = usable.filter(dataset.review_weight > 0)
    return replace(dataset, states=states, usable=usable, history=TrainedHistory(fitted, summary))


def history_summary(dataset: Dataset) -> HistorySummary | None:
    """Describe a fit's history or, where it has times and no history, what history would add."""
    if dataset.history is not None:
        return dataset.history.summary
    if not dataset.role_table.has(role.TIME):
        return None
    from baserate.features.history.planning import HistoryPlanner, NoKeyError, sample_for_planning

    table, request = dataset.table, _request(dataset, [AUTO], [])
    source, height = _for_planning(dataset.states.rows, request, None), table.height
    if not table.in_memory:  # A pass over the whole would not be cheap.
        source, height = source.head(_ROWS_FOR_ADVICE), _ROWS_FOR_ADVICE
    try:
        with progress.task("Trying history"):
            sample = sample_for_planning(source, height, request, _ROWS_FOR_ADVICE)
            planner = HistoryPlanner(sample, height, request)
            plan, gain = planner.plan, planner.gain()
    except NoKeyError:
        return None
    found = [key.column for key in plan.keys if key.column not in request.keys]
    return HistorySummary(plan, False, found, [], 0, gain)


def _request(dataset: Dataset, asked: Collection[str], kept: list[str]) -> "Request":
    from baserate.features.history.planning import Request

    table, names, delay = dataset.table, dataset.names, dataset.states.labelling.delay
    auto = any(name.casefold() == AUTO for name in asked)
    keys = [table.column(name, "history") for name in asked if name.casefold() != AUTO]
    keys = list(dict.fromkeys([*filter(None, [names.get(role.ENTITY)]), *keys]))
    table.require(keys)
    for part in (role.LABEL, role.TIME, role.KNOWN_AT):
        if names.get(part) in keys:
            raise InputError(
                f"{names[part]!r} is the target or a time, so it cannot be a key. Give --history "
                "a column such as the card or the machine, or auto."
            )
    unusable = {*reasons_by_role(dataset).keys() - kept, *dataset.role_table.ignore}
    unusable |= {names[role.LABEL], names[role.TIME], *table.parse_errors}
    return Request(
        columns=[name for name in table.columns if name in keys or name not in unusable],
        keys=keys,
        auto=auto,
        amounts=[*filter(None, [names.get(role.AMOUNT)]), *dataset.cost_columns],
        trusted=kept,
        taken=table.columns,
        delay=None if delay is None else in_ticks(delay),
        known_at=names.get(role.KNOWN_AT),
    )


def _with_past(
    dataset: Dataset, request: "Request", options: PreparationOptions
) -> tuple["Request", Rows, int]:
    """Open `--past`. History can then use only the columns that both tables have."""
    schema, rows = Schema.of(dataset, dataset.table.columns, options.missing), dataset.states.rows
    past = open_past(options.past, schema, options, rows)
    request = replace(request, columns=_shared(request, past))
    labels, events = None, None
    if request.delay is not None or request.known_at:
        labels = LabelReader(
            schema, request.known_at, not rows.collect_schema()[role.TIME].is_numeric()
        )
        events = None if options.labels is None else labels.events(options.labels)
    due = past.table.height * dataset.positives / dataset.table.height
    return request, past_rows(past, request.columns, labels, events, due), past.table.height


def _shared(request: "Request", past: RoleTable) -> list[str]:
    readable = set(past.table.columns) - set(past.table.parse_errors)
    shared = [n for n in request.columns if n in request.keys or past.table.find(n) in readable]
    if lacking := [repr(name) for name in request.columns if name not in shared]:
        message = f"{past.table.name} lacks {listed(lacking)}, so history does not follow them."
        warnings.warn(message, BaserateWarning, stacklevel=2)
    return shared


def _for_planning(rows: Rows, request: "Request", past: Rows | None) -> Rows:
    from baserate.features.history.stream import TEACHES, stacked

    return stacked(request.columns, rows.with_columns(nw.col(USABLE).alias(TEACHES)), past)
