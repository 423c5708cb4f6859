"""What baserate writes, it reads back alike, and one table means the same in every format."""

import csv
from datetime import UTC, date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from baserate.tables import open_table, write_table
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
