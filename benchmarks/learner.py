"""Wall time of the default learner beside LightGBM with a tuned cutoff.

    python -m benchmarks.learner [DATA_FOLDER]

Both use every core. A fifth more rows than are fitted are held out, for average precision.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import TunedThresholdClassifierCV

from baserate import RareEventClassifier
from benchmarks.harness import duration, print_table, seconds
from benchmarks.real_data import load_sets

Case = tuple[str, pd.DataFrame, np.ndarray]
SHAPES = [  # rows, columns, positives, levels of a category
    (250_000, 20, 2_500, 0),
    (250_000, 20, 10, 0),
    (250_000, 20, 100_000, 0),
    (250_000, 20, 2_500, 10_000),
    (500_000, 20, 100_000, 0),
    (2_000, 300, 100, 0),
]


def simulate(rows: int, columns: int, positives: int, levels: int) -> Case:
    """Slopes, a curve, an interaction and a step, in 8 of the columns."""
    rng, total = np.random.default_rng(0), rows * 6 // 5
    X = rng.standard_normal((total, columns), np.float32)
    risk = X[:, :4].sum(axis=1) / 2 + np.abs(X[:, 4]) + X[:, 5] * X[:, 6] + 2 * (X[:, 7] > 1)
    frame = pd.DataFrame(X).add_prefix("x")
    if levels:
        codes = rng.integers(levels, size=total)
        risk += 3 * (rng.random(levels) < 0.05)[codes]
        frame["merchant"] = pd.Categorical.from_codes(codes, [f"m{i}" for i in range(levels)])
    risk += rng.logistic(size=total)
    name = f"simulated, {levels:,} levels" if levels else "simulated"
    return name, frame, (risk > np.quantile(risk, 1 - positives / rows)).astype(int)


def cases(folder: Path | None) -> Iterator[Case]:
    for shape in SHAPES:
        yield simulate(*shape)
    for data in load_sets(folder, "speed", ["covertype_4v2", "kdd99_rare"]) if folder else ():
        order = np.random.default_rng(0).permutation(len(data.y))
        frame = data.X.astype(dict.fromkeys(data.text_columns, "category"))
        yield data.name, frame.iloc[order], data.y[order]


def timed(model, X: pd.DataFrame, y: np.ndarray, rows: int) -> tuple[float, float, float, float]:
    """Seconds to fit, to score the held-out rows and to score one, and the average precision."""
    train, test, one = X.iloc[:rows], X.iloc[rows:], X.iloc[:1]
    fit = seconds(lambda: model.fit(train, y[:rows]), repeats=1)
    began = time.perf_counter()
    chance = model.predict_proba(test)[:, 1]
    batch = time.perf_counter() - began
    single = seconds(lambda: model.predict_proba(one), repeats=20, budget=0.2)
    return fit, len(test) / batch, single, average_precision_score(y[rows:], chance)


def compare(name: str, X: pd.DataFrame, y: np.ndarray) -> list[str]:
    rows = len(y) * 5 // 6
    ours = timed(RareEventClassifier(), X, y, rows)
    peer = timed(TunedThresholdClassifierCV(LGBMClassifier(verbose=-1), scoring="f1"), X, y, rows)
    formats = duration, lambda rate: f"{round(rate, -3):,.0f}", duration, "{:.3f}".format
    pairs = [f"{show(a)} / {show(b)}" for show, a, b in zip(formats, ours, peer, strict=True)]
    size = f"{rows:,} × {X.shape[1]:,}"
    return [name, size, f"{y[:rows].sum():,}", f"{peer[0] / ours[0]:.1f}×", *pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    RareEventClassifier().fit(*simulate(500, 8, 50, 0)[1:])  # loads the compiled kernels
    headers = ["Data", "Size", "Positives", "Fit is faster by", "Fit", "Rows scored a second"]
    print("Each pair is RareEventClassifier / LightGBM in TunedThresholdClassifierCV.\n")
    print_table(
        [*headers, "One row", "Average precision"],
        (compare(*case) for case in cases(parser.parse_args().folder)),
    )


if __name__ == "__main__":
    main()
