import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from baserate.errors import InputError
from baserate.workflow.backtest import backtest

GIVEN = {"target": "y", "time": "ts", "miss_cost": 20, "review_cost": 1, "independent": True}
GIVEN |= {"learner": "logistic", "window": ["all", "20d"], "every": ["never", "20d"]}


def stream(turns=0.0, rows=8_000):
    """Over 160 days, the direction in which events lie makes some `turns` of a circle."""
    rng = np.random.default_rng(0)
    day, y = np.sort(rng.uniform(0, 160, rows)), rng.random(rows) < 0.06
    angle = 2 * np.pi * turns * day / 160
    columns = {"a": rng.normal(2.5 * y * np.cos(angle)), "b": rng.normal(2.5 * y * np.sin(angle))}
    table = pl.DataFrame(columns | {"y": y, "day": day})
    return table.with_columns(
        ts=datetime(2025, 1, 1) + pl.duration(minutes=pl.col("day") * 1_440)
    ).drop("day")


def test_a_drifting_stream_needs_short_windows_and_frequent_retraining():
    table = stream(turns=1)
    found = backtest(table, **GIVEN)
    assert (found.recommended.window, found.recommended.every) == (timedelta(20), timedelta(20))
    assert [habit.beaten for habit in found.habits] == [False, True, True, True]
    later = table.filter(pl.col("ts") >= found.result.periods[0])
    assert (found.result.rows, found.result.flag_nothing) == (later.height, 20 * later["y"].sum())
    for habit in found.habits:
        assert sum(habit.cost_by_period) == pytest.approx(habit.cost.value)
        assert habit.extra_cost.value == pytest.approx(
            habit.cost.value - found.habits[0].cost.value
        )
    assert "Retrain every 20 days, on the last 20 days" in repr(found)
    assert json.loads(found.report.to_json())["recommended"]["retrainings"] == 3
    assert "<svg" in found.report.to_html()


def test_a_steady_stream_needs_no_retraining():
    assert backtest(stream(), **GIVEN | {"window": "all"}).recommended.every is None


def test_late_labels_make_every_model_older():
    given = GIVEN | {"window": "20d", "every": "40d", "capacity": "5/day"}
    prompt, late = (
        backtest(stream(1), **given, label_delay=delay).recommended for delay in ("0d", "40d")
    )
    assert late.recall.value < prompt.recall.value / 2


def test_times_may_be_numbers_and_the_lengths_follow_them():
    table = stream(rows=1_200).with_columns(ts=pl.int_range(pl.len()))
    found = backtest(table, **GIVEN | {"window": "all", "every": None})
    assert {habit.every for habit in found.habits} == {None, 75, 150, 300}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"miss_cost": None}, "--miss-cost"),
        ({"every": "often"}, "--every must be"),
        ({"every": "1h"}, "over 200 models"),
        ({"capacity": 50}, "50/day"),
        ({"window": "1h"}, "longer --window"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        backtest(stream(rows=1_500), **GIVEN | options)
