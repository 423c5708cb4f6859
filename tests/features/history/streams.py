"""Small streams with ties, blanks and late labels, and history written out by its definition."""

import math

import narwhals as nw
import numpy as np
import polars as pl

from baserate.features.history.fitted import FittedHistory
from baserate.features.history.gaps import Cadence
from baserate.features.history.plan import Key, Plan
from baserate.features.history.stream import Stream
from baserate.tables import role

PLAN = Plan(
    keys=(Key("card", ("amount",), ("shop",), 4), Key("shop")),
    scales=(2.0, 5.0, 10.0),
    dated=False,
    delay=3.0,
    known_at="reported",
    wait=3.0,
    event_size="amount",
    label_reach=20.0,
    lateness=5.0,
)
HISTORY = FittedHistory(PLAN, Cadence(0.0, 0.5, (2.0,), 0.2, 100.0))


def stream(size=300, seed=0, days=100):
    """Some cards are rare enough to be forgotten, and some events are reported too late to use."""
    rng = np.random.default_rng(seed)
    times = np.sort(np.r_[np.arange(days), rng.integers(days, size=size - days)]).astype(float)

    def sometimes_blank(values, share=0.05):
        return pl.Series(values).scatter(np.flatnonzero(rng.random(size) < share), None)

    return pl.DataFrame(
        {
            role.ID: [f"t{number}" for number in range(size)],
            role.TIME: times,
            "card": sometimes_blank([f"c{card}" for card in rng.zipf(1.6, size) % 25]),
            "shop": sometimes_blank(rng.integers(7, size=size)),
            "amount": sometimes_blank(rng.lognormal(3, 1, size)),
            role.LABEL: sometimes_blank(rng.random(size) < 0.25),
            role.KNOWN_AT: sometimes_blank(times + rng.integers(25, size=size), 0.5),
        }
    )


def numbered(rows):
    return rows.with_columns(pl.int_range(pl.len()).alias(role.ROW))


def lazy(rows):
    return None if rows is None else nw.from_native(numbered(rows).lazy())


def in_one_batch(rows, plan=PLAN):
    return Stream(plan)(numbered(rows))


def by_definition(rows, at, key, plan=PLAN):
    """The features of row `at` for `key`, each from a plain sum over the earlier rows."""
    table = rows.to_dicts()
    row, time = table[at], role.TIME
    now, name = row[time], key.column
    earlier = [r for r in table if r[name] == row[name] and r[time] < now]
    times = [*(r[time] for r in earlier), now]
    fresh = max(
        (i + 1 for i in range(len(earlier)) if times[i + 1] - times[i] > plan.horizon), default=0
    )
    earlier = earlier[fresh:]

    def weight(moment, scale):
        return math.exp((moment - now) / scale)

    def known(r):
        moment = max(r[role.KNOWN_AT] or 0, r[time] + plan.delay)
        return moment if r[role.LABEL] and moment <= r[time] + plan.label_reach else math.inf

    found = {f"rows_{s:g}": sum(weight(r[time], s) for r in earlier) for s in plan.scales}
    found["time_since_last_row"] = now - earlier[-1][time] if earlier else None
    events = [r for r in earlier if known(r) < now]
    due = [r for r in earlier if r[time] + plan.wait < now]
    for scale in plan.scales:
        count = sum(weight(known(r), scale) for r in events)
        labelled = sum(weight(r[time] + plan.wait, scale) for r in due)
        found[f"event_rate_{scale:g}"] = count / (max(labelled, count) + 0.25)
    found[f"events_{scale:g}"] = count
    since = now - max((r[time] for r in events), default=-math.inf)
    found["time_since_last_event"] = since if since <= plan.horizon else None
    if len(latest := [r for r in events if now - r[time] == since <= plan.horizon]) < 2:
        found["last_event_amount"] = latest[0]["amount"] if latest else None
    cleared = max((r[time] + plan.wait for r in due if known(r) > r[time] + plan.wait), default=-1)
    run = [r[time] for r in events if known(r) >= cleared]
    found |= {"events_in_a_row": len(run), "time_since_run_began": now - min(run) if run else None}
    for column in key.measures:
        if measured := [r for r in earlier if r[column] is not None]:
            values = np.array([r[column] for r in measured])
            recent, long = (
                np.array([weight(r[time], s) for r in measured]) for s in plan.scales[1:]
            )
            usual, own = np.average(values, weights=long), row[column]
            found[f"{column}_total_5"] = recent @ values
            found[f"{column}_mean_5"] = np.average(values, weights=recent)
            found[f"{column}_mean_10"] = usual
            found[f"{column}_ratio_to_usual"] = own and own / usual
            if len(measured) > 1 and own:
                spread = math.sqrt(np.average((values - usual) ** 2, weights=long))
                lately = (recent @ values + own) / (recent.sum() + 1)
                found[f"{column}_sd_from_usual"] = (own - usual) / spread
                found[f"{column}_trend"] = (lately - usual) / spread
    for column in key.partners:
        met = {r[column]: now - r[time] for r in earlier if r[column] is not None}
        ages = sorted(met.values())[: key.remembered]
        for scale in plan.scales[1:]:
            found[f"distinct_{column}_{scale:g}"] = sum(age <= scale for age in ages)
        if row[column] is not None and len(met) <= key.remembered:
            found[f"new_{column}"] = float(met.get(row[column], math.inf) > plan.horizon)
    return {f"{name}_{words}": value for words, value in found.items()}
