"""Archives, folders and the odd corners of each format."""

import bz2
import gzip
import lzma
import pickle
import zipfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from baserate.errors import InputError
from baserate.tables import open_table, role
from tests.tables.helpers import cases_of, read, role_of

TEXT, RIGHT = "a,b\n1,x\n2,y\n", {"a": [1, 2], "b": ["x", "y"]}


def zipped(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_archives(saved, tmp_path, either_way):
    assert read(zipped(tmp_path / "t.csv.zip", **{"t.csv": TEXT, "__MACOSX/._t": "?"})) == RIGHT
    assert (
        read(saved(bz2.compress(TEXT.encode())))
        == read(saved(lzma.compress(TEXT.encode())))
        == RIGHT
    )
    with pytest.raises(InputError, match="zip archive of 2 files"):
        read(zipped(tmp_path / "two.zip", a=TEXT, b=TEXT))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("% Title\n\n@RELATION t\n@attribute a numeric\n@data\n1\n", "ARFF"),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (pl.DataFrame(RIGHT).write_ipc(None).getvalue(), "Feather"),
        (pickle.dumps(RIGHT), "pickle"),
        (gzip.compress(b"PAR1\x15\x04"), "packed Parquet"),
    ],
    ids=lambda value: str(value)[-7:] if isinstance(value, str) else "",
)
def test_another_format_is_named(content, name, saved):
    with pytest.raises(InputError, match=f"is an? .*{name}"):
        read(saved(content))


def test_a_sound_file_under_a_wrong_name_is_not_called_damaged(tmp_path):
    (path := tmp_path / "t.parquet").write_text(TEXT)
    assert read(path) == RIGHT
    pl.DataFrame(RIGHT).write_ipc(path)
    with pytest.raises(InputError, match="Feather"):
        read(path)


@pytest.mark.parametrize("name", ["PAR1", "PARE", "ORC", "BZh9", "PK"])
def test_a_first_column_may_be_called_like_a_format(name, saved):
    assert read(saved(f"{name},b\n1,x\n2,y\n")) == {name: [1, 2], "b": ["x", "y"]}


@pytest.mark.parametrize("text", ["a,b\n1,1,x\n2,2,y\n", '"a" "b"\n"Fiat" 1 "x"\n"Audi" 2 "y"\n'])
def test_row_names_as_r_writes_them(text, saved):
    table = open_table(saved(text), needed=["b"])
    assert "row name" in table.notes[0]
    assert {name: read(saved(text))[name] for name in "ab"} == RIGHT


def test_a_stray_separator_in_every_row_is_no_row_name(saved):
    with pytest.raises(InputError, match=r"Line 2 .* has 4"):
        read(saved("id,amount,y\n1,12,5,0\n2,12,25,1\n3,7,5,0\n"))


@pytest.mark.parametrize("cut_row", [0, 40_000])
def test_utf8_with_half_a_character_is_refused_at_its_line(cut_row, saved):
    rows = [b"a rather plain town,1"] * 40_001 + ["Zürich,1".encode()] * 2
    rows[cut_row] = b"Besan\xc3,1"
    with pytest.raises(InputError, match=f"Line {cut_row + 2:,} .* not UTF-8"):
        read(saved(b"\n".join([b"city,n", *rows])))


def test_int96_placeholders_are_blank(tmp_path):
    times = pa.array([datetime(1, 1, 1), datetime(2024, 5, 1)], pa.timestamp("us"))
    for stored in (True, False):
        path = tmp_path / f"{stored}.parquet"
        pq.write_table(
            pa.table({"k": times}), path, use_deprecated_int96_timestamps=True, store_schema=stored
        )
        assert role_of(cases_of(path, known_at="k"), role.KNOWN_AT) == [None, datetime(2024, 5, 1)]


def test_types_that_polars_lacks(tmp_path):
    wide = pa.table({"d": pa.array([Decimal("1.50")], pa.decimal256(50, 2))})
    pq.write_table(wide, path := tmp_path / "t.parquet")
    assert read(wide) == {"d": [1.5]}
    with pytest.raises(InputError, match=r"'d' .* decimal256"):
        read(path)
    months = pd.DataFrame({"p": pd.period_range("2024-01", periods=2, freq="M")})
    assert read(months) == {"p": ["2024-01", "2024-02"]}
    months.to_parquet(path)
    assert "pandas.period" in open_table(path).notes[0]


@pytest.mark.parametrize(("value", "is_saved"), [("", False), (0, False), (4, True)])
def test_a_formula_needs_a_saved_value(value, is_saved, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        book.add_worksheet("notes").write_formula("A1", "=1", None, "")
        sheet = book.add_worksheet("data")
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write_number(1, 0, 2)
        sheet.write_formula(1, 1, "=A2*2", None, value)
    if is_saved:
        assert read(path, sheet="data") == {"a": [2], "b": [4]}
    else:
        with pytest.raises(InputError, match="Cell B2 of sheet 'data'"):
            read(path, sheet="data")


def test_a_delta_table_is_read_at_its_last_version(tmp_path):
    pytest.importorskip("deltalake")
    pl.DataFrame({"a": [7], "b": ["old"]}).write_delta(path := tmp_path / "delta")
    pl.DataFrame(RIGHT).write_delta(path, mode="overwrite")
    assert read(path) == RIGHT
    for inside in (path / "**" / "*.parquet", tmp_path):
        with pytest.raises(InputError, match="is a Delta Lake table"):
            read(inside)


def test_no_file_of_a_folder_is_skipped_in_silence_or_read_twice(saved, tmp_path):
    root = tmp_path / "data"
    for year, name in {2023: "000000_0", 2024: "part.parquet", 2025: "x.snappy"}.items():
        pl.DataFrame({"a": [year]}).write_parquet(root / f"year={year}" / name, mkdir=True)
    saved("a\n2026\n", "elsewhere/000001_0")
    (root / "year=2026").symlink_to(tmp_path / "elsewhere")
    (root / "year=2024" / "again.parquet").symlink_to(root / "year=2024" / "part.parquet")
    for name in ("_SUCCESS", ".part.crc", "_temporary/0.csv", "more.json"):
        saved("?", f"data/{name}")
    years = list(range(2023, 2027))
    assert read(root) == read(root / "year=*") == {"a": years, "year": years}
    assert open_table(root).notes == [f"Did not read 'more.json' in {root}."]
    saved("a\n2024\n", "data/year=2024/part.csv")
    with pytest.raises(InputError, match="one table saved twice"):
        read(root)


def test_files_that_type_a_column_differently_lose_no_digit(tmp_path):
    pl.DataFrame({"id": [2**53 + 1]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"id": [7.0, None]}).write_parquet(tmp_path / "b.parquet")
    assert read(tmp_path) == {"id": [2**53 + 1, 7, None]}


def test_totals_are_found_in_any_file_of_a_folder(saved, tmp_path, either_way):
    for name, last in {"1": ",7", "2": ",15.5", "3": "d,1"}.items():
        saved(f"shop,amount\na,1.5\nb,4\nc,10\n{last}\n", f"{name}.csv")
    with pytest.raises(InputError, match=r"line 5 of .*2\.csv, looks like totals"):
        read(tmp_path)
