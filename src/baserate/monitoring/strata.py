"""The cells that rates are standardised over, and the slices in which a change can sit."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import polars as pl

from baserate.evidence.slicing.cells import as_text
from baserate.monitoring.sequential_test import RISES_IN_SLICE, Contrast, log_mean

CROSSED_WEIGHT = 0.15
MOST_CROSSED = 5_000
WRONG_SLICE = 0.05
_FACTORS = np.geomspace(1 / 32, 32, 61)


@dataclass(frozen=True, eq=False)
class Grouping:
    """One column, or a pair: the name of each slice, and the slice of each cell."""

    names: list[str]
    of_cell: np.ndarray
    weight: float

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_cell, by_cell, len(self.names))


@dataclass(frozen=True, eq=False)
class Strata:
    """A cell is one combination of the values of `columns`."""

    columns: tuple[str, ...]
    cells: int
    singles: list[Grouping]
    crossed: list[Grouping]

    @classmethod
    def of(cls, columns: Sequence[str], cells: pl.DataFrame) -> Self:
        named = [
            f"{column}=" + as_text(values) for column, values in zip(columns, cells, strict=False)
        ]
        pairs = [first + ", " + second for first, second in combinations(named, 2)]
        pairs = [names for names in pairs if names.n_unique() <= MOST_CROSSED]
        share = CROSSED_WEIGHT * bool(pairs)
        singles = [_grouping(names, (1 - share) / len(named)) for names in named]
        crossed = [_grouping(names, share / len(pairs)) for names in pairs]
        return cls(tuple(columns), max(cells.height, 1), singles, crossed)

    def by_cell(self, cell: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, self.cells)

    def log_evidence(self, contrast: Contrast, cell: np.ndarray, direction: int) -> float:
        """The log e-value for a change in some slice. Each slice pays for there being many."""
        if not self.singles:
            return contrast.log_evidence(direction)
        ratios = self._in_slices(contrast.log_ratios(RISES_IN_SLICE**direction), cell)
        return float(log_mean(log_mean(ratios), self._weights()))

    def locate(
        self, contrast: Contrast, cell: np.ndarray, direction: int, lead: int = 2
    ) -> str | None:
        """The slice that moved over `lead` times as far in `direction` as the rest, if any."""
        if not self.singles:
            return None
        ratios = contrast.log_ratios(_FACTORS)
        inside, whole = self._in_slices(ratios, cell), ratios.sum(axis=1, keepdims=True)
        outside = whole - inside
        own, rest = (direction * np.log(_FACTORS[one.argmax(axis=0)]) for one in (inside, outside))
        # A small slice can move furthest while the change sits in all the others.
        moved = (own > 0) & (own > lead * rest) & (inside.max(axis=0) > outside.max(axis=0))
        contrasted = inside.max(axis=0) + outside.max(axis=0) - whole.max()
        # The best-fitting factor overstates the evidence, by about this much.
        support = np.where(moved, contrasted - 1.5 + np.log(self._weights()), -np.inf)
        if support.max() < np.log(1 / WRONG_SLICE) - 1.5:
            return None
        return [name for one in self._all for name in one.names][int(support.argmax())]

    @property
    def _all(self) -> list[Grouping]:
        return [*self.singles, *self.crossed]

    def _weights(self) -> np.ndarray:
        return np.concatenate([np.full(len(g.names), g.weight / len(g.names)) for g in self._all])

    def _in_slices(self, rows: np.ndarray, cell: np.ndarray) -> np.ndarray:
        in_cells = [self.by_cell(cell, row) for row in rows]
        return np.array([np.concatenate([g.sums(row) for g in self._all]) for row in in_cells])


def _grouping(names: pl.Series, weight: float) -> Grouping:
    return Grouping(names.unique().sort().to_list(), names.rank("dense").to_numpy() - 1, weight)
