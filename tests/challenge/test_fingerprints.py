from datetime import date

import numpy as np
import polars as pl
import pytest

from baserate.challenge.fingerprints import Fingerprints
from baserate.challenge.hashing import hash_cells, hash_keys, hash_rows
from baserate.datasets import card_transactions
from baserate.errors import InputError
from baserate.tables import role

FEATURES = ["amount", "category", "distance_km", "device_age_days", "reviewed", "ts"]
TRAINING = card_transactions(3_000, seed=1).table
STRANGERS = card_transactions(3_000, seed=2).table
TRAINED = Fingerprints.of(TRAINING, id="id", entity="customer", features=FEATURES)


def plain_hash(word):
    """The definition in the manual, one string at a time."""

    def mix(value):
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    data = word.encode()
    value = len(data)
    for at in range(0, len(data), 8):
        value = mix(mix(value) ^ int.from_bytes(data[at : at + 8].rjust(8, b"\0"), "little"))
    return value


def test_text_hashes_follow_their_definition():
    words = ["a", "", "exactly8", "nine char", "żółć" * 9, "b"]
    assert hash_keys(pl.Series(words)).tolist() == [plain_hash(word) for word in words]


def test_row_hashes_never_change():
    row = pl.DataFrame({"a": [1.5], "b": ["x"], "c": [date(2024, 2, 29)], "d": [None]})
    assert hash_rows(row, row.columns).tolist() == [12689634053277322259]


def test_each_kind_of_match_is_counted_once():
    seen, new = TRAINING.head(10), STRANGERS.head(10)
    same_customer = new.with_columns(seen["customer"])
    relabelled = seen.with_columns(new["id"], new["customer"])
    found = TRAINED.find(pl.concat([seen, same_customer, relabelled, STRANGERS]))
    assert found.counts == {"id": 10, "entity": 10, "content": 10}
    assert found.mask.tolist() == [True] * 30 + [False] * 3_000


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.select(rows.columns[::-1]),
        lambda rows: rows.rename(str.upper),
        lambda rows: rows.with_columns(" " + pl.col("category").str.to_uppercase()),
        lambda rows: rows.with_columns(pl.col("category").cast(pl.Categorical)),
        lambda rows: rows.with_columns(pl.col("amount", "device_age_days").cast(pl.Float32)),
        lambda rows: rows.with_columns(pl.col("distance_km").fill_null(np.nan)),
        lambda rows: rows.with_columns(pl.col("amount", "reviewed").cast(pl.String)),
        lambda rows: rows.with_columns(pl.col("reviewed").cast(pl.Int8)),
        lambda rows: rows.with_columns(pl.col("ts").dt.cast_time_unit("ms")),
        lambda rows: pl.read_csv(rows.write_csv().encode(), try_parse_dates=True),
    ],
)
def test_contents_are_recognised_however_they_are_stored(change):
    assert TRAINED.find(change(TRAINING.drop("id", "customer"))).counts["content"] == 3_000


def test_ids_match_across_spellings_and_blanks_never_match():
    trained = Fingerprints.of(pl.DataFrame({"key": ["007", "A1", None, " "]}), id="key")
    assert trained.find(pl.DataFrame({"key": [7.0, 70.0, None]})).mask.tolist() == [1, 0, 0]
    assert trained.find(pl.DataFrame({"k": ["a1 ", ""]}), id="k").mask.tolist() == [1, 0]


def test_few_and_many_levels_hash_alike():
    many = pl.Series([f"level {n}" for n in range(600)] + [None, "3"])
    assert hash_cells(many)[-3:].tolist() == hash_cells(many.tail(3)).tolist()


def test_plain_columns_are_not_taken_for_identity():
    trained = Fingerprints.of(TRAINING, features=["country", "channel", "attempts"])
    found = trained.find(STRANGERS)
    assert found.total == 0 and "content" in found.unchecked


def test_state_is_small_checked_and_complete():
    state = TRAINED.state()
    assert state["id"]["gaps"].nbytes == 4 * 3_000
    assert Fingerprints.from_state(state).find(TRAINING).counts["id"] == 3_000
    for damaged in (None, {"id": {}}, {"id": state["id"] | {"bits": 99}}, {"x": state["id"]}):
        with pytest.raises(InputError, match="damaged"):
            Fingerprints.from_state(damaged)


def test_a_run_of_monthly_rows_is_one_burst_and_a_much_later_event_is_not():
    month = pl.date_range(date(2022, 1, 1), date(2023, 12, 1), "1mo", eager=True)
    panel = pl.DataFrame({"loan": range(40)}).join(month.to_frame(role.TIME), how="cross")
    panel = panel.with_columns(
        ((pl.col("loan") < 8) & (pl.col(role.TIME) > date(2023, 3, 1))).alias(role.LABEL)
    )
    trained = Fingerprints.from_state(Fingerprints.of(panel, entity="loan").state())
    days = [date(2024, 1, 1), date(2024, 2, 1), date(2024, 11, 1), date(2024, 1, 1), None]
    cases = pl.DataFrame({"loan": [0, 0, 1, 30, 30], "day": days})
    found = trained.find(cases, time="day", events=np.ones(5, dtype=bool))
    assert found.mask.tolist() == [True, True, False, False, True]
