"""Decisions on rows that had no part in choosing the rule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from baserate._utils.docstrings import documented
from baserate._utils.validation import check_whole
from baserate.decisions.objective import GLOSSARY, ObjectiveLike
from baserate.decisions.rule import Assessment, Decisions, Rule
from baserate.decisions.threshold_search import ThresholdSearch
from baserate.errors import InputError
from baserate.metrics.inputs import Flags, as_times
from baserate.metrics.scored import ScoredRows

FoldIndices = tuple[Flags, Flags]
NOT_LEARNED = "The rule follows from the objective, so no label had a part in choosing it."


@dataclass(frozen=True)
class CrossFit:
    """Hold a rule, and decisions that were made without each row's own label.

    The decisions measure the way of choosing a rule. They come from several cutoffs, so their
    recall need not be that of `rule`.

    Attributes:
        rule: The rule chosen on all rows, which is the one to use.
        decisions: The cross-fitted decisions on the `judged` rows, in order.
        judged: Which rows have one. Forward in time, the earliest rows only choose.
        method: How choosing and judging were kept apart, in words.

    Examples:
        >>> crossed = cross_fit_rule([0, 0, 0, 1, 1, 1], [1, 2, 3, 7, 8, 9], folds=3)
        >>> crossed.rule.cutoff, int(crossed.judged.sum())
        (5.0, 6)
    """

    rule: Rule
    decisions: Decisions
    judged: Flags
    method: str


@documented(GLOSSARY)
def cross_fit_rule(
    y: ArrayLike,
    scores: ArrayLike,
    objective: ObjectiveLike = None,
    *,
    calibrated: bool = False,
    table: Any = None,
    times: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    prevalence: float | None = None,
    positive: object = None,
    strict: bool = True,
    folds: int = 5,
    seed: int = 0,
) -> CrossFit:
    """Choose a rule as `choose_rule` does, and decide each row by a rule chosen without it.

    The capacity is applied once, over all the judged rows.

    Parameters:
        times: Each row's time. With it, each block of rows is decided from the earlier ones.
        groups: Each row's entity, whose rows stay in one fold. A capacity may count these.
        folds: The number of folds, or of blocks in time.

    Returns:
        The rule and the cross-fitted decisions.

    Examples:
        >>> cross_fit_rule([0, 0, 0, 1, 1, 1], [1, 2, 3, 7, 8, 9], folds=3).decisions.flag.tolist()
        [False, False, False, True, True, True]
    """
    check_whole(folds, "folds", least=2)
    rows = ScoredRows.of(y, scores, sample_weight, groups, positive).restated(prevalence)
    problem = ThresholdSearch.of(objective, rows, table, times, calibrated)
    rule = problem.solve(strict)
    if not problem.learns_from_labels(rule):
        decisions = problem.cap(rule.assess(rows.scores, problem.costs))
        return CrossFit(rule, decisions, np.ones(len(rows), bool), NOT_LEARNED)
    splits, method = _choose_splits(problem, times, folds, seed)
    judged = np.any([decided for _, decided in splits], axis=0)
    return CrossFit(rule, decide_by_fold([problem] * len(splits), splits), judged, method)


def has_both_classes(rows: ScoredRows, chosen: Flags) -> bool:
    counted = chosen if rows.weights is None else chosen & (rows.weights > 0)
    return bool(0 < np.count_nonzero(counted & rows.labels) < np.count_nonzero(counted))


def _choose_splits(
    problem: ThresholdSearch, times: ArrayLike | None, folds: int, seed: int
) -> tuple[list[FoldIndices], str]:
    rows = problem.rows

    def teaches(split: FoldIndices) -> bool:
        return bool(split[1].any()) and has_both_classes(rows, split[0])

    if times is not None:
        by_period = problem.objective.needs_times
        moments = problem.periods if by_period else as_times(times, len(rows))
        if splits := list(filter(teaches, _forward_splits(rows, moments, folds))):
            blocks = f"each of {len(splits)} periods" if len(splits) > 1 else "the last period"
            return splits, f"The rule for {blocks} was chosen on earlier rows only."
    unit = "rows" if rows.units is None else "entities"
    splits = [split for split in unit_splits(rows, folds, seed) if split[1].any()]
    if not all(map(teaches, splits)):
        raise InputError(
            f"Judging a rule on rows that did not choose it needs at least 2 {unit} of each class. "
            "Add data, or give a fixed --cutoff."
        )
    return splits, f"The rule for each of {len(splits)} folds was chosen on the other {unit}."


def _forward_splits(rows: ScoredRows, moments: Any, folds: int) -> Iterator[FoldIndices]:
    """Blocks hold equal numbers of positives. A burst that runs into a block is kept out."""
    events = np.sort(moments[rows.labels])
    starts = np.unique(events[len(events) * np.arange(1, folds) // folds])
    blocks = np.searchsorted(starts, moments, side="right")
    for block in range(1, len(starts) + 1):
        earlier, decided = blocks < block, blocks == block
        if rows.units is not None:
            earlier &= ~np.isin(rows.units, rows.units[decided & rows.labels])
        yield earlier, decided


def unit_splits(rows: ScoredRows, folds: int, seed: int) -> Iterator[FoldIndices]:
    """Deal the units into folds at random, those with positives first."""
    units = np.arange(len(rows)) if rows.units is None else rows.units
    events, cases = rows.by_unit(rows.labels), rows.by_unit(1)
    random = np.random.default_rng(seed)
    kinds = events > 0, (events == 0) & (cases > 0)
    dealt = np.concatenate([random.permutation(np.flatnonzero(kind)) for kind in kinds])
    fold_of_unit = np.zeros(len(cases), np.intp)
    fold_of_unit[dealt] = np.arange(len(dealt)) % folds
    fold_of_row = fold_of_unit[units]
    return ((fold_of_row != fold, fold_of_row == fold) for fold in range(folds))


def at_full_volume(problem: ThresholdSearch, choosing: Flags, judged: Flags) -> ThresholdSearch:
    """Scale the choosing rows, so that they press on the capacity as the judged rows will."""
    part = problem.take(choosing)
    if problem.periods is None or part.periods is None:
        return part
    weights = problem.rows.weigh(1)
    shared = np.isin(problem.periods, part.periods)
    volume = weights[shared if problem.objective.needs_times else judged].sum()
    scaled = part.rows.weigh(volume / weights[choosing].sum())
    return replace(part, rows=replace(part.rows, weights=scaled))


def decide_by_fold(problems: Sequence[ThresholdSearch], splits: Sequence[FoldIndices]) -> Decisions:
    """Decide each split's rows by a rule chosen on its other rows, then apply the capacity once.

    Each split has its own problem, for the same rows. The result covers the decided rows, in order.
    """
    judged = np.any([decided for _, decided in splits], axis=0)
    priority, saving, flag = np.zeros(len(judged)), np.zeros(len(judged)), np.zeros_like(judged)
    for problem, (choosing, marked) in zip(problems, splits, strict=True):
        rule = at_full_volume(problem, choosing, judged).solve(strict=False)
        decided = np.flatnonzero(marked)
        held_out = problem.take(decided)
        assessed = rule.assess(held_out.rows.scores, held_out.costs)
        priority[decided], flag[decided] = assessed.priority, assessed.eligible
        saving[decided] = 0 if assessed.expected_saving is None else assessed.expected_saving
    savings = None if problems[0].costs is None else saving[judged]
    return problems[0].take(judged).cap(Assessment(priority[judged], flag[judged], savings))
