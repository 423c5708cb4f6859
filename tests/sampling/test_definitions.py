"""Each neighbour-based sampler against a slow, obvious version of its definition."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from baserate import sampling
from baserate.errors import BaserateWarning, InputError
from baserate.neighbors import Points
from baserate.sampling.under import _enn_search, condensed, tomek
from baserate.sampling.under._enn_search import Editor, VoteRule
from tests.neighbors.obvious import (
    SHAPES,
    awkward_rows,
    labelled_rows,
    shares,
    squared_distances,
    votes,
)

HALF = Fraction(1, 2)
strategies = st.sampled_from(["auto", "all", "majority"])
kinds = st.sampled_from(["all", "mode"])
few = settings(max_examples=20)

pytestmark = pytest.mark.filterwarnings("ignore::baserate.errors.BaserateWarning")


@pytest.fixture(autouse=True, scope="module")
def paths_for_large_inputs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_enn_search, "ROWS_WORTH_SIDES", 70)
        patch.setattr(tomek, "ROWS_WORTH_PROBING", 64)
        patch.setattr(condensed, "LEAST_BLOCK", 8)
        yield


def targets(y, strategy):
    counts = np.bincount(y)
    if strategy == "majority":
        return [counts.argmax()]
    return [c for c in range(len(counts)) if strategy == "all" or c != counts.argmin()]


def stored(X):
    return sparse.csr_array(X) if X.shape[1] >= 12 else X


def assert_removes(sampler, X, y, removed):
    kept = np.delete(np.arange(len(y)), np.array(list(removed), int))
    if set(y[kept]) != set(y):
        with pytest.raises(InputError, match="would remove all"):
            sampler.fit_resample(stored(X), y)
    else:
        sampler.fit_resample(stored(X), y)
        np.testing.assert_array_equal(sampler.sample_indices_, kept)


def loses(tally, own, kind):
    return sum(tally) - tally[own] > HALF if kind == "all" else tally[own] < max(tally)


def edited(D, y, k, kind, chosen):
    return [i for i in np.flatnonzero(np.isin(y, chosen)) if loses(votes(D[i], y, k), y[i], kind)]


def linked(D, y, chosen):
    sole = [next((j for j, share in shares(row, 1).items() if share == 1), None) for row in D]
    return [
        i
        for i, j in enumerate(sole)
        if j is not None and sole[j] == i and y[i] != y[j] and y[i] in chosen
    ]


def in_rounds(D, y, ks, kind, chosen, keep_order=True):
    alive, minority = np.arange(len(y)), np.bincount(y).argmin()
    for turn, k in enumerate(ks):
        after = np.delete(alive, edited(D[np.ix_(alive, alive)], y[alive], k, kind, chosen))
        counts = np.bincount(y[after], minlength=y.max() + 1)
        if counts.min() == 0 or (keep_order and counts.min() < counts[minority]):
            if not turn and counts.all() and np.delete(counts, minority).max() >= counts[minority]:
                alive = after
            break
        alive = after
    return np.setdiff1d(np.arange(len(y)), alive)


def misclassified(distances, labels, own, k):
    """Even if every tie went against it, would the row have most of the k votes?"""
    order = sorted(zip(distances, labels == own, strict=True))
    friends = [d for d, friendly in order[:k] if friendly and d < np.inf]
    copies = ((distances == 0) & (labels == own)).sum()
    return max(len(friends), copies) <= k // 2


@given(labelled_rows(), strategies)
def test_tomek_links(data, strategy):
    X, y = data
    removed = linked(squared_distances(X), y, targets(y, strategy))
    assert_removes(sampling.TomekLinks(sampling_strategy=strategy), X, y, removed)


@settings(max_examples=60)
@given(labelled_rows(), strategies, st.integers(1, 6), kinds)
def test_edited_nearest_neighbours(data, strategy, k, kind):
    X, y = data
    removed = edited(squared_distances(X), y, k, kind, [0, 1, 2, 3])
    editor = Editor(Points.of(stored(X)), y, range(y.max() + 1))
    assert sorted(editor.outvoted(VoteRule(k, kind == "all"))) == removed
    sampler = sampling.EditedNearestNeighbours(
        sampling_strategy=strategy, n_neighbors=k, kind_sel=kind
    )
    assert_removes(sampler, X, y, [i for i in removed if y[i] in targets(y, strategy)])


@pytest.mark.parametrize("shape", SHAPES)
def test_editing_and_links_on_a_tree_of_several_branches(shape):
    rng = np.random.default_rng(5)
    X, y = awkward_rows(shape, 9000, 2 if shape == "zeros" else 5, rng), rng.random(9000) < 0.05
    y, checked = y.astype(int), np.arange(0, 9000, 150)
    D = squared_distances(X[checked], X)
    D[np.arange(len(checked)), checked] = np.inf
    if shape == "missing":
        X, y, checked, D = X[:3000], y[:3000], checked[:20], D[:20, :3000]
    removed = Editor(Points.of(stored(X)), y, [0, 1]).outvoted(VoteRule(3, True))
    expected = [loses(votes(row, y, 3), y[i], "all") for i, row in zip(checked, D, strict=True)]
    np.testing.assert_array_equal(np.isin(checked, removed), expected)
    for a, b in tomek.tomek_links(Points.of(stored(X)), y)[:5]:
        around = squared_distances(X[[a, b]], X)
        assert (around <= around[0, b]).sum() == 4


@few
@given(labelled_rows(), strategies, st.integers(1, 4), kinds)
def test_repeated_editing(data, strategy, k, kind):
    X, y = data
    removed = in_rounds(squared_distances(X), y, [k] * 4, kind, targets(y, strategy))
    sampler = sampling.RepeatedEditedNearestNeighbours(
        sampling_strategy=strategy, n_neighbors=k, kind_sel=kind, max_iter=4
    )
    assert_removes(sampler, X, y, removed)


@few
@given(labelled_rows(), kinds, st.booleans())
def test_all_knn(data, kind, allow):
    X, y = data
    removed = in_rounds(squared_distances(X), y, [1, 2, 3], kind, targets(y, "auto"), not allow)
    assert_removes(sampling.AllKNN(kind_sel=kind, allow_minority=allow), X, y, removed)


@given(labelled_rows(), st.integers(1, 5), st.sampled_from([0.5, 2]))
def test_neighbourhood_cleaning_rule(data, k, threshold):
    X, y = data
    D, counts, chosen = squared_distances(X), np.bincount(y), targets(y, "auto")
    removed = set(edited(D, y, k, "mode", chosen))
    for i in edited(D, y, k, "mode", [counts.argmin()]):
        for j, share in shares(D[i], k).items():
            if share > HALF and y[j] in chosen and counts[y[j]] > threshold * counts.min():
                removed.add(j)
    sampler = sampling.NeighbourhoodCleaningRule(n_neighbors=k, threshold_cleaning=threshold)
    assert_removes(sampler, X, y, removed)


@given(labelled_rows(), st.integers(1, 3))
def test_condensed_nearest_neighbour(data, k):
    X, y = data
    D, store, size = squared_distances(X), list(np.flatnonzero(y == np.bincount(y).argmin())), 0
    while size < len(store):
        size = len(store)
        for i in range(len(y)):
            if i not in store and misclassified(D[i, store], y[store], y[i], k):
                store.append(i)
    sampler = sampling.CondensedNearestNeighbour(n_seeds_S=0, n_neighbors=k)
    assert_removes(sampler, X, y, set(range(len(y))) - set(store))


@few
@given(labelled_rows(), st.integers(0, 3))
def test_one_sided_selection(data, seeds):
    X, y = data
    D, chosen, rng = squared_distances(X), targets(y, "auto"), np.random.default_rng(1)
    store = list(np.flatnonzero(~np.isin(y, chosen)))
    for code in chosen:
        store += list(rng.choice(np.flatnonzero(y == code), seeds, replace=False))
    wrong = [i for i in range(len(y)) if misclassified(D[i, store], y[store], y[i], 1)]
    kept = np.union1d(store, wrong).astype(int)
    kept = np.delete(kept, linked(D[np.ix_(kept, kept)], y[kept], chosen))
    sampler = sampling.OneSidedSelection(n_seeds_S=seeds, random_state=1)
    assert_removes(sampler, X, y, np.setdiff1d(np.arange(len(y)), kept))


@settings(max_examples=60)
@given(labelled_rows(), st.integers(1, 3), st.integers(1, 3))
def test_near_miss(data, version, k):
    X, y = data
    rare, removed = np.flatnonzero(y == np.bincount(y).argmin()), []
    for code in targets(y, "auto"):
        rows = np.flatnonzero(y == code)
        D, places = squared_distances(X[rows], X[rare]), np.arange(len(rows))
        if version == 3 and len(rows) > len(rare):
            nearest = np.argsort(D, axis=0, kind="stable")[:3]
            places = np.unique(nearest[np.take_along_axis(D, nearest, 0) < np.inf])
        ordered = np.sort(np.where(np.inf > D, -D, D) if version == 2 else D, axis=1)[:, :k]
        scores = np.sqrt(np.abs(ordered)).sum(axis=1)[places] / k * (-1 if version == 3 else 1)
        removed += list(np.delete(rows, places[np.argsort(scores, kind="stable")[: len(rare)]]))
    assert_removes(sampling.NearMiss(version=version, n_neighbors=k), X, y, removed)


def grown(sampler, X, y):
    """The new rows, their seeds, partners and steps, and whether the sampler warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BaserateWarning)
        new = sampler.resample(stored(X), y)
    rows = new.X.toarray() if sparse.issparse(new.X) else new.X
    origin, made = new.origin, new.origin.synthetic
    return rows[made], origin.source[made], origin.partner[made], origin.step[made], bool(caught)


