"""What holds for every sampler, and the parameters that they share."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn import FunctionSampler, combine, over_sampling, under_sampling
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import make_pipeline
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from baserate import sampling
from baserate.errors import InputError
from baserate.neighbors import index, tree
from baserate.sampling import SAMPLERS, SMOTE, TomekLinks, make_sampler

PEERS = [
    getattr(module, name)
    for module in (combine, over_sampling, under_sampling)
    for name in module.__all__
]

pytestmark = pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")


def quick(name, **shared):
    fitted = {"estimator": GaussianNB()} if name == "instance-hardness" else {}
    gentle = {"kind_sel": "mode"} if name == "repeated-enn" else {}
    return make_sampler(name, random_state=0, **fitted, **gentle, **shared)


def three_classes(rows=150, width=3):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat([0, 1, 2], np.array([10, 3, 2]) * rows // 15))
    return rng.normal(size=(rows, width)) + 2 * np.eye(3, width)[y], y


@pytest.mark.parametrize("name", SAMPLERS)
def test_contract(name):
    X, y = three_classes()
    X.flags.writeable = y.flags.writeable = False
    sampler, groups = quick(name), np.arange(150).astype(str)
    assert sampler.fit(X, y) is sampler and sampler.n_features_in_ == 3
    X_new, y_new, weights, kept_groups = sampler.fit_resample(
        X, y, sample_weight=X[:, 0], groups=groups
    )
    source, real = sampler.sample_indices_, ~sampler.origin_.synthetic
    np.testing.assert_array_equal(X_new[real], X[source[real]])
    for followed, given in ((y_new, y), (weights, X[:, 0]), (kept_groups, groups)):
        np.testing.assert_array_equal(followed, given[source])
    assert set(y_new) == {0, 1, 2} and not np.array_equal(np.bincount(y_new), np.bincount(y))
    for copy in (clone(sampler), pickle.loads(pickle.dumps(sampler))):
        np.testing.assert_array_equal(copy.fit_resample(X, y)[0], X_new)
    pipeline = make_pipeline(StandardScaler(), sampler, LogisticRegression())
    assert pipeline.fit(X, y).score(X, y) > 0.6


@pytest.mark.parametrize("name", [name for name in SAMPLERS if name != "svm-smote"])
def test_threads_change_nothing(name, monkeypatch):
    monkeypatch.setattr(index, "CELLS_WORTH_THREADS", 0)
    monkeypatch.setattr(tree, "CELLS_WORTH_THREADS", 0)
    X, y = three_classes(750)
    one, three = (quick(name, n_jobs=jobs).fit_resample(np.rint(3 * X), y) for jobs in (1, 3))
    np.testing.assert_array_equal(one[0], three[0])


@pytest.mark.parametrize("peer", [*PEERS, FunctionSampler])
def test_names_and_defaults_are_those_of_imbalanced_learn(peer):
    ours = inspect.signature(getattr(sampling, peer.__name__)).parameters
    for name, theirs in inspect.signature(peer).parameters.items():
        assert (ours[name].default, ours[name].kind) == (theirs.default, theirs.kind)


@pytest.mark.parametrize("data", [three_classes(900, 4), three_classes(1500, 20)])
@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("TomekLinks", {}),
        ("TomekLinks", {"sampling_strategy": "all"}),
        ("EditedNearestNeighbours", {}),
        ("EditedNearestNeighbours", {"sampling_strategy": "all", "n_neighbors": 2}),
        ("EditedNearestNeighbours", {"kind_sel": "mode", "n_neighbors": 5}),
        ("NearMiss", {"version": 1}),
        ("NearMiss", {"version": 2, "n_neighbors": 4}),
    ],
)
def test_the_same_rows_as_imbalanced_learn_without_ties(data, binary, name, settings):
    X, y = data
    y = (y == 2) * 1 if binary or "kind_sel" in settings else y
    ours, theirs = (getattr(home, name)(**settings) for home in (sampling, under_sampling))
    ours.fit_resample(X, y)
    theirs.fit_resample(X, y)
    np.testing.assert_array_equal(ours.sample_indices_, np.sort(theirs.sample_indices_))


@pytest.mark.parametrize(
    ("name", "strategy", "counts"),
    [
        ("smote", "auto", [100, 100, 100]),
        ("smote", "minority", [100, 30, 100]),
        ("smote", "not minority", [100, 100, 20]),
        ("random-over", "all", [100, 100, 100]),
        ("random-over", {0: 101, 2: 25}, [101, 30, 25]),
        ("adasyn", lambda y: {1: len(y)}, [100, 150, 20]),
        ("smote", lambda y: {1: 2 * (y == 1).mean() * len(y)}, [100, 60, 20]),
        ("random-under", pd.Series({0: 2, 1: 1}), [2, 1, 20]),
        ("smote", [1], [100, 100, 20]),
        ("random-under", "auto", [20, 20, 20]),
        ("near-miss", "majority", [20, 30, 20]),
        ("cluster-centroids", "not majority", [100, 20, 20]),
        ("instance-hardness", {0: 50, 2: 5}, [50, 30, 5]),
        ("bootstrap-under", {2: 40}, [100, 30, 40]),
    ],
)
def test_forms_of_sampling_strategy(name, strategy, counts):
    new = quick(name, sampling_strategy=strategy).fit_resample(*three_classes())[1]
    assert np.bincount(new).tolist() == counts


@pytest.mark.parametrize("strategy", [[1], lambda y: [1], lambda y: {1: 0}])
def test_cleaners_take_a_list_of_classes(strategy):
    X, y = three_classes()
    assert set(y[quick("enn", sampling_strategy=strategy).resample(X, y).origin.removed]) == {1}


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("smote", {"sampling_strategy": "majority"}, "cannot be 'majority'"),
        ("smote", {"sampling_strategy": 1.5}, "above 0 and up to 1"),
        ("smote", {"sampling_strategy": {1: 5}}, "asks for 5 of class 1, which has 30"),
        ("smote", {"sampling_strategy": {7: 500}}, "names the class 7"),
        ("smote", {"sampling_strategy": {1: 50.5}}, "whole number of rows"),
        ("smote", {"sampling_strategy": {1: 10**12}}, "The limit is"),
        ("random-under", {"sampling_strategy": {1: 31}}, "only removes rows"),
        ("tomek", {"sampling_strategy": 0.5}, "cannot aim for a ratio"),
        ("enn", {"n_neighbors": 0}, "whole number from 1"),
        ("enn", {"n_neighbors": 150}, "needs 151 rows"),
        ("enn", {"kind_sel": "most"}, "one of"),
        ("enn", {"n_neighbors": NearestNeighbors(metric="cosine")}, "its own metric"),
        ("enn", {"distance_columns": [3]}, "columns 0 to 2"),
        ("enn", {"scale": "unit"}, "scale must be one of"),
        ("near-miss", {"n_neighbors": 21}, "needs 21 rows of class 2"),
        ("smoothed-over", {"shrinkage": {1: 1}}, "no number for class 2"),
        ("random-under", {"sampling_strategy": {0: 0, 1: 0, 2: 0}}, "keeps no row"),
        ("smote-nc", {"categorical_features": None}, "must list columns"),
        ("ncl", {"edited_nearest_neighbours": SMOTE()}, "must only remove rows"),
        ("tomek", {"n_jobs": "all"}, "n_jobs must be"),
        ("smote-enn", {"smote": over_sampling.SMOTE()}, "not a sampler from baserate"),
    ],
)
def test_bad_parameters(name, settings, message):
    with pytest.raises(InputError, match=message):
        quick(name, **settings).fit_resample(*three_classes())


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], [0, 0], "two classes or more"),
        ([[1], [2]], [0, 1, 1], "2 rows and y has 3"),
        ([[1], [2], [3]], [0, 1, None], "1 missing labels, the first in row 2"),
        ([[1], [2], [3]], [0, 1, np.nan], "missing labels"),
        ([[1], [2]], [0.5, 1.5], "regression"),
        ([[1], [2]], ["a", 1], "mixes kinds"),
        ([[1], [2]], [[1, 1], [0, 1]], "one label a row"),
        ([[1], [2, 3]], [0, 1], "different lengths"),
        (np.empty((0, 2)), [], "empty"),
        (pl.DataFrame({"a": [1.0, 2], "b": [1.0, np.inf]}), [0, 1], "'b' holds an infinite"),
    ],
)
def test_bad_data(X, y, message):
    with pytest.raises(InputError, match=message):
        TomekLinks().fit_resample(X, y)


@pytest.mark.parametrize(
    "name", ["bootstrap-under", "smoothed-over", "smote-n", "adasyn", "svm-smote", "smote-tomek"]
)
def test_too_many_rows_are_refused_before_any_work(name, blobs, monkeypatch):
    monkeypatch.setattr(index.Index, "__init__", None)
    with pytest.raises(InputError, match="The limit is"):
        quick(name, sampling_strategy={1: 10**9}).fit_resample(*blobs)


def test_too_many_neighbours_or_batches_are_refused():
    X, y = np.arange(70_000.0)[:, None], np.arange(70_000) < 30_000
    with pytest.raises(InputError, match="Ask for fewer neighbours"):
        quick("smote", k_neighbors=25_000, sampling_strategy={True: 60_000}).fit_resample(X, y)
    with pytest.raises(InputError, match="fewer batches"):
        sampling.BalancedBatches(y, batches=10**12)


def test_groups_that_are_routed_to_a_splitter_pass_the_sampler_by(blobs):
    pipeline, groups = make_pipeline(SMOTE(), LogisticRegression()), {"groups": np.arange(120) % 7}
    with config_context(enable_metadata_routing=True):
        found = cross_validate(pipeline, *blobs, cv=GroupKFold(2), params=groups)
    assert found["test_score"].min() > 0.6


def test_an_inner_sampler_takes_the_settings_that_it_leaves_open(blobs):
    shared = {"scale": "range", "random_state": 0}
    outer = sampling.SMOTEENN(smote=SMOTE(k_neighbors=2), sampling_strategy=0.5, **shared)
    outer.fit_resample(*blobs)
    assert repr(outer.smote_) == repr(SMOTE(k_neighbors=2, sampling_strategy=0.5, **shared))
    outer.set_params(smote__sampling_strategy=0.4).fit_resample(*blobs)
    assert outer.sampling_strategy_ == {1: 20} and outer.smote.scale is None


def test_the_steps_of_a_chain_can_be_tuned_by_name(blobs):
    chain = sampling.Chain([SMOTE(), TomekLinks(), TomekLinks()])
    tuned = clone(chain).set_params(
        smote__sampling_strategy=0.3,
        **{"tomeklinks-2": sampling.RandomUnderSampler(), "tomeklinks-1__sampling_strategy": []},
    )
    assert np.bincount(tuned.fit_resample(*blobs)[1]).tolist() == [30, 30]
    assert chain.get_params()["smote__sampling_strategy"] == "auto"


def test_followers_of_another_length_are_refused(blobs):
    with pytest.raises(InputError, match="each of the 120 rows"):
        SMOTE().fit_resample(*blobs, times=np.arange(5))


def test_a_neighbours_estimator_counts_the_row_itself(blobs):
    given, number = (quick("enn", n_neighbors=k) for k in (NearestNeighbors(n_neighbors=5), 4))
    np.testing.assert_array_equal(given.fit_resample(*blobs)[0], number.fit_resample(*blobs)[0])


@pytest.mark.parametrize(
    ("scale", "spread"),
    [
        ("standard", lambda X: X.std(axis=0)),
        ("range", lambda X: np.ptp(X, axis=0)),
        ("robust", lambda X: np.ptp(np.quantile(X, [0.25, 0.75], axis=0), axis=0)),
    ],
)
@pytest.mark.parametrize("name", ["enn", "smote", "smote-tomek"])
def test_scale_and_columns_shape_the_distance_but_not_the_rows(name, scale, spread):
    X, y = three_classes()
    X = X**3 * [1000, 1, 5]
    frame = pl.DataFrame(X, ["a", "b", "c"])
    new = quick(name, scale=scale, distance_columns=["a", "b"]).resample(frame, y)
    expected = quick(name).resample((X / spread(X))[:, :2], y)
    if name != "smote-tomek":  # whose second step scales by the rows that it is given
        np.testing.assert_array_equal(new.origin.source, expected.origin.source)
        np.testing.assert_array_equal(new.origin.partner, expected.origin.partner)
    assert new.X[0].equals(frame[int(new.origin.source[0])])


def test_samplers_by_name():
    assert sampling.sampler_name("TomekLinks") == sampling.sampler_name("TOMEK") == "tomek"
    assert sampling.sampler_name("SMOTE_ENN") == "smote-enn"
    with pytest.raises(InputError, match="Did you mean 'smote'"):
        sampling.sampler_name("smoet")


@pytest.mark.parametrize(
    ("method", "strategy", "rows"),
    [("smote", 0.5, 120), ("random-under", {0: 30}, 50), ("smote-tomek", 1.0, 160)],
)
def test_samplers_work_inside_the_peers_bagging(method, strategy, rows):
    X, y = np.r_[0:80, 200:220.0][:, None], np.repeat([0, 1], [80, 20])
    settings = {"sampler": make_sampler(method), "sampling_strategy": strategy, "bootstrap": False}
    member = BalancedBaggingClassifier(n_estimators=1, **settings).fit(X, y).estimators_[0]
    assert len(member[0].sample_indices_) == rows


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("peer", [*PEERS, FunctionSampler])
def test_a_pandas_result_is_numbered_as_imbalanced_learn_numbers_it(peer, blobs):
    X = pd.DataFrame(blobs[0].round(1), np.arange(1119, 999, -1), ["a", "b"])
    y = pd.Series(blobs[1], X.index)
    settings = {
        "SMOTENC": {"categorical_features": [0]},
        "KMeansSMOTE": {"cluster_balance_threshold": 0.01, "kmeans_estimator": 1},
        "InstanceHardnessThreshold": {"estimator": GaussianNB()},
        "CondensedNearestNeighbour": {"n_seeds_S": 95},
    }.get(peer.__name__, {})
    for given in (X, X.to_numpy()):
        ours, theirs = (
            kind(**settings).fit_resample(given, y)
            for kind in (getattr(sampling, peer.__name__), peer)
        )
        assert (ours[1].index.min() >= 1000) == (theirs[1].index.min() >= 1000)
        assert ours[1].index.min() >= 1000 or ours[1].index.equals(pd.RangeIndex(len(ours[1])))
        assert given is not X or ours[0].index.equals(ours[1].index)
    assert X.index[0] == y.index[0] == 1119


def test_the_names_of_the_columns_are_checked(blobs):
    named, unnamed = SMOTE().fit(pd.DataFrame(blobs[0], columns=["a", "b"]), blobs[1]), SMOTE()
    assert named.get_feature_names_out().tolist() == ["a", "b"]
    with pytest.raises(NotFittedError):
        unnamed.get_feature_names_out(["a"])
    assert unnamed.fit(*blobs).get_feature_names_out().tolist() == ["x0", "x1"]
    for sampler, names in ((named, ["b", "a"]), (unnamed, ["a"])):
        with pytest.raises(InputError, match="input_features"):
            sampler.get_feature_names_out(names)


def test_the_seed_of_a_sampler_overrides_that_of_its_estimator(blobs):
    def centres(own, outer):
        clusterer = KMeans(n_init=1, random_state=own)
        sampler = sampling.ClusterCentroids(estimator=clusterer, random_state=outer)
        return sampler.fit_resample(*blobs)[0].tolist()

    assert centres(1, 0) == centres(2, 0) != centres(1, 5)
    assert centres(1, None) == centres(1, None) != centres(2, None)


def test_parameters_follow_scikit_learns_conventions():
    sampler = sampling.SMOTEENN().set_params(smote__k_neighbors=2, smote=SMOTE(), scale="range")
    assert repr(clone(sampler)) == "SMOTEENN(scale='range', smote=SMOTE(k_neighbors=2))"
    assert sampler.get_params()["smote__k_neighbors"] == 2
    for name in ("k_neighbors", "enn__n_neighbors"):
        with pytest.raises(InputError, match="Invalid parameter"):
            sampler.set_params(**{name: 1})


def test_the_fitted_attributes_that_scripts_read(blobs):
    X, y = np.column_stack([blobs[0][:, 0] > 0, blobs[0]]), blobs[1]
    for name, given, attribute in (
        ("BorderlineSMOTE", (), "in_danger_indices"),
        ("SMOTENC", ([0],), "median_std_"),
    ):
        ours, theirs = (getattr(home, name)(*given) for home in (sampling, over_sampling))
        ours.fit_resample(X, y), theirs.fit_resample(X, y)
        np.testing.assert_allclose(getattr(ours, attribute)[1], getattr(theirs, attribute)[1])
    nearest = NearestNeighbors(n_neighbors=1).fit(X).kneighbors(return_distance=False)[:, 0]
    removed = TomekLinks().resample(X, y).origin.removed
    assert np.flatnonzero(TomekLinks.is_tomek(y, nearest, [0])).tolist() == removed.tolist() != []
