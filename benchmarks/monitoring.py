"""How often `monitor` names the right cause, on simulated years whose truth is known.

python -m benchmarks.monitoring [causes] [pace] [pairs] [--varied] [--runs N] [--seed N]
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from baserate.datasets import card_transactions
from baserate.monitoring.causes import CANNOT_TELL, CAUSES, SHOWN, CauseAnalysis
from baserate.options.monitoring import MonitorOptions
from baserate.workflow.monitor import read_aggregates
from benchmarks.harness import print_table

BARE = {"target": "fraud", "time": "ts"}
FULL = BARE | {
    "entity": "customer",
    "known_at": "known_at",
    "reviewed": "reviewed",
    "review_probability": "review_probability",
    "by": ["country", "channel"],
}
FEATURES = ["id", "amount", "category", "distance_km", "device_age_days", "attempts"]
SCORED = FULL | {"score": "rule_score", "cutoff": 0.1}

REVIEW, TRAFFIC, MIX, BATCH = {"review": 3}, {"traffic": 2}, {"mix": 4}, {"late_batch": 0.8}
DOUBLE, IN_SLICE = {"rise": 2}, {"rise": 4, "rise_in": "FR"}
SINGLE = {
    "Nothing changes": {},
    "Review widens ×3": REVIEW,
    "Traffic doubles": TRAFFIC,
    "Online share 20% to 50%": MIX,
    "A batch of late labels": BATCH,
    "The rate doubles": DOUBLE,
    "×4 in a tenth": IN_SLICE,
}
# Long delays, read two months after the date, when many labels are still to come.
YOUNG = {"delay": 30, "longest_delay": 120, "days_after": 60}
PACES = {
    "Nothing changes": (YOUNG, FULL),
    "Reports come 4× sooner": (YOUNG | {"pace": 4}, FULL),
    "Reports take 3× as long": (YOUNG | {"pace": 1 / 3, "delay": 10}, FULL),
    "The rate doubles": (YOUNG | DOUBLE, FULL),
    "4× sooner, and the rate doubles": (YOUNG | DOUBLE | {"pace": 4}, FULL),
}
PAIRS = {
    "Traffic and review": (TRAFFIC | REVIEW, FULL),
    "Mix and review": (MIX | REVIEW, FULL),
    "Mix and batch": (MIX | BATCH, FULL),
    "Review and batch": (REVIEW | BATCH, FULL),
    "Traffic and ×4 in a tenth": (TRAFFIC | IN_SLICE, FULL),
    "Mix and doubling": (MIX | DOUBLE, FULL),
    "Batch and doubling": (BATCH | DOUBLE, FULL),
    "Review and doubling": (REVIEW | DOUBLE, FULL),
    "Review and doubling, with --score": (REVIEW | DOUBLE, SCORED),
    "Review alone, with --score": (REVIEW, SCORED),
}


def world(seed, varied):
    """The settings of one run, and its rows per day. Half a year holds 400 to 900 positives."""
    if not varied:
        return {}, 330
    rng = np.random.default_rng([seed, 1])
    delay = rng.uniform(2, 40)
    settings = {
        "rate": rng.uniform(0.006, 0.03),
        "burst": rng.uniform(1, 4),
        "delay": delay,
        "longest_delay": delay * rng.uniform(2, 5),
        "report_rate": rng.uniform(0.3, 0.9),
        "alert_rate": rng.uniform(0.01, 0.04),
        "audit_rate": rng.uniform(0.002, 0.05),
    }
    labelled = 0.5 + 0.5 * settings["report_rate"]
    return settings, rng.uniform(400, 900) / (182 * settings["rate"] * labelled)


def simulate(change, columns, seed, varied):
    settings, per_day = world(seed, varied)
    settings |= change
    days_after = settings.pop("days_after", 182)
    rows = round(per_day * (182 + days_after * change.get("traffic", 1)))
    cards = card_transactions(rows, seed=seed, days=182 + days_after, change_day=182, **settings)
    table = cards.table if columns is BARE else cards.table.drop(FEATURES)
    return read_aggregates(table, MonitorOptions(**columns, since=cards.since))


def tally(change, columns, seeds, varied):
    counts = Counter()
    true_factor = 1 + (change.get("rise", 1) - 1) * (0.1 if "rise_in" in change else 1)
    for seed in seeds:
        found = CauseAnalysis(simulate(change, columns, seed, varied).aggregates)
        counts.update(name for name, one in found.findings.items() if one.verdict == SHOWN)
        factor, where = found.breakdown.factors["incidence"], found.incidence.slice
        counts["cannot tell"] += found.incidence.verdict == CANNOT_TELL
        counts["FR named"] += where == "country=FR"
        counts["other slice"] += where not in (None, "country=FR")
        counts["covered"] += factor.low <= true_factor <= factor.high
        counts["before"] += int((~found.aggregates.events.after).sum())
    return counts


def cause_table(scenarios, seeds, varied):
    shown = [*CAUSES, "cannot tell", "FR named", "other slice", "covered"]

    def row(name, change, columns):
        counts = tally(change, columns, seeds, varied)
        shares = (f"{counts[figure] / len(seeds):.0%}" for figure in shown)
        return [name, counts["before"] // len(seeds), *shares]

    rows = (row(name, *scenario) for name, scenario in scenarios.items())
    print_table(["Simulated truth", "Positives before", *shown], rows)


def until(aggregates, today):
    """Cut the aggregates back to an earlier day, which saves reading the table 52 times."""
    return replace(
        aggregates,
        today=today,
        spans=(aggregates.spans[0], today + 1 - aggregates.start),
        days=aggregates.days.filter(pl.col("tick") <= today),
        positives=aggregates.positives.filter(pl.col("tick") + pl.col("delay") <= today),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=["causes", "pace", "pairs", "bare"])
    parser.add_argument("--varied", action="store_true", help="draw the settings for each run")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1_000, help="the first seed")
    given = parser.parse_args()
    runs = range(given.seed, given.seed + given.runs), given.varied
    for table in given.tables:
        if table in ("pairs", "pace"):
            cause_table(PAIRS if table == "pairs" else PACES, *runs)
        else:
            columns = FULL if table == "causes" else BARE
            cause_table({name: (change, columns) for name, change in SINGLE.items()}, *runs)


if __name__ == "__main__":
    main()
