"""How often `monitor` raises an alarm, on simulated streams whose truth is known.

python -m benchmarks.alarms [quiet] [innocent] [worse] [feeds] [--runs N] [--seed N]
"""

import argparse
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

import baserate as br
from baserate.monitoring.alarms import alarms, input_changes
from baserate.monitoring.causes import CauseAnalysis
from baserate.monitoring.performance.verdict import judge_performance
from baserate.options.monitoring import MonitorOptions
from baserate.workflow.monitor import read_aggregates
from benchmarks.harness import print_table
from benchmarks.monitoring import until

SINCE = datetime(2025, 1, 1)
RATE, SEPARATION, CUT, LONGEST_DELAY = 0.015, 2.5, 2.1, 30
ROLES = {"target": "y", "time": "ts", "since": SINCE, "entity": "card", "known_at": "known_at"}
ROLES |= {"reviewed": "reviewed", "review_probability": "chance"}


def probability(z):
    return expit(logit(RATE) + SEPARATION * z - SEPARATION**2 / 2)


SCORED = ROLES | {
    "score": "score",
    "cutoff": probability(CUT),
    "miss_cost": "amount",
    "review_cost": 2,
}


def stream(
    seed, before=182, after=364, per_day=150, burst=2.0, delay=10, season=0.0, weekend=1.0,
    change=None, start=0,
):  # fmt: skip
    """Make rows with a score that catches 65% of events, and labels as of the last day.

    Flagged rows and a 1% audit are reviewed within hours. Four in five other bursts are reported,
    after a median `delay`. `change` names what happens from `start` days after the date.
    """
    rng = np.random.default_rng(seed)
    rows = (before + after) * per_day
    day = rng.uniform(-before, after, rows)
    wave = 1 + season * np.sin(2 * np.pi * (day / 365.25 + rng.random()))
    risk = RATE * wave * np.where(np.floor(day) % 7 < 2, weekend, 1)
    risk = risk * np.where(day >= start, 4 if change == "rate ×4" else 1, 1)
    firsts = np.flatnonzero(rng.random(rows) < risk / burst)
    episode = np.repeat(np.arange(len(firsts)), rng.geometric(1 / burst, len(firsts)))
    card, bursts = rng.integers(rows // 10, size=rows), len(firsts)
    # The events take the first places. A burst lasts a few hours, and its rows are alike.
    events = slice(len(episode))
    began = day[firsts][episode]
    day[events], card[events] = began + rng.exponential(0.1, len(episode)), card[firsts][episode]
    wave[events] = wave[firsts][episode]
    event, changed = np.arange(rows) < len(episode), day >= start
    region = rng.choice(["north", "south", "east", "west"], rows)
    region[events] = region[firsts][episode]
    signal = np.where(event, SEPARATION, 0.0)
    halved = CUT + ndtri(ndtr(SEPARATION - CUT) / 2)
    if change == "half look honest":
        signal[events] *= ~changed[events] | (rng.random(bursts) < 0.48)[episode]
    elif change == "all look fainter":
        signal[event & changed] = halved
    elif change == "blind in the west":
        signal[changed & (region == "west")] = 0
    z = rng.standard_normal(rows)
    z[events] = 0.3**0.5 * rng.standard_normal(bursts)[episode] + 0.7**0.5 * z[events]
    z += signal + changed * {"scores sink": halved - SEPARATION, "scores swell": 0.5}.get(change, 0)
    chance = np.where(z >= CUT, 1.0, 0.01)
    later = {
        "audit ×10": np.maximum(chance, 0.1),
        "review goes deeper": np.where(z >= 1.2, 1.0, 0.01),
        "half the flags reviewed": np.minimum(chance, 0.5),
    }
    chance = np.where(changed, later.get(change, chance), chance)
    reviewed = rng.random(rows) < chance
    wait = np.minimum(delay * rng.lognormal(0, 0.7, bursts), LONGEST_DELAY)
    wait = np.where(rng.random(bursts) < 0.8, wait, np.inf)[episode]
    wait *= np.where(
        changed[events], {"reports 3× sooner": 1 / 3, "reports 2× later": 2}.get(change, 1), 1
    )
    known = np.where(reviewed, day + 0.1 * bool(delay), np.inf)
    known[events] = np.minimum(known[events], np.maximum(day[events], began + wait))
    columns = {
        "ts": day, "known_at": np.where(known < after, known, np.nan), "card": card,
        "y": event & (known < after), "score": probability(z), "reviewed": reviewed,
        "chance": chance, "region": region, "amount": (wave * rng.lognormal(3, 1, rows)).round(2),
        "chip": (rng.random(rows) < 0.3).astype(int), "merchant": rng.integers(400, size=rows),
    }  # fmt: skip
    table = pl.DataFrame(columns).filter(day < after).sort("ts")
    seconds = (pl.col("ts", "known_at").fill_nan(None) * 86_400).floor().cast(pl.Int64)
    return table.with_columns(seconds, merchant=pl.format("m{}", "merchant")).with_columns(
        (SINCE + pl.duration(seconds=name)).alias(name) for name in ("ts", "known_at")
    )


def with_scores(table):
    return table, SCORED


def without_entity(table):
    return table.drop("card"), SCORED | {"entity": None}


def with_model(table):
    """Fit on the baseline as it was known at the date. The model is held to its report."""
    table = table.with_columns(z=logit(pl.col("score"))).drop("score", "merchant")
    roles = {name: column for name, column in ROLES.items() if name != "since"}
    model = br.fit(
        table.filter(pl.col("ts") < SINCE),
        **roles,
        as_of=SINCE,
        maturity=f"{LONGEST_DELAY}d",
        learner="logistic",
        miss_cost="amount",
        review_cost=2,
    )
    return table, ROLES | {"model": model}


def looks(table, options, weeks):
    """Collect the kinds of alarm raised at the end of any of these weeks."""
    opened = read_aggregates(table, MonitorOptions(**options))
    tracked, kinds = opened.tracked, set()
    for week in weeks:
        aggregates = until(opened.aggregates, opened.aggregates.start + 7 * week - 1)
        last = table["known_at"].filter(table["known_at"] < SINCE + timedelta(7 * week)).max()
        aggregates = replace(aggregates, last_outcome=aggregates.start + (last - SINCE).days)
        analysis, changes = CauseAnalysis(aggregates), input_changes(aggregates, tracked)
        performance = judge_performance(analysis, opened.training, changes)
        kinds |= {alarm.kind for alarm in alarms(analysis, performance, changes)}
    return kinds


def share(count, seeds):
    return f"{count / len(seeds):.0%}"


QUIET = {
    "A model file, trained on the baseline": ({}, with_model),
    "Scores, no season": ({}, with_scores),
    "±50% seasons, two years of baseline": ({"season": 0.5, "before": 730}, with_scores),
    "±20% seasons, one year of baseline": ({"season": 0.2, "before": 366}, with_scores),
    "Events ×3 at weekends, 13 weeks of baseline": ({"weekend": 3, "before": 91}, with_scores),
    "Bursts, but no `--entity`": ({}, without_entity),
}


def quiet(seeds):
    def row(name, scenario):
        settings, monitored = scenario
        runs = [looks(*monitored(stream(seed, **settings)), range(1, 53)) for seed in seeds]
        kinds = Counter(kind for run in runs for kind in run)
        listed = ", ".join(f"{kind} {count}" for kind, count in sorted(kinds.items()))
        return [name, f"{sum(map(bool, runs))} of {len(seeds)}", listed or "none"]

    print_table(
        ["Nothing changes, 52 looks", "Any alarm", "Runs by kind"], map(row, QUIET, QUIET.values())
    )


INNOCENT = (
    "audit ×10", "review goes deeper", "half the flags reviewed", "reports 3× sooner",
    "reports 2× later",
)  # fmt: skip


def innocent(seeds):
    def row(change):
        tables = (stream(seed, after=182, per_day=450, change=change) for seed in seeds)
        alarmed = sum("performance" in looks(one, SCORED, range(2, 27, 2)) for one in tables)
        return [change, f"{alarmed} of {len(seeds)}"]

    print_table(["Only the labelling changes, 13 looks", "Performance alarm"], map(row, INNOCENT))


def when_matured(table, count, delay, start=0):
    """Find the day on which `count` positives since the change are too old for more labels."""
    times = table.filter("y", pl.col("ts") >= SINCE + timedelta(start))["ts"]
    return times[count - 1] + timedelta(LONGEST_DELAY * bool(delay))


WORSE = {
    "Half the bursts look honest": {"change": "half look honest"},
    "All events look fainter": {"change": "all look fainter"},
    "All scores sink": {"change": "scores sink"},
    "Half look honest, from week 20": {"change": "half look honest", "start": 140, "after": 364},
    "Half look honest, ±50% seasons": {"change": "half look honest", "season": 0.5, "before": 730},
    "Half look honest, no bursts or delays": {"change": "half look honest", "burst": 1, "delay": 0},
    "Blind in a quarter of the rows": {"change": "blind in the west"},
    "The event's rate rises ×4": {"change": "rate ×4"},
}


def worse(seeds):
    advice = ("retrain", "recalibrate", "cannot tell")

    def row(name, settings):
        counts = Counter()
        for seed in seeds:
            table = stream(seed, **{"after": 240} | settings)
            as_of = when_matured(table, 100, settings.get("delay", 1), settings.get("start", 0))
            found = br.monitor(table, **SCORED, as_of=as_of).performance
            counts.update([found.verdict, f"advice {found.remedy}"])
        return [
            name,
            *(share(counts[one], seeds) for one in ("shown", *(f"advice {a}" for a in advice))),
        ]

    print_table(
        ["Once 100 positives have matured", "Performance alarm", *advice],
        map(row, WORSE, WORSE.values()),
    )


FEEDS = {
    "An amount turns 0": ("amount", 0.0),
    "An amount turns constant": ("amount", 9.99),
    "A text column turns constant": ("region", pl.lit("north")),
    "A 30% flag goes to 0%": ("chip", 0),
    "A 30% flag goes to 100%": ("chip", 1),
    "A 30% flag is inverted": ("chip", 1 - pl.col("chip")),
    "400 merchant codes are replaced": ("merchant", "new " + pl.col("merchant")),
    "The entity's codes are replaced": ("card", pl.col("card") + 10**9),
    "Labels stop": (None, None),
}


def broken(table, moment, column, value):
    if column is not None:
        return table.with_columns(
            pl.when(pl.col("ts") >= moment).then(value).otherwise(column).alias(column)
        )
    in_time = (pl.col("known_at") < moment).fill_null(False)
    return table.with_columns(y=pl.col("y") & in_time, known_at=pl.when(in_time).then("known_at"))


def feeds(seeds):
    counts = Counter()
    for seed in seeds:
        day = int(np.random.default_rng(seed).integers(90))
        settings = {"after": day + 7} | ({"season": 0.5, "before": 366} if seed % 2 else {})
        table, moment = stream(seed, **settings), SINCE + timedelta(day)
        for name, (column, value) in FEEDS.items():
            raised = br.monitor(broken(table, moment, column, value), **ROLES).alarms
            counts[name] += any(
                one.column == column and (column or one.kind == "arrivals") for one in raised
            )
        plain = broken(stream(seed, **settings, burst=1, delay=0), moment, None, None)
        raised = br.monitor(plain.select("ts", "y"), target="y", time="ts", since=SINCE).alarms
        counts["Undated, independent labels stop"] += any(one.kind == "arrivals" for one in raised)
    print_table(
        ["Broken for a week", "Alarm"], ([name, share(n, seeds)] for name, n in counts.items())
    )


def main():
    tables = {one.__name__: one for one in (quiet, innocent, worse, feeds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", choices=list(tables))
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1_000, help="the first seed")
    given = parser.parse_args()
    for name in given.tables:
        tables[name](range(given.seed, given.seed + given.runs))


if __name__ == "__main__":
    main()
