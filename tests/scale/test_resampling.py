"""Samplers on a stream, against the same samplers in memory."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import baserate as br
from baserate.errors import InputError
from baserate.sampling.streaming import under
from baserate.tables.engines import polars
from baserate.workflow.resample import command
from tests.scale.agreement import cards, resampled

pytestmark = pytest.mark.filterwarnings("ignore:NearMiss-3")


@pytest.fixture(autouse=True)
def in_small_batches(monkeypatch):
    monkeypatch.setattr(command, "STREAMED_CELLS", 0)
    monkeypatch.setattr(polars, "BATCH_ROWS", 700)
    monkeypatch.setattr(under, "DOUBTFUL_IN_A_PASS", 200)


def lattice():
    """Three classes on few points, so that most distances tie."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.integers(17, size=(2_000, 3)) / 2, ["a", "b", "c"])
    return frame.with_columns(y=rng.choice(["x", "y", "z"], 2_000, p=[0.04, 0.9, 0.06]))


def assert_alike(streamed, held):
    assert_frame_equal(streamed.table.collect(), held.table, check_dtypes=False)
    found, true = streamed.report.to_dict(), held.report.to_dict()
    assert found == true
    assert any(count["removed"] for count in true["classes"].values())


@pytest.mark.parametrize("method", ["tomek", "enn", "near-miss"])
def test_mixed_columns_with_blanks(method):
    table = cards().head(2_000)
    assert_alike(*(resampled(rows, method, scale="standard") for rows in (table.lazy(), table)))


@pytest.mark.parametrize(
    ("method", "param"),
    [
        ("tomek", "sampling_strategy=all"),
        ("enn", "n_neighbors=2"),
        ("enn-vote", "sampling_strategy=majority"),
        ("near-miss-2", "n_neighbors=2"),
        ("near-miss-3", "sampling_strategy=majority"),
    ],
)
def test_ties_and_three_classes(method, param):
    options = {"target": "y", "method": method, "param": param}
    if method == "enn":
        options["param"] = [param, "sampling_strategy=majority"]
    assert_alike(*(br.resample(rows, **options) for rows in (lattice().lazy(), lattice())))


def test_random_under_keeps_exact_numbers_evenly():
    result = resampled(cards().lazy(), "random-under", ratio=0.25)
    table, positives = result.table.collect(), cards()["fraud"].sum()
    assert (table["fraud"].sum(), (table["fraud"] == 0).sum()) == (positives, 4 * positives)
    assert table["fraud"].null_count() == cards()["fraud"].null_count()
    assert_frame_equal(table.select(cards().columns), cards()[table["baserate_source"]])
    assert table.filter(fraud=0)["baserate_source"].mean() == pytest.approx(3_000, rel=0.1)
    assert "removed" in result.report.to_html()


@pytest.mark.parametrize("method", ["random-over", "smote"])
def test_new_rows_lie_between_near_neighbours(method):
    rows = lattice().with_columns(pl.col("a") + np.random.default_rng(1).random(2_000))
    result = br.resample(rows.lazy(), target="y", method=method, origin=True, by="b")
    table = result.table.collect()
    assert table["y"].value_counts()["count"].n_unique() == 1
    assert_frame_equal(table.head(2_000).select(rows.columns), rows)
    new, X = table.filter(baserate_synthetic=1), rows.drop("y").to_numpy()
    seeds = new["baserate_source"]
    partners, steps = new["baserate_partner"].fill_null(seeds), new["baserate_step"].fill_null(0)
    between = X[seeds] + steps.to_numpy()[:, None] * (X[partners] - X[seeds])
    assert np.allclose(new["a", "b", "c"], between)
    assert new["y"].equals(rows["y"][seeds]) and new["y"].equals(rows["y"][partners])
    gaps = np.linalg.norm(X[seeds[:50]][:, None] - X[rows["y"] == new["y"][0]], axis=2)
    assert (np.linalg.norm(X[seeds] - X[partners], axis=1)[:50] <= np.sort(gaps)[:, 5] + 1e-9).all()
    slices = result.report.to_dict()["slices"]["b"].values()
    assert sum(count["added"] for count in slices) == new.height
    assert "added" in result.report.to_html()


def test_slices_count_new_rows_under_their_own_values():
    rows = lattice().with_columns(card=pl.Series(["yes", "no", "lost", "new"] * 500))
    result = br.resample(rows.lazy(), target="y", method="smote", by="card")
    after = {name: c["after"] for name, c in result.report.to_dict()["slices"]["card"].items()}
    assert after == dict(result.table.collect()["card"].value_counts().rows())


def test_a_column_that_varies_in_one_row_alone_is_still_a_feature(monkeypatch):
    monkeypatch.setattr("baserate.workflow.resample.streaming._ROWS_SCREENED", 200)
    rare = pl.int_range(pl.len()) == 1
    rows = lattice().with_columns(flag=rare * 9, late=pl.when(rare).then(2.0), unit=7)
    found = br.resample(rows.lazy(), target="y", method="smote", scale="range").report.to_dict()
    assert found["features"] == ["a", "b", "c", "flag", "late"]


def test_random_under_leaves_balanced_classes_alone():
    rows = pl.DataFrame({"a": [1, 2, 3, 4], "y": [0, 1, 0, 1]})
    assert br.resample(rows.lazy(), target="y", method="under").table.collect().height == 4


def test_a_table_that_fits_is_loaded_for_a_robust_scale():
    options = {"target": "y", "method": "near-miss", "scale": "robust"}
    assert_frame_equal(*(br.resample(t, **options).table for t in (lattice().lazy(), lattice())))


def test_what_cannot_be_exact_is_refused(monkeypatch):
    monkeypatch.setattr(command, "MOST_CELLS", 100)
    with pytest.raises(InputError, match=r"needs every row in memory.*tomek"):
        br.resample(lattice().lazy(), target="y", method="adasyn")
    monkeypatch.setattr(under, "MOST_DOUBTFUL", 10)
    with pytest.raises(InputError, match="For exact editing"):
        br.resample(lattice().lazy(), target="y", method="enn")
