from datetime import date, datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from baserate.errors import InputError
from baserate.tables import (
    collect,
    open_table,
    role,
    to_polars,
    with_hash,
    with_local,
    with_uniform,
    write_table,
)
from tests.tables.helpers import read, values

FRAME = pl.DataFrame({"n": [1, 2, 3], "word": ["a", None, "c"]})


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.lazy(), FRAME.to_pandas(), FRAME.to_arrow(), nw.from_native(FRAME.lazy())],
    ids=type,
)
def test_frames_of_any_library(frame):
    assert read(frame) == FRAME.to_dict(as_series=False)


def test_pandas_types():
    frame = pd.DataFrame(
        {
            "whole": pd.array([2**60 + 1, None]),
            "flag": pd.array([True, None]),
            "level": pd.Categorical(["a", None]),
            "band": pd.cut([1, 5], [0, 2, 9]),
            "mixed": [1, "x"],
            "python": pd.array(["a", None], dtype=pd.StringDtype("python")),
            "arrow": pd.array([1.5, None], dtype="float64[pyarrow]"),
            "when": pd.to_datetime(["2025-01-01", None]).as_unit("s").tz_localize("Asia/Tokyo"),
            7: [np.nan, 1.0],
        }
    )
    converted = to_polars(frame)
    assert converted.drop("when").rows() == [
        (2**60 + 1, True, "a", "(0, 2]", "1", "a", 1.5, None),
        (None, None, None, "(2, 9]", "x", None, None, 1.0),
    ]
    assert converted["when"].dt.hour().to_list() == [0, None]
    assert converted.columns[-1] == "7"


@pytest.mark.parametrize("rows", [0, 1, 3, 40])
@pytest.mark.parametrize("words", [True, False])
def test_wide_pandas_frames_keep_their_order_types_and_blanks(rows, words):
    reals = np.random.default_rng(0).normal(size=(rows, 30))
    frame = pd.DataFrame(np.where(reals > 1, np.nan, reals)).add_prefix("x")
    for position in range(9 * words):
        frame.insert(2 * position, f"n{position}", 2**60 + position)
        frame.insert(3 * position, f"word{position}", pd.array(["a"] * rows, "str"))
    assert_frame_equal(to_polars(frame), pl.from_pandas(frame), check_exact=True)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_header_alone_can_be_allowed(name, tmp_path, either_way):
    write_table(pl.DataFrame(schema=dict.fromkeys("ntw", pl.String)), path := tmp_path / name)
    table = open_table(path, kinds={"n": "number", "t": "time"}, allow_empty=True)
    rows = collect(table.rows)
    assert (rows.height, rows.dtypes) == (0, [pl.Float64, pl.Datetime, pl.String, pl.Int64])
    assert collect(table.as_written()).shape == (0, 4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns called 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), "2 columns called 'a'"),
        (FRAME.clear(), "no rows"),
        (pl.DataFrame(), "no rows"),
        ({"a": [1], "b": [1, 2]}, "Cannot make a table"),
        (3, "got int"),
    ],
)
def test_bad_frames(source, message):
    with pytest.raises(InputError, match=message):
        open_table(source)


def test_a_workbook_with_its_table_on_a_later_sheet(tmp_path):
    rows = [
        ["Report"],
        [],
        ["id", "x", "mixed", "day", "land"],
        ["007", 1e-12, 1.25e-11, date(2025, 4, 3), "NA"],
        [],
        ["008", 2, "?", None, "NA"],
    ]
    path = workbook(tmp_path / "b.xlsx", notes=[["About this file"]], data=rows)
    table = open_table(path)
    assert values(table) == {
        "id": ["007", "008"],
        "x": [1e-12, 2],
        "mixed": [1.25e-11, None],
        "day": [datetime(2025, 4, 3), None],
        "land": ["NA", "NA"],
    }
    assert table.place(1).startswith("row 6 of sheet 'data'")


def test_sheets_alike_need_a_choice(tmp_path):
    path = workbook(tmp_path / "b.xlsx", May=[["n"], [1]], June=[["n"], [2]])
    with pytest.raises(InputError, match=r"'May', 'June'.*--sheet"):
        open_table(path, needed=["n"])
    assert read(path, sheet="june") == read(path, sheet=2) == {"n": [2]}
    with pytest.raises(InputError, match="no sheet 'July'"):
        read(path, sheet="July")


