"""Coverage of the audit's intervals, and its false flags, where the truth is known.

Run: python -m benchmarks.label_simulations [STUDY] [--runs N]
"""

import argparse
from collections import defaultdict
from datetime import datetime, timedelta

import numpy as np
import polars as pl

import baserate as br
from baserate import models
from baserate.datasets import binormal_scores, card_transactions
from baserate.evidence import MATURE, review_weighted, slices
from baserate.models.unlabelled.frequency import classic_frequency
from baserate.stats import Estimate, proportion
from baserate.tables import collect, role
from benchmarks.harness import print_table

ROLES = {"target": "fraud", "time": "ts", "entity": "customer", "known_at": "known_at"}
REVIEW = {"reviewed": "reviewed", "review_probability": "review_probability"}
AGES = (7, 21)


class Tally:
    """Intervals and their truths. Without a truth, it is the mean of the values over all runs."""

    def __init__(self):
        self.found = defaultdict(list)

    def add(self, name, estimate, truth=None):
        if estimate.defined:
            self.found[name].append((estimate.value, estimate.low, estimate.high, truth))

    def coverage(self, name):
        value, low, high, truth = np.array(self.found[name], float).T
        truth = np.where(np.isnan(truth), value.mean(), truth)
        return f"{np.mean((low <= truth) & (truth <= high)):.1%}"


def eventual_truths():
    """The delay curve and the eventual rate, from a large run whose labels are all in."""
    large = card_transactions(3_000_000, seed=10**6, wait=100).table
    delay = (pl.col("known_at").dt.date() - pl.col("ts").dt.date()).dt.total_days()
    delays = large.filter(fraud=1).select(delay).to_series()
    return {age: (delays <= age).mean() for age in AGES}, large["fraud"].mean()


def cover_one(tally, simulated, curve, eventual_rate):
    table = simulated.table
    given = {"amount": "amount", "by": ["country", "channel"], "maturity": "60d"}
    found = br.audit(table, **ROLES, **REVIEW, **given)
    for unit, rate in found.rates.items():
        tally.add(f"Rate by {unit}", rate)
    flagged = found.labels.rows.to_native().with_columns(flag=pl.col("rule_score") > 0.1)
    rows = collect(flagged).with_columns(truth=simulated.truth["fraud"] == 1)
    named = slices(rows, ["country", "channel"], flag="flag")
    for name in ("channel=online", "country=FR"):
        row = named.table.row(by_predicate=pl.col("slice") == name, named=True)
        for figure in ("rate", "recall", "precision"):
            tally.add(f"Slice {figure}, {name}", named.estimate(row, figure))
    mature, review = rows.filter(MATURE), review_weighted(rows, flag="flag")
    events = mature.filter("truth")
    tally.add("Review-weighted prevalence", review.prevalence, mature["truth"].mean())
    tally.add("Review-weighted recall", review.recall, events["flag"].mean())
    tally.add("Review-weighted precision", review.precision, mature.filter("flag")["truth"].mean())
    tally.add("Share of events with a label", review.label_frequency, events["fraud"].mean())
    if found.late:
        cover_late(tally, found.late, simulated, curve, eventual_rate)


def cover_late(tally, late, simulated, curve, eventual_rate):
    low, high = late.curve.limits(late.design_effect)
    for age, share in curve.items():
        day = min(age, late.curve.longest)
        tally.add(f"Delay curve at {age} days", Estimate(share, low[day], high[day]), share)
    tally.add("Rate reported in the end", late.eventual_rate, eventual_rate)
    month = simulated.table["ts"].dt.truncate("1mo").dt.date()
    final = month.filter(simulated.truth["reported_at"].is_not_null())
    for row in late.cohorts.drop_nulls("eventual").tail(1).iter_rows(named=True):
        estimate = Estimate(row["eventual"], row["low"], row["high"])
        tally.add("Eventual count of the last month", estimate, (final == row["start"]).sum())


def coverage(runs):
    truths, tallies = eventual_truths(), {}
    for rows in (10_000, 60_000):
        tallies[f"{rows:,} rows"] = tally = Tally()
        for seed in range(runs):
            cover_one(tally, card_transactions(rows, seed=seed), *truths)
    lines = [[name, *(t.coverage(name) for t in tallies.values())] for name in tally.found]
    print_table(["95% interval", *tallies], lines)


def with_idle_columns(table, seed, levels):
    """Add a column of the customer and one of the row, neither related to anything."""
    rng, customer = np.random.default_rng(seed), table["customer"].rank("dense").to_numpy()
    region = rng.integers(levels[0], size=customer.max() + 1)[customer]
    return table.with_columns(region=region, till=rng.integers(levels[1], size=table.height))


def flags(runs):
    lines = []
    for rows, levels, burst in [
        (60_000, (4, 3), 2.5),
        (60_000, (40, 24), 2.5),
        (60_000, (8, 3), 8),
    ]:
        counts = defaultdict(int)
        for seed in range(runs):
            simulated = card_transactions(rows, seed=seed, burst=burst)
            for name, flagged in flags_in_one(
                with_idle_columns(simulated.table, seed, levels)
            ).items():
                counts[name] += flagged
        size = (levels[0] + 1) * (levels[1] + 1) - 1
        lines.append([f"{size:,}", burst, *(f"{count / runs:.1%}" for count in counts.values())])
    print_table(["Slices", "Mean burst", *counts], lines)


