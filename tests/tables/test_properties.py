import csv
import io
from contextlib import suppress
from datetime import datetime
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from baserate.errors import InputError
from baserate.tables import open_table
from baserate.tables.parsing import type_inference
from tests.tables.helpers import read, values

WORDS = st.text("abéü€ ,;|\t\"'\n", max_size=8).map(lambda word: f"x{word}x")
CENTS = st.integers(-(10**9), 10**9)
TIMES = st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)).map(
    lambda t: t.replace(microsecond=0)
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


@settings(max_examples=120)
@given(
    rows=st.lists(st.tuples(WORDS, st.none() | CENTS, TIMES), max_size=6),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]),
    marks=st.sampled_from([".", ",", ".,", ",.", ", "]),
    time_form=st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M:%S"]
    ),
    title=st.booleans(),
)
def test_any_saved_form_reads_back(
    path, rows, separator, line_end, encoding, marks, time_form, title
):
    rows = [("first", 125, datetime(2025, 1, 31)), *rows]
    swap = str.maketrans({".": marks[0], ",": marks[1:]})
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if line_end == "\r" else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([["Export"], []] * title + [["word", "amount", "time"]])
    for word, cents, time in rows:
        amount = "" if cents is None else f"{cents / 100:,.2f}".translate(swap)
        writer.writerow([word, amount, time.strftime(time_form)])
    path.write_bytes(text.getvalue().encode(encoding))
    assert read(path, needed=["word", "amount", "time"]) == {
        "word": [row[0] for row in rows],
        "amount": [row[1] and row[1] / 100 for row in rows],
        "time": [row[2] for row in rows],
    }


@settings(max_examples=300)
@given(st.text('a,"\n\r ', max_size=12))
@example('"a,",a\r\n"""",\n\n')
def test_rows_are_split_as_the_csv_module_splits_them(path, text):
    path.write_text("x,y\n" + "a,a\n" * 3 + text, newline="")
    with suppress(csv.Error):
        records = csv.reader(io.StringIO(text, newline=""), strict=True, skipinitialspace=True)
        rows = [[cell.strip() or None for cell in row] for row in records if "".join(row).strip()]
        if all(len(row) >= 2 and not any(row[2:]) for row in rows):
            found = read(path, skip_footer=0)
            assert list(zip(*found.values(), strict=True))[3:] == [tuple(row[:2]) for row in rows]
        else:
            with pytest.raises(InputError, match="should have 2 fields"):
                read(path, skip_footer=0)


@settings(max_examples=150)
@given(
    st.binary(max_size=30)
    | st.text('a10.,;-/"\n\r \0é', max_size=30).map(lambda s: f"a,b\n{s}".encode())
)
def test_any_bytes_give_a_table_or_a_message(path, content):
    path.write_bytes(content)
    with suppress(InputError):
        table = open_table(path)
        assert all(len(cells) == table.height for cells in values(table).values())


@settings(max_examples=100)
@given(
    st.lists(
        st.from_regex(r"-?[0-9]{1,4}([-/., ][0-9]{1,4}){0,2}%?", fullmatch=True),
        min_size=1,
        max_size=3,
    )
)
def test_no_written_cell_turns_blank(cells):
    assert None not in read({"x": cells})["x"]


STYLES = [
    *[["1", "20", "-3", "0"], ["0.5", "-1.25", "3"], ["0,5", "-1,25", "3"], ["007", "010"]],
    *[["web", "a b"], ["é"], ["true", "False"], ["2025-01-31"], ["01/02/2025", "3/4/2025"]],
    *[["13/02/2025 10:00", "1/2/2025 9:30"], ["1/13/25 4:05 PM"], ["3 Apr 2025"]],
]
STRAYS = [
    *["", " ", "NA", "nan", "inf", "00", "-07", "+5", " 07", "5 ", "1.234", "1,234", "2,5", "1.5"],
    *["x", " x", "x\t", "e\u0301", 'a"b', "a,b;c", "a\r\nb", "9" * 20, "02/13/2025", "25-01-31"],
]


@pytest.mark.parametrize("seed", range(20))
def test_a_cast_gives_what_the_census_does(seed, path, monkeypatch):
    """A small sample puts the stray cell of each column beyond it."""
    random = Random(seed)
    columns = [[f"c{n}", *random.choices(cells, k=14)] for n, cells in enumerate(STYLES)]
    for column in random.sample(columns, 4):
        column[random.randrange(7, 14)] = random.choice(STRAYS)
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = zip(*random.sample(columns, 6), strict=True)
        csv.writer(file, delimiter=random.choice(",;"), quoting=int(seed % 3 == 0)).writerows(rows)
    monkeypatch.setattr("baserate.tables.io.read.MEMORY_BYTES", seed % 2 * 10**6)
    monkeypatch.setattr(type_inference, "SAMPLE_ROWS", 6)
    quick = open_table(path)
    monkeypatch.setattr(type_inference, "_suggest", lambda *_: [])
    monkeypatch.setattr("baserate.tables.io.csv._parse", lambda *_: None)
    careful = open_table(path)
    assert values(quick) == values(careful)
    assert (quick.parse_errors.keys(), quick.place(13)) == (
        careful.parse_errors.keys(),
        careful.place(13),
    )
