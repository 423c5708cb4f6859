"""CPU time of the default learner beside LightGBM with a tuned cutoff.

    python -m benchmarks.learner [DATA_FOLDER]

Both use one thread. A fifth more rows than are fitted are held out, for average precision.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import TunedThresholdClassifierCV
from threadpoolctl import threadpool_limits

from baserate import RareEventClassifier
from benchmarks.harness import duration, print_table
from benchmarks.real_data import load_sets

Case = tuple[str, pd.DataFrame, np.ndarray]
SHAPES = [  # rows, columns, positives, levels of a category
    (250_000, 20, 2_500, 0),
    (250_000, 20, 10, 0),
    (250_000, 20, 100_000, 0),
    (250_000, 20, 2_500, 10_000),
    (50_000, 20, 500, 0),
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


def cpu_seconds(work: Callable[[], object], budget: float = 0.3) -> float:
    """The least of up to 20 calls, stopping once `budget` seconds are spent."""
    times: list[float] = []
    while len(times) < 20 and sum(times) < budget:
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def timed(model, X: pd.DataFrame, y: np.ndarray, rows: int) -> tuple[float, float, float, float]:
    """Seconds to fit, rows scored a second, seconds to score one, and the average precision."""
    fit, one = cpu_seconds(lambda: model.fit(X[:rows], y[:rows])), X[:1]
    batch, single = (cpu_seconds(lambda part=part: model.predict_proba(part)) for part in (X, one))
    chance = model.predict_proba(X[rows:])[:, 1]
    return fit, len(X) / batch, single, average_precision_score(y[rows:], chance)


def compare(name: str, X: pd.DataFrame, y: np.ndarray) -> list[str]:
    rows, booster = len(y) * 5 // 6, LGBMClassifier(n_jobs=1, verbose=-1)
    with threadpool_limits(1):
        ours = timed(RareEventClassifier(n_jobs=1), X, y, rows)
        peer = timed(TunedThresholdClassifierCV(booster, scoring="f1"), X, y, rows)
    formats = duration, lambda rate: f"{round(rate, -3):,.0f}", duration, "{:.3f}".format
    pairs = [f"{show(a)} / {show(b)}" for show, a, b in zip(formats, ours, peer, strict=True)]
    size = f"{rows:,} × {X.shape[1]:,}"
    return [name, size, f"{y[:rows].sum():,}", f"{peer[0] / ours[0]:.1f}×", *pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    RareEventClassifier().fit(*simulate(20_000, 8, 200, 0)[1:])  # loads the compiled kernels
    headers = ["Data", "Size", "Positives", "Fit is faster by", "Fit", "Rows scored a second"]
    print("Each pair is RareEventClassifier / LightGBM in TunedThresholdClassifierCV.\n")
    print_table(
        [*headers, "One row", "Average precision"],
        (compare(*case) for case in cases(parser.parse_args().folder)),
    )


if __name__ == "__main__":
    main()
