"""One row's history in a state, from the same entries and kernel as a batch's."""

import math
import struct
import time
from collections.abc import Mapping

import numpy as np

from baserate._utils.jit import kernel
from baserate.errors import InputError
from baserate.features.history.codes import code_of, mixed
from baserate.features.history.database import Database
from baserate.features.history.entries import Entries
from baserate.features.history.fitted import FittedHistory
from baserate.features.history.gaps import QUIET, since_last, when
from baserate.features.history.kernels import BLANK, Cells, Floats, Integers
from baserate.features.history.open_rows import ADD, CELLS, READ
from baserate.features.history.plan import DAY, SECOND
from baserate.features.history.records import LARGEST, UNNAMED
from baserate.features.history.state import HistoryState, too_late

_BITS = 2**52 - 1
_PURPOSES = {purpose: np.array([purpose]) for purpose in (ADD, READ)}


@kernel
def _open_row(
    time: float, id: int, codes: Integers, values: Floats, size: int
) -> tuple[int, int, int, Floats]:
    """Do for one row what `Records` does: give its id, identity, content, and all its cells."""
    row = np.empty(CELLS + len(values) + len(codes))
    row[0] = time
    for i, value in enumerate(values):
        row[CELLS + i] = value + 0.0 if abs(value) <= LARGEST else np.nan
    words = row.view(np.int64)
    content = moment = mixed(mixed(0) ^ words[0])
    for i, code in enumerate(codes):
        content = mixed(mixed(content) ^ code)
        row[CELLS + len(values) + i] = BLANK if code == BLANK else mixed(mixed(0) ^ code) & _BITS
    for i in range(len(values)):
        content = mixed(mixed(content) ^ words[CELLS + i])
    id = (content & _BITS) + UNNAMED if id == BLANK else id
    identity = mixed(mixed(mixed(mixed(moment) ^ id))) & _BITS
    row[1], row[2], row[3] = identity, np.inf, row[CELLS + size] if size >= 0 else np.nan
    return id, identity, content & _BITS, row


class RowHistory:
    """Take single rows into a state. Each method needs an open transaction of the `database`."""

    def __init__(self, database: Database, history: FittedHistory, allow_gap: bool) -> None:
        plan = history.plan
        self.database, self.history, self.plan, self.allow_gap = database, history, plan, allow_gap
        self._size = plan.measures.index(plan.event_size) if plan.event_size else -1
        self._keys = [plan.code_columns.index(key.column) for key in plan.keys]
        self._pack = struct.Struct(f"<{len(plan.keys)}q").pack
        self._parts, start = [], 0
        for number, key in enumerate(plan.keys):
            cells = [plan.measures.index(name) for name in key.measures]
            cells += [len(plan.measures) + plan.code_columns.index(name) for name in key.partners]
            picked = np.array([[*range(CELLS), *(CELLS + at for at in cells)]])
            own = slice(start, start := start + len(plan.features_of(key)))
            self._parts.append((Entries(database, plan, number), picked, own))

    def features(self, values: Mapping[str, object], time: float, id: int) -> Cells:
        """Describe a row, and count it unless the state holds it already."""
        plan, execute = self.plan, self.database.execute
        codes = [code_of(values[name]) for name in plan.code_columns]
        measured = np.array([values[name] for name in plan.measures], np.float64)
        id, identity, content, row = _open_row(time, id, np.array(codes), measured, self._size)
        clock, seen = execute("SELECT clock, rows FROM progress").fetchone()
        stored = None
        if time <= clock:
            query = "SELECT content, features FROM rows WHERE id = ? AND identity = ?"
            stored = execute(query, (id, identity)).fetchone()
            if stored and stored[0] == content and stored[1] is not None:
                return self._stored(stored[1])
        if not plan.own_clock and not -plan.lateness <= time - clock <= self.history.cadence.tick:
            self._check_time(time, clock)
        stamp, purpose = float(seen) if plan.own_clock else time, _PURPOSES[READ if stored else ADD]
        features, keys = (
            np.empty((len(plan.names), 1), np.float32),
            [codes[at] for at in self._keys],
        )
        for code, (entries, picked, own) in zip(keys, self._parts, strict=True):
            if code == BLANK:
                features[own] = np.nan
            elif not entries.update_one(code, row.take(picked), purpose, features[own], stamp):
                raise too_late(plan, [time], self.database.path)
        if plan.own_clock and not self.allow_gap and keys[0] != BLANK:
            since = features.item(plan.names.index(since_last(plan)))
            self.history.cadence.check_own_clock(plan, values[plan.keys[0].column], time, since)
        execute(
            "INSERT INTO rows VALUES (?, ?, ?, ?, 0, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET content = excluded.content, features = excluded.features",
            (id, identity, stamp, time, row.item(3), content, self._pack(*keys), features.data),
        )
        if not stored:
            advance = "start = min(start, ?1), clock = max(clock, ?1), rows = rows + 1"
            execute(f"UPDATE progress SET {advance}", (time,))
        return features

    def _check_time(self, moment: float, clock: float) -> None:
        plan, cadence, path = self.plan, self.history.cadence, str(self.database.path)
        if moment < clock:
            raise too_late(plan, [moment], path)
        if clock == -math.inf:
            if not self.allow_gap:
                cadence.check(plan, np.empty((0, 2)), np.array([[moment, moment]]), path)
        elif moment - clock <= cadence.limit(clock):
            return
        elif not self.allow_gap:
            raise InputError(
                f"{cadence.describe(plan, clock, moment)} Add the missing rows with --past. {QUIET}"
            )
        elif plan.dated and clock <= time.time() * SECOND + DAY < moment:
            # A scorer allows gaps for as long as it runs, and after this one every row is late.
            raise InputError(f"The time {when(plan, moment)} is in the future. Correct it.")

    def recalled(self, id: int) -> Cells:
        """Give the features that a row was given, or blanks if they have expired."""
        query = "SELECT features FROM rows WHERE id = ? AND features NOT NULL ORDER BY time DESC"
        found = self.database.execute(query, (id,)).fetchone()
        return self._stored(
            found[0] if found else np.full(len(self.plan.names), np.nan, "<f4").tobytes()
        )

    def _stored(self, features: bytes) -> Cells:
        if len(features) != 4 * len(self.plan.names):  # The kernels check no index.
            raise self.database.unusable("a row is damaged")
        return np.frombuffer(features, "<f4").astype(np.float32).reshape(-1, 1)

    def add_event(self, id: int, known_at: float) -> None:
        HistoryState(self.database, self.history).add_events(np.array([id]), np.array([known_at]))

    def holds(self, id: int) -> bool:
        return bool(self.database.execute("SELECT 1 FROM rows WHERE id = ?", (id,)).fetchall())

    def expire_some(self, most: int) -> None:
        HistoryState(self.database, self.history).expire_some(most)
