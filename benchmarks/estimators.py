"""CPU time of the estimators beside their fastest peers, on tables of awkward shapes.

    python -m benchmarks.estimators [--only Cutoff RUSBoost] [--shapes small wide]
    python -m benchmarks.estimators --compare

All run on one thread. Each cell says how many times as fast ours is: to fit, to score the same
rows, and to score one. A peer that calibrates does so over three folds, as ours do.
"""

import argparse
import warnings
from typing import Any

import imblearn.ensemble
import imblearn.over_sampling
import imblearn.pipeline
import imblearn.under_sampling
import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV, cross_validate
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from baserate import compare, models, sampling
from baserate.models.remedies.losses import BOOSTING
from benchmarks.harness import duration, print_table
from benchmarks.learner import cpu_seconds, simulate

SHAPES = {  # rows, columns, positives, container
    "small": (200, 8, 20, "NumPy"),
    "usual": (20_000, 20, 400, "pandas"),
    "wide": (2_000, 500, 100, "pandas"),
    "few": (50_000, 20, 10, "Polars"),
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
        for name in ("BalancedRandomForest", "BalancedBagging", "EasyEnsemble", "RUSBoost")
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
    }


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
    is_ensemble = hasattr(theirs, "n_estimators")
    if is_ensemble and y.sum() > 50_000:  # a tenth of the members, or the peer takes minutes
        theirs.set_params(n_estimators=theirs.n_estimators // 10)
    try:
        peer = timed(theirs, X, y)
    except (ValueError, TypeError):
        return "the peer fails"
    if is_ensemble:  # imbalanced-learn's RUSBoost stops early
        ours.set_params(n_estimators=len(theirs.estimators_))
    return " / ".join(f"{ratio:.{int(ratio < 10)}f}" for ratio in peer / timed(ours, X, y))


def comparison(rows: int) -> list[str]:
    """Two learners and three remedies on five folds. The script gives no cutoff and no interval."""
    X, y = table(rows, 20, rows // 100, "pandas")
    smote, under = imblearn.over_sampling.SMOTE(), imblearn.under_sampling.RandomUnderSampler()
    field = {"learner": ["logistic", "boosting"], "remedy": ["weights", "smote", "random-under"]}

    def script() -> None:
        for learner in (LogisticRegression(), LGBMClassifier(**BOOSTING, n_jobs=1, verbose=-1)):
            weighted = clone(learner).set_params(class_weight="balanced")
            sampled = (imblearn.pipeline.make_pipeline(one, learner) for one in (smote, under))
            for model in (learner, weighted, *sampled):
                cross_validate(model, X, y, scoring=["average_precision", "neg_log_loss"])

    ours = cpu_seconds(
        lambda: compare(X.assign(y=y), "y", miss_cost=50, repeats=1, jobs=1, **field)
    )
    theirs = cpu_seconds(script)
    return [f"{rows:,}", duration(ours), duration(theirs), f"{theirs / ours:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(pairs()), choices=list(pairs()))
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--compare", action="store_true", help="Time `compare` instead.")
    given = parser.parse_args()
    tables = [table(*SHAPES[name]) for name in given.shapes]
    headers = ["{:,} × {}, {:,} positives, {}".format(*SHAPES[name]) for name in given.shapes]
    models.BalancedRandomForestClassifier().fit(*table(*SHAPES["usual"]))  # loads the kernels
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if given.compare:
            headers = ["Rows", "`compare`", "The script", "Speed-up"]
            print_table(headers, map(comparison, (5_000, 100_000)))
            return
        rows = ([name, *(cell(*pairs()[name], *data) for data in tables)] for name in given.only)
        print_table(["Estimator", *headers], rows)


if __name__ == "__main__":
    main()
