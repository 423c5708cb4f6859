import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from baserate.models import screen_columns

ROWS = 2_000
rng = np.random.default_rng(0)
amounts = rng.choice(np.unique(rng.lognormal(14, 1, 5_000).astype(int)), ROWS, replace=False)
seconds = 1_700_000_000 + rng.integers(30_000_000, size=ROWS)
days = np.datetime64("2024-01-01") + rng.integers(300, size=ROWS)

LEFT_OUT = {
    "counter": (np.arange(ROWS), "counter"),
    "shuffled": (rng.permutation(ROWS) + 2**53, "counter"),
    "as floats": (np.arange(ROWS) * 10.0, "counter"),
    "sampled": (rng.choice(50 * ROWS, ROWS, replace=False), "counter"),
    "sparse and rising": (np.sort(rng.choice(10**9, ROWS, replace=False)), "counter"),
    "paymentID": (rng.integers(10**12, size=ROWS), "an id"),
    "hash": ([f"{value:x}" for value in rng.integers(10**12, size=ROWS)], "an id"),
    "note": ([f"rang about case {i} today" for i in range(ROWS)], "an id"),
    "stamp": (seconds, "raw time"),
    "millis": (seconds * 1_000.0, "raw time"),
    "booked": ([int(str(day).replace("-", "")) for day in days], "raw time"),
    "unit": (["EUR"] * ROWS, "the same"),
    "blank": ([np.nan] * ROWS, "blank"),
    "basket": ([[1, 2]] * ROWS, "lists"),
}
KEPT = {
    "measurement": rng.normal(size=ROWS),
    "sorted measurement": np.sort(rng.normal(size=ROWS)),
    "amount": amounts,
    "sorted amount": np.sort(amounts),
    "cents": rng.integers(100_000, size=ROWS),
    "age": rng.integers(18, 90, size=ROWS),
    "response time": rng.exponential(size=ROWS),
    "sorted response time": np.sort(rng.exponential(size=ROWS)),
    "merchant_id": rng.integers(200, size=ROWS),
    "city": [f"c{code}" for code in rng.integers(1_500, size=ROWS)],
    "one value or blank": [None] * (ROWS - 1) + [1],
    "moment": seconds.astype("datetime64[ms]"),
    "moment as text": seconds.astype("datetime64[s]").astype(str),
    "paid": amounts + 1,
    "market index": rng.integers(20_000, 30_000, size=ROWS),
    "金额": amounts,
}


@pytest.mark.parametrize("name", LEFT_OUT)
def test_left_out_with_a_reason(name):
    values, reason = LEFT_OUT[name]
    assert reason in screen_columns(pl.DataFrame({name: values}))[name]


@pytest.mark.parametrize("name", KEPT)
def test_kept(name):
    assert screen_columns(pl.DataFrame({name: KEPT[name]})) == {}


@given(st.sampled_from(["time", "created_at", "serial", "uuid", "index", "Unnamed: 0", "key", "x"]))
def test_a_name_changes_nothing(name):
    for other, values in (KEPT | {key: pair[0] for key, pair in LEFT_OUT.items()}).items():
        if not other.lower().endswith("id"):
            assert bool(screen_columns(pl.DataFrame({name: values}))) == (other in LEFT_OUT)


def test_a_category_that_only_names_the_entity_is_left_out():
    entity = rng.integers(300, size=ROWS)
    shared = {"address": entity // 2, "city": entity % 25, "shop": rng.integers(400, size=ROWS)}
    table = pl.DataFrame(
        {name: np.char.add("v", codes.astype(str)) for name, codes in shared.items()}
    )
    assert list(screen_columns(table.with_columns(income=entity * 7.5), groups=entity)) == [
        "address"
    ]


def test_a_phone_number_stands_in_for_the_entity_and_an_income_does_not():
    random = np.random.default_rng(0)
    entity = random.integers(200, size=ROWS)
    phones, incomes = random.integers(7e9, 8e9, 200), random.lognormal(21, 1, 200).round()
    table = pl.DataFrame({"phone": phones[entity], "income": incomes[entity]})
    assert list(screen_columns(table, groups=entity)) == ["phone"]


def test_columns_that_restate_the_time_or_the_entity():
    times, entity = rng.random(ROWS), rng.integers(200, size=ROWS)
    table = pl.DataFrame({"week": times * 52 // 1, "who": entity, "hour": times * 999 % 24 // 1})
    assert list(screen_columns(table, times=times, groups=entity)) == ["week"]
    assert list(screen_columns(table, groups=entity)) == ["who"]
    assert list(screen_columns(table, times=np.ones(ROWS))) == []


def test_a_long_table_is_judged_on_a_sample_but_a_rare_value_counts():
    table = pl.DataFrame({"n": np.arange(300_000), "flag": np.arange(300_000) == 77})
    assert list(screen_columns(table)) == ["n"]
