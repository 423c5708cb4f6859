"""Correct a rule's decisions for the luck of having been chosen on the same rows.

Cross-fitting avoids that luck, but measures other cutoffs than the one that is used. Here the
rule's own flags are counted, less what choosing gains, which split halves measure.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from baserate._utils.validation import Floats
from baserate.decisions.cross_fitting import at_full_volume, has_both_classes, unit_splits
from baserate.decisions.rule import Decisions, Rule
from baserate.decisions.threshold_search import ThresholdSearch
from baserate.metrics.costing import CostSummary
from baserate.metrics.inputs import Flags
from baserate.metrics.operating import OperatingPoint
from baserate.metrics.scored import ScoredRows
from baserate.metrics.top import fill
from baserate.stats.estimate import Estimate

Figures = TypeVar("Figures", OperatingPoint, CostSummary)

# The optimism shrinks beside the interval as the evidence grows, so large tables need fewer splits.
_MOST_SPLITS, _POSITIVES_IN_ALL, _ROWS_IN_ALL = 5, 2_500, 1_000_000


@dataclass(frozen=True)
class CorrectedDecisions:
    """`decisions` are the rule's, but with `lost` events missed and `added` non-events flagged.

    The optimism is itself uncertain. `extremes` are the decisions with none of it taken out and
    with twice as much, and an interval should span those of both.
    """

    decisions: Decisions
    lost: float = 0.0
    added: float = 0.0
    extremes: tuple[Decisions, ...] = ()

    def measure(self, figures: Callable[[Decisions], Figures]) -> Figures:
        """Compute figures of the decisions, with each interval widened to span the extremes."""
        found = figures(self.decisions)
        others = [vars(figures(extreme)) for extreme in self.extremes]
        return replace(found, **_widened(vars(found), others))


def _widened(own: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    widened = {}
    for name, estimate in own.items():
        if isinstance(estimate, Estimate) and estimate.defined:
            spanned = [estimate, *(other[name] for other in others if other[name].defined)]
            low, high = min(one.low for one in spanned), max(one.high for one in spanned)
            widened[name] = replace(estimate, low=low, high=high)
    return widened


def correct_for_optimism(problem: ThresholdSearch, rule: Rule, seed: int) -> CorrectedDecisions:
    """Decide by `rule`, and then decide the rows nearest its threshold against it."""
    rows = problem.rows
    own = problem.cap(rule.assess(rows.scores, problem.costs))
    if not problem.learns_from_labels(rule) or not own.share.any() or own.share.min() == 1:
        return CorrectedDecisions(own)
    room = problem.room(own.priority)
    # A rate's optimism falls at least as fast as the root of the rows, and a half has half of them.
    gain = rows.weigh(_gain_in_halves(problem, seed) * room) / math.sqrt(2)
    optimism = np.maximum([gain[rows.labels].sum(), -gain[~rows.labels].sum()], 0)
    usual, most = optimism, 2 * optimism
    if rows.weights is None:
        usual, most = usual.round(), np.ceil(most)
    decisions = _reversed_at_the_edge(own, rows, room, *usual)
    moved = np.abs(rows.weigh(decisions.share - own.share))
    extremes = own, _reversed_at_the_edge(own, rows, room, *most)
    return CorrectedDecisions(
        decisions, moved[rows.labels].sum(), moved[~rows.labels].sum(), extremes
    )


def _reversed_at_the_edge(
    own: Decisions, rows: ScoredRows, room: Floats, lost: float, added: float
) -> Decisions:
    """Miss the flagged events of lowest priority, and flag the other non-events of highest."""
    flag, share = own.flag.copy(), own.share.copy()
    moves = (rows.labels, -1, own.share, lost), (~rows.labels, 1, room - own.share, added)
    for side, sign, movable, cases in moves:
        at = np.flatnonzero(side & (movable > 0))
        whole, part = fill(sign * own.priority[at], rows.weigh(movable)[at], cases)
        share[at] += sign * part * movable[at]
        flag[at[whole]] = sign > 0
    return replace(own, flag=flag, share=share.clip(0, 1))


def _gain_in_halves(problem: ThresholdSearch, seed: int) -> Floats:
    """Measure how much more often each row is flagged when its half chose the rule."""
    rows = problem.rows
    splits = min(_MOST_SPLITS, _POSITIVES_IN_ALL // len(rows.events), _ROWS_IN_ALL // len(rows))
    everything, gain, done = np.ones(len(rows), bool), np.zeros(len(rows)), 0

    def flagged_by(half: Flags) -> Floats:
        rule = at_full_volume(problem, half, everything).solve(strict=False)
        return rule.assess(rows.scores, problem.costs).eligible.astype(np.float64)

    for split in range(max(splits, 1)):
        first, second = next(unit_splits(rows, 2, seed + split))
        if has_both_classes(rows, first) and has_both_classes(rows, second):
            gain += np.where(first, 1, -1) * (flagged_by(first) - flagged_by(second))
            done += 1
    return gain / max(done, 1)
