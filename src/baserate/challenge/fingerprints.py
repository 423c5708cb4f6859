"""Recognise the rows that a model was trained on, without keeping them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from baserate.challenge.bursts import Buckets
from baserate.challenge.hashing import BLANK, hash_cells, hash_keys, hash_rows
from baserate.errors import InputError
from baserate.tables import role

KINDS = ("id", "entity", "content")
SPARE_BITS = 24  # An unseen row matches by accident once in 16 million.
MOST_COINCIDENCE = 0.05
COINCIDENCE_SAMPLE = 5_000


@dataclass(frozen=True, eq=False)
class Overlap:
    """The rows that were recognised. Each is counted once, under the first kind that matched."""

    mask: np.ndarray
    counts: dict[str, int]
    unchecked: tuple[str, ...]

    @classmethod
    def of(cls, rows: int, matches: Mapping[str, np.ndarray]) -> Self:
        mask, counts = np.zeros(rows, dtype=bool), dict.fromkeys(KINDS, 0)
        for kind in filter(matches.__contains__, KINDS):
            counts[kind] = int((matches[kind] & ~mask).sum())
            mask |= matches[kind]
        return cls(mask, counts, tuple(kind for kind in KINDS if kind not in matches))

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True, eq=False)
class HashSet:
    """The leading `bits` of the hashes of `columns`, sorted and stored as four-byte gaps."""

    columns: tuple[str, ...]
    bits: int
    gaps: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[str], hashes: np.ndarray) -> Self:
        hashes = _distinct(hashes)
        bits = len(hashes).bit_length() + SPARE_BITS
        gaps = np.diff(hashes >> (64 - bits), prepend=np.uint64(0))
        return cls(tuple(columns), bits, gaps.astype(np.uint32))

    def holds(self, hashes: np.ndarray) -> np.ndarray:
        members = np.append(np.cumsum(self.gaps, dtype=np.uint64), np.uint64(2**64 - 1))
        wanted = hashes >> (64 - self.bits)
        return (members[np.searchsorted(members, wanted)] == wanted) & (hashes != BLANK)

    def state(self) -> dict[str, Any]:
        return {"columns": list(self.columns), "bits": self.bits, "gaps": self.gaps}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(tuple(state["columns"]), state["bits"], state["gaps"])


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Hashes of the ids, entities and contents of some rows, at four bytes each.

    >>> trained = Fingerprints.of(pl.DataFrame({"id": [7, 8]}), id="id")
    >>> trained.find(pl.DataFrame({"ID": ["008", "009"]})).mask.tolist()
    [True, False]
    """

    sets: Mapping[str, HashSet]
    bursts: tuple[Buckets, HashSet] | None = None

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        *,
        id: str | None = None,
        entity: str | None = None,
        features: Sequence[str] = (),
    ) -> Self:
        """Take the fingerprints of `frame`. The contents of a row are its `features`.

        Where the frame has the roles of time and label, the bursts of its events are kept too.
        """
        keys = {"id": id, "entity": entity}
        sets = {
            kind: HashSet.of([name], hash_keys(frame[name])) for kind, name in keys.items() if name
        }
        if tells_rows_apart(frame, features):
            sets["content"] = HashSet.of(features, hash_rows(frame, features))
        if not (entity and {role.TIME, role.LABEL} <= set(frame.columns)):
            return cls(sets)
        rows = frame[entity], frame[role.TIME], frame[role.LABEL].fill_null(False).to_numpy()
        buckets = Buckets.measured(*rows)
        return cls(sets, (buckets, HashSet.of([entity], buckets.hashes(*rows))))

    def find(
        self,
        frame: pl.DataFrame,
        *,
        id: str | None = None,
        entity: str | None = None,
        time: str | None = None,
        events: np.ndarray | None = None,
    ) -> Overlap:
        """Recognise rows of `frame`. `id` and `entity` name its columns, if they were renamed.

        Given its `time` column and its `events`, a known entity counts only within a known burst.
        """
        renamed, matches = {"id": id, "entity": entity}, {}
        for kind, known in self.sets.items():
            columns = same_columns(known.columns, frame) or same_columns([renamed.get(kind)], frame)
            if columns and kind == "content":
                matches[kind] = known.holds(hash_rows(frame, columns))
            elif columns:
                matches[kind] = known.holds(hash_keys(frame[columns[0]]))
            if columns and kind == "entity" and self.bursts and events is not None:
                buckets, bursts = self.bursts
                for times in map(frame.get_column, same_columns([time], frame)):
                    joined = buckets.joined(bursts.holds, frame[columns[0]], times, events)
                    matches[kind] &= joined | buckets.undated(times)
        return Overlap.of(frame.height, matches)

    def content_share(self, frame: pl.DataFrame) -> float:
        """Find the share of rows whose cells may be known: all, where cells cannot tell."""
        known = self.sets.get("content")
        columns = same_columns(known.columns, frame) if known else []
        return float(known.holds(hash_rows(frame, columns)).mean()) if known and columns else 1.0

    def state(self) -> dict[str, Any]:
        state = {kind: known.state() for kind, known in self.sets.items()}
        if self.bursts:
            state["entity"]["bursts"] = asdict(self.bursts[0]) | self.bursts[1].state()
        return state

    @classmethod
    def from_state(cls, state: Any) -> Self:
        if not (isinstance(state, Mapping) and all(map(_is_sound, state.items()))):
            raise InputError("The fingerprints of the training rows are damaged. Fit again.")
        sets = {kind: HashSet.from_state(known) for kind, known in state.items()}
        if not (bursts := state.get("entity", {}).get("bursts")):
            return cls(sets)
        return cls(sets, (Buckets(bursts["width"], bursts["dated"]), HashSet.from_state(bursts)))


def same_columns(names: Sequence[str | None], frame: pl.DataFrame) -> list[str]:
    """The frame's spelling of each name, or nothing if it lacks one."""
    spellings = {column.strip().casefold(): column for column in frame.columns}
    found = [
        name if name in frame.columns else spellings.get(name.strip().casefold())
        for name in names
        if name is not None
    ]
    return [] if None in found else [name for name in found if name is not None]


def tells_rows_apart(frame: pl.DataFrame, columns: Sequence[str], height: int = 0) -> bool:
    """Whether equal cells mean the same case. With a few yes/no columns, strangers match too.

    `height` is that of the table, where `frame` is only a part of it.
    """
    if not columns or frame.is_empty():
        return False
    sample = frame.gather_every(frame.height // COINCIDENCE_SAMPLE + 1)
    pairs = max(1, sample.height * (sample.height - 1))
    coincidences = float(height or frame.height)
    for column in columns:
        counts = np.unique_counts(hash_cells(sample[column])).counts
        coincidences *= float(counts @ (counts - 1)) / pairs
        if coincidences <= MOST_COINCIDENCE:
            return True
    return False


def _distinct(hashes: np.ndarray) -> np.ndarray:
    ordered = np.sort(hashes)
    return ordered[np.diff(ordered, prepend=BLANK) != 0]


def _is_sound(entry: tuple[Any, Any]) -> bool:
    match entry:
        case kind, {"bursts": {"width": float(width), "dated": bool(), **bursts}, **own}:
            return 0 < width < np.inf and _is_sound((kind, own)) and _is_sound((kind, bursts))
        case _, {"bursts": _}:
            return False
        case kind, {"columns": [_, *_] as columns, "bits": int(bits), "gaps": np.ndarray() as gaps}:
            named = kind in KINDS and all(isinstance(column, str) for column in columns)
            return named and SPARE_BITS <= bits < 64 and gaps.dtype == np.uint32 and gaps.ndim == 1
    return False
