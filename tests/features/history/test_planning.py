"""The plan follows the data: its keys, its time scales, and what is worth keeping."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline

from baserate.errors import InputError
from baserate.features import HistoryTransformer
from baserate.features.history import planning
from baserate.features.history.gaps import Cadence
from baserate.features.history.keys import find_candidates
from baserate.features.history.plan import DAY, HOUR, SECOND
from baserate.features.history.planning import HistoryPlanner, Request
from baserate.features.history.stream import TEACHES
from baserate.tables import role
from tests.features.history.streams import PLAN, lazy

SIZE = 6_000
START = datetime(2026, 1, 1)


def payments(seed=0, size=SIZE):
    """An event is a payment five times its card's usual. Cards differ far more than that."""
    rng = np.random.default_rng(seed)
    card, y = rng.integers(150, size=size), rng.random(size) < 0.04
    usual = np.random.default_rng(0).lognormal(3, 2, 150)
    rows = {
        "at": np.datetime64(START, "us")
        + np.sort(rng.integers(60 * DAY, size=size)).astype("m8[us]"),
        "a": card,
        "b": usual[card] * rng.lognormal(0, 0.2, size) * (1 + 4 * y),
    }
    return pl.DataFrame(rows), y


def planner(rows, y, **request):
    roles = {role.TIME: "at", role.LABEL: pl.Series(y), TEACHES: True}
    sample = rows.with_columns(**roles).with_row_index(role.ROW).drop("at")
    asked = Request(**{"columns": rows.drop("at").columns, "keys": [], "auto": True} | request)
    return HistoryPlanner(sample, len(sample), asked)


@pytest.mark.parametrize("seed", range(3))
def test_keys_are_told_from_measurements_by_their_values(seed):
    rng = np.random.default_rng(seed)
    busy = rng.choice(400, SIZE, p=rng.dirichlet(np.ones(400)))
    keys = {
        "dense": rng.integers(300, size=SIZE),
        "busy": busy,
        "ranked by use": rng.zipf(1.2, SIZE) % 500,
        "scattered": rng.integers(10**9, size=400)[busy],
        "in blocks": (rng.choice([4, 5.5], 400) * 1e15 + rng.integers(10**6, size=400))[busy],
        "seldom repeated": rng.integers(10**6, size=5 * SIZE)[rng.integers(5 * SIZE, size=SIZE)],
        "text": [f"u{number}" for number in busy],
    }
    others = {
        "cents": rng.lognormal(8, 1, SIZE).astype(int),
        "prices": (100 * rng.lognormal(3, 1, 300).astype(int) + 99)[rng.integers(300, size=SIZE)],
        "age": rng.integers(18, 90, SIZE),
        "pressure": rng.normal(5_000, 60, SIZE).round(),
        "mostly zero": rng.geometric(0.01, SIZE) * (rng.random(SIZE) < 0.3),
        "day": np.arange(SIZE) // 20,
        "row id": rng.permutation(SIZE),
        "country": rng.choice(list("abcdefghijkl"), SIZE),
        "rounded": rng.random(SIZE).round(2),
    }
    rows = pl.DataFrame(keys | others)
    assert set(find_candidates(rows, rows.columns).keys) == set(keys)


@pytest.mark.parametrize(
    ("gap", "span", "shortest", "longest"),
    [(3 * SECOND, 2 * HOUR, SECOND, HOUR), (6 * HOUR, 80 * DAY, HOUR, 30 * DAY)],
    ids=["clicks", "payments"],
)
def test_time_scales_follow_the_pace(gap, span, shortest, longest):
    rng = np.random.default_rng(0)
    starts = np.linspace(0, span, 100)[:, None]
    times = starts + rng.exponential(gap, (100, 20)).cumsum(axis=1)
    rows = pl.DataFrame({"at": times.ravel().astype("M8[us]"), "a": np.repeat(range(100), 20)})
    scales = HistoryTransformer("at", "a").fit(rows).plan_.scales
    assert (scales[0], scales[-1]) == (shortest, longest)


