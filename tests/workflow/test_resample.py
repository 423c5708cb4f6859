"""`resample`, from Python and from the command line."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import baserate as br
from baserate.errors import InputError
from baserate.sampling import SAMPLERS, SMOTE, EditedNearestNeighbours, TomekLinks, changes
from baserate.tables import SYNTHETIC
from tests.cli.program import app


@pytest.fixture
def table(blobs):
    X, y = blobs
    return pl.DataFrame(
        {
            "id": [f"{i:04}" for i in range(120)],
            "a": [f"{value:.3f}" for value in X[:, 0]],
            "b": [f"{value:.3f}" for value in X[:, 1]],
            "card": np.where(X[:, 0] > 0, "yes", "no"),
            "day": [f"{13 + i % 15}/03/2024" for i in range(120)],
            "fraud": np.array(["legit", "fraud"])[y],
        }
    )


@pytest.fixture
def run(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.write_csv("in.csv")
    return lambda line: CliRunner().invoke(app, line.split())


def written(path="out.csv"):
    return pl.read_csv(path, infer_schema=False)


def test_real_rows_stay_as_written_and_new_rows_are_marked(run, table):
    result = run("resample in.csv --target fraud --method smote -o out.csv --origin --json")
    assert json.loads(result.stdout)["classes"] == {
        "legit": {"before": 100, "removed": 0, "added": 0, "after": 100},
        "fraud": {"before": 20, "removed": 0, "added": 80, "after": 100},
    }
    out = written()
    assert_frame_equal(out[:120].select(table.columns), table)
    assert out[SYNTHETIC].to_list() == ["0"] * 120 + ["1"] * 80
    made = out[120:]
    seed, partner = (table[made[f"baserate_{n}"].cast(int)] for n in ("source", "partner"))
    start, end = seed["a"].cast(float), partner["a"].cast(float)
    between = start + made["baserate_step"].cast(float) * (end - start)
    np.testing.assert_allclose(made["a"].cast(float), between)
    assert_frame_equal(made["id", "day", "fraud"], seed["id", "day", "fraud"])
    assert set(made["card"]) <= {"yes", "no"}


@pytest.mark.parametrize("method", ["smote", "random-over"])
def test_fit_and_evaluate_refuse_new_rows_and_repeats(run, method):
    run(f"resample in.csv --target fraud --method {method} -o out.csv")
    run("resample out.csv --target fraud --method tomek -o again.parquet")
    for line in ("fit out.csv -o model", "evaluate again.parquet --score a"):
        result = run(line + " --target fraud")
        assert result.exit_code == 2 and "made by resampling" in result.stderr


def test_the_command_removes_what_the_class_removes(run, table):
    result = run(
        "resample in.csv --target fraud --method tomek --ignore card --ignore day -o out.csv"
    )
    kept = TomekLinks().resample(table["a", "b"].cast(pl.Float64), table["fraud"]).origin.source
    assert_frame_equal(written().drop(SYNTHETIC), table[kept])
    assert "Before" in result.stdout and str(len(kept) - 20) in result.stdout


@pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")
@pytest.mark.parametrize("method", [name for name in SAMPLERS if name != "instance-hardness"])
def test_every_method_runs_and_its_counts_are_the_tables(method, table):
    result = br.resample(table, target="fraud", method=method)
    counts = {name: c["after"] for name, c in result.report.to_dict()["classes"].items()}
    assert counts == dict(result.table["fraud"].value_counts().rows())


def test_a_chain_with_settings_and_a_report(run):
    result = run(
        "resample in.csv --target fraud --method smote --method enn --ratio 50% --neighbors 2 "
        "--param kind_sel=mode --scale robust --by card -o out.xlsx --report report.html"
    )
    assert result.exit_code == 0
    with open("report.html") as page:  # noqa: PTH123
        html = page.read()
    assert "fraud: 30 added" in html and "k_neighbors=2" in html and "slices of card" in html


def test_a_parameter_can_name_its_step(table):
    result = br.resample(
        table,
        target="fraud",
        method=["smote", "under"],
        ratio=0.5,
        param="smote__sampling_strategy=0.3",
    )
    assert dict(result.table["fraud"].value_counts().rows()) == {"fraud": 30, "legit": 60}


def test_repeats_stay_as_written_beside_synthetic_rows(run, table):
    run(
        "resample in.csv --target fraud --method over --method smote --origin -o out.csv "
        "--param randomoversampler__sampling_strategy=0.5"
    )
    made = written()[120:]
    assert made["baserate_partner"].is_null().to_list() == [True] * 30 + [False] * 50
    assert_frame_equal(
        made[:30].select(table.columns), table[made[:30, "baserate_source"].cast(int)]
    )


def test_unlabelled_rows_pass_through_and_spellings_are_one_class(table):
    labels = table["fraud"].to_list()
    labels[3], labels[labels.index("fraud", 4)] = None, "FRAUD "
    result = br.resample(
        table.with_columns(fraud=pl.Series(labels)), target="fraud", method="under"
    )
    assert result.table["fraud"].null_count() == 1 and result.table["id"].is_sorted()
    assert result.table.height == 1 + 2 * sum(label not in (None, "legit") for label in labels)


@pytest.mark.parametrize(("common", "missing"), [(0, "0"), (1, "-")])
def test_any_two_labels_are_two_classes(common, missing):
    rows = {"a": range(1, 9), "y": [common] * 6 + [common + 1] * 2}
    result = br.resample(rows, target="y", method="under", missing=missing)
    assert result.table["y"].to_list() == [common] * 2 + [common + 1] * 2


def test_a_small_job_loads_no_library_that_it_does_not_need():
    script = (
        "import sys, baserate as br\n"
        "rows = {'a': [x / 7 for x in range(30)], 'y': [0] * 22 + [1] * 8}\n"
        "for method in 'under', 'smote':\n"
        "    br.resample(rows, target='y', method=method)\n"
        "    print(*(n for n in ('numba', 'sklearn', 'pandas', 'matplotlib') if n in sys.modules))"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert loaded.stdout.splitlines() == ["", "numba"]


def test_a_blank_target_is_named_as_such():
    with pytest.raises(InputError, match="holds only blanks"):
        br.resample({"a": [1, 2], "y": ["", None]}, target="y", method="under")


def test_several_classes_or_one_against_the_rest(table):
    table = table.with_columns(kind=pl.Series(["x"] * 80 + ["y"] * 30 + ["z"] * 10))
    assert br.resample(table, target="kind", method="under").table.height == 30
    assert br.resample(table, target="kind", method="under", positive="y").table.height == 60
    stray = table.with_columns(fraud=table["fraud"].scatter(0, "fruad"))
    with pytest.raises(InputError, match="'fruad'"):
        br.resample(stray, target="fraud", method="under")


def test_decimal_commas_give_a_file_that_reads_back(run, table):
    run("resample in.csv --target fraud --method smote -o out.csv")
    commas = table.with_columns(pl.col("a", "b").str.replace(".", ",", literal=True))
    commas.write_csv("commas.csv", separator=";")
    run("resample commas.csv --target fraud --method smote -o other.csv")
    assert_frame_equal(pl.read_csv("other.csv"), pl.read_csv("out.csv"))


def test_a_word_among_numbers_stops_only_samplers_that_read_them(run, table):
    table.with_columns(table["a"].scatter(5, "lots")).write_csv("in.csv")
    assert run("resample in.csv --target fraud --method under -o out.csv").exit_code == 0
    assert "lots" in run("resample in.csv --target fraud --method enn -o out.csv").stderr


def test_a_column_in_other_units_does_not_swamp_the_distance(blobs):
    X, y = blobs
    rows = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "cents": 1e4 * X.prod(axis=1)})
    for asked, used in ((None, "standard"), ("none", None)):
        result = br.resample(rows.with_columns(y=y), target="y", method="enn", scale=asked)
        expected = EditedNearestNeighbours(scale=used).fit_resample(rows, y)[0]
        assert_frame_equal(result.table.select(rows.columns), expected)
        assert result.report.to_dict()["scale"] == used
        assert ("differ widely" in result.report.to_html()) == (asked is None)


@pytest.mark.parametrize(
    ("columns", "method", "used"),
    [
        ("amount balance years", "enn", "standard"),
        ("amount abroad", "smote-tomek", "standard"),
        ("amount balance", "enn", None),
        ("amount years", "smote-n", None),
    ],
)
def test_scaling_is_chosen_wherever_units_would_drown_a_column(blobs, columns, method, used):
    X, y = blobs
    cells = {"amount": 1e3 * X[:, 0], "balance": 2e3 * X.sum(axis=1), "years": X[:, 1]}
    rows = pl.DataFrame(cells | {"abroad": X[:, 1] > 0}).select(*columns.split(), y=y)
    assert br.resample(rows, target="y", method=method).report.to_dict()["scale"] == used


def test_slices_count_new_rows_under_their_own_values(table):
    table = table.with_columns(card=pl.Series(["yes", "no", "lost"] * 40))
    result = br.resample(table, target="fraud", method="smote-nc", by="card")
    after = {name: c["after"] for name, c in result.report.to_dict()["slices"]["card"].items()}
    assert after == dict(result.table["card"].value_counts().rows())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target fraud -o out.csv", "Name a sampler"),
        ("--method smote -o out.csv", "--target"),
        ("--target fraud --method smoet -o out.csv", "Did you mean 'smote'"),
        ("--target fraud --method tomek --ratio 0.5 -o out.csv", "does not apply to tomek"),
        ("--target fraud --method enn --param kind=mode -o out.csv", "Did you mean 'kind_sel'"),
        ("--target fraud --method smote-enn --neighbors 30 -o out.csv", "Pass --neighbors 19"),
        ("--target fraud --method smote-nc --param categorical_features=[1] -o out.csv", "'1'"),
        ("--target fraud --method svm-smote --param svm_estimator=3 -o out.csv", "an estimator"),
        ("--target fraud --method chawla --param percent_over=1e308 -o out.csv", "The limit"),
        ("--target fraud --method smote -o in.csv", "overwrite"),
        ("--target fraud --method smote -o out.csv --report r.txt", ".html or .json"),
        ("--target a --method smote -o out.csv", "must hold two classes"),
    ],
)
def test_bad_input_writes_nothing(run, options, message, tmp_path):
    result = run("resample in.csv " + options)
    assert result.exit_code == 2 and message in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_the_picture_shows_the_rows_that_changed(blobs):
    X, y = blobs
    new = TomekLinks().resample(X, y)
    layers = {(layer.label, layer.fate): layer for layer in changes(X, y, new).layers}
    assert sorted(layers[0, "removed"].points.tolist()) == sorted(X[new.origin.removed].tolist())
    wide = np.column_stack([X, X.sum(axis=1)])
    added = changes(wide, y, SMOTE(random_state=0).resample(wide, y)).layers[-1]
    assert (added.fate, added.rows, added.points.shape) == ("added", 80, (80, 2))
