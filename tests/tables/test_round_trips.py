"""What baserate writes, it reads back alike, and one table means the same in every format."""

import csv
import warnings
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import baserate as br
from baserate.tables import open_table, to_polars, write_table
from tests.tables.helpers import values

TEXT = st.text("=+-@'\" ,;a1é", min_size=1, max_size=5)
COLUMNS = {
    "text": (TEXT, pl.String),
    "whole": (st.integers(-(2**63), 2**63 - 1), pl.Int64),
    "account": (st.integers(10**30, 10**37), pl.Decimal(38, 0)),
    "real": (
        st.floats(-1e12, 1e12)
        .map(lambda x: float(f"{x:.14e}"))
        .filter(lambda x: not 0 < abs(x) < 1e-300),
        pl.Float64,
    ),
    "flag": (st.booleans(), pl.Boolean),
    "day": (st.dates(date(1800, 1, 1), date(2200, 1, 1)), pl.Date),
    "moment": (st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)), pl.Datetime("us")),
    "zoned": (
        st.datetimes(datetime(1990, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),
        pl.Datetime("us", "Europe/Berlin"),
    ),
    "wait": (st.timedeltas(timedelta(-999), timedelta(999)), pl.Duration("us")),
    "clock": (st.times(), pl.Time),
}
ROWS = st.lists(
    st.tuples(*(st.none() | cells for cells, _ in COLUMNS.values())), min_size=1, max_size=4
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trips")


@pytest.fixture(autouse=True)
def polars_checks_zones_again(monkeypatch):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "0")


def as_moments(columns):
    """A sheet has one type for dates and times."""
    return {
        name: [datetime(*c.timetuple()[:3]) if type(c) is date else c for c in cells]
        for name, cells in columns.items()
    }


@settings(max_examples=30, deadline=None)
@given(rows=ROWS, name=st.sampled_from(["t.csv", "t.tsv.gz", "t.parquet", "t.xlsx"]))
def test_any_table_reads_back_equal(folder, rows, name):
    schema = {column: dtype for column, (_, dtype) in COLUMNS.items()}
    frame = pl.DataFrame(rows, schema, orient="row").with_columns(key=pl.lit("k"))
    table = open_table(frame, text=["text"])
    write_table(frame, folder / name)
    back = open_table(folder / name, kinds=table.kinds, needed=table.columns)
    assert as_moments(values(back)) == as_moments(values(table))


@settings(max_examples=60, deadline=None)
@given(cells=st.lists(TEXT, min_size=1, max_size=8), name=TEXT.map(str.strip).filter(bool))
@example(cells=["+44 7700", "-ve", "'-ve", "'-1'", "-5'", "''=1'"], name="=a")
def test_text_is_safe_in_a_spreadsheet_and_reads_back(folder, cells, name):
    frame = pl.DataFrame({"key": "k", name + "x": cells})
    write_table(frame, path := folder / "text.csv")
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(
            row[1].lstrip().startswith(("=", "@", "+a", "-a")) for row in csv.reader(file)
        )
    right = values(open_table(frame, text=frame.columns))
    assert values(open_table(path, text=frame.columns)) == right


@pytest.mark.parametrize("minutes", [-300, 330, 0])
@pytest.mark.parametrize(
    "kinds", [None, {"t": "date"}, {"t": {"type": "date", "time_zone": "Asia/Tokyo"}}], ids=str
)
def test_a_time_is_one_moment_in_every_format(minutes, kinds, tmp_path):
    local = datetime(2024, 7, 18, 23, 30)
    moment = local.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    frame = pd.DataFrame({"t": [moment]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    write_table(frame, tmp_path / "t.xlsx")
    frames = [frame, frame.astype(object), pa.Table.from_pandas(frame), {"t": [moment]}]
    tables = [open_table(source, kinds=kinds) for source in (*frames, *tmp_path.iterdir())]
    right = local + timedelta(minutes=540 - minutes) * ("Tokyo" in str(kinds))
    assert [values(table)["t"] for table in tables] == [[right]] * 7
    assert len({table.time_zone for table in tables}) == 1


def test_summer_and_winter_offsets_follow_the_clock_of_the_earlier_table():
    frame = {"t": ["2024-01-10T12:00:00+01:00", "2024-07-10T12:00:00+02:00"]}
    for kinds, hours in [(None, [11, 10]), ({"t": "date"}, [12, 12])]:
        assert [t.hour for t in values(open_table(frame, kinds=kinds))["t"]] == hours


@pytest.fixture(scope="module")
def model():
    random, rows = np.random.default_rng(0), 1500
    instants = pl.Series(random.integers(2 * 10**7, size=rows) * 10**6 + 17 * 10**14)
    frame = pl.DataFrame(
        {
            "at": instants.cast(pl.Datetime("us", "Asia/Kolkata")),
            "test": random.choice(["+ve", "-ve", "007"], rows),
            "amount": random.lognormal(6, 1, rows).round(2),
            "hash": random.integers(3, size=rows, dtype=np.uint64) + np.uint64(2**63),
            "paid": random.random(rows) < 0.5,
            "wait": pl.Series(random.integers(10**6, size=rows) * 10**6).cast(pl.Duration("us")),
        }
    )
    risk = (frame["at"].dt.hour() < 6) * 0.2 + (frame["test"] == "+ve") * 0.2 + 0.02
    risk += (frame["hash"] % 2) * 0.1
    labelled = frame.with_columns(y=random.random(rows) < risk.to_numpy())
    return br.fit(labelled, "y", learner="logistic", jobs=1), frame


@settings(max_examples=4, deadline=None)
@given(start=st.integers(0, 1400), rows=st.integers(1, 30))
def test_one_table_scores_alike_from_every_format_and_frame(model, folder, start, rows):
    model, frame = model
    batch = frame.slice(start, rows)
    assert set(model.features) == set(batch.columns)
    sources = [batch.lazy(), batch.to_pandas(), batch.to_arrow(), folder / "pandas.csv"]
    batch.to_pandas().to_csv(sources[-1])
    for name in ("s.csv", "s.parquet", "s.xlsx"):
        write_table(batch, folder / name)
        model.scoring(folder / name).write(folder / f"scored-{name}")
        sources += [folder / name, folder / f"scored-{name}"]
    right = model.apply(batch)["probability"].to_list()
    for source in sources:
        with warnings.catch_warnings(action="ignore", category=br.BaserateWarning):
            assert to_polars(model.apply(source))["probability"].to_list() == pytest.approx(right)
