from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import baserate as br
from benchmarks.alarms import FEEDS, ROLES, SCORED, SINCE, broken, stream

BARE = {"target": "y", "time": "ts", "since": SINCE}
TS = pl.col("ts")
WEEK_ON = stream(2, before=100, after=37)
UNDATED = stream(2, before=100, after=37, burst=1, delay=0).select("ts", "y", "amount")
BREAK = SINCE + timedelta(30)
KINDS = ["constant"] * 5 + ["flipped", "recoded", "recoded", "arrivals"]


def raised(table, **options):
    return [(alarm.kind, alarm.column) for alarm in br.monitor(table, **options).alarms]


@pytest.mark.parametrize(("feed", "kind"), [*zip(FEEDS.values(), KINDS, strict=True)], ids=FEEDS)
def test_each_broken_feed_raises_its_own_alarm_within_a_week(feed, kind):
    (alarm,) = br.monitor(broken(WEEK_ON, BREAK, *feed), **ROLES).alarms
    assert (alarm.kind, alarm.column) == (kind, feed[0])
    assert abs((alarm.start - BREAK.date()).days) <= 1


def test_a_part_of_a_column_that_turns_to_zero_is_noticed():
    some = (TS >= BREAK) & (pl.int_range(pl.len()) % 5 == 0)
    table = UNDATED.with_columns(amount=pl.when(some).then(0).otherwise("amount"))
    assert raised(table, **BARE) == [("zeros", "amount")]


def test_keys_that_come_and_go_and_columns_of_the_day_are_no_broken_feed():
    day, row = (TS - TS.min()).dt.total_days(), pl.int_range(pl.len())
    table = UNDATED.with_columns(
        session=pl.format("s{}", row // 6),
        campaign=pl.format("c{}-{}", day // 25, row % 300),
        weekday=TS.dt.weekday(),
        weekend=TS.dt.weekday() > 5,
        day_name=TS.dt.strftime("%A"),
    )
    assert raised(table, **BARE) == raised(table.sort("weekday", "amount"), **BARE) == []


def test_undated_labels_that_stop_raise_an_alarm_unless_they_are_known_to_be_late():
    table = UNDATED.with_columns(pl.col("y") & (TS < BREAK))
    found = br.monitor(table, **BARE)
    assert [alarm.kind for alarm in found.alarms] == ["arrivals"] and found.causes == []
    assert "Labels have stopped" in repr(found)
    assert raised(table, **BARE, label_delay="7d") == raised(table, **BARE, maturity="7d") == []


def seasonal(cycle, factor=1, last=datetime(2025, 4, 1)):
    """Traffic, the rate and a temperature follow the cycle. The baseline is two years."""
    rng = np.random.default_rng(0)
    day = rng.uniform(-731, (last - SINCE).days, 60_000)
    day = day[rng.random(len(day)) < (1 + 0.3 * cycle(day)) / 1.3]
    event = rng.random(len(day)) < 0.06 * (1 + 0.5 * cycle(day)) * np.where(day >= 0, factor, 1)
    heat = 20 + 10 * cycle(day) + rng.normal(0, 3, len(day))
    table = pl.DataFrame({"ts": day * 86_400, "y": event, "heat": heat})
    return table.with_columns(ts=SINCE + pl.duration(seconds=TS.floor()))


def yearly(day):
    return np.sin(2 * np.pi * (day + 30) / 365.25)


def test_a_season_is_compared_with_the_same_season():
    table = seasonal(yearly)
    found = br.monitor(table, **BARE, maturity="0d")
    assert not found.alarms and found.causes == [] and found.result.season == "year"
    assert found.result.change.low < 0 < found.result.change.high
    assert ("incidence", None) in raised(table, **BARE, baseline_from="2024-03-01")
    cooled = table.with_columns(pl.col("heat") - 9 * (TS >= SINCE))
    assert raised(cooled, **BARE) == [("size", "heat")]


def test_a_rise_shows_in_the_low_season_although_the_rate_is_the_yearly_mean():
    found = br.monitor(seasonal(lambda day: -yearly(day), factor=1.8), **BARE)
    factor = found.breakdown["incidence"].factor
    assert found.causes == ["incidence"] and factor.low < 1.8 < factor.high


def test_a_weekend_is_compared_with_weekends():
    table = stream(0, before=42, after=2, per_day=1_000, weekend=4, delay=0)
    found = br.monitor(table.drop("merchant"), **SCORED)
    factor = found.breakdown["incidence"].factor
    assert found.result.season == "week" and not found.alarms and factor.low < 1 < factor.high


@pytest.mark.parametrize(
    ("column", "stray"),
    [
        ("ts", datetime(1970, 1, 1)),
        ("ts", datetime(2026, 2, 1)),
        ("known_at", datetime(2026, 2, 1)),
    ],
)
def test_one_stray_date_names_no_cause(column, stray):
    row = (WEEK_ON["reviewed"] & ~WEEK_ON["y"]).arg_true()[-1]
    table = WEEK_ON.with_columns(WEEK_ON[column].clone().scatter(row, stray))
    clean, found = br.monitor(WEEK_ON, **ROLES), br.monitor(table, **ROLES)
    assert found.causes == [] and not found.alarms and found.result.as_of == clean.result.as_of
    assert found.result.expected.value == pytest.approx(clean.result.expected.value, rel=0.001)
    assert any(column in note for note in found.notes)
