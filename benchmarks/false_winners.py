"""How often `compare` declares a winner where there is none.

python -m benchmarks.false_winners [--runs 100] [--full-runs 10]
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

import baserate as br
from baserate.stats import proportion
from benchmarks.harness import print_table

ROWS = 600
SOME_REMEDIES = ("class-weights", "random-under", "smote", "tomek")
# The decision is hardest to call, and so most open to luck, where a flag just breaks even.
OBJECTIVES: tuple[dict[str, Any], ...] = (
    {"miss_cost": 9},
    {},
    {"capacity": "10%"},
    {"miss_cost": 30},
)


def table(seed: int, signal: float) -> pl.DataFrame:
    """Five normal columns, and about 10% events whose log odds rise with the first two."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 5))
    chance = expit(signal * (X[:, 0] + X[:, 1]) - 2.2 - 0.7 * signal**2)
    return pl.DataFrame(X).with_columns(event=rng.random(ROWS) < chance)


def on_noise(seed: int, **field: Any) -> bool:
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    result = br.compare(table(seed, 0), "event", seed=seed, jobs=1, **objective, **field)
    return bool(result.winners or result.recommended.recipe.remedies)


def among_equals(seed: int) -> bool:
    """With real signal, a well-specified logistic model has nothing to gain from a remedy."""
    objective = OBJECTIVES[seed % len(OBJECTIVES)]
    field = {"learner": "logistic", "remedy": SOME_REMEDIES}
    return bool(
        br.compare(table(seed, 1), "event", seed=seed, jobs=1, **objective, **field).winners
    )


def row(setting: str, runs: int, declares: Callable[[int], bool]) -> list[str]:
    count = sum(map(declares, range(runs)))
    return [setting, f"{count} of {runs}", f"{proportion(count, runs).high:.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--full-runs", type=int, default=10)
    given = parser.parse_args()
    few = {"learner": ("logistic", "tree"), "remedy": SOME_REMEDIES}
    settings = (
        ("Noise; two learners, four remedies", given.runs, lambda seed: on_noise(seed, **few)),
        ("Signal; logistic, four remedies that cannot help it", given.runs, among_equals),
        ("Noise; every usual candidate", given.full_runs, on_noise),
    )
    headers = ["Setting", "Runs with a winner", "Upper 95% limit"]
    print_table(headers, (row(*setting) for setting in settings if setting[1]))


if __name__ == "__main__":
    main()
