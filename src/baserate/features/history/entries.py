"""The table of one key in a state: an entry for each of its values."""

import numpy as np

from baserate.features.history.database import AMONG, Database, as_list
from baserate.features.history.kernels import BLANK, Cells, Flags, Floats, Integers, KeyLayout
from baserate.features.history.open_rows import CELLS, TIME, update_entries
from baserate.features.history.plan import Plan

_ZERO, _ONE = np.zeros(1, np.int64), np.ones(1, np.int64)


class Entries:
    """Read, update and write back the entries of the key with this `number` in the plan."""

    def __init__(self, database: Database, plan: Plan, number: int) -> None:
        self.database, self.key, self.lateness = database, plan.keys[number], float(plan.lateness)
        self.layout, self.table = KeyLayout.of(plan, self.key), f"key_{number}"
        self.width = CELLS + self.layout.measures + self.layout.partners
        self._end, self._late = np.zeros(1, np.int64), np.zeros(1, np.bool_)
        self._read = f"SELECT entry FROM {self.table} WHERE code = ?"
        self._write = (
            f"INSERT INTO {self.table} VALUES (?, ?, ?) ON CONFLICT (code) DO UPDATE "
            "SET stamp = max(stamp, excluded.stamp), entry = excluded.entry"
        )

    def update(
        self,
        codes: Integers,
        fresh: Floats,
        purposes: Integers,
        places: Integers,
        features: Cells,
        stamp: float | None,
    ) -> Flags:
        """Take in `fresh` rows, which are in order, and say which came too late.

        Each entry that they touch gets `stamp` to expire by, or else the time of its last row.
        """
        late, order = np.zeros(len(codes), np.bool_), np.argsort(codes, kind="stable")
        if not len(order := order[codes[order] != BLANK]):
            return late
        values, counts = np.unique(codes[order], return_counts=True)
        query = f"SELECT code, entry FROM {self.table} WHERE code {AMONG}"
        found = dict(self.database.execute(query, [as_list(values)]))
        blobs = [self._checked(found.get(code)) for code in values.tolist()]
        fresh, ends, marks = fresh[order], np.cumsum(counts), late[order]
        updated, entry_ends = update_entries(
            self.layout,
            self.lateness,
            np.frombuffer(b"".join(blobs), "<f8"),
            np.cumsum(list(map(len, blobs))) // 8,
            fresh,
            ends,
            purposes[order],
            places[order],
            features,
            marks,
        )
        late[order] = marks
        stamps = fresh[ends - 1, TIME].tolist() if stamp is None else [stamp] * len(values)
        parts = np.split(updated.astype("<f8", copy=False), entry_ends[:-1])
        self.database.executemany(self._write, zip(values.tolist(), stamps, parts, strict=True))
        return late

    def update_one(
        self, code: int, row: Floats, purpose: Integers, features: Cells, stamp: float
    ) -> bool:
        """Take in and describe a single row, and say whether it came in time."""
        found = self.database.execute(self._read, (code,)).fetchone()
        old, end, late = np.frombuffer(self._checked(found and found[0])), self._end, self._late
        end[0] = len(old)
        new, _ = update_entries(
            self.layout, self.lateness, old, end, row, _ONE, purpose, _ZERO, features, late
        )
        if late.item():
            return False
        self.database.execute(self._write, (code, stamp, new.data))
        return True

    def _checked(self, entry: object) -> bytes:
        """The kernel checks no index."""
        if entry is None:
            return b""
        open_bytes = len(entry) - 8 * (1 + self.layout.size) if isinstance(entry, bytes) else -1
        if not isinstance(entry, bytes) or open_bytes < 0 or open_bytes % (8 * self.width):
            raise self.database.unusable("an entry is damaged")
        return entry

    def count(self) -> int:
        return self.database.execute(f"SELECT count(*) FROM {self.table}").fetchone()[0]
