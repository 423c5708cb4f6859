"""Keep the cases of a challenge set out of training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from baserate.challenge.bursts import Buckets
from baserate.challenge.contents import RETIRED, Contents
from baserate.challenge.database import PathLike
from baserate.challenge.fingerprints import KINDS, Overlap, same_columns, tells_rows_apart
from baserate.challenge.hashing import BLANK, hash_cells, hash_keys, hash_rows
from baserate.challenge.store import open_store
from baserate.errors import InputError
from baserate.tables import Rows, Table, collect, role
from baserate.tables.engines.operations import reduce_batches

_GLANCE = 50_000
_Events = tuple[pl.Series, pl.Series, np.ndarray]
"""The entity and the time of each row, and whether it is an event."""


def challenge_rows(
    path: PathLike,
    frame: pl.DataFrame,
    *,
    id: str | None = None,
    entity: str | None = None,
    time: str | None = None,
    features: Sequence[str] = (),
    drawn_from: Rows | None = None,
) -> Overlap:
    """Find the rows of `frame` that share an id, a burst or their `features` with a case.

    Where there are no times to tell bursts by, every row of a case's entity is found. Retired cases
    test nothing any more, so they may be trained on. The set's own id and entity columns are looked
    for even where `id` and `entity` are not given. Where `frame` is a sample, the counts are those
    of the rows that it was `drawn_from`.
    """
    with open_store(path) as store:
        contents = store.contents().where(pl.col("state") != RETIRED)
    matcher = _CaseMatcher.of(contents, frame, id, entity, features)
    in_bursts = np.zeros(frame.height, dtype=bool)
    timed = role.TIME in frame and role.LABEL in frame and "entity" in matcher.columns
    if timed and (cases := _case_events(contents, entity, time or _sole_date(contents, frame))):
        rows = frame[matcher.columns["entity"][0]], frame[role.TIME], _events(frame)
        buckets = Buckets.measured(*rows)
        in_bursts = buckets.joined(partial(_among, known=buckets.hashes(*cases)), *rows)
        undated = matcher.hashes["entity"][buckets.undated(cases[1])]
        matcher = replace(matcher, hashes={**matcher.hashes, "entity": undated})
    direct = matcher.overlap(frame)
    counts = direct.counts
    if drawn_from is not None:
        schema = dict.fromkeys(KINDS, pl.Int64)
        totals = reduce_batches(drawn_from.select(matcher.needs), matcher.counts, _added, schema)
        counts = _added(totals).row(0, named=True)
    counts["entity"] += int((in_bursts & ~direct.mask).sum())
    return replace(direct, mask=direct.mask | in_bursts, counts=counts)


def cases_in(contents: Contents, training: Table, rows: Rows, time: str | None) -> Overlap:
    """Find the cases that share an id, a burst or all other shared columns with `training`.

    `rows` are its rows, with `role.LABEL` if its outcomes are known.
    """
    settings, glance = contents.settings, collect(training.rows.drop(role.ROW).head(_GLANCE))
    keys = [*same_columns([settings.id], glance), *same_columns([settings.entity], glance)]
    others = [name for name in glance.columns if name not in keys]
    matcher = _CaseMatcher.of(contents, glance, None, None, others, training.height)
    schema = {"kind": pl.String, "hash": pl.UInt64}
    met = reduce_batches(rows.select(matcher.needs), matcher.hashes_met, _distinct, schema)
    matches = {
        kind: _among(hashes, met.filter(kind=kind)["hash"].to_numpy())
        for kind, hashes in matcher.hashes.items()
    }
    time = training.column(time, "time") if time else _sole_date(contents, glance)
    if time and "entity" in matches and (cases := _case_events(contents, None, time)):
        earlier = _rows_of_entities(rows, matcher.columns["entity"][0], time, matcher)
        # With no outcomes, any row may be an event, and only the cases show how long a burst is.
        buckets = Buckets.measured(*(earlier if role.LABEL in rows.collect_schema() else cases))
        if not buckets.undated(earlier[1]).any():
            joined = buckets.joined(partial(_among, known=buckets.hashes(*earlier)), *cases)
            matches["entity"] &= joined | buckets.undated(cases[1])
    return Overlap.of(contents.cases.height, matches)


def _sole_date(contents: Contents, frame: pl.DataFrame) -> str | None:
    dates = [cells.name for cells in frame if cells.dtype in (pl.Date, pl.Datetime)]
    shared = [name for name in dates if same_columns([name], contents.cells)]
    return shared[0] if len(shared) == 1 else None


def _case_events(contents: Contents, entity: str | None, time: str | None) -> _Events | None:
    cells = contents.cells
    who = same_columns([contents.settings.entity], cells) or same_columns([entity], cells)
    if not (who and (when := same_columns([time], cells))):
        return None
    return cells[who[0]], cells[when[0]], contents.cases["positive"].to_numpy()


def _rows_of_entities(rows: Rows, entity: str, time: str, matcher: "_CaseMatcher") -> _Events:
    """Collect the training rows of the cases' entities."""
    rows = rows.select(name for name in (entity, time, role.LABEL) if name in rows.collect_schema())
    wanted = partial(_of_entities, entity, matcher.hashes["entity"])
    frame = reduce_batches(rows, wanted, _distinct, dict(collect(rows.head(0)).schema))
    return frame[entity], frame[time], _events(frame)


