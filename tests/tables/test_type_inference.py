import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import open_table, type_columns
from baserate.tables.parsing import type_inference
from tests.tables.helpers import read, values


def column(*cells, **reading):
    return read({"x": list(cells)}, needed=["x"], **reading)["x"]


@pytest.mark.parametrize(
    ("cells", "right"),
    [
        (["1,234.5", "12", "12,34,567.25"], [1234.5, 12, 1234567.25]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1\u00a0234,5", "1 000"], [1234.5, 1000]),
        (["1'234.50", "CHF 7"], [1234.5, 7]),
        (["$1.5", "-$2", "$-3", "($4.00)", "$5-"], [1.5, -2, -3, -4, -5]),
        (["12,5 €", "−1 €", "3 €"], [12.5, -1, 3]),
        (["12.5%", "50 %"], [0.125, 0.5]),
        (["1,5E-3", "-2,0e+2"], [0.0015, -200]),
        (["1", "?", "N/A", "#DIV/0!", "NA", " ", "nan", "-"], [1] + [None] * 7),
        (["1.5", "inf", "-Infinity"], [1.5, float("inf"), float("-inf")]),
        (["9007199254740993", "1,000,000"], [9007199254740993, 1_000_000]),
        (["TRUE", "false", " True", "?"], [True, False, True, None]),
        (["NA", " DE ", "", "e\u0301"], ["NA", "DE", None, "é"]),
        (["NA", "NA"], ["NA", "NA"]),
        (["01234", "90210"], ["01234", "90210"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["10.0.0.1", "192.168.100.200"], ["10.0.0.1", "192.168.100.200"]),
    ],
)
def test_cells(cells, right):
    assert column(*cells) == right


@pytest.mark.parametrize(
    "written",
    [
        "2025-04-23",
        "2025/4/23",
        "23/04/2025",
        "4/23/25",
        "23.4.2025",
        "23 Apr 2025",
        "23-APR-25",
        "April 23rd, 2025",
        "Wed, 23 April 2025",
    ],
)
def test_dates(written):
    assert column(written, "n/a") == [date(2025, 4, 23), None]


@pytest.mark.parametrize(
    "written",
    [
        "2025-04-23 16:05",
        "2025-04-23T16:05:00.000",
        "2025-04-23T16:05:00Z",
        "2025-04-23T18:05:00+02:00",
        "4/23/2025 4:05 PM",
        "23 Apr 2025 10:35:00 -0530",
        "2025-04-23 16:05:00 UTC",
    ],
)
def test_times(written):
    assert column(written, time_zone="UTC") == [datetime(2025, 4, 23, 16, 5)]


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%Y %H:%M",
        "%d.%m.%y",
        "%m/%d/%y %I:%M:%S %p",
        "%d %b %Y",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M%p",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%Y/%m/%dT%H:%M:%S.25Z",
        "%d %b %Y %H:%M:%S GMT-0530",
    ],
)
def test_dates_written_alike_need_no_census_and_read_as_by_one(form, monkeypatch):
    times = [datetime(2025, 6, 1)] * 1000 + [
        datetime(1970 + 2 * n, 1 + n % 12, 28, n % 24, n) for n in range(49)
    ]
    frame, reading = {"x": [time.strftime(form) for time in times]}, Reading(time_zone="Asia/Tokyo")
    with monkeypatch.context() as patched:
        patched.setattr(type_inference.Diagnosis, "inferred_type", None)
        quick = open_table(frame, reading)
    monkeypatch.setattr(type_inference, "_suggest", lambda *_: [])
    careful = open_table(frame, reading)
    assert (values(quick), quick.kinds) == (values(careful), careful.kinds)


def test_short_years_run_from_1969_to_2068():
    assert column("31/12/68", "13/01/69") == [date(2068, 12, 31), date(1969, 1, 13)]
    assert column("13/01/69") == [date(1969, 1, 13)]


