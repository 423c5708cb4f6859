"""A table's rows with their label states on one date."""

from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.errors import InputError
from baserate.evidence.labels.labelling import Labelling, State, end_of_day, just_before
from baserate.evidence.labels.maturity import Window
from baserate.evidence.labels.stray_dates import credible_span
from baserate.options.delays import LONGEST_YEARS, parse_delay
from baserate.options.labels import Labels
from baserate.tables import RoleTable, Rows, collect, role
from baserate.tables.engines.operations import time_literal

STATE = role.PREFIX + "state"
"""Int8: the row's `State`."""
MATURE = role.PREFIX + "mature"
"""Boolean: whether the row's window has closed."""
USABLE = role.PREFIX + "usable"
"""Boolean: whether training and evaluation may use the row."""
_COUNT = role.PREFIX + "count"


@dataclass(frozen=True)
class LabelStates:
    """Hold a table's rows with what was known of their labels on one date.

    Nothing is computed until it is asked for.

    Attributes:
        rows: Every row, with the columns `STATE`, `MATURE` and `USABLE`, and with its label as it
            read on that date.
        labelling: When labels become known.
        as_of: The date, or None if the labels are taken as they stand.
        as_of_given: Whether the date was given, or is the latest in the table.
        weighted: Whether the rows have weights.
        usable_counts: The number of usable rows in each state.

    Examples:
        >>> import baserate as br
        >>> br.audit(pl.DataFrame({"y": [1, 0, None]}), "y").labels.counts["unknown"]
        1
    """

    rows: Rows
    labelling: Labelling
    as_of: datetime | float | None
    as_of_given: bool

    @property
    def usable(self) -> Rows:
        """The rows for training and evaluation: mature, exposed and labelled."""
        return self.rows.filter(nw.col(USABLE))

    @property
    def weighted(self) -> bool:
        return role.WEIGHT in self.rows.collect_schema()

    @cached_property
    def _tally(self) -> pl.DataFrame:
        return collect(self.rows.group_by(STATE, USABLE).agg(nw.len().alias(_COUNT)))

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows in each state."""
        return _count_states(self._tally)

    @property
    def usable_counts(self) -> dict[str, int]:
        return _count_states(self._tally.filter(USABLE))

    def require_usable(self) -> None:
        """Refuse a table whose labels leave nothing to train or evaluate on."""
        if any(self.usable_counts.values()):
            return
        found = ", ".join(f"{rows:,} {state}" for state, rows in self.counts.items() if rows)
        raise InputError(
            f"No row is mature, exposed and labelled ({found or 'no rows'}). "
            "Pass a later --as-of or a shorter --maturity, or add older rows."
        )

    def positives(self) -> pl.DataFrame:
        """Collect the known events.

        Returns:
            Their role columns, in the order of the table.
        """
        added = [name for name in self.rows.collect_schema() if name.startswith(role.PREFIX)]
        found = self.rows.select(added).filter(nw.col(STATE) == State.POSITIVE.value)
        return collect(found.drop(role.ID, strict=False)).sort(role.ROW)

    def listing(self) -> Rows:
        """List each row's state, for users.

        Returns:
            A lazy frame of each row's position from 1, id, state and maturity date.
        """
        roles = self.labelling.roles
        columns = {"row": nw.col(role.ROW) + 1}
        if role.ID in roles:
            columns["id"] = nw.col(role.ID)
        names = {state.value: state.key for state in State}
        columns["state"] = nw.col(STATE).replace_strict(names, default="", return_dtype=nw.String)
        if self.labelling.window:
            columns["matures_on"] = self.labelling.matures_on().dt.date()
        return self.rows.select(**columns, usable=nw.col(USABLE))

    def at_cut(
        self, frame: pl.DataFrame, cut: datetime | float
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Find what a model that was trained just before a cut in time could have used.

        Parameters:
            frame: Some of `rows`, with their role columns.
            cut: The time of the first test row.

        Returns:
            Whether each row was mature and past the label delay, and its label at the time.
        """
        as_of = just_before(cut)
        usable = self.labelling.usable(as_of)
        if self.labelling.delay:
            usable &= self.labelling.usable_from() <= time_literal(as_of)
        known = nw.from_native(frame).with_columns(
            usable.alias(USABLE),
            self.labelling.label(as_of).fill_null(False).alias(role.LABEL),
        )
        return known[USABLE].to_numpy(), known[role.LABEL].to_numpy()


def _count_states(tally: pl.DataFrame) -> dict[str, int]:
    return {state.key: int(tally[_COUNT].filter(tally[STATE] == state).sum()) for state in State}


