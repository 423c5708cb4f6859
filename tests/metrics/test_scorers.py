import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV

from baserate import Costs, InputError
from baserate.datasets import gaussian_classes
from baserate.metrics import scorer

X, Y = gaussian_classes(600, 3, rate=0.1)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 5, 600)


@pytest.mark.parametrize("routed", [False, True])
def test_a_weighted_search_with_several_metrics_agrees_with_scikit_learns_own(routed):
    with sklearn.config_context(enable_metadata_routing=routed):
        learner, theirs = LogisticRegression(), make_scorer(f1_score)
        if routed:
            learner.set_fit_request(sample_weight=True)
            theirs.set_score_request(sample_weight=True)
        scoring = {"ours": scorer("f1"), "theirs": theirs, "area": scorer("roc_auc")}
        search = GridSearchCV(learner, {"C": [1]}, scoring=scoring, refit="area", cv=2)
        found = search.fit(X, Y, sample_weight=WEIGHTS).cv_results_
    assert found["mean_test_ours"] == pytest.approx(found["mean_test_theirs"])


def tuned(scoring, y=Y):
    return TunedThresholdClassifierCV(
        LogisticRegression(), scoring=scoring, cv=2, thresholds=20
    ).fit(X, y)


def test_a_threshold_is_tuned_as_by_scikit_learns_own_scorer():
    expected, words = tuned("f1"), np.where(Y, "fraud", "legit")
    assert tuned(scorer("f1")).best_threshold_ == expected.best_threshold_
    named = tuned(scorer("f1", pos_label="fraud"), words)
    assert named.best_threshold_ == pytest.approx(expected.best_threshold_, abs=1e-3)
    assert np.mean((tuned(scorer("f1"), words).predict(X) == "fraud") == expected.predict(X)) > 0.98


def test_a_dearer_miss_lowers_the_tuned_threshold():
    cheap, dear = (tuned(scorer("expected_cost", costs=Costs(miss))) for miss in (1, 20))
    assert dear.best_threshold_ < 0.2 < cheap.best_threshold_
    assert dear.best_score_ < 0


def test_an_area_cannot_tune_a_threshold():
    with pytest.raises(InputError, match="does not depend on a threshold"):
        tuned(scorer("roc_auc"))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_cross_validated_estimator_takes_a_scorer():
    fitted = LogisticRegressionCV(Cs=2, cv=2, scoring=scorer("roc_auc")).fit(X, Y)
    assert fitted.score(X, Y) > 0.8
