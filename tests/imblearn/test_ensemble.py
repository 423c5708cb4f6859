import pickle

import numpy as np
import pytest
from imblearn import ensemble as peer
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from sklearn.tree import export_text

from baserate import models
from baserate.datasets import gaussian_classes
from baserate.imblearn import ensemble
from baserate.imblearn.over_sampling import SMOTE

SIZES = dict(zip(sorted(ensemble.__all__), (10, 20, 1, 10), strict=True))


@pytest.fixture(scope="module")
def rare():
    X, y = gaussian_classes(3_000, 4, rate=0.04, auc=0.93, seed=0)
    return X[::2], y[::2], X[1::2], y[1::2]


def three_classes():
    rng = np.random.default_rng(0)
    codes = rng.choice(3, 400, p=[0.7, 0.2, 0.1])
    return rng.normal(size=(400, 4)) + 2 * np.eye(3, 4)[codes], np.array(["a", "b", "c"])[codes]


@pytest.mark.parametrize("name", SIZES)
def test_a_cutoff_of_a_half_keeps_its_meaning(name, rare):
    X, y, X_new, y_new = rare
    ours, natural, theirs = (
        getattr(home, name)(n_estimators=SIZES[name], random_state=0).fit(X, y)
        for home in (ensemble, models, peer)
    )
    shares = pickle.loads(pickle.dumps(ours)).predict_proba(X_new)
    assert (shares == natural.trained_proba(X_new)).all()
    assert ((ours.decision_function(X_new) > 0) == ours.predict(X_new)).all()
    recall = recall_score(y_new, theirs.predict_proba(X_new)[:, 1] >= 0.5)
    assert recall_score(y_new, shares[:, 1] >= 0.5) > recall - 0.1


def test_the_forest_is_made_of_scikit_learns_trees():
    X, y = three_classes()
    X[::9, 0] = np.nan
    forest = ensemble.BalancedRandomForestClassifier(5, random_state=0).fit(X, y)
    trees, rows = forest.estimators_, forest.samplers_[0].sample_indices_
    assert np.mean([t.predict_proba(X) for t in trees], 0) == pytest.approx(forest.predict_proba(X))
    importances = np.mean([tree.feature_importances_ for tree in trees], 0)
    assert importances == pytest.approx(forest.feature_importances_)
    path = trees[0].decision_path(np.nan_to_num(X[rows], nan=-np.finfo("f").max))
    assert path.sum(axis=0).A1.tolist() == trees[0].tree_.weighted_n_node_samples.tolist()
    assert trees[0].get_depth() == path.sum(axis=1).max() - 1
    assert forest.apply(X).shape == (400, len(forest)) and "class: c" in export_text(trees[0])


def test_shap_explains_the_forest(rare):
    shap = pytest.importorskip("shap")
    forest = ensemble.BalancedRandomForestClassifier(5, random_state=0).fit(*rare[:2])
    explainer, X = shap.TreeExplainer(forest), rare[2][:20]
    total = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    assert total == pytest.approx(forest.predict_proba(X))


@pytest.mark.parametrize(
    "settings",
    [{}, {"estimator": LogisticRegression()}, {"sampler": SMOTE(k_neighbors=2)}],
    ids=["trees", "given", "sampler"],
)
def test_bagged_members_are_pipelines_on_their_own_columns(settings):
    X, y = three_classes()
    model = ensemble.BalancedBaggingClassifier(n_estimators=3, max_features=2, **settings).fit(X, y)
    pairs = list(zip(model.estimators_, model.estimators_features_, strict=True))
    votes = [member.named_steps["classifier"].predict_proba(X[:, used]) for member, used in pairs]
    assert np.mean(votes, 0) == pytest.approx(model.predict_proba(X))
    assert isinstance(model.estimators_[0][0], type(model.sampler_))
    if "estimator" in settings:
        margins = [member.decision_function(X[:, used]) for member, used in pairs]
        assert np.mean(margins, 0) == pytest.approx(model.decision_function(X))


def test_the_margins_of_boosted_members_are_adaboosts(rare):
    for X, y in (rare[:2], three_classes()):
        model = ensemble.EasyEnsembleClassifier(2, random_state=0).fit(X, y)
        margins = [member[-1].decision_function(X) for member in model.estimators_]
        assert np.mean(margins, 0) == pytest.approx(model.decision_function(X), abs=1e-9)


def test_each_stage_is_the_model_with_so_many_rounds():
    X, y = three_classes()
    model = ensemble.RUSBoostClassifier(n_estimators=6, random_state=0).fit(X, y)
    shorter = clone(model).set_params(n_estimators=3).fit(X, y)
    for method in ("predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 6 and stages[2] == pytest.approx(getattr(shorter, method)(X))
    assert list(model.staged_score(X, y))[2] == shorter.score(X, y)
    errors = model.estimator_errors_
    assert model.estimator_weights_ == pytest.approx(np.log(2 * (1 - errors) / errors))