def test_noon_and_midnight_and_mixed_forms():
    cells = ["1/13/2025 12:30 AM", "1/13/2025 12:30:01.25 PM", "2025-01-14"]
    assert column(*cells) == [
        datetime(2025, 1, 13, 0, 30),
        datetime(2025, 1, 13, 12, 30, 1, 250_000),
        datetime(2025, 1, 14),
    ]


def test_time_zones():
    mixed = ["2025-07-01T12:00:00Z", "2025-07-01 12:00:00"]
    with pytest.raises(InputError, match=r"row 1 .*--time-zone"):
        column(*mixed)
    assert [t.hour for t in column(*mixed, time_zone="Europe/Berlin")] == [14, 12]
    aware = datetime(2025, 1, 1, 12, tzinfo=UTC)
    assert column(aware, time_zone="Asia/Tokyo") == [datetime(2025, 1, 1, 21)]


@pytest.mark.parametrize(
    ("cells", "message", "option", "right"),
    [
        (
            ["01/01/2025", "03/04/2025"],
            "'03/04/2025' at line 3 .*--date-order dmy or mdy",
            {"date_order": "mdy"},
            date(2025, 3, 4),
        ),
        (["25-03-04"], "--date-order dmy or ymd", {"date_order": "ymd"}, date(2025, 3, 4)),
        (
            ["13/01/2025", "14/01/2025", "01/15/2025"],
            "line 4 .*no date in the order dmy",
            {"text": "x"},
            "01/15/2025",
        ),
        (
            ["2025-01-01", "2025-01-02", "2025-02-30"],
            "line 4 .*no date",
            {"missing": "2025-02-30"},
            None,
        ),
        (["12", "1.234"], "'1.234' at line 3 .*--decimal", {"decimal": "comma"}, 1234),
        (["12", "1,234"], "--decimal", {"decimal": ","}, 1.234),
        (
            ["1", "2", "3", "many"],
            "'many' at line 5 .*--missing.*--text",
            {"missing": "MANY"},
            None,
        ),
        (
            ["0.5", "627.5", "2.666.666.667"],
            "line 4 .*decimal point",
            {"text": "X"},
            "2.666.666.667",
        ),
        (["1.5", "2.5", "3.5", "low", "high"], "line 5 ", {"missing": ["low", "high"]}, None),
        (["$1", "€2"], "one currency", {"text": "x"}, "€2"),
        ([f"{n}.5 kg" for n in range(30)], "with a unit", {"text": "x"}, "29.5 kg"),
    ],
)
def test_doubt_names_the_line_and_the_option(cells, message, option, right, saved, either_way):
    path = saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    with pytest.raises(InputError, match=message):
        open_table(path, needed=["x"])
    unneeded = open_table(path, needed=["y"])
    assert unneeded.notes == [unneeded.parse_errors["x"]]
    assert values(unneeded)["x"] == cells
    assert read(path, needed=["x"], **option)["x"][-1] == right


def test_one_column_settles_another(saved):
    path = saved("a;b;c;d\n1.234;0,5;03/04/2025;13/04/2025\n")
    assert read(path) == {
        "a": [1234],
        "b": [0.5],
        "c": [date(2025, 4, 3)],
        "d": [date(2025, 4, 13)],
    }
    assert read(saved('a,b\n"1,234",0.5\n'))["a"] == [1234]


def test_bands_are_text_with_a_note():
    table = open_table({"x": ["1", "1", "2 to 4", "more than 4", "none"]})
    assert values(table)["x"][-1] == "none"
    assert not table.parse_errors
    assert "mixes numbers and words" in table.notes[0]


def test_missing_applies_to_numbers_and_categories():
    frame = pl.DataFrame({"n": [1, -999], "f": [-999.0, 0.5], "c": ["x", "Unknown"]})
    frame = frame.with_columns(pl.col("c").cast(pl.Categorical))
    assert read(frame, missing=[-999, "unknown"]) == {
        "n": [1, None],
        "f": [None, 0.5],
        "c": ["x", None],
    }


