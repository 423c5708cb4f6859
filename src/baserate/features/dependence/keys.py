"""Groupings by equal values: one column that is a key, or several that mark copies of a case."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from baserate._utils.validation import Floats
from baserate.features.dependence.agreement import (
    SOME_EVIDENCE,
    agreement,
    collapsed,
    concordance,
    group_rates,
    needed,
)
from baserate.features.dependence.columns import MANY_VALUES, Ranked, RankedColumn
from baserate.features.dependence.groups import (
    ALONE,
    Codes,
    crossed,
    sibling_pairs,
    sizes_of,
    usual_rows,
    without_fillers,
)
from baserate.features.dependence.result import Finding
from baserate.features.screening import is_even
from baserate.stats.totals import usual_size

_FEWEST_GROUPS, _BINS = 10, 6
_ONE_LABEL, _MOST_FOUND = 0.9, 12
_MANY_GROUPS, _SMALL_GROUP, _NO_COINCIDENCE = 50, 30, 30
_SEEDS, _MOST_STEPS, _MOST_PAIRS = 2, 8, 20_000
_CLEAR_MATCH = 5
"""In standard errors: how much more often than chance siblings must agree in a further column."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """The groups of rows that agree in `columns`."""

    table: Ranked
    columns: tuple[RankedColumn, ...]

    @cached_property
    def groups(self) -> Codes:
        if len(self.columns) > 1:
            return without_fillers(crossed([column.codes for column in self.columns]))
        return without_fillers(self.columns[0].codes)

    @cached_property
    def sizes(self) -> Codes:
        return (sizes := sizes_of(self.groups))[sizes > 0]

    @property
    def effective_count(self) -> float:
        """How many groups of equal size would put as many pairs of rows together."""
        return float(self.sizes.sum()) / usual_size(self.sizes.astype(float))

    @cached_property
    def siblings(self) -> tuple[Codes, Codes]:
        return sibling_pairs(self.groups)

    @property
    def finding(self) -> Finding:
        names = tuple(column.name for column in self.columns)
        return Finding("key" if len(names) == 1 else "copies", names)

    @cached_property
    def evidence(self) -> float:
        return self.evidence_beyond(None, None)

    @cached_property
    def agreement(self) -> float:
        """The evidence before any allowance for a smooth effect."""
        return agreement(self.table.y, self.groups)

    def evidence_beyond(self, held: Codes | None, chance: Floats | None) -> float:
        """Weigh the agreement that neither the `held` groups nor each row's `chance` explains."""
        if len(self.sizes) < _FEWEST_GROUPS or 2 * self.sizes.max() > len(self.groups):
            return 0.0
        rows, chance = collapsed(self.table.y, self.groups, held, chance)
        y, groups = self.table.y[rows], self.groups[rows]
        found = agreement(y, groups, chance)
        if found <= 0 or len(self.columns) > 1 or self.columns[0].kind == "text":
            return found
        # Bins take up most of a number's own effect. What is left of it shows as well in groups
        # that straddle neighbouring values.
        bins = (self.columns[0].quantiles[rows] * _BINS).astype(np.intp)
        chance = group_rates(y, np.where(groups == ALONE, ALONE, bins), chance)
        found = agreement(y, groups, chance)
        smooth = max(agreement(y, _straddling(groups), chance), 0)
        return found - smooth if smooth < 0.75 * found else 0.0

    @cached_property
    def has_one_label(self) -> bool:
        """Whether groups are all positive or all negative.

        A kind of failure is so too, but there the negatives crowd into a few large groups.
        """
        y, weight = self.table.y, self.table.negative_weight
        events, others = (sizes_of(self.groups[side]).astype(float) for side in (y, ~y))
        of_like_size = 1 + weight * (usual_size(others) - 1) < 3 * usual_size(events)
        return of_like_size and concordance(y, self.groups, weight) >= _ONE_LABEL

    @property
    def is_whole_row(self) -> bool:
        return len(self.columns) == len(self.table.columns) > 1

    @property
    def is_a_batch(self) -> bool:
        """Whether a group never comes back: it is a date, or its rows are adjacent in the file."""
        first, second = self.siblings
        return self.columns[0].kind == "date" or bool(np.mean(second - first == 1) > 0.8)

    @property
    def has_fixed_size(self) -> bool:
        """Whether the sizes vary far less than they would if each row were drawn by itself."""
        return bool(self.sizes.var() < 0.4 * (self.sizes.mean() - 1))

    @property
    def coincidence(self) -> float:
        """The log of how much more often rows agree in all the columns than chance has it."""
        matches = float(self.sizes @ (self.sizes - 1.0)) / len(self.groups) ** 2
        by_chance = sum(math.log(max(column.match_chance, 1e-12)) for column in self.columns)
        return math.log(max(matches, 1e-300)) - by_chance

    @cached_property
    def stand_ins(self) -> list[RankedColumn]:
        """The columns that only name these groups, or parts of them, as a second code does."""
        return [
            column
            for column in self.table.columns
            if column in self.columns or (_is_a_code(column) and self._is_implied_by(column))
        ]

    @property
    def has_own_measurement(self) -> bool:
        """Whether some number hardly changes within a group, and so tells a model which it is."""
        first, second = self.siblings
        return any(
            np.abs(column.quantiles[first] - column.quantiles[second]).mean()
            < 0.15 * np.abs(column.quantiles - 0.5).mean()
            for column in self.table.columns
            if column.is_measurement and column not in self.stand_ins
        )

    @cached_property
    def is_evident(self) -> bool:
        """Whether the values alone show batches, or many small groups, of like rows.

        Keeping such groups whole costs next to nothing, so it takes less evidence.
        """
        if (
            len(self.columns) == 1
            and MANY_VALUES <= len(self.sizes) <= self.sizes.sum() / 2
            and self.is_a_batch
        ):
            return self.has_own_measurement
        if len(self.sizes) < _MANY_GROUPS or usual_rows(self.groups) > _SMALL_GROUP:
            return False
        if len(self.columns) == 1:
            return self.sizes.mean() >= 1.5 and (self.has_fixed_size or self.has_own_measurement)
        measurements = sum(column.is_measurement for column in self.columns)
        return measurements > 1 and self.coincidence > math.log(_NO_COINCIDENCE)

    def suffices(self, evidence: float, least: float) -> bool:
        return evidence >= least or (evidence >= SOME_EVIDENCE and self.is_evident)

    def _is_implied_by(self, column: RankedColumn) -> bool:
        if column.levels < 0.9 * len(self.sizes):
            return False
        first, second = sibling_pairs(column.codes)
        together = self.groups[first] == self.groups[second]
        return not len(together) or bool(together.mean() > 0.95)


