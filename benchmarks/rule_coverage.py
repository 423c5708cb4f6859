"""How often the figures under the printed rule cover what that rule does on new rows.

python -m benchmarks.rule_coverage [--runs 200]
"""

import argparse
import functools
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import baserate as br

AMOUNT = {"miss_cost": "amount", "review_cost": 5}
OBJECTIVES = {
    "F1 (default)": {},
    "F2": {"beta": 2},
    "Youden": {"maximize": "youden"},
    "Top left": {"maximize": "top-left"},
    "Recall floor": {"min_recall": 0.8},
    "Precision floor": {"min_precision": 0.3},
    "Specificity floor": {"min_specificity": 0.95},
    "Confident recall floor": {"min_recall": 0.6, "confident": True},
    "Fixed cutoff": {"cutoff": 0.1},
    "Fixed costs": {"miss_cost": 15},
    "Costs by row": AMOUNT,
    "Costs by row, recall floor": AMOUNT | {"min_recall": 0.7},
    "Capacity, share of the file": {"capacity": "4%"},
    "F1, daily capacity": {"maximize": "f1", "capacity": "8/day"},
    "Costs by row, daily capacity": AMOUNT | {"capacity": "8/day"},
    "F1, daily capacity in entities": {"maximize": "f1", "capacity": "3 entities/day"},
}
DESIGNS = {
    "Independent rows": (False, False),
    "Times": (True, False),
    "Entities": (False, True),
    "Times and entities": (True, True),
}
SIGNALS, SIZES = (0.0, 0.8, 1.5, 2.5), (600, 2_000, 6_000)
ROWS_A_DAY, ROWS_AN_ENTITY, FRESH_ROWS = 200, 5, 150_000


class Rows(NamedTuple):
    chance: np.ndarray
    scores: np.ndarray
    amounts: np.ndarray
    times: np.ndarray
    entities: np.ndarray


def draw(size, signal, clustered, rng):
    """About 4% events. An entity shares half of its score, and a risk that no score shows."""
    entities = np.arange(size) // (ROWS_AN_ENTITY if clustered else 1)
    shared, hidden = rng.normal(size=(2, size))[:, entities]
    margin = signal * (shared + rng.normal(size=size)) / np.sqrt(2) - 3.2 - 0.3 * signal**2
    chance = expit(margin + clustered * (1.5 * hidden - 0.8))
    scores = expit(margin + rng.normal(0, 0.3, size))
    times = np.datetime64("2024-01-01") + np.arange(size) // ROWS_A_DAY
    return Rows(chance, scores, rng.lognormal(4, 1, size), times, entities)


@functools.cache
def fresh(signal, clustered):
    return draw(FRESH_ROWS, signal, clustered, np.random.default_rng(10**6))


def one_run(options, timed, clustered, seed):
    """For recall, precision and the saving: the estimate, and the rule's true figure."""
    rng = np.random.default_rng(seed)
    signal, size = SIGNALS[seed % len(SIGNALS)], SIZES[seed % len(SIZES)]
    rows, new = draw(size, signal, clustered, rng), fresh(signal, clustered)
    outcome = br.evaluate(
        rng.random(size) < rows.chance,
        rows.scores,
        amounts=rows.amounts if options.get("miss_cost") == "amount" else None,
        times=rows.times if timed else None,
        groups=rows.entities if clustered else None,
        **options,
    ).outcome
    table, costs = {"amount": new.amounts}, outcome.rule.objective.costs
    flags = outcome.rule.apply(new.scores, table, times=new.times, entities=new.entities).share
    caught = flags @ new.chance
    found = {"recall": (outcome.point.recall, caught / new.chance.sum())}
    if outcome.point.precision.defined and flags.any():
        found["precision"] = outcome.point.precision, caught / flags.sum()
    if costs:
        saving = flags @ costs.resolve(table).saving(new.chance) * size / FRESH_ROWS
        found["saving"] = outcome.cost.saving_over_nothing, saving
    return found


def coverage(options, timed, clustered, runs):
    found = [one_run(options, timed, clustered, seed) for seed in range(runs)]
    pairs = {
        name: [one[name] for one in found if name in one]
        for name in ("recall", "precision", "saving")
    }
    return {
        name: np.mean([estimate.low <= truth <= estimate.high for estimate, truth in both])
        for name, both in pairs.items()
        if both
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print(f"| Objective | {' | '.join(DESIGNS)} |\n|---|{'---|' * len(DESIGNS)}")
    for name, options in OBJECTIVES.items():
        capacity, cells = options.get("capacity", ""), []
        for timed, clustered in DESIGNS.values():
            possible = (timed or "day" not in capacity) and (clustered or "entit" not in capacity)
            found = coverage(options, timed, clustered, runs) if possible else {}
            cells.append(" / ".join(f"{100 * share:.1f}" for share in found.values()))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
