"""History that is carried from run to run."""

import warnings
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from baserate._utils import progress
from baserate._utils.formatting import plural
from baserate.errors import BaserateWarning, InputError
from baserate.features.history.database import AMONG, Database, as_list
from baserate.features.history.entries import Entries
from baserate.features.history.fitted import FittedHistory
from baserate.features.history.gaps import QUIET, when
from baserate.features.history.kernels import BLANK, Cells, Flags, Floats, Integers
from baserate.features.history.open_rows import ADD, CELLS, IDENTITY, KNOWN, LABEL, READ, TIME
from baserate.features.history.plan import Plan
from baserate.features.history.records import Records, known_from
from baserate.features.history.stream import as_frame, stacked
from baserate.tables import Rows, role
from baserate.tables.engines.ordered import with_ordered

_ROWS_AT_ONCE = 200_000
_ROWS_PER_KEY, _FEWEST_ROWS = 100, 100_000
"""Where keys have their own clocks, an entry expires after this many later rows of any key."""


@dataclass
class _Progress:
    """The times of the first row, the last and the last event; what has expired; the rows taken."""

    start: float
    clock: float
    last_event: float
    forgotten: float
    rows: int


class HistoryState:
    """One run's use of a state. Make it and use it within one transaction of `database`."""

    def __init__(self, database: Database, history: FittedHistory) -> None:
        self.database, self.plan, self.cadence = database, history.plan, history.cadence
        self.before = _Progress(*database.execute("SELECT * FROM progress").fetchone())
        self.now = _Progress(*astuple(self.before))
        self.entries = [Entries(database, self.plan, n) for n in range(len(self.plan.keys))]

    def replay(self, rows: Rows, past: Rows | None, height: int, allow_gap: bool) -> Rows:
        """Take in `rows` and any `past`, `height` rows in all, and add the features to `rows`."""
        plan, cadence = self.plan, self.cadence
        new = cadence.spans(rows)
        earlier = np.empty((0, 2)) if past is None else cadence.spans(past)
        if not (allow_gap or plan.own_clock):
            self._check_gaps(earlier, new)
        self._choose_expiry(earlier, new)
        source, added = stacked(plan.columns, rows, past), dict.fromkeys(plan.names, pl.Float32())
        with progress.task("Updating the state", height) as advance:
            rows = with_ordered(rows, source, height, "", lambda: self._take, added, advance)
        if plan.own_clock and not allow_gap:
            cadence.check_own_clocks(plan, rows)
        self._expire()
        self._check_labels()
        return rows

    def _check_gaps(self, earlier: Floats, new: Floats) -> None:
        """A hole would stay in the state, and a mistyped year would expire all of it."""
        plan, cadence, before = self.plan, self.cadence, self.before
        if before.rows:
            earlier = np.vstack([earlier, [before.start, before.clock]])
        since = before.clock if before.rows else new[:, 0].min(initial=np.inf)
        notes = cadence.check(plan, earlier, new, str(self.database.path))
        for began, ended in cadence.holes(np.vstack([earlier, new])):
            if ended > since:
                raise InputError(
                    f"{cadence.describe(plan, began, ended)} Add the missing rows, or correct a "
                    f"mistyped time. {QUIET}"
                )
        for note in notes:
            warnings.warn(note, BaserateWarning, stacklevel=2)

    def _choose_expiry(self, earlier: Floats, new: Floats) -> None:
        """Count back from this run's first new row, so that the run can always be repeated."""
        if self.plan.own_clock:
            expiry = self.before.rows - max(_FEWEST_ROWS, _ROWS_PER_KEY * self.entries[0].count())
        else:
            start = new[0, 0] if len(new) else earlier[:, 1].max(initial=self.before.clock)
            expiry = start - self.plan.label_reach
        self.now.forgotten = max(self.before.forgotten, float(expiry))
        self._run_ends = new[:, 1].max(initial=-np.inf)

    def _expire(self) -> None:
        execute = self.database.execute
        if self.now.forgotten > self.before.forgotten:
            for table, _, stamp in self._expiries():
                execute(f"DELETE FROM {table} WHERE stamp < ?", [stamp])
            for _ in range(execute("PRAGMA freelist_count").fetchone()[0]):
                execute("PRAGMA incremental_vacuum(1)")
        self._save()

    def expire_some(self, most: int) -> None:
        """Look through up to `most` entries of each table, for a caller that cannot wait."""
        self._choose_expiry(np.empty((0, 2)), np.empty((0, 2)))
        for table, key, stamp in self._expiries():
            self.database.sweep(table, key, stamp, most)
        self._save()
        self._check_labels()

    def _expiries(self) -> list[tuple[str, str, float]]:
        """List each table with its key, and the stamp before which its entries go."""
        plan, now = self.plan, self.now
        silent = now.forgotten if plan.own_clock else now.clock - plan.lateness - plan.horizon
        return [("rows", "id", now.forgotten), *((e.table, "code", silent) for e in self.entries)]

    def _save(self) -> None:
        columns = "start, clock, last_event, forgotten, rows"
        self.database.execute(
            f"UPDATE progress SET ({columns}) = (?, ?, ?, ?, ?)", astuple(self.now)
        )

    def _check_labels(self) -> None:
        plan, now = self.plan, self.now
        if plan.wait is None or plan.own_clock:
            return
        last = max(now.last_event, now.start)
        if now.clock - last > plan.wait + max(plan.lateness, 20 * self.cadence.event_gap):
            warnings.warn(
                f"{self.database.path} knows of no event since {when(plan, last)}, and the model "
                "relies on recent ones. Pass labels as they arrive, with --labels or --past.",
                BaserateWarning,
                stacklevel=2,
            )

    def add_events(self, codes: Integers, dates: Floats) -> Flags:
        """Mark the rows whose ids have these codes as events, and say which ids the state holds.

        An event whose date is NaN is known after the delay or, if there is none, from now.
        """
        plan = self.plan
        query = f"SELECT id, event, keys, time, identity, size FROM rows WHERE id {AMONG}"
        found = self.database.execute(query, [as_list(codes)]).fetchall()
        if fresh := sorted((row for row in found if not row[1]), key=lambda row: row[3:5]):
            row_ids, _, keys, *columns = zip(*fresh, strict=True)
            times, identities, sizes = np.array(columns, np.float64)
            date_of = dict(zip(codes.tolist(), dates.tolist(), strict=True))
            dates = np.array([date_of[code] for code in row_ids])
            if plan.delay is None:
                dates[np.isnan(dates)] = np.nextafter(self.now.clock, -np.inf)
            heads = np.column_stack([times, identities, known_from(plan, times, dates), sizes])
            key_columns = np.frombuffer(b"".join(keys), "<i8").reshape(len(fresh), -1).T
            self._label(np.array(row_ids), heads, key_columns)
            self._save()
        return np.isin(codes, [row[0] for row in found])

    def _label(self, ids: Integers, heads: Floats, keys: Integers) -> None:
        """Bring events to rows that are stored already. `keys` has a row of codes for each key."""
        if not len(events := np.flatnonzero(heads[:, KNOWN] < np.inf)):
            return
        purposes, places = np.full(len(events), LABEL), np.full(len(events), -1)
        for entries, codes in zip(self.entries, keys[:, events], strict=True):
            fresh, none = np.zeros((len(events), entries.width)), np.empty((0, 0), np.float32)
            fresh[:, :CELLS] = heads[events]
            entries.update(codes, fresh, purposes, places, none, self._stamp)
        pairs = zip(ids[events].tolist(), map(int, heads[events, IDENTITY]), strict=True)
        self.database.executemany("UPDATE rows SET event = 1 WHERE id = ? AND identity = ?", pairs)
        self.now.last_event = max(self.now.last_event, float(heads[events[-1], TIME]))

    def _take(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Take in a batch, in parts small enough for their entries to fit in memory."""
        features = np.empty((len(self.plan.names), int((rows[role.ROW] >= 0).sum())), np.float32)
        records = Records.of(self.plan, rows)
        for start in range(0, len(records), _ROWS_AT_ONCE):
            part = np.arange(start, min(start + _ROWS_AT_ONCE, len(records)))
            self._take_part(records.take(part), features)
        return as_frame(self.plan.names, features)

    def _take_part(self, records: Records, features: Cells) -> None:
        plan = self.plan
        stored, is_event, answered = self._recall(records, features)
        again = records.take(stored & ~is_event & records.counted)
        self._label(again.ids, again.heads(), self._keys(again))
        is_new, asked = ~stored & records.counted, (records.places >= 0) & ~answered
        if not plan.own_clock:
            # The past may repeat rows that have expired.
            is_new &= (records.places >= 0) | (records.times >= self.before.forgotten)
            late = records.times < self.before.clock - plan.lateness
            self._refuse_late(records.times[late & (is_new | asked)])
        used = np.flatnonzero(is_new | asked)
        late = self._count_and_describe(records.take(used), is_new[used], asked[used], features)
        # Where each key has its own clock, only its entry can tell. The past may repeat old rows.
        self._refuse_late(records.times[used[late & asked[used]]])
        is_new[used[late]] = False
        self._advance(records.take(is_new))
        lasts = plan.own_clock | (records.times >= self.now.forgotten)
        self._remember(records.take(asked | (is_new & lasts)), features)

    def _count_and_describe(
        self, records: Records, is_new: Flags, asked: Flags, features: Cells
    ) -> Flags:
        heads = records.heads()
        purposes, places = np.where(is_new, ADD, READ), np.where(asked, records.places, -1)
        late, start = np.zeros(len(records), np.bool_), 0
        for entries in self.entries:
            codes, cells = records.codes[entries.key.column], records.cells(entries.key)
            own = features[start : start + len(self.plan.features_of(entries.key))]
            own[:, places[asked & (codes == BLANK)]] = np.nan
            late |= entries.update(
                codes, np.hstack([heads, cells]), purposes, places, own, self._stamp
            )
            start += len(own)
        return late

    def _keys(self, records: Records) -> Integers:
        return np.array([records.codes[key.column] for key in self.plan.keys])

    def _recall(self, records: Records, features: Cells) -> tuple[Flags, Flags, Flags]:
        """Say which rows are stored, are events, and were described before. Give those the same."""
        identities, contents = records.identities(), records.contents()
        stored, is_event, answered = np.zeros((3, len(records)), np.bool_)
        query = f"SELECT identity, event, content, features FROM rows WHERE id {AMONG}"
        may_be = records.ids[records.times <= self.now.clock]
        found = {row[0]: row for row in self.database.execute(query, [as_list(may_be)])}
        for at in np.flatnonzero(np.isin(identities, list(found))).tolist():
            _, is_event[at], content, described = found[int(identities[at])]
            stored[at], place = True, records.places[at]
            if described is not None and content == contents[at] and place >= 0:
                answered[at], features[:, place] = True, np.frombuffer(described, "<f4")
        return stored, is_event, answered

    def _refuse_late(self, times: Floats) -> None:
        if len(times):
            raise too_late(self.plan, times.tolist(), self.database.path)

    @property
    def _stamp(self) -> float | None:
        """Without a shared clock, things expire by the number of rows that have come since."""
        return float(self.now.rows) if self.plan.own_clock else None

    def _advance(self, added: Records) -> None:
        now, times = self.now, added.times
        now.start, now.clock = times.min(initial=now.start), times.max(initial=now.clock)
        now.last_event = times[added.known < np.inf].max(initial=now.last_event)
        now.rows += len(added)

    def _remember(self, records: Records, features: Cells) -> None:
        """Store rows. Those that were scored expire together, so a file is rerun whole or never."""
        scored, events = records.places >= 0, records.known < np.inf
        described = iter(np.ascontiguousarray(features[:, records.places[scored]].T, "<f4"))
        stamps = np.where(scored, self._run_ends, records.times)
        if self._stamp is not None:
            stamps[:] = self._stamp
        columns = (
            records.ids,
            records.identities(),
            stamps,
            records.times,
            events,
            records.sizes,
            records.contents(),
        )
        self.database.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET stamp = excluded.stamp, content = excluded.content, features = excluded.features",
            zip(
                *(column.tolist() for column in columns),
                np.ascontiguousarray(self._keys(records).T, "<i8"),
                (next(described) if was_scored else None for was_scored in scored.tolist()),
                strict=True,
            ),
        )


def too_late(plan: Plan, times: list[float], path: object) -> InputError:
    return InputError(
        f"{plural(len(times), 'row')}, the first at {when(plan, times[0])}, came more than "
        f"{plan.length(plan.lateness)} late, and {path} has moved on. Score such rows apart, with "
        "--past and no --state, or fill a new state with --past."
    )
