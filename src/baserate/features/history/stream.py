"""History for a table of any size, read once in order of time."""

from collections.abc import Collection
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dtypes import DType
from numpy.typing import NDArray

from baserate._utils import progress
from baserate.features.history import kernels
from baserate.features.history.codes import find_slots
from baserate.features.history.kernels import BLANK, LAST, Cells, Integers, KeyLayout
from baserate.features.history.plan import Key, Plan
from baserate.features.history.records import Records
from baserate.tables import Rows, role
from baserate.tables.engines.operations import Work, on_spark
from baserate.tables.engines.ordered import with_ordered

TEACHES = role.PREFIX + "teaches"
"""Boolean: whether the row's label may guide the choice of a plan. Blank for the past."""
_ROLES = (role.ROW, role.TIME, role.ID, role.LABEL, role.KNOWN_AT, TEACHES)


class _KeyStream:
    """One key's summaries, and the earlier rows whose labels are still to come."""

    def __init__(self, plan: Plan, key: Key) -> None:
        self.key, self.layout = key, KeyLayout.of(plan, key)
        self.table, self.used = np.full((1, 2), BLANK), 0
        self.summaries = np.empty((0, self.layout.size))
        self.waiting: list[NDArray[Any]] = [
            np.empty(0, t) for t in (np.int64, float, float, float, bool)
        ]

    def advance(self, records: Records, since: float, features: Cells) -> None:
        slots = self._slots(records.codes[self.key.column])
        new = slots, records.times, records.known, records.sizes, records.counted
        rows: list[NDArray[Any]] = list(map(np.concatenate, zip(self.waiting, new, strict=True)))
        slots, times, known, _, counted = rows
        events = np.flatnonzero((known < np.inf) & counted & (slots != BLANK))
        events = events[np.argsort(known[events], kind="stable")]
        until, cells = np.nextafter(records.times[-1], np.inf), records.cells(self.key)
        kernels.replay(
            self.layout,
            self.summaries,
            *rows,
            events,
            cells,
            since,
            until,
            records.places,
            features,
        )
        waits = (times + self.layout.wait >= until) | ((known >= until) & (known < np.inf))
        self.waiting = [column[waits] for column in rows]

    def _slots(self, codes: Integers) -> Integers:
        slots = np.empty(len(codes), np.int64)
        for start in range(0, len(codes), step := 2**15):
            if len(self.table) < 2 * (self.used + min(step, len(codes))):
                self._grow_table(self.used + min(step, len(codes)))
            part = slice(start, start + step)
            self.used = find_slots(self.table, self.used, codes[part], slots[part])
        if (held := len(self.summaries)) < self.used:
            # In place, so that memory never holds two copies.
            self.summaries.resize((self.used + self.used // 16, self.layout.size), refcheck=False)
            self.summaries[held:, LAST] = -np.inf
        return slots

    def _grow_table(self, keys: int) -> None:
        filled, codes = self.table[self.table[:, 0] != BLANK], np.empty(self.used, np.int64)
        codes[filled[:, 1]] = filled[:, 0]
        self.table = np.full((2 ** (2 * keys).bit_length(), 2), BLANK)
        find_slots(self.table, 0, codes, np.empty_like(codes))


class Stream:
    """Turn batches of rows into features. Each batch must be later than the one before."""

    def __init__(self, plan: Plan, keys: tuple[Key, ...] | None = None) -> None:
        self.plan, self.since = plan, -np.inf
        self.streams = [_KeyStream(plan, key) for key in keys or plan.keys]
        self.names = [f.name for one in self.streams for f in plan.features_of(one.key)]

    def matrix(self, rows: pl.DataFrame) -> Cells:
        """Make a matrix with a row for each feature, and a column for each row that is not past."""
        features = np.empty((len(self.names), int((rows[role.ROW] >= 0).sum())), np.float32)
        if not rows.height:
            return features
        records, start = Records.of(self.plan, rows), 0
        for stream in self.streams:
            end = start + len(self.plan.features_of(stream.key))
            stream.advance(records, self.since, features[start:end])
            start = end
        self.since = np.nextafter(records.times[-1], np.inf)
        return features

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        return as_frame(self.names, self.matrix(rows))


def as_frame(names: list[str], features: Cells) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(names, features, strict=True)), nan_to_null=True)


def stacked(columns: Collection[str], rows: Rows, past: Rows | None) -> Rows:
    """Select `columns` and the roles. Any `past` comes first, with row numbers below 0."""
    types = rows.collect_schema()
    rows = rows.select(*columns, *(name for name in _ROLES if name in types))
    if past is None:
        return rows
    past = stacked(columns, past, None).with_columns(nw.col(role.ROW) * -1 - 1)
    schemas = past.collect_schema(), rows.collect_schema()
    every, tables = {**schemas[0], **schemas[1]}, []
    for table, own, other in zip((past, rows), schemas, schemas[::-1], strict=True):
        cells = {name: nw.col(name) if name in own else nw.lit(None, every[name]) for name in every}
        cells |= {n: _alike(n, own[n], other[n]) for n in columns if own[n] != other[n]}
        tables.append(table.select(**cells))
    return nw.concat(tables)


def _alike(name: str, own: DType, other: DType) -> nw.Expr:
    """Read a column in one way, where one table may hold 7 and the other 7.0 or "7"."""
    if own.is_numeric() and other.is_numeric():
        return nw.col(name).cast(
            nw.Int64 if own.is_integer() and other.is_integer() else nw.Float64
        )
    text = nw.col(name).cast(nw.String)
    return text.str.replace_all(r"\.0$", "") if own.is_float() else text


def with_features(plan: Plan, rows: Rows, past: Rows | None, height: int) -> Rows:
    """Add the features to `rows`. With the `past`, they come to `height` rows."""
    source = stacked(plan.columns, rows, past)
    # A cluster holds each key's rows in one partition, so it takes the keys one by one.
    passes = [(key,) for key in plan.keys] if on_spark(rows) else [plan.keys]
    with progress.task("Replaying history", height * len(passes)) as advance:
        for keys in passes:
            added = {f.name: pl.Float32() for key in keys for f in plan.features_of(key)}
            start = partial(_start, plan, keys)
            rows = with_ordered(rows, source, height, keys[0].column, start, added, advance)
    return rows


def _start(plan: Plan, keys: tuple[Key, ...]) -> Work:
    return Stream(plan, keys)