def candidates(table: Ranked) -> tuple[list[Candidate], float]:
    """Find the groupings whose labels agree, the surest first, and the evidence they needed."""
    repeating = [column for column in table.columns if column.match_chance > 0]
    singles = [
        Candidate(table, (column,)) for column in repeating if column.levels >= _FEWEST_GROUPS
    ]
    singles.sort(key=lambda one: -one.evidence)
    joint = [Candidate(table, parts) for parts in dict.fromkeys(_joint(table, singles, repeating))]
    least, alone = needed(len(singles) + len(joint)), {one.columns[0]: one for one in singles}

    def adds_to_its_parts(one: Candidate) -> bool:
        best = max((alone[c].agreement for c in one.columns if c in alone), default=0)
        adds = one.is_whole_row or one.evidence > 1.05 * best + 1
        return adds and one.coincidence > math.log(2)

    found = [one for one in singles if one.suffices(one.evidence, least)]
    found += [one for one in joint if one.suffices(one.evidence, least) and adds_to_its_parts(one)]
    # Among equals, a code or the whole row names the groups better than an amount that marks them.
    return sorted(found, key=lambda c: (not c.has_one_label, -_preference(c)))[:_MOST_FOUND], least


def _preference(candidate: Candidate) -> float:
    is_code = [*map(looks_issued, candidate.columns)] == [True]
    return candidate.agreement * (1.2 if is_code else 1.1 if candidate.is_whole_row else 1)


def looks_issued(column: RankedColumn) -> bool:
    """Tell whether values could be names for their groups: text, or evenly spread whole numbers."""
    is_number = column.kind == "whole" and column.values.dtype.is_numeric()
    return is_even(column.values.unique()) if is_number else column.kind == "text"


def _is_a_code(column: RankedColumn) -> bool:
    if column.kind != "whole" or not column.values.dtype.is_numeric():
        return column.kind == "text"
    return bool(np.ptp(column.values.drop_nulls().drop_nans().to_numpy()) < 2 * column.levels)


def _straddling(groups: Codes) -> Codes:
    """Regroup the rows into groups of the same sizes, each half a group further along."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(groups != ALONE))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    shifted = groups.copy()
    shifted[rows] = np.roll(groups[rows], max(round(usual_rows(groups[rows]) / 2), 1))
    return shifted


def _joint(
    table: Ranked, singles: list[Candidate], repeating: list[RankedColumn]
) -> Iterator[tuple[RankedColumn, ...]]:
    """Propose sets of columns in which copies would agree. The labels only pick where to start."""
    coarse = tuple(column for column in repeating if column.levels < len(table) / 10)
    yield from (parts for parts in (tuple(repeating), coarse) if len(parts) > 1)
    finest = sorted(singles, key=lambda one: -np.count_nonzero(one.sizes > 1))
    for seed in dict.fromkeys([*singles[:_SEEDS], *finest[:_SEEDS]]):
        path = list(_refinements(seed, repeating))
        if path:
            yield max(path, key=lambda one: one.evidence).columns
            yield path[-1].columns


def _refinements(start: Candidate, columns: list[RankedColumn]) -> Iterator[Candidate]:
    """Keep adding the column in which siblings agree most beyond chance, while any does."""
    current = start
    for _ in range(_MOST_STEPS):
        first, second = (side[:: 1 + len(side) // _MOST_PAIRS] for side in current.siblings)
        matches = np.array([np.sum(c.codes[first] == c.codes[second]) for c in columns])
        chances = np.array([column.match_chance for column in columns])
        z = (matches - chances * len(first)) / np.sqrt(1 + len(first) * chances * (1 - chances))
        z[matches == len(first)] = 0
        if z.max() < _CLEAR_MATCH:
            return
        chosen = {*current.columns, columns[int(z.argmax())]}
        current = Candidate(current.table, tuple(c for c in columns if c in chosen))
        yield current
