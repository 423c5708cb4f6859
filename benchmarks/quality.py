"""Held-out decision cost of the default learner and its peers, on real data.

    python -m benchmarks.quality DATA_FOLDER --seeds 2

Each set has three stratified folds, and a miss costs round(negatives / positives / 2) false alarms.
Every method runs on one thread. Figures are ratios to CatBoost, averaged geometrically over sets.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, log_loss, make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV
from threadpoolctl import threadpool_limits

from baserate import Costs, RareEventClassifier
from baserate.datasets import gaussian_classes
from benchmarks.harness import print_table
from benchmarks.real_data import RealSet, geometric_mean, load_sets

OURS, BASELINE = "RareEventClassifier", "CatBoost, least-cost cutoff"
FIGURES = ("Cost", "Average precision", "Log loss", "CPU time")


def ours(data: RealSet, seed: int):
    costs = Costs(miss=data.miss_cost, false_alarm=1)
    return RareEventClassifier(costs, random_state=seed, n_jobs=1), data.X


def catboost(data: RealSet, seed: int):
    model = CatBoostClassifier(
        cat_features=data.text_columns,
        random_seed=seed,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    return model, data.X.fillna(dict.fromkeys(data.text_columns, "missing"))


def tuned_lightgbm(data: RealSet, seed: int):
    def cost(y, flags):
        return data.miss_cost * np.sum((y == 1) & (flags == 0)) + np.sum((y == 0) & (flags == 1))

    booster = LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1)
    scorer = make_scorer(cost, greater_is_better=False)
    return TunedThresholdClassifierCV(booster, scoring=scorer), data.as_numbers()


def balanced_forest(data: RealSet, seed: int):
    return BalancedRandomForestClassifier(random_state=seed), data.as_numbers()


def smote_forest(data: RealSet, seed: int):
    steps = SMOTE(random_state=seed), RandomForestClassifier(random_state=seed)
    return make_pipeline(*steps), data.as_numbers()


METHODS: dict[str, Callable] = {
    BASELINE: catboost,
    "LightGBM in TunedThresholdClassifierCV": tuned_lightgbm,
    "Balanced random forest (imbalanced-learn)": balanced_forest,
    "SMOTE and a random forest, at 0.5": smote_forest,
    OURS: ours,
}


def measure(method: str, data: RealSet, seed: int) -> np.ndarray:
    """The `FIGURES` of one method, from the held-out predictions of all folds together."""
    model, X = METHODS[method](data, seed)
    rows = getattr(X, "iloc", X)
    chance, flags, spent = np.zeros(len(data.y)), np.zeros(len(data.y), bool), 0.0
    for train, test in data.folds(seed):
        began = time.process_time()
        chance[test] = model.fit(rows[train], data.y[train]).predict_proba(rows[test])[:, 1]
        spent += time.process_time() - began
        if method == BASELINE:
            flags[test] = chance[test] >= 1 / (1 + data.miss_cost)
        else:
            flags[test] = model.predict(rows[test])
    ranking = average_precision_score(data.y, chance)
    return np.array([data.cost(flags), ranking, log_loss(data.y, chance), spent])


def measure_once(method: str, data: RealSet, seed: int, cache: Path | None) -> np.ndarray:
    if cache is None or method == OURS:
        return measure(method, data, seed)
    file = cache / f"{METHODS[method].__name__}-{data.name}-{seed}.npy"
    if not file.exists():
        cache.mkdir(exist_ok=True)
        np.save(file, measure(method, data, seed))
    return np.load(file)


def averaged(ratios: list[np.ndarray]) -> list[str]:
    return [f"{geometric_mean(column):.3f}" for column in np.transpose(ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[2], help="of the folds")
    parser.add_argument("--use", default="quality", help="which sets of the index")
    parser.add_argument("--sets", nargs="+", default=(), help="only these")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' figures")
    parser.add_argument("--catboost-only", action="store_true", help="skip the other peers")
    options = parser.parse_args()
    sets = load_sets(options.folder, options.use, options.sets)
    methods = [BASELINE, OURS] if options.catboost_only else list(METHODS)
    RareEventClassifier().fit(*gaussian_classes(500, 4, rate=0.1))  # loads the compiled kernels
    with threadpool_limits(1):
        figures = {
            method: np.array(
                [[measure_once(method, d, s, options.cache) for s in options.seeds] for d in sets]
            )
            for method in methods
        }
    ratios = {method: figures[method] / figures[BASELINE] for method in methods}
    print_table(
        ["Method", *FIGURES],
        ([method, *averaged(ratios[method].reshape(-1, len(FIGURES)))] for method in methods),
    )
    print_table(
        ["Set", "Rows", "Positives", *FIGURES],
        (
            [data.name, f"{len(data.y):,}", f"{data.y.sum():,}", *averaged(row)]
            for data, row in zip(sets, ratios[OURS], strict=True)
        ),
    )
    totals = {method: figures[method][..., -1].sum() for method in (OURS, BASELINE)}
    print(*(f"{method}: {total:.0f} CPU seconds in all." for method, total in totals.items()))


if __name__ == "__main__":
    main()
