import gzip

import polars as pl
import pytest

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import collect, open_table, role, write_table
from baserate.tables.io import csv
from tests.tables.helpers import read, values

CLEAN = "id,city,amount,fraud\n007,Zürich,1.5,0\n008,NA,20.25,1\n009,Besançon,,0\n"
RIGHT = {
    "id": ["007", "008", "009"],
    "city": ["Zürich", "NA", "Besançon"],
    "amount": [1.5, 20.25, None],
    "fraud": [0, 1, 0],
}
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=~\n" + CLEAN.replace(",", "~"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2),
    "no last line end": CLEAN.rstrip(),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "blank end": CLEAN + "\n\n",
    "bare separators": CLEAN + ",,,\n, , ,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header": HEADER + ",\n" + BODY,
    "spaces": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "titles": "Fraud; by city\nExported,today\n\n" + CLEAN,
    "comments": "# one, two, three, four, five\n" + CLEAN,
    "padded title": "fraud,,,\n" + CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-le": CLEAN.encode("utf-16-le"),
    "utf-16-be": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(form, saved, either_way):
    path = saved(FORMS[form])
    assert read(path, needed=["FRAUD "]) == RIGHT
    assert read(path) == RIGHT


def test_wanted_names_tell_the_header_from_a_row_of_group_names(saved):
    table = open_table(saved("key,place,money,outcome\n" + CLEAN), needed=["fraud"])
    assert values(table) == RIGHT
    assert "starts on line 2" in table.notes[0]


def test_a_value_that_matches_a_wanted_name_is_no_header(saved):
    table = open_table(saved("kind,label\na,legit\nb,fraud\nc,legit\nd,fraud\n"), needed=["fraud"])
    assert (table.columns, table.height) == (["kind", "label"], 4)


def test_a_file_without_a_header_needs_its_option(saved):
    path = saved("0.5,-1.25,'-1'\n,,'1'\n".encode("utf-8-sig"))
    with pytest.raises(InputError, match=r"Line 1 .*--no-header"):
        open_table(path, needed=["2"])
    assert open_table(path, Reading(no_header=True)).column("column_1") == "1"
    assert read(path, no_header=True) == {
        "0": [0.5, None],
        "1": [-1.25, None],
        "2": ["'-1'", "'1'"],
    }


def test_quotes(saved, either_way):
    regular = saved('a,b\n"x, ""y""",1\n')
    assert read(regular)["a"] == ['x, "y"']
    assert read(saved('a,b\n5" tv,1\n"two\nlines",2\n'))["a"] == ['5" tv', "two\nlines"]


def test_other_encodings_and_separators_by_option(saved):
    path = saved("Жил:n\nШиши:1\n".encode("koi8-r"))
    assert read(path, encoding="koi8-r", separator=":") == {"Жил": ["Шиши"], "n": [1]}


