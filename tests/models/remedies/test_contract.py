"""scikit-learn's estimator checks, and our own promises, over every remedy."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from baserate import models
from baserate.datasets import gaussian_classes
from baserate.decisions import Costs
from baserate.metrics import roc_auc
from baserate.models.candidates import CandidateClassifier
from baserate.sampling import SMOTE, RandomOverSampler

pytestmark = pytest.mark.filterwarnings("ignore")

TREE = DecisionTreeClassifier(max_depth=3, random_state=0)
FEW_ROUNDS = {"n_estimators": 10, "learning_rate": 0.3, "min_child_samples": 2}
REMEDIES = [
    models.ResampledClassifier(RandomOverSampler(random_state=0), TREE, cv=2),
    models.CutoffClassifier(TREE, cv=2),
    models.LeastRiskClassifier(TREE, cv=2),
    models.PriorClassifier(GaussianNB(), cv=2),
    models.PrevalenceClassifier(TREE, cv=2),
    models.WeightedClassifier(TREE, cv=2),
    models.CostWeightedClassifier(TREE, cv=2),
    models.ExpectedCostClassifier(cv=2),
    models.FocalLossClassifier(boosting=FEW_ROUNDS, cv=2),
    models.BalancedBaggingClassifier(n_estimators=9, random_state=0),
    models.BalancedRandomForestClassifier(9, random_state=0),
    models.EasyEnsembleClassifier(2, TREE, cv=2, random_state=0),
    models.RUSBoostClassifier(n_estimators=6, cv=2, random_state=0),
    models.SelfPacedEnsembleClassifier(n_estimators=4, cv=2, random_state=0),
    models.FirthLogisticRegression(),
    models.TunedClassifier(TREE, {"max_depth": [3]}, cv=2, outer_cv=None),
    CandidateClassifier("tree", ["class-weights"], n_jobs=1),
]

FOLDS = "Repeated rows fall into different folds and draws, and a weighted row into one."
CUTOFF = "predict uses the cutoff that the remedy implies, so it need not be the likelier class."
DECLARED = {
    "check_sample_weight_equivalence_on_dense_data": FOLDS,
    "check_sample_weight_equivalence_on_sparse_data": FOLDS,
    "check_classifiers_train": CUTOFF,
}


def name(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("remedy", REMEDIES, ids=name)
def test_estimator_checks(remedy):
    declared = {} if isinstance(remedy, models.FirthLogisticRegression) else DECLARED
    results = check_estimator(remedy, expected_failed_checks=declared, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed
    for result in results:
        if result["status"] == "xfail" and result["check_name"] == "check_classifiers_train":
            assert "Arrays are not equal" in str(result["exception"])


@pytest.fixture(scope="module")
def two_percent():
    X, y = gaussian_classes(26_000, 4, rate=0.02, auc=0.9, seed=1)
    return X[:6_000], y[:6_000], X[6_000:], y[6_000:]


AT_THEIR_DEFAULTS = [
    models.ResampledClassifier(),
    models.ResampledClassifier(SMOTE(random_state=0), LogisticRegression()),
    models.WeightedClassifier(),
    models.WeightedClassifier(weights="effective"),
    models.CostWeightedClassifier(costs=Costs(miss=50)),
    models.ExpectedCostClassifier(Costs(miss=50)),
    models.ExpectedCostClassifier(Costs(miss=50), "boosting", n_jobs=1),
    models.FocalLossClassifier(alpha=0.9, n_jobs=1),
    models.FocalLossClassifier("linear", alpha=0.9, calibration="prior"),
    models.PriorClassifier(GaussianNB()),
    models.CutoffClassifier(LogisticRegression(class_weight="balanced")),
    models.LeastRiskClassifier(LogisticRegression(class_weight="balanced")),
    models.BalancedBaggingClassifier(random_state=0),
    models.BalancedRandomForestClassifier(random_state=0),
    models.EasyEnsembleClassifier(4, random_state=0),
    models.RUSBoostClassifier(random_state=0),
    models.SelfPacedEnsembleClassifier(random_state=0),
    models.FirthLogisticRegression(),
]


@pytest.mark.parametrize("remedy", AT_THEIR_DEFAULTS, ids=name)
def test_probabilities_are_at_the_natural_rate(remedy, two_percent):
    X, y, X_new, y_new = two_percent
    model = pickle.loads(pickle.dumps(clone(remedy).fit(X, y)))
    chance = model.predict_proba(X_new)[:, 1]
    assert chance.mean() == pytest.approx(y.mean(), rel=0.25)
    assert roc_auc(y_new, chance) > 0.8


@pytest.mark.parametrize("remedy", REMEDIES, ids=name)
def test_works_in_the_stock_pipeline_and_search_with_text_labels(remedy):
    X, y = gaussian_classes(300, 3, rate=0.2, auc=0.97, seed=2)
    pipeline = make_pipeline(StandardScaler(), remedy)
    search = GridSearchCV(pipeline, {"standardscaler__with_std": [True]}, cv=2)
    flags = search.fit(X, np.where(y, "fraud", "legit")).predict(X) == "fraud"
    assert flags[y == 1].mean() > 0.6 > 0.3 > flags[y == 0].mean()
