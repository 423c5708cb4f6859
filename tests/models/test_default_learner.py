import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from baserate.decisions import Costs, Objective
from baserate.errors import BaserateWarning, InputError
from baserate.models import RareEventClassifier
from baserate.models.default.importance_sampling import importance_sample
from baserate.models.training_data import TrainingData

EXPECTED_FAILURES = {
    "check_classifiers_train": "predict applies the decision rule, not the likelier class",
    "check_sample_weight_equivalence_on_dense_data": "copies of a row fall in different folds",
    "check_sample_weight_equivalence_on_sparse_data": "copies of a row fall in different folds",
}


def learner(*arguments, **settings):
    return RareEventClassifier(*arguments, **{"n_jobs": 1} | settings)


def simulate(rows, seed=0, level=-4.5):
    """Features, labels and the true probabilities."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    truth = special.expit(level + 1.5 * X[:, 0] + np.abs(X[:, 1]))
    return X, rng.random(rows) < truth, truth


def raw_table(rows, seed):
    X, y, _ = simulate(rows, seed)
    rng = np.random.default_rng(seed + 1)
    table = pd.DataFrame(
        {
            "signal": np.where(rng.random(rows) < 0.01, np.inf, X[:, 0]),
            "gappy": np.where(rng.random(rows) < 0.2, np.nan, X[:, 1]),
            "amount": rng.lognormal(3, 1, rows),
            "shop": np.where(
                y & (rng.random(rows) < 0.5), "Web", rng.choice(list("abcdefg"), rows)
            ),
            "card": pd.array(rng.choice([True, False, None], rows), dtype="boolean"),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.random(rows) * 90, "D"),
            "unit": "EUR",
            "empty": np.nan,
        }
    )
    return table, np.where(y, "fraud", "legit")


@pytest.fixture(scope="module")
def fitted():
    return learner(Costs(miss="amount", review=5)).fit(*raw_table(2_000, 0))


@pytest.mark.filterwarnings("ignore")
def test_passes_the_estimator_checks():
    results = check_estimator(learner(), expected_failed_checks=EXPECTED_FAILURES, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 40


def test_learns_from_a_raw_table(fitted):
    table, labels = raw_table(2_000, 5)
    assert fitted.positive_ == "fraud"
    assert list(fitted.classes_) == ["fraud", "legit"]
    assert set(fitted.left_out_) == {"unit", "empty"}
    assert roc_auc_score(labels == "fraud", fitted.predict_proba(table)[:, 0]) > 0.88
    shares = fitted.predictor_.importance(table)
    assert set(list(shares)[:2]) == {"signal", "shop"}
    assert sum(shares.values()) == pytest.approx(1)


def test_flags_the_rows_whose_expected_saving_is_positive(fitted):
    table, _ = raw_table(500, 6)
    pays = fitted.predict_proba(table)[:, 0] * table["amount"] > 5
    assert pays.any()
    assert np.array_equal(fitted.predict(table) == "fraud", pays)


def test_scores_do_not_depend_on_the_container_order_case_or_batch(fitted):
    table, _ = raw_table(300, 7)
    expected = fitted.predict_proba(table)
    shouted = table.assign(shop=" " + table["shop"].str.upper(), extra=1).iloc[:, ::-1]
    polars = pl.from_pandas(table)
    for same in (shouted, polars, polars.to_arrow(), table.astype({"shop": "category"})):
        assert np.array_equal(fitted.predict_proba(same), expected)
    assert np.array_equal(fitted.predict_proba(table[17:18]), expected[17:18])
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(table), expected)
    assert fitted.predict(table[:0]).shape == (0,)
    with pytest.raises(InputError, match="needs 'signal'"):
        fitted.predict(table.drop(columns="signal"))


def test_sparse_input_and_threads_change_nothing(capfd):
    X, y, _ = simulate(600, level=-3)
    X[X < 0] = 0
    expected = learner().fit(X, y).predict_proba(X)
    assert np.array_equal(learner(n_jobs=3).fit(X, y).predict_proba(X), expected)
    matrix = sparse.csr_array(X)
    assert learner().fit(matrix, y).predict_proba(matrix) == pytest.approx(expected, abs=1e-4)
    assert capfd.readouterr().out == ""


def test_of_a_very_wide_sparse_matrix_the_fullest_columns_are_used(monkeypatch):
    monkeypatch.setattr("baserate.features.inputs.MOST_SPARSE_COLUMNS", 20)
    X, y, _ = simulate(400, level=-3)
    matrix = sparse.hstack([sparse.eye_array(400, 30), sparse.csr_array(X)]).tocsr()
    model = learner().fit(matrix, y)
    assert list(model.left_out_) == [str(i) for i in range(16, 30)]
    assert roc_auc_score(y, model.predict_proba(matrix)[:, 1]) > 0.8


def test_sampled_negatives_give_probabilities_at_the_weighted_rate():
    X, y, _ = simulate(100_000, level=-7)
    kept = y | (np.random.default_rng(1).random(len(y)) < 0.03)
    model = learner().fit(X[kept], y[kept], sample_weight=np.where(y[kept], 1, 1 / 0.03))
    new, _, truth = simulate(20_000, seed=2, level=-7)
    chance = model.predict_proba(new)[:, 1]
    assert chance.mean() == pytest.approx(truth.mean(), rel=0.15)
    assert np.abs(chance - truth).sum() < 0.3 * truth.sum()


def test_a_large_table_is_thinned_and_stays_calibrated():
    X, y, truth = simulate(60_000, level=-6)
    kept, weights = importance_sample(TrainingData(X.astype("f"), y), 0, 1)
    assert len(kept) < 20_000
    assert y[kept].sum() == y.sum()
    assert weights.sum() == pytest.approx(len(y), rel=0.03)
    held_out = learner().fit(X, y).out_of_fold_
    assert held_out.mean() == pytest.approx(y.mean(), rel=0.01)
    assert np.abs(held_out - truth).sum() < 0.2 * truth.sum()


def test_rows_without_weight_play_no_part():
    X, y, _ = simulate(500, level=-3)
    model = learner().fit(X, y, sample_weight=np.arange(500) < 400, groups=np.arange(500) // 2)
    expected = learner().fit(X[:400], y[:400], groups=np.arange(400) // 2)
    assert np.array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert np.array_equal(model.out_of_fold_[:400], expected.out_of_fold_)


@pytest.mark.parametrize("positives", [2, 10, 40])
def test_noise_gives_the_base_rate(positives):
    rng = np.random.default_rng(positives)
    X = pd.DataFrame(rng.normal(size=(2_000, 8))).assign(code=rng.integers(300, size=2_000))
    X = X.astype({"code": str})
    model = learner().fit(X[:1_000], np.arange(1_000) < positives)
    ratio = model.predict_proba(X[1_000:])[:, 1] / (positives / 1_000)
    assert np.quantile(ratio, [0.01, 0.99]) == pytest.approx(1, abs=0.3)


def test_ten_positives_are_enough_for_a_clear_signal():
    X = np.random.default_rng(0).normal(size=(4_000, 5))
    y = np.arange(4_000) % 200 == 0
    X[y, :2] += 2.5
    chance = learner().fit(X[:2_000], y[:2_000]).predict_proba(X[2_000:])[:, 1]
    assert roc_auc_score(y[2_000:], chance) > 0.95
    assert chance.mean() == pytest.approx(0.005, rel=0.5)


@pytest.mark.parametrize("given", [["groups"], ["times"], ["groups", "times"]])
def test_bursts_of_near_copies_are_not_mistaken_for_skill(given):
    rng = np.random.default_rng(3)
    entity = np.repeat(np.arange(300), 5)
    X = rng.normal(size=(300, 6))[entity] + rng.normal(0, 0.01, (1_500, 6))
    y = (rng.random(300) < 0.1)[entity]
    known = {"groups": entity, "times": entity + rng.random(1_500) / 10}
    model = learner().fit(X, y, **{name: known[name] for name in given})
    assert roc_auc_score(y, model.out_of_fold_) < 0.7
    assert model.predict_proba(X)[:, 1].max() < 0.2


@pytest.mark.parametrize("entities", [1, 4])
def test_a_few_large_entities_are_not_mistaken_for_bursts(entities):
    X, y, truth = simulate(1_500)
    model = learner().fit(X, y, groups=np.arange(1_500) % entities)
    assert np.abs(model.out_of_fold_ - truth).sum() < 0.45 * truth.sum()


def test_constant_columns_that_are_kept_give_the_base_rate():
    model = learner(screen=False).fit(np.ones((50, 2)), np.arange(50) < 10)
    assert model.predict_proba(np.eye(2))[:, 1] == pytest.approx(0.2, abs=0.01)


def test_a_level_that_only_a_burst_repeats_is_not_mistaken_for_skill():
    customer = np.r_[np.repeat(np.arange(40), 5), np.arange(40, 1_840)]
    table, y = (
        pl.DataFrame({"customer": [f"c{n}" for n in customer], "x": np.sin(customer)}),
        customer < 40,
    )
    model = learner(screen=False).fit(table, y, np.where(y, 1, 50), times=np.sin(customer * 7.7))
    assert roc_auc_score(y, model.out_of_fold_) < 0.7


def test_a_counter_in_a_file_sorted_by_class_does_no_harm():
    X, y, _ = simulate(800, level=-3)
    order = np.argsort(y)
    X, y = X[order], y[order]
    model = learner().fit(np.c_[X, np.arange(800)], y)
    assert list(model.left_out_) == ["4"]
    assert np.array_equal(model.out_of_fold_, learner().fit(X, y).out_of_fold_)
    assert learner(screen=False).fit(np.c_[X, np.arange(800)], y).predictor_.features.width == 5


def test_finds_the_risky_levels_among_thousands():
    unseen = []
    for rng in map(np.random.default_rng, (0, 1)):
        merchant = rng.integers(2_000, size=24_000)
        y = rng.random(24_000) < np.where(merchant % 40 == 0, 0.6, 0.005)
        table = pl.DataFrame({"merchant": [f"m{code}" for code in merchant]})
        model = learner().fit(table[:16_000], y[:16_000])
        assert roc_auc_score(y[16_000:], model.predict_proba(table[16_000:])[:, 1]) > 0.8
        unseen.append(model.predict_proba(pl.DataFrame({"merchant": ["new", None]}))[:, 1].max())
    assert np.mean(unseen) < 0.05  # The truth is 0.02, and few training rows speak for it.


def test_a_capacity_is_a_hard_cap():
    X, y, _ = simulate(400, level=-3)
    days = np.datetime64("2024-01-01") + np.arange(400) // 100
    model = learner(objective=Objective(capacity="3/day")).fit(X, y, times=days)
    assert model.predict(X, times=days).reshape(4, 100).sum(axis=1).tolist() == [3] * 4


@pytest.mark.parametrize(
    ("X", "positives", "message"),
    [(simulate(50)[0], 1, "One row of a class"), (np.ones((50, 2)), 5, "No column is left")],
)
def test_with_nothing_to_learn_every_row_gets_the_base_rate(X, positives, message):
    with pytest.warns(BaserateWarning, match=message):
        model = learner().fit(X, np.arange(50) < positives)
    assert model.predict_proba(X)[:, 1] == pytest.approx(positives / 50, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": np.zeros(20)}, "one class only"),
        ({"y": np.arange(20) % 3}, "Only binary"),
        ({"y": [1, 0, np.nan, 0] * 5}, "position 2 is blank"),
        ({"y": [0, 1]}, "20 rows and y has 2"),
        ({"groups": [1, 2]}, "groups has 2 values for 20 rows"),
        ({"times": ["soon"] * 20}, "'soon'"),
        ({"sample_weight": np.arange(20) % 2}, "one class is zero"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        learner().fit(**{"X": simulate(20)[0], "y": np.arange(20) % 2} | arguments)


def test_probabilities_can_be_fitted_without_a_rule_or_a_warning():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] > 1
    model = RareEventClassifier(n_jobs=1).fit(X, y)
    with_rule = model.predict_proba(X)
    assert np.array_equal(model.fit_probabilities(X, y).predict_proba(X), with_rule)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with warnings.catch_warnings(action="error"):
        assert "too few" in model.fit_probabilities(X, np.arange(200) == 0).obstacle_


def test_the_final_model_is_the_mean_probability_of_the_folds_models():
    X, y, _ = simulate(400, level=-3)
    predictor = learner().fit(X, y).predictor_
    pooled, matrix = predictor.member, predictor.features.encode_block(X)
    base = special.logit(y.mean())
    by_fold = special.expit(pooled.member.scores(matrix) + base)
    assert by_fold.shape == (8, 400) and by_fold.std(axis=0).min() > 0
    assert special.expit(pooled.scores(matrix) + base) == pytest.approx(by_fold.mean(axis=0))


def test_training_data_fits_as_its_parts_do():
    rng = np.random.default_rng(0)
    X, weights, groups = rng.normal(size=(300, 2)), rng.integers(3, size=300), np.arange(300) // 3
    y = X[:, 0] + rng.normal(size=300) > 1.5
    whole = RareEventClassifier(n_jobs=1).fit(TrainingData(X, y, weights, groups))
    parts = RareEventClassifier(n_jobs=1).fit(X, y, weights, groups)
    assert np.array_equal(whole.predict_proba(X), parts.predict_proba(X))
    with pytest.raises(InputError, match="Pass it alone"):
        whole.fit(TrainingData(X, y), y)


def test_numbers_held_as_text_are_numbers_as_they_are_for_the_commands():
    rng = np.random.default_rng(0)
    amount = rng.uniform(1, 5_000, 400).round(2)
    y = amount + rng.normal(0, 500, 400) > 4_300
    typed = pl.DataFrame({"amount": amount})
    written = pl.DataFrame({"amount": [f"{value:,.2f}" for value in amount]})
    models = [RareEventClassifier(Costs(miss="amount", review=50)) for _ in range(2)]
    models[0].fit(typed, y), models[1].fit(written, y)
    assert np.array_equal(models[0].predict_proba(typed), models[1].predict_proba(written))
    assert np.array_equal(models[0].predict(typed), models[1].predict(written))
