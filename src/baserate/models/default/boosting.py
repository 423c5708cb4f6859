"""Boosted trees from LightGBM. All folds grow in step, and stop together."""

from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from baserate._utils.threads import map_threads
from baserate.models.default.fold_data import FittedMember, FoldData, improves
from baserate.models.inference.trees import Trees
from baserate.models.lightgbm_settings import bin_sample

STRIDE = 10
# Steps are capped in size, not shrunk by a penalty: a leaf of rare events has so little curvature
# that the usual penalties would stop it from ever learning.
SETTINGS = {
    "objective": "binary",
    "metric": "binary_logloss",
    "lambda_l2": 0.1,
    "max_delta_step": 2.0,
    "min_data_in_leaf": 3,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


def boost(folded: FoldData) -> tuple[FittedMember, NDArray[np.float64]]:
    """The boosted member, and for each fold every column's gain relative to the average."""
    settings, most_rounds = _settings(folded)
    bins = lightgbm.Dataset(bin_sample(folded.matrices[0], 30_000), params=settings).construct()
    boosters = map_threads(lambda k: _start(folded, k, settings, bins), folded.folds, folded.jobs)
    shares = np.bincount(folded.fold, folded.weights)
    least, best, rounds = np.inf, STRIDE, 0
    while rounds < most_rounds and rounds - best < max(2 * STRIDE, 0.15 * rounds):
        rounds += STRIDE
        loss = float(shares @ map_threads(_advance, boosters, folded.jobs))
        if improves(loss, least):
            least, best = loss, rounds
    trees = [Trees.from_lightgbm(booster.model_to_string(best)) for booster in boosters]
    gains = np.array([booster.feature_importance("gain", best) for booster in boosters]) + 1e-9
    return FittedMember(list(trees), Trees.side_by_side(trees)), gains / gains.mean(
        axis=1, keepdims=True
    )


def _settings(folded: FoldData) -> tuple[dict[str, Any], int]:
    """More events support larger trees. Then longer steps and fewer rounds keep the time down."""
    events, width = folded.rarer_count, folded.matrices[0].shape[1]
    shape = {"num_leaves": 15, "max_depth": 4, "learning_rate": 0.1, "bagging_fraction": 0.9}
    most_rounds = 300
    if events > 2_000:
        shape = {"num_leaves": 24, "max_depth": 6, "learning_rate": 0.15, "bagging_fraction": 1.0}
        most_rounds = 120
    if events > 20_000:
        shape = {"num_leaves": 40, "max_depth": 8, "learning_rate": 0.2, "bagging_fraction": 1.0}
        most_rounds = 80
    columns = {
        "feature_fraction": 1.0 if width < 3 else float(np.clip(60 / width, 0.1, 0.7)),
        "max_bin": 255 if width < 200 else 63,
    }
    monotone = {}
    if folded.directions is not None:
        monotone = {"monotone_constraints": folded.directions.tolist()}
    return SETTINGS | monotone | shape | columns | {"bagging_freq": 1}, most_rounds


def _start(folded: FoldData, fold: int, settings: dict[str, Any], bins: Any) -> Any:
    def dataset(rows: NDArray[np.intp], log_odds: float) -> Any:
        return lightgbm.Dataset(
            folded.matrices[fold][rows],
            folded.y[rows].astype(np.float32),
            reference=bins,
            weight=folded.weights[rows],
            init_score=np.full(len(rows), log_odds),
            params=settings,
        )

    rows = folded.training_rows(fold)
    seed = int(folded.random(0, fold).integers(2**31))
    train = dataset(rows, folded.base_log_odds(rows))
    booster = lightgbm.Booster(settings | {"seed": seed}, train)
    return booster.add_valid(
        dataset(folded.held_out_rows(fold), folded.base_log_odds()), "held out"
    )


def _advance(booster: Any) -> float:
    # LightGBM keeps its log level per thread, and sets it only when it builds something.
    lightgbm.Dataset(np.zeros((1, 1)), params=SETTINGS).construct()
    for _ in range(STRIDE):
        booster.update()
    return booster.eval_valid()[0][2]