def own_shares(X, y, rows, k):
    tallies = [votes(row, y, k) for row in squared_distances(X)[rows]]
    return np.array([t[y[rows[0]]] / sum(t) if sum(t) else 1 for t in tallies], float)


@given(labelled_rows(), st.integers(1, 3))
def test_smote_rows_lie_between_a_seed_and_one_of_its_neighbours(data, k):
    X, y = data
    rows, seeds, partners, steps, _ = grown(sampling.SMOTE(k_neighbors=k, random_state=0), X, y)
    D = np.where(y[:, None] == y, squared_distances(X), np.inf)
    for seed, partner in set(zip(seeds, partners, strict=True)):
        near = shares(D[seed], k)
        assert partner in near or (partner == seed and len(near) < k)
    between = X[seeds] + steps[:, None] * (X[partners] - X[seeds])
    nearer = X[np.where(steps > 0.5, partners, seeds)]
    np.testing.assert_array_equal(rows, np.where(np.isnan(between), nearer, between))


@given(labelled_rows(), st.sampled_from(["adasyn", "borderline-1", "borderline-2"]))
def test_border_variants_seed_in_proportion_to_their_weights(data, method):
    X, y = data
    rows, common = np.flatnonzero(y == 1), {"sampling_strategy": {1: 300}, "random_state": 0}
    if method == "adasyn":
        sampler, weights = sampling.ADASYN(n_neighbors=3, **common), 1 - own_shares(X, y, rows, 3)
    else:
        sampler = sampling.BorderlineSMOTE(k_neighbors=3, m_neighbors=6, kind=method, **common)
        own = own_shares(X, y, rows, 6)
        weights = (own > 0) & (own <= 0.5)
    _, seeds, partners, steps, warned = grown(sampler, X, y)
    assert warned == (not weights.any())
    weights = weights + warned
    expected = (300 - len(rows)) * weights / weights.sum()
    assert np.abs(np.bincount(seeds, minlength=len(y))[rows] - expected).max() < 1
    foreign, D = y[partners] != 1, squared_distances(X)
    assert method == "borderline-2" or not foreign.any()
    assert (steps[foreign] <= 0.5).all()
    np.testing.assert_array_equal(D[seeds, partners][foreign], D[seeds][foreign][:, y != 1].min(1))


