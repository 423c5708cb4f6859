"""What a sampler decides, apart from any container: rows to keep, and how to make new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

RowIndices = NDArray[np.intp]


def no_rows() -> RowIndices:
    return np.empty(0, np.intp)


@dataclass(frozen=True)
class RowPlan:
    """The output is the rows `kept`, unchanged, and then one new row for each of `seeds`.

    A new row has its seed's class. Its numbers and dates are `values`, if those are given, and
    otherwise lie a share `steps` of the way to its partner. Its other cells are copied from the
    nearer parent, or from the rows that `donors` names for their column.
    """

    kept: RowIndices
    seeds: RowIndices = field(default_factory=no_rows)
    partners: RowIndices | None = None
    steps: NDArray[np.float64] | None = None
    values: Any = None
    donors: Mapping[int, RowIndices] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.kept) + len(self.seeds)

    @property
    def source(self) -> RowIndices:
        """The input row behind each output row."""
        return np.concatenate([self.kept, self.seeds]) if len(self.seeds) else self.kept

    @cached_property
    def nearer(self) -> RowIndices:
        """The nearer parent of each new row."""
        if self.partners is None or self.steps is None:
            return self.seeds
        return np.where(self.steps > 0.5, self.partners, self.seeds)

    def only(self, rows: RowIndices) -> "RowPlan":
        """The plan for just these `rows` of its output, which are in ascending order."""
        cut = np.searchsorted(rows, len(self.kept))
        new = rows[cut:] - len(self.kept)
        made: list[Any] = [self.partners, self.steps, self.values]
        partners, steps, values = (None if part is None else part[new] for part in made)
        donors = {position: givers[new] for position, givers in self.donors.items()}
        return RowPlan(self.kept[rows[:cut]], self.seeds[new], partners, steps, values, donors)

    def in_columns(self, positions: Sequence[int]) -> "RowPlan":
        """The same plan for a table that has only these columns."""
        donors = {at: self.donors[j] for at, j in enumerate(positions) if j in self.donors}
        values = None if self.values is None else self.values.take(positions, axis=1)
        return replace(self, values=values, donors=donors)

    @classmethod
    def join(cls, kept: RowIndices, parts: Sequence["RowPlan"]) -> "RowPlan":
        """Keep `kept`, and add the new rows of every part. The parts make rows in the same way."""
        if len(parts) <= 1:
            return replace(parts[0], kept=kept) if parts else cls(kept)
        joined = {
            name: _stack([getattr(part, name) for part in parts])
            for name in ("seeds", "partners", "steps", "values")
        }
        donors = {j: _stack([part.donors[j] for part in parts]) for j in parts[0].donors}
        return cls(kept, donors=donors, **joined)


def _stack(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack(parts, format="csr")
