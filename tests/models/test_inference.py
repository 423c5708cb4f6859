import contextlib
import copy
import pickle
import subprocess
import sys
from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baserate.errors import InputError
from baserate.models import RareEventClassifier, restore
from baserate.models.inference.network import Network
from baserate.models.inference.row_program import RowProgram
from baserate.models.inference.trees import Trees

rng = np.random.default_rng(0)
TABLE = pl.DataFrame({"a": rng.normal(size=400), "b": rng.choice(list("abcdefghij"), 400)})
LABELS = TABLE["a"] + TABLE["b"].is_in(["a", "b"]) + rng.normal(size=400) > 1.5


@pytest.fixture(scope="module")
def predictor():
    return RareEventClassifier(n_jobs=1).fit(TABLE, LABELS).predictor_


@pytest.fixture(params=[False, True], ids=["numpy", "compiled"])
def compiled(request):
    return request.param


def places(state):
    """Every container in a state, with each of its keys."""
    for key in state if isinstance(state, dict) else range(len(state)):
        yield state, key
        if isinstance(state[key], dict | list):
            yield from places(state[key])


def test_a_state_is_plain_data_and_restores_exactly(predictor):
    state = predictor.state()
    for holder, key in places(state):
        value = holder[key]
        assert isinstance(value, dict | list | str | int | float | None) or value.dtype.kind in "if"
    assert np.array_equal(restore(state).probabilities(TABLE), predictor.probabilities(TABLE))


def test_scoring_a_small_table_imports_no_training_library_and_no_compiler(predictor):
    script = (
        "import pickle, sys; from baserate.models import restore\n"
        "state, table = pickle.load(sys.stdin.buffer); restore(state).probabilities(table)\n"
        "sys.exit(bool({'sklearn', 'lightgbm', 'pandas', 'numba', 'scipy'} & set(sys.modules)))"
    )
    given = pickle.dumps((predictor.state(), TABLE))
    assert subprocess.run([sys.executable, "-c", script], input=given).returncode == 0


DAMAGE = [
    lambda value: None,
    lambda value: "text",
    lambda value: {},
    lambda value: [value],
    lambda value: value[:-1],
    lambda value: value[:0],
    lambda value: value + 10**6,
    lambda value: value * -1,
    lambda value: value * np.nan,
    lambda value: value * 0,
]


@settings(max_examples=300)
@given(st.integers(0, 10_000), st.sampled_from(DAMAGE))
def test_a_damaged_state_is_refused_or_still_scores(predictor, place, damage):
    state = copy.deepcopy(predictor.state())
    spots = list(places(state))
    holder, key = spots[place % len(spots)]
    with contextlib.suppress(TypeError, KeyError, OverflowError):
        holder[key] = damage(holder[key])
    try:
        chance = restore(state).probabilities(TABLE[:5])
    except InputError:
        return
    assert ((chance >= 0) & (chance <= 1)).all()


@pytest.mark.parametrize(
    ("roots", "children"),
    [([0], [[1, 1], [0, 0]]), ([0], [[1, 0], [1, 1]]), ([0, 1], [[1, 1], [1, 1]])],
)
def test_a_tree_that_loops_or_strays_into_the_next_is_refused(roots, children):
    with pytest.raises(InputError, match="loop"):
        Trees.of(roots, [0, 0], np.zeros(2), [0, 0], children, [0, 0]).check(1)


def test_a_row_has_one_score_compiled_or_not_and_alone_or_not(predictor):
    odd = pl.DataFrame({"a": [None, np.inf, -np.inf, 0.0], "b": ["a", None, "new", "j"]})
    table, results = pl.concat([odd, TABLE, TABLE.with_columns(pl.col("a") * 1.3)]), []
    for form in (replace(predictor, compiled=False), predictor):
        assert form.for_rows(len(table)).compiled == (form is predictor)
        results.append(form.probabilities(table))
        assert [form.probabilities(table[i])[0] for i in range(9)] == list(results[0][:9])
        assert form.probabilities(table[:0]).shape == (0,)
    assert np.array_equal(*results)
    program, encode = RowProgram.of(predictor).probability, predictor.features.encode_row
    singly = [program(encode(row)) for row in table.to_dicts()]
    assert singly == pytest.approx(results[0], rel=1e-12)


def test_the_size_of_a_call_alone_decides_whether_the_kernels_are_loaded(predictor):
    restored = restore(predictor.state())
    assert restored.for_rows(10**8).compiled
    assert not restored.for_rows(1).compiled


@pytest.mark.parametrize(("least_rows", "leaves"), [(5, 31), (1, 150), (5_000, 31)])
def test_trees_score_as_lightgbm_does(least_rows, leaves, compiled):
    X = np.random.default_rng(1).normal(size=(2_000, 3)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + np.sin(1e3 * X[:, 0]) > 1
    X[::7, 0], X[y & (X[:, 2] > 1), 1] = np.nan, np.nan
    chosen = {"objective": "binary", "min_data_in_leaf": least_rows, "verbose": -1, "n_jobs": 1}
    booster = lightgbm.train(chosen | {"num_leaves": leaves}, lightgbm.Dataset(X, y), 20)
    trees = Trees.from_lightgbm(booster.model_to_string())
    assert trees.scores(X, compiled) == pytest.approx(booster.predict(X, raw_score=True), abs=1e-12)


def test_members_side_by_side_score_as_each_does_alone(compiled):
    X = rng.normal(size=(30, 5)).astype(np.float32)
    shapes = (5, 3), 3, 3
    networks = [Network(*(rng.normal(size=s).astype("f") for s in shapes), b) for b in (1.0, -2.0)]
    alone = [np.maximum(X @ n.weights + n.offsets, 0) @ n.outputs + n.bias for n in networks]
    assert Network.side_by_side(networks).scores(X, compiled) == pytest.approx(
        np.array(alone), abs=1e-5
    )
    children = [[1, 2], [-1, -1], [-1, -1]]
    stumps = [Trees.of([0], [j, 0, 0], np.zeros(3), [0] * 3, children, [0, 0, 1]) for j in range(3)]
    together = Trees.side_by_side([stumps[0], Trees.join(stumps[1:], [1, 10])])
    assert np.array_equal(together.scores(X, compiled), [X[:, 0] > 0, (X[:, 1:3] > 0) @ [1, 10]])
    with pytest.raises(InputError, match="2 columns"):
        together.scores(X[:, :2])
