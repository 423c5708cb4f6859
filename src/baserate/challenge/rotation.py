"""Which cases are in use: first come until the set is full, then by rotation."""

from datetime import date

import numpy as np
import polars as pl

from baserate.challenge.contents import ACTIVE, HELD, RETIRED, WAITING, Contents
from baserate.errors import InputError
from baserate.evidence.labels.maturity import Window


def first_states(offered: Contents, in_use: pl.Series | None) -> pl.Series:
    """New cases are active while their class has room. `in_use` holds the outcomes there now.

    Those that cover a critical slice go first, and then the newest.
    """
    cases, settings = offered.cases, offered.settings
    positives = 0 if in_use is None else int(in_use.sum())
    negatives = 0 if in_use is None else len(in_use) - positives
    newest = -pl.col("verified_on").cast(pl.Int64)
    covers, rank = (
        pl.repeat(False, cases.height, eager=True),
        newest.rank("ordinal").over("positive", "inside"),
    )
    for one in offered.critical_slices():
        marked = cases.with_columns(inside=one.mask)
        covers |= marked.select(pl.col("inside") & (rank <= settings.min_evidence)).to_series()
    place = pl.when("covers").then(-(2**40)).otherwise(newest).rank("ordinal").over("positive")
    taken = pl.when("positive").then(positives).otherwise(negatives)
    state = pl.when(taken + place <= settings.size).then(pl.lit(ACTIVE)).otherwise(pl.lit(WAITING))
    return cases.with_columns(covers=covers).select(state=state).to_series()


def too_old(contents: Contents, today: date) -> np.ndarray:
    oldest = Window.parse(contents.settings.max_age).first_open_start(today)
    return (contents.cases["verified_on"] < oldest).to_numpy()


def rotate(contents: Contents, today: date, worn_after: int | None = None) -> pl.DataFrame:
    """The moves of one refresh: each case's `number`, its new `state` and the `reason`."""
    cases, settings = contents.cases, contents.settings
    before, positive = cases["state"].to_numpy(), cases["positive"].to_numpy()
    worn = cases["looks"].to_numpy() >= min(worn_after or settings.budget, settings.budget)
    spent = (before != RETIRED) & (worn | (before == HELD) | too_old(contents, today))
    state = np.where(spent, RETIRED, before).astype(object)
    reason = np.where(spent, np.where(worn | (before == HELD), "worn", "old"), "").astype(object)
    newest_first = np.argsort(cases["verified_on"].to_numpy(), kind="stable")[::-1]

    def fill(group: np.ndarray, wanted: int, pool: np.ndarray, why: str) -> None:
        short = wanted - int((group & np.isin(state, [ACTIVE, HELD])).sum())
        chosen = newest_first[(group & pool)[newest_first]][: max(short, 0)]
        state[chosen] = np.where(reason[chosen] == "worn", HELD, ACTIVE)
        reason[chosen] = why

    for critical in contents.critical_slices():
        for group in (critical.mask & positive, critical.mask & ~positive):
            fill(group, settings.min_evidence, state == WAITING, "rotated in")
            fill(group, settings.min_evidence, spent & (state == RETIRED), "kept for coverage")
    for group in (positive, ~positive):
        fill(group, settings.size, state == WAITING, "rotated in")
        if (group & spent).any() and not (group & (state == ACTIVE)).any():
            raise InputError(
                f"A refresh would leave no fresh {'positive' if group is positive else 'negative'}"
                " in use, so nothing was changed. Add new cases first, or raise --max-age."
            )
    moves = {"number": cases["number"], "state": state.astype(str), "reason": reason.astype(str)}
    return pl.DataFrame(moves).filter(state != before)


def coverage(contents: Contents) -> pl.DataFrame:
    """The cases in use and waiting in each slice, and whether a critical one has enough."""
    cases, rows = contents.cases, []
    used, positive = cases["state"].is_in([ACTIVE, HELD]).to_numpy(), cases["positive"].to_numpy()
    for one in contents.slices():
        positives = int((one.mask & used & positive).sum())
        negatives = int((one.mask & used & ~positive).sum())
        waiting = int((one.mask & (cases["state"] == WAITING).to_numpy()).sum())
        covered = positives >= contents.settings.min_evidence
        rows.append((one.name, one.critical, positives, negatives, waiting, covered))
    schema = {"slice": str, "critical": bool, "positives": int, "negatives": int, "waiting": int}
    return pl.DataFrame(rows, schema=schema | {"covered": bool}, orient="row")
