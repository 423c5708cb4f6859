"""Fit a text column's model, and score each row by a model that did not train on it."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate._utils.validation import Floats
from baserate.features.folds import Numbers, entity_numbers, partition
from baserate.features.text import kernels as ngrams
from baserate.features.text.scoring import BUCKETS, TextModel, bucket_index, code_points
from baserate.features.text.templates import components, template_groups
from baserate.models.default.calibration_shrinkage import evidence_of_skill
from baserate.models.default.importance_sampling import class_chances
from baserate.models.text.kernels import MODELS, ascend
from baserate.models.training_data import TrainingData
from baserate.stats import special
from baserate.stats.logistic import binned, fit_logistic

_FOLDS, _PASSES = 5, 4
_STRENGTHS = (0.3, 2.0, 15.0)  # inverse penalties, each tried on every fold
_MOST_CHARACTERS = 8_000_000  # of one class, to train on
_ROWS_AT_ONCE = 50_000
# A template that is commoner than both is a standing category, which new rows will share.
_COMMON_ROWS, _COMMON_SHARE = 20, 0.005


def with_templates_grouped(data: TrainingData, names: list[str]) -> TrainingData:
    """Join the rows of a repeated or templated message, as an entity's rows are joined."""
    rows, largest = np.arange(len(data)), max(_COMMON_ROWS, round(_COMMON_SHARE * len(data)))
    links = [[rows, template_groups(data.X[name], largest)] for name in names]
    if data.groups is not None:
        entity = entity_numbers(data.groups, len(data))
        links.append([rows, np.unique(entity, return_index=True)[1][entity]])
    groups = components(np.hstack(links), len(data))
    sizes = np.bincount(groups)
    # Templates that span entities can chain most rows together, and leave nothing to split.
    return replace(data, groups=groups) if 1 < sizes.max() <= len(data) / _FOLDS else data


def fit_text(
    texts: pl.Series, data: TrainingData, seed: int, jobs: int | None
) -> tuple[TextModel, Floats, float]:
    """Fit the model, and give the out-of-fold scores and the deviance that they gain."""
    rng = np.random.default_rng(seed)
    fold = partition(data.y, _FOLDS, groups=data.groups, times=data.times, seed=seed)
    room = _MOST_CHARACTERS / (1 + int(texts.str.len_chars().cast(pl.Int64).sum()) / len(texts))
    chance = class_chances(data.y, data.weights_or_ones, max(room, 100))
    drawn = rng.random(len(data)) < chance
    weights = (data.weights_or_ones / chance)[drawn]
    scores = np.empty(len(data))
    by_fold, scores[drawn] = _cross_fit(
        texts.filter(drawn), data.y[drawn], weights, fold[drawn], rng
    )

    def score_the_rest(k: int) -> None:
        rest = np.flatnonzero(~drawn & (fold == k))
        for start in range(0, len(rest), _ROWS_AT_ONCE):
            rows = rest[start : start + _ROWS_AT_ONCE]
            scores[rows] = by_fold[k].scores(texts[rows].to_list())

    map_threads(score_the_rest, range(len(by_fold)), jobs)
    mean = replace(
        by_fold[0],
        coefficients=np.mean([model.coefficients for model in by_fold], axis=0),
        bias=float(np.mean([model.bias for model in by_fold])),
    )
    (intercept, slope), _ = _platt(scores, data.y, data.weights_or_ones)
    chances = special.expit(intercept + slope * scores).clip(1e-12, 1 - 1e-12)
    return mean, scores, evidence_of_skill(data, chances) if slope > 0 else 0.0


def _cross_fit(
    texts: pl.Series, y: NDArray[np.bool_], weights: Floats, fold: Numbers, rng: np.random.Generator
) -> tuple[list[TextModel], Floats]:
    """Fit a model without each fold, at the penalty that does best on the folds left out."""
    pieces = [ngrams.hash_ngrams(*piece) for piece in code_points(texts.to_list())]
    hashed = np.concatenate([buckets for buckets, _ in pieces])
    starts = np.r_[0, np.concatenate([np.diff(ends) for _, ends in pieces]).cumsum()]
    del pieces
    rows_with = np.zeros(BUCKETS, np.int32)
    np.add.at(rows_with, hashed, np.int32(1))
    buckets = np.flatnonzero(rows_with > 1).astype(np.int32)  # A lone n-gram teaches nothing.
    idf = (1 + np.log((1 + len(y)) / (1 + rows_with[buckets]))).astype(np.float32)
    matrix = ngrams.tf_idf(hashed, starts, bucket_index(buckets), idf)
    del hashed

    eased, lanes = _eased(y, weights), np.arange(len(_STRENGTHS) * _FOLDS).reshape(-1, _FOLDS)
    costs = np.zeros((len(y), MODELS), np.float32)
    for strength, own in zip(_STRENGTHS, lanes, strict=True):
        costs[:, own] = strength * eased[:, None] * (fold[:, None] != np.arange(_FOLDS))
    order = np.concatenate([rng.permutation(len(y)) for _ in range(_PASSES)])
    offset = float(special.logit(np.average(y, weights=eased)))
    coefficients, biases, scores = ascend(
        *matrix, len(buckets), np.where(y, 1.0, -1.0), costs, offset, order
    )

    held_out = [scores[np.arange(len(y)), own[fold]].astype(float) for own in lanes]
    fits = [_platt(one, y, weights) for one in held_out]
    best = int(np.argmin([loss if slope > 0 else np.inf for (_, slope), loss in fits]))
    used = lanes[best, : fold.max() + 1]
    models = [TextModel(buckets, idf, coefficients[:, k].copy(), float(biases[k])) for k in used]
    return models, held_out[best]


def _eased(y: NDArray[np.bool_], weights: Floats) -> Floats:
    """Give each class a mean weight of 1, then raise the rarer a little toward balance."""
    counts = np.bincount(y)
    factors = (counts.max() / counts) ** 0.25 * counts / np.bincount(y, weights)
    return weights * factors[y.astype(np.intp)]


def _platt(scores: Floats, y: NDArray[np.bool_], weights: Floats) -> tuple[Floats, float]:
    """Fit the log-odds as a line in the score. Returns the line and its log loss."""
    values, labels, totals = binned(scores, y, weights / weights[y].mean())
    return fit_logistic(np.c_[np.ones(len(values)), values], labels, totals, np.diag([0, 1e-3]))
