"""Keep the cases of a challenge set out of training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from baserate.challenge.contents import RETIRED, Contents
from baserate.challenge.database import PathLike
from baserate.challenge.fingerprints import KINDS, Overlap, same_columns, tells_rows_apart
from baserate.challenge.hashing import BLANK, hash_cells, hash_keys, hash_rows
from baserate.challenge.store import open_store
from baserate.errors import InputError
from baserate.tables import Rows, Table, collect, role
from baserate.tables.engines.operations import reduce_batches

_GLANCE = 50_000


def challenge_rows(
    path: PathLike,
    frame: pl.DataFrame,
    *,
    id: str | None = None,
    entity: str | None = None,
    features: Sequence[str] = (),
    drawn_from: Rows | None = None,
) -> Overlap:
    """The rows of `frame` that share an id, an entity or their `features` with a case.

    Retired cases test nothing any more, so they may be trained on. The set's own id and entity
    columns are looked for even where `id` and `entity` are not given. Where `frame` is a sample,
    the counts are those of the rows that it was `drawn_from`.
    """
    with open_store(path) as store:
        contents = store.contents().where(pl.col("state") != RETIRED)
    search = _CaseMatcher.of(contents, frame, id, entity, features)
    found = search.overlap(frame)
    if drawn_from is None:
        return found
    totals = reduce_batches(
        drawn_from.select(search.needs), search.counts, _added, dict.fromkeys(KINDS, pl.Int64)
    )
    return replace(found, counts=_added(totals).row(0, named=True))


def cases_in(contents: Contents, training: Table) -> Overlap:
    """The cases that share an id, an entity or all their other shared columns with `training`."""
    rows, settings = training.rows.drop(role.ROW), contents.settings
    glance = collect(rows.head(_GLANCE))
    keys = [*same_columns([settings.id], glance), *same_columns([settings.entity], glance)]
    others = [name for name in glance.columns if name not in keys]
    search = _CaseMatcher.of(contents, glance, None, None, others, training.height)
    schema = {"kind": pl.String, "hash": pl.UInt64}
    met = reduce_batches(rows.select(search.needs), search.hashes_met, _distinct, schema)
    matches = {
        kind: _among(hashes, met.filter(kind=kind)["hash"].to_numpy())
        for kind, hashes in search.hashes.items()
    }
    return Overlap.of(contents.cases.height, matches)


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
