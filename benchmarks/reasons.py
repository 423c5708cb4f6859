"""Reasons beside exact Shapley values, planted causes and shap. What they and the report cost.

python -m benchmarks.reasons [DATA_FOLDER]   # agreement, on real tables too if given a folder
python -m benchmarks.reasons --speed
python -m benchmarks.reasons DATA_FOLDER --report
"""

import argparse
import sys
import tempfile
import time
import warnings
from math import comb
from pathlib import Path

import numpy as np
import polars as pl

import baserate as br
from baserate.explain.contributions import contributions, log_odds, with_reference
from baserate.models.candidates import build_candidate
from baserate.report.render.html import render_page
from benchmarks import real_data
from benchmarks.harness import duration, print_table, run_process, seconds

LEARNERS = "default", "logistic", "boosting", "forest", "tree"
BASERATE = sys.executable, "-m", "baserate"
DEPTH = "Decision curve", "Effects", "Odds ratios and equation", "Rows by outcome", "Sample size"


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


def agreement(learner, X, y, rows=100):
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
            order = np.random.default_rng(seed).permutation(len(table.y))
            yield table.name, pl.from_pandas(table.X)[order], table.y[order] == 1


def cpu(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def speed(learners):
    import shap

    rng = np.random.default_rng(0)
    (X, y), new = smooth(10_000, rng, 12), smooth(300_000, rng, 12)[0]

    def row(learner, folder):
        model = br.fit(X.with_columns(event=y), "event", learner=learner, capacity="2%")
        predictor, background = model.predictor, model.predictor.features.encode(X[:100])
        matrix = flagged(predictor, new[:50_000])[0]
        theirs = shap.PermutationExplainer(lambda m: log_odds(predictor.from_matrix(m)), background)
        theirs(matrix[:1], silent=True)
        ours = cpu(lambda: contributions(predictor, matrix)) / len(matrix)
        peer = cpu(lambda: theirs(matrix[:5], silent=True), 1) / 5
        model.save(saved := folder / "model.baserate")
        source, queue = folder / "new.csv", folder / "queue.csv"
        command = *BASERATE, "score", saved, source, "-o", queue, "--quiet"
        ways = (
            lambda n: run_process([*command, "--reasons", n])[0],
            lambda n: seconds(lambda: model.scoring(source, reasons=n).write(queue), 1),
        )
        times = [np.min([[way(0), way(3)] for _ in range(3)], axis=0) for way in ways]
        added = (f"{duration(plain)}, {told / plain - 1:+.0%}" for plain, told in times)
        return learner, duration(ours), duration(peer), f"{peer / ours:,.0f}×", *added

    headers = ["Learner", "A row", "shap", "Speed-up", "The command", "In a running process"]
    with tempfile.TemporaryDirectory() as folder:
        new.write_csv(Path(folder, "new.csv"))
        print_table(headers, (row(learner, Path(folder)) for learner in learners))


def report_cost(table):
    """Time `fit` with its page, and within that the summaries for reasons and the deep sections."""
    rows, models = pl.from_pandas(table.X).with_columns(event=table.y), []
    fit = seconds(lambda: models.append(br.fit(rows, "event")), 1)
    record = models[0].record
    parts = "importance_by_fold", "effects", "equation", "rows_by_outcome", "adequacy"
    rest = seconds(lambda: record.inspection.importance, 1)
    deep = seconds(lambda: [getattr(record.inspection, p) for p in (*parts, "learning_curve")], 1)
    rest += seconds(lambda: record.report.to_html() + record.report.to_json(), 1)
    total, sections = fit + rest + deep, [s for s in record.report.sections if s.title in DEPTH]
    deep += seconds(lambda: render_page("", "", sections), 1)
    deep += seconds(lambda: with_reference(record.predictor, record.prepared.X, None, None), 1)
    with tempfile.TemporaryDirectory() as folder:
        rows.write_csv(source := Path(folder, "rows.csv"))
        command = run_process(
            [*BASERATE, "fit", source, "--target", "event", "-o", folder, "--quiet"]
        )[0]
    added = (
        f"{duration(whole - deep)}, {deep / (whole - deep):+.0%}" for whole in (command, total)
    )
    return table.name, f"{len(rows):,} × {table.X.shape[1]}", duration(deep), *added


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--report", action="store_true")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--learners", nargs="+", default=LEARNERS)
    given = parser.parse_args()
    if given.speed:
        return speed(given.learners)
    if given.report:
        names = "mammography", "thyroid_sick", "lending_club", "vehicle_claims_fraud"
        tables = real_data.load_sets(Path(given.folder), names=names)
        report_cost(tables[0])  # Load the kernels.
        headers = ["Table", "Size", "Depth", "The command", "In a running process"]
        return print_table(headers, map(report_cost, tables))
    rows = (
        (name, *(agreement(learner, X, y) for learner in given.learners))
        for name, X, y in small_tables(given.folder, given.seed)
    )
    print_table(["First reason is Shapley's", *given.learners], rows)
    found = [finds_the_cause(learner, given.seed) for learner in given.learners]
    return print_table(["", *given.learners], [("Names the planted cause", *found)])


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
