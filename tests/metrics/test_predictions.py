import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn import metrics as imblearn
from pytest import approx
from sklearn import metrics as peer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_validate

from baserate import metrics
from baserate.decisions import Costs
from baserate.errors import BaserateWarning, InputError
from tests.metrics.samples import calibrated

RANDOM = np.random.default_rng(0)
TRUE = RANDOM.choice([2, 5, 9], 300, p=[0.7, 0.2, 0.1])
PREDICTED = np.where(RANDOM.random(300) < 0.6, TRUE, RANDOM.permutation(TRUE))
WEIGHTS = RANDOM.integers(0, 4, 300)


def test_a_constant_weight_changes_nothing():
    y, flags = [0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0]
    assert metrics.specificity_score(y, flags, sample_weight=[2.5] * 6) == 0.75
    assert metrics.geometric_mean_score(y, flags, sample_weight=[2.5] * 6) == approx(0.375**0.5)


def test_all_negatives_all_correct():
    assert metrics.specificity_score([0, 0], [0, 0]) == 1
    assert metrics.specificity_score(["no", "no"], ["no", "no"]) == 1
    with pytest.warns(BaserateWarning, match="undefined"):
        assert math.isnan(metrics.sensitivity_score([0, 0], [0, 0]))


def test_the_macro_g_mean_is_the_mean_of_the_classes():
    y, flags = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 0, 0, 0]
    assert metrics.geometric_mean_score(y, flags, average=None).tolist() == [0.5, 0.5]
    assert metrics.geometric_mean_score(y, flags, average="macro") == 0.5


@pytest.mark.parametrize("average", [None, "macro", "weighted", "micro"])
@pytest.mark.parametrize("labels", [None, [9, 2]])
def test_several_classes_agree_with_the_peers(average, labels):
    options = {"average": average, "labels": labels}
    for name, other in (("sensitivity", "recall"), ("precision", "precision"), ("f1", "f1")):
        found, expected = (
            score(TRUE, PREDICTED, sample_weight=WEIGHTS, **options)
            for score in (getattr(metrics, f"{name}_score"), getattr(peer, f"{other}_score"))
        )
        assert found == approx(expected)
    repeated = TRUE.repeat(WEIGHTS), PREDICTED.repeat(WEIGHTS)
    found = metrics.specificity_score(TRUE, PREDICTED, sample_weight=WEIGHTS, **options)
    assert found == approx(imblearn.specificity_score(*repeated, **options))


@pytest.mark.parametrize("form", [np.asarray, lambda y: y.astype(str), lambda y: y * 10**6 * 1.0])
def test_whole_table_metrics_agree_with_the_peers(form):
    pair = form(TRUE), form(PREDICTED)
    assert metrics.matthews_corrcoef(*pair) == approx(peer.matthews_corrcoef(*pair))
    assert metrics.geometric_mean_score(*pair) == approx(imblearn.geometric_mean_score(*pair))
    found = metrics.fbeta_score(*pair, beta=2, average="macro")
    assert found == approx(peer.fbeta_score(*pair, beta=2, average="macro"))


def test_the_report_and_the_other_familiar_names():
    found, expected = (
        library.classification_report_imbalanced(TRUE, PREDICTED, output_dict=True)
        for library in (metrics, imblearn)
    )
    assert list(found) == [str(key) for key in expected]
    for ours, theirs in zip(found.values(), expected.values(), strict=True):
        assert ours == approx(theirs)
    expected = imblearn.macro_averaged_mean_absolute_error(TRUE, PREDICTED)
    assert metrics.macro_averaged_mean_absolute_error(TRUE, PREDICTED) == approx(expected)
    pair = TRUE == 9, PREDICTED == 9
    tilted = metrics.make_index_balanced_accuracy(alpha=0.5)(metrics.geometric_mean_score)
    expected = imblearn.make_index_balanced_accuracy(alpha=0.5)(imblearn.geometric_mean_score)
    assert tilted(*pair, average="binary") == approx(expected(*pair, average="binary"))
    assert tilted(*pair, average="binary") == approx(
        metrics.index_balanced_accuracy(*pair, alpha=0.5)
    )


