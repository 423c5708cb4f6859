"""Small inputs on which samplers are known to go wrong, each with the right result."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from baserate import sampling
from baserate.errors import BaserateWarning, InputError
from baserate.sampling import SMOTE, SMOTENC, EditedNearestNeighbours, TomekLinks, make_sampler

ORDER_FREE = ["tomek", "enn", "enn-vote", "repeated-enn", "all-knn", "ncl", "enn-tomek"]
BORDER = ["adasyn", "borderline-smote", "borderline-smote-2", "svm-smote", "kmeans-smote"]


def removed(sampler, X, y):
    return sampler.resample(np.reshape(X, (len(y), -1)), y).origin.removed.tolist()


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("zeros", [[0, 1], [1, 0]])
def test_a_row_is_never_its_own_neighbour(zeros):
    assert removed(TomekLinks(), [0, 0, 5, 6, 7, 20], [*zeros, 0, 0, 0, 1]) == [zeros.index(0)]


@pytest.mark.parametrize("name", ORDER_FREE)
@pytest.mark.parametrize("scale", [None, "standard"])
def test_cleaners_ignore_row_order_and_class_names(name, scale):
    rng = np.random.default_rng(0)
    y = (rng.random(700) < 0.1).astype(int)
    X, order = rng.integers(9, size=(700, 3)) + 2 * y[:, None], rng.permutation(700)
    sampler = make_sampler(name, n_neighbors=4, scale=scale)
    gone = removed(sampler, X, y)
    assert gone
    assert sorted(order[removed(sampler, X[order], y[order])]) == gone
    assert removed(sampler, X, np.array(["z", "a"])[y]) == gone


@pytest.mark.parametrize("name", ORDER_FREE)
@pytest.mark.parametrize("place", [0, 1500, 3000])
@pytest.mark.parametrize("offset", [0, 1])
def test_one_positive_among_identical_negatives_removes_none(name, place, offset):
    y = np.arange(3001) == place
    assert removed(make_sampler(name), np.ones((3001, 2)) + offset * y[:, None], y) == []


def test_no_cleaner_returns_an_empty_class():
    X, y = np.arange(21.0)[:, None], np.arange(21) % 2
    with pytest.raises(InputError, match="would remove all 11 rows of class 0"):
        EditedNearestNeighbours().fit_resample(X, y)
    with pytest.raises(InputError, match="would remove all 1 rows of class 1"):
        TomekLinks(sampling_strategy="all").fit_resample([[0], [1], [9]], [1, 0, 0])


@pytest.mark.parametrize("name", ["repeated-enn", "all-knn"])
def test_a_round_that_trips_the_stop_rule_is_discarded(name):
    X, y = np.random.default_rng(0).normal(size=(100, 2)), np.repeat([0, 1], [60, 40])
    with pytest.warns(BaserateWarning, match="removed nothing"):
        assert removed(make_sampler(name), X, y) == []


@pytest.mark.parametrize(("name", "k"), [("repeated-enn", 3), ("all-knn", 1)])
def test_the_first_round_stands_though_a_middle_class_falls_below_the_minority(name, k):
    shares = [0.2, 0.3, 0.5]
    X, y = make_classification(1000, n_classes=3, n_informative=4, weights=shares, random_state=0)
    first = removed(make_sampler("enn", n_neighbors=k), X, y)
    assert len(first) > 100 and removed(make_sampler(name), X, y) == first


@pytest.mark.parametrize("seed", range(5))
def test_the_condensed_set_classifies_every_majority_row(blobs, seed):
    X, y = blobs
    sampler = sampling.CondensedNearestNeighbour(random_state=seed)
    kept = sampler.fit_resample(X, y)
    assert not KNeighborsClassifier(1).fit(*kept).predict(X[y == 0]).any()
    assert len(set(sampler.sample_indices_)) == len(kept[1]) < 70


def test_a_minority_row_does_not_vote_for_itself():
    X, y = [0, 0.1, 1, 1.2, 1.4, 1.6, 1.8], [1, 1, 0, 0, 0, 0, 0]
    assert removed(sampling.NeighbourhoodCleaningRule(), X, y) == [2, 3]


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint64", "Int64", "UInt8", "int64[pyarrow]"])
def test_whole_numbers_stay_between_their_parents(dtype):
    X = pd.DataFrame({"a": pd.array(np.tile(np.arange(10, 20), 12), dtype)})
    for given in (X, X.assign(b=1.5)):
        new = SMOTE(random_state=0).resample(given, np.arange(120) < 10)
        assert new.X["a"].dtype == X["a"].dtype
        made, cells = new.origin.synthetic, X["a"].to_numpy(float)
        start, end = cells[new.origin.source[made]], cells[new.origin.partner[made]]
        exact = start + new.origin.step[made] * (end - start)
        assert np.abs(new.X["a"].to_numpy(float)[made] - exact).max() <= 0.5


@pytest.mark.parametrize("dtype", [int, bool])
def test_rounding_has_no_bias(dtype):
    X, y = (np.arange(5020) % 2).astype(dtype)[:, None], np.arange(5020) < 20
    new = SMOTE(k_neighbors=19, random_state=0).fit_resample(X, y)[0]
    assert new.dtype == dtype
    assert new[5020:].mean() == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_large_ids_come_back_bit_for_bit(frame, blobs):
    ids = 2**62 + 1 + 2 * np.arange(120)
    X = frame({"id": ids, "x": blobs[0][:, 0]})
    new = SMOTE(random_state=0).resample(X, blobs[1])
    cells = new.X["id"].to_numpy()
    np.testing.assert_array_equal(cells[:120], ids)
    parents = np.sort([ids[new.origin.source[120:]], ids[new.origin.partner[120:]]], axis=0)
    assert ((parents[0] <= cells[120:]) & (cells[120:] <= parents[1])).all()


def test_smotenc_memory_does_not_grow_with_the_levels():
    rng = np.random.default_rng(0)
    y = np.arange(1100) < 100

    def peak(levels):
        X = np.column_stack([rng.normal(size=1100), np.arange(1100) % levels])
        return peak_bytes(lambda: SMOTENC([1], random_state=0).fit_resample(X, y))

    assert peak(663) < 1.2 * peak(3) < 500_000


def test_categories_keep_their_shares_beside_constant_numbers():
    kinds = np.tile(np.repeat(["a", "b", "c"], [30, 20, 10]), 11)
    X, y = pl.DataFrame({"x": 1.0, "kind": kinds}), np.arange(660) < 60
    made = SMOTENC("auto", random_state=0).fit_resample(X, y)[0]["kind"][660:]
    assert dict(made.value_counts().rows()) == {"a": 270, "b": 180, "c": 90}


def test_no_few_rows_win_a_large_tie():
    X, y = pl.DataFrame({"x": 1.0, "kind": np.arange(660).astype(str)}), np.arange(660) < 60
    made = SMOTENC("auto", random_state=0).fit_resample(X, y)[0]["kind"][660:]
    assert made.n_unique() > 50


def test_ratios():
    X, y = np.arange(130.0)[:, None], np.repeat([0, 1, 2], [100, 10, 20])

    def counts(name, ratio, rows):
        sampler = make_sampler(name, sampling_strategy=ratio)
        return np.bincount(sampler.fit_resample(X[:rows], y[:rows])[1]).tolist()

    assert counts("smote", 0.29, 110) == counts("random-over", 0.29, 110) == [100, 29]
    assert counts("smote", 0.05, 110) == counts("random-under", 0.05, 110) == [100, 10]
    assert counts("smote", 0.15, 130) == [100, 15, 20]
    assert counts("smote", 0.5, 130) == [100, 50, 50]
    assert counts("random-under", 0.25, 130) == [40, 10, 20]


@pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")
@pytest.mark.parametrize("name", BORDER)
@pytest.mark.parametrize("gap", [0, 50])
def test_border_variants_give_exactly_the_rows_asked_for(name, gap, blobs):
    X, y = blobs
    new = make_sampler(name, random_state=0).fit_resample(X + gap * y[:, None], y)[1]
    assert np.bincount(new).tolist() == [100, 100]


@pytest.mark.parametrize("name", ["adasyn", "borderline-smote", "kmeans-smote"])
def test_without_borderline_rows_all_seed_and_a_warning_says_so(name, blobs):
    X, y = blobs
    sampler = make_sampler(name, random_state=0, cluster_balance_threshold=1.5)
    with pytest.warns(BaserateWarning, match="in class 1, so all its rows seed"):
        sampler.fit_resample(X + 50 * y[:, None], y)
    assert set(np.bincount(sampler.sample_indices_[120:], minlength=120)[y == 1]) == {4}


@pytest.mark.parametrize(("size", "times"), [(40, {1}), (50, {1, 2}), (25, {0, 1})])
def test_rows_seed_equally_often(blobs, size, times):
    X, y = blobs
    origin = SMOTE(sampling_strategy={1: size}, random_state=0).resample(X, y).origin
    assert set(np.bincount(origin.source[120:], minlength=120)[y == 1]) == times


@pytest.mark.parametrize("name", ["smote", "smote-n", "smote-nc", "chawla", *BORDER[:4]])
def test_too_few_rows_names_class_parameter_and_way_out(name):
    X, y = np.arange(30.0)[:, None], ["fraud"] * 5 + ["legit"] * 25
    message = r"needs 6 rows of class 'fraud' for ._neighbors=5, and found 5. Pass ._neighbors=4"
    with pytest.raises(InputError, match=message):
        make_sampler(name).fit_resample(X, y)


@pytest.mark.parametrize("labels", [[-1, 1], [2, 1], ["legit", "fraud"]])
def test_instance_hardness_does_not_depend_on_the_labels(blobs, labels):
    X, y = blobs
    sampler = sampling.InstanceHardnessThreshold(estimator=LogisticRegression(), random_state=0)
    gone = removed(sampler, X, y)
    assert removed(sampler, X, np.array(labels)[y]) == gone
    assert X[gone].mean() > np.delete(X, gone, axis=0)[np.delete(y, gone) == 0].mean() + 1


@pytest.mark.parametrize("name", ["smote-enn", "smote-tomek"])
def test_the_table_between_smote_and_a_cleaner_is_never_held(name):
    y = np.arange(12_000) < 100
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 60)) + 3 * y[:, None])
    peak = peak_bytes(lambda: make_sampler(name, n_jobs=1).fit_resample(X, y))
    assert peak < (2 + 2) * X.size * 8  # the output is twice the input


def test_near_miss_2_holds_only_a_block_of_pairs():
    X, y = np.random.default_rng(0).normal(size=(9000, 2)), np.arange(9000) < 1000
    peak = peak_bytes(lambda: sampling.NearMiss(version=2).fit_resample(X, y))
    assert peak < 8000 * 1000 * 8 / 10
