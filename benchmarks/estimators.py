"""CPU time of the estimators beside their fastest peers, on tables of awkward shapes.

    python -m benchmarks.estimators [--only Cutoff RUSBoost] [--shapes small wide]

All run on one thread. Each cell says how many times as fast ours is: to fit, to score the same
rows, and to score one. A peer that calibrates does so over three folds, as ours do.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import imblearn.ensemble
import imblearn.over_sampling
import imblearn.pipeline
import numpy as np
import polars as pl
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from baserate import models, sampling
from benchmarks.harness import print_table
from benchmarks.learner import simulate

SHAPES = {  # rows, columns, positives, container
    "small": (200, 8, 20, "NumPy"),
    "usual": (20_000, 20, 400, "pandas"),
    "polars": (20_000, 20, 400, "Polars"),
    "wide": (2_000, 500, 100, "pandas"),
    "few": (50_000, 20, 10, "NumPy"),
    "many": (250_000, 8, 100_000, "NumPy"),
}


def calibrated(estimator: Any) -> Any:
    return CalibratedClassifierCV(estimator, cv=3, ensemble=False)


def pairs() -> dict[str, tuple[Any, Any]]:
    """Ours and the peer. imbalanced-learn's ensembles do not calibrate, and ours do."""
    logistic = LogisticRegression()
    smote = imblearn.pipeline.make_pipeline(imblearn.over_sampling.SMOTE(k_neighbors=3), logistic)
    ensembles = {
        name: tuple(
            getattr(library, f"{name}Classifier")(random_state=0)
            for library in (models, imblearn.ensemble)
        )
        for name in ("BalancedRandomForest", "BalancedBagging", "EasyEnsemble")
    }
    return {
        "Cutoff": (
            models.CutoffClassifier(logistic),
            TunedThresholdClassifierCV(logistic, scoring="f1"),
        ),
        "Resampled": (
            models.ResampledClassifier(sampling.SMOTE(k_neighbors=3), logistic),
            calibrated(smote),
        ),
        "Weighted": (
            models.WeightedClassifier(logistic),
            calibrated(LogisticRegression(class_weight="balanced")),
        ),
        "Prior": (models.PriorClassifier(GaussianNB()), calibrated(GaussianNB(priors=[0.5, 0.5]))),
        **ensembles,
        # With short steps, imbalanced-learn's goes on to train all its members.
        "RUSBoost": tuple(
            library.RUSBoostClassifier(learning_rate=0.1, random_state=0)
            for library in (models, imblearn.ensemble)
        ),
    }


def cpu_seconds(work: Callable[[], object], budget: float = 0.3) -> float:
    """The least of up to 20 calls."""
    times: list[float] = []
    while len(times) < 20 and sum(times) < budget:
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def timed(model: Any, X: Any, y: np.ndarray) -> np.ndarray:
    one = X[:1]
    steps = (
        lambda: model.fit(X, y),
        lambda: model.predict_proba(X),
        lambda: model.predict_proba(one),
    )
    return np.array([*map(cpu_seconds, steps)])


def table(rows: int, columns: int, positives: int, container: str) -> tuple[Any, np.ndarray]:
    _, frame, y = simulate(rows, columns, positives, 0)
    frame, y = frame[:rows], y[:rows]
    others = {"NumPy": frame.to_numpy, "Polars": lambda: pl.DataFrame(frame.to_numpy())}
    return others.get(container, frame.copy)(), y


def cell(ours: Any, theirs: Any, X: Any, y: np.ndarray) -> str:
    try:
        peer = timed(theirs, X, y)
    except ValueError:
        return "the peer fails"
    return " / ".join(
        f"{ratio:.1f}" if ratio < 10 else f"{ratio:.0f}" for ratio in peer / timed(ours, X, y)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(pairs()), choices=list(pairs()))
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    given = parser.parse_args()
    tables = [table(*SHAPES[name]) for name in given.shapes]
    headers = ["{:,} × {}, {:,} positives, {}".format(*SHAPES[name]) for name in given.shapes]
    models.BalancedRandomForestClassifier().fit(*table(*SHAPES["usual"]))  # loads the kernels
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = ([name, *(cell(*pairs()[name], *data) for data in tables)] for name in given.only)
        print_table(["Estimator", *headers], rows)


if __name__ == "__main__":
    main()
