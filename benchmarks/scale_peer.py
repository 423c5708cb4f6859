"""The usual script for a large file: pandas, LightGBM, and a cutoff tuned by cross-validation."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import TunedThresholdClassifierCV

from benchmarks.scale_data import FALSE_ALARM, MISS

# Regularised, as is usual where events are this rare.
SETTINGS = {"reg_lambda": 10, "min_child_weight": 1, "verbose": -1}


def read(file: Path) -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.read_parquet(file).drop(columns=["id", "ts", "customer"])
    frame = frame.astype(dict.fromkeys(("country", "channel", "category"), "category"))
    return frame.drop(columns="fraud"), frame["fraud"]


def saving(y: pd.Series, flags: np.ndarray) -> float:
    caught = np.count_nonzero(np.asarray(y) & flags)
    return MISS * caught - FALSE_ALARM * (np.count_nonzero(flags) - caught)


def load_flags(saved: Path, file: Path) -> np.ndarray:
    model, cutoff = pickle.loads(saved.read_bytes())
    return model.predict_proba(read(file)[0])[:, 1] >= cutoff


if __name__ == "__main__":
    tuned = TunedThresholdClassifierCV(LGBMClassifier(**SETTINGS), scoring=make_scorer(saving))
    tuned.fit(*read(Path(sys.argv[1])))
    Path(sys.argv[2]).write_bytes(pickle.dumps((tuned.estimator_, tuned.best_threshold_)))
