"""What a challenge set holds at one version."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from baserate.challenge.fingerprints import same_columns
from baserate.errors import InputError
from baserate.evidence.labels.maturity import Window
from baserate.evidence.slicing.cells import as_text, respelled, spelled_as_found, stray_spellings
from baserate.options.labels import Slicing
from baserate.options.monitoring import SetOptions

# A held case is worn out, and stays only because its critical slice has no other.
WAITING, ACTIVE, HELD, RETIRED = STATES = "waiting", "active", "held", "retired"
MOST_SLICES = 200


@dataclass(frozen=True)
class Settings:
    id: str | None = None
    entity: str | None = None
    budget: int = 20
    size: int = 500
    max_age: str = "12m"
    min_evidence: int = 5
    by: Sequence[str] = ()
    critical: Sequence[str] = ()

    def updated(self, options: SetOptions) -> Self:
        names = ("size", "max_age", "min_evidence", "by", "critical")
        given = {name: value for name, value in options.given().items() if name in names}
        try:
            Window.parse(given.get("max_age", self.max_age))
        except InputError:
            raise InputError(
                f"--max-age must be days (90d) or months (12m), and got {options.max_age!r}."
            ) from None
        return replace(self, **given)


@dataclass(frozen=True, eq=False)
class Slice:
    name: str
    critical: bool
    mask: np.ndarray


@dataclass(frozen=True, eq=False)
class Contents:
    """`cases` holds what the set knows about each case, and `cells` its columns, row for row."""

    version: int
    settings: Settings
    cases: pl.DataFrame
    cells: pl.DataFrame

    def where(self, keep: pl.Expr | np.ndarray) -> Self:
        mask = self.cases.select(keep).to_series() if isinstance(keep, pl.Expr) else keep
        return replace(self, cases=self.cases.filter(mask), cells=self.cells.filter(mask))

    def in_use(self) -> Self:
        return self.where(pl.col("state").is_in([ACTIVE, HELD]))

    @property
    def looks_left(self) -> int:
        looks = self.cases.filter(state=ACTIVE)["looks"].to_numpy()
        return max(0, self.settings.budget - int(looks.max())) if len(looks) else 0

    def lacking(self, columns: Sequence[str]) -> np.ndarray:
        """The cases that came without one of `columns`, which is not the same as a blank."""
        wanted = same_columns(columns, self.cells)
        given = self.cases["columns"].list.eval(pl.element().is_in(wanted)).list.sum()
        return (given < len(set(wanted))).to_numpy()

    def check_slices(self, by: Sequence[str] = ()) -> None:
        """Slices of one case each would show the cases without retiring them."""
        self.critical_slices()
        for name in (*self.settings.by, *by):
            cells = self.column(name, "--by")
            if cells.n_unique() > min(MOST_SLICES, max(10, len(cells) / 2)):
                raise InputError(
                    f"--by {name} cuts {len(cells):,} cases into {cells.n_unique():,} slices. "
                    "Choose a column with fewer values."
                )

    def column(self, name: str, option: str) -> pl.Series:
        if not (found := same_columns([name], self.cells)):
            columns = ", ".join(self.cells.columns)
            raise InputError(f"{option}: the cases have no column {name!r}. They have: {columns}.")
        return self.cells[found[0]]

    def _levels(self, name: str, option: str) -> pl.Series:
        cells = as_text(self.column(name, option))
        return respelled(cells, stray_spellings(cells, pl.ones(len(cells), eager=True)))

    def critical_slices(self) -> list[Slice]:
        slices = []
        for wanted in Slicing(critical=tuple(self.settings.critical)).critical_slices():
            mask, spelled = np.ones(self.cases.height, dtype=bool), {}
            for column, value in wanted.items():
                cells = self._levels(column, "--critical")
                spelled[cells.name] = spelled_as_found(value, cells)
                mask &= (cells == spelled[cells.name]).to_numpy()
            slices.append(Slice(", ".join(map("=".join, spelled.items())), True, mask))
        return slices

    def slices(self, by: Sequence[str] = ()) -> list[Slice]:
        """The critical slices, with or without cases, then each value of each slicing column."""
        found = {one.name: one for one in self.critical_slices()}
        for column in (*self.settings.by, *by):
            cells = self._levels(column, "--by")
            for level in cells.unique().sort():
                name = f"{cells.name}={level}"
                found.setdefault(name, Slice(name, False, (cells == level).to_numpy()))
        return list(found.values())
