"""What a model keeps of its usual rows, so that it can say why another row differs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.features.encoding import Matrix
from baserate.models.inference.base import require, require_numbers, require_positions


@dataclass(frozen=True, eq=False)
class Reference:
    """Summaries of each column of the matrix in training. None of them is a row.

    Attributes:
        base: The mean log-odds.
        sizes: The number of each column's entries in `grid`, the last of which is for a blank.
        grid: Rising values of each column in turn.
        effects: The mean change in log-odds from setting the column to each of those values.
        interactions: How far each column's effect on risky rows depends on the other columns.
        draws: A few evenly spread quantiles of each column, one to a line.
        quartiles: Each column's first and third quartile, in the user's units.
    """

    base: float
    sizes: NDArray[np.int64]
    grid: Floats
    effects: Floats
    interactions: Floats
    draws: Matrix
    quartiles: Floats

    def main_effects(self, matrix: Matrix) -> Floats:
        """Look up the effect of each cell, as if the rest of its row were usual."""
        found = np.empty(matrix.shape[::-1])
        for j, (cells, line) in enumerate(zip(matrix.T.astype(float), self._lines, strict=True)):
            found[j] = np.interp(cells, *line)
        return np.where(np.isnan(matrix), self.effects[self.sizes.cumsum() - 1], found.T).copy("C")

    @cached_property
    def _lines(self) -> list[tuple[Floats, Floats]]:
        """Each column's grid and effects, without the entry for a blank."""
        ends = self.sizes.cumsum()
        return [(self.grid[at], self.effects[at]) for at in map(slice, ends - self.sizes, ends - 1)]

    def state(self) -> dict[str, Any]:
        return {field.name: vars(self)[field.name] for field in fields(self)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], width: int) -> Self:
        made = cls(**state)
        require_numbers(made.base)
        require_numbers(made.grid, None)
        require_numbers(made.effects, len(made.grid))
        require_positions(made.sizes - 2, len(made.grid), width)
        require_numbers(made.interactions, width)
        require_numbers(np.nan_to_num(made.draws), None, width)
        require_numbers(made.quartiles, width, 2)
        fits = made.sizes.sum() == len(made.grid) and 0 < len(made.draws) <= 64
        require(fits, "its tables do not fit together")
        return made
