"""The scripts that `fit`, `score` and `evaluate` replace: pandas, scikit-learn and LightGBM.

Each imports only what it needs, as a script of its own would.
"""

import pickle
import sys
from pathlib import Path

import pandas as pd

CATEGORIES = ("category", "channel", "country", "merchant")


def features(frame: pd.DataFrame) -> pd.DataFrame:
    known = frame.drop(columns=["fraud", "rule_score"])
    return known.astype({name: "category" for name in CATEGORIES if name in known})


def report(y: pd.Series, scores: pd.Series, page: str) -> None:
    from matplotlib.figure import Figure
    from sklearn.calibration import CalibrationDisplay
    from sklearn.metrics import PrecisionRecallDisplay, RocCurveDisplay

    figure = Figure(figsize=(14, 4), layout="constrained")
    displays = PrecisionRecallDisplay, RocCurveDisplay, CalibrationDisplay
    for display, axes in zip(displays, figure.subplots(1, 3), strict=True):
        display.from_predictions(y, scores, ax=axes)
    figure.savefig(page)


def fit(file: str, model: str) -> None:
    from lightgbm import LGBMClassifier
    from sklearn.model_selection import TunedThresholdClassifierCV, cross_val_predict

    frame = pd.read_csv(file)
    X, y = features(frame), frame["fraud"]
    tuned = TunedThresholdClassifierCV(LGBMClassifier(verbose=-1), scoring="f1")
    report(y, cross_val_predict(tuned, X, y, method="predict_proba")[:, 1], f"{model}.svg")
    Path(model).write_bytes(pickle.dumps(tuned.fit(X, y)))


def with_scores(tuned: object, frame: pd.DataFrame) -> pd.DataFrame:
    chances = tuned.predict_proba(features(frame))[:, 1]
    return frame.assign(probability=chances, flag=(chances >= tuned.best_threshold_).astype(int))


def score(model: str, file: str, output: str) -> None:
    tuned = pickle.loads(Path(model).read_bytes())
    with_scores(tuned, pd.read_csv(file)).to_csv(output, index=False)


def evaluate(file: str, page: str) -> None:
    frame = pd.read_csv(file, usecols=["fraud", "rule_score"])
    report(frame["fraud"], frame["rule_score"], page)


if __name__ == "__main__":
    {"fit": fit, "score": score, "evaluate": evaluate}[sys.argv[1]](*sys.argv[2:])
