"""The search: groupings by equal values, then the order of the rows, then near copies."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from baserate._utils.validation import Floats
from baserate.features.dependence.agreement import (
    agreement,
    agreement_beyond,
    group_rates,
    needed,
    trend,
)
from baserate.features.dependence.blocking import BlockingGap, QuickModel
from baserate.features.dependence.columns import MANY_VALUES, Ranked, RankedColumn
from baserate.features.dependence.groups import Codes, merged, numbered, usual_rows
from baserate.features.dependence.keys import Candidate, candidates, looks_issued
from baserate.features.dependence.near_copies import clumped, find_radius
from baserate.features.dependence.order import Signs, find_order
from baserate.features.dependence.result import (
    Category,
    Dependence,
    Finding,
    FoldContrast,
    SplitConstraints,
    named_layout,
    with_groups,
)
from baserate.features.folds import BinaryLabels, TimeAxis, panel_label
from baserate.features.text.detection import is_free_text
from baserate.features.text.templates import template_groups
from baserate.tables import role

_MOST_OF_A_CLASS, _MOST_CELLS, _FEWEST_OF_A_CLASS = 60_000, 1_500_000, 4
_MOST_GAPS, _MOST_CATEGORIES, _MOST_DIMENSIONS = 4, 3, 40
_FEWEST_UNITS, _POPULATION = 8, 45
"""With effectively fewer levels than a population, new rows are mostly taken to share them."""
_FEW_EXPECTED = 5
"""A group that holds more positives than this by chance is a slice, and no unit of evidence."""
_FEW_COPIES = 10
_CLEAR_GAP, _SHARE_OF_KEY, _SHARE_OF_GAIN = 2.5, 0.2, 0.1
"""A gap must be this many standard errors, and this share of what the key or the model gains."""


def find_dependence(
    rows: pl.DataFrame,
    columns: Collection[str],
    *,
    features: Collection[str] | None = None,
    lasting: Collection[str] = (),
    not_clocks: Collection[str] = (),
    negative_weight: float = 1.0,
) -> Dependence:
    """Find what makes rows dependent, beyond any entity, id and time among their roles.

    Parameters:
        rows: Labelled rows in the order of the file, with their role columns.
        columns: The user's columns that may mark groups or time.
        features: What a model will see. With None there is no model, and the search is only for
            the unit of the intervals.
        lasting: Columns whose levels new rows are known to share.
        not_clocks: Columns that may mark groups, but may not be taken for the time.
        negative_weight: How many of the table's negatives each one stands for.
    """
    y = rows[role.LABEL].to_numpy()
    if min(y.sum(), (~y).sum()) < _FEWEST_OF_A_CLASS:
        return Dependence()
    kept, thinning = _thinned(y, len(columns))
    rows = rows if kept.all() else rows.filter(kept)
    table = Ranked.of(rows, columns, y[kept], negative_weight * thinning)
    search = _Search(table, features, lasting, named_layout(rows))
    found = search.run(not_clocks)
    if features is None or not found.findings:
        return found
    return replace(found, contrast=search.contrast(found), left_out=search.left_out(found))


def _thinned(y: BinaryLabels, width: int) -> tuple[BinaryLabels, float]:
    """Draw each class down to a size that is quick to search, and weigh the negatives."""
    most = min(_MOST_OF_A_CLASS, max(_MOST_CELLS // max(width, 1), 10_000))
    of_events, of_others = (min(most / side.sum(), 1) for side in (y, ~y))
    kept = np.random.default_rng(0).random(len(y)) < np.where(y, of_events, of_others)
    return kept, of_events / of_others


@dataclass
class _Search:
    """`layout` holds the groups so far, and `chance` the risk that lasting categories explain."""

    table: Ranked
    features: Collection[str] | None
    lasting: Collection[str]
    layout: SplitConstraints
    findings: list[Finding] = field(default_factory=list)
    categories: dict[str, Candidate] = field(default_factory=dict)
    keys: list[Candidate] = field(default_factory=list)
    chance: Floats | None = None
    gaps: int = 0

    def run(self, not_clocks: Collection[str]) -> Dependence:
        self.by_wording()
        equal, least = candidates(self.table)
        # Equal values of a measurement may be only the part of near copies that rounding joined.
        doubtful = [one for one in equal if _is_mere_measurement(one)]
        self.by_equal_values([one for one in equal if one not in doubtful], least)
        clock = self.by_order(not_clocks)
        if self.features is not None and "runs" not in (one.kind for one in self.findings):
            self.by_closeness()
        self.by_equal_values(doubtful, least)
        has_model = self.features is not None
        categories = tuple(map(self._described, [*self.categories.values()][:_MOST_CATEGORIES]))
        return Dependence(tuple(self.findings), clock, categories, has_model=has_model)

    @cached_property
    def messages(self) -> list[str]:
        """The features that are free text."""
        features = (c for c in self.table.columns if c.name in (self.features or ()))
        return [c.name for c in features if c.kind == "text" and is_free_text(c.values)]

    def by_wording(self) -> None:
        for name in self.messages:
            finding = Finding("templates", (name,))
            groups = template_groups(self.table.rows[name])
            if agreement_beyond(self.table.y, groups, self.layout.groups) >= needed(1):
                self._accept(finding, groups)

    def by_equal_values(self, found: list[Candidate], least: float) -> None:
        for candidate in found:
            held = [self.layout.groups, *self.layout.crossing]
            left = min(candidate.evidence_beyond(groups, self.chance) for groups in held)
            if not candidate.suffices(left, least):
                continue
            is_key = len(candidate.columns) == 1
            if self._is_entity(candidate) if is_key else self._are_copies(candidate):
                self._accept(candidate.finding, candidate.groups)
                self.keys += [candidate] * is_key

    def _is_entity(self, key: Candidate) -> bool:
        """Tell a unit that new rows will not share from a category, which is noted as one."""
        column, levels = key.columns[0], len(key.sizes)
        may_block = column.name not in self.lasting and not self._cuts_across(key.groups)
        may_block = may_block and key.effective_count >= _FEWEST_UNITS
        if may_block and key.has_one_label:
            return True
        if levels < MANY_VALUES:
            return False
        drawn_whole = key.is_a_batch or key.has_fixed_size
        is_population = key.effective_count >= _POPULATION
        may_block = may_block and (drawn_whole or is_population)
        if may_block and ((drawn_whole and is_population) or key.has_own_measurement):
            return True
        if self.features is None:
            expected = usual_rows(key.groups) * self.table.y.mean()
            return may_block and expected <= _FEW_EXPECTED
        gap = self._gap(key.groups, without=self._codes(key)) if may_block else None
        if gap and gap.z > _CLEAR_GAP and gap.loss > _SHARE_OF_KEY * self._worth(key):
            return True
        if column.kind in ("text", "whole") and column.name in self.features:
            self.categories[column.name] = key
            self.chance = group_rates(self.table.y, key.groups, self.chance)
        return False

    def _codes(self, key: Candidate) -> set[str]:
        """Name the columns that tell a key's level outright, and the categories found so far."""
        return {one.name for one in key.stand_ins if one.kind != "fraction"} | set(self.categories)

    def _described(self, key: Candidate) -> Category:
        codes = {one.name for one in key.stand_ins}
        model = QuickModel.of(self.table, set(self.features or ()) - codes, key.groups)
        held_out = model.on_new_levels(key.groups, self.layout.groups)
        return Category(key.columns[0].name, len(key.sizes), held_out)

    def _worth(self, key: Candidate) -> float:
        """Give the log loss that knowing each row's level would save the quick model."""
        rows = QuickModel.of(self.table, (), key.groups).rows
        return agreement(self.table.y[rows], key.groups[rows])

    def _are_copies(self, copies: Candidate) -> bool:
        if not (set(self.lasting).isdisjoint(copies.finding.columns) or copies.has_one_label):
            return False
        few = usual_rows(copies.groups) <= _FEW_COPIES or self.features is None
        if copies.has_one_label and few and copies.coincidence > math.log(_FEW_COPIES):
            return True
        if copies.effective_count < _POPULATION or self._cuts_across(copies.groups):
            return False
        return copies.is_evident or _matters(self._gap(copies.groups))

    def _cuts_across(self, groups: Codes) -> bool:
        """Tell whether groups are shared by many held ones, as a merchant is by its customers."""
        held = self.layout.groups
        coarser = held is not None and usual_rows(groups) > usual_rows(held)
        return coarser and merged(held, groups) is None

    def _gap(self, groups: Codes, without: Collection[str] = ()) -> BlockingGap | None:
        if self.features is None or self.gaps == _MOST_GAPS:
            return None
        self.gaps += 1
        held, both = self.layout.groups, merged(self.layout.groups, groups)
        before, after = (None, numbered(groups)) if both is None else (held, both)
        model = QuickModel.of(self.table, set(self.features) - set(without), groups)
        return model.gap(before, after)

    def _accept(self, finding: Finding, groups: Codes) -> None:
        # Rows that agree in more columns than these are in these groups already.
        wider = set(finding.columns)
        others = (
            one for one in self.findings if one.kind != "copies" or not wider < set(one.columns)
        )
        self.findings = [*others, finding]
        self.layout = with_groups(self.layout, groups)

    def by_order(self, not_clocks: Collection[str]) -> str | None:
        """Look for time, and name the column that it runs along."""
        table, levels = self.table, None
        if self.features is not None:
            usable = set(self.features) - set(self.lasting)
            levels = [c for c in table.columns if c.name in usable and _may_be_category(c)]
            levels.sort(key=lambda c: (c.name not in self.categories, c.kind != "text"))
        signs = find_order(table, self.layout.groups, not_clocks=not_clocks, categories=levels)
        if signs is None:
            return None
        self.findings += signs.findings
        self.categories = {n: key for n, key in self.categories.items() if _lasts(key, signs)}
        return signs.clock.name

    def by_closeness(self) -> None:
        """Try the measurements that form clumps, and then all of them."""
        table, used = self.table, set(self.features or ()) - set(self.categories)
        numbers = [c for c in table.columns if c.is_measurement and c.kind != "date"]
        numbers = [c for c in numbers if c.name in used][:_MOST_DIMENSIONS]
        tight = clumped(numbers) if len(numbers) > 2 else numbers
        for columns in [tight] + [numbers] * (tight != numbers):
            if len(columns) > 1 and (found := find_radius(table, columns, self.layout.groups)):
                radius, groups, is_evident = found
                if not self._cuts_across(groups) and (is_evident or _matters(self._gap(groups))):
                    names = tuple(column.name for column in columns)
                    self._accept(Finding("near copies", names, radius), groups)
                    break

    def contrast(self, found: Dependence) -> FoldContrast | None:
        """Score one model both ways, on the same rows."""
        table, groups = self.table, self.layout.groups
        is_timed = found.is_ordered or role.TIME in table.rows.columns
        layout = found.arrange(table.rows) if is_timed else self.layout
        model = QuickModel.of(table, self.features or (), layout.groups)
        if layout.times is None:
            blocked = model.held_out(groups)
        else:
            clock = TimeAxis.read(layout.times, len(table))
            is_panel = groups is not None and panel_label(table.y, groups, clock)
            blocked = model.held_out(
                groups if is_panel or layout.new_entities else None, clock.ticks
            )
        honest = model.areas(blocked)
        shuffled = model.areas(model.held_out(None), among=~np.isnan(blocked))
        return FoldContrast(shuffled, honest) if honest and shuffled else None

    def left_out(self, found: Dependence) -> dict[str, str]:
        """Name the columns that new rows cannot share. A number with an effect of its own stays."""
        reasons = {}
        recur = role.TIME in self.table.rows.columns
        for key in self.keys:
            for column in key.stand_ins if key.has_one_label or not recur else ():
                if looks_issued(column) and (column.kind == "text" or not _has_effect(key, column)):
                    reasons[column.name] = "a key of dependent rows, which only decides the split"
        clock = next((c for c in self.table.columns if c.name == found.clock), None)
        if clock and clock.kind != "date" and any(one.kind == "runs" for one in found.findings):
            reasons[clock.name] = "a raw time, which only decides the split"
        droppable = set(self.features or ()) - set(self.messages)
        return {name: why for name, why in reasons.items() if name in droppable}


