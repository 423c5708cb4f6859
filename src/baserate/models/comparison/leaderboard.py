"""Paired differences, verdicts and the recommendation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from baserate.decisions import Objective
from baserate.errors import InputError
from baserate.models.candidates.catalogue import Recipe
from baserate.models.comparison.fold_metrics import Figures
from baserate.models.comparison.runner import CandidateRun
from baserate.models.measures import Measure, over_folds, reach, within
from baserate.stats import Estimate

ComparisonVerdict = Literal["baseline", "better", "tie", "worse"]
SplitKind = Literal["time", "entity", "class"]
COMPARED = ("objective", "average_precision", "log_loss")
_FOLDS_TO_TRUST = 10


@dataclass(frozen=True)
class ComparisonDesign:
    """How a comparison was run. `own` names the caller's estimators.

    With `hindsight`, the folds trained on labels that were not yet known at their cuts.
    """

    objective: Objective
    split: SplitKind
    planned_repeats: int
    own: tuple[str, ...]
    seed: int
    hindsight: bool = False


@dataclass(frozen=True)
class LeaderboardRow:
    """One candidate. `cutoff` is "tuned", or "0.5" for an untouched learner's own decisions.

    `means` has the mean over folds of each figure in COMPARED, and `differences` its paired
    difference from the same learner untouched with a tuned cutoff. The verdict is on the objective.
    `overstatement` is the mean score before recalibration, over the true rate. `seconds` is the
    CPU time of one fit.
    """

    recipe: Recipe
    cutoff: str
    verdict: ComparisonVerdict
    means: dict[str, float]
    differences: dict[str, Estimate]
    recall: float
    precision: float
    overstatement: float
    seconds: float


@dataclass(frozen=True)
class Leaderboard:
    """`recommended` is the simplest candidate not clearly beaten. `choices` has each learner's.

    `winners` are the remedies that clearly beat their baseline. Without `skill`, no candidate was
    shown to rank better than chance, and there are none.
    """

    measure: Measure
    entries: list[LeaderboardRow]
    recommended: LeaderboardRow
    choices: dict[str, LeaderboardRow]
    not_run: dict[Recipe, str]
    skill: bool
    folds: int
    repeats: int
    comparisons: int

    @property
    def winners(self) -> list[LeaderboardRow]:
        return [e for e in self.entries if e.verdict == "better" and e.recipe.remedies]


@dataclass(frozen=True)
class _PairedTests:
    """Intervals that hold for all the comparisons at once."""

    measure: Measure
    test_to_train: float
    comparisons: int

    def difference(self, one: Sequence[Figures], other: Sequence[Figures], name: str) -> Estimate:
        gaps = _column(one, name) - _column(other, name)
        interval = partial(over_folds, gaps, self.test_to_train, self.comparisons)
        if name == "objective":
            return interval(_column(one, "grain").mean())
        if name == "log_loss" or not gaps.any():
            return interval()
        return within(interval(np.mean(1 / _column(one, "positives"))), -1, 1)

    def beats(self, one: Sequence[Figures], other: Sequence[Figures]) -> bool:
        gap = self.difference(one, other, "objective")
        return gap.low > 0 if self.measure.sign > 0 else gap.high < 0

    def shows_skill(self, one: Sequence[Figures]) -> bool:
        """Few folds say little about their own spread, but that of a chance ranking is known."""
        areas, positives = _column(one, "roc_auc"), _column(one, "positives")
        interval = partial(over_folds, areas, self.test_to_train, self.comparisons)
        if interval(np.mean(0.5 / positives)).low > 0.5:
            return True
        if len(areas) >= _FOLDS_TO_TRUST:
            return False
        by_chance = np.mean(1 / positives + 1 / _column(one, "negatives")) / 12
        variance = max(by_chance, np.var(areas, ddof=1)) * (1 / len(areas) + self.test_to_train)
        return areas.mean() - reach(variance, _FOLDS_TO_TRUST, self.comparisons) > 0.5


def _column(folds: Sequence[Figures], name: str) -> np.ndarray:
    return np.array([fold[name] for fold in folds])


def rank(record: CandidateRun, measure: Measure, refused: Mapping[Recipe, str]) -> Leaderboard:
    not_run = {**refused, **record.failures}
    for recipe in record.tuned:
        if Recipe(recipe.learner) in not_run:
            not_run.setdefault(recipe, "The untouched learner did not run, so it has no baseline.")
    ran = {recipe: folds for recipe, folds in record.tuned.items() if recipe not in not_run}
    if not ran:
        recipe, reason = next(iter(record.failures.items()))
        raise InputError(f"No candidate could be trained. {recipe.name}: {reason}")
    tests = _PairedTests(measure, float(np.mean(record.test_to_train)), max(1, len(ran) - 1))
    skill = any(map(tests.shows_skill, ran.values()))
    learners = [recipe.learner for recipe in ran if not recipe.remedies]
    tuned = {recipe: _entry(record, recipe, "tuned", tests, skill) for recipe in ran}

    def simplest(rivals: list[Recipe]) -> LeaderboardRow:
        unbeaten = [
            r for r in rivals if not (skill and any(tests.beats(ran[o], ran[r]) for o in rivals))
        ]
        return tuned[min(unbeaten, key=lambda recipe: (recipe.effort, loss(recipe)))]

    def loss(recipe: Recipe) -> float:
        return -measure.sign * tuned[recipe].means["objective"]

    entries, choices = [], {}
    for learner in learners:
        own = [recipe for recipe in ran if recipe.learner == learner]
        entries += [tuned[own[0]], _entry(record, own[0], "0.5", tests, skill)]
        entries += [tuned[recipe] for recipe in sorted(own[1:], key=loss)]
        choices[learner] = simplest(own)
    sizes = len(record.test_to_train) // record.repeats, record.repeats, tests.comparisons
    return Leaderboard(measure, entries, simplest(list(ran)), choices, not_run, skill, *sizes)


def _entry(
    record: CandidateRun, recipe: Recipe, cutoff: str, tests: _PairedTests, skill: bool
) -> LeaderboardRow:
    folds = (record.tuned if cutoff == "tuned" else record.at_half)[recipe]
    baseline = record.tuned[Recipe(recipe.learner)]
    verdict: ComparisonVerdict = "baseline" if folds is baseline else "tie"
    if tests.beats(baseline, folds):
        verdict = "worse"
    elif skill and tests.beats(folds, baseline):
        verdict = "better"
    compared = () if folds is baseline else COMPARED
    events, caught, flagged, scored = (
        float(_column(folds, name).sum()) for name in ("events", "caught", "flagged", "scored")
    )
    return LeaderboardRow(
        recipe,
        cutoff,
        verdict,
        means={name: float(_column(folds, name).mean()) for name in COMPARED},
        differences={name: tests.difference(folds, baseline, name) for name in compared},
        recall=caught / events,
        precision=caught / flagged if flagged else np.nan,
        overstatement=scored / events,
        seconds=float(np.median(record.seconds[recipe])),
    )
