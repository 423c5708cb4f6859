"""Rows as the arrays that the kernel reads, in an order that does not depend on the file's."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.history.codes import hashed, key_codes
from baserate.features.history.kernels import BLANK, Flags, Floats, Integers
from baserate.features.history.plan import DAY, Key, Plan
from baserate.tables import role

LARGEST = 1e30
"""A measurement beyond this counts as blank, since it would swamp its key's level for good."""
UNNAMED = 2**62  # above the code of any id


def ticks(times: pl.Series) -> Floats:
    """Give dates as microseconds since 1970, and numbers as they are. A blank is NaN."""
    if times.dtype.is_temporal():
        times = times.cast(pl.Datetime("us")).to_physical()
    return times.cast(pl.Float64).to_numpy() + 0.0


def known_from(plan: Plan, times: Floats, arrivals: Floats) -> Floats:
    """Give the time after which each of these events may be used, or infinity for never.

    `arrivals` are their known-at times, with NaN where there is none. A bare date means the end of
    that day. An event with neither a date nor a delay was never said to be known.
    """
    if plan.dated:
        arrivals = np.where(arrivals % DAY == 0, arrivals + DAY - 1, arrivals)
    if plan.delay is None:
        known = np.maximum(arrivals, times)
    else:
        known = np.fmax(arrivals, times + plan.delay)
    return np.where(known <= times + plan.label_reach, known, np.inf)


@dataclass(frozen=True)
class Records:
    """Rows in order of time, and within one time in order of identity.

    Two rows are the same row if they have the same id and time or, without an id, the same time and
    content. Within one table, rows of one id that differ in content are different rows, and so are
    equal rows that have no id.

    Attributes:
        places: Where each stands among the rows to describe, or -1 for a row of the past.
        times: When each happened.
        known: When each became known as an event, or infinity.
        sizes: The plan's `event_size` of each, or NaN.
        counted: False for a repeat of the record before it, which is described but adds nothing.
        ids: The code of each id, or else a hash of the row's content.
        turns: Tells apart the different rows that share an id and a time.
        codes: The codes of each key and partner column.
        values: Each measurement, with NaN for a blank.
    """

    places: Integers
    times: Floats
    known: Floats
    sizes: Floats
    counted: Flags
    ids: Integers
    turns: Integers
    codes: dict[str, Integers]
    values: dict[str, Floats]

    @classmethod
    def of(cls, plan: Plan, rows: pl.DataFrame) -> Self:
        """Read the plan's columns and the roles. Rows of the past have a `role.ROW` below 0."""
        times, size, is_new = ticks(rows[role.TIME]), rows.height, rows[role.ROW].to_numpy() >= 0
        records = cls(
            np.where(is_new, np.cumsum(is_new) - 1, -1),
            times,
            _known(plan, rows, times),
            _measured(rows[plan.event_size]) if plan.event_size else np.full(size, np.nan),
            np.ones(size, np.bool_),
            key_codes(rows[role.ID]) if role.ID in rows.columns else np.full(size, BLANK),
            np.zeros(size, np.int64),
            {name: key_codes(rows[name]) for name in plan.code_columns},
            {name: _measured(rows[name]) for name in plan.measures},
        )
        if (unnamed := records.ids == BLANK).any():
            records.ids[unnamed] = records.contents()[unnamed] + UNNAMED
        if (times[1:] < times[:-1]).any():
            records = records.take(np.argsort(times))
        same = records.times[1:] == records.times[:-1]
        if len(tied := np.flatnonzero(np.r_[same, False] | np.r_[False, same])):
            ordered = records.take(tied)._in_order_of_identity()
            for column, part in zip(records._columns(), ordered._columns(), strict=True):
                column[tied] = part
        return records

    def _in_order_of_identity(self) -> Self:
        """Order rows that share times, and count each once: as the past has it, if it does."""
        ties = pl.DataFrame({"time": self.times, "identity": self.identities()})
        if ties["identity"].n_unique() == len(self):
            return self.take(ties.select(pl.arg_sort_by("time", "identity")).to_series().to_numpy())
        ties = ties.with_columns(
            new=self.places >= 0,
            content=self.contents(),
            named=self.ids < UNNAMED,
            known=self.known,
        ).with_row_index("row")
        turn = (
            pl.when("named")
            .then(pl.col("content").rank("dense"))
            .otherwise(pl.col("known").rank("ordinal"))
        )
        self.turns[:] = ties.select(turn.over("identity", "new") - 1).to_series().to_numpy()
        ties = ties.with_columns(identity=self.identities()).sort("time", "identity", "new")
        ordered = self.take(ties["row"].to_numpy())
        ordered.counted[:] = ties["identity"].is_first_distinct().to_numpy()
        ordered.known[:] = (
            ties.select(pl.col("known").min().over("identity")).to_series().to_numpy()
        )
        return ordered

    def __len__(self) -> int:
        return len(self.times)

    def _columns(self) -> list[NDArray[Any]]:
        plain = self.places, self.times, self.known, self.sizes, self.counted, self.ids, self.turns
        return [*plain, *self.codes.values(), *self.values.values()]

    def take(self, rows: NDArray[np.integer[Any]] | Flags) -> Self:
        return type(self)(
            self.places[rows],
            self.times[rows],
            self.known[rows],
            self.sizes[rows],
            self.counted[rows],
            self.ids[rows],
            self.turns[rows],
            {name: column[rows] for name, column in self.codes.items()},
            {name: column[rows] for name, column in self.values.items()},
        )

    def identities(self) -> Integers:
        return hashed(self.times, self.ids, self.turns)

    def contents(self) -> Integers:
        """Hash all that history reads of each row, apart from its id and label."""
        return hashed(self.times, *self.codes.values(), *self.values.values())

    def heads(self) -> Floats:
        """Lay out the part of an open row that is the same for every key."""
        return np.column_stack([self.times, self.identities(), self.known, self.sizes])

    def cells(self, key: Key) -> Floats:
        """Lay out a key's measurements and partners side by side."""
        cells = np.empty((len(self), len(key.measures) + len(key.partners)))
        for at, name in enumerate(key.measures):
            cells[:, at] = self.values[name]
        for at, name in enumerate(key.partners, len(key.measures)):
            cells[:, at] = np.where(self.codes[name] == BLANK, BLANK, hashed(self.codes[name]))
        return cells


def _measured(column: pl.Series) -> Floats:
    values = column.cast(pl.Float64).to_numpy()
    return np.where(np.abs(values) <= LARGEST, values + 0.0, np.nan)


def _known(plan: Plan, rows: pl.DataFrame, times: Floats) -> Floats:
    known = np.full(rows.height, np.inf)
    if plan.uses_labels and role.LABEL in rows.columns:
        events = rows[role.LABEL].arg_true()
        arrivals = np.full(len(events), np.nan)
        if role.KNOWN_AT in rows.columns:
            arrivals = ticks(rows[role.KNOWN_AT].gather(events))
        known[events.to_numpy()] = known_from(plan, times[events.to_numpy()], arrivals)
    return known
