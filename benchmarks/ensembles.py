"""Fit time and accuracy of the balanced ensembles, beside imbalanced-learn's.

    python -m benchmarks.ensembles [--rows 100000] [--rates 0.01 0.05] [--jobs 2]

Ours includes its calibration, which imbalanced-learn does not do.
"""

import argparse
from collections.abc import Iterator

import imblearn.ensemble
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score

from baserate import metrics, models
from benchmarks.harness import duration, print_table, seconds

ENSEMBLES = (
    "BalancedRandomForestClassifier",
    "BalancedBaggingClassifier",
    "EasyEnsembleClassifier",
    "RUSBoostClassifier",
)


def measure(name: str, rows: int, rate: float, jobs: int) -> list[str]:
    X, y = make_classification(
        2 * rows, 30, n_informative=12, weights=[1 - rate], flip_y=0.001, random_state=0
    )
    X, y, X_new, y_new = X[:rows], y[:rows], X[rows:], y[rows:]
    times, areas, balanced = [], [], []
    for library in (imblearn.ensemble, models):
        model = getattr(library, name)(random_state=0)
        if "n_jobs" in model.get_params():
            model.set_params(n_jobs=jobs)
        model.fit(X[:3_000], y[:3_000])  # Loads compiled code, and starts any worker processes.
        times.append(seconds(lambda model=model: model.fit(X, y), repeats=3, budget=1.5))
        areas.append(metrics.average_precision(y_new, model.predict_proba(X_new)[:, 1]))
        balanced.append(balanced_accuracy_score(y_new, model.predict(X_new)))
    pairs = (" / ".join(f"{value:.3f}" for value in pair) for pair in (areas, balanced))
    return [name, f"{rate:.0%}", *map(duration, times), f"{times[0] / times[1]:.1f}×", *pairs]


def results(rows: int, rates: list[float], jobs: int) -> Iterator[list[str]]:
    return (measure(name, rows, rate, jobs) for name in ENSEMBLES for rate in rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01, 0.05])
    parser.add_argument("--jobs", type=int, default=2)
    headers = ["Ensemble", "Events", "imbalanced-learn", "baserate", "Speed-up"]
    headers += ["Average precision, theirs / ours", "Balanced accuracy, theirs / ours"]
    print_table(headers, results(**vars(parser.parse_args())))


if __name__ == "__main__":
    main()
