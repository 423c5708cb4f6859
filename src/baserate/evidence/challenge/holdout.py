"""Keep the cases of a challenge set out of training."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.evidence.challenge.contents import RETIRED, Contents
from baserate.evidence.challenge.database import PathLike
from baserate.evidence.challenge.fingerprints import Overlap, same_columns, tells_rows_apart
from baserate.evidence.challenge.hashing import BLANK, hash_keys, hash_rows
from baserate.evidence.challenge.store import open_store


def challenge_rows(
    path: PathLike,
    frame: pl.DataFrame,
    *,
    id: str | None = None,
    entity: str | None = None,
    features: Sequence[str] = (),
) -> Overlap:
    """The rows of `frame` that share an id, an entity or their `features` with a case.

    Retired cases test nothing any more, so they may be trained on. The set's own id and entity
    columns are looked for even where `id` and `entity` are not given.
    """
    with open_store(path) as store:
        contents = store.contents().where(pl.col("state") != RETIRED)
    hashes = _hashes(contents, frame, id, entity, features)
    return Overlap.of(frame.height, {kind: _among(*pair) for kind, pair in hashes.items()})


def cases_in(contents: Contents, training: pl.DataFrame) -> Overlap:
    """The cases that share an id, an entity or all their other shared columns with `training`."""
    keys = same_columns([contents.settings.id], training)
    keys += same_columns([contents.settings.entity], training)
    hashes = _hashes(contents, training, None, None, [c for c in training.columns if c not in keys])
    matches = {kind: _among(cases, rows) for kind, (rows, cases) in hashes.items()}
    return Overlap.of(contents.cases.height, matches)


def _hashes(
    contents: Contents,
    frame: pl.DataFrame,
    id: str | None,
    entity: str | None,
    features: Sequence[str],
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each kind of match that the two can make: the frame's hashes, and the set's."""
    cells, hashes = contents.cells, {}
    names = {"id": [contents.settings.id, id], "entity": [contents.settings.entity, entity]}
    for kind, (in_set, in_frame) in names.items():
        ours = same_columns([in_set], cells) or same_columns([in_frame], cells)
        theirs = same_columns([in_set], frame) or same_columns([in_frame], frame)
        if ours and theirs:
            hashes[kind] = hash_keys(frame[theirs[0]]), hash_keys(cells[ours[0]])
    shared = [name for name in features if same_columns([name], cells)]
    if tells_rows_apart(frame, shared):
        hashes["content"] = hash_rows(frame, shared), hash_rows(cells, same_columns(shared, cells))
    if not hashes:
        raise InputError(
            "Cannot find the challenge cases in the training data: the two share no id, no entity "
            "and too few other columns. Give both the same --id."
        )
    return hashes


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pl.Series(hashes).is_in(pl.Series(known[known != BLANK]).implode()).to_numpy()
