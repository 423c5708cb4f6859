"""Dependence along a clock: runs of events, drift, and risk that passes from level to level."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.features.dependence.agreement import (
    agreement,
    collapsed,
    group_rates,
    needed,
    trend,
)
from baserate.features.dependence.columns import Ranked, RankedColumn
from baserate.features.dependence.groups import (
    ALONE,
    Codes,
    codes_of,
    crossed,
    one_of_each,
    without_fillers,
)
from baserate.features.dependence.result import Finding, clock_of
from baserate.features.folds import BinaryLabels, TimeAxis
from baserate.features.screening import is_calendar, is_counter, is_even
from baserate.tables import role

_PERIODS = 4, 12, 36
_FEWEST_BLOCKS, _BLOCKS_AROUND, _MOST_STEPS = 30, 8, 2
_FEWEST_MOMENTS, _FEWEST_COUNTS = 4, 10
_MOST_BLANKS = 0.05
_MOST_CLOCKS, _MOST_CATEGORIES, _MOST_TRENDS = 4, 12, 50
_SORT_KEYS = 3


@dataclass(frozen=True, eq=False)
class RowOrder:
    """An order of the rows: by `column`, or that of the file. `is_time` if it surely is one."""

    table: Ranked
    column: RankedColumn | None
    is_time: bool = False

    @property
    def name(self) -> str | None:
        return self.column.name if self.column else None

    @cached_property
    def ticks(self) -> NDArray[Any]:
        return TimeAxis.read(clock_of(self.table.rows, self.name), len(self.table)).ticks

    @cached_property
    def order(self) -> Codes:
        return np.argsort(self.ticks, kind="stable")

    @cached_property
    def places(self) -> Codes:
        """The number of rows before each."""
        ordered, places = self.ticks[self.order], np.empty(len(self.order), np.intp)
        places[self.order] = np.searchsorted(ordered, ordered)
        return places

    def periods(self, count: int) -> Codes:
        return self.places * count // len(self.places)

    def width(self, share: float) -> float:
        return float(share * np.ptp(self.ticks))

    @property
    def follows_labels(self) -> bool:
        """Whether the rows were put in order by their labels, which says nothing about time."""
        y = self.table.y[self.order]
        at_an_end = max(y.argmin(), y[::-1].argmin()) >= y.sum() / 4
        moments = len(np.unique(self.ticks[self.table.y]))
        return bool(at_an_end or np.count_nonzero(np.diff(y)) < 5 or moments < _FEWEST_MOMENTS)

    def carries_a_series(self, held: Codes | None) -> bool:
        """Whether some measurement wanders along this order, from one held group to the next."""
        order, lag = self.order, max(len(self.order) // 20, 2)
        steps = slice(None) if held is None else np.flatnonzero(np.diff(held[order]))
        for column in self.table.columns:
            if column.is_measurement and column.kind != "date" and column is not self.column:
                values = column.quantiles[order]
                near, far = np.abs(np.diff(values))[steps], np.abs(values[lag:] - values[:-lag])
                # A function of the clock changes smoothly, and a series by small random steps.
                wanders = abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) < 0.95
                if wanders and len(near) and 0.03 * far.mean() < near.mean() < 0.6 * far.mean():
                    return True
        return False


@dataclass(frozen=True)
class Signs:
    """What was found along one clock."""

    clock: RowOrder
    findings: tuple[Finding, ...]
    evidence: float


def find_order(
    table: Ranked,
    held: Codes | None,
    *,
    not_clocks: Collection[str],
    categories: list[RankedColumn] | None,
) -> Signs | None:
    """Find the clock along which rows depend on one another, beyond the `held` groups.

    `categories` may have a risk that passes. If it is None there is no model, and only runs count.
    """
    columns = [
        column
        for column in table.columns
        if column.name not in not_clocks and np.mean(column.codes == ALONE) <= _MOST_BLANKS
    ]
    clocks = list(_clocks(table, columns))
    orders = 1 + sum(not _is_sorted(one.column.codes) for one in clocks if one.column)
    least, usual = needed(orders), _daily_pattern(table, clocks)
    found = []
    for clock in clocks[:_MOST_CLOCKS] + clocks[_MOST_CLOCKS:][-1:]:
        chance = usual if clock.is_time else _beyond_sorting(clock, clocks, usual)
        if chance is not None and not clock.follows_labels:
            found.append(_signs(clock, held, chance, categories, least))
    found = [signs for signs in found if signs.findings]
    if not found and categories is not None and role.TIME not in table.rows.columns:
        found = list(_hidden_clocks(table, columns, held))
    most = max((signs.evidence for signs in found), default=0)
    return next((signs for signs in found if signs.evidence >= most / 2), None)


def _clocks(table: Ranked, columns: list[RankedColumn]) -> Iterator[RowOrder]:
    """Give the orders that may be time, the likeliest first."""
    if role.TIME in table.rows.columns:
        time = table.rows[role.TIME]
        yield RowOrder(table, RankedColumn(time, codes_of(time)), True)
        return
    numbers = [c for c in columns if c.values.dtype.is_numeric() and c.levels >= _FEWEST_COUNTS]
    times = [c for c in columns if c.kind == "date"] + [c for c in numbers if is_calendar(c.values)]
    for column in sorted(times, key=lambda column: not _is_sorted(column.codes)):
        yield RowOrder(table, column, True)
    for column in numbers:
        sorted_evenly = _is_sorted(column.codes) and is_even(column.values)
        if column not in times and (sorted_evenly or is_counter(column.values)):
            yield RowOrder(table, column)
    yield RowOrder(table, None)


def _hidden_clocks(
    table: Ranked, columns: list[RankedColumn], held: Codes | None
) -> Iterator[Signs]:
    """Find a number that is time although nothing in its values says so: a series runs along it."""
    for column in columns:
        if column.is_measurement and (_is_sorted(column.codes) or is_even(column.values)):
            clock = RowOrder(table, column)
            signs = _signs(clock, held, None, None, needed(len(columns)))
            if signs.findings and not clock.follows_labels and clock.carries_a_series(held):
                yield signs


def _is_sorted(codes: Codes, pairs: BinaryLabels | None = None) -> bool:
    """Tell whether the values only rise or only fall, across these `pairs` of neighbours."""
    known = (codes[1:] != ALONE) & (codes[:-1] != ALONE)
    steps = np.diff(codes)[known if pairs is None else known & pairs]
    return bool((steps > 0).any() != (steps < 0).any())


def _daily_pattern(table: Ranked, clocks: list[RowOrder]) -> Floats:
    """Give each row's chance from its hour and its weekday, which recur and which a model sees."""
    chance = np.full(len(table), table.y.mean())
    if (column := clocks[0].column) is not None and column.kind == "date":
        dates, days = column.values.cast(pl.Datetime("us")), clocks[0].width(1) / 86_400e6
        for part, cycle in ((dates.dt.hour(), 1), (dates.dt.weekday(), 7)):
            if days >= 4 * cycle and agreement(table.y, codes := codes_of(part)) > needed(1):
                chance = group_rates(table.y, codes, chance)
    return chance


