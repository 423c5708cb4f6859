import copy
import pickle
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.base import clone

from baserate.decisions import Assessment, Capacity, Costs, Objective, Rule, choose_rule
from baserate.errors import InputError
from baserate.options.decision import DecisionOptions
from tests.metrics.samples import calibrated


def top(capacity):
    return Rule(Objective(capacity=capacity))


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("50/day", Capacity(50, "day")),
        (" 1,200 per Week", Capacity(1200, "week")),
        (500, Capacity(500)),
        ("500/file", Capacity(500)),
        ("0.5%/month", Capacity(0.5, "month", percent=True)),
    ],
)
def test_capacities_are_read(written, expected):
    assert Objective(capacity=written).capacity == expected


@pytest.mark.parametrize("written", ["0/day", "-5", "2.5/day", "50/fortnight", "150%", "", True])
def test_bad_capacities_are_refused(written):
    with pytest.raises(InputError, match="capacity"):
        Objective(capacity=written)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), max_size=40), st.integers(1, 5))
def test_each_day_keeps_its_best_rows_and_the_earlier_wins_a_tie(rows, limit):
    scores, days = np.array(rows, dtype=int).reshape(-1, 2).T
    found = top(f"{limit}/day").apply(scores, times=days.astype("datetime64[D]"))
    for day in range(3):
        best = sorted(np.flatnonzero(days == day), key=lambda row: -scores[row])[:limit]
        assert np.flatnonzero(found.flag & (days == day)).tolist() == sorted(best)
        assert found.share[days == day].sum() == approx(len(best))


def test_weights_count_as_cases_and_ties_share_the_room():
    found = top(10).apply([9, 8, 7], sample_weight=[2, 40, 1])
    assert found.flag.tolist() == [True, False, False] and found.share.tolist() == [1, 0.2, 0]
    assert top(1).apply([5, 5, 5, 5]).share.tolist() == [0.25] * 4
    assert top("29%").apply(np.arange(100)).flag.sum() == 29


@pytest.mark.parametrize("wrap", [list, pd.Series, pd.DatetimeIndex, pl.Series, pa.chunked_array])
def test_days_are_local_and_weeks_start_on_monday(wrap):
    zone = ZoneInfo("America/New_York")
    moments = [datetime(2024, 3, day, hour, tzinfo=zone) for day, hour in ((3, 9), (3, 23), (4, 1))]
    times = wrap([moments] if wrap is pa.chunked_array else moments)
    for per in ("day", "week"):
        assert top(f"1/{per}").apply([3, 2, 1], times=times).flag.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("times", "message"),
    [(None, "date of each row"), ([1, 2], "plain numbers"), (["2024-01-01", None], "blank")],
)
def test_a_daily_capacity_needs_dates(times, message):
    with pytest.raises(InputError, match=message):
        top("1/day").apply([1, 2], times=times)


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_cost_columns_are_found_and_a_refund_loses_nothing(wrap):
    costs = Costs("amount", review="2").resolve(wrap({"Amount ": [10, -4]}))
    assert (costs.miss.tolist(), costs.false_alarm, costs.review) == ([10, 0], 0, 2)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (None, "need a data frame"),
        (np.ones((2, 2)), "need a data frame"),
        (pl.LazyFrame({"fee": [1]}), "Collect"),
        ({"fees": [1]}, "Did you mean 'fees'"),
        (pl.DataFrame({"fee": [1, None]}), "blank in data row 2"),
        (pd.DataFrame({"fee": pd.array([1, None], "Int64")}), "blank in data row 2"),
        ({"fee": [1, -1]}, "negative in data row 2"),
        ({"fee": ["a"]}, "must hold numbers"),
    ],
)
def test_unusable_cost_columns_are_named(table, message):
    with pytest.raises(InputError, match=message):
        Costs(5, review="fee").resolve(table)


def test_costs_given_in_part():
    assert Costs(miss=20) == Costs(20, false_alarm=1) and Costs(20).break_even == approx(1 / 21)
    assert Objective(Costs("amount"), capacity=5).goal == "cost"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"review_cost": 5}, "--miss-cost"),
        ({"miss_cost": -1}, "from 0 up"),
        ({"miss_cost": "nan"}, "from 0 up"),
        ({"miss_cost": "amount"}, "free flags"),
        ({"miss_cost": 3, "costs": Costs(5)}, "not both"),
        ({"costs": {"miss": 3}}, "must be like Costs"),
        ({"min_recall": 80}, "0.9 or 90%"),
        ({"cutoff": 0.5, "min_recall": 0.5}, "nothing to choose"),
        ({"confident": True}, "needs a floor"),
        ({"maximize": "f-beta"}, "needs --beta"),
        ({"maximize": "youden", "beta": 2}, "belongs to F-beta"),
    ],
)
def test_objectives_that_make_no_sense_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Objective.from_options(DecisionOptions(**options))


def test_objectives_are_values():
    found = Objective.from_options(
        DecisionOptions(miss_cost="amount", review_cost="5", capacity="50/day")
    )
    assert found == Objective.of(Objective(capacity="50/day"), Costs("amount", review=5))
    assert len({found, clone(found, safe=False), pickle.loads(pickle.dumps(found))}) == 1


@pytest.fixture(scope="module")
def stored():
    y, chance = calibrated(3000)
    scores, table = np.log(chance), pl.DataFrame({"amount": np.arange(3000) % 200})
    objective = Objective(Costs("amount", review=5), capacity=900, min_recall=0.7)
    return choose_rule(y, scores, objective, table=table), scores, table


def test_batches_and_a_restored_rule_decide_as_the_original(stored):
    rule, scores, table = stored
    restored = Rule.from_state(rule.state())
    parts = [
        restored.assess(scores[at : at + 700], table[at : at + 700]) for at in range(0, 3000, 700)
    ]
    joined = Assessment(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
    assert restored == rule and (restored.cap(joined).flag == rule.apply(scores, table).flag).all()


def paths(state, prefix=()):
    for key, value in state.items():
        yield (*prefix, key)
        if isinstance(value, dict):
            yield from paths(value, (*prefix, key))


@pytest.mark.parametrize("junk", ["missing", [1], float("nan"), {"a": 1}])
def test_any_damage_to_a_state_is_reported(stored, junk):
    for *parents, key in paths(stored[0].state()):
        state = holder = copy.deepcopy(stored[0].state())
        for parent in parents:
            holder = holder[parent]
        holder[key] = junk
        if junk == "missing":
            del holder[key]
        with pytest.raises(InputError, match="damaged"):
            Rule.from_state(state)


@pytest.mark.parametrize("capacity", ["20/day", "1%/day", "140/week"])
def test_thinned_negatives_press_on_a_capacity_as_all_of_them_did(capacity):
    rng = np.random.default_rng(0)
    y = rng.random(240_000) < 0.01
    scores = rng.normal(size=len(y)) + 1.5 * y
    days = np.datetime64("2025-01-06") + rng.integers(119, size=len(y))
    whole = top(capacity).apply(scores, times=days).share
    recalls = []
    for _ in range(6):
        kept = y | (rng.random(len(y)) < 1 / 60)
        weights = np.where(y[kept], 1, 60)
        share = top(capacity).apply(scores[kept], times=days[kept], sample_weight=weights).share
        assert share @ weights == pytest.approx(whole.sum(), rel=0.05)
        recalls.append(share[y[kept]].mean())
    assert np.mean(recalls) == pytest.approx(whole[y].mean(), rel=0.08)
