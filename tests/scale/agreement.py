"""An awkward table, and what every engine must say about it."""

import json
import math
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from unittest import mock

import polars as pl

import baserate as br
from baserate.datasets import card_transactions
from baserate.workflow.subsampling import uniform

ZONE = "America/New_York"
ROLES = {"target": "fraud", "time": "ts", "entity": "customer", "id": "id", "time_zone": ZONE}
LABELS = {
    "known_at": "known_at",
    "reviewed": "reviewed",
    "review_probability": "review_probability",
}
LABELS |= {"maturity": "1m", "as_of": "2024-11-03 01:30", "by": ["country", "channel"]}
COSTS = {"miss_cost": "amount", "review_cost": 2}


@cache
def cards(rows=6_000, seed=0):
    """Nulls, NaN, times with a zone, untidy text, numbers as text, and ties in every column."""
    table = card_transactions(rows, seed=seed, rate=0.03).table
    row = pl.int_range(pl.len())
    table = table.with_columns(
        pl.col("ts", "known_at").dt.cast_time_unit("us").dt.replace_time_zone("UTC"),
        pl.selectors.categorical().cast(pl.String),
        rule_score=pl.col("rule_score").round(2),
        second=pl.col("amount").log1p().round(1),
        distance_km=pl.when(row % 11 > 0).then("distance_km").otherwise(math.nan),
        attempts=pl.format("{} €", pl.col("attempts") * 1.25).str.replace(".", ",", literal=True),
        fraud=pl.when(row % 97 > 0).then("fraud"),
    ).with_columns(
        country=pl.when(row % 13 > 0).then("country"),
        channel=pl.when(row % 7 > 0).then("channel").otherwise(pl.col("channel") + " "),
    )
    # Whole rows repeat, so that their scores tie at the edge of a capacity.
    return pl.concat([table, table.filter(pl.col("fraud") == 1).with_columns(fraud=None)])


@cache
def model():
    options = {"capacity": "1/week", "learner": "logistic", "ignore": "second"}
    return br.fit(cards(), **ROLES, **COSTS, **options)


def with_capacity(capacity):
    objective = replace(model().rule.objective, capacity=capacity)
    return replace(model(), rule=replace(model().rule, objective=objective))


@contextmanager
def sampling_above(rows):
    """Shrink the sizes at which negatives are sampled."""
    sizes = {"MOST_ROWS": rows, "FEWEST_NEGATIVES": rows // 2, "MOST_NEGATIVES": rows // 2}
    with mock.patch.multiple(uniform, **sizes, EVEN_NEGATIVES=rows // 2):
        yield


def figures(result):
    found = json.loads(result.report.to_json())
    return {key: found[key] for key in found if key not in ("run", "options", "subtitle", "title")}


def assert_same(first, second, place=""):
    """Equal, but for the order in which an engine adds numbers up."""
    if isinstance(first, dict):
        assert first.keys() == second.keys(), place
        for key in first:
            assert_same(first[key], second[key], f"{place}.{key}")
    elif isinstance(first, list):
        assert len(first) == len(second), place
        for position, pair in enumerate(zip(first, second, strict=True)):
            assert_same(*pair, f"{place}[{position}]")
    elif isinstance(first, float):
        assert math.isclose(first, second, rel_tol=1e-7, abs_tol=1e-10), (place, first, second)
    else:
        assert first == second, (place, first, second)


def audited(table, **options):
    return br.audit(table, **ROLES, **LABELS, amount="amount", score="rule_score", **options)


def evaluated(table, **options):
    scores = ["rule_score", "second"]
    return br.evaluate(table, **ROLES, **LABELS, **COSTS, score=scores, **options)


def fitted(table, **options):
    return br.fit(
        table, **ROLES, **LABELS, **COSTS, capacity="2/day", learner="logistic", **options
    )


def monitored(table, **options):
    return br.monitor(table, **ROLES, **LABELS, since="2024-03-10 02:30", model=model(), **options)


def resampled(table, method, **options):
    roles = {"target": "fraud", "id": "id", "entity": "customer", "ignore": ["known_at", "second"]}
    return br.resample(table, **roles, method=method, by="country", origin=True, **options)
