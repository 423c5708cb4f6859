"""What goes into a learner keeps its identity, and what is stored equals what was trained."""

import json
import threading
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal

from baserate import models
from baserate._utils.threads import map_threads
from baserate.errors import InputError
from baserate.models import Features
from baserate.models.default.boosting import boost
from baserate.models.default.fold_data import FoldData

RNG = np.random.default_rng(0)
X, CODE = RNG.normal(size=600), RNG.integers(1, 7, 600)
Y = RNG.random(600) < 1 / (1 + np.exp(3 - X - 2.5 * (CODE == 3)))


@pytest.mark.parametrize(
    "learner",
    [
        models.RareEventClassifier(screen=False, n_jobs=1),
        models.FocalLossClassifier(boosting={"n_estimators": 20}, calibration=None),
    ],
)
def test_shifting_or_rescaling_a_column_changes_nothing(learner):
    def probabilities(x, code):
        table = pl.DataFrame({"x": x, "code": code})
        return learner.fit(table, Y).predict_proba(table)

    plain = probabilities(X, CODE)
    assert_allclose(probabilities(X * 1e-49, CODE + 20_180_128), plain, atol=1e-6)
    assert_allclose(probabilities(X * 1e60, CODE - 10**15), plain, atol=1e-6)


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([10**18 + 1, 10**18 + 2, 10**18 + 3] * 10),
        pl.Series([2**64 - 3, 2**64 - 2, 2**64 - 1] * 10, dtype=pl.UInt64),
        pl.Series([Decimal(10**30 + n) for n in (1, 2, 3)] * 10),
        pl.Series([-1, 0, 0, 0, 1, 1, 20180129, 20180130, 20180131] * 10),
        pl.Series(np.r_[np.arange(900) / 900, 1e9 + np.arange(100) / 100]),
        pl.Series(np.where(np.arange(50_000) == 1, 1e-49, 0)),
    ],
)
def test_values_that_differ_keep_their_order_in_the_matrix(values):
    frame = pl.DataFrame({"x": values})
    features = Features.from_state(Features.learn(frame).standardised(frame).state())
    distinct = frame.unique().sort("x")
    matrix = features.encode(distinct)
    assert (np.diff(matrix[:, 0]) > 0).all()
    assert_array_equal(features.encode_row(distinct.row(-1, named=True))[0], matrix[-1])


def test_one_row_is_encoded_as_in_a_batch():
    paris = pl.Series([datetime(2024, 7, 1, 1)] * 4).dt.replace_time_zone("Europe/Paris")
    training = pl.DataFrame(
        {"n": [1.5, 2, 7, 9], "c": ["007", "007", "A b", "A b"], "t": paris, "d": date(2024, 1, 1)}
    )
    features = Features.learn(training).standardised(training)
    awkward = {
        "n": [3, True, None, np.nan, -np.inf, 1e308, "1,234.5", Decimal("2.5"), timedelta(hours=1)],
        "c": [7, 7.0, " a  B", "new", "", None, np.nan],
        "t": ["2024-12-02T23:30:00-05:00", datetime(2024, 3, 3, tzinfo=UTC), "13/04/2025", None],
        "d": [date(1960, 5, 5), "2024-02-29", ""],
    }
    for name, values in awkward.items():
        for value in values:
            batch = training.head(1).with_columns(pl.Series(name, [value]))
            row = training.row(0, named=True) | {name: value}
            assert_array_equal(features.encode_row(row), features.encode(batch))
    for faulty, message in (({"n": 1}, "needs 'c'"), (row | {"n": [1]}, "'n' must be a single")):
        with pytest.raises(InputError, match=message):
            features.encode_row(faulty)


def test_a_rare_level_is_recognised_but_cannot_be_read():
    frame = pl.DataFrame({"street": ["High St"] * 50 + ["12 Elm Close"] * 3 + ["0042"] * 2})
    stored = json.dumps(Features.learn(frame).state())
    assert "high st" in stored
    assert "elm" not in stored.lower() and "0042" not in stored
    new = pl.DataFrame({"street": ["HIGH ST", "12 elm  close", "0042", "42", "13 Elm Close"]})
    assert Features.from_state(json.loads(stored)).encode(new)[:, 0].tolist() == [0, 1, 2, 2, 3]


def test_blanks_that_miss_the_bin_sample_are_still_learned_as_blanks():
    matrix = np.random.default_rng(1).normal(3, 1, (31_000, 1)).astype(np.float32)
    matrix[100:] *= np.sign(np.arange(30_900) % 10 - 0.5)[:, None]
    y = np.arange(31_000) % 100 == 1
    matrix[y] = np.nan
    fold = np.arange(31_000) // 15_500
    member = boost(FoldData([matrix, matrix], y, np.ones(len(y)), fold, 0, 1))[0].by_fold[0]
    blank, *numbers = member.scores(np.float32([[np.nan], [0], [3], [-3]]))
    assert blank > 4 > 0 > max(numbers)


def boosted(**settings):
    table = np.c_[X, CODE]
    model = models.FocalLossClassifier(boosting=settings, calibration=None)
    return model.fit(table, Y).predict_proba(table)


def test_an_alias_of_a_boosting_setting_is_honoured():
    main = boosted(num_iterations=5, learning_rate=0.5, lambda_l2=0, min_data_in_leaf=40)
    assert_array_equal(boosted(num_round=5, eta=0.5, reg_lambda=0, min_child_samples=40), main)
    assert not np.allclose(boosted(num_iterations=5), main)


@pytest.mark.parametrize(
    "settings",
    [
        {"zero_as_missing": True},
        {"use_missing": False},
        {"linear_trees": True},
        {"boosting_type": "rf"},
        {"objective": "regression"},
        {"scale_pos_weight": 5},
        {"num_laeves": 4},
        {"eta": 0.1, "learning_rate": 0.2},
    ],
)
def test_a_boosting_setting_that_cannot_be_honoured_is_refused(settings):
    with pytest.raises(InputError, match=r"^boosting "):
        boosted(**settings)


@pytest.mark.parametrize(
    "settings",
    [{"boosting": "dart"}, {"extra_trees": True, "path_smooth": 2}, {"boosting_type": "goss"}],
)
def test_stored_trees_equal_the_booster(settings, monkeypatch):
    trained, train = [], lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda *a, **k: trained.append(train(*a, **k)) or trained[0]
    )
    table = np.c_[np.where(CODE == 2, np.nan, X), CODE]
    model = models.FocalLossClassifier(boosting=settings | {"n_iter": 25}, calibration=None)
    matrix = model.fit(table, Y)._features.encode_block(table)
    expected = trained[0].predict(matrix, raw_score=True) + model.member_.bias
    assert_allclose(model.member_.scores(matrix), expected)


@pytest.mark.parametrize(
    "wrapper", [models.WeightedClassifier, models.CutoffClassifier, models.CostWeightedClassifier]
)
def test_a_wrapper_checks_the_columns_that_its_estimator_does_not(wrapper):
    table = pd.DataFrame({"x": X, "code": CODE})
    model = wrapper(lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), cv=2)
    model.fit(table, Y)
    for changed in (table[["code", "x"]], table.assign(extra=1)):
        with pytest.raises(ValueError, match="feature names"):
            model.predict_proba(changed)


def test_worker_threads_share_the_configuration_of_scikit_learn():
    def seen(_):
        return threading.current_thread().name, sklearn.get_config()["transform_output"]

    with sklearn.config_context(transform_output="pandas"):
        threads, outputs = zip(*map_threads(seen, range(4), jobs=2), strict=True)
    assert "MainThread" not in threads
    assert set(outputs) == {"pandas"}
