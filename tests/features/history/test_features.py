"""The features equal their definitions, and never look ahead."""

from dataclasses import replace
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.features.history.codes import key_codes
from baserate.features.history.plan import DAY, Key, Plan
from baserate.features.history.stream import with_features
from baserate.tables import collect, role
from baserate.tables.engines import ordered, polars
from tests.features.history.streams import PLAN, by_definition, in_one_batch, lazy, stream

ROWS = stream()
FEATURES = in_one_batch(ROWS)
seeds = st.integers(0, 10_000)


def test_each_feature_equals_its_definition():
    checked = set()
    for at in range(0, len(ROWS), 2):
        found = FEATURES.row(at, named=True)
        for key in PLAN.keys:
            if ROWS[key.column][at] is None:
                assert {found[feature.name] for feature in PLAN.features_of(key)} == {None}
                continue
            expected = by_definition(ROWS, at, key)
            for name, value in expected.items():
                assert found[name] == (value and pytest.approx(value, 1e-4, 1e-5)), (at, name)
            checked |= {name for name, value in expected.items() if value}
    assert checked == set(PLAN.names)


@given(st.integers(1, 99), seeds)
def test_later_and_simultaneous_rows_change_nothing(now, seed):
    kept = int((ROWS[role.TIME] < now).sum()) + 1
    others = stream(seed=seed).filter(pl.col(role.TIME) >= now)
    changed = pl.concat([ROWS[:kept], others.with_columns(pl.col(role.ID) + "x")])
    assert in_one_batch(changed)[:kept].equals(FEATURES[:kept])


@given(st.integers(1, 99), seeds)
def test_labels_that_are_not_yet_known_change_nothing(now, seed):
    """An event that is still to be reported must read just as a non-event does."""
    time, reported, rng = pl.col(role.TIME), pl.col(role.KNOWN_AT), np.random.default_rng(seed)
    is_known = pl.col(role.LABEL).fill_null(False) & (pl.max_horizontal(time + 3, reported) < now)
    flipped = pl.Series(rng.random(len(ROWS)) < 0.5)
    changed = ROWS.with_columns(
        (is_known | flipped).alias(role.LABEL),
        pl.when(is_known).then(reported).when(flipped).then(now + time % 3).alias(role.KNOWN_AT),
    )
    until = ROWS[role.TIME] <= now
    assert in_one_batch(changed).filter(until).equals(FEATURES.filter(until))


def test_without_a_delay_or_dates_no_label_is_used():
    plan = replace(PLAN, delay=None, known_at=None, wait=None)
    assert not [name for name in plan.names if "event" in name]
    assert in_one_batch(ROWS, plan).equals(FEATURES.select(plan.names))


def test_an_event_with_no_date_and_no_delay_is_never_used():
    plan, undated = replace(PLAN, delay=None), ROWS.with_columns(pl.col(role.KNOWN_AT) * None)
    assert in_one_batch(undated, plan)["card_events_10"].max() == 0


def test_a_label_dated_by_its_day_is_known_only_when_that_day_ends():
    plan = Plan(
        keys=(Key("card"),), scales=(DAY, 7 * DAY), dated=True, wait=DAY, label_reach=9 * DAY
    )
    times = [datetime(2026, 5, 1, 9), datetime(2026, 5, 2, 23), datetime(2026, 5, 3)]
    labels = {role.LABEL: [True, False, False], role.KNOWN_AT: [date(2026, 5, 2), None, None]}
    rows = pl.DataFrame({role.TIME: times, "card": "a", **labels})
    assert (in_one_batch(rows, plan)["card_events_7d"] > 0).to_list() == [False, False, True]


@given(seeds, st.booleans())
def test_the_order_of_the_file_changes_nothing(seed, with_id):
    rows = ROWS if with_id else pl.concat([ROWS, ROWS[::7]]).drop(role.ID)
    order = np.random.default_rng(seed).permutation(len(rows))
    assert in_one_batch(rows[order]).equals(in_one_batch(rows)[order])


def test_a_repeated_row_counts_once_if_it_has_an_id():
    twice = pl.concat([ROWS, ROWS])
    assert in_one_batch(twice).equals(pl.concat([FEATURES, FEATURES]))
    doubled = in_one_batch(twice.drop(role.ID))["card_rows_10"][: len(ROWS)]
    assert doubled.to_numpy() == pytest.approx(2 * FEATURES["card_rows_10"].to_numpy(), nan_ok=True)


def test_the_lines_of_one_order_all_count():
    orders = ROWS.with_columns(pl.col(role.TIME).cast(pl.String).alias(role.ID))
    assert in_one_batch(orders)["shop_rows_10"].equals(FEATURES["shop_rows_10"])


@pytest.mark.parametrize("with_id", [True, False])
@pytest.mark.parametrize("past_rows", [200, 230, 300])
def test_a_past_gives_the_features_of_one_table_even_where_it_overlaps(past_rows, with_id):
    rows = ROWS if with_id else ROWS.drop(role.ID)
    past = rows[:past_rows].with_columns(pl.col("shop").cast(pl.Float64))
    new = rows[200:].with_columns(pl.col("shop").cast(pl.String))
    found = collect(with_features(PLAN, lazy(new), lazy(past), 400))
    assert found.select(PLAN.names).equals(in_one_batch(rows)[200:])


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_large_table_is_streamed_to_the_same_features(monkeypatch, shuffled):
    monkeypatch.setattr(ordered, "ROWS_AT_ONCE", 50)
    monkeypatch.setattr(polars, "BATCH_ROWS", 17)
    order = np.random.default_rng(0).permutation(200) if shuffled else np.arange(200)
    found = collect(with_features(PLAN, lazy(ROWS[100:][order]), lazy(ROWS[:100]), len(ROWS)))
    assert found.select(PLAN.names).equals(FEATURES[100:][order])


def test_a_level_far_from_zero_keeps_its_spread():
    shifted = in_one_batch(ROWS.with_columns(pl.col("amount") + 1e9))["card_amount_sd_from_usual"]
    expected = FEATURES["card_amount_sd_from_usual"].to_numpy()
    assert shifted.to_numpy() == pytest.approx(expected, 1e-3, 1e-3, nan_ok=True)


def test_an_infinite_measurement_counts_as_blank():
    infinite = ROWS.with_columns(pl.col("amount").fill_null(float("inf")))
    assert in_one_batch(infinite).equals(FEATURES)


def test_a_key_has_one_code_whatever_its_type():
    numbers = pl.Series([0, 7, None, -7, 2**63 - 1, 10**17])
    assert (key_codes(numbers) == key_codes(numbers.cast(pl.String))).all()
    assert (key_codes(numbers[:3]) == key_codes(numbers[:3].cast(pl.Float64))).all()
    texts = ["7", "07", "7 ", "é", "a" * 8, "a" * 9, "a" * 8 + "\0", "", *map(hex, range(9_000))]
    assert len(set(key_codes(pl.Series(texts)))) == len(texts)


def test_every_feature_has_a_reason_in_words():
    for feature in PLAN.features:
        reasons = {PLAN.reason(feature, value, own=12) for value in (None, 0.0, 3.0)}
        assert len(reasons) == 3
        assert all(feature.key in reason for reason in reasons)