def test_cells_far_below_the_first_rows(saved, either_way):
    head = "whole,real,zip,late,word,flag,gap\n" + "1,0.5,12345,,unknown,true,1\n" * 1500
    rest = "".join(f"2.5,0.5,01234,2025-01-31,{n}.5,true,NULL\n" for n in range(50))
    table = open_table(saved(head + rest + "1,oops,1,,1,false,1\n"))
    found = values(table)
    assert (found["whole"][-2], found["zip"][-2], found["gap"][-2]) == (2.5, "01234", None)
    assert found["late"][-2] == date(2025, 1, 31)
    assert "'oops' at line 1,552" in table.parse_errors["real"]
    assert "'unknown' at line 2 " in table.parse_errors["word"]
    assert set(table.parse_errors) == {"real", "word"}


def test_a_column_that_starts_with_spaces_is_no_text():
    assert column(*[" "] * 1200, "1,5")[-2:] == [None, 1.5]
    assert column(" ", "true") == [None, True]


def test_the_next_file_is_read_like_the_first(saved, either_way):
    first = "code;amount;day;flag;spare\nA1;1.234,5;13/04/2025;true;\nB;2;01/01/2025;false;\n"
    kinds = json.loads(json.dumps(open_table(saved(first)).kinds))
    assert kinds["amount"] == {"type": "number", "decimal": ","}
    short = saved("Title\nDay;CODE;amount;flag;spare\n03/04/2025;12;1.234;1;7\n", "next.csv")
    assert values(open_table(short, kinds=kinds, needed=list(kinds))) == {
        "Day": [date(2025, 4, 3)],
        "CODE": ["12"],
        "amount": [1234],
        "flag": [True],
        "spare": [7],
    }
    for name, cell in [("amount", "high"), ("day", "7"), ("flag", "maybe")]:
        with pytest.raises(InputError, match=f"'{cell}' at line 2"):
            open_table(saved(f"{name}\n{cell}\n", "bad.csv"), kinds=kinds, needed=[name])


def test_expected_kinds_in_a_frame():
    frame = {"code": [7.0, None], "n": ["007", "NA"], "blank": [None, None], "d": [None, None]}
    kinds = {"code": "text", "n": "number", "blank": "number", "d": "date"}
    table = open_table(frame, kinds=kinds)
    assert values(table) == {
        "code": ["7", None],
        "n": [7, None],
        "blank": [None] * 2,
        "d": [None] * 2,
    }
    assert {name: kind["type"] for name, kind in table.kinds.items()} == kinds


@pytest.mark.parametrize(
    "kind",
    [
        "colour",
        {"type": "number", "decimal": ";"},
        {"typo": 1},
        7,
        {"type": "date", "time_zone": "Mars"},
    ],
)
def test_a_damaged_kind_is_refused(kind):
    with pytest.raises(InputError, match="no kind of column"):
        open_table({"x": [1]}, kinds={"x": kind})


def test_types_that_only_frames_have():
    table = open_table({"money": [Decimal("1.50")], "tags": [["a"]], "nan": [float("nan")]})
    assert values(table) == {"money": [1.5], "tags": [["a"]], "nan": [None]}
    assert list(table.parse_errors) == ["tags"]


@pytest.mark.parametrize(
    "option", ["encoding", "separator", "decimal", "date_order", "time_zone", "skip_footer"]
)
def test_bad_options(option):
    with pytest.raises(InputError, match=option.replace("_", "-")):
        Reading(**{option: "nonsense"})


def test_a_frame_is_typed_as_a_table_is_and_its_kinds_are_replayed():
    cells = {"amount": ["1,234.50", "?"], "day": ["13/04/2025", None], "zip": ["01", "02"]}
    typed = type_columns(frame := pl.DataFrame(cells | {"n": [1, 2], "flag": ["true", "False"]}))
    assert typed.frame.to_dict(as_series=False) == values(table := open_table(frame))
    assert typed.kinds == table.kinds
    assert type_columns(typed.frame, typed.kinds).frame is typed.frame
    later = pl.DataFrame({"amount": ["1,234"], "day": ["03/04/2025"], "zip": ["7"], "n": ["x"]})
    replayed = type_columns(later, typed.kinds)
    assert replayed.frame.row(0) == (1234, date(2025, 4, 3), "7", "x")
    assert list(replayed.parse_errors) == ["n"]


