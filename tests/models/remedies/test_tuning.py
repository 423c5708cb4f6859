import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from baserate.datasets import gaussian_classes
from baserate.decisions import Costs, Objective
from baserate.models import ResampledClassifier, TunedClassifier
from baserate.sampling import RandomUnderSampler

DEPTHS = {"max_depth": [1, 3, None]}


@pytest.mark.parametrize(
    ("objective", "least", "most"),
    [
        ("average_precision", 0.35, 0.7),
        (Objective(min_specificity=0.9), 0.45, 0.8),
        (Costs(miss=10), 250, 550),
    ],
)
def test_the_search_serves_the_objective(objective, least, most):
    X, y = gaussian_classes(2_000, 2, rate=0.1, auc=0.9, seed=0)
    tree = DecisionTreeClassifier(random_state=0)
    tuned = TunedClassifier(tree, DEPTHS, objective, outer_cv=3).fit(X, y, np.ones(len(y)))
    assert tuned.best_params_ == {"max_depth": 3}
    assert least < tuned.score_.value < most
    assert tuned.score_.low < tuned.score_.value < tuned.score_.high


def test_the_reported_score_is_not_flattered_by_the_search():
    reported, searched = [], []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(200, 20)), rng.random(200) < 0.2
        tree = DecisionTreeClassifier(max_features=1, max_depth=4)
        tuned = TunedClassifier(tree, {"random_state": range(12)}, "roc_auc", cv=2, outer_cv=3)
        reported.append(tuned.fit(X, y).score_.value)
        searched.append(tuned.search_.best_score_)
    assert np.mean(reported) == pytest.approx(0.5, abs=0.04)
    assert np.mean(searched) > np.mean(reported) + 0.03


def test_a_samplers_parameters_are_searched_and_the_result_is_calibrated():
    X, y = gaussian_classes(2_000, 30, rate=0.04, seed=0)
    model = ResampledClassifier(RandomUnderSampler(random_state=0), LogisticRegression())
    ratios = {"sampler__sampling_strategy": [1.0, 0.1]}
    tuned = TunedClassifier(model, ratios, n_iter=2, outer_cv=None).fit(X, y)
    assert tuned.best_params_ == {"sampler__sampling_strategy": 0.1}
    assert tuned.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)


def test_the_cautious_search_refits_on_untouched_rows():
    X, y = gaussian_classes(1_000, 2, rate=0.1, seed=0)
    cautious = {"search_sampler": RandomUnderSampler(random_state=0), "outer_cv": None}
    tuned = TunedClassifier(DecisionTreeClassifier(), DEPTHS, **cautious).fit(X, y)
    assert isinstance(tuned.search_.estimator.sampler, RandomUnderSampler)
    assert tuned.best_estimator_.estimator_.tree_.n_node_samples[0] == 1_000
