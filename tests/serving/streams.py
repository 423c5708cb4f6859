from functools import cache

import polars as pl

from baserate.datasets import card_transactions

ROLES = {"target": "fraud", "time": "ts", "id": "id", "entity": "customer"}
ROLES |= {"learner": "logistic", "jobs": 1}
DAY = pl.col("ts").dt.date()


@cache
def stream():
    """Forty days of payments to train on, and the twenty that follow."""
    table = card_transactions(6_000, rate=0.04, days=60, habits=True, fully_labelled=True).table
    table = table.select(
        "id", "ts", "customer", "terminal", "amount", "category", "attempts", "fraud"
    )
    earlier = DAY.rank("dense") <= 40
    return table.filter(earlier), table.filter(~earlier)


def answers(decisions):
    return [(one.flag, one.reasons) for one in decisions]


def answers_of(queue):
    reasons = queue.select(pl.selectors.starts_with("reason_")).rows()
    return [
        (bool(flag), [*filter(None, own)]) for flag, own in zip(queue["flag"], reasons, strict=True)
    ]
