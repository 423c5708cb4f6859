"""The one expression that gives each row its label state on a date."""

import math
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from enum import IntEnum

import narwhals as nw

from baserate._utils.docstrings import documented
from baserate.evidence.labels.maturity import Window
from baserate.tables import role
from baserate.tables.engines.operations import time_literal

AsOf = datetime | float | nw.Expr | None
"""The last instant that is known: one for all rows, one for each row, or None for no limit."""
GLOSSARY = {"as_of": "The last instant that is known, or None for no limit."}


class State(IntEnum):
    """Say what a row's label means. Queries hold the number, and reports show `key`.

    Attributes:
        POSITIVE: The event happened, and is known.
        CONFIRMED_NEGATIVE: The row was reviewed, and found negative.
        PRESUMED_NEGATIVE: No event is on record, and any window has closed.
        PENDING: An event could still be reported.
        UNKNOWN: The target is blank.
        UNEXPOSED: The row had no chance to show the event.
        key: The name in lower case.

    Examples:
        >>> State(3).key
        'pending'
    """

    POSITIVE = 0
    CONFIRMED_NEGATIVE = 1
    PRESUMED_NEGATIVE = 2
    PENDING = 3
    UNKNOWN = 4
    UNEXPOSED = 5

    @property
    def key(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Labelling:
    """Describe when a table's labels become known, as expressions for any engine.

    Attributes:
        roles: The role columns that the table has.
        window: How long an event may take to be reported. A younger row is set aside.
        statement_lag: The most days from a row to its statement, for the `reg-e` window.
        delay: How long after a row its label can be used: a duration, or a number where the
            times are numbers. It sets no row aside.

    Examples:
        >>> import polars as pl
        >>> rows = pl.DataFrame({role.TIME: [1, 5], role.KNOWN_AT: [9, None]})
        >>> labelling = Labelling(frozenset(rows.columns), delay=2)
        >>> nw.from_native(rows).select(at=labelling.known_from())["at"].to_list()
        [9, 7]
    """

    roles: frozenset[str]
    window: Window | None = None
    statement_lag: int | None = None
    delay: timedelta | float | None = None

    @property
    def has_reviews(self) -> bool:
        """Whether the table says which rows were reviewed, or could have been."""
        return bool(self.roles & {role.REVIEWED, role.REVIEW_PROBABILITY})

    @property
    def has_late_labels(self) -> bool:
        """Whether any option says that labels come late."""
        return bool(self.window or self.delay or role.KNOWN_AT in self.roles)

    @documented(GLOSSARY)
    def state(self, as_of: AsOf) -> nw.Expr:
        """Give each row its `State`. The first that matches wins.

        Returns:
            An expression for the number of the state.
        """
        matches = {
            State.UNEXPOSED: ~self.exposed(),
            State.UNKNOWN: nw.col(role.LABEL).is_null(),
            State.POSITIVE: nw.col(role.LABEL) & self.known(as_of),
            State.CONFIRMED_NEGATIVE: self._column(role.REVIEWED, False) & self.known(as_of),
            State.PENDING: ~self.mature(as_of),
        }
        chosen = nw.lit(State.PRESUMED_NEGATIVE.value, nw.Int8)
        for state, match in reversed(matches.items()):
            chosen = nw.when(match).then(nw.lit(state.value, nw.Int8)).otherwise(chosen)
        return chosen

    @documented(GLOSSARY)
    def label(self, as_of: AsOf) -> nw.Expr:
        """Give the label as it read at the time. An event that was learned of later is not one yet.

        Returns:
            A Boolean expression, null where the target is blank.
        """
        label = nw.col(role.LABEL)
        if as_of is None:
            return label
        return nw.when(~label.is_null()).then(label & self.known(as_of))

    @documented(GLOSSARY)
    def usable(self, as_of: AsOf) -> nw.Expr:
        """Tell which rows training and evaluation may use.

        An immature row goes whatever its label: keeping early positives would inflate the rate.

        Returns:
            A Boolean expression.
        """
        return ~nw.col(role.LABEL).is_null() & self.exposed() & self.mature(as_of)

    def exposed(self) -> nw.Expr:
        """Tell which rows had a chance to show the event.

        Returns:
            A Boolean expression.
        """
        return self._column(role.EXPOSED, True)

    @documented(GLOSSARY)
    def happened(self, as_of: AsOf) -> nw.Expr:
        """Tell which rows had happened.

        Returns:
            A Boolean expression.
        """
        if as_of is None or role.TIME not in self.roles:
            return nw.lit(True)
        return nw.col(role.TIME) <= time_literal(as_of)

    @documented(GLOSSARY)
    def known(self, as_of: AsOf) -> nw.Expr:
        """Tell which outcomes had arrived. One without a date is known once its row happened.

        Returns:
            A Boolean expression.
        """
        if as_of is None or role.KNOWN_AT not in self.roles:
            return self.happened(as_of)
        return self.happened(as_of) & (nw.col(role.KNOWN_AT) <= time_literal(as_of)).fill_null(True)

    def usable_from(self) -> nw.Expr:
        """Give the time from which a row may be learned from, whatever its outcome.

        Returns:
            The row's time plus the delay.
        """
        happened = nw.col(role.TIME)
        if isinstance(self.delay, timedelta):
            return happened.dt.offset_by(f"{self.delay // timedelta(seconds=1)}s")
        return happened + self.delay if self.delay else happened

    def known_from(self) -> nw.Expr:
        """Give the time at which a row's outcome was known. Until then, an event reads as none.

        Returns:
            The later of `usable_from` and the row's known-at time, if it has one.
        """
        if role.KNOWN_AT not in self.roles:
            return self.usable_from()
        arrival, earliest = nw.col(role.KNOWN_AT), self.usable_from()
        return nw.when(arrival > earliest).then(arrival).otherwise(earliest)

    @documented(GLOSSARY)
    def mature(self, as_of: AsOf) -> nw.Expr:
        """Tell which rows' windows had closed or, without a window, which rows had happened.

        Returns:
            A Boolean expression.
        """
        if self.window is None or as_of is None:
            return self.happened(as_of)
        if isinstance(as_of, datetime):
            # One comparison stands in for calendar arithmetic on every row.
            first_open = datetime.combine(self.window.first_open_start(as_of.date()), time())
            closed = self._start() < time_literal(first_open)
        else:
            closed = self.matures_on() <= as_of
        return closed.fill_null(False) & self.happened(as_of)

    def matures_on(self) -> nw.Expr:
        """Give the time at which each row first counts as mature.

        Returns:
            An expression that is null while a statement is still to be sent.
        """
        return self.window.maturity(self._start()) if self.window else nw.col(role.TIME)

    def _start(self) -> nw.Expr:
        happened = nw.col(role.TIME)
        if self.window is None or not self.window.from_statement:
            return happened
        starts = [nw.col(role.STATEMENT_DATE)] if role.STATEMENT_DATE in self.roles else []
        if self.statement_lag is not None:
            starts.append(happened.dt.offset_by(f"{self.statement_lag}d"))
        return nw.coalesce(*starts)

    def _column(self, name: str, otherwise: bool) -> nw.Expr:
        return nw.col(name).fill_null(otherwise) if name in self.roles else nw.lit(otherwise)


def end_of_day(moment: datetime) -> datetime:
    return datetime.combine(moment.date(), time.max)


def just_before(cut: datetime | float) -> datetime | float:
    return (
        cut - timedelta(microseconds=1)
        if isinstance(cut, datetime)
        else math.nextafter(cut, -math.inf)
    )
