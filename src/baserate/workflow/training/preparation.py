"""From a table to what a learner may see, and the folds that test it."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from baserate.challenge.holdout import challenge_rows
from baserate.errors import BaserateWarning, InputError
from baserate.features.columns import Column
from baserate.features.dependence import Dependence
from baserate.models.frame_classifier import FrameClassifier
from baserate.models.splitters import Fold, ForwardSplit, choose_splitter, without_shared
from baserate.models.training_data import TrainingData
from baserate.options.commands import PreparationOptions
from baserate.report.sections.dependence import warning_for
from baserate.sampling.checks import SamplerError
from baserate.tables import role
from baserate.workflow.dataset import open_dataset
from baserate.workflow.subsampling.importance import table_columns, training_sample
from baserate.workflow.subsampling.uniform import Sample, first_sample, require_both_classes
from baserate.workflow.training.columns import select_columns
from baserate.workflow.training.history import with_history
from baserate.workflow.training.trials import Trial, plan_trials

FEWEST_OF_A_CLASS = 3


@dataclass(frozen=True)
class Prepared:
    """`left_out` and `suspects` give reasons by column. `held_back` counts challenge cases.

    `decisive` are the suspects that would explain the figures by themselves. `known_columns`
    describe the features where a sample of the table could not.
    """

    sample: Sample
    features: list[str]
    left_out: dict[str, str]
    suspects: dict[str, str]
    decisive: list[str]
    held_back: int
    known_columns: dict[str, Column]

    @property
    def X(self) -> pl.DataFrame:
        return self.sample.rows.select(self.features)

    @property
    def raw_features(self) -> list[str]:
        """The features that are columns of the table, and not made by history."""
        return [name for name in self.features if name not in self.sample.derived]

    @property
    def dependence(self) -> Dependence:
        return self.sample.dependence

    @property
    def data(self) -> TrainingData:
        """The rows for a learner, whose own folds go by entity if it is tested on new ones."""
        sample = self.sample
        times = None if sample.layout.new_entities else sample.times
        return TrainingData(self.X, sample.y, sample.weights, sample.groups, times, sample.costs)

    def trials(self, n_splits: int, seed: int = 0) -> list[Trial]:
        """Cut the folds, and give each the labels that were known at its cut."""
        try:
            return plan_trials(self.sample, partial(self._folds, n_splits, seed))
        except InputError as error:
            if not self.dependence.findings:
                raise
            raise InputError(f"{error} {warning_for(self.dependence)}") from None

    def _folds(self, n_splits: int, seed: int, warm_up: float) -> list[Fold]:
        """Split forward if there are times, and otherwise keep each group on one side."""
        y, layout = self.sample.y, self.sample.layout
        if layout.times is None:
            splitter = choose_splitter(groups=layout.groups, n_splits=n_splits, seed=seed)
        else:
            splitter = ForwardSplit(
                n_splits, times=layout.times, warm_up=warm_up, new_entities=layout.new_entities
            )
        folds = splitter.folds(y, layout.groups)
        for groups in () if role.TIME in self.sample.split_rows else layout.crossing:
            folds = without_shared(folds, y, groups)
        return folds

    def train(self, estimator: FrameClassifier, trial: Trial | None = None) -> FrameClassifier:
        """Fit a learner without choosing its rule: on a trial, or on every row."""
        data = self.data
        if trial is not None:
            data = replace(data.take(trial.fold.train), y=trial.labels)
        try:
            return estimator.fit_probabilities(data, known_columns=self.known_columns)
        except SamplerError as error:  # Its own advice names parameters that are no options here.
            raise InputError(
                f"The remedy cannot run on the training rows. {error.cause} Drop --remedy, or pass "
                "--remedy weights."
            ) from None


def prepare(table: Any, options: PreparationOptions, monotone: Collection[str] = ()) -> Prepared:
    """Sample the usable rows, and choose the columns that a learner may see."""
    dataset = with_history(open_dataset(table, options), options, monotone)
    sample = first_sample(dataset, options.seed, FEWEST_OF_A_CLASS)
    kept = [sample.table.column(name, "keep") for name in options.keep]
    sample.table.require(kept)
    kept += [sample.names[role.EXPOSURE]] if sample.role_table.has(role.EXPOSURE) else []
    chosen = select_columns(sample, kept, search=not options.independent)
    if not dataset.derived:
        chosen.require_features()
    features = [*chosen.features, *dataset.derived]
    found = chosen.dependence
    for note in dependence_notes(found, sample):
        warnings.warn(note, BaserateWarning, stacklevel=4)
    for name, why in sample.table.parse_errors.items():
        if name not in (*sample.role_table.ignore, *sample.names.values()):
            warnings.warn(f"{why} The column is left out.", BaserateWarning, stacklevel=4)
    known = table_columns(sample, features, options.seed) if sample.reduction else []
    sample = training_sample(sample, known, options.seed) if known else sample
    held_back = 0
    if options.challenge is not None:
        sample, held_back = _without_challenge(sample, chosen.features, options.challenge)
    return Prepared(
        replace(sample, dependence=found),
        features,
        chosen.left_out,
        chosen.suspects,
        chosen.decisive,
        held_back,
        {column.name: column for column in known},
    )


def dependence_notes(found: Dependence, sample: Sample) -> list[str]:
    """Say so if a finding has changed the folds from those that the options asked for."""
    changes_folds = found.joins_rows or (found.is_ordered and role.TIME not in sample.split_rows)
    return [warning_for(found)] if changes_folds else []


def _without_challenge(sample: Sample, features: list[str], challenge: str) -> tuple[Sample, int]:
    held = challenge_rows(
        challenge,
        sample.rows,
        features=features,
        drawn_from=sample.usable if sample.reduction else None,
        id=sample.names.get(role.ID),
        entity=sample.names.get(role.ENTITY),
        time=sample.names.get(role.TIME),
    )
    sample = sample.keeping(~held.mask)
    require_both_classes(sample, FEWEST_OF_A_CLASS)
    return sample, held.total
