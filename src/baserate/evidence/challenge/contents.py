"""What a challenge set holds at one version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from baserate.errors import InputError
from baserate.evidence.challenge.fingerprints import same_columns
from baserate.evidence.challenge.hashing import key_text
from baserate.evidence.windows import Window
from baserate.options.challenge import Upkeep
from baserate.options.labels import Slicing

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

    def updated(self, options: Upkeep) -> Self:
        names = ("size", "max_age", "min_evidence", "by", "critical")
        given = {name: value for name in names if (value := getattr(options, name))}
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

    def column(self, name: str, option: str) -> pl.Series:
        if not (found := same_columns([name], self.cells)):
            columns = ", ".join(self.cells.columns)
            raise InputError(f"{option}: the cases have no column {name!r}. They have: {columns}.")
        return self.cells[found[0]]

    def critical_slices(self) -> list[Slice]:
        slices = []
        for wanted in Slicing(critical=tuple(self.settings.critical)).critical_slices():
            mask = np.ones(self.cases.height, dtype=bool)
            for column, value in wanted.items():
                cells = key_text(self.column(column, "--critical"))
                mask &= cells.eq_missing(key_text(pl.Series([value]))[0]).to_numpy()
            slices.append(Slice(", ".join(map("=".join, wanted.items())), True, mask))
        return slices

    def slices(self, by: Sequence[str] = ()) -> list[Slice]:
        """The critical slices, with or without cases, then each value of each slicing column."""
        found = {one.name.casefold(): one for one in self.critical_slices()}
        for column in (*self.settings.by, *by):
            for one in _levels(self.column(column, "--by")):
                found.setdefault(one.name.casefold(), one)
        return list(found.values())


def _levels(cells: pl.Series) -> Iterator[Slice]:
    keys = key_text(cells)
    firsts = sorted(keys.arg_unique(), key=lambda row: keys[row] or "")
    if len(firsts) > MOST_SLICES:
        raise InputError(
            f"--by {cells.name} gives {len(firsts):,} slices, and a challenge set takes "
            f"{MOST_SLICES}. Choose a column with fewer values."
        )
    for row in firsts:
        value = "(blank)" if keys[row] is None else cells[row]
        yield Slice(f"{cells.name}={value}", False, keys.eq_missing(keys[row]).to_numpy())
