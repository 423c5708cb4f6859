from functools import cache

import numpy as np
import polars as pl

from baserate.datasets import card_transactions

OPTIONS = {
    "target": "fraud",
    "time": "ts",
    "entity": "customer",
    "miss_cost": "amount",
    "review_cost": 5,
    "capacity": "6/day",
}
QUICK = {"learner": "logistic", "jobs": 1}


@cache
def cards(rows=12_000, seed=0):
    table = card_transactions(rows, seed=seed, rate=0.025, days=90, fully_labelled=True).table
    return table.drop("rule_score", "known_at", "reviewed", "review_probability", strict=False)


def logistic_table(rows=4_000, intercept=-4.0, slope=1.5, seed=0):
    """A table whose true probabilities are known."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, rows))
    truth = 1 / (1 + np.exp(-(intercept + slope * x)))
    return pl.DataFrame(
        {"x": x, "noise": noise, "y": (rng.random(rows) < truth).astype(int)}
    ), truth