ICD = [f"{250 + n % 90}.{n % 7:02}" for n in range(600)]
MEASURED = [f"{n * 1.37:.2f}" for n in range(600)]


@pytest.mark.parametrize(
    "cells",
    [
        [f"50060e80071234{n % 6:02}" for n in range(20)],
        ["123456", "7012e3", "1"],
        ["250.01", "401.9", "V45"],
        [*ICD, *["V45", "V58.6", "E849", "V10", "V57", "E885", "V15"] * 2],
        ["9.3", "10.1", "9.3.1", "9.3"],
        ["0", "1", "2", "3", "4+"] * 30 + ["0"] * 900,
        [*map(str, range(18, 90)), "90+", "90+"],
        [*map(str, range(536000, 536200)), "C536379", "C536383", "85123A"],
    ],
    ids=lambda cells: cells[-1],
)
def test_codes_are_text_even_where_most_look_like_numbers(cells):
    assert column(*cells) == cells


@pytest.mark.parametrize(
    "strays", [["oops"], ["V45"], ["E01"] * 9, ["1.2.5"], ["<0.01", "<0.05"], ["1e999"]], ids=str
)
def test_a_measurement_with_a_stray_cell_is_an_error(strays):
    with pytest.raises(InputError, match=f"'{strays[0]}' at row 600"):
        column(*MEASURED, *strays)


def test_long_whole_numbers_keep_every_digit():
    accounts = [10**30 + 1, 10**30 + 2]
    for dtype in (pl.Int128, pl.Decimal(38, 0)):
        frame = pl.DataFrame({"long": accounts, "short": [2**53 + 1, 7]}).cast(dtype)
        right = {"long": list(map(str, accounts)), "short": [2**53 + 1, 7]}
        assert read(frame) == type_columns(frame).frame.to_dict(as_series=False) == right


@pytest.mark.parametrize("words", [("Y", "n"), ("t", "F"), ("yes", "No"), ("1", "0")])
def test_any_truth_words_fill_a_column_that_was_boolean_or_a_number(words):
    table = open_table({"a": words, "b": words}, kinds={"a": "boolean", "b": "number"})
    assert values(table) == {"a": [True, False], "b": [1, 0]}


def test_durations_as_pandas_and_iso_write_them():
    waits = [timedelta(seconds=-1.5), timedelta(hours=25), None]
    assert column("-1 days +23:59:58.500000", "1 days 01:00:00", "NaT") == waits
    assert column("-PT1.5S", "P1DT1H", "") == waits
    assert column("PT", "P1D") == ["PT", "P1D"]


def test_a_filler_can_be_named_for_one_column():
    frame = {"who": [0, 7], "n": [0, 5], "day": [date(1970, 1, 1), date(2025, 1, 1)]}
    found = values(open_table(frame, Reading(missing=["WHO=0", "day=1970-01-01"]), text=["who"]))
    assert found == {"who": [None, "7"], "n": [0, 5], "day": [None, date(2025, 1, 1)]}


def test_a_short_year_that_may_come_first_is_never_guessed():
    week = [f"24/07/{day} 10:00" for day in range(13, 20)]
    with pytest.raises(InputError, match="--date-order dmy or ymd"):
        column(*week)
    trained = open_table({"x": week}, Reading(date_order="ymd"))
    assert values(open_table({"x": week[:1]}, kinds=trained.kinds))["x"] == [
        datetime(2024, 7, 13, 10)
    ]
    assert open_table({"x": week[:1]}, kinds={"x": "date"}).parse_errors
    days = open_table({"x": ["13/07/24", "14/07/24"]}, kinds={"x": "date"})
    assert values(days)["x"] == [date(2024, 7, 13), date(2024, 7, 14)]
