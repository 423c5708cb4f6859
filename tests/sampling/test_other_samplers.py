"""Chains, functions, centroids, the smoothed bootstrap, augmentation and batches."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from baserate import sampling
from baserate.errors import InputError
from baserate.neighbors import Points, k_means
from baserate.sampling import SMOTE, Augmenter, BalancedBatches, Chain, FunctionSampler
from baserate.sampling.under.instance_hardness import forest_shares
from tests.neighbors import obvious


def test_a_chain_traces_rows_back_to_the_first_input(blobs):
    X, y = blobs
    steps = [
        sampling.TomekLinks(),
        SMOTE(),
        sampling.EditedNearestNeighbours(sampling_strategy="all"),
    ]
    new = Chain(steps, random_state=0).resample(X, y)
    origin, made = new.origin, new.origin.synthetic
    start, end = X[origin.source[made]], X[origin.partner[made]]
    np.testing.assert_allclose(new.X[made], start + origin.step[made, None] * (end - start))
    np.testing.assert_array_equal(new.X[~made], X[origin.source[~made]])
    assert made.any() and len(origin.removed) + (~made).sum() == 120
    assert steps[1].random_state is None


def test_rows_made_from_synthetic_rows_have_no_step(blobs):
    X, y = blobs
    new = Chain([SMOTE(sampling_strategy=0.5), SMOTE()], random_state=0).resample(X, y)
    origin, stepped = new.origin, ~np.isnan(new.origin.step)
    assert 30 <= stepped.sum() < origin.synthetic.sum() == 80
    start, end = X[origin.source[stepped]], X[origin.partner[stepped]]
    np.testing.assert_allclose(new.X[stepped], start + origin.step[stepped, None] * (end - start))


@pytest.mark.parametrize(
    ("recipe", "first", "second"),
    [
        ("smote-enn", "smote", {"name": "enn", "sampling_strategy": "all"}),
        ("smote-tomek", "smote", {"name": "tomek", "sampling_strategy": "all"}),
        ("cnn-tomek", "cnn", {"name": "tomek", "sampling_strategy": [0]}),
        ("enn-tomek", "enn", {"name": "tomek", "sampling_strategy": [0]}),
    ],
)
def test_recipes_are_their_two_steps(recipe, first, second, blobs):
    between = sampling.make_sampler(first, random_state=0).fit_resample(*blobs)
    expected = sampling.make_sampler(**second).fit_resample(*between)[0]
    got = sampling.make_sampler(recipe, random_state=0).fit_resample(*blobs)[0]
    np.testing.assert_array_equal(got, expected)


def test_random_over_sampling_tells_its_repeats(blobs):
    origin = sampling.RandomOverSampler(random_state=0).resample(*blobs).origin
    assert origin.repeated.tolist() == [False] * 120 + [True] * 80 and not origin.synthetic.any()


def test_weights_follow_a_function_only_if_it_names_its_rows(blobs):
    X, y = blobs

    def head(X, y, size):
        return X[:size], y[:size], np.arange(size)

    named = FunctionSampler(func=head, kw_args={"size": 7})
    np.testing.assert_array_equal(named.resample(X, y, times=X).times, X[:7])
    for silent in (s := FunctionSampler(func=lambda X, y: (X[:50], y[:50])), Chain([named, s])):
        with pytest.raises(InputError, match="cannot follow"):
            silent.resample(X, y, sample_weight=np.ones(120))
        assert not hasattr(silent, "sample_indices_")
    assert FunctionSampler(validate=False).fit_resample(X, X[:, 0])[0] is X


@pytest.mark.parametrize(("over", "under", "counts"), [(50, 300, [30, 30]), (300, None, [100, 80])])
def test_chawlas_three_controls(over, under, counts, blobs):
    sampler = sampling.ChawlaSMOTE(percent_over=over, percent_under=under, k_neighbors=1)
    new = sampler.resample(*blobs)
    assert np.bincount(new.y).tolist() == counts
    made = new.origin.synthetic
    pairs = set(zip(new.origin.source[made], new.origin.partner[made], strict=True))
    assert len(pairs) == min(20, over // 5)


def test_the_smoothed_bootstrap_has_silvermans_bandwidth(blobs):
    X, y = blobs
    sampler = sampling.RandomOverSampler(sampling_strategy={1: 40_000}, shrinkage=2, random_state=0)
    noise = (sampler.fit_resample(X, y)[0] - X[sampler.sample_indices_])[120:]
    expected = 2 * (4 / (4 * 20)) ** (1 / 6) * X[y == 1].std(axis=0)
    np.testing.assert_allclose(noise.std(axis=0), expected, rtol=0.02)


def test_k_means_is_as_tight_as_scikit_learns():
    X = np.random.default_rng(0).standard_t(3, size=(3000, 8))
    clusters = k_means(Points.of(X), 60, np.random.default_rng(0))
    gaps = ((X[:, None] - clusters.centres.values) ** 2).sum(axis=2)
    np.testing.assert_allclose(clusters.squared_distances, gaps.min(axis=1))
    assert gaps.min(axis=1).sum() < 1.02 * KMeans(60, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("estimator", [None, KMeans()])
def test_centroids_are_means_or_the_rows_nearest_to_them(estimator):
    X = np.array([0.0, 1, 5, 100, 101, 108, 50, 51])[:, None]
    for voting, expected in (("soft", [2, 103]), ("hard", [1, 101])):
        sampler = sampling.ClusterCentroids(estimator=estimator, voting=voting, random_state=0)
        rows, labels = sampler.fit_resample(X, np.arange(8) > 5)
        assert sorted(rows[~labels, 0]) == pytest.approx(expected)


def test_k_means_resolves_what_float32_cannot():
    X = np.add.outer([0, 1e9], np.repeat([0, 1], 50) + np.arange(100) / 1e4).reshape(-1, 1)
    clusters = k_means(Points.of(X), 4, np.random.default_rng(0))
    assert np.bincount(clusters.labels).tolist() == [50] * 4 and clusters.inertia < 1e-3


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_wide_rows_have_the_support_vectors_of_the_plain_machine(store):
    rng, y = np.random.default_rng(0), np.arange(200) < 40
    X = store((rng.random((200, 120)) + 0.4 * ~y[:, None]) * (rng.random((200, 120)) < 0.2))
    ours, plain = (sampling.SVMSMOTE(svm_estimator=given) for given in (None, SVC()))
    ours.fit_resample(X, y), plain.fit_resample(X, y)
    np.testing.assert_array_equal(ours.svm_estimator_.support_, plain.svm_estimator_.support_)
    np.testing.assert_allclose(
        ours.svm_estimator_.intercept_, plain.svm_estimator_.intercept_, atol=1e-4
    )


@pytest.mark.parametrize(("classes", "store"), [(2, sparse.csr_array), (3, np.asarray)])
def test_the_default_forest_gives_a_random_forests_probabilities(classes, store):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=200)
    X = store(rng.normal(size=(200, 4)) + y[:, None])
    expected = RandomForestClassifier(random_state=0).fit(X[:120], y[:120]).predict_proba(X[120:])
    assert np.abs(forest_shares(X[:120], y[:120], X[120:], 0) - expected).mean() < 0.04


@pytest.mark.parametrize("probes_mislead", [False, True])
def test_near_miss_skips_only_rows_that_cannot_be_kept(probes_mislead):
    X, y = np.random.default_rng(0).normal(size=(3040, 3)).round(1), np.arange(3040) >= 3000
    if probes_mislead:
        X[:320:32] = X[3000:3003] = 0
    gaps = np.sqrt(obvious.squared_distances(X[:3000], X[3000:]))
    expected = np.argsort(np.sort(gaps)[:, :3].sum(axis=1) / 3, kind="stable")[:40]
    kept = sampling.NearMiss().resample(X, y).origin.source[:40]
    np.testing.assert_array_equal(kept, np.sort(expected))


def test_centroids_of_identical_rows_still_give_the_count():
    sampler = sampling.ClusterCentroids(voting="hard", random_state=0)
    sampler.fit_resample(np.arange(30)[:, None] % 2, np.arange(30) < 8)
    assert len(set(sampler.sample_indices_)) == 16


@pytest.fixture
def images():
    return np.random.default_rng(0).integers(256, size=(30, 6, 8, 3), dtype=np.uint8), np.arange(
        30
    ) < 5


def test_any_callable_augments(images):
    X, y = images
    new = Augmenter(np.fliplr).resample(X, y)
    np.testing.assert_array_equal(new.X[:30], X)
    np.testing.assert_array_equal(new.X[30:], X[new.origin.source[30:], :, ::-1])
    assert np.bincount(new.origin.source[30:]).tolist() == [4] * 5
    flat = Augmenter(sampling.Flip(), shape=(6, 8, 3)).fit_resample(X.reshape(30, -1), y)[0]
    np.testing.assert_array_equal(flat, new.X.reshape(50, -1))


def test_every_augmented_row_is_changed_and_seeded(images):
    X, y = images
    steps = [sampling.Flip(True), sampling.Rotate(40), sampling.Shift(2), sampling.Recolour()]
    first, second = (Augmenter(steps, random_state=0).resample(X, y) for _ in range(2))
    np.testing.assert_array_equal(first.X, second.X)
    assert first.X.dtype == np.uint8
    assert (first.X[30:] != X[first.origin.source[30:]]).any(axis=(1, 2, 3)).all()


def test_image_transforms_do_what_they_say():
    class Most:
        def uniform(self, low, high, size=()):
            return np.full(size, high)

        def integers(self, low, high, size):
            return np.full(size, high - 1)

    image = np.arange(25, dtype=np.uint8).reshape(5, 5) * 10
    np.testing.assert_array_equal(sampling.Rotate(90)(image, Most()), np.rot90(image))
    np.testing.assert_array_equal(sampling.Shift(1)(image, Most())[:4, :4], image[1:, 1:])
    np.testing.assert_array_equal(sampling.Recolour(0.5)(image, Most()), (image * 1.5).clip(0, 255))


@pytest.mark.parametrize(
    ("sampler", "message"),
    [(Augmenter(np.ravel), "must keep the shape"), (Augmenter(np.flip, shape=(7,)), "cannot take")],
)
def test_bad_transforms(sampler, message, images):
    with pytest.raises(InputError, match=message):
        sampler.fit_resample(*images)


def test_balanced_batches():
    y = np.repeat(["a", "b", "c"], [100, 12, 5])
    batches = BalancedBatches(y, batch_size=10, random_state=0)
    first, second = list(batches), list(batches)
    assert len(first) == len(batches) == 30 and first != second
    assert all(sorted(np.unique(y[batch], return_counts=True)[1]) == [3, 3, 4] for batch in first)
    seen = np.bincount(np.ravel(first))
    assert set(seen[:100]) == {1} and set(seen[100:112]) == {8, 9} and set(seen[112:]) == {20}
    batches.set_epoch(1)
    assert list(batches) == second and type(second[0][0]) is int


def test_k_means_on_sparse_rows_measures_to_the_nearest_centre():
    rng = np.random.default_rng(0)
    X, weights = rng.random((500, 200)) * (rng.random((500, 200)) < 0.05), rng.uniform(1, 2, 200)
    clusters = k_means(Points.of(sparse.csr_array(X), weights), 8, rng)
    gaps = (((X[:, None] - clusters.centres.values.toarray()) * weights) ** 2).sum(axis=2)
    np.testing.assert_allclose(clusters.squared_distances, gaps.min(axis=1), atol=1e-12)