def _of_entities(entity: str, hashes: np.ndarray, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(_among(hash_keys(frame[entity]), hashes))


def _events(frame: pl.DataFrame) -> np.ndarray:
    if role.LABEL not in frame:
        return np.ones(frame.height, dtype=bool)
    return frame[role.LABEL].fill_null(False).to_numpy()


@dataclass(frozen=True, eq=False)
class _CaseMatcher:
    """For each kind of match that can be made: the table's `columns`, and the cases' `hashes`.

    `clues` are the cases' hashes in the first of the content columns.
    """

    columns: Mapping[str, list[str]]
    hashes: Mapping[str, np.ndarray]
    clues: np.ndarray

    @classmethod
    def of(
        cls,
        contents: Contents,
        frame: pl.DataFrame,
        id: str | None,
        entity: str | None,
        features: Sequence[str],
        height: int = 0,
    ) -> Self:
        cells, columns, hashes, clues = contents.cells, {}, {}, np.zeros(0, np.uint64)
        names = {"id": [contents.settings.id, id], "entity": [contents.settings.entity, entity]}
        for kind, (in_set, in_frame) in names.items():
            ours = same_columns([in_set], cells) or same_columns([in_frame], cells)
            theirs = same_columns([in_set], frame) or same_columns([in_frame], frame)
            if ours and theirs:
                columns[kind], hashes[kind] = theirs, hash_keys(cells[ours[0]])
        shared = [name for name in features if same_columns([name], cells)]
        if tells_rows_apart(frame, shared, height):
            shared.sort(key=lambda name: -frame[name].head(1_000).n_unique())
            ours = same_columns(shared, cells)
            columns["content"], hashes["content"] = shared, hash_rows(cells, ours)
            clues = hash_cells(cells[ours[0]])
        if not hashes:
            raise InputError(
                "Cannot find the challenge cases in the training data: the two share no id, no "
                "entity and too few other columns. Give both the same --id."
            )
        return cls(columns, hashes, clues)

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.columns.values() for name in names))

    def overlap(self, frame: pl.DataFrame) -> Overlap:
        matches = {kind: _among(self._hash(frame, kind), own) for kind, own in self.hashes.items()}
        return Overlap.of(frame.height, matches)

    def counts(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(self.overlap(frame).counts)

    def hashes_met(self, frame: pl.DataFrame) -> pl.DataFrame:
        parts = [
            pl.DataFrame({"hash": own[_among(own, self._hash(frame, kind))]}).select(
                kind=pl.lit(kind), hash="hash"
            )
            for kind, own in self.hashes.items()
        ]
        return pl.concat(parts)

    def _hash(self, frame: pl.DataFrame, kind: str) -> np.ndarray:
        columns = self.columns[kind]
        if kind != "content":
            return hash_keys(frame[columns[0]])
        # One column clears nearly every row, at a small part of the cost of all.
        first, hashes = pl.Series(hash_cells(frame[columns[0]])), np.full(frame.height, BLANK)
        suspects = first.is_in(pl.Series(self.clues).implode()).to_numpy()
        if suspects.any():
            hashes[suspects] = hash_rows(frame.filter(suspects), columns)
        return hashes


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pl.Series(hashes).is_in(pl.Series(known[known != BLANK]).implode()).to_numpy()


def _added(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.sum()


def _distinct(hashes: pl.DataFrame) -> pl.DataFrame:
    return hashes.unique()
