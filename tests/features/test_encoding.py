from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from baserate.errors import InputError
from baserate.features.encoding import Column
from baserate.models import Features


def encoded(training, new):
    features = Features.learn(pl.DataFrame({"x": training}))
    return Features.from_state(features.state()).encode(pl.DataFrame({"x": new}))


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_levels_match_whatever_their_case_and_spacing(copies, dtype):
    training = ["New York", "new york", "NEW YORK", "NA", "NA", "once"]
    new = pl.Series([" new  YORK ", "na", "once", "unseen", " ", None] * copies, dtype=dtype)
    assert_array_equal(encoded(training, new)[:, 0], [0, 1, 2, 2, np.nan, np.nan] * copies)


@pytest.mark.parametrize("new", [[7, 12, 3], [7.0, 12.0, 3.0], ["007", "12", "3"]])
def test_codes_match_when_they_arrive_as_numbers(new):
    assert encoded(["007", "007", "12", "12", "x"], new * 100)[:3, 0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([True, False, None], [1, 0, np.nan]),
        ([np.inf, -1e300, np.nan], [1e30, -1e30, np.nan]),
        ([Decimal("1.5"), None], [1.5, np.nan]),
        ([timedelta(minutes=2)], [120]),
        ([time(6, 30)], [6.5]),
        (["1.5", " 2 ", ""], [1.5, 2, np.nan]),
    ],
)
def test_numbers(values, expected):
    assert_array_equal(encoded(values, values)[:, 0], np.float32(expected))


def test_text_where_numbers_were_is_read_or_refused():
    assert encoded([True, False], ["YES", "false", "1"])[:, 0].tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="'x' holds 'ten' at row 1"):
        encoded([1.5], ["2", "ten"])


def test_dates_give_only_what_recurs():
    table = pl.DataFrame({"opened": [date(2024, 1, 1)], "paid": [datetime(2024, 1, 3, 18)]})
    features = Features.learn(table)
    assert features.encode(table).tolist() == [[0, 0, 18, 2, 2.75]]
    later = table.select(pl.all().dt.offset_by("520w"))
    assert_array_equal(features.encode(later), features.encode(table))
    assert_array_equal(features.encode(table.cast(pl.String)), features.encode(table))
    assert Features.learn(table.cast(pl.String)) == features


def test_the_hour_is_on_the_clock_of_the_training_data():
    paris = pl.Series([datetime(2024, 7, 1, 1)]).dt.replace_time_zone("Europe/Paris")
    for same in (paris.dt.convert_time_zone("Asia/Tokyo"), ["2024-06-30T23:00:00Z"]):
        assert encoded(paris, same).tolist() == [[1, 0]]


def test_text_with_an_offset_keeps_its_own_clock_where_training_had_none():
    assert encoded([datetime(2024, 7, 1)], ["2024-12-02T01:00:00+01:00"]).tolist() == [[1, 0]]


def test_text_is_read_later_as_it_was_written_in_training():
    assert encoded(["1.234,50", "7,25"], ["1.234"]).tolist() == [[1234]]
    assert encoded(["13/04/2025"], ["01/02/2025"]).tolist() == [[0, 5]]


@pytest.mark.parametrize("training", [[1.5], ["a", "a"], [date(2024, 1, 1)]])
@pytest.mark.parametrize("dtype", [pl.Null, pl.Float64, pl.String])
def test_a_column_may_arrive_wholly_blank(training, dtype):
    assert np.isnan(encoded(training, pl.Series([None] * 300, dtype=dtype))).all()


@pytest.mark.parametrize("rows", [1, 300])
def test_numbers_of_every_type_and_untyped_blanks_are_read_alike(rows):
    types = [pl.Int8, pl.Float32, pl.Boolean, pl.UInt64, pl.String, pl.Int64, pl.Float32]
    frame = pl.DataFrame(
        [pl.Series(f"x{i}", [1, None] * rows).cast(t) for i, t in enumerate(types)]
    )
    blanks = {"number": None, "category": None, "date": None}
    columns = [*(Column(n, "number") for n in frame.columns), *(Column(k, k) for k in blanks)]
    matrix = Features(tuple(columns)).encode(frame.with_columns(**blanks))
    expected = np.full((2 * rows, 11), np.nan)
    expected[::2, :7] = 1
    assert np.array_equal(matrix, expected, equal_nan=True)
