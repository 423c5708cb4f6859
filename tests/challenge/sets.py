"""Small challenge sets, and score files with chosen answers."""

import numpy as np
import polars as pl

from baserate.workflow.challenge import ChallengeSet

VERIFIED = {"target": "y", "verified": "all", "source": "reviews", "verified_on": "today"}


def some_cases(count=200, first=0):
    """Even ids are positive. A tenth of the cases, of both classes, are in the north."""
    ids = np.arange(first, first + count)
    region = np.where(ids % 20 < 2, "north", "south")
    return pl.DataFrame({"id": ids, "y": 1 - ids % 2, "region": region, "x": np.sqrt(ids + 2)})


def new_set(folder, cases=None, **options):
    made = ChallengeSet(folder / "set.sqlite")
    made.add(some_cases() if cases is None else cases, **VERIFIED | {"id": "id"} | options)
    return made


def answers(caught, false_alarms, count=1_000):
    """Flag the first `caught` positives and the first `false_alarms` negatives."""
    ids = np.arange(count)
    return pl.DataFrame({"id": ids, "flag": ids // 2 < np.where(ids % 2, false_alarms, caught)})
