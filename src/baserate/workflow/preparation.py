"""From a table to what a learner may see, and the folds that test it."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from baserate.challenge.holdout import challenge_rows
from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Column
from baserate.features.leakage import find_leaks
from baserate.features.screening import screen_columns
from baserate.models.splitters import Fold, ForwardSplit, choose_splitter
from baserate.models.training_data import TrainingData
from baserate.options.commands import PreparationOptions
from baserate.report.sections.training import found_remark
from baserate.tables import role
from baserate.workflow.bursts import refuse_filler, unnamed_role
from baserate.workflow.copies import copy_groups
from baserate.workflow.dataset import open_dataset
from baserate.workflow.queue import FLAG, PROBABILITY, RANK, SAVING
from baserate.workflow.subsampling.importance import table_columns, training_sample
from baserate.workflow.subsampling.uniform import GROUP, Sample, first_sample, require_both_classes
from baserate.workflow.trials import Trial, plan_trials

FEWEST_OF_A_CLASS = 3
SCORE_COLUMNS = (PROBABILITY, FLAG, SAVING, RANK)
_AFTERWARDS = "part of how the label came about"
_ROLES = {
    role.ID: "the id",
    role.ENTITY: "the entity, which only decides the split",
    role.WEIGHT: "the weight",
    role.KNOWN_AT: _AFTERWARDS,
    role.REVIEWED: _AFTERWARDS,
    role.REVIEW_PROBABILITY: _AFTERWARDS,
    role.STATEMENT_DATE: _AFTERWARDS,
    role.EXPOSED: _AFTERWARDS,
}
_NAMED_AFTERWARDS = ("known_at", "reviewed", "review_probability", "review_stratum")


@dataclass(frozen=True)
class Prepared:
    """`left_out` and `suspects` give reasons by column. `held_back` counts challenge cases.

    `known_columns` describe the features where a sample of the table could not. `found` says
    which column was taken as the entity or the time although no option named it.
    """

    sample: Sample
    features: list[str]
    left_out: dict[str, str]
    suspects: dict[str, str]
    held_back: int
    known_columns: dict[str, Column]
    found: dict[str, str]

    @property
    def X(self) -> pl.DataFrame:
        return self.sample.rows.select(self.features)

    @property
    def data(self) -> TrainingData:
        sample = self.sample
        return TrainingData(
            self.X, sample.y, sample.weights, sample.groups, sample.times, sample.costs
        )

    def trials(self, n_splits: int, seed: int = 0) -> list[Trial]:
        """Cut the folds, and give each the labels that were known at its cut."""
        return plan_trials(self.sample, partial(self._folds, n_splits, seed))

    def _folds(self, n_splits: int, seed: int, warm_up: float) -> list[Fold]:
        """Split forward if there are times, and otherwise keep each entity on one side."""
        sample = self.sample
        if sample.times is None:
            splitter = choose_splitter(groups=sample.groups, n_splits=n_splits, seed=seed)
        else:
            splitter = ForwardSplit(n_splits, times=sample.times, warm_up=warm_up)
        return splitter.folds(sample.y, sample.groups)

    def train(self, estimator: Any, trial: Trial | None = None) -> Any:
        """Fit a learner without choosing its rule: on a trial, or on every row."""
        data = self.data
        if trial is not None:
            data = replace(data.take(trial.fold.train), y=trial.labels)
        return estimator.fit_probabilities(data, known_columns=self.known_columns)


def prepare(table: Any, options: PreparationOptions) -> Prepared:
    """Sample the usable rows, and choose the columns that a learner may see."""
    sample = first_sample(open_dataset(table, options), options.seed, FEWEST_OF_A_CLASS)
    if found := {} if options.independent else unnamed_role(sample, _NAMED_AFTERWARDS):
        warnings.warn(found_remark(found), BaserateWarning, stacklevel=4)
        dataset = open_dataset(
            table,
            replace(options, entity=found.get("entity"), time=found.get("time", options.time)),
        )
        sample = first_sample(dataset, options.seed, FEWEST_OF_A_CLASS)
    refuse_filler(sample)
    cases = sample.cases
    kept = [cases.table.column(name, "keep") for name in options.keep]
    cases.table.require(kept)
    left_out = _by_role(sample, kept)
    # Sorted, so that the order of the columns in the file changes nothing.
    columns = sorted(set(cases.table.columns) - set(left_out), key=lambda n: (n.casefold(), n))
    columns.remove(cases.names[role.LABEL])
    frame = sample.rows.select(columns)
    doubts = screen_columns(frame, times=sample.times, groups=sample.groups)
    leaks = find_leaks(frame.drop(doubts), sample.y, sample.sampling_weight)
    doubts |= {name: f"an outcome: {evidence}" for name, evidence in leaks.outcomes.items()}
    left_out |= {name: reason for name, reason in doubts.items() if name not in kept}
    features = [name for name in columns if name not in left_out]
    if not features:
        reasons = "".join(
            f" {name!r} is {why.rstrip('.')}." for name, why in [*left_out.items()][:5]
        )
        raise InputError(f"No column is left to learn from.{reasons} Add some, or use --keep.")
    for name, why in cases.table.parse_errors.items():
        if name not in (*cases.ignore, *cases.names.values()):
            warnings.warn(f"{why} The column is left out.", BaserateWarning, stacklevel=4)
    suspects = {n: why for n, why in (leaks.suspects | leaks.outcomes).items() if n in features}
    known = table_columns(sample, features, options.seed) if sample.reduction else []
    sample = training_sample(sample, known, options.seed) if known else sample
    held_back = 0
    if options.challenge is not None:
        names = {"id": cases.names.get(role.ID), "entity": cases.names.get(role.ENTITY)}
        whole = sample.usable if sample.reduction else None
        held = challenge_rows(
            options.challenge, sample.rows, features=features, drawn_from=whole, **names
        )
        sample, held_back = sample.keeping(~held.mask), held.total
        require_both_classes(sample, FEWEST_OF_A_CLASS)
    return Prepared(
        _with_copies_grouped(sample, features),
        features,
        left_out,
        suspects,
        held_back,
        {c.name: c for c in known},
        found,
    )


def _by_role(sample: Sample, kept: list[str]) -> dict[str, str]:
    cases, columns = sample.cases, sample.cases.table.columns
    named = {name: _AFTERWARDS for name in columns if name.casefold() in _NAMED_AFTERWARDS}
    if set(SCORE_COLUMNS[:2]) <= set(columns):
        named |= {name: "written by an earlier score" for name in SCORE_COLUMNS if name in columns}
    reasons = {name: f"unreadable: {why}" for name, why in cases.table.parse_errors.items()} | named
    reasons |= {cases.names[name]: why for name, why in _ROLES.items() if cases.has(name)}
    if cases.has(role.TIME) and sample.rows[role.TIME].dtype.is_numeric():
        reasons[cases.names[role.TIME]] = "a raw time, which only decides the split"
    if role.SYNTHETIC in columns:
        reasons[role.SYNTHETIC] = "written by resample"
    reasons = {name: why for name, why in reasons.items() if name not in kept}
    reasons |= dict.fromkeys(cases.ignore, "named in --ignore")
    reasons.pop(cases.names[role.LABEL], None)
    return reasons


def _with_copies_grouped(sample: Sample, features: list[str]) -> Sample:
    """Copies already share their entity, if there is one."""
    rows = sample.rows
    if role.ENTITY in rows.columns or (groups := copy_groups(rows, features)) is None:
        return sample
    return replace(sample, rows=rows.with_columns(groups.alias(GROUP)))
