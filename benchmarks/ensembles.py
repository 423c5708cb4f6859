"""Fit time and accuracy of the balanced ensembles, beside imbalanced-learn's.

    python -m benchmarks.ensembles [--rows 100000] [--rates 0.01 0.05] [--jobs 2]
    python -m benchmarks.ensembles --data FOLDER

Ours includes its calibration, which imbalanced-learn does not do.
"""

import argparse
from contextlib import suppress
from itertools import product
from pathlib import Path

import imblearn.ensemble
import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score

from baserate import metrics, models
from benchmarks.harness import duration, print_table, seconds
from benchmarks.real_data import RealSet, load_sets

TEST_ROWS = 30_000
ENSEMBLES = (
    "BalancedRandomForestClassifier",
    "BalancedBaggingClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
)


def first_that_fits(library: object, name: str, X: object, y: object, jobs: int) -> object:
    """imbalanced-learn's RUSBoost raises an error if its first draw is unlucky."""
    for seed in range(50):
        model = getattr(library, name)(random_state=seed)
        model.set_params(**{key: jobs for key in model.get_params() if key == "n_jobs"})
        with suppress(ValueError):
            return model.fit(X, y)
    raise RuntimeError(f"{name} fits with none of 50 seeds.")


def speed(name: str, rows: int, rate: float, jobs: int) -> list[str]:
    X, y = make_classification(
        rows + TEST_ROWS, 30, n_informative=12, weights=[1 - rate], flip_y=0.001, random_state=0
    )
    X, y, X_new, y_new = X[:rows], y[:rows], X[rows:], y[rows:]
    times, members, balanced = [], [], []
    for library in (imblearn.ensemble, models):
        # An untimed fit loads compiled code, starts any workers, and finds RUSBoost a seed.
        warm_up = slice(None if name == "RUSBoostClassifier" else 3_000)
        model = first_that_fits(library, name, X[warm_up], y[warm_up], jobs)
        times.append(seconds(lambda model=model: model.fit(X, y), repeats=3, budget=1.0))
        members.append(str(len(model.estimators_)))
        balanced.append(f"{balanced_accuracy_score(y_new, model.predict(X_new)):.3f}")
    speed_up = f"{times[0] / times[1]:.1f}×"
    return [
        name,
        f"{rate:.0%}",
        *map(duration, times),
        speed_up,
        *map(" / ".join, (members, balanced)),
    ]


def accuracy(name: str, sets: list[RealSet]) -> list[str]:
    """Means over the sets and their three folds."""
    figures = []
    for library, data in product((imblearn.ensemble, models), sets):
        X, y = data.as_numbers(), data.y
        for train, test in data.folds(seed=0):
            model = first_that_fits(library, name, X[train], y[train], jobs=1)
            area = metrics.average_precision(y[test], model.predict_proba(X[test])[:, 1])
            figures.append((area, balanced_accuracy_score(y[test], model.predict(X[test]))))
    means = np.reshape(figures, (2, -1, 2)).mean(axis=1)
    return [name, *(f"{theirs:.3f} / {ours:.3f}" for theirs, ours in means.T)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01, 0.05])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--data", type=Path, help="Measure accuracy on the sets in this folder.")
    given = parser.parse_args()
    if given.data:
        sets = load_sets(given.data)
        headers = ["Ensemble", "Average precision, theirs / ours", "Balanced accuracy"]
        print_table(headers, (accuracy(name, sets) for name in ENSEMBLES))
        return
    headers = ["Ensemble", "Events", "imbalanced-learn", "baserate", "Speed-up"]
    headers += ["Members, theirs / ours", "Balanced accuracy"]
    cases = product(ENSEMBLES, given.rates)
    print_table(headers, (speed(name, given.rows, rate, given.jobs) for name, rate in cases))


if __name__ == "__main__":
    main()
