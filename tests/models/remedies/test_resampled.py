import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from baserate.datasets import gaussian_classes
from baserate.errors import BaserateWarning, InputError
from baserate.models import ResampledClassifier, downsampling_spread
from baserate.sampling import SMOTE, RandomOverSampler, RandomUnderSampler

UNPENALISED = LogisticRegression(C=np.inf, tol=1e-10)


@pytest.fixture(scope="module")
def example(reference_table):
    table = reference_table("logistic_example.csv")
    parts = [table.filter(split=split) for split in ("train", "test")]
    return [a for part in parts for a in (part.select("x1", "x2", "x3"), part["y"].to_numpy())]


def test_down_sampling_lifts_recall_and_keeps_the_rate(example):
    X, y, X_test, y_test = example
    assert UNPENALISED.fit(X, y).predict(X_test)[y_test == 1].mean() == pytest.approx(
        0.306, abs=1e-3
    )
    model = ResampledClassifier(RandomUnderSampler(random_state=0), UNPENALISED).fit(X, y)
    assert model.predict(X_test)[y_test == 1].mean() == pytest.approx(0.81, abs=0.04)
    assert model.trained_proba(X_test)[:, 1].mean() == pytest.approx(0.33, abs=0.03)
    assert model.predict_proba(X_test)[:, 1].mean() == pytest.approx(0.104, abs=0.01)


class TheseRows(RandomUnderSampler):
    rows = None

    def fit_resample(self, X, y):
        return X[self.rows], y[self.rows]


def test_the_odds_correction_matches_the_reference(example, reference, reference_table):
    table, (_, _, X_test, _) = reference_table("logistic_example.csv"), example
    place = np.cumsum((table["split"] == "train").to_numpy()) - 1
    TheseRows.rows = place[reference_table("logistic_example_downsample_rows.csv")["row"]]
    model = ResampledClassifier(TheseRows(), UNPENALISED, calibration="prior").fit(*example[:2])
    expected = reference["logistic_example"]["downsampled"]["prior_corrected"]["mean_prediction"]
    assert model.predict_proba(X_test)[:, 1].mean() == pytest.approx(expected, abs=1e-5)


def test_the_spread_over_draws_is_that_of_the_reference(example, reference):
    spread = downsampling_spread(LogisticRegression(), *example, draws=30, replacement=False)
    least, most = reference["logistic_example"]["downsampled"]["recall_range_over_200_other_draws"]
    recall = spread.draws["recall"]
    assert least - 0.02 <= recall.min() < recall.median() < recall.max() <= most + 0.02
    assert 0 < spread.unsettled < 200
    assert "30 draws" in repr(spread)


def test_smote_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2_000, 10)), rng.random(2_000) < 0.05
    model = ResampledClassifier(SMOTE(random_state=0), KNeighborsClassifier(), calibration="prior")
    assert cross_val_score(model, X, y, scoring="roc_auc").mean() == pytest.approx(0.5, abs=0.07)


class Witness(DummyClassifier):
    """Column 0 is the weight and column 1 the group."""

    def fit(self, X, y, sample_weight=None, groups=None):
        assert (sample_weight == X[:, 0]).all()
        assert len(set(zip(groups, X[:, 1], strict=True))) == len(set(groups))
        self.seen_ = set(X[:, 1])
        return super().fit(X, y)

    def predict_proba(self, X):
        assert not self.seen_ & set(X[:, 1])
        return super().predict_proba(X)


def test_weights_and_groups_follow_their_rows_through_a_pipeline():
    weights, groups, y = np.arange(1.0, 201), np.arange(200) // 2, np.arange(200) < 20
    samplers = [RandomOverSampler(sampling_strategy=0.5), RandomUnderSampler()]
    model = make_pipeline(ResampledClassifier(samplers, Witness()))
    given = {"resampledclassifier__sample_weight": weights, "resampledclassifier__groups": groups}
    model.fit(np.c_[weights, groups], y, **given)
    assert model[-1].estimator_.class_prior_.tolist() == [0.5, 0.5]


def test_frames_with_text_reach_a_pipeline_inside():
    X, y = gaussian_classes(600, 1, rate=0.1, seed=0)
    frame = pd.DataFrame({"size": X[:, 0], "shop": np.resize(["a", "b", "c"], 600)})
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = ResampledClassifier(RandomOverSampler(), make_pipeline(encode, LogisticRegression()))
    chance = model.fit(frame, y, sample_weight=np.ones(600)).predict_proba(frame)[:, 1]
    assert chance.mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize(
    "model",
    [
        ResampledClassifier(RandomOverSampler(sampling_strategy={1: 1_000}, random_state=0)),
        ResampledClassifier(estimator=LinearSVC()),
    ],
    ids=["a target in rows", "no probabilities"],
)
def test_the_rate_is_kept(model):
    X, y = gaussian_classes(5_000, 3, rate=0.04, seed=0)
    assert model.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


def test_too_few_rows_for_folds_still_gives_about_the_natural_rate():
    X, y = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) < 1
    with pytest.warns(BaserateWarning, match="class shares alone"):
        model = ResampledClassifier(estimator=DummyClassifier()).fit(X, y)
    assert model.predict_proba(X)[:, 1] == pytest.approx(1 / 300)


def test_an_estimator_without_weights_is_refused_by_name():
    X, y = gaussian_classes(200, 2, rate=0.2, seed=0)
    with pytest.raises(InputError, match="KNeighborsClassifier cannot be trained with weights"):
        ResampledClassifier(estimator=KNeighborsClassifier()).fit(X, y, np.ones(200))


@pytest.mark.parametrize("prefix", ["", "estimator__"])
def test_fit_parameters_reach_the_classifier_and_follow_their_rows(prefix):
    class Checks(DummyClassifier):
        def fit(self, X, y, init_score, eval_set):
            assert (init_score == X[:, 0]).all() and len(eval_set) == 200
            return super().fit(X, y)

    X, y = np.arange(200.0)[:, None], np.arange(200) < 20
    samplers = [RandomOverSampler(sampling_strategy=0.5), RandomUnderSampler()]
    given = {f"{prefix}init_score": X[:, 0], f"{prefix}eval_set": X}
    assert ResampledClassifier(samplers, Checks()).fit(X, y, **given).calibration_ is not None


def test_a_search_routes_validation_rows_to_the_classifier():
    X, y = gaussian_classes(300, 2, rate=0.2, seed=0)
    with config_context(enable_metadata_routing=True):
        booster = HistGradientBoostingClassifier(max_iter=2, early_stopping=True)
        model = ResampledClassifier(SMOTE(), booster.set_fit_request(X_val=True, y_val=True))
        model.set_params(calibration=None)
        params = {"X_val": X[:7], "y_val": np.arange(7) % 2}
        fitted = cross_validate(model, X, y, cv=2, params=params, return_estimator=True)
    inner = fitted["estimator"][0].estimator_
    loss = log_loss(params["y_val"], inner.predict_proba(X[:7]))
    assert inner.validation_score_[-1] == pytest.approx(-loss, rel=0.05)


def test_catboost_with_categories():
    catboost = pytest.importorskip("catboost")
    X, y = gaussian_classes(200, 1, rate=0.2, seed=0)
    frame = pd.DataFrame({"size": X[:, 0], "shop": np.resize(["a", "b", "c"], 200)})
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    learner = catboost.CatBoostClassifier(iterations=3, cat_features=["shop"], **quiet)
    model = ResampledClassifier(RandomOverSampler(), learner).fit(frame, y)
    assert model.estimator_.get_cat_feature_indices() == [1] and not learner.is_fitted()
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)
