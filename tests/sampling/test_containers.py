"""Rows come back in the container that they came in, whatever it holds."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse

from baserate.errors import InputError
from baserate.sampling import (
    SAMPLERS,
    SMOTE,
    SMOTENC,
    Chain,
    FunctionSampler,
    TomekLinks,
    make_sampler,
)
from baserate.sampling.containers import wrap
from baserate.sampling.containers.arithmetic import blend
from baserate.sampling.plan import RowPlan

NAMES = [name for name in SAMPLERS if name != "instance-hardness"]
MAKERS = ["smote", "smoothed-over", "cluster-centroids", "smote-nc", "smote-n", "smote-enn"]

pytestmark = pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")


@pytest.fixture
def mixed(blobs):
    X, y = blobs
    rng, rows = np.random.default_rng(1), range(120)
    frame = pl.DataFrame(
        {
            "x": X[:, 0],
            "small": pl.Series(X[:, 1], dtype=pl.Float32),
            "count": pl.Series(rng.integers(3, size=120), dtype=pl.UInt8),
            "flag": rng.random(120) < 0.5,
            "word": rng.choice(["a", "b", "NA"], 120),
            "level": pl.Series(rng.choice(["u", "v"], 120), dtype=pl.Categorical),
            "day": [date(2024, 1, 1) + timedelta(days=i) for i in rows],
            "at": [datetime(2024, 1, 1) + timedelta(hours=7 * i) for i in rows],
            "wait": [timedelta(minutes=i % 7) for i in rows],
            "price": [Decimal(i % 9) / 4 for i in rows],
        }
    ).with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo"))
    gaps = [pl.when(pl.Series(rng.random(120) > 0.05)).then(name) for name in frame.columns[1:]]
    return frame.with_columns(gaps), y


@pytest.mark.parametrize("name", SAMPLERS)
def test_every_sampler_takes_gaps_categories_and_dates(name, mixed):
    from sklearn.ensemble import RandomForestClassifier

    X, y = mixed
    forest = {"estimator": RandomForestClassifier(5)} if name == "instance-hardness" else {}
    new = make_sampler(name, random_state=0, **forest).resample(X, pl.Series("y", y))
    real = ~new.origin.synthetic
    assert new.X.schema == X.schema and new.y.name == "y"
    assert_frame_equal(new.X.filter(real), X[new.origin.source[real]], check_exact=True)
    assert set(new.X["word"]) <= set(X["word"])
    np.testing.assert_array_equal(new.y, y[new.origin.source])


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("library", ["pandas", "pandas on arrow", "nullable pandas", "arrow"])
def test_each_library_gives_the_same_rows_with_its_own_dtypes(name, library, mixed):
    X, y = mixed
    if library != "arrow":
        X = X.drop("price") if library == "pandas on arrow" else X.drop("price", "flag")
    if library in ("pandas", "nullable pandas"):  # which have no type for dates alone
        X = X.cast({"day": pl.Datetime("ms"), "count": pl.Int64})
    given = {
        "pandas": lambda: X.to_pandas().assign(count=X["count"].to_pandas().astype("Int64")),
        "pandas on arrow": lambda: X.to_pandas(use_pyarrow_extension_array=True),
        "nullable pandas": lambda: X.to_pandas().convert_dtypes(),
        "arrow": X.to_arrow,
    }[library]()
    new = make_sampler(name, random_state=0).fit_resample(given, y)[0]
    assert type(new) is type(given)
    assert new.schema == given.schema if library == "arrow" else new.dtypes.equals(given.dtypes)
    expected = make_sampler(name, random_state=0).fit_resample(X, y)[0]
    columns = ["x", "small", "count", "word", "level", "at", "wait"]
    got = pl.DataFrame(new).select(columns).cast({c: expected.schema[c] for c in columns})
    assert_frame_equal(got, expected.select(columns), categorical_as_str=True)


def test_dates_lie_between_their_parents(mixed):
    X, y = mixed
    X = X.select("x", pl.col("day", "at").fill_null(strategy="backward"))
    new = SMOTE(random_state=0).resample(X, y)
    for name in ("day", "at"):
        ticks, origin = X[name].to_physical().to_numpy(), new.origin
        start, end = ticks[origin.source[120:]], ticks[origin.partner[120:]]
        moved = new.X[name].to_physical().to_numpy()[120:] - start
        assert np.abs(moved - origin.step[120:] * (end - start)).max() <= 1


@pytest.mark.parametrize("name", ["tomek", "random-over", "smote", "smote-enn", "chain"])
@pytest.mark.parametrize("index", [np.arange(500, 380, -1), [f"r{i}" for i in range(120)]])
def test_the_pandas_index_follows_its_rows(name, index, blobs):
    X = pd.DataFrame(blobs[0], pd.Index(index, name="key"), ["a", "b"])
    y = pd.Series(blobs[1], X.index, "category", "label")
    chain = Chain([SMOTE(), TomekLinks(sampling_strategy="all"), TomekLinks()], random_state=0)
    sampler = chain if name == "chain" else make_sampler(name, random_state=0)
    new = sampler.resample(X, y, sample_weight=X["a"])
    real = ~new.origin.synthetic
    pd.testing.assert_frame_equal(new.X[real], X.iloc[new.origin.source[real]])
    assert new.y.dtype == y.dtype and new.y.name == "label"
    assert new.X.index.equals(new.y.index)
    assert new.X.index.equals(new.sample_weight.index)
    if name == "smote":
        assert new.X.index.is_unique == (X.index.dtype == int)


@pytest.mark.parametrize("name", NAMES)
def test_sparse_rows_give_what_dense_rows_give(name):
    rng = np.random.default_rng(0)
    y = (np.arange(90) < 20).astype(int)
    X = rng.random((90, 40)) * (rng.random((90, 40)) < 0.1)
    X[:, 0] = 2 * y + rng.normal(size=90)
    sampler = make_sampler(name, random_state=0, voting="soft")
    new = sampler.fit_resample(sparse.csr_array(X), y)[0]
    dense = sampler.fit_resample(X, y)[0]
    assert type(new) is sparse.csr_array and new.shape == dense.shape
    if name == "smoothed-over":
        assert ((new.toarray() != 0) == (X[sampler.sample_indices_] != 0)).all()
    else:
        np.testing.assert_allclose(new.toarray(), dense, atol=1e-12)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, bool])
def test_sparse_format_and_dtype_are_kept(kind, dtype):
    X = np.random.default_rng(0).poisson(0.1, (60, 30)).astype(dtype)
    for sampler in (SMOTE(random_state=0), SMOTENC([0, 5], random_state=0), TomekLinks()):
        new = sampler.fit_resample(kind(X), np.arange(60) < 10)[0]
        assert type(new) is kind and new.dtype == dtype
        np.testing.assert_array_equal(new.toarray(), sampler.fit_resample(X, np.arange(60) < 10)[0])


@pytest.mark.parametrize("name", ["random-under", "random-over", "smote", "tomek"])
def test_rows_of_any_shape_and_layout(name):
    images = np.random.default_rng(0).integers(255, size=(600, 6, 5, 3), dtype=np.uint8)
    flat, y, sampler = (
        images.reshape(600, -1),
        np.arange(600) < 50,
        make_sampler(name, random_state=0),
    )
    expected = sampler.fit_resample(flat, y)[0]
    for X in (images, np.asfortranarray(flat), np.repeat(flat, 2, axis=0)[::2]):
        new = sampler.fit_resample(X, y)[0]
        assert new.shape[1:] == X.shape[1:] and new.dtype == np.uint8
        np.testing.assert_array_equal(new.reshape(len(new), -1), expected)


def test_object_arrays_and_lists_mix_numbers_and_text(blobs):
    X, y = blobs
    rows = [[a, int(10 * b), "uv"[a > 1], None if b > 2 else 1.5] for a, b in X.tolist()]
    new = SMOTENC([2], random_state=0).fit_resample(np.array(rows, object), y)[0]
    assert new[:120].tolist() == rows
    assert {tuple(map(type, row[:3])) for row in new} == {(float, int, str)}
    assert SMOTENC([2], random_state=0).fit_resample(rows, y)[0] == new.tolist()


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda y: y[:, None],
        lambda y: np.eye(2)[y],
        lambda y: y.astype(bool),
        lambda y: y * 1e12,
        lambda y: np.array(["no", "yes"])[y],
        lambda y: pd.DataFrame({"y": y}),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pl.Series(y.astype(str)),
        lambda y: pa.chunked_array([y]),
    ],
)
def test_labels_come_back_in_their_own_form(form, blobs):
    X, y = blobs
    new = SMOTE(random_state=0).fit_resample(X, form(y))[1]
    assert type(new) is type(form(y))
    np.testing.assert_array_equal(new, form(np.append(y, [1] * 80)))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_function_gets_arrays_and_its_result_becomes_a_frame_again(frame, blobs):
    X = frame({"a": blobs[0][:, 0], "n": np.arange(120)})
    new = FunctionSampler(func=lambda X, y: (X[X[:, 1] < 9], y[:9])).fit_resample(X, blobs[1])[0]
    assert new.equals(X[:9])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_functions_fractions_are_not_cut_to_fit_a_column_of_integers(frame):
    halving = FunctionSampler(func=lambda X, y: (X / [2, 1], y))
    new = halving.fit_resample(frame({"a": [1, 2, 3], "b": [4, 5, 6]}), [0, 0, 1])[0]
    assert new.equals(frame({"a": [0.5, 1, 1.5], "b": [4, 5, 6]}))


@pytest.mark.parametrize(
    ("dtype", "order"), [("f8", "C"), ("f4", "F"), ("i8", "F"), ("u1", "C"), ("?", "C")]
)
def test_many_rows_are_interpolated_just_as_few_are(dtype, order):
    rng = np.random.default_rng(0)
    X = np.array(rng.choice([0, 1, 7, 255], (50, 40)), dtype, order=order)
    if X.dtype.kind == "f":
        X[:2, :2] = [[np.nan, np.inf], [0.1, -np.inf]]
    (seeds, partners), steps = rng.integers(50, size=(2, 7000)), rng.uniform(-0.5, 1, 7000)
    new = wrap(X).apply(RowPlan(np.arange(3), seeds, partners, steps))
    np.testing.assert_array_equal(new, [*X[:3], *blend(X[seeds], X[partners], steps[:, None])])


@pytest.mark.parametrize("grower", [SMOTE(), SMOTENC("auto"), make_sampler("smoothed-over")])
def test_growing_and_cleaning_at_once_equals_one_after_the_other(grower, mixed):
    X, y = mixed[0].drop("price"), mixed[1]
    steps = [grower.set_params(random_state=0), make_sampler("enn-vote", sampling_strategy="all")]
    expected = steps[1].fit_resample(*steps[0].fit_resample(X, y))[0]
    chain = Chain(steps)
    assert_frame_equal(chain.fit_resample(X, y)[0], expected, check_exact=True)
    np.testing.assert_array_equal(chain.samplers_[1].sample_indices_, steps[1].sample_indices_)


def test_extrapolation_stops_at_the_ends_of_the_dtype():
    for dtype in (np.uint8, np.int64, np.uint64):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        ends = np.array([low + 1, high - 1], dtype)
        assert blend(ends, ends[::-1], np.array([-0.5, -0.5])).tolist() == [low, high]


def test_a_lazy_frame_is_refused(blobs):
    with pytest.raises(InputError, match="collect"):
        SMOTE().fit_resample(pl.LazyFrame(blobs[0]), blobs[1])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_wide_frame_gives_what_its_columns_give_one_by_one(frame, monkeypatch):
    rng = np.random.default_rng(0)
    kinds = np.resize(["f8", "i8", "f4", "?"], 240)
    X = frame({f"x{j}": rng.normal(0, 3, 60).clip(0).astype(kind) for j, kind in enumerate(kinds)})
    y, sampler = np.arange(60) < 12, make_sampler("adasyn", random_state=0, scale="standard")
    new = sampler.fit_resample(X, y)[0]
    monkeypatch.setattr("baserate.sampling.containers.base.CELLS_READ_AT_ONCE", 0)
    assert new.equals(sampler.fit_resample(X, y)[0]) and list(new.dtypes) == list(X.dtypes)
    seeds, partners, steps = (
        getattr(sampler.origin_, name)[60:] for name in ("source", "partner", "step")
    )
    for name in ("x0", "x237", "x238", "x239"):
        cells = X[name].to_numpy().astype(float)
        between = cells[seeds] + steps * (cells[partners] - cells[seeds])
        np.testing.assert_allclose(new[name].to_numpy()[60:], between, atol=0.5)


@pytest.mark.parametrize("dtype", [bool, np.int64, np.uint8, np.float32])
def test_sparse_rows_keep_their_dtype_and_lie_between_their_parents(dtype):
    X = (np.random.default_rng(0).integers(-40, 9, (50, 30)).clip(0) * 3).astype(dtype)
    X[3], y, smote = 0, np.arange(50) < 10, SMOTE(random_state=0)
    new = smote.fit_resample(sparse.csr_array(X), y)[0]
    assert new.dtype == dtype and new.has_canonical_format
    np.testing.assert_array_equal(new.toarray(), smote.fit_resample(X, y)[0])