def label_states(cases: RoleTable, options: Labels) -> LabelStates:
    """Give each row its label state on the as-of date.

    By default that is the latest date in the table. Today's date would pass the open windows of an
    old extract as closed.

    Parameters:
        cases: An open table with its roles. `baserate.audit(...).role_table` is one.
        options: The label options, such as `maturity` and `as_of`.

    Returns:
        The rows with their states.

    Examples:
        >>> import baserate as br
        >>> cases = br.audit(pl.DataFrame({"y": [1, 0, 0]}), "y").role_table
        >>> label_states(cases, Labels()).counts["presumed_negative"]
        2
    """
    if not cases.has(role.LABEL):
        raise InputError("Name the column that holds the outcome with --target.")
    labelling = _labelling(cases, options)
    as_of = _given_as_of(cases, options.as_of) if options.as_of else _latest(cases, labelling)
    rows = cases.rows
    if labelling.window and cases.has(role.KNOWN_AT) and not options.as_of:
        # An outcome with a stray date has arrived all the same.
        arrival, latest = nw.col(role.KNOWN_AT), time_literal(as_of)
        stray = _arrived() & (arrival > latest)
        rows = rows.with_columns(
            nw.when(stray).then(latest).otherwise(arrival).alias(role.KNOWN_AT)
        )
    rows = rows.with_columns(
        labelling.state(as_of).alias(STATE),
        labelling.mature(as_of).alias(MATURE),
        labelling.usable(as_of).alias(USABLE),
        labelling.label(as_of).alias(role.LABEL),
    )
    return LabelStates(rows, labelling, as_of, bool(options.as_of))


def _labelling(cases: RoleTable, options: Labels) -> Labelling:
    window = Window.parse(options.maturity) if options.maturity else None
    schema = cases.rows.collect_schema()
    clocks = [name for name in (role.TIME, role.KNOWN_AT, role.STATEMENT_DATE) if cases.has(name)]
    numbers = [cases.names[name] for name in clocks if schema[name].is_numeric()]
    if window and not cases.has(role.TIME):
        raise InputError("--maturity counts from when each row happened. Name that with --time.")
    if numbers and (window or len(numbers) < len(clocks)):
        needs = "--maturity" if window else "Comparing it with a column of dates"
        raise InputError(f"Column {numbers[0]!r} holds numbers. {needs} needs dates.")
    has_statements = cases.has(role.STATEMENT_DATE) or options.statement_lag is not None
    if window and window.from_statement and not has_statements:
        raise InputError(
            "--maturity reg-e counts 60 days from the day that the statement was sent. Pass "
            "--statement-date COL, or --statement-lag DAYS (31 for monthly statements)."
        )
    if (options.statement_lag or 0) > 366 * LONGEST_YEARS:
        raise InputError(f"--statement-lag can be {LONGEST_YEARS} years at most.")
    delay = None
    if options.label_delay is not None:
        if not cases.has(role.TIME):
            raise InputError(
                "--label-delay counts from when each row happened. Name that with --time."
            )
        delay = parse_delay(options.label_delay, dated=not numbers)
    return Labelling(frozenset(cases.names), window, options.statement_lag, delay)


def _given_as_of(cases: RoleTable, written: str) -> datetime | float:
    if not (cases.has(role.TIME) or cases.has(role.KNOWN_AT)):
        raise InputError("--as-of needs dates to compare with. Pass --time, --known-at or both.")
    moment = cases.moment(written, "as_of")
    if isinstance(moment, datetime) and moment.time() == time() and ":" not in written:
        return end_of_day(moment)
    return moment


def _latest(cases: RoleTable, labelling: Labelling) -> datetime | float | None:
    """Find the table's own date. No stray date, or placeholder such as 9999-12-31, may set it."""
    if labelling.window is None and not cases.has(role.KNOWN_AT):
        return None

    def last(column: str, rows: Rows) -> Any:
        if labelling.window is None:
            return collect(rows.select(nw.col(column).max())).item()
        span = credible_span(cases, column, rows)
        return span and span.last

    ends = [last(role.TIME, cases.rows)] if cases.has(role.TIME) else []
    if cases.has(role.KNOWN_AT):
        dated = not cases.rows.collect_schema()[role.KNOWN_AT].is_numeric()
        past = cases.rows.filter(_arrived()) if dated else cases.rows
        # Only a table that itself lies in the future may have outcomes there.
        in_future = dated and any(end and end > _tonight() for end in ends)
        arrival = last(role.KNOWN_AT, cases.rows if in_future else past)
        ends.append(arrival if ends or arrival is not None else last(role.KNOWN_AT, cases.rows))
    moment = max((end for end in ends if end is not None), default=None)
    return end_of_day(moment) if isinstance(moment, datetime) else moment


def _tonight() -> datetime:
    return datetime.combine(date.today(), time.max)


def _arrived() -> nw.Expr:
    return nw.col(role.KNOWN_AT) <= time_literal(_tonight())
