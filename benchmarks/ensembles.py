"""Fit time and accuracy of the balanced ensembles, beside imbalanced-learn's.

    python -m benchmarks.ensembles [--rows 100000] [--rates 0.01 0.05] [--jobs 2]
    python -m benchmarks.ensembles --rusboost
    python -m benchmarks.ensembles --data FOLDER

Ours includes its calibration, which imbalanced-learn does not do.
"""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import imblearn.ensemble
import numpy as np
from scipy.stats import ttest_rel
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score

from baserate import metrics, models
from benchmarks.harness import duration, print_table, seconds
from benchmarks.learner import cpu_seconds
from benchmarks.real_data import RealSet, load_sets

TEST_ROWS = 30_000
BAGGED = ("BalancedRandomForestClassifier", "BalancedBaggingClassifier", "EasyEnsembleClassifier")
RUSBOOST = "RUSBoostClassifier"


def first_that_fits(library: object, name: str, X: object, y: object, jobs: int) -> object:
    """imbalanced-learn's RUSBoost raises an error if its first draw is unlucky."""
    for seed in range(50):
        model = getattr(library, name)(random_state=seed)
        model.set_params(**{key: jobs for key in model.get_params() if key == "n_jobs"})
        with suppress(ValueError):
            return model.fit(X, y)
    raise RuntimeError(f"{name} fits with none of 50 seeds.")


def simulated(rows: int, rate: float) -> tuple[np.ndarray, ...]:
    X, y = make_classification(
        rows + TEST_ROWS, 30, n_informative=12, weights=[1 - rate], flip_y=0.001, random_state=0
    )
    return X[:rows], y[:rows], X[rows:], y[rows:]


def speed(name: str, rows: int, rate: float, jobs: int) -> list[str]:
    X, y, X_new, y_new = simulated(rows, rate)
    times, balanced = [], []
    for library in (imblearn.ensemble, models):
        # An untimed fit loads compiled code and starts any workers.
        model = first_that_fits(library, name, X[:3_000], y[:3_000], jobs)
        times.append(seconds(lambda model=model: model.fit(X, y), repeats=3, budget=1.0))
        balanced.append(f"{balanced_accuracy_score(y_new, model.predict(X_new)):.3f}")
    speed_up = f"{times[0] / times[1]:.1f}×"
    return [name, f"{rate:.0%}", *map(duration, times), speed_up, " / ".join(balanced)]


def rusboost(rows: int, rate: float) -> Iterator[list[object]]:
    """CPU time on one thread, also for each member."""
    X, y, X_new, y_new = simulated(rows, rate)
    theirs, ours = (first_that_fits(lib, RUSBOOST, X, y, 1) for lib in (imblearn.ensemble, models))
    plain = clone(ours).set_params(calibration=None)
    entrants = {"imbalanced-learn": theirs, "baserate": ours, "baserate, uncalibrated": plain}
    entrants["baserate, as many members"] = clone(ours).set_params(n_estimators=len(theirs))
    for name, model in entrants.items():
        spent = cpu_seconds(partial(model.fit, X, y), budget=1.0)
        members = len(model.estimators_)
        balanced = f"{balanced_accuracy_score(y_new, model.predict(X_new)):.3f}"
        yield [f"{rate:.0%}", name, duration(spent), members, duration(spent / members), balanced]


def accuracy(name: str, sets: list[RealSet]) -> list[str]:
    """Means over the sets and their three folds, and ours less theirs with a 95% interval."""
    figures = []
    for library, data in product((imblearn.ensemble, models), sets):
        X, y = data.as_numbers(), data.y
        for train, test in data.folds(seed=0):
            model = first_that_fits(library, name, X[train], y[train], jobs=1)
            area = metrics.average_precision(y[test], model.predict_proba(X[test])[:, 1])
            figures.append((area, balanced_accuracy_score(y[test], model.predict(X[test]))))
    by_set = np.reshape(figures, (2, len(sets), -1, 2)).mean(axis=2)
    return [name, *(cell for metric in by_set.transpose(2, 0, 1) for cell in paired(*metric))]


def paired(theirs: np.ndarray, ours: np.ndarray) -> tuple[str, str]:
    low, high = ttest_rel(ours, theirs).confidence_interval()
    return f"{theirs.mean():.3f} / {ours.mean():.3f}", f"{low:+.3f} to {high:+.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01, 0.05])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--data", type=Path, help="Measure accuracy on the sets in this folder.")
    parser.add_argument("--rusboost", action="store_true", help="Time RUSBoost instead.")
    given = parser.parse_args()
    if given.data:
        sets = load_sets(given.data)
        headers = ["Ensemble", "Average precision, theirs / ours", "Difference"]
        headers += ["Balanced accuracy", "Difference"]
        # Not RUSBoost: on one of the sets, imbalanced-learn's fits with no seed.
        print_table(headers, (accuracy(name, sets) for name in BAGGED))
        return
    if given.rusboost:
        headers = ["Events", "RUSBoost", "CPU time", "Members", "Each", "Balanced accuracy"]
        print_table(headers, (row for rate in given.rates for row in rusboost(given.rows, rate)))
        return
    headers = ["Ensemble", "Events", "imbalanced-learn", "baserate", "Speed-up"]
    rows = (speed(n, given.rows, rate, given.jobs) for n, rate in product(BAGGED, given.rates))
    print_table([*headers, "Balanced accuracy"], rows)


if __name__ == "__main__":
    main()