def _beyond_sorting(clock: RowOrder, clocks: list[RowOrder], chance: Floats) -> Floats | None:
    """Allow for the columns that the rows were sorted by. None if the label is one of them."""
    table, order = clock.table, clock.order
    counters = {one.column for one in clocks}
    columns = [c for c in table.columns[::-1] if c not in counters and c.kind != "date"]
    cells = np.zeros(len(table), np.intp)
    for _ in range(_SORT_KEYS):
        within = np.diff(cells[order]) == 0
        if _is_sorted(table.y[order].astype(np.intp), within):
            return None
        # Text that never repeats is an id, whose order is that of arrival.
        keys = (c for c in columns if c.kind != "text" or c.levels < len(table) / 2)
        if (key := next((c for c in keys if _is_sorted(c.codes[order], within)), None)) is None:
            break
        cells = crossed([cells, key.codes])
    return group_rates(table.y, cells, chance)


def _signs(
    clock: RowOrder,
    held: Codes | None,
    chance: Floats | None,
    categories: list[RankedColumn] | None,
    least: float,
) -> Signs:
    rows = _without_bursts(clock, held)
    y = clock.table.y[rows]
    chance = group_rates(y, np.zeros(len(y), np.intp), None if chance is None else chance[rows])
    places = np.cumsum(np.r_[0, np.bincount(clock.places[rows])])[clock.places[rows]]
    evidence, size = _runs(y, places, chance)
    share = min(_BLOCKS_AROUND * size / len(rows), 1 / _FEWEST_BLOCKS)
    found = {Finding("runs", width=clock.width(share)): evidence}
    if categories is not None:
        if not (clock.column and clock.column.name == role.TIME):
            found[Finding("drift")] = _drift(clock, rows, chance)
        if evidence < least:
            found |= _passing_risk(clock, held, categories)
    shown = {finding: weight for finding, weight in found.items() if weight >= least}
    if evidence >= least:
        shown.pop(Finding("drift"), None)
    return Signs(clock, tuple(shown), max(found.values()))