def _lasts(key: Candidate, signs: Signs) -> bool:
    """Tell whether a category's risk neither passes, nor comes from one run in each level."""
    if any(key.finding.columns == finding.columns for finding in signs.findings):
        return False
    runs = (one for one in signs.findings if one.kind == "runs")
    blocks = (one.groups(key.table.rows, signs.clock.ticks) for one in runs)
    return all(key.evidence_beyond(groups, None) >= needed(1) for groups in blocks)


def _matters(gap: BlockingGap | None) -> bool:
    return gap is not None and gap.z > _CLEAR_GAP and gap.share > _SHARE_OF_GAIN


def _may_be_category(column: RankedColumn) -> bool:
    return column.kind in ("text", "whole") and 3 <= column.levels <= len(column.codes) / 2


def _is_mere_measurement(key: Candidate) -> bool:
    is_fraction = [column.kind for column in key.columns] == ["fraction"]
    return is_fraction and not (key.has_one_label or key.has_own_measurement)


def _has_effect(key: Candidate, column: RankedColumn) -> bool:
    """Tell whether the rate of the groups moves with a number, as with an income and not a code."""
    groups, y = numbered(key.groups), key.table.y
    sizes = np.bincount(groups)
    rates, places = (np.bincount(groups, values) / sizes for values in (y, column.quantiles))
    return trend(rates - rates.mean(), places, np.ones((len(sizes), 1))) > needed(1) / 2
