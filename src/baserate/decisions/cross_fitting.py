"""Decisions on rows that had no part in choosing the rule."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from baserate._utils.validation import check_whole
from baserate.decisions.rule import Decisions, Rule
from baserate.decisions.threshold_search import ThresholdSearch
from baserate.errors import InputError
from baserate.metrics.inputs import Flags, as_times
from baserate.metrics.scored import ScoredRows

FoldIndices = tuple[Flags, Flags]


@dataclass(frozen=True)
class CrossFit:
    """`rule` was chosen on all rows, and is the one to use. `decisions` are the ones to report.

    They cover the rows marked in `judged`, in order: forward in time, the earliest rows only
    choose. `method` says in words how the two were kept apart.
    """

    rule: Rule
    decisions: Decisions
    judged: Flags
    method: str


def cross_fit_rule(
    y: Any,
    scores: Any,
    objective: Any = None,
    *,
    calibrated: bool = False,
    table: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    prevalence: float | None = None,
    positive: Any = None,
    strict: bool = True,
    folds: int = 5,
    seed: int = 0,
) -> CrossFit:
    """Choose a rule as `choose_rule` does, and decide each row by a rule chosen without it.

    With `times`, each block is decided from the earlier ones; otherwise folds keep each of
    `groups` whole. The capacity is applied once, over all the judged rows.
    """
    check_whole(folds, "folds", least=2)
    rows = ScoredRows.of(y, scores, sample_weight, groups, positive).restated(prevalence)
    problem = ThresholdSearch.of(objective, rows, table, times, calibrated)
    rule = problem.solve(strict)
    saving_decides = rule.ranks_by_saving and (
        problem.trusts_probabilities or problem.periods is not None
    )
    if not (problem.needs_sweep or (problem.needs_calibration and saving_decides)):
        decisions = rule.apply(rows.scores, problem.costs, times=times, sample_weight=rows.weights)
        method = "The rule follows from the objective, so no label had a part in choosing it."
        return CrossFit(rule, decisions, np.ones(len(rows), bool), method)
    splits, method = _choose_splits(problem, times, folds, seed)
    judged = np.any([decided for _, decided in splits], axis=0)
    return CrossFit(rule, _decide(problem, splits, judged), judged, method)


def _choose_splits(
    problem: ThresholdSearch, times: Any, folds: int, seed: int
) -> tuple[list[FoldIndices], str]:
    rows = problem.rows

    def teaches(split: FoldIndices) -> bool:
        choosing = split[0] if rows.weights is None else split[0] & (rows.weights > 0)
        events = np.count_nonzero(choosing & rows.labels)
        return bool(split[1].any() and 0 < events < np.count_nonzero(choosing))

    if times is not None:
        by_period = problem.objective.needs_times
        moments = problem.periods if by_period else as_times(times, len(rows))
        if splits := list(filter(teaches, _forward_splits(rows, moments, folds))):
            blocks = f"each of {len(splits)} periods" if len(splits) > 1 else "the last period"
            return splits, f"The rule for {blocks} was chosen on earlier rows only."
    unit = "rows" if rows.units is None else "entities"
    splits = [split for split in _unit_splits(rows, folds, seed) if split[1].any()]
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


def _unit_splits(rows: ScoredRows, folds: int, seed: int) -> Iterator[FoldIndices]:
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


def _at_full_volume(problem: ThresholdSearch, choosing: Flags, judged: Flags) -> ThresholdSearch:
    """Scale the choosing rows, so that they press on the capacity as the judged rows will."""
    part = problem.take(choosing)
    if problem.periods is None or part.periods is None:
        return part
    weights = problem.rows.weigh(1)
    shared = np.isin(problem.periods, part.periods)
    volume = weights[shared if problem.objective.needs_times else judged].sum()
    scaled = part.rows.weigh(volume / weights[choosing].sum())
    return replace(part, rows=replace(part.rows, weights=scaled))


def _decide(problem: ThresholdSearch, splits: list[FoldIndices], judged: Flags) -> Decisions:
    priority, saving, flag = np.zeros(len(judged)), np.zeros(len(judged)), np.zeros_like(judged)
    for choosing, marked in splits:
        rule = _at_full_volume(problem, choosing, judged).solve(strict=False)
        decided = np.flatnonzero(marked)
        held_out = problem.take(decided)
        assessed = rule.assess(held_out.rows.scores, held_out.costs)
        priority[decided], flag[decided] = assessed.priority, assessed.eligible
        saving[decided] = 0 if assessed.expected_saving is None else assessed.expected_saving
    priority, saving, flag, kept = (
        priority[judged],
        saving[judged],
        flag[judged],
        problem.take(judged),
    )
    share = flag.astype(np.float64)
    if kept.periods is not None:
        flag, share = problem.objective.capacity.cap(
            priority, flag, kept.periods, kept.rows.weights
        )
    return Decisions(flag, share, priority, None if problem.costs is None else saving)
