"""The state of a challenge set, as `status` shows it."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from baserate.challenge.contents import STATES, Settings
from baserate.challenge.rotation import coverage, too_old
from baserate.challenge.run_log import readable_log
from baserate.challenge.store import Store


@dataclass(frozen=True, eq=False)
class SetStatus:
    """`positives`, `negatives`, `age_days` and `too_old` describe the cases in use."""

    version: int
    settings: Settings
    states: dict[str, int]
    positives: int
    negatives: int
    looks_left: int
    age_days: dict[str, float | None]
    too_old: int
    coverage: pl.DataFrame
    sources: pl.DataFrame
    runs: pl.DataFrame
    history: pl.DataFrame


def standing(store: Store, today: date) -> SetStatus:
    contents = store.contents()
    used = contents.in_use()
    age = (today - pl.col("verified_on")).dt.total_days()
    ages = used.cases.select(newest=age.min(), median=age.median(), oldest=age.max())
    positives = int(used.cases["positive"].sum())
    return SetStatus(
        version=contents.version,
        settings=contents.settings,
        states={state: int((contents.cases["state"] == state).sum()) for state in STATES},
        positives=positives,
        negatives=used.cases.height - positives,
        looks_left=contents.looks_left,
        age_days=ages.row(0, named=True),
        too_old=int(too_old(used, today).sum()),
        coverage=coverage(contents),
        sources=used.cases.group_by("source", maintain_order=True).agg(cases=pl.len()),
        runs=readable_log(store.runs()),
        history=store.history(),
    )
