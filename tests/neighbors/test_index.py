import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from scipy import sparse

from baserate.errors import InputError
from baserate.neighbors import Index, Points, lanes, tree
from baserate.neighbors.coarse import CoarseLeaves
from tests.neighbors import obvious


def assert_nearest(found, distances, k):
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    expected = np.take_along_axis(distances, rows, axis=1)
    np.testing.assert_array_equal(found.squared_distances, expected)
    np.testing.assert_array_equal(found.rows, np.where(np.isfinite(expected), rows, -1))


@given(obvious.labelled_rows(), st.integers(1, 7), st.booleans())
def test_neighbours_and_votes_equal_their_definitions(data, k, as_sparse):
    X, y = data
    index = Index(Points.of(sparse.csr_array(X) if as_sparse else X), labels=y)
    distances = obvious.squared_distances(X)
    assert_nearest(index.nearest(k), distances, k)
    expected = np.array([obvious.votes(row, y, k) for row in distances], float)
    np.testing.assert_array_equal(index.votes(k), expected)


@pytest.mark.parametrize("shape", obvious.SHAPES)
@pytest.mark.parametrize(("rows", "width"), [(900, 9), (9000, 3)])
def test_trees_of_many_leaves_and_branches_miss_nothing(shape, rows, width):
    rng = np.random.default_rng(rows)
    X = obvious.awkward_rows(shape, rows + 60, width, rng)
    weights = rng.uniform(0.5, 2, X.shape[1])
    store = sparse.csr_array if shape == "zeros" else np.asarray
    found = Index(Points.of(store(X[60:]), weights)).nearest(4, Points.of(store(X[:60])))
    assert_nearest(found, obvious.squared_distances(X[:60], X[60:], weights), 4)


def test_more_branches_than_one_block_holds():
    X = np.random.default_rng(0).normal(size=(270_000, 2))
    found = Index(Points.of(X[8:])).nearest(2, Points.of(X[:8]))
    distances = ((X[:8, None] - X[8:]) ** 2).sum(axis=2)
    np.testing.assert_array_equal(found.rows[:, 0], distances.argmin(axis=1))


def test_categories_count_mismatches_whatever_their_codes():
    rng = np.random.default_rng(1)
    X = np.column_stack([rng.normal(size=800), rng.integers(0, 5, (800, 2)) * 1000])
    X[rng.random(X.shape) < 0.05] = np.nan
    weights = [1, 0.3, 0.7]
    found = Index(Points.of(X, weights, [False, True, True])).nearest(3)
    assert_nearest(found, obvious.squared_distances(X, None, weights, (1, 2)), 3)


def test_queries_may_have_gaps_that_the_indexed_rows_lack():
    rng = np.random.default_rng(2)
    X, queries = rng.normal(size=(800, 4)), obvious.awkward_rows("missing", 50, 4, rng)
    found = Index(Points.of(X)).nearest(3, Points.of(queries))
    assert_nearest(found, obvious.squared_distances(queries, X), 3)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_radius_and_early_stop(store):
    X = obvious.awkward_rows("zeros", 700, 2, np.random.default_rng(3))
    index, distances = Index(Points.of(store(X))), obvious.squared_distances(X)
    assert_nearest(index.nearest(3, within=4.0), np.where(distances <= 4, distances, np.inf), 3)
    stopped = index.nearest(3, enough=4.0).squared_distances[:, -1]
    true = np.sort(distances)[:, 2]
    np.testing.assert_array_equal(np.maximum(stopped, 3.5), np.maximum(true, 3.5))


def test_a_part_of_the_rows_is_indexed_under_their_own_numbers():
    points = Points.of(np.arange(10.0)[:, None])
    found = Index(points, [7, 2]).nearest(3, rows=[2, 6])
    assert found.rows.tolist() == [[7, -1, -1], [7, 2, -1]]
    assert Index(points, []).nearest(1, rows=[0]).rows.tolist() == [[-1]]


def test_queries_of_another_width_are_refused():
    with pytest.raises(InputError, match="3 columns, not 2"):
        Index(Points.of(np.eye(2))).nearest(1, Points.of(np.eye(3)))


def test_large_float32_input_is_searched_without_a_copy(monkeypatch):
    monkeypatch.setattr("baserate.neighbors.points.FLOAT32_WORTH_KEEPING", 0)
    X = (np.random.default_rng(4).normal(size=(900, 5)) + 1e4).astype(np.float32)
    points = Points.of(X)
    assert points.values is X
    assert_nearest(Index(points).nearest(3), obvious.squared_distances(X.astype(float)), 3)


@pytest.mark.parametrize("shape", ["grid", "missing"])
def test_an_index_for_few_searches_finds_the_same(shape):
    X = obvious.awkward_rows(shape, 14_030, 20, np.random.default_rng(5))
    found = Index(Points.of(X[30:]), searches=30).nearest(3, Points.of(X[:30]))
    assert_nearest(found, obvious.squared_distances(X[:30], X[30:]), 3)


@pytest.mark.parametrize("shape", [s for s in obvious.SHAPES if s not in ("missing", "zeros")])
@pytest.mark.parametrize(("width", "searches"), [(13, np.inf), (30, 1), (150, 1)])
def test_the_bytes_rule_out_no_neighbour(shape, width, searches, monkeypatch):
    monkeypatch.setattr(tree, "SCANS_WORTH_BYTES", 0)
    rng = np.random.default_rng(width)
    X, weights = obvious.awkward_rows(shape, 1600, width, rng), rng.uniform(0.5, 2, width)
    X[::37] *= 9  # beyond the steps, and so far apart that the sums wrap around
    X[:55] = X[110:165] * (1 + 1e-3 * rng.normal(size=(55, width)))
    index = Index(Points.of(X[110:], weights), searches=searches)
    distances = obvious.squared_distances(X[:110], X[110:], weights)
    assert_nearest(index.nearest(2, Points.of(X[:110])), distances, 2)
    assert_nearest(index.nearest(1, Points.of(X[:110]), within=distances.min(1)), distances, 1)
    assert index._store._coarse is not None


@pytest.mark.parametrize("first", [0, 1, 2], ids=["widest", "narrower", "portable"])
def test_the_bytes_give_the_least_squared_distance_in_steps(first, monkeypatch):
    allowed = dict(list(lanes._BYTE_INSTRUCTIONS.items())[first:])
    monkeypatch.setattr(lanes, "_BYTE_INSTRUCTIONS", allowed)
    rng = np.random.default_rng(0)
    leaves, near = (rng.normal(size=size).astype(np.float32) for size in ((1, 21, 64), (9, 21)))
    near[0] *= 50
    coarse = CoarseLeaves(leaves).against(near)
    scale = np.float32(coarse.steps_per_unit)
    rows, queries = (np.rint(cells * scale).clip(-63, 63) for cells in (leaves[0].T, near))
    least = njit(lambda leaves, queries, q: lanes.scan_bytes(leaves, 0, queries, q))
    expected = (obvious.squared_distances(queries, rows) % 2**16).min(axis=1)
    assert [least(coarse.leaves, coarse.queries, q) for q in range(9)] == expected.tolist()