def test_the_rarer_class_is_the_event_unless_one_is_named():
    y, flags = ["legit", "legit", "legit", "fraud", "fraud"], ["legit"] * 4 + ["fraud"]
    assert metrics.sensitivity_score(y, flags) == 0.5
    assert metrics.sensitivity_score(y, flags, pos_label="legit") == 1
    assert metrics.lift_score(y, flags) == 2.5


@pytest.mark.parametrize(
    ("y", "flags", "options", "message"),
    [
        ([0, 1, 2], [0, 1, 2], {}, "3 classes"),
        ([0, 1], [0.2, 0.9], {}, "cutoff"),
        (["a", "b"], [0, 1], {}, "same way"),
        (["a", None], ["a", "a"], {}, "blanks"),
        ([0, 1], [0, 1], {"pos_label": 7}, "7"),
        ([0, 1], [0, 1], {"average": "mean"}, "one of"),
    ],
)
def test_bad_input_is_named(y, flags, options, message):
    with pytest.raises(InputError, match=message):
        metrics.sensitivity_score(y, flags, **options)


def test_recall_at_a_floor_is_the_best_of_all_cutoffs():
    y, scores = calibrated(3000)
    false_positive_rate, recall, _ = peer.roc_curve(y, scores, drop_intermediate=False)
    expected = recall[false_positive_rate <= 0.05].max()
    assert metrics.sensitivity_at_specificity(y, scores, 0.95) == approx(expected)
    precision, recall, _ = peer.precision_recall_curve(y, scores)
    assert metrics.recall_at_precision(y, scores, 0.3) == approx(recall[precision >= 0.3].max())


@pytest.fixture(scope="module")
def frame_and_labels():
    y, scores = calibrated(1500)
    return pd.DataFrame({"x": np.log(scores), "amount": 1 + np.arange(1500) % 7}), y


@pytest.mark.parametrize("kind", [LogisticRegression, RidgeClassifier])
def test_scorers_read_the_event_even_when_it_sorts_first(frame_and_labels, kind):
    X, y = frame_and_labels
    named = np.where(y, "fraud", "legit")
    score = pickle.loads(pickle.dumps(metrics.scorer("average_precision")))
    expected = peer.get_scorer("average_precision")(kind().fit(X, y), X, y)
    assert score(kind().fit(X, named), X, named) == approx(expected, rel=1e-3)


def test_scorers_work_in_searches_with_cost_columns_and_weights(frame_and_labels):
    X, y = frame_and_labels
    cost = metrics.scorer("expected_cost", costs=Costs("amount", review=0.5))
    grid = {"class_weight": [None, {0: 1, 1: 7}]}
    search = GridSearchCV(LogisticRegression(), grid, scoring=cost, cv=3).fit(X, y)
    flags = search.predict(X)
    assert search.best_params_["class_weight"]
    assert search.score(X, y) == approx(-np.mean(0.5 * flags + X["amount"] * (y & ~flags)))
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        plain, weighted = (
            cross_validate(model, X, y, scoring=metrics.scorer("brier"), cv=2, params=params)
            for params in (None, {"sample_weight": 1.0 + 9 * y})
        )
    assert (weighted["test_score"] < 3 * plain["test_score"]).all()


def test_scores_of_several_classes_are_judged_one_against_the_rest():
    X = np.column_stack([PREDICTED, WEIGHTS])
    model = LogisticRegression().fit(X, TRUE)
    scores = model.predict_proba(X)
    expected = peer.roc_auc_score(TRUE, scores, multi_class="ovr", average=None)
    found = metrics.evaluate_classes(TRUE, scores)
    assert [found[label].roc_auc.value for label in (2, 5, 9)] == approx(expected)
    assert metrics.scorer("roc_auc")(model, X, TRUE) == approx(expected.mean())
    options = {"average": "weighted", "sample_weight": WEIGHTS}
    found = metrics.one_vs_rest(metrics.average_precision, TRUE, scores, **options)
    assert found == approx(peer.average_precision_score(TRUE, scores, **options))
    with pytest.raises(InputError, match="a column for each class"):
        metrics.evaluate_classes(TRUE, scores[:, :2])


def test_a_scorer_is_checked_when_it_is_made():
    with pytest.raises(InputError, match="Did you mean 'roc_auc'"):
        metrics.scorer("rocauc")
    with pytest.raises(InputError, match="min_specificity"):
        metrics.scorer("sensitivity_at_specificity")