def test_svm_smote_interpolates_in_danger_and_extrapolates_in_safety(blobs):
    X, y = blobs
    sampler = sampling.SVMSMOTE(random_state=0, out_step=0.3)
    rows, seeds, partners, steps, _ = grown(sampler, X, y)
    support = [i for i in sampler.svm_estimator_.support_ if y[i] == 1]
    assert set(seeds) == set(np.array(support)[own_shares(X, y, support, 10) > 0])
    safe = own_shares(X, y, seeds, 10) > 0.5
    assert safe.any() and not safe.all()
    assert (steps[~safe] >= 0).all() and (steps[safe] >= -0.3).all() and (steps[safe] <= 0).all()
    np.testing.assert_allclose(rows, X[seeds] + steps[:, None] * (X[partners] - X[seeds]))


def test_kmeans_smote_favours_sparse_clusters_and_never_bridges_them():
    line = np.arange(10.0)
    X = np.concatenate([line, 1000 + 3 * line, 5000 + np.arange(103) / 10])[:, None]
    y = np.repeat([1, 1, 0, 1], [10, 10, 100, 3])
    sampler = sampling.KMeansSMOTE(kmeans_estimator=3, sampling_strategy={1: 103}, random_state=0)
    _, seeds, partners, _, _ = grown(sampler, X, y)
    assert np.bincount(seeds // 10).tolist() == [20, 60]
    np.testing.assert_array_equal(seeds // 10, partners // 10)


def test_smotenc_takes_the_commonest_category_of_the_neighbours(blobs):
    X, y = blobs
    X = np.column_stack([X, np.random.default_rng(0).choice([0.1, 0.2, 7], len(y))])
    rows, seeds, *_ = grown(sampling.SMOTENC([2], random_state=0), X, y)
    unit = np.median(X[y == 1, :2].std(axis=0))
    D = np.where(y == 1, squared_distances(X, None, [1, 1, unit], (2,)), np.inf)
    for row, seed in zip(rows, seeds, strict=True):
        cast = list(X[list(shares(D[seed], 5)), 2])
        assert cast.count(row[2]) == max(map(cast.count, cast))


def test_smoten_votes_among_neighbours_by_value_difference():
    rng = np.random.default_rng(0)
    X, y = rng.integers(7, size=(400, 6)), (rng.random(400) < 0.2).astype(int)
    profiles = np.column_stack([[y[cells == cell].mean() for cell in cells] for cells in X.T])
    D = np.where(y == 1, squared_distances(profiles), np.inf)
    new = sampling.SMOTEN(random_state=0).resample(np.array(list("abcdefg"))[X], y)
    for row, seed in zip(new.X[400:], new.origin.source[400:], strict=True):
        for cell, cast in zip(row, X[[seed, *shares(D[seed], 5)]].T.tolist(), strict=True):
            assert cast.count("abcdefg".index(cell)) == max(map(cast.count, cast))
