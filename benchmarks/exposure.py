"""Exposure as an offset, beside exposure as a plain column.

python -m benchmarks.exposure            # simulated truth
python -m benchmarks.exposure CLAIMS     # a CSV with the columns of aus_vehicle_claims
"""

import argparse

import numpy as np
import polars as pl
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from baserate.models.candidates import build_candidate
from benchmarks.harness import print_table

EXPOSURES = (0.025, 0.25, 1, 4)  # Training has 0.25 to 1.


def policies(rows, seed, rate=0.1, ending=None):
    """Young drivers claim more and stay for less time. With `ending`, a claim may end a policy."""
    rng = np.random.default_rng(seed)
    age, power, region = (
        rng.uniform(18, 80, rows),
        rng.normal(size=rows),
        rng.integers(4, size=rows),
    )
    rates = rate * np.exp((45 - age) / 30 + 0.4 * power + 0.5 * (region == 0) - 0.3)
    years = np.where(rng.random(rows) < (age - 18) / 62, 1, rng.uniform(0.25, 1, rows))
    waited = rng.exponential(1 / rates)
    y = waited < years
    years = np.where(y & (rng.random(rows) < (ending or 0)), waited, years)
    X = pl.DataFrame({"age": age, "power": power, "region": np.array(list("NESW"))[region]})
    return X.with_columns(exposure=years), y, rates


def fitted(learner, X, y, offset=True):
    name, *remedies = learner.split(" + ")
    model = build_candidate(name, remedies, jobs=1, exposure="exposure" if offset else None)
    return model.fit_probabilities(X, y).predictor_


def against_truth(learner, rate, offset=True, seeds=3):
    """The mean prediction over the mean truth at each exposure, and for the young alone."""
    ratios = []
    for seed in range(seeds):
        model = fitted(learner, *policies(30_000, seed, rate)[:2], offset)
        X, _, rates = policies(10_000, 100 + seed, rate)
        pairs = [
            (model.probabilities(X.with_columns(exposure=size), 1), -np.expm1(-rates * size))
            for size in EXPOSURES
        ]
        young = X["age"].to_numpy() < 30
        ratios.append(
            [
                *(p.sum() / t.sum() for p, t in pairs),
                pairs[2][0][young].sum() / pairs[2][1][young].sum(),
            ]
        )
    spans = (
        f"{low:.2f} to {high:.2f}"
        for low, high in zip(np.min(ratios, 0), np.max(ratios, 0), strict=True)
    )
    return learner + ", plain column" * (not offset), rate, *spans


def beside_plain(name, X, y):
    losses, models = [], []
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(y, y):
        pair = [fitted("default", X[train], y[train], offset) for offset in (True, False)]
        losses.append([log_loss(y[test], model.probabilities(X[test], 1)) for model in pair])
        models.append(pair[0].exposure)
    power, kept = np.mean([one.power for one in models]), sum(one.offset for one in models)
    return name, f"{power:.2f}", f"{kept} of 3", *(f"{loss:.5f}" for loss in np.mean(losses, 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    file = parser.parse_args().file
    if file:
        table = pl.read_csv(file)
        X = table.select("VehValue", "VehAge", "VehBody", "Gender", "DrivAge", exposure="Exposure")
        tables = [("Claims", X, table["ClaimOcc"].to_numpy() == 1)]
    else:
        learners = "default", "logistic", "boosting", "forest", "tree", "logistic + smote"
        runs = [*((one, 0.1) for one in learners), ("default", 0.02), ("default", 0.5)]
        headers = ["Learner", "Rate", *(f"At {size}" for size in EXPOSURES), "Under 30, at 1"]
        print_table(headers, (against_truth(*run) for run in [*runs, ("default", 0.1, False)]))
        endings = {"Proportional": 0, "1 claim in 10 ends it": 0.1, "Every claim ends it": 1}
        tables = [(name, *policies(30_000, 0, ending=s)[:2]) for name, s in endings.items()]
    headers = ["Policies", "Power", "Offset kept", "Log loss", "As a plain column"]
    print_table(headers, (beside_plain(*table) for table in tables))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
