"""Whether a quick model does better on shuffled folds than on folds that keep groups whole."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.validation import Floats
from baserate.features.dependence.agreement import agreement
from baserate.features.dependence.columns import Ranked, RankedColumn
from baserate.features.dependence.groups import Codes, numbered
from baserate.features.dependence.result import Areas
from baserate.features.folds import BinaryLabels, by_class, by_entity
from baserate.metrics.areas import average_precision, roc_auc
from baserate.stats import special
from baserate.stats.logistic import fit_logistic
from baserate.stats.totals import usual_size

_FOLDS, _ROUNDS = 3, 12
_MOST_POSITIVES, _MOST_NEGATIVES, _MOST_COLUMNS = 800, 2_400, 30
_POSITIVES_OF_A_GROUP = 8
_SETTINGS = {
    "objective": "binary",
    "num_leaves": 31,
    "learning_rate": 0.3,
    "min_data_in_leaf": 2,
    "max_delta_step": 2.0,
    "feature_fraction_bynode": 0.7,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


@dataclass(frozen=True)
class BlockingGap:
    """The log loss that blocking adds, in all, in standard errors and as a share of the gain."""

    loss: float
    z: float
    share: float


@dataclass(frozen=True, eq=False)
class QuickModel:
    """A few greedy trees, which memorise whatever they can, on a sample that keeps siblings."""

    rows: Codes
    matrix: NDArray[np.float32]
    y: BinaryLabels
    weights: Floats

    @classmethod
    def of(cls, table: Ranked, features: Collection[str], groups: Codes | None) -> Self:
        rows = _sample(table.y, np.arange(len(table)) if groups is None else numbered(groups))
        y = table.y[rows]
        inputs = list(_inputs([column for column in table.columns if column.name in features]))
        if len(inputs) > _MOST_COLUMNS:
            inputs.sort(key=lambda values: -_relevance(y, values[rows]))
        matrix = np.column_stack([np.zeros(len(y)), *(v[rows] for v in inputs[:_MOST_COLUMNS])])
        of_negative = table.negative_weight * (~table.y).sum() / max((~y).sum(), 1)
        weights = np.where(y, table.y.sum() / y.sum(), of_negative)
        return cls(rows, matrix.astype(np.float32), y, weights)

    def held_out(self, groups: Codes | None, ticks: NDArray[Any] | None = None) -> Floats:
        """Score each row in folds that keep `groups` whole. With `ticks`, train only on the past.

        Scores are log-odds above the training rate, and NaN where no model could be trained.
        """
        rng, scores = np.random.default_rng(0), np.full(len(self.y), np.nan)
        if groups is None:
            fold = by_class(self.y, _FOLDS, rng)
        else:
            fold = by_entity(self.y, numbered(groups[self.rows]), _FOLDS, rng)
        for k in range(_FOLDS):
            train, test = fold != k, fold == k
            if ticks is not None:
                times = ticks[self.rows]
                start, end = np.quantile(times[self.y], [0.4 + 0.2 * k, min(0.6 + 0.2 * k, 1)])
                past, period = times < start, (times >= start) & ((times < end) | (k == _FOLDS - 1))
                train, test = (past, period) if groups is None else (past & train, period & test)
            self._score(scores, train, test)
        return scores

    def _score(self, scores: Floats, train: BinaryLabels, test: BinaryLabels) -> None:
        """Fill in the scores of `test`, if `train` has both classes."""
        import lightgbm

        if not (test.any() and 0 < self.y[train].sum() < train.sum()):
            return
        data = lightgbm.Dataset(self.matrix[train], self.y[train].astype(np.float32))
        booster = lightgbm.train(_SETTINGS, data, _ROUNDS, keep_training_booster=True)
        log_odds = booster.predict(self.matrix[test], raw_score=True, num_threads=1)
        scores[test] = np.asarray(log_odds) - special.logit(self.y[train].mean())

    def areas(self, scores: Floats, among: BinaryLabels | None = None) -> Areas | None:
        rows = ~np.isnan(scores) if among is None else among & ~np.isnan(scores)
        if not 0 < self.y[rows].sum() < rows.sum():
            return None
        scored = self.y[rows], scores[rows], self.weights[rows]
        return Areas(roc_auc(*scored), average_precision(*scored))

    def on_new_levels(self, levels: Codes, held: Codes | None) -> Areas | None:
        """Score levels that were not trained on, while `held` groups that cross them stay whole."""
        if held is None:
            return self.areas(self.held_out(levels))
        rng, scores = np.random.default_rng(0), np.full(len(self.y), np.nan)
        fold = by_entity(self.y, numbered(levels[self.rows]), _FOLDS, rng)
        half = by_entity(self.y, numbered(held[self.rows]), 2, rng)
        for k, side in product(range(_FOLDS), range(2)):
            self._score(scores, (fold != k) & (half != side), (fold == k) & (half == side))
        return self.areas(scores)

    def gap(self, before: Codes | None, after: Codes) -> BlockingGap:
        """Measure what is lost when the folds keep `after` whole, and not just `before`."""
        loose, strict = (np.nan_to_num(self.held_out(groups)) for groups in (before, after))
        guessing, losses = self._losses(np.zeros(len(loose))), self._losses(loose)
        added = self._losses(strict) - losses
        loss, gain = float(added.sum()), float(guessing.sum() - losses.sum())
        z = loss / max(float(np.sqrt(added @ added)), 1e-9)
        return BlockingGap(loss, z, loss / max(gain, 1e-9))

    def _losses(self, scores: Floats) -> Floats:
        """Recalibrate first, since greedy trees are overconfident."""
        design = np.column_stack([np.ones(len(scores)), scores])
        fit = fit_logistic(design, self.y.astype(float), design[:, 0], np.diag([0, 1.0]))[0]
        log_odds = design @ fit if fit[1] > 0 else design[:, 0] * special.logit(self.y.mean())
        return np.logaddexp(0, np.where(self.y, -log_odds, log_odds))


def _sample(y: BinaryLabels, groups: Codes) -> Codes:
    """Thin large groups first, and then draw whole groups, so that a positive keeps siblings."""
    rng, share = np.random.default_rng(0), min(_MOST_POSITIVES / y.sum(), 1)
    within = np.clip(
        _POSITIVES_OF_A_GROUP / usual_size(np.bincount(groups[y]).astype(float)), share, 1
    )
    kept = (rng.random(groups.max() + 1)[groups] < share / within) & (rng.random(len(y)) < within)
    kept[y.argmax()] = True
    return np.flatnonzero(kept & (y | (rng.random(len(y)) * (kept & ~y).sum() < _MOST_NEGATIVES)))


def _inputs(columns: list[RankedColumn]) -> Iterator[NDArray[Any]]:
    """Give what the learner would see of each column. Of dates, that is only what recurs."""
    dates = [column.values.cast(pl.Datetime("us")) for column in columns if column.kind == "date"]
    yield from (column.codes for column in columns if column.kind != "date")
    for date in dates:
        yield from (part.fill_null(-1).to_numpy() for part in (date.dt.hour(), date.dt.weekday()))
    for first, second in combinations(dates[:4], 2):
        yield (second - first).rank("dense").fill_null(0).to_numpy()


def _relevance(y: BinaryLabels, values: NDArray[Any]) -> float:
    codes = np.unique(values, return_inverse=True)[1]
    return max(agreement(y, codes), agreement(y, codes * 8 // (codes.max() + 1)))