def _without_bursts(clock: RowOrder, held: Codes | None) -> BinaryLabels:
    """Count a held group's burst as one positive, unless the groups are slices of a series."""
    y = clock.table.y
    if held is None:
        return np.ones(len(y), bool)
    first = np.full(held.max() + 1, len(y))
    np.minimum.at(first, held[y], clock.places[y])
    is_slice = np.count_nonzero(np.diff(held[clock.order])) < 1.2 * held.max() < 0.6 * len(y)
    if is_slice and clock.carries_a_series(held):
        return np.ones(len(y), bool)
    kept = ~y
    kept[y] = one_of_each(held[y], (clock.places - first[held])[y] * _FEWEST_BLOCKS // len(y))
    return kept


def _runs(y: BinaryLabels, places: Codes, chance: Floats | None) -> tuple[float, int]:
    """Find the size of block whose labels agree most, against the rate of the stretch around it."""
    found, size = [(0.0, 0)], max(2, len(y) // (16 * max(int(y.sum()), 1)))
    while np.count_nonzero(np.bincount(blocks := places // size)) >= _FEWEST_BLOCKS:
        stretches = blocks // _BLOCKS_AROUND
        around = group_rates(y, stretches, chance)
        # A step in the rate is drift, and would pass for a run in the stretch where it falls.
        excess = np.bincount(blocks, y - around) ** 2 / (np.bincount(blocks, around) + 1)
        by_stretch = np.bincount(np.arange(len(excess)) // _BLOCKS_AROUND, excess)
        steps = np.argsort(-by_stretch)[: min(_MOST_STEPS, len(by_stretch) // 4)]
        if (rows := (around > 0) & ~np.isin(stretches, steps)).any():
            found.append((agreement(y[rows], blocks[rows], around[rows]), size))
        size *= 3
    return max(found)


def _drift(clock: RowOrder, rows: BinaryLabels, chance: Floats) -> float:
    """Weigh a change in the rate, and in the effect of each number."""
    y, position = clock.table.y[rows], clock.places[rows] / len(rows)
    found = [agreement(y, clock.periods(count)[rows], chance) for count in _PERIODS]
    found.append(trend(y - chance, position, np.ones((len(y), 1))))
    numbers = [
        c.quantiles[rows] - 0.5
        for c in clock.table.columns
        if (c.kind in ("whole", "fraction") or c.levels == 2) and c is not clock.column
    ]
    # Down a file that is sorted by a risk factor, other effects grow with the rate.
    if numbers and (clock.is_time or np.allclose(chance, chance[0])):
        numbers.sort(key=lambda values: -abs(values @ (y - chance)))
        # A change matters most in the strongest effect, which gets a test to itself.
        for count in (1, _MOST_TRENDS):
            found.append(trend(y - chance, position, np.column_stack(numbers[:count])))
    return max(found)


def _passing_risk(
    clock: RowOrder, held: Codes | None, categories: list[RankedColumn]
) -> dict[Finding, float]:
    """Weigh how much more each category's labels agree by level and period than by level alone."""
    y, tried = clock.table.y, categories[:_MOST_CATEGORIES]
    periods = {count: clock.periods(count) for count in _PERIODS}
    found = []
    for column in tried:
        levels, extra = without_fillers(column.codes), {}
        for count, period in periods.items():
            cells = np.where(levels == ALONE, ALONE, levels * count + period)
            rows, chance = collapsed(y, cells, held, None)
            # A period's rate is taken after that, as its bursts have shrunk to one row each.
            chance = group_rates(y[rows], period[rows], chance)
            lasting = max(agreement(y[rows], levels[rows], chance), 0)
            # Cells fit a strong lasting effect a little better by their number alone.
            extra[count] = agreement(y[rows], cells[rows], chance) - 1.1 * lasting
        count = max(extra, key=extra.__getitem__)
        found.append((extra[count] - math.log(len(tried)), column.name, clock.width(1 / count)))
    found.sort(key=lambda one: -one[0])
    # The cells of two categories would chain all rows together, so the clearest makes the groups.
    return {
        Finding("passing risk", (name,), None if place else width): evidence
        for place, (evidence, name, width) in enumerate(found)
    }
