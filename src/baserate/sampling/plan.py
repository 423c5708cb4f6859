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
    """The rows to keep, unchanged, and how to make the new rows that follow them.

    A new row has its seed's class. Its numbers and dates are `values`, if those are given, and
    otherwise lie between its parents. Its other cells are copied from the nearer parent.

    Attributes:
        kept: The positions of the rows that stay.
        seeds: For each new row, the position of its first parent.
        partners: The position of its other parent.
        steps: The share of the way from the seed to the partner.
        values: A matrix of the new rows' numbers, in place of `partners` and `steps`.
        donors: For some columns, the row that each new cell is copied from.

    Examples:
        >>> RowPlan(kept=np.array([0, 2]), seeds=np.array([2])).source.tolist()
        [0, 2, 2]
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
        """Cut the plan down to some of its output.

        Parameters:
            rows: Positions in the output, in ascending order.

        Returns:
            The plan for just those rows.
        """
        cut = np.searchsorted(rows, len(self.kept))
        new = rows[cut:] - len(self.kept)
        made: list[Any] = [self.partners, self.steps, self.values]
        partners, steps, values = (None if part is None else part[new] for part in made)
        donors = {position: givers[new] for position, givers in self.donors.items()}
        return RowPlan(self.kept[rows[:cut]], self.seeds[new], partners, steps, values, donors)

    def in_columns(self, positions: Sequence[int]) -> "RowPlan":
        """Adapt the plan to a table that has only some of the columns.

        Parameters:
            positions: The positions of those columns.

        Returns:
            The plan for that table.
        """
        donors = {at: self.donors[j] for at, j in enumerate(positions) if j in self.donors}
        values = None if self.values is None else self.values.take(positions, axis=1)
        return replace(self, values=values, donors=donors)

    @classmethod
    def join(cls, kept: RowIndices, parts: Sequence["RowPlan"]) -> "RowPlan":
        """Put together the new rows of several plans, which make them in the same way.

        Parameters:
            kept: The positions of the rows that stay.
            parts: The plans.

        Returns:
            One plan.
        """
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