def test_yearly_inspections_and_cycles_get_their_own_scales():
    years = pl.DataFrame(
        {"at": [datetime(y, 3, 1) for y in range(2005, 2026)] * 9, "a": np.repeat(range(9), 21)}
    )
    assert HistoryTransformer("at", "a").fit(years).plan_.names[:3] == [
        "a_rows_2y",
        "a_rows_5y",
        "a_rows_10y",
    ]
    lives = [(unit, cycle) for unit in range(9) for cycle in range(1, 150 + 20 * unit)]
    plan = HistoryTransformer("at", "a").fit(pl.DataFrame(lives, ["a", "at"], orient="row")).plan_
    assert (plan.own_clock, plan.scales) == (True, (2, 20, 100))


def test_a_wide_table_keeps_the_measurement_whose_history_matters():
    rows, y = payments()
    noise = np.random.default_rng(1).normal(size=(40, SIZE))
    wide = rows.rename({"b": "z"}).with_columns(**{f"n{i}": cells for i, cells in enumerate(noise)})
    (key,) = planner(wide, y).plan.keys
    assert "z" in key.measures
    assert len(key.measures) == planning.SPARE_MEASURES


def test_many_events_on_few_entities_still_keep_spare_measurements():
    rows, _ = payments()
    noise = np.random.default_rng(1).normal(size=(10, SIZE))
    wide = rows.with_columns(**{f"n{i}": cells for i, cells in enumerate(noise)})
    y = (rows["a"].to_numpy() < 60) & (np.random.default_rng(2).random(SIZE) < 0.4)
    assert 0.4 * y.sum() > 2 * planning._AMPLE_EVENTS
    (key,) = planner(wide, y).plan.keys
    assert len(key.measures) >= planning.SPARE_MEASURES


def test_few_machines_with_plain_numbers_are_found_by_their_events():
    rows, _ = payments()
    rng = np.random.default_rng(2)
    machine, day = rng.binomial(120, 0.5, SIZE), np.arange(SIZE) // 500
    y = rng.random(SIZE) < np.where(rng.random((121, 12)) < 0.1, 0.5, 0.005)[machine, day]
    rows = rows.with_columns(machine=machine, age=rng.binomial(120, 0.5, SIZE))
    assert [key.column for key in planner(rows, y, delay=HOUR).plan.keys] == ["a", "machine"]


def test_a_column_that_records_the_outcome_has_no_history():
    rows, y = payments()
    refund = pl.when(pl.Series(y)).then("b").otherwise(0)
    case = pl.when(pl.Series(y)).then(pl.col("a").cast(pl.String))
    assert planner(rows.with_columns(refund=refund, case=case), y).plan.columns == ["a", "b"]


@pytest.mark.parametrize("lasting", [True, False])
def test_a_raw_key_stays_only_if_it_wins_forward_in_time(lasting):
    rows, _ = payments()
    rng = np.random.default_rng(3)
    shop, week = rng.integers(60, size=SIZE), np.arange(SIZE) // 600 * (not lasting)
    y = rng.random(SIZE) < np.where(rng.random((60, 10)) < 0.15, 0.3, 0.01)[shop, week]
    found = planner(rows.with_columns(shop=pl.Series(shop).cast(pl.String) + "s"), y, keys=["a"])
    assert found.winning_keys() == ["shop"] * lasting


def test_the_gain_is_clear_only_where_history_helps():
    rows, y = payments()
    gain = planner(rows, y).gain()
    assert gain.is_clear
    assert gain.with_history > 0.9 > 0.5 > gain.without
    on_noise = planner(rows, np.random.default_rng(4).permutation(y)).gain()
    assert not (on_noise.is_clear or on_noise.labels_matter)


@pytest.mark.parametrize("names", ["bcd", "dcb", "cDb"])
def test_the_names_of_the_columns_do_not_change_the_plan(names):
    rows, y = payments()
    rows = rows.with_columns(c=pl.col("b").round(), d=np.arange(SIZE) % 7 / 2)
    rows = rows.rename(dict(zip("bcd", names, strict=True)))
    plan = planner(rows, y, keys=["a"], delay=DAY).plan
    assert (plan.keys[0].measures, plan.event_size) == (tuple(names), names[0])


def test_the_order_of_the_file_does_not_change_the_plan():
    rows, y = payments()
    noise = np.random.default_rng(1).normal(size=(9, SIZE))
    rows = rows.with_columns(
        pl.col("at").dt.truncate("1d"), **{f"n{i}": x for i, x in enumerate(noise)}
    )
    assert planner(rows.reverse(), y[::-1]).plan == planner(rows, y).plan


