import contextlib
import copy
import pickle
import subprocess
import sys

import lightgbm
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baserate.errors import InputError
from baserate.models import RareEventClassifier, restore
from baserate.models.members.trees import Trees

rng = np.random.default_rng(0)
TABLE = pl.DataFrame({"a": rng.normal(size=400), "b": rng.choice(list("abcdefghij"), 400)})
LABELS = TABLE["a"] + TABLE["b"].is_in(["a", "b"]) + rng.normal(size=400) > 1.5


@pytest.fixture(scope="module")
def predictor():
    return RareEventClassifier(n_jobs=1).fit(TABLE, LABELS).predictor_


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


def test_scoring_imports_no_training_library(predictor):
    script = (
        "import pickle, sys; from baserate.models import restore\n"
        "state, table = pickle.load(sys.stdin.buffer); restore(state).probabilities(table)\n"
        "sys.exit(bool({'sklearn', 'lightgbm', 'pandas'} & set(sys.modules)))"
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


def test_a_tree_with_a_loop_is_refused():
    looped = Trees.of([0], [0, 0], np.zeros(2), [0, 0], [[1, 1], [0, 0]], [0, 0])
    with pytest.raises(InputError, match="loop"):
        looped.check(1)


@pytest.mark.parametrize("least_rows", [5, 5_000])
def test_trees_score_as_lightgbm_does(least_rows):
    X = np.random.default_rng(1).normal(size=(2_000, 3)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] > 1
    X[::7, 0], X[y & (X[:, 2] > 1), 1] = np.nan, np.nan
    chosen = {"objective": "binary", "min_data_in_leaf": least_rows, "verbose": -1, "n_jobs": 1}
    booster = lightgbm.train(chosen, lightgbm.Dataset(X, y), 20)
    trees = Trees.from_lightgbm(booster.model_to_string())
    assert trees.scores(X) == pytest.approx(booster.predict(X, raw_score=True), abs=1e-12)
