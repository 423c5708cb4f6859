from datetime import date

import numpy as np
import polars as pl
import pytest

import baserate as br

FIRST, CUT, DAYS = np.datetime64("2024-01-01"), 120, 240


def reported(seed, rise=1, held_over=0):
    """Reports take about ten days. Half of the earlier ones may be held up until after the date."""
    rng = np.random.default_rng(seed)
    day = rng.integers(DAYS, size=60_000)
    event = rng.random(len(day)) < 0.04 * np.where(day >= CUT, rise, 1)
    known = day + rng.exponential(10, len(day)).astype(int)
    if held_over:
        held = (day < CUT) & (rng.random(len(day)) < 0.5)
        known = np.where(held, CUT + rng.integers(held_over, size=len(day)), known)
    table = pl.DataFrame({"ts": FIRST + day, "y": event, "known": FIRST + known})
    return table.with_columns(known=pl.when("y").then("known"))


def causes(table, as_of=date(2024, 8, 27)):
    roles = {"target": "y", "time": "ts", "known_at": "known"}
    return br.monitor(table, **roles, since="2024-04-30", as_of=as_of).causes


@pytest.mark.parametrize("days", [30, 60])
def test_a_backlog_that_is_cleared_over_weeks_is_backfill(days):
    assert causes(reported(0, held_over=days)) == ["backfill"]


@pytest.mark.parametrize("as_of", [date(2024, 7, 31), date(2024, 8, 27)])
@pytest.mark.parametrize(("rise", "named"), [(1, []), (2, ["incidence"])])
def test_labels_from_a_monthly_file_are_no_change(as_of, rise, named):
    monthly = reported(1, rise).with_columns(pl.col("known").dt.month_end())
    assert causes(monthly, as_of) == named