@pytest.mark.parametrize("cards", [5_000, 3])
def test_a_large_table_is_planned_on_whole_histories(cards):
    rows = pl.DataFrame({role.TIME: np.arange(100_000.0), "a": np.arange(100_000) % cards})
    request = Request(columns=["a"], keys=["a"], auto=False)
    sample = planning.sample_for_planning(lazy(rows), len(rows), request, most=20_000)
    assert 15_000 < len(sample) < 45_000
    assert sample.select(pl.col(role.TIME).diff().over("a")).to_series().max() == cards


def test_the_transformer_serves_another_learner():
    rows, y = payments()
    frame, cut = rows.to_pandas(), 4_000
    history = HistoryTransformer("at", label_delay=timedelta(1)).set_output(transform="pandas")
    model = make_pipeline(clone(history), HistGradientBoostingClassifier(max_iter=10))
    assert (model.fit(frame[:cut], y[:cut]).predict(frame[cut:]) == y[cut:]).mean() > 0.985
    trained = history.fit_transform(frame[:cut], y[:cut])
    assert "a_b_ratio_to_usual" in trained
    pd.testing.assert_frame_equal(history.transform(frame[:cut]), trained)
    later = history.transform(frame[cut:], y[cut:])
    pd.testing.assert_frame_equal(history.transform(frame, y)[cut:], later)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda X: HistoryTransformer("at").fit(X.drop("a")), "No column looks like a key"),
        (lambda X: HistoryTransformer("at").fit(X.to_numpy()), "reads columns by name"),
        (lambda X: HistoryTransformer("at", label_delay="1d").fit(X), "Pass y"),
        (lambda X: HistoryTransformer("at").fit(X[:3_000]).transform(X[3_300:]), "no row between"),
        (lambda X: HistoryTransformer("at").fit(X).transform(X.drop("b")), "no column 'b'"),
    ],
)
def test_the_transformer_names_what_is_wrong(use, message):
    with pytest.raises(InputError, match=message):
        use(payments()[0])


def poisson_stream(a_day, days, seed):
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(days * 86_400, size=a_day * days))
    at = np.datetime64(START, "us") + seconds.astype("m8[s]")
    return pl.DataFrame({"at": at, "a": rng.integers(9, size=len(at))})


@pytest.mark.parametrize("days", [22, 71])
def test_one_outage_in_training_hides_no_missing_day(days):
    rows, day = poisson_stream(60, days + 2, 0), (pl.col("at") - START).dt.total_days()
    fitted = HistoryTransformer("at", "a").fit(rows.filter(day < days, ~day.is_in([8, 9])))
    with pytest.raises(InputError, match="There is no row between"):
        fitted.transform(rows.filter(day > days))
    assert len(fitted.transform(rows.filter(day == days))) > 0


def test_a_sparse_stream_has_no_holes_by_chance():
    plan, found = replace(PLAN, dated=True, scales=(86_400e6,)), []
    for seed in range(10):
        rows = poisson_stream(5, 170, seed).select(**{role.TIME: "at", role.LABEL: True})
        cadence = Cadence.learn(plan, [lazy(rows[:350])])
        found.append(len(cadence.holes(cadence.spans(lazy(rows[350:])))))
    assert sum(found) < 0.01 * 10 * 100  # of the days


def test_a_weekend_is_no_hole_and_a_missing_tuesday_is():
    days = [START + timedelta(day) for day in range(70)]
    rows = pl.DataFrame({"at": [d for d in days if d.weekday() < 5]}).join(
        pl.DataFrame({"a": range(9)}), how="cross"
    )
    friday, monday = datetime(2026, 2, 27), datetime(2026, 3, 2)
    at = pl.col("at")
    HistoryTransformer("at", "a").fit(rows.filter(at <= friday)).transform(
        rows.filter(at >= monday)
    )
    with pytest.raises(InputError, match="no row between 2026-03-02 and 2026-03-04"):
        HistoryTransformer("at", "a").fit(rows.filter(at <= monday)).transform(
            rows.filter(at > monday + timedelta(1))
        )