def test_a_workbook_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    path = workbook(tmp_path / "b.xlsx", data=[["n"], *[[1]] * 2000])
    assert open_table(path).height == 2000
    monkeypatch.setattr("baserate.tables.io.excel.MOST_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match=r"b\.xlsx unpacks to.*as CSV"):
        open_table(path)


def test_a_partitioned_folder(tmp_path, either_way):
    FRAME.with_columns(zip=pl.Series(["01", "02", "02"])).write_parquet(
        tmp_path / "d", partition_by="zip"
    )
    (tmp_path / "d" / "_SUCCESS").touch()
    FRAME.clear().write_parquet(tmp_path / "d" / "zip=02" / "empty.parquet")
    right = FRAME.to_dict(as_series=False) | {"zip": ["01", "02", "02"]}
    assert read(tmp_path / "d") == read(tmp_path / "d" / "*" / "*.parquet") == right


def test_a_glob_of_files_saved_differently(saved, tmp_path, either_way):
    saved("a,b\n1,0.5\n2,0.25\n", "1.csv")
    saved("B;A\n1.5;3\n2.5;x\n", "2.csv")
    table = open_table(tmp_path / "*.csv")
    assert values(table)["b"] == [0.5, 0.25, 1.5, 2.5]
    assert collect(table.rows)[role.ROW].to_list() == [0, 1, 2, 3]
    assert f"line 3 of {tmp_path / '2.csv'}" in table.parse_errors["a"]
    saved("a,c\n1,2\n", "3.csv")
    with pytest.raises(InputError, match=r"3\.csv and .* differ in the columns 'b', 'c'"):
        open_table(tmp_path / "*.csv")


def test_large_files_stay_scans(saved, monkeypatch):
    monkeypatch.setattr("baserate.tables.io.read.MEMORY_BYTES", 0)
    path = saved("a,b,c\n1,x,0.5\n")
    table = open_table(path, needed=["c"])
    assert not table.in_memory
    assert "csv scan" in table.rows.to_native().explain().lower()


def test_damaged_parquet_pages(tmp_path, either_way):
    path = tmp_path / "t.parquet"
    pl.DataFrame({"x": np.arange(5000) / 7}).write_parquet(path)
    path.write_bytes(b"PAR1" + bytes(200) + path.read_bytes()[204:])
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_draws_are_sparks_xxhash64_of_the_seed_and_the_row():
    def xxhash64(value, seed):
        one, two, three = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9

        def turned(word, bits):
            return (word % 2**64 << bits | word % 2**64 >> 64 - bits) % 2**64

        state = turned(seed + 0x27D4EB2F165667C5 + 8 ^ turned(value * two, 31) * one, 27)
        state = state * one + 0x85EBCA77C2B2AE63
        for shift, factor in [(33, two), (29, three), (32, 1)]:
            state = (state % 2**64 ^ state % 2**64 >> shift) * factor
        return state

    assert xxhash64(0, 42) - 2**64 == -5252525462095825812  # From Spark.
    rows = open_table({"x": range(20_000)}).rows
    draws, others = (collect(with_uniform(rows, "u", seed))["u"].to_numpy() for seed in (0, 1))
    assert draws[5] == (xxhash64(5, xxhash64(0, 42)) >> 11) / 2**53
    assert np.abs(np.sort(draws) - np.linspace(0, 1, len(draws))).max() < 0.012
    assert abs(np.corrcoef(draws, others)[0, 1]) < 0.02


def test_hashes_and_local_joins():
    rows = open_table({"a": [1, 2, 1], "b": ["x", "x", "x"]}).rows
    first, second, third = collect(with_hash(rows, "h", ["a", "b"]))["h"]
    assert first == third != second
    joined = with_local(rows, pl.DataFrame({"a": [1], "c": [9]}), "a", "left")
    assert collect(joined)["c"].to_list() == [9, None, 9]


def test_a_lazy_frame_that_fails_gets_a_message(saved, tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        open_table(pl.scan_csv(tmp_path / "absent.csv"))
    with pytest.raises(InputError, match="could not parse `x`"):
        read(pl.scan_csv(saved("a\n" + "1\n" * 200 + "x\n")))
