"""`compare`: which remedy for imbalance helps on this table, if any."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from baserate._utils.formatting import plural
from baserate.errors import InputError
from baserate.evidence.provenance import Provenance, provenance
from baserate.features.folds import partition
from baserate.metrics.row_costs import take
from baserate.models.candidates import catalogue
from baserate.models.comparison.candidates import group_candidates
from baserate.models.comparison.experiment import Experiment
from baserate.models.comparison.leaderboard import (
    ComparisonDesign,
    Leaderboard,
    LeaderboardRow,
    SplitKind,
    rank,
)
from baserate.models.comparison.runner import run
from baserate.models.splitters import Fold
from baserate.options.commands import CompareOptions
from baserate.options.config import takes
from baserate.report.blocks import Section
from baserate.report.document import Report, Reported
from baserate.report.sections import compare as sections
from baserate.report.sections.dependence import dependence_figures, dependence_section
from baserate.report.sections.labels import state_blocks
from baserate.report.sections.provenance import provenance_section
from baserate.report.sections.training import features_section
from baserate.tables import role
from baserate.workflow.training.preparation import Prepared, prepare
from baserate.workflow.training.trials import Trial

USUAL_LEARNERS = ("boosting", "logistic", "tree", "default")


@dataclass(repr=False)
class Comparison(Reported):
    """The outcome of `compare`. `table` has a row for each candidate, and `report` tells it all."""

    leaderboard: Leaderboard
    prepared: Prepared
    design: ComparisonDesign
    run: Provenance | None = None

    @property
    def recommended(self) -> LeaderboardRow:
        """The simplest candidate that no other clearly beats."""
        return self.leaderboard.recommended

    @property
    def winners(self) -> list[LeaderboardRow]:
        """The remedies that clearly beat their untouched learner."""
        return self.leaderboard.winners

    @property
    def not_run(self) -> dict[str, str]:
        """Why each missing candidate is missing."""
        return {recipe.name: why for recipe, why in self.leaderboard.not_run.items()}

    @cached_property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(
            map(sections.flat_row, self.leaderboard.entries), infer_schema_length=None
        )

    @property
    def sections(self) -> list[Section]:
        return sections.comparison_sections(self.leaderboard, self.design)

    @property
    def figures(self) -> dict[str, Any]:
        return sections.comparison_figures(self.leaderboard, self.design)

    @cached_property
    def report(self) -> Report:  # type: ignore[override]
        sample = self.prepared.sample
        positives = int(sample.y.sum())
        rows = positives + sample.negatives if sample.reduction else len(sample.y)
        target, event = sample.role_table.names[role.LABEL], sample.role_table.positive
        subtitle = (
            f"{sample.role_table.table.name}: {plural(rows, 'usable row')}, "
            f"{positives:,} with {target} = {event}"
        )
        if sample.reduction:
            subtitle += f"; compared on a weighted sample of {len(sample.y):,}"
        left_out, suspects = self.prepared.left_out, self.prepared.suspects
        parts = [*self.sections, Section("Labels", state_blocks(sample.states, brief=False))]
        parts += dependence_section(self.prepared.dependence)
        if left_out or suspects:
            parts.append(features_section({}, [], left_out, suspects))
        if self.run is not None:
            parts.append(provenance_section(self.run, sample.role_table.table.notes))
        figures = {"rows": rows, "positives": positives, "positive": event, **self.figures}
        figures |= {"left_out": left_out, "run": self.run}
        figures["dependence"] = dependence_figures(self.prepared.dependence)
        return Report("Remedies compared", subtitle, parts, figures)


@takes(CompareOptions)
def compare(table: Any, options: CompareOptions) -> Comparison:
    """Try remedies for imbalance on the same folds, and recommend the simplest that is not beaten.

    Rows, columns and folds are chosen as `fit` chooses them. Pass `estimators=` to try the remedies
    on your own classifiers instead of the usual learners.

    Returns:
        The comparison, with `recommended`, `winners`, a `table` of candidates and a `report`.

    Examples:
        >>> from baserate.datasets import card_transactions
        >>> table = card_transactions(4000, rate=0.03).table.select("amount", "attempts", "fraud")
        >>> result = compare(table, "fraud", miss_cost=20, learner="logistic", remedy="smote")
        >>> result.recommended.recipe.name, result.table["verdict"][-1]
        ('logistic', 'tie')
    """
    _candidates(options)  # A wrong name is refused before the table is read.
    prepared = prepare(table, options)
    result = compare_prepared(prepared, options, is_pandas_dataframe(table))
    return replace(
        result, run=provenance("compare", table, prepared.sample.role_table.table, options)
    )


def compare_prepared(
    prepared: Prepared, options: CompareOptions, pandas: bool = False
) -> Comparison:
    """Compare on prepared rows. Of `options`, only candidates, effort, seed and jobs are read.

    With `pandas`, the caller's estimators get pandas frames.
    """
    sample, (learners, remedies) = prepared.sample, _candidates(options)
    repeats = _repeats(prepared, options)
    experiment = Experiment(
        prepared.data,
        sample.objective,
        repeats,
        options.seed,
        pandas,
        _warm_up(prepared, repeats[0][0], options.seed),
        prepared.known_columns,
    )
    groups, refused = group_candidates(
        learners, remedies, sample.costs is not None, bool(options.remedy)
    )
    leaderboard = rank(
        run(experiment, groups, options.budget, options.jobs), experiment.measure, refused
    )
    split: SplitKind = (
        "time" if sample.times is not None else "class" if sample.groups is None else "entity"
    )
    own = tuple(name for name, estimator in learners.items() if estimator is not None)
    design = ComparisonDesign(
        sample.objective, split, len(repeats), own, options.seed, repeats[0][0].hindsight
    )
    return Comparison(leaderboard, prepared, design)


def _repeats(prepared: Prepared, options: CompareOptions) -> list[list[Trial]]:
    if prepared.sample.times is not None:
        # Time cannot be dealt anew, so it is cut finer.
        return [prepared.trials(options.folds or 10)]
    repeats = options.repeats or (3 if len(prepared.sample.y) <= 50_000 else 2)
    seeds = np.random.SeedSequence(options.seed).generate_state(repeats).tolist()
    return [prepared.trials(options.folds or 5, seed=seed) for seed in seeds]


def _warm_up(prepared: Prepared, first: Trial, seed: int) -> list[Trial]:
    """Forward in time the earliest rows are never tested, so they are scored among themselves."""
    sample, rows, labels = prepared.sample, first.fold.train, first.labels
    if sample.times is None or min(labels.sum(), (~labels).sum()) < 2:
        return []
    fold = partition(
        labels, 4, groups=take(sample.groups, rows), times=sample.times[rows], seed=seed
    )
    return [
        Trial(Fold(rows[fold != k], rows[fold == k]), labels[fold != k]) for k in np.unique(fold)
    ]


def _candidates(options: CompareOptions) -> tuple[dict[str, Any], list[tuple[str, ...]]]:
    own = _named_estimators(options.estimators)
    names = options.learner or (() if own else USUAL_LEARNERS)
    learners = dict.fromkeys(map(catalogue.learner_name, names))
    if shared := learners.keys() & own.keys():
        raise InputError(f"{shared.pop()!r} names both a learner and your estimator. Rename yours.")
    remedies = [catalogue.remedy_names([name]) for name in options.remedy]
    return own | learners, remedies or list(catalogue.USUAL)


def _named_estimators(given: Any) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        listed, seen = given if isinstance(given, list | tuple) else [given], Counter[str]()
        given = {}
        for estimator in listed:
            seen[kind := type(estimator).__name__] += 1
            given[kind if seen[kind] == 1 else f"{kind} {seen[kind]}"] = estimator
    for name, estimator in given.items():
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if isinstance(estimator, type) or not (scores and hasattr(estimator, "get_params")):
            raise InputError(
                f"estimators must be scikit-learn classifiers that give scores, and {name!r} is "
                f"{estimator!r}. Pass an instance with predict_proba or decision_function."
            )
    return {str(name): estimator for name, estimator in given.items()}