def test_an_accent_far_into_a_cp1252_file(saved):
    path = saved(("a,b\n" + "plain text,1\n" * 50_000 + "café,2\n").encode("cp1252"))
    assert read(path)["a"][-1] == "café"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (HEADER, "no rows of data"),
        (CLEAN + "010,Bern", r"Line 5 .* 4 fields, and has 2.*--skip-footer"),
        (CLEAN + "010,Bern,1,5,0\n" + BODY, r"Line 5 .* 4 fields, and has 5"),
        (CLEAN + "010,Bern,1,5,0\n011,Bern,1\n", r"Line 5 .* has 5"),
        (CLEAN + '010,"Bern,1,0\n' + BODY, r"unclosed quote on line 5"),
        ("a,b,a\n1,2,3\n", "2 columns called 'a'"),
        ("a,__baserate_row\n1,2\n", "reserved name"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PAR1\x15 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "no workbook"),
        (",".join(f"c{i}" for i in range(20_001)) + "\n", "limit is 20,000"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_faults_name_their_cause(content, message, saved, either_way):
    with pytest.raises(InputError, match=message):
        open_table(saved(content))


@pytest.mark.parametrize("end", ['"2","', '"', '"2","\n'])
def test_a_file_cut_after_an_opening_quote(end, saved, capfd):
    with pytest.raises(InputError, match="unclosed quote on line 202"):
        open_table(saved('"a","b"\n' + '"1","0.5"\n' * 200 + end))
    assert not capfd.readouterr().err


def test_a_file_of_one_endless_line_is_refused_unread(saved):
    with pytest.raises(InputError, match=r"Line 1 .* longer than 16 MiB"):
        open_table(saved("1," * (csv.LONGEST_LINE // 2 + 1)))


def test_a_repeated_name_is_a_note_where_only_other_columns_matter(saved):
    path = saved("a,b,a\n1,2,3\n")
    table = open_table(path, needed=["b"], only_named=True)
    assert values(table) == {"a (column 0)": [1], "b": [2], "a (column 2)": [3]}
    assert "2 columns called 'a'" in table.notes[0]
    with pytest.raises(InputError, match="2 columns called 'a'"):
        open_table(path, kinds={"A": "number"}, only_named=True)


def test_a_missing_file_and_a_missing_column(saved, tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        open_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match=r"'frod' for --target .*'city'.*Did you mean 'fraud'"):
        open_table(saved(CLEAN)).column("frod", "target")


@pytest.mark.parametrize("footer", ["Total,,15.5", "Total,x,15.5", ",,15.5"])
def test_a_totals_row_must_be_settled(footer, saved, either_way):
    path = saved(f"shop,kind,amount\na,x,1.5\nb,x,4\nc,y,10\n{footer}\n")
    with pytest.raises(InputError, match=r"line 5 .*--skip-footer 1"):
        open_table(path)
    assert read(path, skip_footer=1)["amount"] == [1.5, 4, 10]
    assert read(path, skip_footer=0)["amount"] == [1.5, 4, 10, 15.5]


@pytest.mark.parametrize("last", ["Total,x,7", "d,,7", "d,x,15.5"])
def test_an_ordinary_last_row_is_a_case(last, saved):
    assert open_table(saved(f"shop,kind,amount\na,x,1.5\nb,x,4\nc,y,10\n{last}\n")).height == 4


def test_lines_are_counted_as_an_editor_counts_them(saved, either_way):
    table = open_table(saved('Title\n\na,b\n"x\ny",1\n\nz,2\nw,3\n'))
    assert [table.place(row).split()[1] for row in range(3)] == ["4", "7", "8"]


def test_as_written_keeps_the_cells(saved, either_way):
    table = open_table(saved("id;amount;day\n007;1.234,50;31.01.2025\n"), Reading())
    assert collect(table.as_written()).row(0) == ("007", "1.234,50", "31.01.2025", 0)
    assert collect(table.as_written(typed=True)).row(0)[:2] == ("007", 1234.5)
    assert collect(table.rows).columns == ["id", "amount", "day", role.ROW]


def test_names_that_mean_something_to_polars_or_to_the_census(saved):
    names = ["self", "cell", "point", "len", "literal", "index", "a*", "[x]"]
    path = saved(";".join(names) + "\n" + ";".join(["1,5"] * 7 + ["2"]) + "\n", "odd [1]*.csv")
    assert read(path) == {name: [1.5] for name in names} | {"[x]": [2]}


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_names_that_polars_takes_for_patterns(name, tmp_path, either_way):
    frame = pl.DataFrame({"a": [1], "*": ["1,5"], "^a$": ["x"]})
    write_table(frame.lazy(), tmp_path / name)
    for source in (tmp_path / name, frame, frame.lazy(), frame.to_pandas()):
        table = open_table(source, needed=["*"])
        assert [values(table)[table.column(n)] for n in frame.columns] == [[1], [1.5], ["x"]]
        write_table(table.as_written().drop(role.ROW), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_text() == 'a,*,^a$\n1,"1,5",x\n'


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("007,a,x", ("007", "a", "x")),
        ("00,a,x", ("00", "a", "x")),
        (" 07,a,x", ("07", "a", "x")),
        ('"07","a",x', ("07", "a", "x")),
        ("2.5,a,x", (2.5, "a", "x")),
        ('0,"a, b",""', (0, "a, b", None)),
        ("-1,a\t, x", (-1, "a", "x")),
        ('1,"a ","x\n"', (1, "a", "x")),
        ("NA,e\u0301,x\u00a0", (None, "é", "x")),
    ],
)
def test_what_only_a_late_row_shows(line, right, saved, either_way):
    path = saved("n,word,key\n" + "10,a,x\n" * 1100 + line + "\n10,a,x\n")
    assert collect(open_table(path, text=["key"]).rows).row(-2) == (*right, 1100)


def test_a_start_that_looks_like_zlib(saved, either_way):
    assert read(saved("x^2,y\nx^3,1\n")) == {"x^2": ["x^3"], "y": [1]}


def test_a_point_far_down_among_decimal_commas_is_no_decimal_mark(saved, either_way):
    path = saved("day;a;b\n" + "31.01.2025;0,5;0,25\n" * 200 + "31.01.2025;1.234;1234\n")
    found = read(path)
    assert (found["a"][-2:], found["b"][-2:]) == ([0.5, 1234], [0.25, 1234])


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_short_row_is_found_among_quoted_separators_and_line_ends(line_end, saved, either_way):
    rows = ["a,b"] + [f'"{"x," * (n % 70)}{line_end * (n % 3)}""y",{n}' for n in range(400)]
    path = saved(line_end.join(rows))
    assert open_table(path).place(332).startswith("line 665 ")
    assert read(path)["b"] == list(range(400))
    rows[333] = '"x,y"'
    with pytest.raises(InputError, match="Line 665 "):
        open_table(saved(line_end.join(rows)))
