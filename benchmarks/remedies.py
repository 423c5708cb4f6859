"""What each remedy does for the weak and the strong learners, on the real `quality` sets.

python -m benchmarks.remedies FOLDER [--repeats 1] [--save results.csv]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import baserate as br
from benchmarks.harness import print_table
from benchmarks.real_data import FOLDS, RealSet, load_sets

LEARNERS = ("logistic", "tree", "boosting")


def compare(data: RealSet, repeats: int, jobs: int | None) -> pl.DataFrame:
    """Each candidate's figures on one set, beside those of its baseline."""
    effort = {"folds": FOLDS, "repeats": repeats, "budget": "10h", "jobs": jobs}
    table = data.X.assign(event=data.y)
    result = br.compare(table, "event", miss_cost=data.miss_cost, learner=LEARNERS, **effort)

    def baseline(name: str) -> pl.Expr:
        return pl.col(name).filter(pl.col("verdict") == "baseline").first().over("learner")

    return result.table.select(
        "learner",
        "objective",
        "overstatement",
        set=pl.lit(data.name),
        remedy=pl.when(cutoff="0.5").then(pl.lit("none, at 0.5")).otherwise("remedy"),
        cost=pl.col("objective") / baseline("objective"),
        ranking=pl.col("average_precision") - baseline("average_precision"),
        time=pl.col("seconds") / baseline("seconds"),
    )


def mean_with_interval(values: np.ndarray) -> np.ndarray:
    """A 95% t interval that takes the sets as a sample."""
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return values.mean() + np.array([0, -reach, reach])


def cost_cell(rows: pl.DataFrame) -> str:
    if len(rows) < 2:
        return ""
    ratio, low, high = np.exp(mean_with_interval(rows["cost"].log().to_numpy()))
    cell = f"{ratio:.2f} ({low:.2f}–{high:.2f})"
    return f"**{cell}**" if high < 1 else cell


def table_rows(results: pl.DataFrame) -> Iterator[list[str]]:
    results = results.filter(pl.col("remedy") != "none")
    order = results.group_by("remedy").agg(pl.col("cost").log().mean()).sort("cost")["remedy"]
    for remedy in order:
        parts = [results.filter(remedy=remedy, learner=learner) for learner in LEARNERS]
        rankings = [f"{part['ranking'].mean():+.3f}" if len(part) else "" for part in parts]
        yield [remedy, *map(cost_cell, parts), *rankings]


def baseline_rows(results: pl.DataFrame) -> Iterator[list[str]]:
    untouched = results.filter(remedy="none", learner="boosting").select("set", strong="objective")
    ratios = results.join(untouched, "set").with_columns(
        cost=pl.col("objective") / pl.col("strong")
    )
    for learner in LEARNERS:
        own = ratios.filter(learner=learner)
        best = own.group_by("remedy").agg(pl.col("cost").log().mean()).sort("cost")["remedy"][0]
        yield [
            learner,
            cost_cell(own.filter(remedy="none")),
            best,
            cost_cell(own.filter(remedy=best)),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--save", type=Path, help="Keep each set's figures here, and resume.")
    given = parser.parse_args()
    done = [pl.read_csv(given.save)] if given.save and given.save.exists() else []
    for data in load_sets(given.folder):
        if not any(data.name in part["set"] for part in done):
            done.append(compare(data, given.repeats, given.jobs))
            if given.save:
                pl.concat(done).write_csv(given.save)
    results = pl.concat(done)
    headers = [f"{figure}: {learner}" for figure in ("Cost", "AP") for learner in LEARNERS]
    print_table(["Remedy", *headers], table_rows(results))
    print_table(["Learner", "Untouched", "Best remedy", "With it"], baseline_rows(results))


if __name__ == "__main__":
    main()
