"""What the search found, as plain data that can arrange any rows of the table."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.features.dependence.groups import (
    ALONE,
    Codes,
    codes_of,
    crossed,
    equal_rows,
    merged,
    numbered,
    usual_rows,
    without_fillers,
)
from baserate.features.dependence.near_copies import near_copy_groups
from baserate.features.folds import LONGEST_BURST, BinaryLabels, TimeAxis
from baserate.features.text.templates import template_groups
from baserate.tables import role

Kind = Literal["key", "copies", "near copies", "templates", "runs", "passing risk", "drift"]

_ALONG_A_CLOCK = ("runs", "passing risk", "drift")
_FEW_LONG_LIVED = 0.1


@dataclass(frozen=True)
class Finding:
    """One way in which rows depend on one another.

    Rows belong together if they agree in `columns`. For near copies `width` is how far apart they
    may be, and along a clock it is the length of the blocks whose rows belong together.
    """

    kind: Kind
    columns: tuple[str, ...] = ()
    width: float | None = None

    def groups(self, rows: pl.DataFrame, ticks: NDArray[Any] | None = None) -> Codes | None:
        """Group `rows`. `ticks` are their places on the clock."""
        cells = rows.select(pl.selectors.by_name(self.columns))
        if self.kind == "key":
            return without_fillers(codes_of(cells.to_series()))
        if self.kind == "copies":
            return without_fillers(equal_rows(cells))
        if self.kind == "templates":
            return template_groups(cells.to_series())
        if self.width is None:
            return None
        if self.kind == "near copies":
            return near_copy_groups(cells, self.width)
        assert ticks is not None
        blocks = ((ticks - ticks.min()) // self.width).astype(np.intp)
        if self.kind == "runs":
            return blocks
        levels = without_fillers(codes_of(cells.to_series()))
        return np.where(levels == ALONE, ALONE, crossed([levels, blocks]))

    def fillers(self, rows: pl.DataFrame) -> pl.DataFrame:
        """List the values of `columns` that join no rows: a blank key, or one far too common."""
        groups, cells = self.groups(rows), rows.select(pl.selectors.by_name(self.columns))
        assert groups is not None
        return cells.filter(groups == ALONE).unique(maintain_order=True)


@dataclass(frozen=True)
class Areas:
    roc_auc: float
    average_precision: float


@dataclass(frozen=True)
class FoldContrast:
    """What one quick model scores on shuffled folds, and on folds that respect the findings."""

    shuffled: Areas
    blocked: Areas


@dataclass(frozen=True)
class Category:
    """A feature whose levels have a risk of their own, and a quick model's figures on new ones."""

    column: str
    levels: int
    held_out: Areas | None


@dataclass(frozen=True)
class SplitConstraints:
    """How some rows may be split.

    `groups` stay whole. `crossing` groups cut across those, so each fold must hold some out. With
    `new_entities`, the groups outlive a period of a time that nobody named, and new rows cannot be
    taken to come from them. `blocks` are stretches of time, if the intervals count those.
    """

    groups: Codes | None = None
    times: NDArray[Any] | None = None
    crossing: tuple[Codes, ...] = ()
    new_entities: bool = False
    blocks: Codes | None = None

    @property
    def units(self) -> Codes | None:
        """What the intervals count as one piece of evidence."""
        return self.groups if self.blocks is None else self.blocks