def flags_in_one(table):
    by = ["region", "till"]
    found = br.audit(table, **ROLES, by=by)
    rows = collect(found.labels.rows).with_columns(flag=pl.col("rule_score") > 0.1)
    start = datetime(2024, 5, 1)
    missed = pl.col("ts").is_between(start, start + timedelta(45))
    broken = table.with_columns(fraud=pl.when(missed).then(0).otherwise("fraud"))
    return {
        "Rate": found.slices.counts["shown worse"] > 0,
        "Recall or precision": slices(rows, by, flag="flag").counts["shown worse"] > 0,
        "Gap in labels": bool(found.gaps),
        "Rate, without `--entity`": slices(rows.drop(role.ENTITY), by).counts["shown worse"] > 0,
        "A real 45-day gap is found": bool(br.audit(broken.select(ROLES.values()), **ROLES).gaps),
    }


def unnamed(runs):
    """With neither `--entity` nor `--time`, by what else the table has to offer."""
    by, lines = ["region", "till"], []
    for levels, burst in [((4, 3), 1), ((4, 3), 2.5), ((40, 24), 2.5), ((8, 3), 8)]:
        counts = defaultdict(int)
        for seed in range(runs):
            table = card_transactions(60_000, seed=seed, burst=burst).table
            for name, layout in layouts(with_idle_columns(table, seed, levels), seed).items():
                rows = layout.with_columns(pl.col("fraud").cast(bool).alias(role.LABEL))
                counts[name] += slices(rows.with_row_index(role.ROW), by).counts["shown worse"] > 0
        size = (levels[0] + 1) * (levels[1] + 1) - 1
        lines.append([f"{size:,}", burst, *(f"{count / runs:.1%}" for count in counts.values())])
    print_table(["Slices", "Mean burst", *counts], lines)


def layouts(table, seed):
    bare, shuffled = ["fraud", "region", "till"], table.sample(fraction=1, shuffle=True, seed=seed)
    return {
        "In time order": table.select(bare),
        "In customer order": table.sort("customer").select(bare),
        "Shuffled, with a customer column": shuffled.drop("ts", "known_at"),
        "Shuffled, with a date column": shuffled.select(*bare, "ts"),
        "Shuffled, with neither": shuffled.select(bare),
    }


def unlabelled(runs):
    lines = []
    for auc in (0.92, 0.98, 0.9998):
        found = []
        for seed in range(runs):
            y, scores = binormal_scores(50_000, rate=0.01, auc=auc, seed=seed)
            labelled = (y == 1) & (np.random.default_rng([seed, 1]).random(len(y)) < 0.5)
            bound = models.estimate_frequency(labelled, scores, seed=seed)
            rate = proportion(labelled.sum(), len(y))
            hidden = y.sum() - labelled.sum()
            counts = [
                models.correct_figures(c, rate).hidden_positives
                for c in (bound, Estimate(0.5, 0.5, 0.5))
            ]
            classic = classic_frequency(labelled, scores / 2, "e1").value
            covers = [count.low <= hidden <= count.high for count in counts]
            found.append((classic, bound.value, bound.low, bound.low <= 0.5, *covers))
        means = np.mean(found, axis=0)
        lines.append([auc, *(f"{m:.2f}" for m in means[:3]), *(f"{m:.1%}" for m in means[3:])])
    headers = ["Classic e1", "Top bin", "Its lower limit", "Limit holds"]
    print_table(["AUC", *headers, "Hidden count covered", "The same, frequency known"], lines)
    kinds = (
        models.ElkanNotoClassifier,
        models.WeightedElkanNotoClassifier,
        models.PUBaggingClassifier,
    )
    headers = ["Classifier", "Median count", "Largest error", "Within 15%"]
    print_table(headers, (recover_hidden(kind, min(runs, 40)) for kind in kinds))


def recover_hidden(kind, runs):
    """2,453 labelled rows and 4,906 unlabelled, of which 348 are positive."""
    counts = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        place = rng.permutation(2_453 + 4_906)
        X = rng.normal(size=(len(place), 8)) + 2.0 * (place < 2_453 + 348)[:, None]
        counts.append(
            kind(random_state=seed).fit(X, place < 2_453).corrected_.hidden_positives.value
        )
    errors = np.abs(np.array(counts) / 348 - 1)
    return (
        kind.__name__,
        round(np.median(counts)),
        f"{errors.max():.1%}",
        f"{np.mean(errors <= 0.15):.0%}",
    )


def propensities(runs):
    tally, chances = Tally(), {"positive": 0.4, "negative": 0.05}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        liked, random = rng.random(20_000) < 0.03, rng.random(20_000) < 0.05
        seen = random | (rng.random(20_000) < np.where(liked, *chances.values()))
        table = pl.DataFrame({"liked": liked & seen, "seen": seen, "random": random})
        found = br.audit(table, target="liked", exposed="seen", randomized="random").propensities
        for outcome, chance in chances.items():
            tally.add(f"Chance that a {outcome} is seen", getattr(found, outcome), chance)
        tally.add("Their ratio", found.ratio, 8)
    print_table(
        ["95% interval", "Coverage"], [[name, tally.coverage(name)] for name in tally.found]
    )


def main():
    studies = {
        study.__name__: study for study in (coverage, flags, unnamed, unlabelled, propensities)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=studies)
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    for name in [given.study] if given.study else studies:
        studies[name](given.runs)


if __name__ == "__main__":
    main()
