"""Keep the cases of a challenge set out of training."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.evidence.challenge.contents import RETIRED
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
    cells, matches = contents.cells, {}
    names = {"id": [contents.settings.id, id], "entity": [contents.settings.entity, entity]}
    for kind, (in_set, in_frame) in names.items():
        ours = same_columns([in_set], cells) or same_columns([in_frame], cells)
        theirs = same_columns([in_set], frame) or same_columns([in_frame], frame)
        if ours and theirs:
            matches[kind] = _among(hash_keys(frame[theirs[0]]), hash_keys(cells[ours[0]]))
    shared = [name for name in features if same_columns([name], cells)]
    if tells_rows_apart(frame, shared):
        matches["content"] = _among(
            hash_rows(frame, shared), hash_rows(cells, same_columns(shared, cells))
        )
    if not matches:
        raise InputError(
            f"Cannot find the cases of {path} in the training data: they share no id, no entity "
            "and too few other columns. Give both the same --id."
        )
    return Overlap.of(frame.height, matches)


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pl.Series(hashes).is_in(pl.Series(known[known != BLANK]).implode()).to_numpy()
