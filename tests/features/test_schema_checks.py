import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from baserate.errors import BaserateWarning, InputError
from baserate.features.encoding import Features
from baserate.features.profiles import Profile, profile_columns
from baserate.features.schema_checks import check_columns

pytestmark = pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")
FORMAT_1 = ("blank", "unseen", "distinct", "quartiles", "limits")


def simulated(rows, seed):
    random = np.random.default_rng(seed)
    store = random.choice(["a", "b", "luxury"], rows, p=[0.5, 0.45, 0.05])
    claims = random.poisson(0.7, rows)
    return pl.DataFrame(
        {
            "store": store,
            "amount": (random.lognormal(3, 0.8, rows) * np.where(store == "luxury", 100, 1)).round(
                2
            ),
            "age": random.uniform(0, 85, rows).round(1),
            "celsius": random.uniform(2, 32, rows).round(1),
            "rain": random.exponential(5, rows),
            "month": random.integers(1, 7, rows),
            "claims": claims,
            "paid": (claims * random.lognormal(5, 1, rows)).round(),
            "score": np.where(claims > 1, np.nan, random.normal(size=rows)),
            "at": np.datetime64("2025-01-01", "ms") + random.integers(10**10, size=rows),
        }
    ).fill_nan(None)


TRAINING, NEW = simulated(3000, 0), simulated(300, 1)
COLUMNS = Features.learn(TRAINING).columns
STORED = json.loads(
    json.dumps({n: p.state() for n, p in profile_columns(COLUMNS, TRAINING).items()})
)


def check(batch, stored=STORED):
    check_columns(COLUMNS, {n: Profile.from_state(s) for n, s in stored.items()}, batch, ())


def test_a_profile_is_stored_whole():
    assert {n: Profile.from_state(s) for n, s in STORED.items()} == profile_columns(
        COLUMNS, TRAINING
    )


@pytest.mark.parametrize("name", TRAINING.columns)
def test_no_slice_of_the_training_rows_is_refused(name):
    ordered = TRAINING.sort(name)
    for batch in (*ordered.iter_slices(500), ordered.head(12), ordered.tail(12), ordered.tail(140)):
        check(batch)


@pytest.mark.parametrize(
    "change",
    [
        {"age": pl.col("age") / 21},
        {"celsius": pl.col("celsius") / 4 - 9},
        {"rain": pl.col("rain") / 12},
        {"month": 7},
        {"celsius": 17.5},
        {"store": pl.col("store") + " v5"},
    ],
    ids=["infants", "frost", "a dry month", "a new month", "one day", "new versions"],
)
def test_ordinary_batches_are_scored(change):
    check(NEW.with_columns(**change))


def test_a_dear_store_is_scored_however_many_new_rows_it_sends():
    check(simulated(60_000, 2).filter(store="luxury"))


def test_new_rows_without_claims_are_scored_with_a_note():
    with pytest.warns(BaserateWarning, match="is 0 in 100% of rows"):
        check(simulated(20_000, 2).filter(claims=0))


@pytest.mark.parametrize("name", ["amount", "age", "rain", "month", "claims", "paid", "score"])
@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (lambda cell: cell * 100, "times larger"),
        (lambda cell: cell / 1000, "times smaller"),
        (lambda cell: pl.lit(0), "is 0 in every row"),
        (lambda cell: pl.lit(None, pl.Float64), "is blank in every row"),
    ],
    ids=["times 100", "by 1000", "zero", "blank"],
)
def test_a_broken_column_stops_the_run(name, plant, message):
    with pytest.raises(InputError, match=f"'{name}' .*{message}"):
        check(NEW.with_columns(plant(pl.col(name)).alias(name)))


def test_a_filler_or_a_sign_stops_the_run():
    with pytest.raises(InputError, match=r"'amount' is .999 in every row"):
        check(NEW.with_columns(amount=-999))
    with pytest.raises(InputError, match="'amount' is never above zero"):
        check(NEW.with_columns(-pl.col("amount")))


@pytest.mark.parametrize("value", [0.0, None])
def test_scattered_zeros_or_blanks_excuse_no_batch_and_those_of_one_store_do(value):
    def check_new(where, batch, height=0):
        training = simulated(20_000, 3).with_columns(
            rain=pl.when(where).then(value).otherwise("rain")
        )
        profiles = profile_columns(COLUMNS, training, height)
        check_columns(COLUMNS, profiles, batch.with_columns(rain=value), (), lambda rows: 0.0)

    with pytest.raises(InputError, match=r"'rain' is \w+ in every row"):
        check_new(pl.int_range(20_000) % 20 == 0, NEW, height=10**7)
    is_luxury, store = pl.col("store") == "luxury", simulated(100_000, 4).filter(store="luxury")
    check_new(is_luxury, store.head(300))
    check_new(is_luxury, store, height=100_000)  # The profile saw a fifth of its rows.


def test_bare_dates_are_refused_where_training_had_hours():
    for batch in (NEW[0].cast({"at": pl.Date}), NEW.with_columns(pl.col("at").dt.truncate("1d"))):
        with pytest.raises(InputError, match=r"'at' .*(without a time of day|at midnight)"):
            check(batch)
    check(NEW[0].with_columns(at=datetime(2025, 6, 1)))
    days = pl.DataFrame({"at": [datetime(2025, 1, 1) + timedelta(n) for n in range(50)]})
    columns = Features.learn(days).columns
    check_columns(columns, profile_columns(columns, days), days.cast(pl.Date), ())


def test_profiles_of_format_1_still_work():
    old = {name: {key: state[key] for key in FORMAT_1} for name, state in STORED.items()}
    for batch in (
        NEW,
        TRAINING.filter(store="luxury"),
        TRAINING.filter(claims=0),
        TRAINING.sort("rain")[:50],
    ):
        check(batch, old)
    for change in ({"age": pl.col("age") * 100}, {"amount": 0}, {"amount": None}):
        with pytest.raises(InputError):
            check(NEW.with_columns(**change), old)
