"""The sums behind the slices, and the tallies that any grouping reads from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import narwhals as nw
import polars as pl

from baserate.evidence.labels.states import MATURE, USABLE
from baserate.evidence.slicing.bursts import Bursts, find_bursts
from baserate.evidence.slicing.cells import (
    as_text,
    collect_cells,
    respelled,
    slice_keys,
    spelled_as_found,
    stray_spellings,
)
from baserate.evidence.slicing.design_effect import tick_cells, with_bunching
from baserate.evidence.tallies import (
    ROWS,
    Figure,
    Tally,
    entity_cells,
    key_names,
    roll_up,
    tally,
    usual_weight,
    with_entity_squares,
)
from baserate.tables import Rows, role


@dataclass(frozen=True)
class SliceSums:
    """All that the slices need from the rows, for each combination of the columns' values."""

    columns: list[str]
    figures: list[Figure]
    cells: pl.DataFrame
    entities: pl.DataFrame | None
    ticks: pl.DataFrame | None
    spellings: dict[str, dict[str, str]]
    audited: bool
    bursts: Bursts | None

    @classmethod
    def collect(
        cls, rows: Rows, columns: list[str], flag: str | None, sampling_weight: str | None
    ) -> "SliceSums":
        present = rows.collect_schema().names()

        def given(name: str) -> nw.Expr | None:
            return nw.col(name) if name in present else None

        label = nw.col(role.LABEL)
        usable = nw.col(USABLE) if USABLE in present else ~label.is_null()
        figures = [Figure("rate", label, usable, given(role.WEIGHT), given(role.EXPOSURE))]
        notable = label
        if flag is not None:
            flagged, notable = nw.col(flag), label | nw.col(flag)
            scored = usable & ~flagged.is_null()
            figures.append(Figure("recall", flagged, scored & label, given(role.WEIGHT)))
            weight = given(role.WEIGHT)
            if sampling_weight is not None:
                weight = nw.col(sampling_weight).fill_null(0) * (1 if weight is None else weight)
            figures.append(Figure("precision", label, scored & flagged, weight))
        extras = {"mature": given(MATURE), "reviewed": given(role.REVIEWED)}
        terms = {"positives": label.fill_null(False), "usable": usable}
        terms |= {name: term for name, term in extras.items() if term is not None}
        terms |= {name: term for figure in figures for name, term in figure.terms().items()}
        cells, entities, ticks = collect_cells(rows, columns, terms), None, None
        keys, rows, bursts = slice_keys(rows, columns), rows.filter(usable), None
        counts = cells.select("usable", "positives").sum().row(0)
        if role.ENTITY in present:
            entities = entity_cells(rows, keys, figures, notable)
        else:
            if bursts := find_bursts(rows, columns, *counts):
                entities = entity_cells(bursts.as_entity(rows), keys, figures, notable)
            if role.TIME in present and keys and counts[0]:
                ticks = tick_cells(rows, keys, *counts)
        audited = role.WEIGHT in present and role.REVIEW_PROBABILITY in present
        named = dict(zip(columns, key_names(len(columns)), strict=True))
        strays = {c: stray_spellings(cells[key], cells[ROWS]) for c, key in named.items()}

        def merged(sums: pl.DataFrame) -> pl.DataFrame:
            return sums.with_columns(respelled(sums[key], strays[c]) for c, key in named.items())

        entities, ticks = (None if one is None else merged(one) for one in (entities, ticks))
        return cls(columns, figures, merged(cells), entities, ticks, strays, audited, bursts)

    def keys(self, grouping: Sequence[str]) -> list[str]:
        names = key_names(len(self.columns))
        return [names[self.columns.index(column)] for column in grouping]

    def levels(self, column: str) -> pl.Series:
        (key,) = self.keys([column])
        return roll_up(self.cells, [key]).sort(ROWS, key, descending=[True, False])[key]

    def in_order(self, wanted: dict[str, str]) -> dict[str, str]:
        """A critical slice, with its columns and values as the other slices have them."""
        return {
            column: spelled_as_found(wanted[column], as_text(self.cells[key]))
            for column, key in zip(self.columns, self.keys(self.columns), strict=True)
            if column in wanted
        }

    def groups(self, grouping: Sequence[str]) -> pl.DataFrame:
        keys = self.keys(grouping)
        groups = roll_up(self.cells, keys)
        groups = groups.sort(keys, nulls_last=True) if keys else groups
        if self.ticks is not None and keys:
            groups = with_bunching(groups, self.ticks, keys)
        elif self.entities is not None:
            groups = with_entity_squares(groups, self.entities, keys, self.figures)
        return groups.with_columns(as_text(groups[key]) for key in keys)

    def tallies(self, groups: pl.DataFrame) -> dict[str, Tally]:
        if not self.audited:
            return {figure.name: tally(groups, figure) for figure in self.figures}
        # A thin audit may have met none of its heavy events, so the rows' weights must speak.
        least = {figure.name: usual_weight(groups, figure) for figure in self.figures}
        least["recall"] = least["rate"]
        return {figure.name: tally(groups, figure, least[figure.name]) for figure in self.figures}
