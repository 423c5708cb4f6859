import json
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from baserate.workflow import fit
from tests.cli.program import app
from tests.workflow.cards import cards

FIT = "fit txns.csv --target fraud --time ts --entity customer --miss-cost amount --review-cost 5 --capacity 5/day --learner logistic -o out"  # noqa: E501


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    cards(4_000).write_csv(folder / "txns.csv")
    cards(500, seed=1).drop("fraud").write_csv(folder / "next.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, run(FIT + " --json")


@pytest.fixture(autouse=True)
def folder(fitted, monkeypatch):
    monkeypatch.chdir(fitted[0])
    return fitted[0]


def outputs(folder):
    return {path.name: path.read_bytes() for path in (folder / "out").iterdir()}


def test_fit_writes_three_files_and_prints_the_same_json(fitted, folder):
    written, printed = outputs(folder), json.loads(fitted[1].stdout)
    assert set(written) == {"model.baserate", "report.html", "report.json"}
    assert printed == json.loads(written["report.json"])
    assert (printed["rows"], printed["positives"]) == (4_000, cards(4_000)["fraud"].sum())
    assert {"value", "low", "high"} <= printed["metrics"]["roc_auc"].keys()


def test_the_command_in_the_report_reproduces_it(folder):
    before = outputs(folder)
    command = before["report.html"].decode().partition("<pre>baserate ")[2].partition("</pre>")[0]
    result = run(command)
    assert "Flag a row when probability × amount is above 5" in result.stdout
    assert outputs(folder) == before


@pytest.mark.parametrize("name", ["q.csv", "q.csv.gz", "q.parquet", "q.xlsx"])
def test_score_writes_the_format_that_the_name_asks_for(name):
    summary = json.loads(run(f"score out/model.baserate next.csv -o {name} --json").stdout)
    read = {"parquet": pl.read_parquet, "xlsx": pl.read_excel}.get(name[2:], pl.read_csv)
    queue = read(name)
    assert queue.columns[-7:-3] == ["probability", "flag", "expected_saving", "rank"]
    assert queue.columns[-3:] == ["reason_1", "reason_2", "reason_3"]
    assert (queue.height, queue["flag"].sum()) == (500, summary["flagged"])


def test_evaluate_compares_two_columns():
    result = run("evaluate txns.csv --target fraud --score amount --score distance_km --json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "'distance_km' is blank on line" in result.stderr
    result = run("evaluate txns.csv --target fraud --score amount --score attempts --json")
    assert json.loads(result.stdout)["comparison"]["second"] == "attempts"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FIT.replace("fraud", "fruad"), "Did you mean 'fraud'"),
        (FIT.replace("txns", "absent"), "absent.csv"),
        (FIT.replace("5/day", "plenty"), "capacity 'plenty'"),
        (FIT.replace("-o out", "-o next.csv"), "next.csv is no writable folder"),
        ("score out/model.baserate next.csv -o next.csv", "would overwrite"),
        ("score out/model.baserate next.csv -o out/queue.doc", "queue.doc"),
        ("score txns.csv next.csv -o out/queue.csv", "not a baserate model"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_no_output(command, message, folder):
    before = outputs(folder)
    result = run(command)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert result.stderr.count("Error") == 1
    assert outputs(folder) == before


def test_an_interruption_leaves_the_earlier_outputs(folder, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    before = outputs(folder)
    monkeypatch.setattr(fit.Model, "save", interrupt)
    assert run(FIT + " --seed 1").exit_code == 130
    assert outputs(folder) == before


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "baserate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"sklearn", "numba", "numpy", "polars", "matplotlib"})


@pytest.mark.parametrize(
    ("twice", "said"),
    [
        ("--entity a --entity b", "--history"),
        ("--time a --time=b", "--time"),
        ("-o a -o b", "Keep"),
    ],
)
def test_an_option_that_takes_one_value_is_given_once(twice, said):
    result = CliRunner().invoke(app, ["fit", "absent.csv", "--target", "y", *twice.split()])
    assert result.exit_code == 2
    assert "2 times" in result.output
    assert said in result.output
