"""Folds whose training rows carry only the labels that were known at the cut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate.models.splitters import Fold
from baserate.tables import role
from baserate.workflow.subsampling.uniform import Sample

_WARM_UPS = (0.4, 0.6, 0.8)
"""Shares of the positives that are only trained on. Late labels can push the cuts to the next."""
_LEAST_SHARE_LEFT = 0.25


@dataclass(frozen=True)
class Trial:
    """A fold, with the labels of its training rows as they read at its cut.

    With `hindsight`, the table was too short to wait for them, and they are today's labels.
    """

    fold: Fold
    labels: NDArray[np.bool_]
    hindsight: bool = False


def plan_trials(sample: Sample, folds_after: Callable[[float], list[Fold]]) -> list[Trial]:
    """Take the earliest cuts at which waiting for labels leaves every fold enough to train on.

    `folds_after` gives the folds that follow a warm-up. If no cuts will do, nothing waits.
    """
    for warm_up in _WARM_UPS:
        folds = folds_after(warm_up)
        trials = [_as_known(sample, fold) for fold in folds]
        if all(_can_train(sample, *pair) for pair in zip(folds, trials, strict=True)):
            return trials
    return [Trial(fold, sample.y[fold.train], True) for fold in folds_after(_WARM_UPS[0])]


def known_share(sample: Sample, trials: Sequence[Trial]) -> float:
    """The share of the trials' training positives that had been reported by their cuts."""
    eventual = sum(sample.y[trial.fold.train].sum() for trial in trials)
    return float(sum(trial.labels.sum() for trial in trials) / eventual)


def _as_known(sample: Sample, fold: Fold) -> Trial:
    if fold.cut is None or not sample.role_table.has(role.TIME):
        return Trial(fold, sample.y[fold.train])
    roles = sample.rows.select(pl.selectors.starts_with(role.PREFIX))
    usable, labels = sample.states.at_cut(roles[fold.train], fold.cut)
    return Trial(replace(fold, train=fold.train[usable]), labels[usable])


def _can_train(sample: Sample, fold: Fold, trial: Trial) -> bool:
    left, before = sample.y[trial.fold.train].sum(), sample.y[fold.train].sum()
    has_both_classes = 0 < trial.labels.sum() < len(trial.labels)
    return fold.cut is None or bool(has_both_classes and left >= _LEAST_SHARE_LEFT * before)
