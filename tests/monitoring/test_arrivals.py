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


def monitored(table, as_of):
    roles = {"target": "y", "time": "ts", "known_at": "known"}
    return br.monitor(table, **roles, since="2024-04-30", as_of=as_of)


def causes(table, as_of=date(2024, 8, 27)):
    return monitored(table, as_of).causes


@pytest.mark.parametrize("days", [30, 60])
def test_a_backlog_that_is_cleared_over_weeks_is_backfill(days):
    assert causes(reported(0, held_over=days)) == ["backfill"]


@pytest.mark.parametrize("as_of", [date(2024, 7, 31), date(2024, 8, 27)])
@pytest.mark.parametrize(("rise", "named"), [(1, []), (2, ["incidence"])])
def test_labels_from_a_monthly_file_are_no_change(as_of, rise, named):
    monthly = reported(1, rise).with_columns(pl.col("known").dt.month_end())
    assert causes(monthly, as_of) == named


def at_pace(table, change):
    delay = (pl.col("known") - pl.col("ts")).dt.total_days()
    moved = pl.col("ts") + pl.duration(days=change(delay))
    return table.with_columns(
        known=pl.when(pl.col("ts") >= date(2024, 4, 30)).then(moved).otherwise("known")
    )


@pytest.mark.parametrize(
    ("change", "direction"), [(lambda delay: delay // 5, 1), (lambda delay: delay * 3, -1)]
)
def test_labels_at_a_new_pace_are_backfill_and_no_change_of_rate(change, direction):
    found = monitored(at_pace(reported(2), change), date(2024, 6, 20))
    factor = found.breakdown["incidence"].factor
    assert found.causes == ["backfill"] and not found.alarms
    assert found.breakdown["backfill"].direction == direction and factor.low <= 1.02
    assert ("sooner" if direction > 0 else "later") + " than they did" in repr(found)


def test_a_rise_shows_through_a_new_pace():
    found = monitored(at_pace(reported(2, rise=2), lambda delay: delay // 5), date(2024, 6, 20))
    factor = found.breakdown["incidence"].factor
    assert found.causes == ["incidence"] and factor.low <= 2 <= factor.high


def test_too_early_to_tell_pace_from_rate_still_raises_an_alarm():
    found = monitored(reported(2, rise=3), date(2024, 5, 3))
    assert found.breakdown["incidence"].verdict == "cannot tell"
    assert [alarm.kind for alarm in found.alarms] == ["arrivals"]


def test_a_feed_that_stops_is_no_fall():
    found = monitored(at_pace(reported(2), lambda delay: delay + 500), date(2024, 6, 20))
    assert found.causes == [] and [alarm.kind for alarm in found.alarms] == ["arrivals"]


def test_open_with_roles_may_carry_the_date_of_the_extract():
    today, known = date(2024, 8, 27), pl.col("known")
    table = reported(3, rise=2).with_columns(y=(known <= today).fill_null(False))
    assert causes(table.with_columns(known=pl.when("y").then(known).otherwise(today))) == [
        "incidence"
    ]


def test_a_table_of_closed_cases_shows_neither_volume_nor_incidence():
    rng, today = np.random.default_rng(0), date(2024, 8, 27)
    table = reported(3)
    table = table.with_columns(
        known=table["ts"].to_numpy() + rng.exponential(60, table.height).astype(int)
    )
    assert causes(table) == []
    found = monitored(table.filter(pl.col("known") <= today), today).breakdown
    assert found["volume"].verdict == found["incidence"].verdict == "cannot tell"
