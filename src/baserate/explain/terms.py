"""The columns of a model's matrix, in the user's names, units and levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.encoding import LARGEST, Features, Matrix
from baserate.features.inputs import as_numbers
from baserate.features.levels import is_rare

_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Term:
    """What the model reads of `sources`: one column of its matrix, at `position`.

    `kind` is number, category, hour, weekday or gap. `cells` are its encoded values in some rows,
    and `written` is the first source in the same rows. The encoding of a number is straight but
    for a bend at each of the first `bends` whole numbers.
    """

    position: int
    kind: str
    sources: tuple[str, ...]
    cells: NDArray[np.float32]
    written: pl.Series
    unseen_code: int
    bends: int

    @property
    def name(self) -> str:
        if self.kind == "gap":
            return f"days from {self.sources[0]} to {self.sources[1]}"
        return (
            self.sources[0]
            if self.kind in ("number", "category")
            else f"{self.kind} of {self.sources[0]}"
        )

    @cached_property
    def present(self) -> NDArray[np.float32]:
        """The encoded values without blanks, in rising order."""
        return np.sort(self.cells[~np.isnan(self.cells)])

    @property
    def blanks(self) -> int:
        return len(self.cells) - len(self.present)

    @cached_property
    def levels(self) -> dict[float, str]:
        """The name of each code that is not rare, commonest first. Empty for a number."""
        if self.kind == "weekday":
            return {float(day): _WEEKDAYS[int(day)] for day in np.unique(self.present)}
        if self.kind != "category":
            return {}
        codes, counts = np.unique(self.present[self.present < self.unseen_code], return_counts=True)
        common = [
            code
            for code, count in zip(codes.tolist(), counts, strict=True)
            if not is_rare(count, len(self.cells))
        ]
        return {code: str(self.written[int(np.argmax(self.cells == code))]) for code in common}

    def quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float32]:
        """Find the distinct encoded values with these shares of the rows below them."""
        return np.unique(self.present[(shares * (len(self.present) - 1)).round().astype(int)])

    def in_units(self, encoded: NDArray[np.floating]) -> NDArray[np.float64]:
        """Undo the encoding of a number, which may shift and scale it."""
        if self.kind != "number":
            return np.asarray(encoded, float)
        values = as_numbers(self.written).cast(pl.Float64).to_numpy().clip(-LARGEST, LARGEST)
        finite = np.isfinite(values) & np.isfinite(self.cells)
        codes, first = np.unique(self.cells[finite], return_index=True)
        return (
            np.interp(encoded, codes, values[finite][first])
            if len(codes)
            else np.asarray(encoded, float)
        )


def terms_of(features: Features, rows: pl.DataFrame, matrix: Matrix) -> list[Term]:
    """Describe each column of `matrix`, which `features` made from `rows`."""
    terms, counts = [], features.level_counts.tolist()
    for position, (kind, used) in enumerate(features.recipes):
        sources = tuple(features.names[index] for index in used)
        cells, bends = matrix[:, position], len(features.columns[used[0]].scale.knots)
        terms.append(
            Term(position, kind, sources, cells, rows[sources[0]], counts[position] - 1, bends)
        )
    return terms
