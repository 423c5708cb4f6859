"""Train the default learner's members on folds, and blend them by their held-out scores."""

from typing import Any

import lightgbm
import numpy as np
from scipy import special

from baserate.models.features import Matrix
from baserate.models.members.base import Blend, Chain, Linear, Member, Scores
from baserate.models.members.steps import NormalScores
from baserate.models.members.trees import Trees
from baserate.models.partitions import Labels, Numbers
from baserate.stats.logistic import fit_logistic


def train_blend(
    matrix: Matrix, levels: Any, y: Labels, weights: Scores, fold: Numbers, seed: int, jobs: Any
) -> tuple[Member, Scores]:
    """The blend, and each row's log-odds from members that did not train on it."""
    base = special.logit(np.average(y, weights=weights))
    scaling = NormalScores.learn(matrix, levels)
    design = np.c_[np.ones(len(y)), scaling.apply(matrix)]
    penalty = np.diag(np.r_[0, np.full(design.shape[1] - 1, 10.0)])
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, "seed": seed}
    settings |= {"num_leaves": 15, "lambda_l2": 5, "feature_fraction": 0.6}
    held_out, members = np.zeros(len(y)), []
    for k in range(fold.max() + 1):
        train, test = fold != k, fold == k
        data = lightgbm.Dataset(matrix[train], y[train], weight=weights[train])
        valid = data.create_valid(matrix[test], y[test], weight=weights[test])
        stop = lightgbm.early_stopping(20, verbose=False)
        booster = lightgbm.train(settings, data, 300, [valid], callbacks=[stop])
        line = fit_logistic(design[train], y[train] * 1.0, weights[train], penalty)[0]
        trees = Trees.from_lightgbm(booster.model_to_string())
        members.append(Blend.mean([trees, Chain(scaling, Linear(line[1:], line[0]))]))
        drift = base - special.logit(np.average(y[train], weights=weights[train]))
        held_out[test] = members[-1].scores(matrix[test]) + drift
    return Blend.mean(list(members)), held_out
