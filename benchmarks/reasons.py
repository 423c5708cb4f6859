"""Reasons beside exact Shapley values, planted causes and shap. All times are CPU times.

python -m benchmarks.reasons [DATA_FOLDER]   # agreement, on real tables too if given a folder
python -m benchmarks.reasons --speed
"""

import argparse
import tempfile
import time
import warnings
from math import comb
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import baserate as br
from baserate.explain.contributions import contributions, log_odds, with_reference
from baserate.models.candidates import build_candidate
from benchmarks import real_data
from benchmarks.harness import duration, print_table

LEARNERS = "default", "logistic", "boosting", "forest", "tree"


def smooth(rows, rng, width=7):
    """Effects of similar size, and two interactions."""
    X = rng.normal(size=(rows, width))
    risk = X[:, 0] + 0.8 * np.abs(X[:, 1]) - 0.7 * X[:, 2] + X[:, 3] * X[:, 4]
    risk += 2 * (X[:, 5] > 1) * (X[:, 0] > 0)
    return pl.DataFrame(X), rng.random(rows) < 1 / (1 + np.exp(5.2 - risk))


def planted(rows, rng):
    """Each event has one of four causes, and the rest of its row is ordinary."""
    cause = np.where(rng.random(rows) < 0.04, rng.integers(4, size=rows), -1)
    X = pl.DataFrame(
        {
            "amount": np.exp(rng.normal(3, 0.7, rows) + 3 * (cause == 0)),
            "age": rng.normal(45, 8, rows) - 35 * (cause == 1),
            "shop": np.where(cause == 2, "casino", rng.choice(list("abcdefgh"), rows)),
            "bmi": np.where(cause == 3, np.nan, rng.normal(25, 3, rows)),
        }
    ).hstack(pl.DataFrame(rng.normal(size=(rows, 4))))
    return X, rng.random(rows) < np.where(cause >= 0, 0.7, 0.003), cause


def fitted(learner, X, y):
    predictor = build_candidate(learner, jobs=1).fit_probabilities(X, y).predictor_
    return with_reference(predictor, X, None)


def flagged(predictor, X):
    """The matrix of the riskiest 2% of rows, and their positions."""
    rows = np.argsort(-predictor.probabilities(X, 1))[: len(X) // 50]
    return predictor.features.encode(X[rows]), rows


def shapley(predictor, row, background):
    """Exact interventional Shapley values, from every coalition of columns."""
    width = len(row)
    coalitions = np.arange(2**width)[:, None] >> np.arange(width) & 1
    mixed = np.where(coalitions[:, None], row, background).reshape(-1, width)
    worth = log_odds(predictor.from_matrix(mixed)).reshape(2**width, -1).mean(axis=1)
    weights = np.array([1 / (width * comb(width - 1, k)) for k in range(width)])
    absent = (np.flatnonzero(coalitions[:, j] == 0) for j in range(width))
    return [
        weights[coalitions[s].sum(axis=1)] @ (worth[s + 2**j] - worth[s])
        for j, s in enumerate(absent)
    ]


def agreement(learner, X, y, rows=50):
    predictor, rng = fitted(learner, X[::2], y[::2]), np.random.default_rng(0)
    matrix = flagged(predictor, X[1::2])[0]
    matrix, training = (
        matrix[rng.permutation(len(matrix))[:rows]],
        predictor.features.encode(X[::2]),
    )
    exact = [shapley(predictor, row, training[rng.choice(len(training), 400)]) for row in matrix]
    return f"{np.mean(contributions(predictor, matrix).argmax(1) == np.argmax(exact, 1)):.0%}"


def finds_the_cause(learner, seed):
    rng = np.random.default_rng(seed)
    predictor, (X, _, cause) = fitted(learner, *planted(5_000, rng)[:2]), planted(20_000, rng)
    matrix, rows = flagged(predictor, X)
    named = contributions(predictor, matrix).argmax(axis=1)
    return f"{np.mean((named == cause[rows])[cause[rows] >= 0]):.1%}"


def small_tables(folder, seed):
    yield "Simulated, with interactions", *smooth(8_000, np.random.default_rng(seed))
    for table in real_data.load_sets(Path(folder)) if folder else ():
        if table.X.shape[1] <= 8 and len(table.y) > 4_000:
            yield table.name, pl.from_pandas(table.X), table.y == 1


def cpu(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def speed():
    import shap

    rng = np.random.default_rng(0)
    X, y = smooth(10_000, rng, 12)
    model = br.fit(X.with_columns(event=y), "event", capacity="2%", jobs=1)
    predictor, new = model.predictor, smooth(500_000, rng, 12)[0]
    matrix = flagged(predictor, new[:50_000])[0]
    background = predictor.features.encode(X[:100])
    theirs = shap.PermutationExplainer(lambda m: log_odds(predictor.from_matrix(m)), background)
    theirs(matrix[:1], silent=True)
    each = (
        cpu(lambda: contributions(predictor, matrix)) / len(matrix),
        cpu(lambda: theirs(matrix[:10], silent=True), 1) / 10,
    )
    print_table(
        ["A row, ours", "shap", "Speed-up"], [(*map(duration, each), f"{each[1] / each[0]:,.0f}×")]
    )
    with tempfile.TemporaryDirectory() as folder:
        source, queue = Path(folder, "new.csv"), Path(folder, "queue.csv")
        new.write_csv(source)
        times = [
            cpu(lambda n=n: model.scoring(source, reasons=n, jobs=1).write(queue)) for n in (0, 3)
        ]
    print_table(
        ["score, no reasons", "With 3", "Added"],
        [(*map(duration, times), f"{times[1] / times[0] - 1:.0%}")],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--learners", nargs="+", default=LEARNERS)
    given = parser.parse_args()
    if given.speed:
        return speed()
    rows = (
        (name, *(agreement(learner, X, y) for learner in given.learners))
        for name, X, y in small_tables(given.folder, given.seed)
    )
    print_table(["First reason is Shapley's", *given.learners], rows)
    found = [finds_the_cause(learner, given.seed) for learner in given.learners]
    return print_table(["", *given.learners], [("Names the planted cause", *found)])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
