import errno
import os
import signal
import subprocess
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest

from baserate.errors import InputError
from baserate.options.reading import Reading
from baserate.tables import atomic_path, check_output, open_table, role, write_table
from baserate.tables.io import excel
from tests.tables.helpers import read

FRAME = pl.DataFrame(
    {
        "id": ["007", "008"],
        "big": [2**60 + 1, 1],
        "x": [-1.5, float("inf")],
        "when": [datetime(2025, 1, 31, 4, 5, 6), None],
        "flag": [True, False],
    }
)


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.csv.gz", "t.tsv.gz", "t.parquet", "t.xlsx"])
def test_round_trip(name, tmp_path):
    write_table(FRAME.lazy(), tmp_path / "new" / name)
    assert read(tmp_path / "new" / name) == FRAME.to_dict(as_series=False)
    assert [path.name for path in (tmp_path / "new").iterdir()] == [name]


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "-5", "-1.234,5", "-", "a=b", None]
    frame = pl.DataFrame({"=name": cells, "level": pl.Series(cells, dtype=pl.Categorical), "n": -1})
    write_table(frame, tmp_path / "t.csv")
    written = pl.read_csv(tmp_path / "t.csv")
    right = ["'" + cell for cell in cells[:6]] + cells[6:]
    assert written.to_dict(as_series=False) == {"'=name": right, "level": right, "n": [-1] * 11}


def test_only_columns_of_values_are_spared_the_search_for_formulas(saved, tmp_path):
    table = open_table(saved("a,b,c\n-1.5,=1,1\n-2,x,2\n-,y,=3\n"))
    write_table(
        table.as_written().drop(role.ROW),
        tmp_path / "t.csv",
        non_text_columns=table.non_text_columns,
    )
    assert table.non_text_columns == ["a"]
    assert (tmp_path / "t.csv").read_text() == "a,b,c\n-1.5,'=1,1\n-2,x,2\n-,y,'=3\n"


def test_a_formula_that_stands_for_a_blank_stays_text(saved, tmp_path):
    path = saved("a,b\n-1.5,1\n=NA(),-999\n")
    table = open_table(path, Reading(missing=("=NA()",)))
    write_table(
        table.as_written().drop(role.ROW),
        tmp_path / "t.csv",
        non_text_columns=table.non_text_columns,
    )
    assert (tmp_path / "t.csv").read_text() == "a,b\n-1.5,1\n'=NA(),-999\n"
    assert open_table(path, Reading(missing=("-999",))).non_text_columns == ["b"]


def test_a_sheet_holds_no_formula_or_link(tmp_path):
    frame = pl.DataFrame({"=a": ["=1+1", "{=A1}", "mailto:x"], "n": -1, "old": date(1850, 1, 1)})
    write_table(frame, tmp_path / "t.xlsx")
    sheet = zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in sheet
    assert "hyperlink" not in sheet
    assert "<v>-1</v>" in sheet
    assert read(tmp_path / "t.xlsx") == frame.to_dict(as_series=False)


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (pl.select(n=pl.int_range(excel.XLSX_ROWS + 1)), "t.xlsx", "1,048,575 rows"),
        (pl.DataFrame({"a": ["x" * 40_000]}), "t.xlsx", "32,767 characters"),
        (pl.DataFrame({"a": [[1]]}), "t.csv", "needs a .parquet"),
        (FRAME, "t.json", "names no format"),
    ],
)
def test_limits(frame, name, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_table(frame, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_output_is_never_an_input(saved, tmp_path):
    source = saved("a\n1\n", "data/in.csv")
    (link := tmp_path / "link.csv").symlink_to(source)
    for output, given in [
        (link, source),
        (source, tmp_path / "data/*.csv"),
        (tmp_path / "data/new.csv", tmp_path / "data"),
        (tmp_path / "data/new.csv", tmp_path / "data/*.csv"),
    ]:
        with pytest.raises(InputError, match="would overwrite or join the input"):
            check_output(output, [FRAME, None, given])
    assert check_output(tmp_path / "data/report.html", [tmp_path / "data"]).name == "report.html"


def test_unwritable_outputs(saved, tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="no writable folder"):
        check_output(saved("a") / "out.csv")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(FRAME, tmp_path / ("x" * 300 + ".csv"))


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (OSError(errno.ENOSPC, "No space left"), InputError),
    ],
)
def test_earlier_outputs_survive(fault, raised, saved, tmp_path):
    old = saved("old", "a.csv")
    with pytest.raises(raised), atomic_path(old, tmp_path / "new" / "b.csv") as drafts:
        drafts[0].write_text("new")
        raise fault
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


@pytest.mark.parametrize("failing", range(5))
def test_several_outputs_arrive_together_or_not_at_all(failing, saved, tmp_path, monkeypatch):
    outputs = [saved("old", "a"), tmp_path / "b", saved("old", "c")]
    replace, calls = Path.replace, iter(range(100))

    def interrupted(path, target):
        if next(calls) == failing:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    right = {"a": "new", "b": "new", "c": "new"}
    try:
        with atomic_path(*outputs) as drafts:
            for draft in drafts:
                draft.write_text("new")
    except KeyboardInterrupt:
        right = {"a": "old", "c": "old"}
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == right


FULL_DISK = """
import resource, sys, polars as pl
from baserate.errors import InputError
from baserate.tables import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for name in sys.argv[1:]:
    try:
        write_table(pl.select(x=pl.int_range(5000) / 7), name)
    except InputError as error:
        print(error)
"""


ASCII_LOCALE = """
import sys
from baserate.tables import open_table, write_table
for path in sys.argv[1:]:
    write_table({"a": [1]}, path)
    print(ascii(open_table(path).place(0).encode()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere paths are always UTF-8")
def test_accents_in_a_path_under_an_ascii_locale(tmp_path):
    settings = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", ASCII_LOCALE, "é.csv".encode(), "é.parquet".encode()]
    run = subprocess.run(command, capture_output=True, text=True, env=settings, cwd=tmp_path)
    assert (run.stderr, run.stdout.count(r"of \xc3\xa9.")) == ("", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk(saved, tmp_path):
    outputs = [saved("old", name) for name in ("t.csv", "t.csv.gz", "t.parquet", "t.xlsx")]
    run = subprocess.run(
        [sys.executable, "-Bc", FULL_DISK, *outputs], capture_output=True, text=True
    )
    assert (run.stderr, run.stdout.count("Cannot write")) == ("", 4)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 4


TERMINATED = """
import os, signal
from baserate.cli.process import main
os.fsync = lambda file: signal.raise_signal(signal.SIGTERM)  # The draft is written by then.
main()
"""


def test_a_terminated_command_leaves_no_draft(saved, tmp_path):
    table, output = saved("x,y\n1,0\n2,0\n3,0\n4,1\n", "t.csv"), saved("old", "out.csv")
    words = ["resample", table, "--target", "y", "--method", "random-under", "-o", output]
    run = subprocess.run([sys.executable, "-c", TERMINATED, *words], capture_output=True)
    assert run.returncode == 128 + signal.SIGTERM, run.stderr
    assert (set(tmp_path.iterdir()), output.read_text()) == ({table, output}, "old")