@dataclass(frozen=True)
class Dependence:
    """`clock` is the column along which time was found to run, or None for the order of the file.

    `left_out` gives a reason for each column that now only decides the split. Without a
    model, a found time only shapes the groups.
    """

    findings: tuple[Finding, ...] = ()
    clock: str | None = None
    categories: tuple[Category, ...] = ()
    contrast: FoldContrast | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    has_model: bool = True

    @property
    def is_ordered(self) -> bool:
        return any(finding.kind in _ALONG_A_CLOCK for finding in self.findings)

    @property
    def joins_rows(self) -> bool:
        """Whether any finding is a grouping, which a named time does not deal with already."""
        return any(finding.kind not in _ALONG_A_CLOCK for finding in self.findings)

    @property
    def columns(self) -> set[str]:
        """The user's columns that `arrange` may read."""
        return {name for one in self.findings for name in (*one.columns, self.clock) if name}

    def widest(self, rows: pl.DataFrame) -> Finding | None:
        """Pick the finding that puts the most pairs of positives together."""
        y, ticks = rows[role.LABEL].to_numpy(), None
        if self.is_ordered:
            ticks = TimeAxis.read(clock_of(rows, self.clock), rows.height).ticks

        def together(finding: Finding) -> float:
            groups = finding.groups(rows, ticks)
            return 0 if groups is None else usual_rows(groups[y])

        return max(self.findings, key=together, default=None)

    def arrange(self, rows: pl.DataFrame) -> SplitConstraints:
        """Combine the findings with the roles that `rows` has."""
        times = rows[role.TIME].to_numpy() if role.TIME in rows.columns else None
        is_found = times is None and self.is_ordered
        times = clock_of(rows, self.clock).to_numpy() if is_found else times
        ticks = TimeAxis.read(times, rows.height).ticks if self.is_ordered else None
        layout = named_layout(rows)
        for finding in self.findings:
            if finding.kind not in _ALONG_A_CLOCK:
                layout = with_groups(layout, finding.groups(rows))
        groups = layout.groups
        lasting = groups is not None and ticks is not None and _outlive_a_period(groups, ticks)
        along = (one.groups(rows, ticks) for one in self.findings if one.kind in _ALONG_A_CLOCK)
        blocks = next((numbered(one) for one in along if one is not None), None)
        if blocks is not None and not lasting:
            groups = blocks = _with_blocks(groups, blocks)
        elif blocks is not None and groups is not None:
            # Blocks cross long-lived groups, so the intervals take whichever widens them more.
            y = rows[role.LABEL].to_numpy()
            blocks = blocks if _variance(y, blocks) > _variance(y, groups) else None
        times = None if is_found and not self.has_model else times
        return SplitConstraints(groups, times, layout.crossing, is_found and lasting, blocks)


def clock_of(rows: pl.DataFrame, name: str | None) -> pl.Series:
    """Read a found time. A blank counts as the earliest, so that its row is only trained on."""
    column = rows[role.ROW if name is None else name]
    if column.dtype.is_float():
        column = column.set(~column.is_finite().fill_null(True), None)
    column = column.fill_null(strategy="min")
    if isinstance(column.dtype, pl.Date | pl.Datetime):
        return column.cast(pl.Datetime("us"))
    return column.to_physical().cast(pl.Float64)


def named_layout(rows: pl.DataFrame) -> SplitConstraints:
    """Keep together the rows that share the user's entity, and those that share an id."""
    layout = SplitConstraints()
    if role.ENTITY in rows.columns:
        layout = with_groups(layout, named_entities(rows))
    if role.ID in rows.columns and rows[role.ID].drop_nulls().is_duplicated().any():
        layout = with_groups(layout, without_fillers(codes_of(rows[role.ID])))
    return layout


def named_entities(rows: pl.DataFrame) -> Codes:
    """Read the user's entity, in which only a value with a large share can be a filler."""
    return without_fillers(codes_of(rows[role.ENTITY]), least_share=0.4)


def with_groups(layout: SplitConstraints, groups: Codes | None) -> SplitConstraints:
    if groups is None:
        return layout
    if (both := merged(layout.groups, groups)) is None:
        return SplitConstraints(layout.groups, crossing=(*layout.crossing, numbered(groups)))
    return SplitConstraints(both, crossing=layout.crossing)


def _outlive_a_period(groups: Codes, ticks: NDArray[Any]) -> bool:
    first = np.full(groups.max() + 1, ticks.max())
    np.minimum.at(first, groups, ticks)
    return bool(np.mean(ticks - first[groups] > LONGEST_BURST * np.ptp(ticks)) > _FEW_LONG_LIVED)


def _variance(y: BinaryLabels, units: Codes) -> float:
    """Estimate the variance of the number of positives, if only `units` are independent."""
    return float(np.square(np.bincount(units, y - y.mean())).sum())


def _with_blocks(groups: Codes | None, blocks: Codes) -> Codes:
    """Put each group whole in the block of its first row, so that it cannot chain two together."""
    if groups is None:
        return blocks
    return numbered(blocks[np.unique(groups, return_index=True)[1]][groups])
